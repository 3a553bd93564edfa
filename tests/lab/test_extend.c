// SPDX-License-Identifier: MIT
/* `gpulock extend`. */
#include "lab/lab.h"

static struct command job, holder, waiter;

static const char *extend(void (*user)(void), pid_t pid, const char *time, int status)
{
	return output_as(user, GPULOCK("extend", text_of("%d", pid), time), status);
}

static long json_field(const char *key)
{
	return atol(strstr(scene_json(), text_of("\"%s\": ", key)) + strlen(key) + 4);
}

static void the_limit_the_warning_and_the_plan_follow(void **state)
{
	start_job(&job, RUN("-d", "a", "-t", "4s", "--signal", "USR1@3s", "witness"));
	expect_signal(&job, SIGUSR1);
	assert_contains(extend(NULL, job.pid, "4s", 0), "a limit of 8s");
	/* That comes a second after the old limit. */
	expect_signal(&job, SIGUSR1);
	assert_null(strstr(job.out.text, "[signal 15]"));
	expect_signal(&job, SIGTERM);
	assert_contains(extend(NULL, job.pid, "1h", 125), "being ended");
	assert_finishes(&job, 124);
	assert_contains(job.err.text, "limit of 8s");

	extend(NULL, start_job(&job, RUN("-d", "a", "-t", "1h", "witness")), " 1H30m ", 0);
	queue_job(&waiter, RUN("-d", "a", "true"));
	assert_in_range(json_field("expected_start") - gpulock_clock_wall() / SECOND, 8900, 9011);
	/* It started in turn, so whoever came later has to put up with it. */
	extend(NULL, job.pid, "1h", 0);
	assert_finishes(&job, 0);
	assert_finishes(&waiter, 0);
}

static void inside_a_job_or_reservation_it_needs_no_pid(void **state)
{
	assert_contains(output_of(RUN("-t", "1m", "gpulock", "run", "--name", "x", "gpulock",
				      "extend", "2m"),
				  0),
			"limit of 3m");
	assert_contains(output_of(SHELL("eval \"$(gpulock reserve -t 1m)\" && gpulock extend 30s "
					"&& gpulock release"),
				  0),
			"limit of 1m30s");
	assert_contains(output_of(RUN("gpulock", "extend", "2m"), 125), "no job or reservation");
}

static void a_stopped_job_stays_stopped_until_the_new_limit(void **state)
{
	pid_t command = start_job(&job, RUN("-d", "a", "-t", "3s", "witness"));

	extend(NULL, command, "2s", 0);
	kill(-job.pid, SIGSTOP);
	await_stopped(command, true);
	await_stopped(command, false);
	assert_contains(extend(NULL, command, "1h", 125), "being ended");
	assert_finishes(&job, 124);
}

static void a_killed_keepers_successor_keeps_and_moves_the_limit(void **state)
{
	pid_t command = start_job(&job, RUN("-d", "a", "-t", "1m", "witness"));

	extend(NULL, command, "1m", 0);
	kill_keeper_of(command);
	command_expect_error(&job, "in its place");
	assert_contains(extend(NULL, command, "1m", 0), "limit of 3m");
	assert_finishes(&job, 0);
	assert_null(strstr(job.out.text, "signal"));
}

static void backfill_cannot_delay_whom_it_passed_but_for_root(void **state)
{
	const char *refusal;
	char most[24];

	need_root();
	start_job(&holder, RUN("-d", "a", "-t", "2h", "witness"));
	queue_job(&waiter, RUN("-d", "a,b", "true"));
	command_start(&job, RUN("-d", "b", "-t", "30m", "sh", "-c", "echo up; exec cat"),
		      as_user_a);
	command_expect(&job, "up\n");
	assert_contains(extend(as_user_b, job.pid, "1m", 125), "pid");
	refusal = extend(as_user_a, job.pid, "3h", 125);
	assert_in_order(refusal, text_of("root (pid %d)", waiter.pid), "possible is 1h2");
	require(sscanf(strstr(refusal, "possible is"), "possible is %23s", most) == 1);
	extend(as_user_a, job.pid, most, 0);
	extend(as_user_a, job.pid, "2m", 125);
	extend(NULL, job.pid, "3h", 0);
	assert_finishes(&job, 0);
	assert_finishes(&holder, 0);
	assert_finishes(&waiter, 0);
}

static void bad_input_is_refused(void **state)
{
	pid_t plain = start_holder(NULL, "device=b")->pid;
	pid_t command = start_job(&job, RUN("-d", "a", "-t", "999d", "witness"));

	assert_contains(extend(NULL, command, "2d", 125), "at most 1000 days");
	assert_contains(extend(NULL, command, "0", 125), "more than 0");
	assert_contains(extend(NULL, command, "soon", 125), "soon");
	assert_contains(extend(NULL, getpid(), "1h", 125), "not holding");
	assert_contains(extend(NULL, plain, "1h", 125), "no time limit");
	assert_contains(output_of(GPULOCK("extend", "1234"), 125), "a PID or a time");
	assert_contains(output_of(GPULOCK("extend", "1h", "30m"), 125), "not a PID");
	assert_contains(output_of(GPULOCK("extend"), 125), "a PID and a time");
	assert_finishes(&job, 0);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		wrapper_test(the_limit_the_warning_and_the_plan_follow),
		wrapper_test(inside_a_job_or_reservation_it_needs_no_pid),
		wrapper_test(a_stopped_job_stays_stopped_until_the_new_limit),
		wrapper_test(a_killed_keepers_successor_keeps_and_moves_the_limit),
		wrapper_test(backfill_cannot_delay_whom_it_passed_but_for_root),
		wrapper_test(bad_input_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
