/* SPDX-License-Identifier: MIT */
/* Memory that grows. */
#ifndef GPULOCK_BASE_BUFFER_H
#define GPULOCK_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

/* Starts zeroed. Running out of memory is remembered, so a writer checks once, at the end. */
struct buffer {
	char *data; /* NUL-terminated once anything is added; the owner frees it */
	size_t length, capacity;
	bool failed;
};

void gpulock_buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void gpulock_buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* A JSON string, cleaned and quoted; null for NULL. */
void gpulock_buffer_json(struct buffer *buffer, const char *text);

/* Appends to an array that only ever grew this way. Yields 0, or -ENOMEM with the message set. */
#define array_append(array, count, ...)                                                   \
	gpulock_array_append(&(array), &(count), (__typeof__(*(array))[]){ __VA_ARGS__ }, \
			     sizeof(*(array)))
int gpulock_array_append(void *array, size_t *count, const void *element, size_t size);

#endif
