// SPDX-License-Identifier: MIT
/* A process's first look at the driver's files, which a sweep's subject has behind it. */
#include <errno.h>
#include <fcntl.h>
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

/* As under an AppArmor profile that lets libraries be read and mapped, but not locked. */
static void files_that_may_not_be_locked_are_done_without(void)
{
	struct call call = { 0 };
	int refusals = 0;

	machine_with_drivers("gpu");
	/* It lists the cards before the trace, whose clock would not wait for the driver. */
	trace_start(lock_a_card, lock_a_card);
	while (trace_next(&call) && call.number != CALL_END) {
		bool refused = locks_the_driver(&call);

		refusals += refused;
		if (refused)
			trace_answer(&call, -EACCES);
		else
			trace_allow(&call);
	}
	require(call.number == CALL_END && refusals);
	trace_finish();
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
	};

	for (size_t i = 0; i < COUNT_OF(tests); i++)
		tests[i].test_func = run_traced;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
