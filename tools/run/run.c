// SPDX-License-Identifier: MIT
/* `gpulock run`, up to the moment when it has the lock. run.h describes the rest. */
#include "run/run.h"

#include <errno.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/process.h"
#include "command.h"
#include "device/device.h"
#include "isolation.h"

struct waiting {
	const struct run_options *options;
	struct progress progress;
	int signal; /* that ended the wait, else 0 */
};

static void remark(const struct run_options *options, const char *text)
{
	if (text && !options->quiet)
		complain("%s", text);
}

static int skip(const struct run_options *options)
{
	if (!options->quiet)
		complain("skipped: %s", gpulock_message());
	return EXIT_SKIP;
}

static int trouble(void)
{
	complain("%s", gpulock_message());
	return EXIT_TROUBLE;
}

static int on_progress(void *data, int64_t waited_ms, const struct report *report)
{
	struct waiting *waiting = data;

	/* Now there is a ticket to withdraw. Until now, a signal could simply kill us. */
	sigprocmask(SIG_BLOCK, signals_fatal(), NULL);
	if (!waiting->options->quiet)
		progress_show(&waiting->progress, waited_ms, report);
	return 0;
}

static int acquire(struct gpulock_request *request, struct waiting *waiting,
		   struct gpulock_lock **lock)
{
	int signals = signalfd(-1, signals_fatal(), SFD_CLOEXEC | SFD_NONBLOCK), error;
	struct signalfd_siginfo info;

	if (signals < 0)
		return failure_errno("cannot watch for signals");
	gpulock_request_set_cancel_fd(request, signals);
	request->terms.listener = on_progress;
	request->terms.progress_data = waiting;
	error = gpulock_acquire(request, lock);
	progress_clear(&waiting->progress);
	if (error && read(signals, &info, sizeof(info)) > 0)
		waiting->signal = (int)info.ssi_signo;
	close(signals);
	return error;
}

static int refuse(const struct run_options *options, int error)
{
	if (error == -EBUSY || error == -ETIMEDOUT) {
		remark(options, gpulock_message());
		return options->conflict_status;
	}
	if (error != -ENODEV || !options->skip_no_gpu)
		return trouble();
	if (!gpulock_gpu_required())
		return skip(options);
	complain("%s; GPULOCK_REQUIRE_GPU forbids a skip", gpulock_message());
	return EXIT_TROUBLE;
}

static int run(struct gpulock_request *request, const struct run_options *options)
{
	struct waiting waiting = { .options = options };
	struct gpulock_lock *lock;
	int error;

	/* PID 1 never gets a signal that it has left to its default action. */
	if (getpid() == 1)
		sigprocmask(SIG_BLOCK, signals_fatal(), NULL);
	/* Whether there are enough, and the listed ones, comes out when they are asked for. */
	error = options->skip_no_gpu ? gpulock_probe(1, NULL) : 0;
	if (error)
		return error == -ENODEV ? skip(options) : trouble();
	remark(options, isolation_warning(isolation_detect()));

	gpulock_process_set_command(options->command);
	error = acquire(request, &waiting, &lock);
	if (error)
		return waiting.signal ? signal_die(waiting.signal) : refuse(options, error);
	if (waiting.progress.logged_ms)
		remark(options, "the wait is over; starting the command");
	if (!options->named && lock->inventory.kind == DEVICE_PLACEHOLDER && !options->quiet)
		complain("no GPU on this machine; locking the placeholder %s",
			 gpulock_lock_id(lock, 0));
	return wrapper_run(lock, options);
}

int command_run(int argc, char **argv)
{
	struct gpulock_request *request;
	struct run_options options;
	int status = EXIT_TROUBLE;

	signals_init();
	if (gpulock_request_new(&request))
		return trouble();
	if (options_parse(argc, argv, request, &options))
		status = options.command ? run(request, &options) : 0;
	gpulock_request_free(request);
	return status;
}
