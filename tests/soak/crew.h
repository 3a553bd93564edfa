/* SPDX-License-Identifier: MIT */
/* The members as seen from outside. For root, workers are of several users and PID namespaces. */
#ifndef TESTS_SOAK_CREW_H
#define TESTS_SOAK_CREW_H

#include <stdint.h>

/* A third of the workers use the library at `release`, unless that is NULL. Returns who they are.
 */
const char *crew_start(uint64_t seed, const char *release);
/* Kills them all. */
void crew_end(void);

/* Returns once the worker has stopped. */
void crew_stop(int worker);
void crew_continue(int worker);
void crew_interrupt(int worker);
/* Kills a worker wherever it is, and starts another. */
void crew_replace(int worker);
/* Reaps the dead, and ends the run if one had failed. */
void crew_check(void);

#endif
