// SPDX-License-Identifier: MIT
/*
 * Passing a signal on exactly once. One that went to the whole process group has reached the
 * command already, but looks to the wrapper like one that was sent to it alone. So the keeper asks
 * the sentry, which is in that group with every signal blocked, whether it has the signal too.
 */
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run/run.h"

#define SIGNAL_RELAY SIGRTMIN
/* From <linux/futex.h>, which musl does not come with. */
#define FUTEX_WAIT 0
#define FUTEX_WAKE 1

/* The last sender of each signal that the keeper got itself. */
static pid_t sent_to_keeper[NSIG];

/* A signal's number fits in 7 bits, and a PID in 22. */
void relay_send(pid_t keeper, struct relay relay)
{
	sigqueue(keeper, SIGNAL_RELAY,
		 (union sigval){ .sival_int =
					 relay.sender << 8 | relay.forward << 7 | relay.number });
}

bool relay_receive(const struct job *job, const siginfo_t *info, struct relay *relay)
{
	int value = info->si_value.sival_int;

	*relay = (struct relay){ value & 0x7f, value >> 8, value & 0x80 };
	return info->si_signo == SIGNAL_RELAY && info->si_code == SI_QUEUE &&
	       info->si_pid == job->wrapper;
}

static struct {
	pid_t keeper;
	_Atomic int asked; /* a futex: the keeper sets a signal's number, the sentry 0 */
	siginfo_t answer; /* zeroed if the sentry has not had that signal */
} post;

static void await_change(int from, const long timeout[2])
{
	syscall(SYS_futex, &post.asked, FUTEX_WAIT, from, timeout);
}

static void change_to(int asked)
{
	post.asked = asked;
	syscall(SYS_futex, &post.asked, FUTEX_WAKE, 1);
}

/*
 * It has the keeper's memory but is no thread, so it leaves alone what libc keeps per thread. Its
 * calls fail, and so set errno, only while the keeper waits for it.
 */
static int sentry_run(void *unused)
{
	static const struct timespec no_time;
	sigset_t one;

	(void)unused;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "lock-sentry");
	while (getppid() == post.keeper) {
		if (!post.asked) {
			await_change(0, NULL);
			continue;
		}
		sigemptyset(&one);
		sigaddset(&one, post.asked);
		syscall(SYS_rt_sigtimedwait, &one, &post.answer, &no_time, NSIG / 8);
		change_to(0);
	}
	return 0;
}

/*
 * Sharing the keeper's memory makes it cheap, and sharing its descriptors means that it keeps
 * nothing open. With no exit signal it is no child to an ordinary wait(), and so no part of the
 * job.
 */
void sentry_start(struct job *job)
{
	static _Alignas(64) char stack[64 << 10];
	pid_t sentry;

	post.keeper = getpid();
	sentry = clone(sentry_run, stack + sizeof(stack), CLONE_VM | CLONE_FILES | CLONE_FS, NULL);
	job->sentry = MAX(sentry, 0);
}

void sentry_stop(struct job *job)
{
	if (job->sentry && !kill(job->sentry, SIGKILL))
		waitpid(job->sentry, NULL, __WCLONE);
	job->sentry = 0;
}

void signal_note(struct job *job, const siginfo_t *info)
{
	ending_note(job, info);
	sent_to_keeper[info->si_signo] = signal_sender(info);
}

/* False if the sentry is dead. A SIGSTOP for the group stops it, so it may have to be woken. */
static bool take_from_sentry(pid_t sentry, int number, siginfo_t *info)
{
	static const long patience[] = { 0, 20 * MILLISECOND };

	post.answer = (siginfo_t){ 0 };
	for (change_to(number); post.asked; await_change(number, patience)) {
		int status = 0;

		if (waitpid(sentry, &status, __WCLONE | WNOHANG | WUNTRACED)) {
			if (!WIFSTOPPED(status))
				return false;
			kill(sentry, SIGCONT);
		}
	}
	*info = post.answer;
	return true;
}

pid_t sentry_ask(struct job *job, struct relay relay)
{
	siginfo_t heard, info;
	bool by_name;

	if (!job->sentry || !take_from_sentry(job->sentry, relay.number, &heard)) {
		job->sentry = 0;
		return 0;
	}
	/* A SIGCONT for the wrapper alone wiped out its stop signals, but not the sentry's. */
	if (relay.number == SIGCONT && take_from_sentry(job->sentry, SIGTSTP, &info) &&
	    take_from_sentry(job->sentry, SIGTTIN, &info))
		take_from_sentry(job->sentry, SIGTTOU, &info);
	/* The keeper is outside the group. Whoever signals it too goes by name, as pkill does. */
	if (relay.number != SIGNAL_RELAY && signal_take_one(relay.number, &info))
		signal_note(job, &info);
	by_name = relay.sender && sent_to_keeper[relay.number] == relay.sender;
	sent_to_keeper[relay.number] = 0;
	/* An early signal was never asked about, so the sentry's may be that one. */
	if (atomic_exchange(&job->early[relay.number], false) || by_name)
		return 0;
	return heard.si_signo && signal_sender(&heard) == relay.sender ? getpgid(job->sentry) : 0;
}
