// SPDX-License-Identifier: MIT
#include "format/ticket.h"

#include <stdio.h>
#include <string.h>

#include "format/offsets.h"

void gpulock_ticket_format(const struct ticket_text *text, struct buffer *out)
{
	char head[RECORD_SIZE];

	gpulock_record_format(&text->record, head);
	gpulock_buffer_add(out, head, sizeof(head));
	gpulock_buffer_printf(out, "number=%07u\ncount=%u\n", text->number, text->needed);
	for (const struct want *want = text->wants; want < text->wants + text->want_count; want++)
		gpulock_buffer_printf(out, "want=%s:%u:%u\n", want->key, want->depth, want->weight);
}

static bool read_number(const char *text, const char *key, uint64_t max, uint64_t *value)
{
	text = gpulock_text_field(text, key);
	return text && gpulock_text_number(&text, 10, max, value);
}

static bool parse_want(const char *text, struct want *want)
{
	size_t length = strcspn(text, ":\n");
	uint64_t depth, weight;

	if (length >= KEY_SIZE)
		return false;
	snprintf(want->key, KEY_SIZE, "%.*s", (int)length, text);
	text += length;
	if (!gpulock_key_is_valid(want->key) || !gpulock_text_skip(&text, ':') ||
	    !gpulock_text_number(&text, 10, MAX_DEPTH - 1, &depth) ||
	    !gpulock_text_skip(&text, ':') ||
	    !gpulock_text_number(&text, 10, WEIGHT_EXCLUSIVE, &weight))
		return false;
	want->depth = (unsigned int)depth;
	want->weight = (uint32_t)weight;
	want->scope = depth ? 0 : gpulock_hash(want->key);
	return true;
}

uint32_t gpulock_ticket_parse_number(const char *lines)
{
	uint64_t number;

	return read_number(lines, "number=", MAX_NUMBER - 1, &number) ? (uint32_t)number
								      : MAX_NUMBER;
}

bool gpulock_ticket_parse(const char *raw, struct ticket_text *text)
{
	const char *at = raw + RECORD_SIZE;
	uint64_t needed;

	text->number = gpulock_ticket_parse_number(at);
	if (!gpulock_record_parse(raw, &text->record) || text->number == MAX_NUMBER ||
	    !read_number(at, "count=", MAX_KEYS, &needed))
		return false;
	text->needed = (unsigned int)needed;
	text->want_count = 0;
	while (text->want_count < MAX_KEYS && (at = gpulock_text_field(at, "want=")))
		text->want_count += parse_want(at, &text->wants[text->want_count]);
	return true;
}
