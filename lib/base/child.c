// SPDX-License-Identifier: MIT
#include "base/child.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/listing.h"
#include "base/procfs.h"
#include "gpulock.h"

#define CHILD_STACK_SIZE (2 << 20)
#define TIME_TO_DIE (250 * MILLISECOND)
#define POLL_WITHOUT_PIDFD (5 * MILLISECOND)

/*
 * Shared memory, because a pipe would leak into other threads' forks, and the exit status may be
 * lost to a caller that ignores SIGCHLD or collects every child.
 */
struct answer {
	child_fn *work;
	atomic_bool complete;
	int result;
	char message[MESSAGE_SIZE];
	max_align_t data[];
};

/*
 * A stuck child must not keep the caller's pipes and file locks. Devices stay, since a driver
 * library that the caller has started may go on using them.
 */
static void shed_descriptors(int keep)
{
	int null = open("/dev/null", O_RDWR);
	struct listing open_files;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			close(fd);
	if (gpulock_listing_open(&open_files, AT_FDCWD, "/proc/self/fd"))
		return;
	while (gpulock_listing_next(&open_files)) {
		int fd = open_files.number;
		struct stat st;

		if (fd != keep && fd != open_files.fd && !fstat(fd, &st) && !S_ISCHR(st.st_mode))
			close(fd);
	}
	gpulock_listing_close(&open_files);
}

/* Like fork(). The child blocks all signals: a Ctrl-C that the caller survives must not end it. */
static pid_t fork_apart(int keep)
{
	sigset_t all, before;
	pid_t pid;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid = fork();
	if (pid) {
		pthread_sigmask(SIG_SETMASK, &before, NULL);
		return pid;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, CHILD_NAME);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	/* Under `run --lazy`, a question to the driver would take the job's lock. */
	if (getenv("CUDA_INJECTION64_PATH"))
		unsetenv("CUDA_INJECTION64_PATH");
	shed_descriptors(keep);
	return 0;
}

/* 0 once the child is collected, by anyone. */
static int await_exit(pid_t pid, int64_t deadline, int cancel_fd)
{
	struct pollfd events[] = { { .fd = gpulock_proc_pidfd(pid), .events = POLLIN },
				   { .fd = cancel_fd, .events = POLLIN } };
	int error = 0;

	while (!error && !waitpid(pid, NULL, WNOHANG)) {
		int64_t now = gpulock_clock_now();
		int64_t wake = events[0].fd < 0 ? now + POLL_WITHOUT_PIDFD : deadline;
		struct timespec left = gpulock_clock_until(MIN(wake, deadline));

		if (events[1].revents)
			error = -ECANCELED;
		else if (now >= deadline)
			error = -ETIMEDOUT;
		else
			ppoll(events, COUNT_OF(events), &left, NULL);
	}
	if (events[0].fd >= 0)
		close(events[0].fd);
	return error;
}

/* Never signals a PID that someone else has collected. */
static void end(pid_t pid)
{
	if (waitpid(pid, NULL, WNOHANG))
		return;
	kill(pid, SIGKILL);
	await_exit(pid, gpulock_clock_now() + TIME_TO_DIE, -1);
}

/* A child has the stack of the thread that forked it, which may be too small for a driver. */
static _Noreturn void run_and_exit(void *(*work)(void *), void *data)
{
	pthread_attr_t attributes;
	pthread_t thread;
	size_t size = 0;

	if (!pthread_getattr_np(pthread_self(), &attributes))
		pthread_attr_getstacksize(&attributes, &size);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, CHILD_STACK_SIZE);
	if (size >= CHILD_STACK_SIZE || pthread_create(&thread, &attributes, work, data))
		work(data);
	else
		pthread_join(thread, NULL);
	_exit(0);
}

static void *give_answer(void *shared)
{
	struct answer *answer = shared;

	answer->result = answer->work(answer->data);
	snprintf(answer->message, sizeof(answer->message), "%s", gpulock_message());
	answer->complete = true;
	return NULL;
}

static int supervise(const char *what, pid_t pid, const struct answer *answer, int64_t deadline,
		     int cancel_fd)
{
	int error = await_exit(pid, deadline, cancel_fd);

	if (error)
		end(pid);
	if (answer->complete)
		return 0;
	if (error == -ETIMEDOUT)
		return failure(ETIMEDOUT, "%s did not answer in time", what);
	if (error)
		return failure(ECANCELED, "cancelled while waiting for %s", what);
	return failure(EIO, "the process that was asking %s died", what);
}

int gpulock_child_run(const char *what, child_fn *work, void *data, size_t size, int64_t deadline,
		      int cancel_fd)
{
	struct answer *answer = mmap(NULL, sizeof(*answer) + size, PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int error;
	pid_t pid;

	if (answer == MAP_FAILED)
		return failure_memory();
	answer->work = work;
	memcpy(answer->data, data, size);
	pid = fork_apart(-1);
	if (!pid)
		run_and_exit(give_answer, answer);
	if (pid < 0)
		error = failure_errno("cannot start a process to ask %s", what);
	else
		error = supervise(what, pid, answer, deadline, cancel_fd);
	if (!error) {
		memcpy(data, answer->data, size);
		error = answer->result;
		if (error)
			gpulock_say("%s", answer->message);
	}
	munmap(answer, sizeof(*answer) + size);
	return error;
}

/* Moves a descriptor off 0 to 2, which a caller may have closed. */
static int above_stdio(int fd)
{
	int moved = fd > STDERR_FILENO ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (moved != fd)
		close(fd);
	return moved;
}

struct service {
	void (*serve)(void *data, int fd);
	void *data;
	int fd;
};

static void *give_service(void *data)
{
	const struct service *service = data;

	service->serve(service->data, service->fd);
	return NULL;
}

int gpulock_child_start(struct child *child, void (*serve)(void *data, int fd), void *data)
{
	int ends[2], error = 0;

	*child = (struct child){ .pid = -1, .fd = -1 };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return failure_errno("cannot make a socket");
	child->fd = above_stdio(ends[0]);
	ends[1] = above_stdio(ends[1]);
	if (child->fd >= 0 && ends[1] >= 0)
		child->pid = fork_apart(ends[1]);
	if (!child->pid)
		run_and_exit(give_service, &(struct service){ serve, data, ends[1] });
	if (child->pid < 0) {
		error = failure_errno("cannot start a process");
		gpulock_child_stop(child);
	}
	if (ends[1] >= 0)
		close(ends[1]);
	return error;
}

void gpulock_child_stop(struct child *child)
{
	if (child->fd >= 0)
		close(child->fd);
	if (child->pid > 0)
		end(child->pid);
	*child = (struct child){ .pid = -1, .fd = -1 };
}
