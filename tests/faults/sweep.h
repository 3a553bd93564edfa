/* SPDX-License-Identifier: MIT */
/*
 * A sweep plays a scene with a fault at the subject's first step, then at its second, and so on
 * until a run meets no fault. A step is a system call or an allocation. In every run:
 *
 * - the subject is never inside along with a rival, and every try by one meanwhile is refused;
 * - it neither crashes, hangs nor spins, and ends with its lock or an error that names the fault;
 * - it leaks no descriptor and no memory;
 * - once it is done or dead, the next process gets the lock without waiting.
 */
#ifndef TESTS_FAULTS_SWEEP_H
#define TESTS_FAULTS_SWEEP_H

#include "faults/scene.h"

enum fault {
	KILL, /* SIGKILL; the next process is of the same user */
	KILL_FOR_ANOTHER, /* it is of another */
	STOP, /* SIGSTOP, while a rival asks with a time limit and keeps what it gets */
	STOP_AND_DELETE, /* the same, after every file in the directory is deleted */
	STOP_AND_PASS, /* the rival lets go at once, which removes the lock file */
	FAIL_ONCE,
	FAIL_CALL, /* that call goes on failing */
	FAIL_ALL, /* so does every call that can give the error */
};

/*
 * Sweeps each scene of a list as a cmocka test, and returns the number that failed. Unless
 * the pattern in SWEEP_ALL matches the fault's name it only samples: one step in eleven, and one of
 * that step's errors.
 */
int sweep(const struct scene *list, enum fault fault);

#endif
