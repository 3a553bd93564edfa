/* SPDX-License-Identifier: MIT */
/*
 * libgpulock: take turns on a GPU. gpulock(7) explains the concepts.
 *
 * Calls return 0 or a negative errno. After a failure, gpulock_message() names the cause.
 * Any thread may call them, but one request or lock belongs to one thread at a time.
 */
#ifndef GPULOCK_H
#define GPULOCK_H

#include <stdint.h>
#include <sys/types.h>

#ifdef _MSC_VER
typedef int pid_t; /* which its <sys/types.h> lacks */
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define GPULOCK_VERSION "1.2.0"

struct gpulock_lock;
struct gpulock_range;
struct gpulock_request;

/* The version of the library that is loaded. */
const char *gpulock_version(void);

/* One printable line on this thread's last failure or probe. Valid until the thread's next call. */
const char *gpulock_message(void);

/*
 * One device, exclusively
 *
 * `device` is the CUDA ordinal as this process sees it. Waits carry on through signals. *lock is
 * NULL on failure. A thread that would wait for ever on what it holds itself gets -EDEADLK.
 */

int device_lock(int device, struct gpulock_lock **lock);
/* -EBUSY if the device is held or disabled, or someone is waiting for it. */
int device_trylock(int device, struct gpulock_lock **lock);
/* -ETIMEDOUT when the time is up. A negative time means no limit. */
int device_timedlock(int device, int timeout_ms, struct gpulock_lock **lock);
/* The same as gpulock_release(). */
int device_unlock(struct gpulock_lock *lock);

/*
 * Requests
 *
 * A new request asks for any one device, exclusively, with no timeout. Setters copy their
 * arguments, and leave the request unchanged when they fail.
 */

int gpulock_request_new(struct gpulock_request **request);
void gpulock_request_free(struct gpulock_request *request);

/* Ordinals or ids, separated by commas: all of them, in order, unless a count is set too. */
int gpulock_request_set_devices(struct gpulock_request *request, const char *list);
/* Any `count` of the visible or listed devices. GPULOCK_ALL leaves out disabled ones. */
#define GPULOCK_ALL (-1)
int gpulock_request_set_count(struct gpulock_request *request, int count);
/* A named mutex in place of devices. */
int gpulock_request_set_name(struct gpulock_request *request, const char *name);

/* Three ways to share each device; the last one set counts. Plain sharing weighs nothing. */
int gpulock_request_set_shared(struct gpulock_request *request);
int gpulock_request_set_fraction(struct gpulock_request *request, uint32_t numerator,
				 uint32_t denominator);
int gpulock_request_set_memory(struct gpulock_request *request, uint64_t bytes);

/* Negative: no limit. Zero: do not wait, and fail with -EBUSY. Otherwise -ETIMEDOUT. */
int gpulock_request_set_timeout(struct gpulock_request *request, int64_t timeout_ms);
/* What others are told about this holder or waiter. */
int gpulock_request_set_label(struct gpulock_request *request, const char *label);
/* A wait ends with -ECANCELED once `fd` is readable. It is never read or closed. -1: none. */
int gpulock_request_set_cancel_fd(struct gpulock_request *request, int fd);

/*
 * Called in the waiting thread when the wait begins, once a second, and after a signal handler has
 * run. `text` says who is in the way. A result other than 0 ends the wait with -ECANCELED.
 */
typedef int gpulock_progress_fn(void *data, int64_t waited_ms, int ahead, const char *text);
int gpulock_request_set_progress(struct gpulock_request *request, gpulock_progress_fn *progress,
				 void *data);

#define GPULOCK_INTERRUPTIBLE 0x1U /* a signal handler ends the wait with -EINTR */
#define GPULOCK_UUID_MASK 0x2U /* the lock's environment names devices by UUID */
#define GPULOCK_PREFER_IDLE 0x4U /* given a choice, avoid devices in use without a lock */
#define GPULOCK_REQUIRE_IDLE 0x8U /* wait until nobody uses the device without a lock */
#define GPULOCK_ANY_THREAD 0x10U /* for thread pools: the lock is not the calling thread's own */
#define GPULOCK_NICE 0x20U /* be served only when no other waiter wants the device */
#define GPULOCK_PACK 0x40U /* put a share on the fullest device that fits */
#define GPULOCK_SPREAD 0x80U /* or on the emptiest, whatever the machine's policy */
#define GPULOCK_AWAIT_OUTSIDERS 0x100U /* as `gpulock run` does; a memory budget implies it */
#define GPULOCK_IGNORE_OUTSIDERS 0x200U /* undoes that */
int gpulock_request_set_flags(struct gpulock_request *request, unsigned int flags);
/* A process without a lock that uses less device memory than this, and no compute, is idle. */
int gpulock_request_set_idle_memory(struct gpulock_request *request, uint64_t bytes);

/*
 * Sets one thing from text as people type it. `option` is a long option of `gpulock run`:
 * "device", "gpus", "name", "fraction", "mem", "min-mem", "wait", "label" or "idle-mem".
 */
int gpulock_request_parse(struct gpulock_request *request, const char *option, const char *text);

/*
 * Locks
 */

/* Takes all that is asked for, or nothing. The request may be reused or freed afterwards. */
int gpulock_acquire(const struct gpulock_request *request, struct gpulock_lock **lock);
/* From any thread. Always frees `lock`; NULL is harmless. In a forked child it only frees. */
int gpulock_release(struct gpulock_lock *lock);

/* How many devices the lock holds; 1 for a named mutex. */
int gpulock_lock_count(const struct gpulock_lock *lock);
/* A device's id, or the mutex's name; NULL past the end. The lock owns the string. */
const char *gpulock_lock_id(const struct gpulock_lock *lock, int index);
/* A device's ordinal in this process; negative past the end, and for a named mutex. */
int gpulock_lock_ordinal(const struct gpulock_lock *lock, int index);

/* A sentence if jobs outside this container or service cannot see the lock; usually NULL. */
const char *gpulock_lock_warning(const struct gpulock_lock *lock);

/*
 * What a child needs in its environment to see only these devices and to lock within this lock:
 * a NULL-terminated list, owned by the lock, of "NAME=value" to set and "NAME" to unset.
 */
int gpulock_lock_environment(struct gpulock_lock *lock, const char *const **changes);
/* Names another process as the holder. If the caller dies, the lock lasts until that one ends. */
int gpulock_lock_set_pid(struct gpulock_lock *lock, pid_t pid);
/* Like fork(), but the lock moves to the child. Returns a PID, 0, or a negative errno. */
pid_t gpulock_lock_fork(struct gpulock_lock *lock);

/*
 * Is there a GPU to test on?
 */

enum gpulock_state {
	GPULOCK_USABLE = 0,
	GPULOCK_NO_DRIVER = 1,
	GPULOCK_STUB = 2,
	GPULOCK_NO_DEVICE = 3, /* or fewer than were asked for */
	GPULOCK_BROKEN_HOST = 4,
};

/*
 * 0 if `count` GPUs are usable, -ENODEV if a test should skip, and any other error if it should
 * fail: the host is broken, or GPULOCK_REQUIRE_GPU forbids the skip. gpulock_message() has a
 * sentence in every case. `state` may be NULL. CUDA is initialised in the caller only on Windows.
 */
int gpulock_probe(int count, enum gpulock_state *state);
/* 1 if a CUresult means that the toolkit's stub was loaded in place of the driver, else 0. */
int gpulock_is_stub(int cuda_result);

/* The text of `gpulock status --json`. The caller passes *json to free(). */
int gpulock_status_json(char **json);

/*
 * Byte ranges of a file, widened to whole blocks
 */

enum gpulock_access {
	GPULOCK_READ = 1,
	GPULOCK_WRITE = 2,
};

/*
 * Locks every block that holds a byte of [offset, offset + size). A block_size of 0 means 4096.
 * timeout_ms is as for gpulock_request_set_timeout(). Threads that share `fd` exclude each other.
 */
int gpulock_range_lock(int fd, enum gpulock_access access, uint64_t offset, uint64_t size,
		       uint64_t block_size, int64_t timeout_ms, struct gpulock_range **range);
/* From any thread. Always frees `range`; NULL is harmless. */
int gpulock_range_unlock(struct gpulock_range *range);

#ifdef __cplusplus
}
#endif

#endif
