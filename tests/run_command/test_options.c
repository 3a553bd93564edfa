// SPDX-License-Identifier: MIT
/* What each option asks for, what the command is told, and what is refused. */
#include <sys/stat.h>

#include "run_command/common.h"

#define SHOW "sh", "-c", "echo $GPULOCK_IDS $GPULOCK_COUNT $CUDA_VISIBLE_DEVICES"

static void assert_prints(const char *const argv[], const char *expected)
{
	struct command run;

	assert_runs(&run, argv, 0);
	assert_string_equal(run.out.text, expected);
	assert_string_equal(run.err.text, "");
}

static void assert_refused(const char *const argv[], const char *reason)
{
	struct command run;

	assert_runs(&run, argv, 125);
	assert_contains(run.err.text, reason);
	assert_int_equal(count_text(run.err.text, "\n"), 1);
	assert_string_equal(run.out.text, "");
}

static void the_command_sees_what_was_locked(void **state)
{
	(void)state;
	assert_prints(RUN(SHOW), "a 1 0\n");
	assert_prints(RUN("-d", "2,a", "--", SHOW), "c,a 2 2,0\n");
	assert_prints(RUN("--gpus=all", SHOW), "a,b,c,d 4 0,1,2,3\n");
	assert_prints(RUN("-g2", "--device", "b,c,d", "--idle", "--idle-mem", "2G", SHOW),
		      "b,c 2 1,2\n");
	assert_prints(RUN("--uuid", "-d", "1", SHOW), "b 1 b\n");
	assert_prints(RUN("printenv", "CUDA_DEVICE_ORDER"), "PCI_BUS_ID\n");
}

static void it_chooses_within_the_inherited_mask(void **state)
{
	(void)state;
	setenv("CUDA_VISIBLE_DEVICES", "3,1", 1);
	assert_prints(RUN("-d", "0", SHOW), "d 1 3\n");
	assert_prints(RUN("--name", "a", "printenv", "CUDA_VISIBLE_DEVICES"), "3,1\n");
	assert_refused(RUN("-g", "3", "echo"), "3");
}

static void values_may_come_from_an_env_file(void **state)
{
	static const char *const quoted[] = { "-g\"2\"",    "--mem='8G'",	"-w\"1h\"",
					      "--name='x'", "--orphans='kill'", "-E'3'" };

	(void)state;
	assert_prints(RUN("-g", " 2 \r", "-E", "3\r", "-t", "1H 30M\r", SHOW), "a,b 2 0,1\n");
	assert_prints(RUN("-d", "0,1,\r", SHOW), "a,b 2 0,1\n");
	assert_prints(RUN("--name", "x \r", "--label", "'it'\r", "sh", "-c",
			  "gpulock status --json | grep -o '\"x\"\\|\"label\": [^,]*'"),
		      "\"x\"\n\"label\": \"'it'\"\n");
	for (size_t i = 0; i < COUNT_OF(quoted); i++)
		assert_refused(RUN(quoted[i], "echo"), "has quotes left in");
}

static void options_end_at_the_command(void **state)
{
	(void)state;
	assert_prints(RUN("printf", "%s|", "-n", "--", "", "--help", "two words"),
		      "-n|--||--help|two words|");
}

static void shares_are_counted(void **state)
{
	struct command holder, run;

	(void)state;
	command_start(&holder, RUN("-d", "a", "--fraction", "3/4", "witness"), NULL);
	expect_witness(&holder);
	assert_runs(&run, RUN("-nd", "a", "--fraction", "1/4", "true"), 0);
	assert_runs(&run, RUN("-nd", "a", "--fraction", "1/3", "true"), 75);
	assert_runs(&run, RUN("-nd", "a", "--mem", "6G", "true"), 0);
	assert_runs(&run, RUN("-nd", "a", "--mem", "7G", "true"), 75);
	assert_runs(&run, RUN("-nsd", "a", "true"), 0);
	assert_false(device_is_free());
	assert_finishes(&holder, 0);
}

static void a_name_is_not_a_device(void **state)
{
	struct command holder, run;

	(void)state;
	command_start(&holder, RUN("--name", "a", "--label", "nightly build", "witness"), NULL);
	expect_witness(&holder);
	assert_runs(&run, RUN("-n", "--name", "a", "true"), 75);
	assert_contains(run.err.text, "nightly build");
	assert_true(device_is_free());
	assert_finishes(&holder, 0);
}

static void help_needs_no_command(void **state)
{
	struct command run;

	(void)state;
	assert_runs(&run, RUN("--help"), 0);
	assert_contains(run.out.text, "Usage: gpulock run");
	for (char *line = strtok(run.out.text, "\n"); line; line = strtok(NULL, "\n"))
		assert_in_range(strlen(line), 1, 80);
}

static void bad_usage_runs_nothing(void **state)
{
	(void)state;
	assert_refused(GPULOCK("run"), "no command");
	assert_refused(RUN("-n", "--"), "no command");
	assert_refused(RUN("--colour", "echo"), "'--colour'");
	assert_refused(RUN("-nz", "echo"), "'-z'");
	assert_refused(RUN("--n", "x", "echo"), "ambiguous: it could be --name or --nice or");
	assert_refused(RUN("--f=1/2", "echo"), "'--f' is ambiguous");
	assert_refused(RUN("-q", "--gpu", "2", "echo"), "-d 2 to choose by number, or -g 2");
	assert_refused(RUN("--gpu=0", "echo"), "-d 0");
	assert_refused(RUN("-d"), "needs a value");
	assert_refused(RUN("-d", "-1", "echo"), "-1");
	assert_refused(RUN("-g", "0", "echo"), "--gpus");
	assert_refused(RUN("-w", "soon", "echo"), "soon");
	assert_refused(RUN("--fraction", "5/4", "echo"), "--fraction");
	assert_refused(RUN("--mem", "\033[2J", "echo"), "\\x1b");
	assert_refused(RUN("--name", "../x", "echo"), "../x");
	assert_refused(RUN("--time", "0", "echo"), "more than 0");
	assert_refused(RUN("--time", "soon", "echo"), "soon");
	assert_refused(RUN("-t", "1:30", "echo"), "1h30m or 1m30s");
	assert_refused(RUN("-t", "1:60:00", "echo"), "1:60:00");
	assert_refused(RUN("-t", "1001d", "echo"), "1000 days");
	assert_refused(RUN("--kill-after", "-1", "echo"), "--kill-after");
	assert_refused(RUN("--signal", "USR1@5m", "echo"), "needs --time");
	assert_refused(RUN("--signal", "USR1@5m", "-t", "5m", "echo"), "less than the limit");
	assert_refused(RUN("--signal", "USR1", "-t", "1m", "echo"), "the time, 1m");
	assert_refused(RUN("--signal", "USR1@0", "-t", "1m", "echo"), "more than 0");
	assert_refused(RUN("--signal", "USR3@1", "-t", "1m", "echo"), "'USR3' is not a signal");
	assert_refused(RUN("--signal", "0@1", "-t", "1m", "echo"), "'0' is not a signal");
	assert_refused(RUN("--signal", "HUP@soon", "-t", "1m", "echo"), "soon");
	assert_refused(RUN("--signal=1@1", "--signal=2@2", "-t", "1m", "echo"), "only once");
	assert_refused(RUN("--orphans=x", "echo"), "gpu, wait and kill");
	assert_refused(RUN("-E", "256", "echo"), "0 to 255");
	assert_refused(RUN("-E", "1x", "echo"), "0 to 255");
	assert_refused(RUN("-d", "0", "-d", "1", "echo"), "only once");
	assert_refused(RUN("-n", "-w", "1", "echo"), "together");
	assert_refused(RUN("--mem", "1G", "--fraction", "1/2", "echo"), "together");
	assert_refused(RUN("--name", "x", "-g", "1", "echo"), "together");
}

static void its_own_failures_can_be_told_from_the_commands(void **state)
{
	struct command run;

	assert_runs(&run, RUN("--abort-on-error", "sh", "-c", "exit 127"), 127);
	assert_runs(&run, RUN("--abort-on-error", "--skip-no-gpu", "-g", "5", "true"), 77);
	assert_runs(&run, RUN("--abort-on-error", "-g", "5", "true"), KILLED_BY(SIGABRT));
	assert_runs(&run, RUN("--abort-on-error", "-g", "x", "true"), KILLED_BY(SIGABRT));
	assert_runs(&run, RUN("--abort-on-error", "./missing"), KILLED_BY(SIGABRT));
	assert_runs(&run, RUN("--abort-on-error", "-t", "1ms", "sleep", "600"), KILLED_BY(SIGABRT));
}

static void what_can_never_be_met_fails_at_once(void **state)
{
	(void)state;
	assert_refused(RUN("-g", "5", "echo"), "5");
	assert_refused(RUN("-d", "a,nowhere", "echo"), "nowhere");
	assert_refused(RUN("-q", "--mem", "25G", "echo"), "25G");
	assert_true(device_is_free());
}

static void drop_root(void)
{
	if (!geteuid())
		become_user(1000);
}

static void an_unwritable_directory_is_named(void **state)
{
	struct command run;

	(void)state;
	require(!mkdir(scratch_path("locks"), 0555));
	command_start(&run, RUN("echo"), drop_root);
	assert_finishes(&run, 125);
	assert_contains(run.err.text, scratch_path("locks"));
	assert_contains(run.err.text, "GPULOCK_DIR");
	assert_string_equal(run.out.text, "");
}

static void too_few_gpus_is_a_skip_unless_they_were_promised(void **state)
{
	struct command run;

	(void)state;
	assert_prints(RUN("--skip-no-gpu", "-g", "4", "echo", "ran"), "ran\n");
	assert_runs(&run, RUN("--skip-no-gpu", "-g", "5", "true"), 77);
	assert_contains(run.err.text, "skipped: ");
	assert_runs(&run, RUN("--skip-no-gpu", "-d", "4", "true"), 77);
	setenv("GPULOCK_REQUIRE_GPU", "0", 1);
	assert_runs(&run, RUN("--skip-no-gpu", "-g", "5", "true"), 77);
	setenv("GPULOCK_REQUIRE_GPU", "1", 1);
	assert_refused(RUN("--skip-no-gpu", "-g", "5", "echo"), "GPULOCK_REQUIRE_GPU");
}

static void hidden_gpus_are_a_skip_or_an_error(void **state)
{
	struct command run;

	(void)state;
	setenv("CUDA_VISIBLE_DEVICES", "", 1);
	assert_runs(&run, RUN("--skip-no-gpu", "true"), 77);
	assert_refused(RUN("echo"), "CUDA_VISIBLE_DEVICES");
	setenv("GPULOCK_REQUIRE_GPU", "1", 1);
	assert_refused(RUN("--skip-no-gpu", "echo"), "GPULOCK_REQUIRE_GPU");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(the_command_sees_what_was_locked),
		wrapper_test(it_chooses_within_the_inherited_mask),
		wrapper_test(values_may_come_from_an_env_file),
		wrapper_test(options_end_at_the_command),
		wrapper_test(shares_are_counted),
		wrapper_test(a_name_is_not_a_device),
		wrapper_test(help_needs_no_command),
		wrapper_test(bad_usage_runs_nothing),
		wrapper_test(its_own_failures_can_be_told_from_the_commands),
		wrapper_test(what_can_never_be_met_fails_at_once),
		wrapper_test(an_unwritable_directory_is_named),
		wrapper_test(too_few_gpus_is_a_skip_unless_they_were_promised),
		wrapper_test(hidden_gpus_are_a_skip_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
