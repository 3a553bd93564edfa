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

/* What comes before an answer. */
struct preface {
	struct outcome outcome;
	unsigned int next_step; /* 0 if the answer is final */
	size_t length;
};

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

static bool answer_once(const struct reporter *reporter, int fd, unsigned int steps)
{
	struct preface preface = { 0 };
	struct buffer answer = { 0 };
	bool sent;

	gpulock_outcome_set(&preface.outcome, reporter->produce(reporter->data, &answer));
	preface.outcome.time = gpulock_clock_wall();
	if (answer.failed) {
		gpulock_outcome_set(&preface.outcome, failure_memory());
		answer.length = 0;
	}
	preface.length = answer.length;
	for (;; steps -= preface.next_step) {
		preface.next_step = preface.outcome.error ? 0 : steps & -steps;
		sent = send_all(fd, &preface, sizeof(preface)) &&
		       send_all(fd, answer.data, answer.length);
		if (!sent || !preface.next_step)
			break;
		reporter->refine(reporter->data, preface.next_step, &answer);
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

/* How much more has to come: of the preface and, once that is there, of the answer. */
static size_t missing(const struct buffer *incoming)
{
	const struct preface *preface = (const struct preface *)incoming->data;

	if (incoming->length < sizeof(*preface))
		return sizeof(*preface) - incoming->length;
	return sizeof(*preface) + preface->length - incoming->length;
}

static void accept_answer(struct reporter *reporter)
{
	struct preface preface = *(const struct preface *)reporter->incoming.data;
	struct buffer *answer = &reporter->answer;

	free(answer->data);
	*answer = reporter->incoming;
	reporter->incoming = (struct buffer){ 0 };
	answer->length = preface.length;
	memmove(answer->data, answer->data + sizeof(preface), answer->length);
	reporter->outcome = preface.outcome;
	reporter->step = preface.next_step;
	reporter->pending = reporter->step;
	if (reporter->step)
		reporter->due = gpulock_clock_now() + STEP_PATIENCE;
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
		size_t wanted = MIN(missing(&reporter->incoming), sizeof(chunk));
		ssize_t length = recv(reporter->child.fd, chunk, wanted, MSG_DONTWAIT);

		if (length < 0 && errno == EAGAIN)
			break;
		if (length > 0)
			gpulock_buffer_add(&reporter->incoming, chunk, (size_t)length);
		if (length <= 0 || reporter->incoming.failed)
			give_up(reporter, length > 0 ? failure_memory() : failure_died(reporter));
		else if (!missing(&reporter->incoming))
			accept_answer(reporter);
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
