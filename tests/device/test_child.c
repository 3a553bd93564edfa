// SPDX-License-Identifier: MIT
/* The child that asks the driver, inside callers with all sorts of habits. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"
#include "gpulock.h"
#include "support/machine.h"

static int run(child_fn *work, int *value, int64_t deadline)
{
	return gpulock_child_run("the oracle", work, value, sizeof(*value), deadline, -1);
}

static int twice(void *value)
{
	*(int *)value *= 2;
	return 0;
}

static int hang(void *value)
{
	twice(value);
	return pause();
}

static int crash(void *value)
{
	twice(value);
	abort();
}

static int refuse(void *value)
{
	return failure(EPERM, "not %d", *(int *)value);
}

static void assert_answers(void)
{
	int value = 21;

	assert_int_equal(run(twice, &value, NEVER), 0);
	assert_int_equal(value, 42);
}

static void assert_no_children(void)
{
	require(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void assert_every_ending(void)
{
	int value = 1;

	assert_answers();
	assert_int_equal(run(refuse, &value, NEVER), -EPERM);
	assert_string_equal(gpulock_message(), "not 1");
	assert_int_equal(run(crash, &value, NEVER), -EIO);
	assert_int_equal(run(hang, &value, gpulock_clock_deadline(20)), -ETIMEDOUT);
	assert_string_equal(gpulock_message(), "the oracle did not answer in time");
	assert_int_equal(value, 1);
}

static void test_every_ending(void)
{
	assert_every_ending();
}

static void test_no_zombie_after_an_answer(void)
{
	assert_answers();
	assert_no_children();
}

static void test_caller_ignores_sigchld(void)
{
	signal(SIGCHLD, SIG_IGN);
	assert_every_ending();
}

static void reap_all(int number)
{
	int saved = errno;

	(void)number;
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	errno = saved;
}

static void test_caller_reaps_every_child(void)
{
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = reap_all }, NULL);
	assert_every_ending();
}

static void *ask_often(void *unused)
{
	for (int i = 0; i < 10; i++)
		assert_answers();
	return unused;
}

static void test_threads(void)
{
	pthread_t threads[4];

	for (size_t i = 0; i < COUNT_OF(threads); i++)
		require(!pthread_create(&threads[i], NULL, ask_often, NULL));
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		pthread_join(threads[i], NULL);
	assert_no_children();
}

static void test_cancelling(void)
{
	int value = 0;

	assert_int_equal(gpulock_child_run("it", hang, &value, sizeof(value), NEVER, eventfd(1, 0)),
			 -ECANCELED);
}

static int chatter(void *fd)
{
	puts("noise");
	fflush(stdout);
	kill(getpid(), SIGINT);
	return fcntl(*(int *)fd, F_GETFD) < 0 ? 0 : -EBADF;
}

static void test_child_is_cut_off(void)
{
	int fd = open(scratch_path("out"), O_WRONLY | O_CREAT, 0600);

	require(dup2(fd, STDOUT_FILENO) >= 0);
	assert_int_equal(run(chatter, &fd, NEVER), 0);
	assert_string_equal(read_file(scratch_path("out")), "");
}

static void echo(void *unused, int fd)
{
	char byte;

	(void)unused;
	while (read(fd, &byte, 1) == 1 && write(fd, &byte, 1) == 1)
		continue;
}

static void test_stdio_is_closed(void)
{
	struct child child;
	char byte = 0;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	assert_every_ending();
	require(!gpulock_child_start(&child, echo, NULL) && child.fd > STDERR_FILENO);
	require(write(child.fd, "x", 1) == 1 && read(child.fd, &byte, 1) == 1 && byte == 'x');
	gpulock_child_stop(&child);
	gpulock_child_stop(&child);
	require(fcntl(STDIN_FILENO, F_GETFD) < 0);
}

/* A traced process cannot be reaped until its tracer lets go, much as if it were stuck. */
static void test_child_that_will_not_go(void)
{
	struct child child;
	bool traced;
	int ends[2];
	pid_t pid;

	require(!gpulock_child_start(&child, echo, NULL) && !pipe(ends));
	pid = child.pid;
	if (!sandbox_fork()) {
		traced = !ptrace(PTRACE_SEIZE, pid, NULL, NULL);
		require(write(ends[1], &traced, sizeof(traced)) > 0);
		_exit(pause());
	}
	require(read(ends[0], &traced, sizeof(traced)) > 0);
	if (!traced)
		skip_because("needs ptrace");
	gpulock_child_stop(&child);
	assert_int_equal(waitpid(pid, NULL, WNOHANG), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_every_ending),
		machine_test(test_no_zombie_after_an_answer),
		machine_test(test_caller_ignores_sigchld),
		machine_test(test_caller_reaps_every_child),
		machine_test(test_threads),
		machine_test(test_cancelling),
		machine_test(test_child_is_cut_off),
		machine_test(test_stdio_is_closed),
		machine_test(test_child_that_will_not_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
