// SPDX-License-Identifier: MIT
/* When a lazy job holds its cards. */
#include "lazy/common.h"

static struct command job, holder, other;

static void it_starts_at_once_and_waits_at_first_use(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	start_shell(&job, LAZY("--label", "nightly", "sh"));
	assert_int_equal(count_lock_files(".ticket"), 0);
	type(&job, "cuda init allocate await=go");
	command_expect_error(&job, "gpulock: waiting: ");
	assert_null(strstr(job.out.text, " on "));
	assert_runs(&other, GPULOCK("status"), 0);
	assert_contains(other.out.text, "nightly");

	assert_finishes(&holder, 0);
	expect_cards(&job, "0");
	expect_awaiting(&job);
	command_expect_error(&job, "gpulock: acquired ");
	assert_false(card_is_free("0"));
	assert_runs(&other, GPULOCK("status", "--json"), 0);
	assert_contains(other.out.text, "nightly");
	assert_contains(other.out.text, "\"outsider\": false, \"holder\": 0");
	create("go");
	await_free_card("0");
	type(&job, "exit 3");
	assert_finishes(&job, 3);
}

static void a_job_that_never_uses_cuda_never_locks(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	assert_runs(&job, LAZY("-n", "--report", "report", "sh", "-c", "gpulock probe"), 0);
	assert_true(machine_calls("cuInit") > 0);
	assert_string_equal(job.err.text, "");
	assert_contains(read_file(scratch_path("report")), "\"grants\": 0");
	assert_contains(read_file(scratch_path("report")), "\"started\": null");
}

static void ranks_share_the_lock_until_the_last_has_ended(void)
{
	pid_t first;

	use_machine("gpu; gpu");
	start_shell(&job, LAZY("-g", "2", "--report", "report", "sh"));
	first = type_for_cards(&job, "cuda init await=first &", "0,1");
	command_start(&other, RUN("-d", "1", "echo", "next"), NULL);
	await_waiters(1);
	type_for_cards(&job, "cuda init await=second &", "0,1");
	create("first");
	await_end(first);
	command_expect_error(&other, "waiting: ");
	assert_false(card_is_free("0"));
	assert_string_equal(other.out.text, "");
	create("second");
	assert_finishes(&other, 0);
	assert_finishes(&job, 0);
	assert_contains(read_file(scratch_path("report")), "\"grants\": 1");
}

/* The wait is longer than any gap that the lock is kept across. */
static void expect_held_until_go(void)
{
	assert_runs(&other, RUN("-d", "0", "-w", "1.2", "true"), 75);
	create("go");
	await_free_card("0");
}

static void a_forked_worker_keeps_the_lock(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("sh"));
	await_end(type_for_cards(&job, "cuda init fork await=go", "0"));
	expect_held_until_go();
	assert_finishes(&job, 0);
}

static void a_process_that_closes_its_descriptors_keeps_the_lock(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("sh"));
	type_for_cards(&job, "cuda init close await=go", "0");
	expect_held_until_go();
	assert_finishes(&job, 0);
}

static void a_child_that_does_not_use_cuda_keeps_nothing(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("sh"));
	type_for_cards(&job, "cuda init 'run=cuda await=go &'", "0");
	expect_awaiting(&job);
	await_free_card("0");
	create("go");
	assert_finishes(&job, 0);
}

static void a_worker_that_outlives_the_command_keeps_the_lock(void)
{
	use_machine("gpu");
	command_start(&job, LAZY("cuda", "init", "fork", "await=go"), NULL);
	assert_int_equal(command_wait(&job), 0);
	command_expect_error(&job, "the lock is held while it uses a GPU");
	expect_held_until_go();
	command_expect_end(&job);
}

static void a_background_process_can_ask_after_the_command_has_ended(void)
{
	pid_t shell;

	use_machine("gpu");
	shell = start_shell(&job, LAZY("--orphans", "wait", "sh"));
	type(&job, "cuda await=ask init await=go & exit");
	await_end(shell);
	create("ask");
	expect_cards(&job, "0");
	expect_held_until_go();
	assert_finishes(&job, 0);
}

static void the_next_use_goes_to_the_back_of_the_queue(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("sh"));
	type_for_cards(&job, "cuda init", "0");
	hold_card(&holder, "0");
	command_start(&other, RUN("sh", "-c", "echo ahead; cat"), NULL);
	await_waiters(1);
	type(&job, "cuda init");
	await_waiters(2);
	assert_finishes(&holder, 0);
	command_expect(&other, "ahead");
	await_waiters(1);
	assert_finishes(&other, 0);
	expect_cards(&job, "0");
	assert_finishes(&job, 0);
}

static void history_and_report_count_only_the_time_held(void)
{
	const char *text, *report;
	double started, ended, held = 0;

	use_machine("gpu; gpu");
	start_shell(&job, LAZY("--label", "twice", "--report", "report", "sh"));
	type_for_cards(&job, "cuda init 'run=sleep 0.5'", "0");
	hold_card(&holder, "0");
	type_for_cards(&job, "sleep 1; cuda init; exit 4", "1");
	assert_finishes(&job, 4);

	text = history();
	assert_int_equal(count_text(text, "\"twice\""), 2);
	assert_contains(text, "\"outcome\": \"released\"");
	assert_contains(text, "\"exit\": 4");
	for (int i = 0; i < 2; i++) {
		started = json_value(&text, "started");
		held += json_value(&text, "ended") - started;
	}
	report = read_file(scratch_path("report"));
	assert_contains(report, GPU_ID(0));
	assert_contains(report, GPU_ID(1));
	started = json_value(&report, "started");
	ended = json_value(&report, "ended");
	assert_true(held >= 0.5 && held <= ended - started - 0.99);
	assert_int_equal(json_value(&report, "grants"), 2);
	assert_true(json_value(&report, "held") <= ended - started - 0.99);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(it_starts_at_once_and_waits_at_first_use),
		machine_test(a_job_that_never_uses_cuda_never_locks),
		machine_test(ranks_share_the_lock_until_the_last_has_ended),
		machine_test(a_forked_worker_keeps_the_lock),
		machine_test(a_process_that_closes_its_descriptors_keeps_the_lock),
		machine_test(a_child_that_does_not_use_cuda_keeps_nothing),
		machine_test(a_worker_that_outlives_the_command_keeps_the_lock),
		machine_test(a_background_process_can_ask_after_the_command_has_ended),
		machine_test(the_next_use_goes_to_the_back_of_the_queue),
		machine_test(history_and_report_count_only_the_time_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
