// SPDX-License-Identifier: MIT
/* Short processes of a lazy job pass its lock on, but not for ever. */
#include "lazy/common.h"

static struct command job, other;

static void short_gaps_cost_no_turn_but_a_chain_of_them_ends(void)
{
	const char *report;

	use_machine("gpu");
	start_shell(&job, LAZY("--report", "report", "sh"));
	type_for_cards(&job, "cuda init await=go", "0");
	command_start(&other, RUN("touch", "served"), NULL);
	await_waiters(1);
	type(&job, "until [ -e served ]; do cuda init 'run=sleep 0.3'; done");
	create("go");
	assert_finishes(&other, 0);
	assert_finishes(&job, 0);
	report = read_file(scratch_path("report"));
	assert_true(count_text(job.out.text, " on 0]") >= 2 * json_value(&report, "grants"));
}

/* Four or so are alive at any time. The limit makes a chain two seconds long. */
static void expect_overlaps_to_end(bool elsewhere)
{
	use_machine("gpu");
	start_shell(&job, LAZY("-t", "20", "sh"));
	type_for_cards(&job,
		       "until [ -e served ]; do cuda init 'run=sleep 0.8' & sleep 0.2; done; wait",
		       "0");
	if (elsewhere)
		use_other_directory();
	assert_runs(&other, RUN("touch", "served"), 0);
	assert_finishes(&job, 0);
}

static void a_chain_of_processes_that_overlap_ends(void)
{
	expect_overlaps_to_end(false);
}

static void also_for_a_waiter_of_another_directory(void)
{
	expect_overlaps_to_end(true);
}

static void a_process_that_is_held_back_gets_in_if_another_needs_it(void)
{
	pid_t first;

	use_machine("gpu");
	start_shell(&job, LAZY("-t", "30", "--report", "report", "sh"));
	first = type_for_cards(&job, "cuda init await=first &", "0");
	command_start(&other, RUN("true"), NULL);
	await_waiters(1);
	type_for_cards(&job, "sleep 3; cuda init await=child 'run=cuda trylock' await=go &", "0");
	create("first");
	await_end(first);
	type(&job, "cuda trylock");
	command_expect(&job, "[errno ");
	create("child");
	command_expect(&job, "[locked 0]");
	type_for_cards(&job, "cuda init; touch go; wait", "0");
	assert_finishes(&job, 0);
	assert_finishes(&other, 0);
	assert_contains(read_file(scratch_path("report")), "\"grants\": 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(short_gaps_cost_no_turn_but_a_chain_of_them_ends),
		machine_test(a_chain_of_processes_that_overlap_ends),
		machine_test(also_for_a_waiter_of_another_directory),
		machine_test(a_process_that_is_held_back_gets_in_if_another_needs_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
