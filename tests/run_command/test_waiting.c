// SPDX-License-Identifier: MIT
/* Time limits, giving up, and what a log is told. */
#include <fcntl.h>

#include "base/clock.h"
#include "run_command/common.h"

static void assert_names(const char *text, pid_t pid)
{
	char number[16];

	snprintf(number, sizeof(number), "%d", pid);
	assert_contains(text, number);
}

static void giving_up_names_the_holder(void **state)
{
	struct command holder, run;
	pid_t command = start_witness(&holder);
	int64_t deadline = gpulock_clock_deadline(50);

	(void)state;
	assert_runs(&run, RUN("-d", "a", "-w", "0.05", "echo"), 75);
	assert_true(gpulock_clock_now() >= deadline);
	assert_names(run.err.text, command);
	assert_runs(&run, RUN("-d", "a", "-w", "0", "-E", "0", "echo"), 0);
	assert_names(run.err.text, command);
	assert_string_equal(run.out.text, "");
	assert_runs(&run, RUN("-d", "a", "-qn", "--conflict-exit-code= 9", "echo"), 9);
	assert_string_equal(run.err.text, "");
	assert_finishes(&holder, 0);
}

static void a_signal_ends_the_wait_and_leaves_nothing(void **state)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGKILL };
	struct command holder, run;

	(void)state;
	start_witness(&holder);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		command_start(&run, RUN("-d", "b,a", "echo"), NULL);
		await_queued(run.pid);
		kill(run.pid, numbers[i]);
		assert_finishes(&run, KILLED_BY(numbers[i]));
		assert_string_equal(run.out.text, "");
		assert_runs(&run, RUN("-n", "-d", "b", "true"), 0);
	}
	assert_finishes(&holder, 0);
}

static void a_waiter_can_be_stopped_and_resized(void **state)
{
	struct command holder, run;

	(void)state;
	start_witness(&holder);
	command_start(&run, RUN("-d", "a", "true"), NULL);
	await_queued(run.pid);
	kill(run.pid, SIGWINCH);
	kill(run.pid, SIGTSTP);
	await_stopped(run.pid, true);
	assert_finishes(&holder, 0);
	kill(run.pid, SIGCONT);
	assert_finishes(&run, 0);
}

/* A pipe that is full, and that nobody reads. */
static void clog_stderr(void)
{
	static const char page[4096];
	int ends[2];

	require(!pipe2(ends, O_NONBLOCK));
	while (write(ends[1], page, sizeof(page)) > 0)
		continue;
	require(!fcntl(ends[1], F_SETFL, 0) && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
}

static void a_log_gets_few_and_plain_lines(void **state)
{
	struct command holder, told, quiet, clogged;
	pid_t command = start_witness(&holder);

	(void)state;
	command_start(&clogged, RUN("-d", "a", "true"), clog_stderr);
	command_start(&quiet, RUN("-d", "a", "-q", "true"), NULL);
	await_queued(clogged.pid);
	await_queued(quiet.pid);
	command_start(&told, RUN("-d", "a", "true"), NULL);
	command_expect_error(&told, "\n");
	assert_names(told.err.text, command);
	assert_contains(told.err.text, ": witness");
	assert_contains(told.err.text, "2 ahead");

	kill(command, SIGSTOP);
	command_expect_error(&told, "stopped");
	kill(command, SIGCONT);
	assert_finishes(&holder, 0);
	assert_finishes(&clogged, 0);
	assert_finishes(&quiet, 0);
	assert_finishes(&told, 0);
	assert_string_equal(quiet.err.text, "");
	assert_contains(told.err.text, "the wait is over");
	assert_null(strpbrk(told.err.text, "\r\033"));
}

static void a_label_cannot_pass_for_a_reason(void **state)
{
	struct command holder, told;
	pid_t command;

	command_start(&holder, RUN("-d", "a", "--label", "early_stopped", "witness"), NULL);
	command = expect_witness(&holder);
	command_start(&told, RUN("-d", "a", "true"), NULL);
	command_expect_error(&told, "early_stopped\n");
	/* After the line at ten seconds, the next is not due within the test's patience. */
	command_expect_error(&told, "early_stopped\n");
	kill(command, SIGSTOP);
	command_expect_error(&told, ", stopped) since");
	kill(command, SIGCONT);
	assert_finishes(&holder, 0);
	assert_finishes(&told, 0);

	setenv("GPULOCK_DEVICES", "index-0", 1);
	assert_runs(&told, RUN("true"), 0);
	assert_string_equal(told.err.text, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(giving_up_names_the_holder),
		wrapper_test(a_signal_ends_the_wait_and_leaves_nothing),
		wrapper_test(a_waiter_can_be_stopped_and_resized),
		wrapper_test(a_label_cannot_pass_for_a_reason),
		wrapper_test(a_log_gets_few_and_plain_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
