// SPDX-License-Identifier: MIT
/* Two contenders, each of which runs a kernel in most of the card's memory. */
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gpu/check.h"

#define ROUNDS 3

enum event {
	WAITING = 'w',
	ALLOCATED = 'a',
	OUT_OF_MEMORY = 'm',
	LEAVE = 'l'
};

struct contender {
	pid_t pid;
	int fd;
};

static void tell(int fd, const void *bytes, size_t size)
{
	if (write(fd, bytes, size) != (ssize_t)size)
		fail("the other process has gone");
}

static void announce(int fd, enum event event)
{
	tell(fd, &(char){ (char)event }, 1);
}

/* A waiter repeats itself every second. */
static enum event hear(int fd, bool skip_waiting)
{
	char event;

	do {
		if (read(fd, &event, 1) != 1)
			fail("the other process has gone");
	} while (skip_waiting && event == WAITING);
	return event;
}

static struct contender start_process(void)
{
	struct contender contender;
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	contender.pid = spawn();
	contender.fd = ends[!contender.pid];
	close(ends[!!contender.pid]);
	return contender;
}

static int report_waiting(void *fd, int64_t waited_ms, int ahead, const char *text)
{
	(void)waited_ms, (void)ahead, (void)text;
	announce(*(int *)fd, WAITING);
	return 0;
}

/* The context comes first, so that nothing slow lies between getting the lock and allocating. */
static _Noreturn void contend(int fd, size_t size, bool locking)
{
	struct gpulock_request *request;
	struct gpulock_lock *lock = NULL;
	unsigned long long memory;
	bool allocated;

	start_context();
	must(gpulock_request_new(&request));
	must(gpulock_request_set_devices(request, "0"));
	must(gpulock_request_set_progress(request, report_waiting, &fd));
	if (locking)
		must(gpulock_acquire(request, &lock));
	allocated = occupy(size, &memory);
	announce(fd, allocated ? ALLOCATED : OUT_OF_MEMORY);
	hear(fd, false);
	if (allocated)
		must(cuda.deallocate(memory));
	must(gpulock_release(lock));
	_exit(0);
}

static struct contender start_contender(size_t size, bool locking)
{
	struct contender contender = start_process();

	if (!contender.pid)
		contend(contender.fd, size, locking);
	return contender;
}

static void expect_allocation(const struct contender *contender)
{
	if (hear(contender->fd, true) != ALLOCATED)
		fail("the holder ran out of memory");
}

static void dismiss(const struct contender *contender)
{
	announce(contender->fd, LEAVE);
	if (!succeeds(contender->pid))
		fail("a contender failed");
}

static void take_turns(bool by_killing)
{
	size_t size = most_of_the_card();
	struct contender holder;

	need_two_contexts();
	holder = start_contender(size, true);
	expect_allocation(&holder);
	for (int round = 0; round < ROUNDS; round++) {
		struct contender waiter = start_contender(size, true);

		if (hear(waiter.fd, false) != WAITING)
			fail("the second contender did not wait");
		if (by_killing)
			kill(holder.pid, SIGKILL);
		else
			dismiss(&holder);
		expect_allocation(&waiter);
		holder = waiter;
	}
	dismiss(&holder);
}

static void with_releases(const char *unused)
{
	(void)unused;
	take_turns(false);
}

static void with_kills(const char *unused)
{
	(void)unused;
	take_turns(true);
}

/* If two helpings fit anyway, as where memory spills to the host, other checks prove nothing. */
static void without_lock(const char *unused)
{
	size_t size = most_of_the_card();
	struct contender first, second;

	(void)unused;
	need_two_contexts();
	first = start_contender(size, false);
	expect_allocation(&first);
	second = start_contender(size, false);
	if (hear(second.fd, false) != OUT_OF_MEMORY)
		fail("both allocations fit, so this driver cannot show an overlap");
	dismiss(&second);
	dismiss(&first);
}

static void fork_after_locking(const char *unused)
{
	struct gpulock_lock *lock;
	pid_t pid;

	(void)unused;
	must(gpulock_probe(1, NULL));
	must(device_lock(0, &lock));
	pid = spawn();
	if (!pid) {
		start_context();
		_exit(0);
	}
	if (!succeeds(pid))
		fail("the child could not use CUDA");
}

void check_contention(void)
{
	run_check("without the lock, a second contender runs out of memory", without_lock, NULL);
	run_check("with the lock, no contender does", with_releases, NULL);
	run_check("no contender does when the holder is killed", with_kills, NULL);
	run_check("a child forked after probing and locking can use CUDA", fork_after_locking,
		  NULL);
}
