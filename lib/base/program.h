/* SPDX-License-Identifier: MIT */
/* What to call a job in files that everyone can read. Its arguments may hold secrets. */
#ifndef GPULOCK_BASE_PROGRAM_H
#define GPULOCK_BASE_PROGRAM_H

#include "base/procfs.h"

/* The name of the program or, for an interpreter, of its script or module. Printable. */
void gpulock_program_of(char *const *argv, char name[COMMAND_SIZE]);
/* The same for a process; empty if unknown. PID 0 is the caller. */
void gpulock_program_of_pid(pid_t pid, char name[COMMAND_SIZE]);

#endif
