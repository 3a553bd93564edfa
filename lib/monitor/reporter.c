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

static bool answer_once(const struct worker *worker, int fd)
{
	struct outcome outcome = { 0 };
	struct buffer answer = { 0 };
	bool sent;

	gpulock_outcome_set(&outcome, worker->produce(worker->data, &answer));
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

static void give_up(struct worker *worker, int error)
{
	gpulock_outcome_set(&worker->outcome, error);
	gpulock_worker_free(worker);
}

static int failure_died(const struct worker *worker)
{
	return failure(EIO, "the process that was asking %s died", worker->subject);
}

void gpulock_worker_ask(struct worker *worker, int64_t due)
{
	if (worker->pending)
		return;
	if (worker->child.pid <= 0) {
		int error = gpulock_child_start(&worker->child, serve, worker);

		if (error) {
			give_up(worker, error);
			return;
		}
	}
	worker->pending = true;
	worker->due = due;
	if (!send_all(worker->child.fd, "?", 1))
		give_up(worker, failure_died(worker));
}

static void accept_if_whole(struct worker *worker)
{
	struct buffer *frame = &worker->incoming;
	size_t length;

	if (frame->length < FRAME_SIZE(0))
		return;
	memcpy(&length, frame->data, sizeof(length));
	if (frame->length - FRAME_SIZE(0) < length)
		return;
	memcpy(&worker->outcome, frame->data + sizeof(length) + length, sizeof(struct outcome));
	memmove(frame->data, frame->data + sizeof(length), length);
	frame->length = length;
	discard(&worker->answer);
	worker->answer = *frame;
	*frame = (struct buffer){ 0 };
	worker->pending = false;
}

void gpulock_worker_collect(struct worker *worker)
{
	char chunk[16384];

	while (worker->pending) {
		ssize_t length = recv(worker->child.fd, chunk, sizeof(chunk), MSG_DONTWAIT);

		if (length < 0 && errno == EAGAIN)
			break;
		if (length > 0)
			gpulock_buffer_add(&worker->incoming, chunk, (size_t)length);
		if (length <= 0 || worker->incoming.failed)
			give_up(worker, length > 0 ? failure_memory() : failure_died(worker));
		else
			accept_if_whole(worker);
	}
	/* The child is left to it: each replacement would only get stuck beside it. */
	if (worker->pending && gpulock_clock_now() >= worker->due) {
		discard(&worker->answer);
		gpulock_outcome_set(&worker->outcome,
				    failure(ETIMEDOUT, "%s is not answering", worker->subject));
	}
}

void gpulock_worker_stop(struct worker *worker)
{
	if (worker->child.pid > 0)
		gpulock_child_stop(&worker->child);
	worker->pending = false;
	discard(&worker->incoming);
}

void gpulock_worker_free(struct worker *worker)
{
	gpulock_worker_stop(worker);
	discard(&worker->answer);
}
