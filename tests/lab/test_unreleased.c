// SPDX-License-Identifier: MIT
/* Charging holders that end without releasing. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "lab/lab.h"
#include "store/history.h"

#define JOBS() output_of(GPULOCK("history", "--json"), 0)

static double number_after(const char *text, const char *key)
{
	text = strstr(text, key);
	require(text);
	return strtod(text + strlen(key), NULL);
}

static int64_t length_of(const char *job)
{
	return (int64_t)((number_after(job, "\"ended\": ") - number_after(job, "\"started\": ")) *
				 1000 +
			 0.5);
}

static int64_t ms_since(int64_t start)
{
	return (gpulock_clock_now() - start) / MILLISECOND;
}

/* What is under test is how long things last, so here time has to pass. */
static void let_pass(int64_t ms)
{
	int64_t start = gpulock_clock_now();

	await(ms_since(start) > ms);
}

/* For how long the holder of "a" counts as having been there. */
static int64_t length_seen(void)
{
	struct record record;

	require(gpulock_record_parse(read_file(lock_path("a.lock")) + HEADER_SIZE, &record));
	return record.until - record.began.uptime;
}

/* The record of a dead holder that began `ago` and was last seen `length` later. */
static struct record stale_record(uid_t uid, int64_t ago, int64_t length)
{
	pid_t pid = start_sleeper();
	struct record record = record_for(pid);

	kill_child(pid);
	record.uid = uid;
	record.began = gpulock_moment_now();
	record.began.date -= ago;
	record.began.boot++;
	record.until = record.began.uptime + length;
	return record;
}

static void a_program_that_exits_is_charged_until_then(void **state)
{
	int64_t start = gpulock_clock_now(), longest;
	struct gpulock_lock *lock;
	pid_t pid = sandbox_fork();

	if (!pid) {
		require(!acquire_words("device=b,a label=notebook", &lock));
		let_pass(1200);
		exit(0);
	}
	require(!sandbox_wait(pid));
	longest = ms_since(start);
	let_pass(1000);
	assert_in_order(JOBS(), "notebook", "[\"a\", \"b\"]", "\"unreleased\", \"exit\": null");
	assert_in_range(length_of(JOBS()), 1200, longest + 1);
	assert_in_range(use_of_user(geteuid()), 2 * 1199, 2 * longest + 2);
	assert_in_order(output_of(GPULOCK("history"), 0), "2 GPUs", "unreleased");
	assert_int_equal(try_words("device=a,b wait=0"), 0);
	assert_int_equal(count_text(JOBS(), "notebook"), 1);
}

static void but_not_if_it_was_brief(void **state)
{
	struct record record = stale_record(geteuid(), HOUR_MS, 999);

	leave_record("a.lock", &record);
	assert_null(strstr(JOBS(), "unreleased"));
	assert_int_equal(count_lock_files("history"), 0);
}

static void its_exit_writes_to_no_file_of_its_own(void **state)
{
	struct gpulock_lock *lock;
	struct stat st;
	pid_t pid = sandbox_fork();

	if (!pid) {
		int own = creat(scratch_path("results"), 0600);

		require(own >= 0 && !acquire_words("device=a", &lock));
		/* As if it had closed everything, and then opened files. */
		for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
			dup2(own, fd);
		exit(0);
	}
	require(!sandbox_wait(pid) && !stat(scratch_path("results"), &st));
	assert_int_equal(st.st_size, 0);
}

static void a_waiter_of_another_user_sees_a_kill_and_charges_it_once(void **state)
{
	int64_t start = gpulock_clock_now();
	struct actor *holder, *waiter;

	need_root();
	holder = start_holder(AS(USER_A), "device=a label=killed");
	waiter = start_waiter(AS(USER_B), "device=a");
	let_pass(2500);
	actor_kill(holder);
	assert_int_equal(actor_result(waiter), 0);
	assert_in_range(use_of_user(USER_A), 2000, ms_since(start) + 1);
	assert_in_order(JOBS(), text_of("\"uid\": %d", USER_A), "killed", "unreleased",
			text_of("\"found_by\": %d", USER_B));
	actor_release(waiter);
	output_of(GPULOCK("reap"), 0);
	assert_int_equal(count_text(JOBS(), "killed"), 1);
}

static void an_end_that_nobody_saw_is_not_billed_until_the_next_visitor(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");

	actor_kill(holder);
	let_pass(2000);
	assert_int_equal(try_words("device=a wait=0"), 0);
	assert_int_equal(length_of(strstr(JOBS(), "\"user\"")), 1000);
}

static void nor_until_the_next_boot(void **state)
{
	struct record record = stale_record(geteuid(), 7 * 24 * HOUR_MS + HOUR_MS, HOUR_MS);

	leave_record("a.lock", &record);
	assert_contains(output_of(GPULOCK("reap"), 0), "a.lock");
	assert_int_equal(length_of(JOBS()), HOUR_MS);
	assert_in_range(use_of_user(geteuid()), HOUR_MS * 49 / 100, HOUR_MS / 2);
}

static void status_and_cancel_are_witnesses(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");

	let_pass(1500);
	output_of(GPULOCK("status"), 0);
	actor_kill(holder);
	assert_true(length_of(JOBS()) >= 1500);
	start_holder(NULL, "device=b label=unwanted");
	let_pass(1500);
	output_of(GPULOCK("cancel", "--label", "unwanted"), 0);
	assert_true(length_of(strstr(JOBS(), "unwanted")) >= 1500);
}

static void a_job_that_is_killed_with_its_keeper_is_charged(void **state)
{
	int64_t start = gpulock_clock_now(), longest;
	struct command run;
	pid_t job = start_job(&run, RUN("-d", "a", "witness"));

	await(length_seen() >= 3000);
	require(!kill(run.pid, SIGSTOP));
	kill_keeper_of(job);
	require(!kill(run.pid, SIGKILL) && !kill(job, SIGKILL));
	await(strstr(JOBS(), "\"unreleased"));
	longest = ms_since(start);
	assert_in_range(length_of(JOBS()), 2000, longest + 1);
}

static void one_whose_wrapper_takes_over_is_there_once(void **state)
{
	struct command run;

	kill_keeper_of(start_job(&run, RUN("-d", "a", "witness")));
	await(length_seen() >= 2000);
	command_close_input(&run);
	assert_finishes(&run, 0);
	assert_int_equal(count_text(JOBS(), "\"outcome"), 1);
	assert_contains(JOBS(), "\"exited");
}

static void a_killed_sharer_is_not_tidied_away_by_the_last_to_leave(void **state)
{
	struct actor *first = start_holder(NULL, "device=a fraction=1/2");

	actor_kill(start_holder(NULL, "device=a fraction=1/4 label=killed"));
	let_pass(1000);
	actor_release(first);
	assert_in_order(JOBS(), "killed", "0.250000", "unreleased");
}

static void many_finders_charge_once(void **state)
{
	struct record record = stale_record(geteuid(), HOUR_MS, HOUR_MS);
	struct actor *finders[3];

	for (int round = 1; round <= 10; round++) {
		record.began.uptime++;
		leave_record("a.lock", &record);
		for (size_t i = 0; i < COUNT_OF(finders); i++)
			finders[i] = actor_start(NULL, "device=a fraction=1/8");
		assert_in_range(count_text(JOBS(), "\"unreleased"), round - 1, round);
		for (size_t i = 0; i < COUNT_OF(finders); i++)
			actor_release(finders[i]);
		assert_int_equal(count_text(JOBS(), "\"unreleased"), round);
	}
}

static void a_late_finding_does_not_age_the_earlier_ones(void **state)
{
	struct record record = stale_record(geteuid(), HOUR_MS, HOUR_MS);

	leave_record("a.lock", &record);
	JOBS();
	record = stale_record(geteuid(), 14 * 24 * HOUR_MS + HOUR_MS, HOUR_MS);
	leave_record("a.lock", &record);
	JOBS();
	assert_in_range(use_of_user(geteuid()), HOUR_MS * 124 / 100, HOUR_MS * 125 / 100);
}

static void each_finder_has_a_file_that_no_other_may_write(void **state)
{
	struct record record;
	struct stat st;

	need_root();
	for (int i = 0; i < 3; i++) {
		record = stale_record(USER_A, HOUR_MS, HOUR_MS);
		leave_record("a.lock", &record);
		require(!chmod(lock_path("a.lock"), 0666));
		output_as(i == 1 ? as_user_a : as_user_b, GPULOCK("history"), 0);
	}
	assert_int_equal(count_lock_files("found"), 2);
	require(!stat(lock_path(text_of("history.%d.found0", USER_A)), &st));
	assert_int_equal(st.st_uid, USER_B);
	assert_int_equal(st.st_mode & 0777, 0644);
	assert_in_range(use_of_user(USER_A), HOUR_MS * 299 / 100, HOUR_MS * 3);
}

static void a_full_file_keeps_its_sum(void **state)
{
	struct history_entry entry = { .total = WEIGHT_WHOLE,
				       .ending = ENDED_UNRELEASED,
				       .keys = "a",
				       .program = "",
				       .label = text_of("%0250d", 0) };
	struct directory dir;
	struct stat st;

	entry.ended = gpulock_clock_wall() / MILLISECOND;
	entry.queued = entry.started = entry.ended - 1000;
	require(!gpulock_directory_open(&dir, true));
	for (int i = 0; i < 4000; i++)
		gpulock_history_add_found(&dir, 7, &entry);
	gpulock_directory_close(&dir);
	require(!stat(lock_path("history.7.found0"), &st));
	assert_true(st.st_size < FOUND_FILE_SIZE / 2);
	assert_in_range(use_of_user(7), 3990000, 4000000);
}

/* As when a notebook's kernel is restarted, and the new one is already waiting. */
static void a_killed_job_counts_in_the_very_next_turn(void **state)
{
	struct actor *holder, *again, *colleague;

	need_root();
	output_of(GPULOCK("policy", "fair"), 0);
	holder = start_holder(AS(USER_A), "device=a");
	again = start_waiter(AS(USER_A), "device=a");
	colleague = start_waiter(AS(USER_B), "device=a");
	let_pass(1000);
	actor_kill(holder);
	actor_release(colleague);
	assert_int_equal(actor_result(again), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(a_program_that_exits_is_charged_until_then),
		wrapper_test(but_not_if_it_was_brief),
		wrapper_test(its_exit_writes_to_no_file_of_its_own),
		wrapper_test(a_waiter_of_another_user_sees_a_kill_and_charges_it_once),
		wrapper_test(an_end_that_nobody_saw_is_not_billed_until_the_next_visitor),
		wrapper_test(nor_until_the_next_boot),
		wrapper_test(status_and_cancel_are_witnesses),
		wrapper_test(a_job_that_is_killed_with_its_keeper_is_charged),
		wrapper_test(one_whose_wrapper_takes_over_is_there_once),
		wrapper_test(a_killed_sharer_is_not_tidied_away_by_the_last_to_leave),
		wrapper_test(many_finders_charge_once),
		wrapper_test(a_late_finding_does_not_age_the_earlier_ones),
		wrapper_test(each_finder_has_a_file_that_no_other_may_write),
		wrapper_test(a_full_file_keeps_its_sum),
		wrapper_test(a_killed_job_counts_in_the_very_next_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
