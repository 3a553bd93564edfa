/* SPDX-License-Identifier: MIT */
/* A process that makes random requests of the library until it is killed. */
#ifndef TESTS_SOAK_WORKER_H
#define TESTS_SOAK_WORKER_H

#include <stdbool.h>

/* A signal handler interrupts some of its waits. `is_old`: its library is release 1.1.0. */
_Noreturn void work(int worker, bool is_old);

#endif
