/* SPDX-License-Identifier: MIT */
/* Reading /proc and files like it. Nothing here sets the message. */
#ifndef GPULOCK_BASE_PROCFS_H
#define GPULOCK_BASE_PROCFS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/macros.h"

#define MOST_GENERATIONS 1024 /* PIDs that are reused during a walk could lead in a circle */
#define COMMAND_SIZE 256
#define ARGUMENTS_SIZE 2048

struct proc_stat {
	char state;
	pid_t parent;
	uint64_t threads;
	uint64_t start; /* clock ticks after boot, as the reader's time namespace has it */
};

/* Reads the start of a file as a string. Returns its length or a negative errno. */
ssize_t gpulock_read_file(int dir, const char *path, char *text, size_t size);
ssize_t gpulock_read_path(int dir, char *text, size_t size, const char *format, ...)
	PRINTF_LIKE(4, 5);
/* The decimal number up to `max` that is all of a file, or -1. */
int64_t gpulock_read_number(int dir, int64_t max, const char *format, ...) PRINTF_LIKE(3, 4);

/* Parses the text of /proc/<pid>/stat. */
bool gpulock_proc_parse_stat(const char *text, struct proc_stat *stat);
int gpulock_proc_stat(pid_t pid, struct proc_stat *stat);

/* Lists ancestors, nearest first, as far as they can be seen. PID 0 is the caller. */
size_t gpulock_proc_ancestors(pid_t pid, pid_t *ancestors, size_t most);
/* Is `ancestor` among those? */
bool gpulock_proc_descends_from(pid_t pid, pid_t ancestor);
/* Is `pid` the caller's parent, or an ancestor of that? */
bool gpulock_proc_is_ancestor(pid_t pid);

/* Reads the first arguments, each ended by a NUL, and returns their length. PID 0 is the caller. */
size_t gpulock_proc_arguments(pid_t pid, char text[ARGUMENTS_SIZE]);
/* All but the first `skipped`, as one printable line. If that is unknown, `command` stays. */
void gpulock_proc_command(pid_t pid, unsigned int skipped, char command[COMMAND_SIZE]);

/* A descriptor that is readable once `pid` has fully exited, or a negative errno. */
int gpulock_proc_pidfd(pid_t pid);

#endif
