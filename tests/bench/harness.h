/* SPDX-License-Identifier: MIT */
/* Processes and scratch folders for the benchmark and the soak, which run without cmocka. */
#ifndef TESTS_BENCH_HARNESS_H
#define TESTS_BENCH_HARNESS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/macros.h"

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void die_at(const char *file, int line, const char *condition);
#define must(condition) ((condition) ? (void)0 : die_at(__FILE__, __LINE__, #condition))

/*
 * Makes a folder under `parent` that all users may write to. The caller carries on as a child of a
 * process that removes the folder, however the caller ends.
 */
void make_scratch(char path[PATH_MAX], const char *parent);

/* Zeroed, and shared with children. */
void *shared_memory(size_t size);

/* Forks a child that dies with its parent. */
pid_t spawn(void);
/* Waits for a child, which must succeed. */
void finish(pid_t pid);
/* Kills a child and waits for it. */
void destroy(pid_t pid);

void sleep_for(int64_t time);
_Noreturn void sleep_for_ever(void);

/* From 0 up to but not including `limit`. The same state gives the same sequence. */
uint32_t draw(uint64_t *state, uint32_t limit);

#endif
