// SPDX-License-Identifier: MIT
#include "top/sampler.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How long a slow source may hold up the others' news. */
#define GRACE (250 * MILLISECOND)

struct sampler {
	pthread_t thread;
	struct survey *survey; /* the thread's alone while it runs */
	int wake, ready; /* eventfds, towards the thread and the reader */

	pthread_mutex_t mutex; /* guards the rest */
	int64_t interval;
	bool stopping;
	struct snapshot *slot;
	struct outcome death;
};

static int publish(struct sampler *sampler)
{
	struct snapshot *snapshot, *unread;
	int error = gpulock_snapshot_build(sampler->survey, &snapshot);

	if (error)
		return error;
	/* A disabled card cannot be reset while NVML has it open. */
	sampler->survey->sparing = false;
	for (size_t i = 0;
	     snapshot->inventory.kind == DEVICE_NVIDIA && i < snapshot->inventory.count; i++)
		sampler->survey->sparing |= snapshot->resources[i].disabling.since != 0;
	pthread_mutex_lock(&sampler->mutex);
	unread = sampler->slot;
	sampler->slot = snapshot;
	eventfd_write(sampler->ready, 1);
	pthread_mutex_unlock(&sampler->mutex);
	gpulock_snapshot_free(unread);
	return 0;
}

/* When the round after the one that began at `start` is due; 0 if there is to be none. */
static int64_t next_round(struct sampler *sampler, int64_t start)
{
	int64_t next;

	pthread_mutex_lock(&sampler->mutex);
	next = sampler->stopping ? 0 : start + sampler->interval;
	pthread_mutex_unlock(&sampler->mutex);
	return next;
}

static int sample(struct sampler *sampler, int64_t start)
{
	int64_t due = start + SURVEY_PATIENCE, next = next_round(sampler, start);
	int error;

	gpulock_survey_ask(sampler->survey, due);
	if (gpulock_survey_wait(sampler->survey, MIN(start + GRACE, next), sampler->wake))
		return publish(sampler);
	error = publish(sampler);
	if (error || gpulock_clock_now() >= next)
		return error;
	gpulock_survey_wait(sampler->survey, MIN(due, next), sampler->wake);
	return publish(sampler);
}

/* Positive if it is time to stop. */
static int rest(struct sampler *sampler, int64_t start)
{
	for (int64_t next; (next = next_round(sampler, start));) {
		struct pollfd wake = { .fd = sampler->wake, .events = POLLIN };
		struct timespec left = gpulock_clock_until(next);
		int result = ppoll(&wake, 1, &left, NULL);
		eventfd_t count;

		if (!result)
			return 0;
		if ((result < 0 || eventfd_read(sampler->wake, &count)) && errno != EINTR)
			return failure_errno("cannot wait");
	}
	return 1;
}

static void *run(void *data)
{
	struct sampler *sampler = data;
	int result = 0;

	while (!result) {
		int64_t start = gpulock_clock_now();

		result = sample(sampler, start);
		if (!result)
			result = rest(sampler, start);
	}
	pthread_mutex_lock(&sampler->mutex);
	gpulock_outcome_set(&sampler->death, MIN(result, 0));
	eventfd_write(sampler->ready, 1);
	pthread_mutex_unlock(&sampler->mutex);
	return NULL;
}

static int launch(struct sampler *sampler)
{
	sigset_t all, saved;
	int error;

	sampler->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sampler->ready = sampler->wake < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (sampler->ready < 0)
		return failure_errno("cannot start the sampler");
	error = gpulock_snapshot_survey(&sampler->survey);
	if (error)
		return error;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(&sampler->thread, NULL, run, sampler);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return error ? failure(error, "cannot start the sampler: %s", strerror(error)) : 0;
}

static void destroy(struct sampler *sampler)
{
	gpulock_survey_free(sampler->survey);
	gpulock_snapshot_free(sampler->slot);
	if (sampler->wake >= 0)
		close(sampler->wake);
	if (sampler->ready >= 0)
		close(sampler->ready);
	pthread_mutex_destroy(&sampler->mutex);
	free(sampler);
}

int sampler_start(int64_t interval, struct sampler **sampler)
{
	int error;

	*sampler = malloc(sizeof(**sampler));
	if (!*sampler)
		return failure_memory();
	**sampler = (struct sampler){ .mutex = PTHREAD_MUTEX_INITIALIZER, .interval = interval };
	error = launch(*sampler);
	if (error) {
		destroy(*sampler);
		*sampler = NULL;
	}
	return error;
}

void sampler_stop(struct sampler *sampler)
{
	if (!sampler)
		return;
	pthread_mutex_lock(&sampler->mutex);
	sampler->stopping = true;
	pthread_mutex_unlock(&sampler->mutex);
	eventfd_write(sampler->wake, 1);
	pthread_join(sampler->thread, NULL);
	destroy(sampler);
}

void sampler_set_interval(struct sampler *sampler, int64_t interval)
{
	pthread_mutex_lock(&sampler->mutex);
	sampler->interval = interval;
	pthread_mutex_unlock(&sampler->mutex);
	eventfd_write(sampler->wake, 1);
}

int sampler_fd(const struct sampler *sampler)
{
	return sampler->ready;
}

int sampler_take(struct sampler *sampler, struct snapshot **snapshot)
{
	const struct outcome *death = &sampler->death;
	eventfd_t count;
	int error = 0;

	pthread_mutex_lock(&sampler->mutex);
	*snapshot = sampler->slot;
	sampler->slot = NULL;
	if (!death->error)
		eventfd_read(sampler->ready, &count);
	else if (!*snapshot)
		error = failure(-death->error, "the sampler has stopped: %s", death->message);
	pthread_mutex_unlock(&sampler->mutex);
	return error;
}
