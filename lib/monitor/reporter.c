// SPDX-License-Identifier: MIT
#include "monitor/reporter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "gpulock.h"

/* An answer's length, then the answer, then its outcome: the parent keeps the middle as it is. */
#define FRAME_SIZE(length) (sizeof(size_t) + (length) + sizeof(struct outcome))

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

static bool answer_once(const struct reporter *reporter, int fd)
{
	struct outcome outcome = { 0 };
	struct buffer answer = { 0 };
	bool sent;

	gpulock_outcome_set(&outcome, reporter->produce(reporter->data, &answer));
	outcome.time = gpulock_clock_wall();
	if (answer.failed) {
		gpulock_outcome_set(&outcome, failure_memory());
		answer.length = 0;
	}
	sent = send_all(fd, &answer.length, sizeof(answer.length)) &&
	       send_all(fd, answer.data, answer.length) && send_all(fd, &outcome, sizeof(outcome));
	free(answer.data);
	return sent;
}

static void serve(void *data, int fd)
{
	char question;

	while (read(fd, &question, 1) == 1 && answer_once(data, fd))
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

void gpulock_reporter_ask(struct reporter *reporter, int64_t due)
{
	if (reporter->pending)
		return;
	if (reporter->child.pid <= 0) {
		int error = gpulock_child_start(&reporter->child, serve, reporter);

		if (error) {
			give_up(reporter, error);
			return;
		}
	}
	reporter->pending = true;
	reporter->due = due;
	if (!send_all(reporter->child.fd, "?", 1))
		give_up(reporter, failure_died(reporter));
}

static void accept_if_whole(struct reporter *reporter)
{
	struct buffer *frame = &reporter->incoming;
	size_t length;

	if (frame->length < FRAME_SIZE(0))
		return;
	memcpy(&length, frame->data, sizeof(length));
	if (frame->length - FRAME_SIZE(0) < length)
		return;
	memcpy(&reporter->outcome, frame->data + sizeof(length) + length, sizeof(struct outcome));
	memmove(frame->data, frame->data + sizeof(length), length);
	frame->length = length;
	discard(&reporter->answer);
	reporter->answer = *frame;
	*frame = (struct buffer){ 0 };
	reporter->pending = false;
}

void gpulock_reporter_collect(struct reporter *reporter)
{
	char chunk[16384];

	while (reporter->pending) {
		ssize_t length = recv(reporter->child.fd, chunk, sizeof(chunk), MSG_DONTWAIT);

		if (length < 0 && errno == EAGAIN)
			break;
		if (length > 0)
			gpulock_buffer_add(&reporter->incoming, chunk, (size_t)length);
		if (length <= 0 || reporter->incoming.failed)
			give_up(reporter, length > 0 ? failure_memory() : failure_died(reporter));
		else
			accept_if_whole(reporter);
	}
	/* The child is left to it: each replacement would only get stuck beside it. */
	if (reporter->pending && gpulock_clock_now() >= reporter->due) {
		discard(&reporter->answer);
		gpulock_outcome_set(&reporter->outcome,
				    failure(ETIMEDOUT, "%s is not answering", reporter->subject));
	}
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
