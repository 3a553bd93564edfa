/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_WAIT_EXPLAIN_H
#define GPULOCK_WAIT_EXPLAIN_H

#include "base/error.h"
#include "wait/attempt.h"

/* Says in one line why the last attempt failed, and returns how many are ahead. */
int gpulock_explain(const struct contender *c, char text[MESSAGE_SIZE]);

/* Sets the message to `prefix` and that line, and returns `error` negated. */
int gpulock_explain_failure(const struct contender *c, int error, const char *prefix);

#endif
