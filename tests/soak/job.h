/* SPDX-License-Identifier: MIT */
/* The command that a runner gives to `gpulock run`: this program, as `soak job ID MANNER`. */
#ifndef TESTS_SOAK_JOB_H
#define TESTS_SOAK_JOB_H

#include <stdint.h>

#define JOB_GREETING "inside "

/* Says what it was given, and stays until its input ends. A "stubborn" one ignores TERM. */
int job_main(uint64_t id, const char *manner);

#endif
