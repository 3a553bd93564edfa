/* SPDX-License-Identifier: MIT */
/* What the benchmark's rows share. docs/performance.md explains the method. */
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include "bench/harness.h"

#define DEVICES 4 /* declared, with the ids a, b, c and d */

/* What is compared: one column of the first table each. */
enum subject {
	OURS,
	FLOCK,
	BARE,
	POLLED,
	FILELOCK,
	SUBJECTS,
};

struct setting {
	char disk[PATH_MAX], memory[PATH_MAX]; /* scratch folders */
	char self[PATH_MAX], gpulock[PATH_MAX], doubles[PATH_MAX];
	const char *python, *peer; /* NULL without filelock */
	bool has_flock; /* the command */
};

extern struct setting setting;

/* Moves to a scratch folder, where all locks are from then on. */
void work_in(const char *folder);

/* Whether programs that are started see four driver doubles, or the declared devices. */
void use_doubles(bool doubles);
/* Declares so many devices, with the ids a, b, c and so on. */
void use_devices(int count);
/* Sets the policy of the scratch folder in use. */
void use_policy(bool fair);

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Starts a program with `output` as its stdout. -1 discards that, and stderr too. */
pid_t start(const char *const argv[], int output);
/* Returns once the process is asleep. */
void await_sleep(pid_t pid);

/* What this program does when a row starts it again, as `bench --lock TIMES`. */
void lock_repeatedly(int times);
/* And as `bench --cuda-job INDEX`. */
void cuda_job_main(size_t index);

void bench_cycle(void);
void bench_handover(void);
void bench_kill(void);
void bench_queue(void);
void bench_long_queue(void);
void bench_run(void);
void bench_sleep(void);
void bench_busy(void);
void bench_mixed(void);
void bench_scale(void);
void bench_fair_scale(void);
void bench_waiting(void);
void bench_pass(void);
void bench_status(void);
void bench_reap(void);
void bench_history(void);
void bench_driver(void);
void bench_cold(void);
void bench_watch(void);
void bench_lazy(void);

#endif
