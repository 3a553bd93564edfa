/* SPDX-License-Identifier: MIT */
/* Telling one process from every other that has had, or will have, its PID. */
#ifndef GPULOCK_BASE_PROCESS_H
#define GPULOCK_BASE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/procfs.h"
#include "base/user.h"

#define BOOT_ID_SIZE 37

/* Zero, or an empty string, means unknown. */
struct process {
	pid_t pid;
	uint64_t start; /* see struct proc_stat */
	uint64_t serial; /* the inode of its pidfd, which Linux 6.9 and later never reuse */
	uint64_t pid_ns, time_ns; /* inode numbers */
	char boot[BOOT_ID_SIZE];
};

enum liveness {
	PROCESS_GONE,
	PROCESS_RUNNING,
	PROCESS_STOPPED,
	PROCESS_ELSEWHERE, /* in another PID namespace, so there is no telling */
};

/* The caller, read once. */
void gpulock_process_self(struct process *process);
/* Its program's name, read once. Returns how many words of its command line precede that job's. */
unsigned int gpulock_process_program(char name[COMMAND_SIZE]);
/* For a wrapper, which goes by the name of the command that follows its own `skipped` words. */
void gpulock_process_set_program(char *const *argv, unsigned int skipped);
/* How far its time namespace has set its monotonic clock ahead. Also gives the boot id's start. */
int64_t gpulock_process_clock_offset(uint32_t *boot);
/* After `unshare -p`, /proc still numbers the old namespace. */
bool gpulock_proc_is_outer(void);
/* A process in the caller's PID namespace. False if it has exited. */
bool gpulock_process_identify(pid_t pid, struct process *process);

/* Gone means fully exited, with every thread ended and every descriptor closed. */
enum liveness gpulock_process_liveness(const struct process *process);

/* For a PID that is known to be alive, in the namespace of `beside`. */
bool gpulock_process_is_stopped(pid_t pid, const struct process *beside);

/* Was the process, which must be in the caller's namespaces, started after this wall time? */
bool gpulock_process_started_after(pid_t pid, int64_t wall);

#endif
