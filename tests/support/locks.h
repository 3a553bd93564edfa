/* SPDX-License-Identifier: MIT */
/* Looking into, and tampering with, the sandbox's lock directory. */
#ifndef TESTS_SUPPORT_LOCKS_H
#define TESTS_SUPPORT_LOCKS_H

#include "format/record.h"
#include "support/actor.h"

/* The path of a file in the lock directory, which is made if it is missing. */
const char *lock_path(const char *name);
/* How many names in it contain `part`. */
int count_lock_files(const char *part);
/* Unlinks everything in it. */
void delete_lock_files(void);

/* What `pid` would write as an exclusive holder. */
struct record record_for(pid_t pid);
/* Leaves a lock file with that record in its slot, and no kernel lock. */
void leave_record(const char *name, const struct record *record);

/* A child that does nothing until it is killed. */
pid_t start_sleeper(void);
void kill_child(pid_t pid);

/* How many descriptors a process has open; 0 is the caller. */
int count_descriptors(pid_t pid);
/* Zeroed memory that forked children share. */
void *shared_memory(size_t size);

#endif
