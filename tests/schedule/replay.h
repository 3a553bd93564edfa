/* SPDX-License-Identifier: MIT */
/* Jobs on a machine of eight cards, in simulated time. Times are milliseconds. */
#ifndef TESTS_SCHEDULE_REPLAY_H
#define TESTS_SCHEDULE_REPLAY_H

#include <stddef.h>

#include "format/policy.h"

#define CARDS 8
#define MOST_JOBS 1000000
#define MOST_USERS 4096
#define MINUTE INT64_C(60000)
#define HOUR (60 * MINUTE)

struct task {
	int64_t submitted, length;
	int64_t limit; /* 0 if it declares none */
	unsigned int user, gpus;
	bool nice, filler;
	/* Filled in by a replay. */
	int64_t started, front_since;
	unsigned int cards; /* a bit for each */
};

/* In the order of submission. */
struct trace {
	struct task *tasks;
	size_t count;
	unsigned int users;
	const char *const *names; /* of the users, within the text that was parsed; or NULL */
};

/* The longest that filler stays in the way: a second to notice, and the default --kill-after. */
#define FILLER_ENDING INT64_C(11000)

static inline struct policy policy_of(bool fair)
{
	return (struct policy){ fair, DEFAULT_PATIENCE_MS, 0 };
}

/* trace.c */

/* Reads lines of submit_s,user,gpus,duration_s. Returns NULL, or what is wrong in *line. */
const char *trace_parse(char *text, struct trace *trace, size_t *line);
/* A lab's month: a few heavy users' sweeps among others' short jobs. */
struct trace trace_invent(uint64_t seed);
/* Has so many jobs in a hundred declare a limit, of one to three times their length. */
void trace_declare(struct trace *trace, unsigned int percent, uint64_t seed);

/* replay.c */

/* Through gpulock_decide(). */
void replay(struct trace *trace, struct policy policy);
/*
 * The same beside one-card filler that never finishes, and asks again as soon as it has given way.
 * Returns its runs, each until it was in the way or the last job ended. The caller frees them.
 */
struct trace replay_with_filler(struct trace *trace, struct policy policy);
/* A model of fair share with backfill, as Slurm has it, that shares no code with the product. */
void replay_model(struct trace *trace);

#endif
