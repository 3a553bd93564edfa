/* SPDX-License-Identifier: MIT */
/* Whether a job keeps to its lock, from samples. Times are uptimes in milliseconds. */
#ifndef GPULOCK_POLICY_CONDUCT_H
#define GPULOCK_POLICY_CONDUCT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "policy/topology.h"

#define MAX_VISITS 256
/* A job's contexts come on top of what it allocates. */
#define CONTEXT_ALLOWANCE (INT64_C(1) << 30)

/* A process of the job that computes on a card which the job does not hold. */
struct visit {
	pid_t pid;
	uint64_t start; /* tells it from a later process with that PID */
	size_t device;
	int64_t born;
	int64_t taken; /* since when the card is known to be someone else's, or INT64_MAX */
	bool locked; /* the process, or another of the job, has locked the card for itself */
};

/* Amounts that are unknown are negative. */
struct card_sample {
	bool listed; /* the driver has said who is on it, by our PIDs */
	bool held; /* by the job; the rest is only for such cards */
	int load, own_load; /* in percent: everyone's, and the job's */
	unsigned int processes; /* the job's */
	int64_t total, memory; /* the card's, and what the job uses */
	int64_t budget; /* 0 if it has none */
	int64_t promised; /* to other holders */
};

struct job_sample {
	int64_t time; /* from before the driver was asked */
	bool certain; /* the driver lists the job's cards by our PIDs, and MPS is not in use */
	bool wanted; /* someone waits for one of the job's cards */
	bool cap;
	int64_t max_idle; /* or 0 */
	struct card_sample cards[MAX_SITES];
	struct visit visits[MAX_VISITS];
	size_t card_count, visit_count;
};

/* What is remembered between samples. Starts zeroed, but for `time`: the start of the job. */
struct conduct {
	int64_t time; /* of the last sample */
	int64_t listed[MAX_SITES]; /* when all visits to each card were last known */
	struct visit visits[MAX_VISITS];
	size_t visit_count;
	bool told; /* that it is over its budget */
	int64_t idle_since[MAX_SITES]; /* 0 unless the job holds that card and it has no load */
	int64_t load_sum, load_time; /* their ratio is the mean load */
	int64_t memory_peak; /* on any one card */
	bool has_memory_peak;
};

enum response {
	RESPONSE_NONE,
	RESPONSE_TELL,
	RESPONSE_END,
};

struct ruling {
	enum response visits[MAX_VISITS]; /* for each of the sample's; it ends only that process */
	enum response memory, idleness;
	size_t device; /* where it is over its budget */
};

void gpulock_conduct_judge(struct conduct *conduct, const struct job_sample *sample,
			   struct ruling *ruling);

#endif
