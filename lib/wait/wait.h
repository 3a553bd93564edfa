/* SPDX-License-Identifier: MIT */
/* A request, the lock that it ends in, and the wait between the two. */
#ifndef GPULOCK_WAIT_WAIT_H
#define GPULOCK_WAIT_WAIT_H

#include "device/device.h"
#include "format/history_line.h"
#include "gpulock.h"
#include "lock/hold.h"
#include "policy/facts.h"
#include "policy/fit.h"
#include "wait/report.h"

#define DEFAULT_KILL_AFTER_MS 10000

struct gpulock_request {
	/* What to lock. */
	char *devices; /* or NULL */
	int count; /* how many devices, or GPULOCK_ALL; 0 if not set */
	char name[NAME_SIZE]; /* or empty */
	uint32_t weight;
	uint64_t memory; /* if not 0, it sets the weight, out of each device's memory */
	uint64_t min_memory; /* smaller devices will not do */
	enum idleness idleness;
	bool ignore_outsiders;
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
	bool filler; /* its keeper ends it when it is in the way of another request */
	pid_t owner; /* a running process that the lock is for, and that is no outsider; or 0 */
	bool is_there; /* that process is using the devices already, so no waiter could have them */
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
	struct survey *survey; /* that listed the devices, until the wait takes it over; or NULL */
	struct buffer variables; /* each followed by a NUL; made on first use */
	const char **changes; /* points into them */

	/* For the history. A job's keeper says how it ended. */
	char program[64];
	enum ending ending;
	int status;
	struct measures measures;

	struct selection selection; /* what would do while it waits; then what is held */
	struct inventory inventory; /* kept up to date with what the driver says */
};

/* A memory budget is worth nothing unless the memory is free. A plain share promises nothing. */
static inline enum idleness idleness_of(const struct gpulock_request *request)
{
	if (request->idleness == IDLE_REQUIRED)
		return IDLE_REQUIRED;
	if (request->ignore_outsiders || (!request->weight && !request->memory))
		return MIN(request->idleness, IDLE_PREFERRED);
	return request->memory ? IDLE_AWAITED : request->idleness;
}

/* Is the driver asked about the cards just before they are taken, so that nobody need ask first? */
static inline bool looks_before_taking(const struct gpulock_request *request)
{
	return request->for_job || idleness_of(request) >= IDLE_AWAITED;
}

/*
 * Waits for its turn, and takes the name, or as many of the selection as it needs, or nothing.
 * -ENODATA: read the inventory again, with NEED_HEALTH and any sizes that the request depends on.
 */
int gpulock_wait(const struct gpulock_request *request, struct gpulock_lock *lock,
		 int64_t deadline);

/* Calls the progress function, for a wait that began at `since`. Not 0 if that ends the wait. */
int gpulock_tell(const struct gpulock_request *request, int64_t since, const struct report *report);
/* The same while the driver is slow to answer. It fails with -ECANCELED. */
int gpulock_tell_of_driver(const struct gpulock_request *request, int64_t since,
			   enum device_kind kind);

/* Gives up what a wait has won. It does not free `lock`. */
int gpulock_lock_drop(struct gpulock_lock *lock);

/* Says that too few of the selected devices have `least`, and returns -ERANGE. */
int gpulock_refuse_size(const struct gpulock_lock *lock, size_t needed, uint64_t least);
/* How many of the selected devices a request needs, and which would do. Too few is a failure. */
int gpulock_count_needed(const struct gpulock_request *request, const struct gpulock_lock *lock,
			 size_t *needed, struct card *cards);
/* The same, and leaves only those in the selection. */
int gpulock_keep_fitting(const struct gpulock_request *request, struct gpulock_lock *lock,
			 size_t *needed);

#endif
