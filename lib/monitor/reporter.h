/* SPDX-License-Identifier: MIT */
/*
 * A child that answers one question, again and again. Whatever a driver can block runs in one: a
 * stuck thread could be neither stopped nor left behind.
 */
#ifndef GPULOCK_MONITOR_REPORTER_H
#define GPULOCK_MONITOR_REPORTER_H

#include "base/buffer.h"
#include "base/child.h"
#include "base/error.h"

/* How a source last fared. */
struct outcome {
	int64_t time; /* of its last answer, by the wall clock; 0 if there has been none */
	int error;
	char message[MESSAGE_SIZE]; /* if there is an error */
};

/* The owner sets the first members, and zeroes the rest. */
struct reporter {
	const char *subject; /* for messages: "the driver" */
	int (*produce)(void *data, struct buffer *answer); /* runs in the child */
	/*
	 * Improves that answer in place, once for each bit of `steps`, lowest first. The answer is
	 * sent before each step, and stands if the step is too slow.
	 */
	void (*refine)(void *data, unsigned int step, struct buffer *answer);
	uint8_t steps;
	void *data;
	int64_t linger; /* if not 0, the child ends when it has had no question for so long */

	struct child child;
	bool pending;
	int64_t due; /* of the answer, or of the step */
	unsigned int step; /* that the child is at; 0 until it has answered */
	unsigned int slow_steps; /* are left out, until `slow_until` */
	int64_t slow_until;
	struct buffer incoming;
	struct buffer answer; /* the latest; empty once the next is overdue */
	struct outcome outcome;
};

/* Records the thread's message, for an error other than 0. */
void gpulock_outcome_set(struct outcome *outcome, int error);

/* Tells the child to linger on. False if there is none. */
bool gpulock_reporter_keep(struct reporter *reporter);
/* Starts the child if need be. Does nothing while an answer is pending. */
void gpulock_reporter_ask(struct reporter *reporter, int64_t due);
/* Never blocks. Call it when child.fd is readable, and when the answer is due. */
void gpulock_reporter_collect(struct reporter *reporter);
/* Ends the child without waiting for it, and keeps the answer. */
void gpulock_reporter_stop(struct reporter *reporter);
void gpulock_reporter_free(struct reporter *reporter);

#endif
