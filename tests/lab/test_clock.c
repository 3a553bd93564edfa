// SPDX-License-Identifier: MIT
/* A wall clock that jumps, as it does when it is set and over a suspend, and time namespaces. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>

#include "lab/lab.h"
#include "store/history.h"

#define HOUR 3600
#define FAIR(patience) output_of(GPULOCK("policy", "fair", "--patience", patience), 0)

/* For every process that starts after the first call. The real clock is left alone. */
static void set_clock_ahead(int seconds)
{
	setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);
	setenv("LD_PRELOAD", build_path("tests/lab/wall_clock.so"), 1);
	setenv("CLOCK_STEP", scratch_path("step"), 1);
	require(!symlink(text_of("%d", seconds), scratch_path("next")) &&
		!rename(scratch_path("next"), scratch_path("step")));
}

static double minutes_used(void)
{
	return use_of_user(geteuid()) / 60000;
}

static long long number_after(const char *text, const char *key)
{
	text = strstr(text, key);
	require(text);
	return strtoll(text + strlen(key), NULL, 10);
}

static void a_job_is_charged_for_as_long_as_it_ran(void **state)
{
	for (int step = -9 * HOUR; step <= 9 * HOUR; step += 18 * HOUR) {
		struct command run;
		const char *json;

		set_clock_ahead(0);
		start_job(&run, RUN("-d", "a", "witness"));
		set_clock_ahead(step);
		command_close_input(&run);
		assert_finishes(&run, 0);
		json = output_of(GPULOCK("history", "--json"), 0);
		assert_in_range(gpulock_clock_wall() / SECOND - number_after(json, "\"ended\": "),
				0, 60);
		assert_in_range(number_after(json, "\"ended\": ") -
					number_after(json, "\"queued\": "),
				0, 60);
		assert_true(minutes_used() > 0 && minutes_used() < 1);
		delete_lock_files();
	}
}

static void use_does_not_fade_in_a_jump(void **state)
{
	set_clock_ahead(0);
	add_history(geteuid(), HOUR_MS, "");
	set_clock_ahead(1000 * HOUR);
	assert_in_range(minutes_used(), 59, 60);
	set_clock_ahead(-1000 * HOUR);
	add_history(geteuid(), HOUR_MS, "");
	assert_in_range(minutes_used(), 119, 120);
}

/* The holder has an hour left, and the other cards are kept for a job that is due then. */
static void check_backfill(void (*prepare)(void))
{
	output_as(prepare, RUN("-n", "-t", "2h", "true"), 75);
	output_as(prepare, RUN("-n", "-t", "30m", "true"), 0);
	assert_in_range(
		number_after(output_as(prepare, GPULOCK("status", "--json"), 0), "\"ends\": ") -
			gpulock_clock_wall() / SECOND,
		HOUR - 300, HOUR);
}

static void backfill_keeps_to_what_a_job_has_left(void **state)
{
	struct command run;

	set_clock_ahead(0);
	start_job(&run, RUN("-d", "a", "-t", "1h", "witness"));
	start_waiter(NULL, "gpus=all");
	set_clock_ahead(-9 * HOUR);
	check_backfill(NULL);
	set_clock_ahead(9 * HOUR);
	check_backfill(NULL);
}

static void enter_time_namespace(void)
{
	pid_t child;
	int status;

	require(!unshare(0x80 /* CLONE_NEWTIME */));
	write_file("/proc/self/timens_offsets", "monotonic 900000 500000000\n");
	child = fork();
	if (child) {
		require(waitpid(child, &status, 0) == child);
		_exit(WEXITSTATUS(status));
	}
}

static void and_does_so_across_time_namespaces(void **state)
{
	struct command run;

	need_containers();
	if (access("/proc/self/timens_offsets", F_OK))
		skip_because("this kernel has no time namespaces");
	set_clock_ahead(0);
	start_job(&run, RUN("-d", "a", "-t", "1h", "witness"));
	start_waiter(NULL, "gpus=all");
	set_clock_ahead(-9 * HOUR);
	check_backfill(enter_time_namespace);
}

static void a_waiter_keeps_its_turn(void **state)
{
	set_clock_ahead(0);
	start_holder(NULL, "device=a");
	start_waiter(NULL, "device=a,b");
	for (int hours = -3; hours <= 3; hours++) {
		set_clock_ahead(hours * HOUR);
		assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	}
}

static void the_patience_neither_ends_nor_starts_again(void **state)
{
	set_clock_ahead(0);
	FAIR("1h");
	start_holder(NULL, "device=a");
	start_waiter(NULL, "gpus=all");
	/* The first to pass notes that the waiter is at the front. */
	set_clock_ahead(9 * HOUR);
	assert_int_equal(try_words("wait=0"), 0);
	set_clock_ahead(1000 * HOUR);
	assert_int_equal(try_words("wait=0"), 0);
	assert_null(strstr(scene_json(), "promised"));
	FAIR("2s");
	await(try_words("wait=0") == -EBUSY);
	set_clock_ahead(-9 * HOUR);
	assert_int_equal(try_words("wait=0"), -EBUSY);
	assert_contains(scene_json(), "promised");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(a_job_is_charged_for_as_long_as_it_ran),
		wrapper_test(use_does_not_fade_in_a_jump),
		wrapper_test(backfill_keeps_to_what_a_job_has_left),
		wrapper_test(and_does_so_across_time_namespaces),
		wrapper_test(a_waiter_keeps_its_turn),
		wrapper_test(the_patience_neither_ends_nor_starts_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
