/* SPDX-License-Identifier: MIT */
/* Processes that have GPUs open, and ways to look at them. */
#ifndef TESTS_MONITOR_SCENE_H
#define TESTS_MONITOR_SCENE_H

#include "support/command.h"
#include "support/machine.h"

#include "monitor/inquiry.h"
#include "monitor/snapshot.h"

#define GIB (INT64_C(1) << 30)

/* Enters a machine with two NVIDIA GPUs, and doubles of both libraries. */
void scene_enter(void);
/* What the doubles say from now on. */
void scene_describe(const char *format, ...) PRINTF_LIKE(1, 2);

/* Starts a process that stays. `prepare`, if not NULL, has run in it by the time this returns. */
pid_t scene_start(void (*prepare)(const char *argument), const char *argument);
/* For `prepare`. */
void scene_open(const char *path);

/* For command_start(), as root. */
void become_another_user(void);

void scene_kill(pid_t pid);
void scene_await_state(pid_t pid, char state);

/* Waits for one of the doubles' functions to have been called more than `count` times. */
void scene_await_call(const char *function, int count);

/* How many live processes have started NVML. */
int scene_count_drivers(void);

/* One look, as a wait takes it. The caller has filled in all but the directory. */
int scene_look(struct inquiry *inquiry, struct outsiders *found);

/* Valid until the next call. */
const struct snapshot *scene_snapshot(void);
const char *scene_json(void);

/* The process must be there. */
const struct occupant *scene_occupant(const struct resource *resource, pid_t pid);

void check_order(const char *file, int line, const char *text, const char *const parts[]);
#define assert_in_order(text, ...) check_order(__FILE__, __LINE__, text, ARGV(__VA_ARGS__))

/* Like printf(), but the last four results stay valid. */
const char *text_of(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
