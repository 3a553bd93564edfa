/* SPDX-License-Identifier: MIT */
/* Writing JSON. Each function adds a member or, if `key` is NULL, an element. */
#ifndef GPULOCK_BASE_JSON_H
#define GPULOCK_BASE_JSON_H

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"

/* `literal` may be an opening bracket. */
static inline void json_put(struct buffer *out, const char *key, const char *literal)
{
	const char *last = out->length ? &out->data[out->length - 1] : "[";

	if (*last != '[' && *last != '{')
		gpulock_buffer_add(out, ", ", 2);
	if (key)
		gpulock_buffer_printf(out, "\"%s\": ", key);
	gpulock_buffer_add(out, literal, strlen(literal));
}

static inline void json_end(struct buffer *out, const char *bracket)
{
	gpulock_buffer_add(out, bracket, 1);
}

/* Empty is null. */
static inline void json_text(struct buffer *out, const char *key, const char *text)
{
	json_put(out, key, "");
	gpulock_buffer_json(out, *text ? text : NULL);
}

/* Negative is null. */
static inline void json_number(struct buffer *out, const char *key, int64_t number)
{
	json_put(out, key, "");
	gpulock_buffer_printf(out, number < 0 ? "null" : "%" PRId64, number);
}

static inline void json_nonzero(struct buffer *out, const char *key, int64_t number)
{
	json_number(out, key, number ? number : -1);
}

static inline void json_bool(struct buffer *out, const char *key, int value)
{
	json_put(out, key, value < 0 ? "null" : value ? "true" : "false");
}

/* Not with "%f", which follows the caller's locale. */
static inline void json_millionths(struct buffer *out, const char *key, int64_t millionths)
{
	json_put(out, key, "");
	gpulock_buffer_printf(out, millionths < 0 ? "null" : "%" PRId64 ".%06" PRId64,
			      millionths / 1000000, millionths % 1000000);
}

#endif
