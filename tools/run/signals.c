// SPDX-License-Identifier: MIT
/* Signals as `gpulock run` found them. It installs no handler: it blocks them and takes them. */
#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

static sigset_t entry_mask, ignored, fatal;

static void mask_one(int how, int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	sigprocmask(how, &one, NULL);
}

void signals_init(void)
{
	sigprocmask(SIG_BLOCK, NULL, &entry_mask);
	/* While SIGCHLD is ignored, a child's status is thrown away. */
	if (signal(SIGCHLD, SIG_DFL) == SIG_IGN)
		sigaddset(&ignored, SIGCHLD);
	/* A message that cannot be written is no reason to lose the job. */
	mask_one(SIG_BLOCK, SIGPIPE);
	mask_one(SIG_BLOCK, SIGXFSZ);
}

void signals_restore(void)
{
	if (sigismember(&ignored, SIGCHLD))
		signal(SIGCHLD, SIG_IGN);
	sigprocmask(SIG_SETMASK, &entry_mask, NULL);
}

/* Runs on first use, and before any action is changed. */
static void read_actions(void)
{
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGURG,  SIGWINCH, SIGTSTP,
					SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ };
	static bool done;
	struct sigaction action;

	for (int number = 1; !done && number < NSIG; number++) {
		if (sigaction(number, NULL, &action))
			continue;
		if (action.sa_handler == SIG_IGN)
			sigaddset(&ignored, number);
		else if (!sigismember(&entry_mask, number))
			sigaddset(&fatal, number);
	}
	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		sigdelset(&fatal, harmless[i]);
	done = true;
}

const sigset_t *signals_fatal(void)
{
	read_actions();
	return &fatal;
}

bool signal_was_ignored(int number)
{
	read_actions();
	return sigismember(&ignored, number) == 1;
}

void signals_block_all(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
}

static int take(const sigset_t *set, siginfo_t *info, int64_t until)
{
	int number;

	do {
		struct timespec left = gpulock_clock_until(until);

		number = sigtimedwait(set, info, until == NEVER ? NULL : &left);
	} while (number < 0 && errno == EINTR);
	return number;
}

int signal_take(siginfo_t *info, int64_t until)
{
	sigset_t all;

	sigfillset(&all);
	return take(&all, info, until);
}

bool process_await(pid_t pid, bool or_signal, int64_t until)
{
	/* Without pidfds, this sleeps for the whole time. */
	struct pollfd fds[] = { { gpulock_proc_pidfd(pid), POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct timespec left = gpulock_clock_until(until);
	sigset_t all;

	if (fds[0].fd == -ESRCH)
		return true;
	sigfillset(&all);
	if (or_signal)
		fds[1].fd = signalfd(-1, &all, SFD_CLOEXEC);
	ppoll(fds, COUNT_OF(fds), &left, NULL);
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		if (fds[i].fd >= 0)
			close(fds[i].fd);
	return fds[0].revents;
}

bool signal_take_one(int number, siginfo_t *info)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	return take(&one, info, 0) > 0;
}

pid_t signal_sender(const siginfo_t *info)
{
	return info->si_code == SI_USER || info->si_code == SI_QUEUE || info->si_code == SI_TKILL
		       ? info->si_pid
		       : 0;
}

static void raise_with_default_action(int number)
{
	read_actions();
	signal(number, SIG_DFL);
	raise(number);
}

void signal_stop(int number, const _Atomic int *wanted)
{
	/* Raised first, while blocked: a SIGCONT that comes after the check still cancels it. */
	raise_with_default_action(number);
	if (!*wanted)
		return;
	mask_one(SIG_UNBLOCK, number);
	mask_one(SIG_BLOCK, number);
}

void signal_continue_at(int64_t time)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct itimerspec once = { .it_value = gpulock_clock_until(time) };
	timer_t timer;

	/* A time of zero would disarm it. */
	once.it_value.tv_nsec |= 1;
	if (time != NEVER && !timer_create(CLOCK_MONOTONIC, &event, &timer))
		timer_settime(timer, 0, &once, NULL);
}

int signal_die(int number)
{
	/* Our core file would replace the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	raise_with_default_action(number);
	mask_one(SIG_UNBLOCK, number);
	return 128 + number;
}

int own_status(const struct run_options *options, int status)
{
	return options->abort_on_error && status && status != EXIT_SKIP ? signal_die(SIGABRT)
									: status;
}
