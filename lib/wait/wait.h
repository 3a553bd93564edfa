/* SPDX-License-Identifier: MIT */
/* A request, the lock that it ends in, and the wait between the two. */
#ifndef GPULOCK_WAIT_WAIT_H
#define GPULOCK_WAIT_WAIT_H

#include "device/device.h"
#include "format/history_line.h"
#include "gpulock.h"
#include "lock/hold.h"
#include "policy/facts.h"
#include "wait/report.h"

#define DEFAULT_KILL_AFTER_MS 10000

struct gpulock_request {
	/* What to lock. */
	char *devices; /* or NULL */
	int count; /* how many devices, or GPULOCK_ALL; 0 if not set */
	char name[NAME_SIZE]; /* or empty */
	uint32_t weight;
	uint64_t memory; /* if not 0, it sets the weight, out of each device's memory */
	enum idleness idleness;
	uint64_t idle_memory;
	enum packing packing;
	bool by_uuid, any_thread;
	char label[LABEL_SIZE];

	/* How to wait. */
	bool nice, interruptible;
	int64_t timeout_ms;
	int cancel_fd;
	gpulock_progress_fn *progress;
	void *progress_data;

	/* The rest has no public setter. */
	bool force; /* take a device even if it is disabled */
	/*
	 * The lock is for a job that the caller will start, and the caller uses no GPU itself. So
	 * the record names nobody yet, cards keep their numbers after a broken one, and the driver
	 * is asked about health just before the cards are taken.
	 */
	bool for_job;
	int64_t limit_ms, kill_after_ms; /* that the job's keeper will enforce */
	/* In place of `progress`, for a caller that words its own reports. */
	int (*on_report)(void *data, int64_t waited_ms, const struct report *report);
	bool skip_outlook; /* nobody will read what the whole queue means for it */
};

struct gpulock_lock {
	struct hold *hold;
	char name[NAME_SIZE]; /* empty for devices */
	bool by_uuid;
	bool waited;
	struct buffer variables; /* each followed by a NUL; made on first use */
	const char **changes; /* points into them */

	/* For the history. A job's keeper says how it ended. */
	char program[64];
	enum ending ending;
	int status;

	struct selection selection; /* what would do while it waits; then what is held */
	struct inventory inventory; /* kept up to date with what the driver says */
};

/* Waits for its turn, and takes the name, or as many of the selection as it needs, or nothing. */
int gpulock_wait(const struct gpulock_request *request, struct gpulock_lock *lock,
		 int64_t deadline);

/* Gives up what a wait has won. It does not free `lock`. */
int gpulock_lock_drop(struct gpulock_lock *lock);

/* How many of the selected devices a request needs. It fails if too few of them work. */
int gpulock_count_needed(const struct gpulock_request *request, const struct gpulock_lock *lock,
			 size_t *needed);
/* The same, and leaves only those that work in the selection. */
int gpulock_keep_healthy(const struct gpulock_request *request, struct gpulock_lock *lock,
			 size_t *needed);

#endif
