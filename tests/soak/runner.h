/* SPDX-License-Identifier: MIT */
/* A process that starts jobs with `gpulock run`, ends each in some way, and checks how it ended. */
#ifndef TESTS_SOAK_RUNNER_H
#define TESTS_SOAK_RUNNER_H

/* One job, and a pause. */
void runner_act(int member);

#endif
