// SPDX-License-Identifier: MIT
#include "top/sampler.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

/* How long a slow source may hold up the others' news. */
#define GRACE (250 * MILLISECOND)

static struct survey *survey; /* the thread's alone */
static int wake, ready; /* eventfds, towards the thread and the reader */
static _Atomic int64_t gap;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards these two */
static struct snapshot *slot;
static struct outcome death;

static void hand_over(struct snapshot *snapshot, int error)
{
	pthread_mutex_lock(&mutex);
	gpulock_snapshot_free(slot);
	slot = snapshot;
	gpulock_outcome_set(&death, error);
	eventfd_write(ready, 1);
	pthread_mutex_unlock(&mutex);
}

static int publish(void)
{
	struct snapshot *snapshot;
	int error = gpulock_snapshot_build(survey, &snapshot);

	if (error)
		return error;
	/* A disabled card cannot be reset while NVML has it open. */
	survey->sparing = false;
	for (size_t i = 0;
	     snapshot->inventory.kind == DEVICE_NVIDIA && i < snapshot->inventory.count; i++)
		survey->sparing |= snapshot->resources[i].disabling.since != 0;
	hand_over(snapshot, 0);
	return 0;
}

static int sample(int64_t start)
{
	int64_t due = start + SURVEY_PATIENCE, next = start + gap;
	bool answered;
	int error;

	gpulock_survey_ask(survey, due);
	answered = gpulock_survey_wait(survey, MIN(start + GRACE, next), wake);
	error = publish();
	if (answered || error || gpulock_clock_now() >= next)
		return error;
	gpulock_survey_wait(survey, MIN(due, next), wake);
	return publish();
}

static int rest(int64_t start)
{
	for (;;) {
		struct timespec left = gpulock_clock_until(start + gap);
		int result = ppoll(&(struct pollfd){ wake, POLLIN, 0 }, 1, &left, NULL);

		if (!result)
			return 0;
		if ((result < 0 || eventfd_read(wake, &(eventfd_t){ 0 })) && errno != EINTR)
			return failure_errno("cannot wait");
	}
}

static void *run(void *unused)
{
	int error = 0;

	while (!error) {
		int64_t start = gpulock_clock_now();

		error = sample(start);
		if (!error)
			error = rest(start);
	}
	hand_over(NULL, error);
	return unused;
}

int sampler_start(int64_t interval)
{
	sigset_t all, saved;
	pthread_t thread;
	int error;

	gap = interval;
	wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ready = wake < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	error = ready < 0 ? failure_errno("cannot start the sampler")
			  : gpulock_snapshot_survey(&survey);
	if (error)
		return error;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(&thread, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (error)
		return failure(error, "cannot start the sampler: %s", strerror(error));
	pthread_detach(thread);
	return ready;
}

void sampler_set_interval(int64_t interval)
{
	gap = interval;
	eventfd_write(wake, 1);
}

int sampler_take(struct snapshot **snapshot)
{
	int error = 0;

	pthread_mutex_lock(&mutex);
	*snapshot = slot;
	slot = NULL;
	if (death.error)
		error = failure(-death.error, "the sampler has stopped: %s", death.message);
	else
		eventfd_read(ready, &(eventfd_t){ 0 });
	pthread_mutex_unlock(&mutex);
	return error;
}
