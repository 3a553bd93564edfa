// SPDX-License-Identifier: MIT
/* `gpulock release`: asks a reservation's keeper to go, and undoes its variables. */
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "own.h"
#include "reserve/reserve.h"

static const char help[] =
	"Usage: eval \"$(gpulock release [PID])\"\n"
	"Give back this shell's reservation, or the one with that PID, and restore the\n"
	"variables that it set. It is refused while there is work on the reservation.\n\n"
	"      --json  print the variables as JSON\n"
	"  -h, --help  show this help\n";

static bool is_reservation(const struct record *record)
{
	return record->reserved;
}

static int ask(const struct relative *keeper, uint64_t digest)
{
	int64_t deadline = gpulock_clock_now() + DRIVER_PATIENCE;
	char name[NAME_IN_PROC_SIZE];
	struct relative worker = { 0 };
	siginfo_t info;
	sigset_t answer;
	int error;

	sigemptyset(&answer);
	sigaddset(&answer, SIGNAL_REFUSAL);
	sigprocmask(SIG_BLOCK, &answer, NULL);
	error = relative_send(keeper, SIGNAL_RELEASE, (int)(digest & INT_MAX));
	if (error && error != -ESRCH)
		return failure(-error, "cannot ask its keeper: %s", strerror(-error));
	relative_signal(keeper, SIGCONT, BECAUSE(REASON_NONE));
	while (!relative_is_gone(keeper)) {
		if (signal_take_one(SIGNAL_REFUSAL, &info) && info.si_pid == keeper->pid) {
			relative_identify(&worker, info.si_value.sival_int);
			return failure(EBUSY,
				       "pid %d (%s) is still at work on it; end that, or use "
				       "'gpulock cancel %d'",
				       info.si_value.sival_int, relative_name(&worker, name),
				       keeper->pid);
		}
		if (gpulock_clock_now() > deadline)
			return failure(ETIMEDOUT, "its keeper, pid %d, does not answer",
				       keeper->pid);
		process_await(keeper->pid, false, gpulock_clock_now() + 10 * MILLISECOND);
	}
	return 0;
}

static int release(const struct own *own)
{
	const struct record *record = &own->entry->record;
	int error;

	if (!record->reserved)
		return failure(EINVAL, "it is a job, not a reservation; use 'gpulock cancel'");
	/* The keeper could not answer root. */
	if (record->uid != gpulock_user_self())
		return failure(EPERM, "it belongs to another user; use 'gpulock cancel'");
	error = ask(&own->keeper, record->reserved);
	if (!error && !variables_restore(record->reserved))
		private_restore_masks();
	return error;
}

static int release_or_restore(pid_t pid)
{
	bool had_ended = !pid && variables_restore_ended();
	struct own own;
	int error;

	if (had_ended) {
		complain("the reservation had already ended");
		return 0;
	}
	error = own_find(&own, pid, is_reservation);
	if (!error)
		error = release(&own);
	if (error == -ENOENT && pid)
		complain("pid %d has no reservation", pid);
	else if (error == -ENOENT)
		complain(
			"this shell has no reservation; give the PID that 'gpulock status' prints");
	else if (error)
		complain("cannot release the reservation: %s", gpulock_message());
	own_free(&own);
	return error ? EXIT_TROUBLE : 0;
}

int command_release(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 { "help", no_argument, NULL, 'h' },
						 { 0 } };
	bool json = false;
	pid_t pid = 0;
	int status = 0;

	/* Not next_argument(), which would exit and leave `eval` nothing to fail with. */
	while (!status && optind < argc) {
		int option = next_option(argc, argv, "h", options);

		if (option == 'h')
			return fputs(help, stdout) < 0;
		json |= option == 'j';
		if (option == '?')
			status = EXIT_TROUBLE;
		if (option == -1 && optind < argc &&
		    (pid ? failure(EINVAL, "only one PID can be given")
			 : parse_pid(argv[optind++], &pid)))
			status = trouble();
	}
	variables_begin(json);
	if (!status)
		status = release_or_restore(pid);
	if (!status && !variables_print(0)) {
		complain("cannot write to standard output");
		status = EXIT_TROUBLE;
	}
	return variables_refuse(status);
}
