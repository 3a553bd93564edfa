// SPDX-License-Identifier: MIT
/* A lazy job's keeper waits for the lock in a thread, so that it goes on passing signals on. */
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "command.h"
#include "run/lazy.h"

static int on_report(void *data, int64_t waited_ms, const struct report *report)
{
	struct lazy_wait *wait = data;

	if (!wait->queued) {
		wait->queued = true;
		kill(getpid(), SIGIO);
	}
	if (wait->may_print)
		progress_show(&wait->progress, wait->options->quiet, waited_ms, report);
	return 0;
}

static void *acquire(void *data)
{
	struct lazy_wait *wait = data;
	int64_t asked = gpulock_clock_now();

	/* The last grant may have been hours ago. */
	gpulock_inventory_forget();
	wait->error = gpulock_acquire(wait->options->plan->request, &wait->lock);
	snprintf(wait->message, sizeof(wait->message), "%s", gpulock_message());
	if (wait->lock && wait->may_print) {
		if (!wait->warned && !wait->options->quiet && gpulock_lock_warning(wait->lock))
			complain("%s", gpulock_lock_warning(wait->lock));
		wait->warned = true;
		if (wait->options->verbose || wait->progress.shown)
			progress_announce(wait->lock, gpulock_clock_now() - asked);
	}
	wait->done = true;
	kill(getpid(), SIGIO);
	return NULL;
}

void lazy_wait_start(struct lazy_wait *wait)
{
	struct gpulock_request *request = wait->options->plan->request;
	int error;

	wait->progress = (struct progress){ 0 };
	wait->lock = NULL;
	request->for_job = request->any_thread = true;
	request->on_report = on_report;
	request->progress_data = wait;
	request->cancel_fd = eventfd(0, EFD_CLOEXEC);
	error = request->cancel_fd < 0 ? errno : pthread_create(&wait->thread, NULL, acquire, wait);
	wait->running = !error;
	if (!error)
		return;
	wait->error = -EIO;
	snprintf(wait->message, sizeof(wait->message), "cannot start to wait: %s", strerror(error));
	wait->done = true;
}

void lazy_wait_finish(struct lazy_wait *wait)
{
	int *cancel_fd = &wait->options->plan->request->cancel_fd;

	if (wait->running) {
		eventfd_write(*cancel_fd, 1);
		pthread_join(wait->thread, NULL);
	}
	gpulock_fd_close(cancel_fd);
	wait->running = false;
	wait->queued = false;
	wait->done = false;
}
