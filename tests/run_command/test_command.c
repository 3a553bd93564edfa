// SPDX-License-Identifier: MIT
/* The command starts, and ends, as it would unwrapped. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "run_command/common.h"

static void exit_codes_pass_through(void **state)
{
	struct command run;

	(void)state;
	assert_runs(&run, RUN_SHELL("exit 7"), 7);
	assert_runs(&run, RUN_SHELL("exit 255"), 255);
	assert_runs(&run, RUN("-E", "9", "sh", "-c", "exit 75"), 75);
	assert_string_equal(run.err.text, "");
}

static void allow_cores(void)
{
	struct rlimit limit;

	require(!getrlimit(RLIMIT_CORE, &limit));
	limit.rlim_cur = limit.rlim_max;
	require(!setrlimit(RLIMIT_CORE, &limit));
}

static void a_fatal_signal_passes_through_without_a_second_core(void **state)
{
	struct command run;

	(void)state;
	command_start(&run, RUN_SHELL("ulimit -c 0; kill -SEGV $$"), allow_cores);
	assert_finishes(&run, KILLED_BY(SIGSEGV));
	assert_false(WCOREDUMP(run.status));
	assert_runs(&run, RUN_SHELL("kill -KILL $$"), KILLED_BY(SIGKILL));
	assert_runs(&run, RUN_SHELL("kill -PIPE $$"), KILLED_BY(SIGPIPE));
	assert_true(device_is_free());
}

static void close_the_path(void)
{
	require(!mkdir("closed", 0) && !setenv("PATH", scratch_path("closed:/bin"), 1));
	if (!geteuid())
		become_user(1000);
}

static void what_cannot_run_exits_as_in_a_shell(void **state)
{
	struct command run;

	(void)state;
	write_file(scratch_path("text"), "");
	assert_runs(&run, RUN("no-such-program"), 127);
	assert_contains(run.err.text, "'no-such-program': command not found");
	assert_runs(&run, RUN("./missing"), 127);
	assert_runs(&run, RUN(""), 127);
	assert_runs(&run, RUN("./text"), 126);
	assert_contains(run.err.text, "Permission denied");
	assert_runs(&run, RUN("/"), 126);
	assert_true(device_is_free());
	command_start(&run, RUN("no-such-program"), close_the_path);
	assert_finishes(&run, 127);
}

static void the_stamp_names_the_command_from_its_first_instruction(void **state)
{
	struct command run;

	(void)state;
	assert_runs(&run, RUN_SHELL("read -r pid <locks/a.lock; [ $pid = $$ ]"), 0);
}

static void set_up_oddly(void)
{
	sigset_t blocked;

	signal(SIGCHLD, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	umask(027);
	require(dup2(STDOUT_FILENO, 90) == 90 && !close(STDIN_FILENO) && !close(STDERR_FILENO));
}

static void assert_same_output(const char *const wrapped[], void (*prepare)(void))
{
	struct command with, without;

	command_start(&with, wrapped, prepare);
	command_start(&without, wrapped + 2, prepare);
	assert_finishes(&with, 0);
	assert_finishes(&without, 0);
	assert_string_equal(with.out.text, without.out.text);
}

static void it_inherits_what_the_wrapper_did_and_no_more(void **state)
{
	void (*const preparations[])(void) = { NULL, set_up_oddly };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(preparations); i++) {
		assert_same_output(
			RUN("grep", "-E", "^(Sig[BIC]|S..Pnd|Umask)", "/proc/self/status"),
			preparations[i]);
		/* But for the copies of the lock. */
		assert_same_output(RUN("ls", "-I", "12[89]", "/proc/self/fd"), preparations[i]);
		assert_same_output(RUN("pwd"), preparations[i]);
	}
}

static void it_stays_in_the_process_group_and_session(void **state)
{
	struct command holder;
	pid_t command = start_witness(&holder);

	(void)state;
	assert_int_equal(getpgid(command), holder.pid);
	assert_int_equal(getsid(command), getsid(0));
	assert_finishes(&holder, 0);
}

static void close_stdio(void)
{
	for (int fd = 0; fd < 3; fd++)
		close(fd);
}

static void break_stderr(void)
{
	int ends[2];

	require(!pipe(ends) && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO && !close(ends[0]));
}

static void messages_that_cannot_be_written_change_nothing(void **state)
{
	void (*const preparations[])(void) = { close_stdio, break_stderr };
	struct command run;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(preparations); i++) {
		command_start(&run, RUN_SHELL("gpulock run -n true && exit 7"), preparations[i]);
		assert_finishes(&run, 7);
		command_start(&run, RUN("no-such-program"), preparations[i]);
		assert_finishes(&run, 127);
		command_start(&run, RUN("-g", "9", "true"), preparations[i]);
		assert_finishes(&run, 125);
	}
}

static void close_stderr(void)
{
	require(!close(STDERR_FILENO));
}

static void closing_its_output_ends_the_pipe(void **state)
{
	struct command run;

	(void)state;
	command_start(&run, RUN_SHELL("exec >&-; read -r status; exit $status"), close_stderr);
	command_expect_end(&run);
	assert_false(device_is_free());
	command_send(&run, "3\n");
	assert_finishes(&run, 3);
}

static void nested_runs_take_turns(void **state)
{
	struct command run;

	(void)state;
	write_file(scratch_path("turn"),
		   "mkdir inside && sleep 0.02 && rmdir inside && echo done\n");
	assert_runs(&run,
		    RUN_SHELL("for i in 1 2 3; do gpulock run gpulock run sh turn & done; wait"),
		    0);
	assert_string_equal(run.out.text, "done\ndone\ndone\n");
	assert_true(device_is_free());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(exit_codes_pass_through),
		wrapper_test(a_fatal_signal_passes_through_without_a_second_core),
		wrapper_test(what_cannot_run_exits_as_in_a_shell),
		wrapper_test(the_stamp_names_the_command_from_its_first_instruction),
		wrapper_test(it_inherits_what_the_wrapper_did_and_no_more),
		wrapper_test(it_stays_in_the_process_group_and_session),
		wrapper_test(messages_that_cannot_be_written_change_nothing),
		wrapper_test(closing_its_output_ends_the_pipe),
		wrapper_test(nested_runs_take_turns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
