/* SPDX-License-Identifier: MIT */
/* A job that only sleeps, and notes in a log when and where it did. */
#ifndef TESTS_BENCH_JOB_H
#define TESTS_BENCH_JOB_H

#include "bench/bench.h"

enum job_kind {
	JOB_TEST, /* a quarter of any device */
	JOB_PAIR, /* any two */
	JOB_BENCHMARK, /* one in particular */
	JOB_SINGLE, /* any one */
	JOB_BRIEF, /* the same, with a time limit */
};

struct job {
	enum job_kind kind;
	unsigned int devices; /* a bit for each; flock cannot choose, so it is told */
	int64_t length, asked, started, ended;
};

#define MAX_JOBS 256

struct log {
	size_t count;
	struct job jobs[MAX_JOBS];
};

/* An empty log, in a file in the working folder. */
struct log *log_new(void);
void log_free(struct log *log);
size_t log_add(struct log *log, enum job_kind kind, unsigned int devices, int64_t length);

/* Starts a job under `gpulock run`, or under flock(1). */
pid_t job_start(struct log *log, size_t index, enum subject subject);
/* The job itself. */
void job_perform(struct job *job);
/* The same, as `bench --job INDEX`. */
void job_main(size_t index);

/* The first job's asking to the last one's end. */
int64_t log_span(const struct log *log);

#endif
