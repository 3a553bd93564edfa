// SPDX-License-Identifier: MIT
/* Masks, nested locks and the hook's variable in a lazy job. */
#include <errno.h>

#include "lazy/common.h"

#define FOUR_CARDS "gpu; gpu; gpu; gpu"
#define SHOW(variables) "sh", "-c", ("echo " variables)

static struct command job, holder, other;

static void expect_errno(int number)
{
	char text[32];

	snprintf(text, sizeof(text), "[errno %d]", number);
	command_expect(&job, text);
}

static void before_a_grant_the_mask_has_as_many_cards_as_were_asked_for(void)
{
	use_machine(FOUR_CARDS " memory=80G");
	assert_runs(&job, LAZY(SHOW("$CUDA_VISIBLE_DEVICES $GPULOCK_COUNT $GPULOCK_IDS")), 0);
	assert_string_equal(job.out.text, "0 1\n");
	assert_runs(&job, LAZY("-d", "3,1", SHOW("$CUDA_VISIBLE_DEVICES $GPULOCK_COUNT")), 0);
	assert_string_equal(job.out.text, "0,1 2\n");
	assert_runs(&job, LAZY("-g", "all", "--min-mem", "40G", SHOW("$CUDA_VISIBLE_DEVICES")), 0);
	assert_string_equal(job.out.text, "0\n");
	assert_runs(&job, GPULOCK("disable", "1"), 0);
	assert_runs(&job, LAZY("-g", "all", "cuda", "run=echo $CUDA_VISIBLE_DEVICES", "init"), 0);
	command_expect(&job, "0,1,2\n");
	expect_cards(&job, "0,2,3");
}

static void any_mask_lands_on_the_jobs_cards(void)
{
	use_machine("gpu; gpu; gpu speed=9; gpu");
	start_shell(&job, LAZY("-d", GPU_ID(3) "," GPU_ID(1), "sh"));
	type_for_cards(&job, "cuda init", "3,1");
	type_for_cards(&job, "env -u CUDA_VISIBLE_DEVICES cuda init", "3,1");
	type_for_cards(&job, "CUDA_VISIBLE_DEVICES=0 cuda init", "3");
	type_for_cards(&job, "cuda mask=1 init", "1");
	type_for_cards(&job, "CUDA_DEVICE_ORDER=FASTEST_FIRST cuda 'mask= 1, 0,' init", "1,3");
	type_for_cards(&job, "cuda mask=0,-1,1 init", "3");
	type_for_cards(&job, "cuda mask=gpu-AAAA0001 init", "1");
	assert_finishes(&job, 0);
}

static void a_card_beyond_the_jobs_is_an_error(void)
{
	use_machine(FOUR_CARDS);
	hold_card(&holder, "0");
	assert_runs(&job, LAZY("-d", "0,1", "sh", "-c", "cuda mask=1,2 init; true"), 125);
	assert_contains(job.err.text, "'1,2', but the job has no GPU 2: it has 2, numbered from 0");
	assert_string_equal(job.out.text, "");
	assert_runs(&job, LAZY("-d", "1", "cuda", ("mask=" GPU_ID(2)), "init"), 125);
	assert_contains(job.err.text, "the job has no GPU " GPU_ID(2));
	assert_runs(&job, LAZY("cuda", "mask=0,0", "init"), 125);
	assert_contains(job.err.text, "twice");
}

static void an_empty_mask_needs_no_lock_but_a_second_try_does(void)
{
	use_machine("gpu; gpu");
	hold_card(&holder, "1");
	start_shell(&job, LAZY("-d", "1", "sh"));
	type_for_cards(&job, "cuda mask=-1 init", "none");
	type_for_cards(&job, "cuda mask=NoDevFiles init", "none");
	type_for_cards(&job, "cuda mask= init mask=0 init", "none");
	await_waiters(1);
	assert_finishes(&holder, 0);
	expect_cards(&job, "1");
	assert_finishes(&job, 0);
}

static void children_land_where_their_parent_meant(void)
{
	use_machine(FOUR_CARDS);
	start_shell(&job, LAZY("-d", "1,0", "sh"));
	type_for_cards(&job, "cuda mask=0 init 'run=cuda init; cuda mask=1 init' 'copy=cuda init'",
		       "1");
	expect_cards(&job, "1");
	expect_cards(&job, "0");
	expect_cards(&job, "1,0");
	assert_finishes(&job, 0);
}

static void a_mask_from_an_earlier_grant_follows_the_job(void)
{
	use_machine(FOUR_CARDS);
	start_shell(&job, LAZY("-d", "2,3", "-g", "1", "sh"));
	type_for_cards(&job, "cuda init 'run=cuda await=go init &'", "2");
	hold_card(&holder, "2");
	create("go");
	expect_cards(&job, "3");
	assert_finishes(&job, 0);
}

static void numbers_are_kept_where_they_cannot_mislead(void)
{
	use_machine("gpu; gpu");
	assert_runs(&job, LAZY("-g", "2", "cuda", "init", "run=echo =$CUDA_VISIBLE_DEVICES="), 0);
	assert_contains(job.out.text, "=0,1=");
	assert_runs(&job, LAZY("--uuid", "cuda", "init", "run=echo $CUDA_VISIBLE_DEVICES"), 0);
	assert_contains(job.out.text, GPU_ID(0));
}

static void a_process_that_locks_for_itself_locks_within_the_job(void)
{
	use_machine(FOUR_CARDS);
	start_shell(&job, LAZY("-d", "2", "sh"));
	type(&job, "cuda lock init await=go");
	command_expect(&job, "[locked 2]");
	expect_cards(&job, "2");
	assert_true(card_is_free("0"));
	assert_false(card_is_free("2"));
	create("go");
	type(&job, "cuda init lock");
	command_expect(&job, "[locked 2]");
	type(&job, "cuda init 'copy=cuda lock init'");
	command_expect(&job, "[locked 2]");
	type(&job, "cuda lock 'copy=cuda init trylock'");
	expect_errno(EBUSY);
	assert_finishes(&job, 0);
}

static void its_own_timeout_holds_while_the_job_queues(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	start_shell(&job, LAZY("sh"));
	type(&job, "cuda trylock timedlock");
	expect_errno(EBUSY);
	expect_errno(ETIMEDOUT);
	await_waiters(0);
	assert_finishes(&job, 0);
}

static void a_nested_run_locks_within_the_job(void)
{
	use_machine(FOUR_CARDS);
	start_shell(&job, LAZY("-d", "2,3", "sh"));
	type_for_cards(&job, "gpulock run -d 1 cuda lock init await=go", "3");
	assert_false(card_is_free("2"));
	create("go");
	type_for_cards(&job, "cuda init 'copy=gpulock run cuda init'", "2,3");
	expect_cards(&job, "2");
	type_for_cards(&job, "gpulock run --lazy -d 1 cuda init", "3");
	command_expect_error(&job, "within a lazy job; holding the lock throughout");
	/* The named lock's token must outlast the hook, or the innermost run would wait for it. */
	type_for_cards(&job, "gpulock run --name db cuda init 'run=gpulock run --name db echo in'",
		       "2,3");
	command_expect(&job, "in\n");
	await_free_card("2");
	assert_finishes(&job, 0);
}

static void a_lazy_job_can_itself_be_nested(void)
{
	use_machine(FOUR_CARDS);
	assert_runs(&job,
		    RUN("-d", "2,3", "gpulock", "run", "--lazy", "-d", "1", "cuda", "init", "lock"),
		    0);
	expect_cards(&job, "3");
	command_expect(&job, "[locked 3]");
}

static void frameworks_are_told_of_a_share_from_the_start(void)
{
	use_machine("gpu memory=16G; gpu memory=16G");
	assert_runs(&job, LAZY("-s", SHOW("$XLA_PYTHON_CLIENT_PREALLOCATE")), 0);
	assert_string_equal(job.out.text, "false\n");
	assert_runs(&job,
		    LAZY("--mem", "4G", "--cap",
			 SHOW("$XLA_PYTHON_CLIENT_MEM_FRACTION $CUDA_MPS_PINNED_DEVICE_MEM_LIMIT")),
		    0);
	assert_string_equal(job.out.text, "0.250000 0=4096MB\n");
	assert_runs(&job,
		    RUN("--fraction", "1/2", "--cap", "gpulock", "run", "--lazy", "--fraction",
			"1/4", "--cap", SHOW("$XLA_PYTHON_CLIENT_MEM_FRACTION")),
		    0);
	assert_string_equal(job.out.text, "0.125000\n");
}

static void what_can_never_be_had_is_refused_at_the_start(void)
{
	use_machine("gpu");
	assert_runs(&job, LAZY("-g", "2", "echo", "ran"), 125);
	assert_contains(job.err.text, "2 GPUs were asked for");
	assert_runs(&job, LAZY("-g", "2", "--skip-no-gpu", "echo", "ran"), 77);
	assert_runs(&job, LAZY("--mem", "100G", "echo", "ran"), 125);
	assert_contains(job.err.text, "more memory");
	assert_runs(&job, LAZY("--name", "db", "echo", "ran"), 125);
	assert_contains(job.err.text, "--name and --lazy cannot be used together");
	assert_runs(&job, LAZY("no-such-program"), 127);
}

static void only_lazy_sets_the_variable_and_never_over_anothers(void)
{
	use_machine("gpu");
	assert_runs(&job, RUN(SHOW("$CUDA_INJECTION64_PATH$GPULOCK_LAZY")), 0);
	assert_string_equal(job.out.text, "\n");
	setenv("CUDA_INJECTION64_PATH", "", 1);
	setenv("GPULOCK_LAZY", "", 1);
	assert_runs(&job, LAZY("cuda", "init"), 0);
	assert_string_equal(job.err.text, "");
	setenv("CUDA_INJECTION64_PATH", "/opt/profiler.so", 1);
	assert_runs(&job, LAZY("echo", "ran"), 125);
	assert_contains(job.err.text, "already set to '/opt/profiler.so'");
	assert_string_equal(job.out.text, "");
}

static void expect_held_throughout(const char *program, const char *why)
{
	start_shell(&job, ARGV(program, "run", "--lazy", "-d", "0", "sh"));
	command_expect_error(&job, why);
	command_expect_error(&job, "holding the lock throughout");
	assert_false(card_is_free("0"));
	type(&job, "test -z \"$CUDA_INJECTION64_PATH\"");
	assert_finishes(&job, 0);
}

static void the_hook_is_found_from_any_prefix_or_the_lock_is_held_throughout(void)
{
	use_machine("gpu");
	setenv("BUILT", build_path("."), 1);
	assert_runs(&other, SHELL("mkdir -p 'my usr/bin' && cp \"$BUILT/gpulock\" 'my usr/bin'"),
		    0);
	expect_held_throughout("my usr/bin/gpulock", "cannot find");
	write_file(scratch_path("my usr/lib/gpulock/libgpulock-hook.so"), "junk");
	expect_held_throughout("my usr/bin/gpulock", "cannot load");

	assert_runs(&other,
		    SHELL("cp \"$BUILT/libgpulock-hook.so\" 'my usr/lib/gpulock' && "
			  "ln -s 'my usr/bin/gpulock' link && ./link run --lazy cuda init"),
		    0);
	expect_cards(&other, "0");
	assert_string_equal(other.err.text, "");
	assert_runs(&other, ARGV("mv", "my usr", "my:usr"), 0);
	expect_held_throughout("my:usr/bin/gpulock", "colon");
}

static void other_cards_are_held_throughout(void)
{
	setenv("GPULOCK_DEVICES", "a", 1);
	expect_held_throughout("gpulock", "no NVIDIA GPU");
}

static void a_relative_directory_and_closed_stdio_do_no_harm(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	assert_runs(&job, SHELL("GPULOCK_DIR=locks gpulock run --lazy -n cuda init"), 75);
	assert_contains(job.err.text, "is held by");
	command_start(&job, SHELL("gpulock run -v --lazy cuda init 'run=touch ran' <&- >&- 2>&-"),
		      NULL);
	await_waiters(1);
	assert_finishes(&holder, 0);
	assert_finishes(&job, 0);
	assert_int_equal(access(scratch_path("ran"), F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(before_a_grant_the_mask_has_as_many_cards_as_were_asked_for),
		machine_test(any_mask_lands_on_the_jobs_cards),
		machine_test(a_card_beyond_the_jobs_is_an_error),
		machine_test(an_empty_mask_needs_no_lock_but_a_second_try_does),
		machine_test(children_land_where_their_parent_meant),
		machine_test(a_mask_from_an_earlier_grant_follows_the_job),
		machine_test(numbers_are_kept_where_they_cannot_mislead),
		machine_test(a_process_that_locks_for_itself_locks_within_the_job),
		machine_test(its_own_timeout_holds_while_the_job_queues),
		machine_test(a_nested_run_locks_within_the_job),
		machine_test(a_lazy_job_can_itself_be_nested),
		machine_test(frameworks_are_told_of_a_share_from_the_start),
		machine_test(what_can_never_be_had_is_refused_at_the_start),
		machine_test(only_lazy_sets_the_variable_and_never_over_anothers),
		machine_test(the_hook_is_found_from_any_prefix_or_the_lock_is_held_throughout),
		machine_test(other_cards_are_held_throughout),
		machine_test(a_relative_directory_and_closed_stdio_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
