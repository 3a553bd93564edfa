// SPDX-License-Identifier: MIT
#include "faults/trace.h"

#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* From Linux 6.6: the two sides take turns on one core, which is several times quicker. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

static pid_t leader;
static int listener, lifeline;

/* These are the child's. */
static bool traced;
static long blocks;
static int64_t skipped;

static bool may_allocate(void)
{
	int saved = errno;
	bool allowed = !traced || !syscall(CALL_ALLOCATE);

	errno = allowed ? saved : ENOMEM;
	return allowed;
}

static void *count(void *block)
{
	blocks += traced && block;
	return block;
}

/* rules.mk has the linker send these calls here. */
#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
	return may_allocate() ? count(__real_malloc(size)) : NULL;
}

WRAP(void *, calloc, size_t members, size_t size)
{
	return may_allocate() ? count(__real_calloc(members, size)) : NULL;
}

WRAP(void *, realloc, void *block, size_t size)
{
	if (!may_allocate())
		return NULL;
	return block ? __real_realloc(block, size) : count(__real_realloc(NULL, size));
}

WRAP(char *, strdup, const char *text)
{
	return may_allocate() ? count(__real_strdup(text)) : NULL;
}

WRAP(void, free, void *block)
{
	blocks -= traced && block;
	__real_free(block);
}

WRAP(DIR *, fdopendir, int fd)
{
	return may_allocate() ? __real_fdopendir(fd) : NULL;
}

WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
	int ret = __real_clock_gettime(clock, now);

	if (traced && clock == CLOCK_MONOTONIC) {
		int64_t nanoseconds = now->tv_nsec + skipped;

		now->tv_sec += nanoseconds / SECOND;
		now->tv_nsec = nanoseconds % SECOND;
	}
	return ret;
}

static int skip_if_slept(int result, const struct timespec *length)
{
	if (traced && !result)
		skipped += length->tv_sec * SECOND + length->tv_nsec;
	return result;
}

static const struct timespec *shorten(const struct timespec *length)
{
	static const struct timespec none;

	return traced ? &none : length;
}

WRAP(int, nanosleep, const struct timespec *length, struct timespec *left)
{
	return skip_if_slept(__real_nanosleep(shorten(length), left), length);
}

WRAP(int, ppoll, struct pollfd *fds, nfds_t n, const struct timespec *limit, const sigset_t *mask)
{
	return skip_if_slept(__real_ppoll(fds, n, shorten(limit), mask), limit);
}

/* What _FORTIFY_SOURCE makes of ppoll(). */
WRAP(int, __ppoll_chk, struct pollfd *fds, nfds_t n, const struct timespec *limit,
     const sigset_t *mask)
{
	return __wrap_ppoll(fds, n, limit, mask);
}

/* From here on, every call but the one that hands over the listener waits for an answer. */
static int listen_to_self(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmsg, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	struct sock_fprog program = { COUNT_OF(filter), filter };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return -1;
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			    &program);
}

/* Sends `fd`, or receives one if it is negative. Returns it, or -1. */
static int pass_descriptor(int socket, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *header = (struct cmsghdr *)control;

	*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	if ((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) != 1)
		return -1;
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

static _Noreturn void be_traced(void (*prepare)(void), void (*function)(void), int socket)
{
	int fd;

	require(!setpgid(0, 0));
	prepare();
	fd = listen_to_self();
	if (fd < 0 || pass_descriptor(socket, fd) < 0)
		_exit(1);
	close(fd);
	traced = true;
	syscall(CALL_BEGIN);
	function();
	syscall(CALL_END, blocks);
	_exit(0);
}

pid_t trace_start(void (*prepare)(void), void (*function)(void))
{
	int sockets[2];

	require(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	leader = sandbox_fork();
	if (!leader)
		be_traced(prepare, function, sockets[1]);
	close(sockets[1]);
	lifeline = sockets[0];
	listener = pass_descriptor(lifeline, -1);
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	return leader;
}

/* A signal withdraws a call. It comes again, if its maker lives. */
static bool receive(struct call *call)
{
	struct seccomp_notif notice = { 0 };

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice))
		return false;
	*call = (struct call){ .id = notice.id,
			       .pid = (pid_t)notice.pid,
			       .number = notice.data.nr };
	memcpy(call->args, notice.data.args, sizeof(call->args));
	return true;
}

bool trace_next(struct call *call)
{
	struct pollfd ready[] = { { listener, POLLIN, 0 }, { lifeline, POLLIN, 0 } };

	do {
		require(poll(ready, COUNT_OF(ready), -1) > 0);
		if (ready[1].revents || ready[0].revents & POLLHUP)
			return false;
	} while (!receive(call));
	return true;
}

bool trace_next_of_any(struct call *call)
{
	for (;;) {
		struct pollfd ready = { listener, POLLIN, 0 };
		siginfo_t ended = { 0 };

		if (poll(&ready, 1, 1) > 0 && ready.revents & POLLIN && receive(call))
			return true;
		if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT))
			break;
		if (ended.si_pid)
			sandbox_wait(ended.si_pid);
	}
	close(listener);
	close(lifeline);
	leader = 0;
	return false;
}

static bool respond(struct seccomp_notif_resp response)
{
	return !ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) || errno == ENOENT;
}

static bool allow(const struct call *call)
{
	return respond((struct seccomp_notif_resp){ .id = call->id,
						    .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

void trace_allow(const struct call *call)
{
	if (call->number >= CALL_ALLOCATE)
		trace_answer(call, 0);
	else
		require(allow(call));
}

void trace_answer(const struct call *call, int result)
{
	require(respond((struct seccomp_notif_resp){ .id = call->id, .error = result }));
}

void trace_finish(void)
{
	if (!leader)
		return;
	kill(-leader, SIGKILL);
	sandbox_wait(leader);
	while (waitpid(-leader, NULL, 0) > 0)
		;
	close(listener);
	close(lifeline);
	leader = 0;
}

static void do_nothing(void)
{
}

void need_tracing(void)
{
	struct call call;
	bool works;

	trace_start(do_nothing, do_nothing);
	works = trace_next(&call) && allow(&call);
	trace_finish();
	if (!works)
		skip_because("needs a seccomp listener (Linux 5.5, and a container that has none)");
}
