/* SPDX-License-Identifier: MIT */
/* One line of a user's history: a job that has ended. See gpulock(5). */
#ifndef GPULOCK_FORMAT_HISTORY_LINE_H
#define GPULOCK_FORMAT_HISTORY_LINE_H

#include "base/buffer.h"
#include "format/record.h"

#define HALF_LIFE_MS (INT64_C(7) * 86400 * 1000)
#define LN_2 0.6931471805599453
#define MAX_ENTRY_LENGTH (MAX_KEYS * KEY_SIZE + 1024)

enum ending {
	ENDED_RELEASED, /* a lock that was taken through the library */
	ENDED_EXITED,
	ENDED_SIGNALLED,
	ENDED_OUT_OF_TIME,
	ENDED_CANCELLED,
	ENDED_UNRELEASED, /* someone found its stale record; such a line has one key */
	/* These are stored as an exit or a signal, and by name in a later field. */
	ENDED_STRAYED, /* one of its processes was ended, for using someone else's card */
	ENDED_OVER_BUDGET,
	ENDED_IDLE,
	ENDED_YIELDED,
	ENDING_COUNT,
};

/* What a job was seen to use. Zeroed, nothing is known. */
struct measures {
	bool has_load, has_memory;
	int load; /* the mean over its time and its cards, in percent */
	int64_t memory; /* the most on any one card */
};

extern const char *const gpulock_ending_names[ENDING_COUNT];

struct history_entry {
	int64_t queued, started, ended; /* milliseconds since 1970 */
	uint32_t weight; /* on each key, or on the first where they differ */
	uint32_t total; /* the sum of its weights on devices, but for those that it was nested in */
	enum ending ending;
	int status; /* the command's, as wait() gives it */
	/* The user's use: that of this line and of all that begin before the offset `seen`. */
	uint64_t use, seen;
	const char *keys; /* separated by commas */
	const char *program, *label;
	struct moment end; /* when `ended` was; all 0 if the line does not say */
	pid_t pid; /* only if it is unreleased, to tell which lines are of one job */
	struct measures measures;
	bool filler; /* so its total is not charged */
};

static inline uint32_t charged_total(const struct history_entry *entry)
{
	return entry->filler ? 0 : entry->total;
}

/* With its newline. */
void gpulock_history_format(const struct history_entry *entry, struct buffer *out);
/* `line` has no newline, and the entry points into it. False if it is torn or junk. */
bool gpulock_history_parse(char *line, struct history_entry *entry);

/* Takes the first of an entry's keys off the list. Returns `key`. */
char *gpulock_history_next_key(const char **keys, char key[KEY_SIZE]);

/* What is left of some use after so many milliseconds. It needs no libm. */
static inline double decayed(double use, int64_t elapsed)
{
	double x, term = 1, factor = 1;

	elapsed = MIN(MAX(elapsed, 0), 62 * HALF_LIFE_MS);
	x = -LN_2 * (double)(elapsed % HALF_LIFE_MS) / HALF_LIFE_MS;
	for (int i = 1; i < 14; i++)
		factor += term *= x / i;
	return use * factor / (double)(INT64_C(1) << elapsed / HALF_LIFE_MS);
}

/* The GPU-milliseconds of a job that has run until now, each decayed from when it was used. */
static inline double use_of(uint32_t total, int64_t length)
{
	return (double)total / WEIGHT_WHOLE * HALF_LIFE_MS / LN_2 * (1 - decayed(1, length));
}

#endif
