// SPDX-License-Identifier: MIT
/* A process's first look at the driver's files, which a sweep's subject has behind it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "faults/company.h"
#include "faults/errors.h"
#include "faults/trace.h"
#include "lock/directory.h"
#include "support/actor.h"
#include "support/machine.h"

static void do_nothing(void)
{
}

static void open_until_it_works(void)
{
	struct directory dir = { .fd = -1 };

	while (gpulock_directory_add_driver(&dir))
		gpulock_directory_close(&dir);
	require(dir.driver_count == DRIVER_FILES);
}

/* Fails the call with that number among those that can fail. False if there were too few. */
static bool fail_step(int step)
{
	struct call call = { 0 };

	trace_start(do_nothing, open_until_it_works);
	while (trace_next(&call) && call.number != CALL_END) {
		const struct fallible *fallible = fallible_find(&call);

		if (fallible && !step--)
			trace_answer(&call, -fallible->errors[0]);
		else
			trace_allow(&call);
	}
	require(call.number == CALL_END);
	trace_finish();
	return step < 0;
}

static void a_failing_call_hides_neither_file(void)
{
	int step = 0;

	machine_with_drivers("gpu");
	while (fail_step(step))
		step++;
	assert_true(step > 2 * DRIVER_FILES);
}

static void lock_a_card(void)
{
	expect(!try_words("device=0 wait=0"), "%s", gpulock_message());
}

static bool locks_the_driver(const struct call *call)
{
	char link[64], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", call->pid, (int)call->args[0]);
	return call->number == SYS_fcntl && call->args[1] == F_OFD_SETLK &&
	       readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, ".so.1");
}

static void lock_despite(int error)
{
	struct call call = { 0 };
	int refusals = 0;

	/* It lists the cards before the trace, whose clock would not wait for the driver. */
	trace_start(lock_a_card, lock_a_card);
	while (trace_next(&call) && call.number != CALL_END) {
		bool refused = locks_the_driver(&call);

		refusals += refused;
		if (refused)
			trace_answer(&call, -error);
		else
			trace_allow(&call);
	}
	require(call.number == CALL_END && refusals);
	trace_finish();
}

/* As on some filesystems, or under an AppArmor profile that lets libraries only be mapped. */
static void files_that_may_not_be_locked_are_done_without(void)
{
	static const int errors[] = { EACCES, EPERM, EINVAL, EOPNOTSUPP };

	machine_with_drivers("gpu");
	for (size_t i = 0; i < COUNT_OF(errors); i++)
		lock_despite(errors[i]);
}

static void *fork_and_load(void *unused)
{
	pid_t pid = sandbox_fork();

	(void)unused;
	if (!pid) {
		alarm(PATIENCE_MS / 1000);
		_exit(!dlopen(build_path("tests/doubles/r535/libnvidia-ml.so.1"), RTLD_NOW));
	}
	require(!sandbox_wait(pid));
	return NULL;
}

static pthread_t forker;
static bool forks_at_next_read;

/* The library is linked statically, so this takes the place of libc's. */
ssize_t read(int fd, void *buf, size_t nbytes)
{
	if (forks_at_next_read) {
		forks_at_next_read = false;
		require(!pthread_create(&forker, NULL, fork_and_load, NULL));
		/* Nothing announces that a fork is held up, as it should be. */
		usleep(100000);
	}
	return syscall(SYS_read, fd, buf, nbytes);
}

/* As the child that asks the driver for another thread has to. */
static void a_child_forked_during_the_search_can_load_libraries(void)
{
	const char *path;

	machine_with_drivers("gpu");
	forks_at_next_read = true;
	require(!gpulock_driver_file(0, &path) && path && !forks_at_next_read);
	require(!pthread_join(forker, NULL));
}

static void run_traced(void **body)
{
	need_tracing();
	machine_run_test(body);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		machine_test(a_failing_call_hides_neither_file),
		machine_test(files_that_may_not_be_locked_are_done_without),
		machine_test(a_child_forked_during_the_search_can_load_libraries),
	};

	for (size_t i = 0; i < COUNT_OF(tests); i++)
		tests[i].test_func = run_traced;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
