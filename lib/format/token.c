// SPDX-License-Identifier: MIT
#include "format/token.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "format/offsets.h"

int gpulock_token_next(const char **token, struct token_entry *entry)
{
	const char *at = *token;
	size_t length = strcspn(at, ":");

	if (!*at)
		return 0;
	snprintf(entry->scope.key, KEY_SIZE, "%.*s", (int)MIN(length, KEY_SIZE), at);
	at += length;
	if (length >= KEY_SIZE || !gpulock_key_is_valid(entry->scope.key) ||
	    !gpulock_text_skip(&at, ':') ||
	    !gpulock_text_number(&at, 16, UINT64_MAX, &entry->grant) ||
	    !gpulock_text_skip(&at, ':') || !gpulock_path_parse(&at, &entry->scope.within) ||
	    !strchr(":,", *at))
		return failure(EINVAL, "GPULOCK_TOKEN is malformed at '%.40s'; unset it", *token);
	entry->note = *at == ':' ? at + 1 : NULL;
	/* A later release may add fields. */
	at += strcspn(at, ",");
	gpulock_text_skip(&at, ',');
	*token = at;
	return 1;
}

bool gpulock_token_last(const char *token, struct token_entry *entry)
{
	int found = 0;

	while (token && *token && (found = gpulock_token_next(&token, entry)) > 0)
		continue;
	return found > 0;
}

void gpulock_token_add(struct buffer *token, const struct token_entry *entry)
{
	bool needs_comma = token->length && token->data[token->length - 1] != ',';
	char path[PATH_TEXT_SIZE];

	gpulock_path_format(&entry->scope.within, path);
	gpulock_buffer_printf(token, "%s%s:%016" PRIx64 ":%s", needs_comma ? "," : "",
			      entry->scope.key, entry->grant, path);
}

uint64_t gpulock_token_digest(uint64_t grant)
{
	char text[sizeof("0123456789abcdef")];

	snprintf(text, sizeof(text), "%016" PRIx64, grant);
	return gpulock_hash(text);
}
