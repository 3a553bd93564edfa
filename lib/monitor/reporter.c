// SPDX-License-Identifier: MIT
#include "monitor/reporter.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "gpulock.h"

#define NO_QUESTION 0xff /* in place of the steps */
#define STEP_PATIENCE SECOND
#define SLOW_STEP_PAUSE (60 * SECOND) /* each try may leave a child stuck in the kernel */

/* An answer's length, then the answer, then this: the parent keeps the middle as it is. */
struct trailer {
	struct outcome outcome;
	unsigned int next_step; /* 0 if the answer is final */
};

#define FRAME_SIZE(length) (sizeof(size_t) + (length) + sizeof(struct trailer))

void gpulock_outcome_set(struct outcome *outcome, int error)
{
	outcome->error = error;
	snprintf(outcome->message, sizeof(outcome->message), "%s", error ? gpulock_message() : "");
}

/* No signal interrupts this: the child blocks them all, and the parent sends only one byte. */
static bool send_all(int fd, const void *bytes, size_t length)
{
	for (size_t sent = 0; sent < length;) {
		ssize_t result = send(fd, (const char *)bytes + sent, length - sent, MSG_NOSIGNAL);

		if (result < 0)
			return false;
		sent += (size_t)result;
	}
	return true;
}

static bool send_frame(int fd, const struct buffer *answer, const struct trailer *trailer)
{
	return send_all(fd, &answer->length, sizeof(answer->length)) &&
	       send_all(fd, answer->data, answer->length) &&
	       send_all(fd, trailer, sizeof(*trailer));
}

static bool answer_once(const struct reporter *reporter, int fd, unsigned int steps)
{
	struct trailer trailer = { 0 };
	struct buffer answer = { 0 };
	bool sent;

	gpulock_outcome_set(&trailer.outcome, reporter->produce(reporter->data, &answer));
	trailer.outcome.time = gpulock_clock_wall();
	if (answer.failed) {
		gpulock_outcome_set(&trailer.outcome, failure_memory());
		answer.length = 0;
	}
	for (;; steps -= trailer.next_step) {
		trailer.next_step = trailer.outcome.error ? 0 : steps & -steps;
		sent = send_frame(fd, &answer, &trailer);
		if (!sent || !trailer.next_step)
			break;
		reporter->refine(reporter->data, trailer.next_step, &answer);
	}
	free(answer.data);
	return sent;
}

static void serve(void *data, int fd)
{
	const struct reporter *reporter = data;
	struct pollfd question = { .fd = fd, .events = POLLIN };
	int patience = reporter->linger ? (int)(reporter->linger / MILLISECOND) : -1;
	uint8_t steps;

	while (poll(&question, 1, patience) && read(fd, &steps, 1) == 1 &&
	       (steps == NO_QUESTION || answer_once(data, fd, steps)))
		;
}

static void discard(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

static void give_up(struct reporter *reporter, int error)
{
	gpulock_outcome_set(&reporter->outcome, error);
	gpulock_reporter_free(reporter);
}

static int failure_died(const struct reporter *reporter)
{
	return failure(EIO, "the process that was asking %s died", reporter->subject);
}

bool gpulock_reporter_keep(struct reporter *reporter)
{
	if (reporter->child.pid > 0 && send_all(reporter->child.fd, &(uint8_t){ NO_QUESTION }, 1))
		return true;
	gpulock_reporter_stop(reporter);
	return false;
}

void gpulock_reporter_ask(struct reporter *reporter, int64_t due)
{
	uint8_t steps = reporter->steps;

	if (reporter->pending)
		return;
	if (gpulock_clock_now() >= reporter->slow_until)
		reporter->slow_steps = 0;
	steps &= ~reporter->slow_steps;
	if (reporter->linger ? !gpulock_reporter_keep(reporter) : reporter->child.pid <= 0) {
		int error = gpulock_child_start(&reporter->child, serve, reporter);

		if (error) {
			give_up(reporter, error);
			return;
		}
	}
	reporter->pending = true;
	reporter->due = due;
	reporter->step = 0;
	if (!send_all(reporter->child.fd, &steps, 1))
		give_up(reporter, failure_died(reporter));
}

/* False if there is no whole frame. */
static bool accept_frame(struct reporter *reporter)
{
	struct buffer *frame = &reporter->incoming, rest = { 0 };
	struct trailer trailer;
	size_t length;

	if (frame->length < FRAME_SIZE(0))
		return false;
	memcpy(&length, frame->data, sizeof(length));
	if (frame->length - FRAME_SIZE(0) < length)
		return false;
	memcpy(&trailer, frame->data + sizeof(length) + length, sizeof(trailer));
	gpulock_buffer_add(&rest, frame->data + FRAME_SIZE(length),
			   frame->length - FRAME_SIZE(length));
	memmove(frame->data, frame->data + sizeof(length), length);
	frame->length = length;
	discard(&reporter->answer);
	reporter->answer = *frame;
	*frame = rest;
	reporter->outcome = trailer.outcome;
	reporter->step = trailer.next_step;
	reporter->pending = reporter->step;
	if (reporter->step)
		reporter->due = gpulock_clock_now() + STEP_PATIENCE;
	return true;
}

static void pass_due(struct reporter *reporter)
{
	if (reporter->step) {
		reporter->slow_steps |= reporter->step;
		reporter->slow_until = gpulock_clock_now() + SLOW_STEP_PAUSE;
		gpulock_reporter_stop(reporter);
		return;
	}
	/* The child is left to it: each replacement would only get stuck beside it. */
	discard(&reporter->answer);
	gpulock_outcome_set(&reporter->outcome,
			    failure(ETIMEDOUT, "%s is not answering", reporter->subject));
}

void gpulock_reporter_collect(struct reporter *reporter)
{
	char chunk[4096];

	while (reporter->pending) {
		ssize_t length = recv(reporter->child.fd, chunk, sizeof(chunk), MSG_DONTWAIT);

		if (length < 0 && errno == EAGAIN)
			break;
		if (length > 0)
			gpulock_buffer_add(&reporter->incoming, chunk, (size_t)length);
		if (length <= 0 || reporter->incoming.failed)
			give_up(reporter, length > 0 ? failure_memory() : failure_died(reporter));
		while (accept_frame(reporter))
			;
	}
	if (reporter->pending && gpulock_clock_now() >= reporter->due)
		pass_due(reporter);
}

void gpulock_reporter_stop(struct reporter *reporter)
{
	if (reporter->child.pid > 0)
		gpulock_child_stop(&reporter->child);
	reporter->pending = false;
	discard(&reporter->incoming);
}

void gpulock_reporter_free(struct reporter *reporter)
{
	gpulock_reporter_stop(reporter);
	discard(&reporter->answer);
}
