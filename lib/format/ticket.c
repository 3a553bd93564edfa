// SPDX-License-Identifier: MIT
#include "format/ticket.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "format/offsets.h"

static void format_ancestry(const struct ancestry *ancestry, struct buffer *out)
{
	gpulock_buffer_printf(out, "parents=");
	for (unsigned int i = 0; i < ancestry->parent_count; i++)
		gpulock_buffer_printf(out, "%s%d", i ? "," : "", ancestry->parents[i]);
	gpulock_buffer_printf(out, "\nwithin=");
	for (unsigned int i = 0; i < ancestry->within_count; i++)
		gpulock_buffer_printf(out, "%s%" PRIx64, i ? "," : "", ancestry->within[i]);
	gpulock_buffer_printf(out, "\n");
}

void gpulock_ticket_format(const struct ticket *ticket, struct buffer *out)
{
	char head[RECORD_SIZE];

	gpulock_record_format(&ticket->record, head);
	gpulock_buffer_add(out, head, sizeof(head));
	gpulock_buffer_printf(out, "number=%07u\ncount=%u\n", ticket->number, ticket->count);
	for (const struct wanted_key *want = ticket->wants;
	     want < ticket->wants + ticket->want_count; want++) {
		gpulock_buffer_printf(out, "want=%s:%u:%u", want->key, want->depth, want->weight);
		gpulock_buffer_printf(out, want->depth ? ":%" PRIx64 "\n" : "\n", want->scope_id);
	}
	gpulock_buffer_printf(out, "span=%" PRId64 "\nnice=%d\nall=%d\nforce=%d\n",
			      ticket->duration, ticket->nice, ticket->all, ticket->force);
	if (ticket->ancestry.known)
		format_ancestry(&ticket->ancestry, out);
}

static bool read_number(const char *text, const char *key, uint64_t max, uint64_t *value)
{
	text = gpulock_text_field(text, key);
	return text && gpulock_text_number(&text, 10, max, value);
}

static bool parse_want(const char *text, struct wanted_key *want)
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
	want->scope_id = depth ? 0 : gpulock_hash(want->key);
	if (depth && gpulock_text_skip(&text, ':'))
		gpulock_text_number(&text, 16, UINT64_MAX, &want->scope_id);
	return true;
}

/* False unless the line is there, whole. */
static bool parse_list(const char *at, unsigned int base, uint64_t max,
		       uint64_t values[MAX_ANCESTORS], unsigned int *count)
{
	for (*count = 0;
	     at && *count < MAX_ANCESTORS && gpulock_text_number(&at, base, max, &values[*count]);
	     ++*count)
		gpulock_text_skip(&at, ',');
	return at && *at == '\n';
}

static void parse_ancestry(const char *lines, struct ancestry *ancestry)
{
	uint64_t parents[MAX_ANCESTORS];

	ancestry->known = parse_list(gpulock_text_field(lines, "parents="), 10, INT32_MAX, parents,
				     &ancestry->parent_count);
	for (unsigned int i = 0; i < ancestry->parent_count; i++)
		ancestry->parents[i] = (pid_t)parents[i];
	ancestry->known &= parse_list(gpulock_text_field(lines, "within="), 16, UINT64_MAX,
				      ancestry->within, &ancestry->within_count);
}

uint32_t gpulock_ticket_parse_number(const char *lines)
{
	uint64_t number;

	return read_number(lines, "number=", MAX_NUMBER - 1, &number) ? (uint32_t)number
								      : MAX_NUMBER;
}

bool gpulock_ticket_parse(const char *raw, struct ticket *ticket)
{
	const char *at = raw + RECORD_SIZE;
	uint64_t needed, value;

	ticket->number = gpulock_ticket_parse_number(at);
	if (!gpulock_record_parse(raw, &ticket->record) || ticket->number == MAX_NUMBER ||
	    !read_number(at, "count=", MAX_KEYS, &needed))
		return false;
	ticket->count = (unsigned int)needed;
	ticket->duration = read_number(at, "span=", 2 * MAX_LIMIT_MS, &value) ? (int64_t)value : 0;
	ticket->nice = read_number(at, "nice=", 1, &value) && value;
	ticket->all = read_number(at, "all=", 1, &value) && value;
	ticket->force = read_number(at, "force=", 1, &value) && value;
	parse_ancestry(at, &ticket->ancestry);
	ticket->ancestry.pid = ticket->record.process.pid;
	ticket->ancestry.pid_ns = ticket->record.process.pid_ns;
	ticket->want_count = 0;
	while (ticket->want_count < MAX_KEYS && (at = gpulock_text_field(at, "want=")))
		ticket->want_count += parse_want(at, &ticket->wants[ticket->want_count]);
	return ticket->count && ticket->want_count;
}
