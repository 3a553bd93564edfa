/* SPDX-License-Identifier: MIT */
/*
 * A reservation is a job with no command. `gpulock reserve` waits as `run` does, and leaves a
 * keeper whose job is every process that carries its token, and with --pid that process's family
 * too.
 */
#ifndef GPULOCK_TOOLS_RESERVE_RESERVE_H
#define GPULOCK_TOOLS_RESERVE_RESERVE_H

#include "run/run.h"

/* reserve.c */

/* Comes before the wait. Returns 0, or a negative errno with a message. */
int reserve_prepare(struct gpulock_request *request, struct run_options *options);
/* Leaves the lock with a keeper, and returns the exit status. */
int reserve_start(struct gpulock_lock *lock, const struct run_options *options);

/* keeper.c */

/* With the low bits of the digest, asks the keeper to release. It answers with any work's PID. */
#define SIGNAL_RELEASE SIGRTMIN
#define SIGNAL_REFUSAL SIGURG

_Noreturn void reservation_keep(struct gpulock_lock *lock, struct job *job);

/* members.c */

/* Is it that process or a descendant, and not part of a job with a lock of its own? */
bool owner_has(pid_t owner, pid_t pid);
bool reservation_has(const struct job *job, pid_t pid);
/* Finds them all, for an empty family. The first has started CUDA or ROCm, if any has. */
void reservation_find(const struct job *job, struct family *found);
/*
 * Adds the members that compute on the lock's devices, or hold a lock within it. `offspring` has
 * those who were seen to descend from the owner, and may be orphans by now.
 */
void reservation_find_work(const struct job *job, const struct gpulock_lock *lock,
			   const struct family *offspring, struct family *work);

/* variables.c: what `reserve` and `release` print. They change their own environment first. */

#define RESTORE "GPULOCK_RESTORE"

/* Notes the environment as it is on entry, and opens the output. */
void variables_begin(bool json);
/* Notes it again, as what a release is to restore. */
void variables_save(void);
/* Sets RESTORE for the changes since then. Returns 0, or a negative errno with a message. */
int variables_seal(uint64_t digest);
/* Puts back what the reservation with this digest changed. False if RESTORE is not its. */
bool variables_restore(uint64_t digest);
/* The same for the innermost reservations that have ended. False if there is none. */
bool variables_restore_ended(void);
/* Prints the changes since the entry, and in JSON the PID unless 0. False if it could not. */
bool variables_print(pid_t pid);
/* Unless that was done, has `eval` fail with this status. Returns it. */
int variables_refuse(int status);

#endif
