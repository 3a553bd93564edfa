// SPDX-License-Identifier: MIT
/* The job's variables: a token that was lost on the way, and one that has outlived its lock. */
#include "run_command/common.h"
#include "support/actor.h"

#define SHOW_IDS "printenv GPULOCK_IDS"
#define SAVE "export -p >saved"

static void a_missing_token_is_named_at_once(void **state)
{
	struct command run;

	assert_runs(&run, RUN_SHELL("env -u GPULOCK_TOKEN gpulock run -q -w 0.2 true"), 75);
	assert_contains(run.err.text, "an ancestor of this process, but GPULOCK_TOKEN is missing");
	assert_int_equal(count_text(run.err.text, "\n"), 1);
	/* The library's message. */
	assert_runs(&run,
		    RUN("-d", "a", "env", "-u", "GPULOCK_TOKEN", "gpulock", "run", "-n", "true"),
		    75);
	assert_contains(run.err.text, "GPULOCK_TOKEN is missing");
	start_holder(NULL, "device=b");
	/* Even if the first card that it could use is someone else's. */
	assert_runs(
		&run,
		RUN_SHELL(
			"env -u GPULOCK_TOKEN -u CUDA_VISIBLE_DEVICES gpulock run -d b,a -n true"),
		75);
	assert_contains(run.err.text, "GPULOCK_TOKEN is missing");
	/* A sibling in the way is no ancestor. */
	assert_runs(&run,
		    RUN_SHELL("mkfifo in; gpulock run sh -c 'echo >in; read _ <in' & "
			      "read _ <in; gpulock run -n true; echo >in; wait"),
		    0);
	assert_contains(run.err.text, "is held by");
	assert_null(strstr(run.err.text, "ancestor"));
}

static void a_dead_locks_mask_is_undone(void **state)
{
	struct command run;

	setenv("CUDA_VISIBLE_DEVICES", "3, 1,2", 1);
	assert_runs(
		&run,
		RUN("-g", "2", "gpulock", "run", "--name", "x", "gpulock", "run", "sh", "-c", SAVE),
		0);
	assert_runs(&run, SHELL(". ./saved; gpulock run -g all " SHOW_IDS), 0);
	assert_string_equal(run.out.text, "d,b,c\n");
	assert_contains(run.err.text, "a lock that is gone");
	/* Not if someone has chosen another mask since. */
	assert_runs(&run, SHELL(". ./saved; CUDA_VISIBLE_DEVICES=2 gpulock run -g all " SHOW_IDS),
		    0);
	assert_string_equal(run.out.text, "c\n");
	assert_string_equal(run.err.text, "");
}

static void a_live_locks_mask_stays(void **state)
{
	struct command run;

	assert_runs(&run,
		    RUN("-d", "b,c", "sh", "-c",
			"gpulock run sh -c '" SAVE "'; . ./saved; gpulock run -g all " SHOW_IDS),
		    0);
	assert_string_equal(run.out.text, "b,c\n");
	/* Nor once the keeper has been killed. */
	command_start(&run, RUN_SHELL("echo [$$ ready]; read -r _; gpulock run -n " SHOW_IDS),
		      NULL);
	kill_keeper_of(expect_witness(&run));
	command_send(&run, "\n");
	assert_finishes(&run, 0);
	assert_contains(run.out.text, "]\na\n");
	/* From another directory there is no telling, so nothing is undone. */
	assert_runs(&run,
		    RUN("-d", "b", "sh", "-c",
			"mkdir other; GPULOCK_DIR=$PWD/other gpulock run -g all " SHOW_IDS),
		    0);
	assert_string_equal(run.out.text, "b\n");
}

static void only_its_own_variables_are_replaced(void **state)
{
	struct command run;

	assert_runs(&run,
		    RUN_SHELL("GPULOCK_IDS_=1 GPULOCK_ID=2 GPULOCK_COUNT=3 gpulock run env | "
			      "grep -E '^GPULOCK_(ID|COUNT)' | LC_ALL=C sort"),
		    0);
	assert_string_equal(run.out.text,
			    "GPULOCK_COUNT=1\nGPULOCK_ID=2\nGPULOCK_IDS=a\nGPULOCK_IDS_=1\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(a_missing_token_is_named_at_once),
		wrapper_test(a_dead_locks_mask_is_undone),
		wrapper_test(a_live_locks_mask_stays),
		wrapper_test(only_its_own_variables_are_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
