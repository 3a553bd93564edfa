/* SPDX-License-Identifier: MIT */
/* What a ticket says: who waits, and for what. See gpulock(5). */
#ifndef GPULOCK_FORMAT_TICKET_H
#define GPULOCK_FORMAT_TICKET_H

#include "base/buffer.h"
#include "format/record.h"

/* Readers look no further than this. */
#define TICKET_SIZE (RECORD_SIZE + 1024 + MAX_KEYS * (sizeof("want=:15:720721") + KEY_SIZE))

/* A key that would do. */
struct wanted_key {
	char key[KEY_SIZE];
	unsigned int depth; /* how many holders it is asked for within */
	uint32_t weight;
	uint64_t scope_id; /* the id of where it is asked for; 0 if unknown */
};

#define MAX_ANCESTORS 24

/* Whose jobs a waiter is part of, and so who may be waiting for it in turn. */
struct ancestry {
	bool known; /* false where there are too many to list */
	pid_t pid; /* the waiter itself, as in its record */
	uint64_t pid_ns;
	unsigned int parent_count, within_count;
	pid_t parents[MAX_ANCESTORS]; /* its ancestors, in that PID namespace */
	uint64_t within[MAX_ANCESTORS]; /* the ids of the scopes that its token admits it to */
};

struct ticket {
	struct record record;
	struct ancestry ancestry;
	uint32_t number;
	unsigned int count; /* how many of the wants */
	int64_t duration; /* its time limit and time to end in ms; 0 if it has none
			   */
	bool nice;
	bool all; /* it needs those that are enabled, however few */
	bool force; /* a disabled one would do */
	size_t want_count;
	struct wanted_key wants[MAX_KEYS];
};

void gpulock_ticket_format(const struct ticket *ticket, struct buffer *out);
/* `raw` is at least RECORD_SIZE bytes, and ends with a NUL after that. False for junk. */
bool gpulock_ticket_parse(const char *raw, struct ticket *ticket);
/* The number alone, from the lines that follow the record. MAX_NUMBER for junk. */
uint32_t gpulock_ticket_parse_number(const char *lines);

#endif
