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

	/* Its starter's end is a second reason to end it, at the same moment. */
	command_start(&run,
		      KILLING("1h", "sh", "-c",
			      "exec 3<&0; (gpulock run --orphans=kill --kill-after 1h "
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

/* The witness's child and grandchild are witnesses too. */
#define THREE_DEEP "exec 3<&0; sh -c 'witness <&3 & exec witness' <&3 & exec witness"

static int terms_of(struct command *run, pid_t witness)
{
	/* Lower numbers are delivered first. */
	require(!kill(witness, SIGRTMIN + 1));
	expect_signal(run, SIGRTMIN + 1);
	return count_text(run->out.text, "[signal 15]");
}

static void each_process_gets_term_once_its_parent_is_gone(void **state)
{
	void (*const kernels[])(void) = { NULL, without_pidfds };

	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		struct command run;
		pid_t line[3] = { 0 };

		command_start(&run, KILLING("1h", "sh", "-c", THREE_DEEP), kernels[i]);
		for (int count = 0; count < 3; count++) {
			pid_t pid = expect_witness(&run), top = stamped_pid();

			line[pid == top ? 0 : parent_of(pid) == top ? 1 : 2] = pid;
		}
		kill(run.pid, SIGKILL);
		expect_signal(&run, SIGTERM);
		assert_int_equal(terms_of(&run, line[1]), 1);
		assert_int_equal(terms_of(&run, line[2]), 1);
		/* No SIGCHLD tells the keeper of this. */
		kill(line[1], SIGKILL);
		expect_signal(&run, SIGCHLD);
		await(terms_of(&run, line[2]) == 2);
		assert_int_equal(terms_of(&run, line[0]), 2);
		assert_false(device_is_free());
		command_finish(&run);
		await_free_device();
	}
}

/* Like a trainer that needs its data loader in order to save, under a launcher that passes TERM on.
 */
static void a_job_can_save_at_its_limit(void **state)
{
	struct command run;

	write_file(scratch_path("trainer"), "sleep 600 & loader=$!\n"
					    "trap 'trap exit TERM; sleep 0.3; kill $loader; wait "
					    "$loader; echo saved $?; exit' TERM\n"
					    "touch told; wait\n");
	command_start(&run,
		      RUN("-t", "2", "--kill-after", "1h", "sh", "-c",
			  "sh trainer & trap 'kill $!; wait' TERM; wait"),
		      NULL);
	assert_int_equal(command_wait(&run), 124);
	command_expect_end(&run);
	/* A machine that stalls can leave the trainer no time to set its trap. */
	if (!access(scratch_path("told"), F_OK))
		assert_contains(run.out.text, "saved 143");
	command_finish(&run);
}

static void a_job_may_have_more_processes_than_we_have_descriptors(void **state)
{
	struct command run;

	command_start(&run, KILLING("1h", "sh", "-c", CROWD), with_few_files);
	for (int i = 0; i < 60; i++)
		command_expect(&run, "up\n");
	kill(run.pid, SIGKILL);
	command_expect_end(&run);
	assert_int_equal(count_text(run.out.text, "term\n"), 60);
	command_finish(&run);
}

static void block_warning(void)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static void the_warning_goes_to_the_command_alone(void **state)
{
	static const char *const warnings[] = { "USR1@59m59.8s", " SigUsr1 @ 3599.8", "10@3599.8",
						"B:usr1@3599.8" };

	for (size_t i = 0; i < COUNT_OF(warnings); i++) {
		int64_t start = gpulock_clock_now();
		struct command run;

		command_start(&run,
			      RUN("-t", "1h", "--signal", warnings[i], "bash", "-c",
				  DAEMON "exec witness"),
			      block_warning);
		expect_signal(&run, SIGUSR1);
		assert_true(gpulock_clock_now() - start >= 200 * MILLISECOND);
		command_close_input(&run);
		command_expect_end(&run);
		assert_int_equal(count_text(run.out.text, "[signal 10]"), 1);
		assert_finishes(&run, 0);
	}
}

static void a_terminated_launcher_takes_its_children(void **state)
{
	for (int whole_group = 0; whole_group < 2; whole_group++) {
		struct command run;
		pid_t child;

		command_start(&run,
			      RUN("-d", "a", "--kill-after", "1h", "sh", "-c",
				  "exec 3<&0; (witness <&3; :) & wait"),
			      NULL);
		child = expect_witness(&run);
		kill(whole_group ? -run.pid : run.pid, SIGTERM);
		expect_signal(&run, SIGTERM);
		/* The keeper names it, and then sends what is due, before it passes on a signal. */
		await(stamped_pid() == child);
		assert_int_equal(terms_of(&run, child), 1);
		assert_false(device_is_free());
		assert_finishes(&run, KILLED_BY(SIGTERM));
		assert_int_equal(count_text(run.out.text, "[signal 15]"), 1);
		assert_true(is_gone(child) && device_is_free());
	}
}

static void but_not_its_daemons_nor_those_under_nohup(void **state)
{
	struct command run;
	int alive = 0;
	pid_t pids[3];

	command_start(&run,
		      RUN("--name", "x", "--kill-after", "0.1", "sh", "-c",
			  DAEMON "nohup witness <&3 & witness <&3 & wait"),
		      NULL);
	for (size_t i = 0; i < COUNT_OF(pids); i++)
		pids[i] = expect_witness(&run);
	kill(run.pid, SIGTERM);
	assert_int_equal(command_wait(&run), KILLED_BY(SIGTERM));
	for (size_t i = 0; i < COUNT_OF(pids); i++)
		alive += !is_gone(pids[i]);
	assert_int_equal(alive, 2);
	command_finish(&run);
	assert_contains(run.err.text, "left running without the lock");
}

static void a_hangup_takes_no_children(void **state)
{
	struct command run;
	pid_t child;

	command_start(&run,
		      RUN("--name", "x", "--kill-after", "0", "sh", "-c",
			  "exec 3<&0; witness <&3 & wait"),
		      NULL);
	child = expect_witness(&run);
	kill(run.pid, SIGHUP);
	assert_int_equal(command_wait(&run), KILLED_BY(SIGHUP));
	assert_int_equal(terms_of(&run, child), 0);
	command_finish(&run);
}

/* The trainer prints only once its shell is gone, and its readers have been looked at again. */
static void a_job_can_save_through_a_pipeline(void **state)
{
	struct command run;

	write_file(scratch_path("train"), "trap 'sleep 0.3; echo saving; echo saved; exit' TERM\n"
					  "echo ready; until [ -s log ]; do sleep 0.01; done\n"
					  "touch told; while :; do sleep 0.01; done\n");
	command_start(&run, KILLING("1h", "sh", "-c", "sh train | cat | tee log & " UNTIL_TOLD),
		      NULL);
	assert_int_equal(command_wait(&run), 0);
	assert_string_equal(read_file(scratch_path("log")), "ready\nsaving\nsaved\n");
}

static void a_reader_can_finish_after_its_writer(void **state)
{
	struct command run;

	write_file(scratch_path("train"), "trap 'echo saved; exit' TERM\n"
					  "touch told; while :; do sleep 0.01; done\n");
	write_file(scratch_path("keep"), "read -r line; cat; sleep 0.2; echo $line >log\n");
	command_start(&run, KILLING("1h", "sh", "-c", "sh train | sh keep & " UNTIL_TOLD), NULL);
	assert_int_equal(command_wait(&run), 0);
	assert_string_equal(read_file(scratch_path("log")), "saved\n");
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
		wrapper_test(each_process_gets_term_once_its_parent_is_gone),
		wrapper_test(a_job_can_save_at_its_limit),
		wrapper_test(a_job_can_save_through_a_pipeline),
		wrapper_test(a_reader_can_finish_after_its_writer),
		wrapper_test(a_job_may_have_more_processes_than_we_have_descriptors),
		wrapper_test(the_warning_goes_to_the_command_alone),
		wrapper_test(a_terminated_launcher_takes_its_children),
		wrapper_test(but_not_its_daemons_nor_those_under_nohup),
		wrapper_test(a_hangup_takes_no_children),

	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
