// SPDX-License-Identifier: MIT
/* Timeouts, giving up, and what a log is told. */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "run_command/common.h"
#include "support/actor.h"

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
	assert_contains(told.err.text, ", running witness");
	assert_contains(told.err.text, "2 ahead");

	kill(command, SIGSTOP);
	command_expect_error(&told, "stopped");
	kill(command, SIGCONT);
	assert_finishes(&holder, 0);
	assert_finishes(&clogged, 0);
	assert_finishes(&quiet, 0);
	assert_finishes(&told, 0);
	assert_string_equal(quiet.err.text, "");
	assert_contains(told.err.text, "\ngpulock: acquired GPU 0 (a) after ");
	assert_null(strpbrk(told.err.text, "\r\033"));
}

static void a_label_cannot_pass_for_a_reason(void **state)
{
	struct command holder, told;
	pid_t command;

	command_start(&holder, RUN("-d", "a", "--label", "early_stopped", "witness"), NULL);
	command = expect_witness(&holder);
	command_start(&told, RUN("-d", "a", "true"), NULL);
	command_expect_error(&told, "early_stopped (witness)\n");
	/* After the line at ten seconds, the next is not due within the test's patience. */
	command_expect_error(&told, "early_stopped (witness)\n");
	kill(command, SIGSTOP);
	command_expect_error(&told, ", stopped) since");
	kill(command, SIGCONT);
	assert_finishes(&holder, 0);
	assert_finishes(&told, 0);

	setenv("GPULOCK_DEVICES", "index-0", 1);
	assert_runs(&told, RUN("true"), 0);
	assert_string_equal(told.err.text, "");
}

static void a_grant_is_announced_on_request(void **state)
{
	struct command run;

	assert_runs(&run, RUN("-qv", "-d", "1,0", "true"), 0);
	assert_contains(run.err.text, "gpulock: acquired GPU 1 (b), GPU 0 (a) after ");
	assert_int_equal(count_text(run.err.text, "\n"), 1);
	assert_runs(&run, RUN("--verbose", "--name", "x", "true"), 0);
	assert_contains(run.err.text, "acquired the lock x");
}

static void a_holders_arguments_stay_out_of_logs(void **state)
{
	struct command holder, run;

	command_start(&holder,
		      RUN("-d", "a", build_path("tests/run_command/witness"), "--token=s/ecret"),
		      NULL);
	expect_witness(&holder);
	assert_runs(&run, RUN("-d", "a", "-w", "1.2", "true"), 75);
	assert_contains(run.err.text, "), running witness\n");
	assert_null(strstr(run.err.text, "ecret"));
	assert_int_equal(try_words("device=a wait=0"), -EBUSY);
	assert_null(strstr(gpulock_message(), "ecret"));
	assert_finishes(&holder, 0);
}

static void a_bad_command_does_not_wait_its_turn(void **state)
{
	struct command holder, run;

	start_witness(&holder);
	write_file(scratch_path("text"), "");
	assert_runs(&run, RUN("-d", "a", "no-such-program"), 127);
	assert_runs(&run, RUN("-d", "a", "-n", "no-such-program"), 127);
	assert_runs(&run, RUN("-d", "a", "./text"), 126);
	assert_runs(&run, RUN("-d", "a", "/"), 126);
	assert_int_equal(count_text(run.err.text, "\n"), 1);
	command_start(&run, RUN("-d", "a", "./built-later"), NULL);
	command_expect_error(&run, "does not exist yet");
	require(!symlink("/bin/true", scratch_path("built-later")));
	assert_finishes(&holder, 0);
	assert_finishes(&run, 0);
}

static void a_stopped_keeper_is_named(void **state)
{
	struct command holder, run;
	pid_t command = start_witness(&holder), keeper = parent_of(command);
	char text[64];

	kill(keeper, SIGSTOP);
	await_stopped(keeper, true);
	command_close_input(&holder);
	await_end(command);
	assert_runs(&run, RUN("-d", "a", "-n", "true"), 75);
	snprintf(text, sizeof(text), "keeper (pid %d) is stopped", keeper);
	assert_contains(run.err.text, text);
	assert_runs(&run, GPULOCK("status"), 0);
	snprintf(text, sizeof(text), "[keeper %d stopped]", keeper);
	assert_contains(run.out.text, text);
	assert_runs(&run, GPULOCK("status", "--json"), 0);
	snprintf(text, sizeof(text), "\"stopped\": true, \"keeper\": %d,", keeper);
	assert_contains(run.out.text, text);
	kill(keeper, SIGCONT);
	assert_finishes(&holder, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(giving_up_names_the_holder),
		wrapper_test(a_signal_ends_the_wait_and_leaves_nothing),
		wrapper_test(a_waiter_can_be_stopped_and_resized),
		wrapper_test(a_label_cannot_pass_for_a_reason),
		wrapper_test(a_log_gets_few_and_plain_lines),
		wrapper_test(a_grant_is_announced_on_request),
		wrapper_test(a_holders_arguments_stay_out_of_logs),
		wrapper_test(a_bad_command_does_not_wait_its_turn),
		wrapper_test(a_stopped_keeper_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
