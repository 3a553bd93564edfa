/* SPDX-License-Identifier: MIT */
/* Who holds or waits, as the key=value lines in a lock file or a ticket. See gpulock(5). */
#ifndef GPULOCK_FORMAT_RECORD_H
#define GPULOCK_FORMAT_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "base/moment.h"
#include "base/process.h"
#include "format/share.h"

#define UID_UNKNOWN ((uid_t)-1)

/* A record ends with its `until` line, which is rewritten by itself. */
#define UNTIL_SIZE 21
#define UNTIL_OFFSET (RECORD_SIZE - UNTIL_SIZE)
/* So is the `idle` line, which comes just before. */
#define IDLE_SIZE 19
#define IDLE_OFFSET (UNTIL_OFFSET - IDLE_SIZE)
/* And the `yield` line of filler, before that. */
#define YIELD_SIZE 21
#define YIELD_OFFSET (IDLE_OFFSET - YIELD_SIZE)
/* A holder that was seen counts as staying this long, by when a waiter will have looked again. */
#define SIGHTING_MS (TICK / MILLISECOND)

struct record {
	struct process process; /* the job; its PID is 0 if nothing is known */
	pid_t keeper; /* who has the kernel lock: the job itself, or a process that minds it */
	uid_t uid;
	int64_t since; /* seconds since 1970, or 0 */
	struct moment began; /* the same; only a date if the record says no more */
	int64_t waited_ms; /* before that */
	int64_t until; /* the uptime until which it counts as having been there, or 0 */
	int64_t idle; /* the uptime since which its keeper has seen no load on the card, or 0 */
	int64_t yield; /* for filler, the uptime until which its keeper counts as awake; or 0 */
	int64_t ends_ms; /* when its keeper sends TERM, in milliseconds since 1970; 0 if never */
	int64_t kill_after_ms; /* how long after any TERM comes KILL; 0 if it has no keeper */
	uint64_t reserved; /* a reservation's: the digest of the grant that its processes carry */
	struct path path; /* never empty; a ticket's means nothing */
	char label[LABEL_SIZE]; /* printable, perhaps empty */
	char command[COMMAND_SIZE]; /* likewise; we store only the program's name */
	unsigned int skip; /* how many words of the process's command line are a wrapper's */
};

/* An exclusive holder of whom nothing is known. */
void gpulock_record_unknown(struct record *record);

/* Is its lock on the way to a keeper? A record made without /proc has a serial number instead. */
static inline bool is_in_transit(const struct record *record)
{
	const struct process *process = &record->process;

	return process->pid && !process->pid_ns && (process->start || !process->serial);
}

/* Moves `began` and `ends_ms` with the wall clock, to compare with `now`. Returns by how much. */
int64_t gpulock_record_follow_clock(struct record *record, struct moment now);

/* Is it filler whose keeper is there to end it? */
bool gpulock_record_yields(const struct record *record);
/* For how many milliseconds from its start that was so, or is about to be. */
int64_t gpulock_record_uncharged(const struct record *record);
/* There is no NUL. */
void gpulock_record_format_until(int64_t until, char text[UNTIL_SIZE]);
void gpulock_record_format_idle(int64_t idle, char text[IDLE_SIZE]);
void gpulock_record_format_yield(int64_t yield, char text[YIELD_SIZE]);
/* From text that ends with a NUL; 0 if it has no such line. */
int64_t gpulock_record_parse_until(const char *text);

/* Has its holder yet to be entered in the history? */
static inline bool is_chargeable(const struct record *record)
{
	return record->began.uptime && record->until >= record->began.uptime &&
	       record->uid != UID_UNKNOWN;
}

/* Fills all of `text`, padding with spaces. There is no NUL. */
void gpulock_record_format(const struct record *record, char text[RECORD_SIZE]);
/* False for junk, which leaves an unknown holder. `text` needs no NUL. */
bool gpulock_record_parse(const char text[RECORD_SIZE], struct record *record);

#endif
