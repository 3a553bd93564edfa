// SPDX-License-Identifier: MIT
/* --orphans and --time. A witness survives TERM, and says that it had it. */
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "run_command/common.h"
#include "support/locks.h"

#define DAEMON "exec 3<&0; setsid witness <&3 & "
#define UNTIL_TOLD "until [ -e told ]; do sleep 0.01; done; "
#define KILLING(kill_after, ...) \
	RUN("-d", "a", "--orphans=kill", "--kill-after", kill_after, __VA_ARGS__)

static bool is_gone(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

static void tell(void)
{
	write_file(scratch_path("told"), "");
}

static void wait_holds_the_lock_for_every_descendant(void **state)
{
	struct command run;
	pid_t daemon;

	command_start(&run, RUN("-d", "a", "--orphans= Wait", "sh", "-c", DAEMON "exit 7"), NULL);
	daemon = expect_witness(&run);
	await(stamped_pid() == daemon);
	assert_false(device_is_free());
	/* With no command left, signals go to what it left. */
	kill(-run.pid, SIGINT);
	assert_int_equal(count_signal(&run, run.pid, SIGINT), 1);
	assert_finishes(&run, 7);
	assert_true(is_gone(daemon) && device_is_free());
	assert_string_equal(run.err.text, "");
}

static void kill_sends_term_and_frees_the_card_only_at_the_end(void **state)
{
	struct command run;
	pid_t daemon;

	command_start(&run, KILLING("1h", "sh", "-c", DAEMON UNTIL_TOLD "exit 7"), NULL);
	daemon = expect_witness(&run);
	kill(daemon, SIGSTOP);
	await_stopped(daemon, true);
	tell();
	expect_signal(&run, SIGTERM);
	assert_false(device_is_free());
	assert_finishes(&run, 7);
	assert_true(device_is_free());
	assert_int_equal(count_text(run.out.text, "[signal 15]"), 1);
}

static void kill_follows_for_those_that_stay_and_keep_forking(void **state)
{
	struct command run;

	write_file(scratch_path("hydra"),
		   "trap '' TERM; touch told; while :; do setsid sleep 600 & sleep 0.01; done\n");
	command_start(&run, KILLING("0.2", "sh", "-c", "sh hydra & " UNTIL_TOLD), NULL);
	assert_int_equal(command_wait(&run), 0);
	/* Every one of them had this open. */
	command_expect_end(&run);
	assert_true(device_is_free());
	command_finish(&run);
}

static void killing_run_ends_the_job(void **state)
{
	for (int group = 0; group < 2; group++) {
		struct command run;
		pid_t daemon;

		command_start(&run, KILLING("0.1", "sh", "-c", DAEMON "wait"), NULL);
		daemon = expect_witness(&run);
		kill(group ? -run.pid : run.pid, SIGKILL);
		await_free_device();
		assert_true(is_gone(daemon));
		command_finish(&run);
	}
}

static void so_does_the_end_of_its_starter_even_if_it_is_stopped(void **state)
{
	static const char script[] = "trap '' HUP; exec 3<&0; gpulock run -d a --orphans=kill "
				     "--kill-after 0.1 witness <&3 & wait";

	for (int stopped = 0; stopped < 2; stopped++) {
		struct command starter;
		pid_t command;

		command_start(&starter, SHELL(script), NULL);
		command = expect_witness(&starter);
		if (stopped)
			kill(parent_of(parent_of(command)), SIGSTOP);
		kill(starter.pid, SIGKILL);
		await_free_device();
		assert_true(is_gone(command));
		kill(-starter.pid, SIGCONT);
		command_finish(&starter);
	}
}

static void a_waiter_whose_starter_is_gone_leaves(void **state)
{
	struct command holder, starter;

	start_witness(&holder);
	command_start(&starter, SHELL("gpulock run -d a --orphans=kill echo ran & wait"), NULL);
	await(count_lock_files(".ticket"));
	kill(starter.pid, SIGKILL);
	command_expect_end(&starter);
	assert_contains(starter.err.text, "nothing was run");
	assert_int_equal(count_lock_files(".ticket"), 0);
	command_finish(&starter);
	assert_finishes(&holder, 0);
}

static void outlive_thread(void)
{
	require(!prctl(PR_SET_PDEATHSIG, 0));
}

static void *start_from_thread(void *run)
{
	command_start(run, KILLING("0", "witness"), outlive_thread);
	expect_witness(run);
	return NULL;
}

static void the_end_of_a_starting_thread_is_not_the_starters(void **state)
{
	struct command run;
	pthread_t thread;

	require(!pthread_create(&thread, NULL, start_from_thread, &run) &&
		!pthread_join(thread, NULL));
	assert_int_equal(count_signal(&run, run.pid, SIGTERM), 0);
	assert_finishes(&run, 0);
}

/* The witnesses share the job's group and are the wrapper's own children, from before its exec. */
static void nobody_else_is_signalled(void **state)
{
	static const char script[] =
		"exec 3<&0; witness <&3 & witness <&3 & exec gpulock run -d a --orphans=kill "
		"--kill-after 0 "
		"sh -c 'echo [$$ ready]; " UNTIL_TOLD "kill -KILL $PPID; exec sleep 600' ";
	struct command run;

	command_start(&run, SHELL(script), NULL);
	for (int i = 0; i < 3; i++)
		expect_witness(&run);
	tell();
	command_expect_error(&run, "keeper was killed");
	kill(run.pid, SIGTERM);
	assert_int_equal(command_wait(&run), KILLED_BY(SIGTERM));
	kill(-run.pid, SIGUSR1);
	expect_signal(&run, SIGUSR1);
	expect_signal(&run, SIGUSR1);
	assert_int_equal(count_text(run.out.text, "[signal"), 2);
	command_finish(&run);
}

static void reuse_a_pid(void)
{
	struct command run;
	pid_t daemon, heir;
	char text[16];

	command_start(&run, KILLING("1", "sh", "-c", DAEMON DAEMON UNTIL_TOLD), NULL);
	daemon = expect_witness(&run);
	expect_witness(&run);
	tell();
	expect_signal(&run, SIGTERM);
	kill(daemon, SIGKILL);
	await(is_gone(daemon));
	snprintf(text, sizeof(text), "%d", daemon - 1);
	write_file("/proc/sys/kernel/ns_last_pid", text);
	heir = start_sleeper();
	require(heir == daemon && command_wait(&run) == 0 && !waitpid(heir, NULL, WNOHANG));
}

static void nor_is_one_that_gets_an_orphans_pid(void **state)
{
	pid_t pid;

	need_containers();
	if (access("/proc/sys/kernel/ns_last_pid", W_OK))
		skip_because("cannot choose a PID here");
	pid = sandbox_fork();
	if (!pid) {
		pid = fork_container();
		if (!pid)
			reuse_a_pid();
		_exit(pid && sandbox_wait(pid));
	}
	assert_int_equal(sandbox_wait(pid), 0);
}

static void the_time_limit_counts_from_the_grant(void **state)
{
	struct command holder, run;
	long long since, ends;
	int64_t released;

	start_witness(&holder);
	assert_runs(&run, GPULOCK("status", "--json"), 0);
	assert_contains(run.out.text, "\"ends\": null");
	command_start(&run,
		      RUN("-d", "a", "-t", "0.5", "--kill-after", "0.1", "sh", "-c", DAEMON "wait"),
		      NULL);
	command_expect_error(&run, "waiting");
	released = gpulock_clock_now();
	assert_finishes(&holder, 0);
	assert_int_equal(command_wait(&run), 124);
	assert_true(gpulock_clock_now() - released >= 500 * MILLISECOND);
	command_expect_end(&run);
	assert_contains(run.err.text, "time limit of 0.5s");
	assert_true(device_is_free());
	command_finish(&run);

	assert_runs(&run, RUN("-t", "1:00:00", "sh", "-c", "gpulock status --json; exit 7"), 7);
	since = atoll(strstr(run.out.text, "\"since\": ") + strlen("\"since\": "));
	ends = atoll(strstr(run.out.text, "\"ends\": ") + strlen("\"ends\": "));
	assert_int_equal(ends - since, 3600);
}

/* The job does each of these to itself, so that it comes before the limit. */
static void the_limit_holds_whatever_is_stopped_or_killed(void **state)
{
	static const char *const mishaps[] = {
		"kill -STOP 0",
		"kill -STOP $PPID",
		"kill -KILL $PPID",
		"kill -KILL $PPID; kill -STOP $$",
		"kill -KILL $(cut -d' ' -f4 /proc/$PPID/stat)",
	};

	for (size_t i = 0; i < COUNT_OF(mishaps); i++) {
		struct command run;
		char script[256];

		snprintf(script, sizeof(script),
			 "trap '' TERM; setsid sleep 600 & %s; exec sleep 600", mishaps[i]);
		command_start(
			&run,
			RUN("-d", "a", "-t", "0.5", "--kill-after", "0.1", "sh", "-c", script),
			NULL);
		command_expect_end(&run);
		await_free_device();
		assert_true(command_finish(&run) == 124 || i == COUNT_OF(mishaps) - 1);
	}
}

static void a_nested_job_gets_term_once(void **state)
{
	struct command run;
	pid_t inner;

	command_start(&run,
		      KILLING("1h", "sh", "-c", "exec 3<&0; gpulock run witness <&3 & " UNTIL_TOLD),
		      NULL);
	inner = parent_of(parent_of(expect_witness(&run)));
	tell();
	expect_signal(&run, SIGTERM);
	assert_int_equal(count_signal(&run, inner, SIGTERM), 1);
	assert_finishes(&run, 0);
}

static void a_nested_job_with_its_own_rule_gets_term_once(void **state)
{
	struct command run;
	pid_t shell, inner;

	/* Its starter stays, or that would be a second reason to end it, at the same moment. */
	command_start(&run,
		      KILLING("1h", "sh", "-c",
			      "exec 3<&0; (trap : TERM; gpulock run --orphans=kill --kill-after 1h "
			      "sh -c '" DAEMON "wait'; :) <&3 & " UNTIL_TOLD),
		      NULL);
	shell = parent_of(expect_witness(&run));
	inner = parent_of(parent_of(shell));
	tell();
	expect_signal(&run, SIGTERM);
	await(is_gone(shell));
	assert_int_equal(count_signal(&run, inner, SIGTERM), 1);
	assert_finishes(&run, 0);
}

static void the_limit_holds_if_the_keeper_of_a_stopped_job_is_killed(void **state)
{
	struct command run;
	pid_t command;

	command_start(&run,
		      RUN("-d", "a", "-t", "2", "--kill-after", "0", "sh", "-c",
			  "echo $$; kill -STOP $$; sleep 600"),
		      NULL);
	command_expect(&run, "\n");
	command = atoi(run.out.text);
	await_stopped(run.pid, true);
	kill(parent_of(command), SIGKILL);
	assert_finishes(&run, 124);
}

static void after_a_take_over_only_earlier_children_are_spared(void **state)
{
	struct command run;
	pid_t stranger, daemon;

	command_start(&run,
		      SHELL("sleep 600 & echo $!; exec gpulock run -d a --orphans=kill "
			    "--kill-after 0 sh -c '"
			    "exec 3<&0; (setsid witness <&3 &); " UNTIL_TOLD "'"),
		      NULL);
	daemon = expect_witness(&run);
	stranger = atoi(run.out.text);
	kill(parent_of(stamped_pid()), SIGKILL);
	command_expect_error(&run, "keeper was killed");
	tell();
	assert_int_equal(command_wait(&run), 0);
	assert_true(is_gone(daemon) && !is_gone(stranger));
	kill(stranger, SIGKILL);
	command_finish(&run);
}

static void the_limit_reaches_descendants_under_an_outer_proc(void **state)
{
	struct command run;

	need_containers();
	assert_runs(&run,
		    ARGV("unshare", "-pf", "gpulock", "run", "-t", "0.2", "sh", "-c",
			 "sleep 600 & wait"),
		    124);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(wait_holds_the_lock_for_every_descendant),
		wrapper_test(kill_sends_term_and_frees_the_card_only_at_the_end),
		wrapper_test(kill_follows_for_those_that_stay_and_keep_forking),
		wrapper_test(killing_run_ends_the_job),
		wrapper_test(so_does_the_end_of_its_starter_even_if_it_is_stopped),
		wrapper_test(a_waiter_whose_starter_is_gone_leaves),
		wrapper_test(the_end_of_a_starting_thread_is_not_the_starters),
		wrapper_test(nobody_else_is_signalled),
		wrapper_test(nor_is_one_that_gets_an_orphans_pid),
		wrapper_test(the_time_limit_counts_from_the_grant),
		wrapper_test(the_limit_holds_whatever_is_stopped_or_killed),
		wrapper_test(a_nested_job_gets_term_once),
		wrapper_test(a_nested_job_with_its_own_rule_gets_term_once),
		wrapper_test(the_limit_holds_if_the_keeper_of_a_stopped_job_is_killed),
		wrapper_test(after_a_take_over_only_earlier_children_are_spared),
		wrapper_test(the_limit_reaches_descendants_under_an_outer_proc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
