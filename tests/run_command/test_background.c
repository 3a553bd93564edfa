// SPDX-License-Identifier: MIT
/* What the command leaves keeps the lock if it is busy, and not if it sleeps. */
#include <sys/ioctl.h>

#include "run/run.h"
#include "run_command/common.h"
#include "support/locks.h"

/* It spins until it is told to stop, and then sleeps. */
static void a_busy_leftover_keeps_the_lock_until_it_rests(void **state)
{
	struct command run;
	pid_t job;

	command_start(&run,
		      RUN_SHELL("exec 3<&0; nohup sh -c 'until [ -e told ] || [ ! -d locks ]; do "
				":; done; exec witness' <&3 &"),
		      NULL);
	assert_int_equal(command_wait(&run), 0);
	command_expect_error(&run, "at work; the lock is held");
	job = stamped_pid();
	assert_false(device_is_free());
	write_file(scratch_path("told"), "");
	assert_int_equal(expect_witness(&run), job);
	await_free_device();
	command_send(&run, "still here\n");
	command_expect(&run, "[read still here]");
	command_finish(&run);
}

static void two_such_jobs_get_a_card_each_and_can_be_cancelled(void **state)
{
	struct command runs[2], cancel;

	for (int i = 0; i < 2; i++) {
		command_start(
			&runs[i],
			RUN("sh", "-c",
			    "echo $GPULOCK_IDS; until [ ! -d \"$GPULOCK_DIR\" ]; do :; done &"),
			NULL);
		assert_int_equal(command_wait(&runs[i]), 0);
		command_expect(&runs[i], i ? "b\n" : "a\n");
	}
	assert_runs(&cancel, GPULOCK("cancel", "--mine"), 0);
	assert_int_equal(try_words("gpus=all wait=0"), 0);
	for (int i = 0; i < 2; i++) {
		command_expect_end(&runs[i]);
		command_finish(&runs[i]);
	}
}

static void a_limit_ends_the_busy_but_does_not_fail_a_job_for_its_sleepers(void **state)
{
	struct command run;

	command_start(&run,
		      RUN("-d", "a", "-t", "0.5", "sh", "-c",
			  "until [ ! -d \"$GPULOCK_DIR\" ]; do :; done &"),
		      NULL);
	command_expect_end(&run);
	await_free_device();
	command_finish(&run);
	command_start(&run, RUN("-d", "a", "-t", "1.5", "sh", "-c", "exec 3<&0; cat <&3 &"), NULL);
	assert_int_equal(command_wait(&run), 0);
	command_send(&run, "still here\n");
	command_expect(&run, "still here");
	command_finish(&run);
}

static void ctrl_c_does_not_reach_a_daemon_that_is_being_watched(void **state)
{
	struct command run;
	pid_t daemon;

	command_start(
		&run,
		RUN_SHELL("exec 3<&0; setsid witness <&3 & until [ -e told ]; do sleep 0.01; done"),
		NULL);
	daemon = expect_witness(&run);
	write_file(scratch_path("told"), "");
	await(stamped_pid() == daemon);
	kill(-run.pid, SIGINT);
	assert_int_equal(command_wait(&run), 0);
	assert_int_equal(count_signal(&run, daemon, SIGINT), 0);
	command_finish(&run);
}

/* The rest have a clock of their own, and a child that reads only what it is sent. */
static struct command reader;
static struct family family;
static struct activity activity;
static int64_t now;

static void start_reader(void)
{
	struct relative process;

	command_start(&reader, SHELL("echo in; exec cat >/dev/null"), NULL);
	command_expect(&reader, "in");
	require(!relative_identify(&process, reader.pid));
	family_free(&family);
	require(!family_add(&family, &process));
	activity = (struct activity){ 0 };
	now = SECOND;
}

static bool is_idle(void)
{
	char name[NAME_IN_PROC_SIZE];
	int unread;

	family_refresh(&family);
	return !ioctl(reader.input, FIONREAD, &unread) && !unread &&
	       !strcmp(relative_name(family.members, name), "cat") &&
	       family.members->stat.state == 'S';
}

/* Has it read that many KiB, and moves on to the next look. */
static bool watch_after(int kib)
{
	static const char block[1024];

	while (kib--)
		require(write(reader.input, block, sizeof(block)) == sizeof(block));
	await(is_idle());
	now = MAX(now, activity.next);
	return activity_watch(&activity, &family, now);
}

static void a_logger_counts_as_asleep_within_two_seconds(void **state)
{
	start_reader();
	/* What it does as it starts is not held against it. */
	assert_true(watch_after(0) && watch_after(1000));
	while (watch_after(8))
		continue;
	assert_int_equal(activity.busiest, 0);
	assert_in_range(now - activity.since, SECOND, 1900 * MILLISECOND);
	command_finish(&reader);
}

static void a_reader_may_pause_but_has_ten_minutes_in_all(void **state)
{
	start_reader();
	assert_true(watch_after(0) && watch_after(0));
	for (int look = 0; watch_after(look % 4 ? 0 : 160); look++)
		assert_int_equal(activity.busiest, reader.pid);
	assert_in_range(now - activity.since, 600 * SECOND, 601 * SECOND);
	command_finish(&reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(a_busy_leftover_keeps_the_lock_until_it_rests),
		wrapper_test(two_such_jobs_get_a_card_each_and_can_be_cancelled),
		wrapper_test(a_limit_ends_the_busy_but_does_not_fail_a_job_for_its_sleepers),
		wrapper_test(ctrl_c_does_not_reach_a_daemon_that_is_being_watched),
		wrapper_test(a_logger_counts_as_asleep_within_two_seconds),
		wrapper_test(a_reader_may_pause_but_has_ten_minutes_in_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
