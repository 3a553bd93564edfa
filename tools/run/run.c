// SPDX-License-Identifier: MIT
/* `run` and `reserve`, up to the moment when they have the lock. run.h describes the rest. */
#include "run/run.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "command.h"
#include "reserve/reserve.h"
#include "run/budget.h"
#include "run/lazy.h"

struct waiting {
	const struct run_options *options;
	struct progress progress;
	bool checked; /* the command has been looked for */
	int status; /* to exit with, if we ended the wait ourselves */
	int signals; /* a signalfd of those that would have killed us, once they are blocked */
	int signal; /* that ended the wait, else 0 */
};

static void remark(const struct run_options *options, const char *text)
{
	if (text && !options->quiet)
		complain("%s", text);
}

static int skip(const struct run_options *options, const char *reason)
{
	report_no_job("skipped");
	if (!options->quiet)
		complain("skipped: %s", reason);
	return EXIT_SKIP;
}

/* Returns 0, or the status for a command that would only fail when its turn came. */
static int check_command(const struct run_options *options)
{
	const char *name = options->command[0];
	int error = name ? program_check(name) : 0;

	if (error != ENOENT || !strchr(name, '/'))
		return error ? program_refuse(name, error) : 0;
	if (!options->quiet)
		complain("'%s' does not exist yet; an earlier job will have to make it", name);
	return 0;
}

static int abandon(void)
{
	complain("the process that started this one is gone; nothing was run");
	return EXIT_TROUBLE;
}

static int on_progress(void *data, int64_t waited_ms, const struct report *report)
{
	struct waiting *waiting = data;

	if (!waiting->checked) {
		/* Now there is a ticket to withdraw. Until now, a signal could simply kill us. */
		sigprocmask(SIG_BLOCK, signals_fatal(), NULL);
		signalfd(waiting->signals, signals_fatal(), 0);
		waiting->status = check_command(waiting->options);
	}
	waiting->checked = true;
	if (!waiting->status && starter_is_gone(waiting->options))
		waiting->status = abandon();
	if (!waiting->status)
		progress_show(&waiting->progress, waiting->options->quiet, waited_ms, report);
	return waiting->status;
}

static void note_signal(struct waiting *waiting, const struct signalfd_siginfo *info)
{
	siginfo_t sent = { .si_code = info->ssi_code };
	char user[USER_SIZE];

	waiting->signal = (int)info->ssi_signo;
	sent.si_value.sival_int = info->ssi_int;
	if (cause_of(&sent).reason != REASON_CANCEL)
		return;
	report_no_job("cancelled");
	gpulock_user_name(gpulock_user_outside(info->ssi_uid), user);
	complain("the job was cancelled by %s; nothing was run", user);
}

/* PID 1 never gets a signal that it has left to its default action, and some output is owed. */
static bool takes_signals(const struct run_options *options)
{
	return getpid() == 1 || options->report || options->reserves;
}

static int acquire(struct gpulock_request *request, struct waiting *waiting,
		   struct gpulock_lock **lock)
{
	static const sigset_t none;
	struct signalfd_siginfo info;
	int error;

	waiting->signals = signalfd(-1, takes_signals(waiting->options) ? signals_fatal() : &none,
				    SFD_CLOEXEC | SFD_NONBLOCK);
	if (waiting->signals < 0)
		return failure_errno("cannot watch for signals");
	gpulock_request_set_cancel_fd(request, waiting->signals);
	request->for_job = true;
	request->on_report = on_progress;
	request->progress_data = waiting;
	error = gpulock_acquire(request, lock);
	progress_clear(&waiting->progress);
	if (error && read(waiting->signals, &info, sizeof(info)) > 0)
		note_signal(waiting, &info);
	close(waiting->signals);
	return error;
}

static int refuse(const struct waiting *waiting, int error)
{
	const struct run_options *options = waiting->options;
	char reason[MESSAGE_SIZE];

	if (waiting->signal) {
		report_no_job("interrupted");
		variables_refuse(128 + waiting->signal);
		return signal_die(waiting->signal);
	}
	if (waiting->status)
		return waiting->status;
	if (error == -EBUSY || error == -ETIMEDOUT) {
		int status = waiting->checked ? 0 : check_command(options);

		if (status)
			return status;
		remark(options, gpulock_message());
		report_no_job("not_obtained");
		return options->conflict_status;
	}
	if (error != -ENODEV || !options->skip_no_gpu)
		return trouble();
	if (gpulock_gpu_required()) {
		complain("%s; GPULOCK_REQUIRE_GPU forbids a skip", gpulock_message());
		return EXIT_TROUBLE;
	}
	/* The card that is lacking may be there, but broken or closed to us. */
	snprintf(reason, sizeof(reason), "%s", gpulock_message());
	return gpulock_probe(INT_MAX, NULL) == -ENODEV ? skip(options, reason) : trouble();
}

static int start(struct gpulock_lock *lock, const struct waiting *waiting, int64_t asked)
{
	const struct run_options *options = waiting->options;
	int64_t now = gpulock_clock_now();

	if (starter_is_gone(options)) {
		gpulock_release(lock);
		return abandon();
	}
	if (budget_export(lock, options->cap)) {
		trouble();
		gpulock_release(lock);
		return EXIT_TROUBLE;
	}
	remark(options, gpulock_lock_warning(lock));
	if (options->verbose || waiting->progress.shown)
		progress_announce(lock, now - asked);
	if (!options->named && lock->inventory.kind == DEVICE_PLACEHOLDER && !options->quiet)
		complain("no GPU on this machine; locking the placeholder %s",
			 gpulock_lock_id(lock, 0));
	if (options->reserves)
		return reserve_start(lock, options);
	wrapper_run(lock, options,
		    options->limit_ms ? now + options->limit_ms * MILLISECOND : NEVER);
}

static int run(struct gpulock_request *request, struct run_options *options)
{
	struct waiting waiting = { .options = options };
	struct gpulock_lock *lock;
	int64_t asked;
	int error;

	if (takes_signals(options))
		sigprocmask(SIG_BLOCK, signals_fatal(), NULL);
	if (options->orphans == ORPHANS_KILL && getppid()) {
		/* This also comes when only the starting thread ends, so it proves nothing. */
		prctl(PR_SET_PDEATHSIG, SIGCHLD);
		gpulock_process_identify(getppid(), &options->starter);
	}
	if (options->reserves)
		variables_restore_ended();
	if (!options->named && private_restore_masks())
		remark(options, "the inherited mask belongs to a lock that is gone; choosing from "
				"the GPUs that were visible before it");
	/* One usable GPU will do here. The request itself fails if it needs others. */
	error = options->skip_no_gpu ? gpulock_probe_with(1, options->named, NULL) : 0;
	if (error)
		return error == -ENODEV ? skip(options, gpulock_message()) : trouble();
	if (options->reserves && reserve_prepare(request, options))
		return trouble();

	if (options->lazy) {
		error = lazy_plan(request, options, &lock);
		if (error)
			return refuse(&waiting, error);
		if (options->plan)
			wrapper_run(lock, options, NEVER);
	}
	asked = gpulock_clock_now();
	error = acquire(request, &waiting, &lock);
	return error ? refuse(&waiting, error) : start(lock, &waiting, asked);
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
		status = 0;
	/* `argv` lacks the first word, "gpulock". */
	if (options.reserves && (status || options.command)) {
		gpulock_process_set_program(argv, 1);
		variables_begin(options.json);
	} else if (options.command) {
		gpulock_process_set_program(options.command,
					    (unsigned int)(options.command - argv + 1));
	}
	if (options.report && (status || options.command) && report_open(options.report, request))
		status = trouble();
	if (!status && options.command)
		status = run(request, &options);
	report_no_job("failed");
	gpulock_request_free(request);
	return own_status(&options, variables_refuse(status));
}
