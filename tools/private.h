/* SPDX-License-Identifier: MIT */
/*
 * All that the command knows of the library beyond gpulock.h. It shares the library's plumbing, and
 * reads the machine and the lock directory through the headers below. Whatever changes a lock or a
 * stored file is a function of this header, and only private/ sees how that is done.
 */
#ifndef GPULOCK_TOOLS_PRIVATE_H
#define GPULOCK_TOOLS_PRIVATE_H

#include "api/lazy.h"
#include "api/request.h"
#include "base/child.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/listing.h"
#include "base/random.h"
#include "base/units.h"
#include "device/entry.h"
#include "device/mask.h"
#include "device/vendor.h"
#include "format/offsets.h"
#include "format/token.h"
#include "monitor/inquiry.h"
#include "monitor/isolation.h"
#include "monitor/snapshot.h"
#include "store/history.h"
#include "store/settings.h"
#include "wait/wait.h"

/* A job's lock. */

/*
 * As gpulock_lock_fork(), but the parent keeps copies of the kernel's locks, and the record holds
 * nothing by itself until the child names the job.
 */
pid_t private_lock_fork_keeper(struct gpulock_lock *lock);
/* Like fork(). The child has copies of the kernel's locks that outlast an exec, and owns nothing.
 */
pid_t private_lock_fork_job(struct gpulock_lock *lock);
/* For the parent of a keeper that was killed: holds the lock in its place, for `job` unless 0. */
void private_lock_take_over(struct gpulock_lock *lock, pid_t job);
/* The same if the keeper had begun to release it. */
void private_lock_finish_release(struct gpulock_lock *lock);
/* As gpulock_lock_set_pid(), for a command that has yet to exec. */
int private_lock_set_job(struct gpulock_lock *lock, pid_t pid);
/* Notes that the job is still there, for whoever has to charge it if it never releases. */
void private_lock_witness(const struct gpulock_lock *lock);
/* The slots and weights by which it holds the device at `index`. */
void private_lock_path(const struct gpulock_lock *lock, size_t index, struct path *path);
/* Notes since what uptime that device has had no load; 0 if it has some. */
void private_lock_set_idle(const struct gpulock_lock *lock, size_t index, int64_t since);
/* Makes it a reservation, once it has given out its token. Returns the digest, for its record. */
uint64_t private_lock_reserve(struct gpulock_lock *lock, const char *token);
/* Moves the end that its records show to this long after the grant. */
void private_lock_set_limit(struct gpulock_lock *lock, int64_t limit_ms);
/* Does a waiter of another lock directory show for any of its keys? */
bool private_lock_is_wanted_elsewhere(const struct gpulock_lock *lock);

/* The inherited token. */

/* Does the lock that made this entry still enclose the caller? */
bool private_encloses_us(const struct directory *dir, const struct token_entry *entry);
/* The digest of the innermost lock if that is gone, else 0. */
uint64_t private_ended_grant(void);
/* Undoes the inherited mask if the lock that set it is gone. True if it did. */
bool private_restore_masks(void);

/* Filler. */

enum demand {
	DEMAND_NONE, /* no ordinary request waits, or it has yet to hear from the driver */
	DEMAND_ON_OTHERS, /* some do, but this job is not the one to give way */
	DEMAND_UNSEEN, /* it is, to one that needs its memory or is in another lock directory */
	DEMAND_NOW,
};

enum demand private_filler_demand(const struct gpulock_lock *lock);
/* Shows that its keeper is awake, without which nobody counts on it to give way. */
void private_filler_witness(struct gpulock_lock *lock);
/* Shows that it is being ended, so that no other job need be. */
void private_filler_leave(struct gpulock_lock *lock);

/* Taking devices out of service. */

/* 0; 1 if it is disabled but the reason could not be stored, as the message says; or an error. */
int private_disable(const struct directory *dir, const char *key, const char *reason);
/* Removes a marker that is there. `title` is for messages. */
int private_enable(const struct directory *dir, const char *key, const struct disabling *disabling,
		   const char *title);
/* Has every waiter for a device look again. */
void private_wake_waiters(const struct directory *dir);
/* Does anyone hold the key, or is anyone on the way in or out? 1, 0 or an error. */
int private_is_held(const struct directory *dir, const char *key);

/* Stored files. */

int private_write_policy(const struct directory *dir, struct policy policy);

/* A user's history is in parts: the old file, the current one, and one for each finder. */
#define OWN_PARTS 2
#define HISTORY_PARTS (OWN_PARTS + MAX_FINDERS)

struct history_text {
	char *data; /* for the caller to free; NULL if there is no such part */
	size_t length;
	uid_t writer;
};

int private_read_history(const struct directory *dir, uid_t uid, int part,
			 struct history_text *text);
/* Enters in the history every holder that has ended without releasing. */
int private_settle_history(struct directory *dir);

/*
 * Removes the lock files, tickets and bells of dead processes, where the caller may, and tells
 * `report` the names of the first two. A missing directory is not an error.
 */
int private_reap(void (*report)(void *data, const char *name), void *data);

#endif
