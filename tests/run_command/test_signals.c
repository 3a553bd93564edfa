// SPDX-License-Identifier: MIT
/* Signals sent to the process that the user started, and stops of the command. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/procfs.h"
#include "run_command/common.h"
#include "support/actor.h"

static void each_signal_arrives_once(void **state)
{
	const int numbers[] = { SIGHUP,	 SIGINT,  SIGQUIT, SIGABRT,  SIGUSR1, SIGUSR2,
				SIGPIPE, SIGALRM, SIGTERM, SIGWINCH, SIGRTMIN };
	struct command holder;

	(void)state;
	start_witness(&holder);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		kill(holder.pid, numbers[i]);
		assert_int_equal(count_signal(&holder, holder.pid, numbers[i]), 1);
	}
	assert_finishes(&holder, 0);
}

static void so_does_one_for_the_whole_group(void **state)
{
	const int numbers[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGWINCH, SIGRTMIN };
	struct command holder;

	start_witness(&holder);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		/* Held back, so that a second copy could not merge with the first. */
		kill(holder.pid, SIGSTOP);
		await_stopped(holder.pid, true);
		kill(-holder.pid, numbers[i]);
		expect_signal(&holder, numbers[i]);
		kill(holder.pid, SIGCONT);
		assert_int_equal(count_signal(&holder, holder.pid, numbers[i]), 1);
		/* Nor is the next one lost. */
		kill(holder.pid, numbers[i]);
		assert_int_equal(count_signal(&holder, holder.pid, numbers[i]), 2);
	}
	for (int round = 2; round < 100; round++) {
		kill(round % 3 ? -holder.pid : holder.pid, SIGINT);
		assert_int_equal(count_signal(&holder, holder.pid, SIGINT), round + 1);
	}
	assert_finishes(&holder, 0);
}

/* As under `unshare -pf` or bubblewrap. There the group's number is 0. */
static void even_if_the_groups_leader_is_in_another_namespace(void **state)
{
	struct command holder;
	char children[32] = "", path[64];
	pid_t wrapper;

	(void)state;
	need_containers();
	command_start(
		&holder,
		ARGV("unshare", "-pf", "--mount-proc", "gpulock", "run", "-d", "a", "witness"),
		NULL);
	expect_witness(&holder);
	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", holder.pid, holder.pid);
	assert_true(gpulock_read_file(AT_FDCWD, path, children, sizeof(children)) > 0);
	wrapper = atoi(children);
	kill(wrapper, SIGTERM);
	assert_int_equal(count_signal(&holder, wrapper, SIGTERM), 1);
	kill(-holder.pid, SIGWINCH);
	assert_int_equal(count_signal(&holder, wrapper, SIGWINCH), 1);
	assert_finishes(&holder, 0);
}

static void even_after_a_stop_or_outside_the_group(void **state)
{
	struct command holder;
	pid_t command = start_witness(&holder);

	kill(-holder.pid, SIGSTOP);
	await_stopped(command, true);
	kill(holder.pid, SIGCONT);
	await_stopped(command, false);
	kill(-holder.pid, SIGINT);
	assert_int_equal(count_signal(&holder, holder.pid, SIGINT), 1);
	assert_finishes(&holder, 0);

	command_start(&holder, RUN("-d", "a", "setsid", "witness"), NULL);
	expect_witness(&holder);
	kill(-holder.pid, SIGINT);
	assert_int_equal(count_signal(&holder, holder.pid, SIGINT), 1);
	assert_finishes(&holder, 0);
}

/* As `pkill -f 'gpulock run'` does it: every process of ours, and not the command. */
static void a_signal_by_name_is_not_lost(void **state)
{
	struct command holder;
	pid_t command = start_witness(&holder), keeper = parent_of(command),
	      sentry = sentry_of(command);

	require(!kill(keeper, SIGTERM) && !kill(sentry, SIGTERM) && !kill(holder.pid, SIGTERM));
	assert_int_equal(count_signal(&holder, holder.pid, SIGTERM), 1);
	kill(sentry, SIGKILL);
	kill(holder.pid, SIGHUP);
	assert_int_equal(count_signal(&holder, holder.pid, SIGHUP), 1);
	assert_finishes(&holder, 0);
}

static void the_lock_is_held_while_the_command_cleans_up(void **state)
{
	struct command holder, next;

	(void)state;
	start_witness(&holder);
	command_start(&next, RUN("-d", "a", "test", "-e", "clean"), NULL);
	await_queued(next.pid);
	kill(holder.pid, SIGTERM);
	expect_signal(&holder, SIGTERM);
	kill(holder.pid, SIGHUP);
	expect_signal(&holder, SIGHUP);
	assert_false(device_is_free());
	write_file(scratch_path("clean"), "");
	assert_finishes(&holder, 0);
	assert_finishes(&next, 0);
}

static void a_command_that_dies_of_it_takes_the_wrapper_along(void **state)
{
	struct command run;

	(void)state;
	command_start(&run, RUN_SHELL("echo started; exec cat"), NULL);
	command_expect(&run, "started");
	kill(run.pid, SIGTERM);
	assert_int_equal(command_wait(&run), KILLED_BY(SIGTERM));
	assert_true(device_is_free());
	command_finish(&run);
}

static void no_signal_is_lost_during_the_start(void **state)
{
	(void)state;
	for (useconds_t delay = 0; delay < 3000; delay += 50) {
		struct command run;

		command_start(&run, RUN("-d", "a", "cat"), NULL);
		/* The child has the suite's signal handling until it leads a group. */
		while (getpgid(run.pid) != run.pid)
			usleep(10);
		usleep(delay);
		kill(run.pid, SIGTERM);
		assert_int_equal(command_wait(&run), KILLED_BY(SIGTERM));
		assert_true(device_is_free());
		command_finish(&run);
	}
}

static void ignore_hangup(void)
{
	signal(SIGHUP, SIG_IGN);
}

static void what_was_ignored_on_entry_stays_ignored(void **state)
{
	struct command holder, run;

	(void)state;
	start_witness(&holder);
	command_start(&run, RUN("-d", "a", "witness"), ignore_hangup);
	await_queued(run.pid);
	kill(run.pid, SIGHUP);
	assert_finishes(&holder, 0);
	expect_witness(&run);
	kill(run.pid, SIGHUP);
	assert_int_equal(count_signal(&run, run.pid, SIGHUP), 0);
	assert_finishes(&run, 0);
}

static void set_alarm(void)
{
	ualarm(200000, 200000);
}

static void an_inherited_alarm_still_ends_the_command(void **state)
{
	struct command run;

	(void)state;
	command_start(&run, RUN("cat"), set_alarm);
	assert_int_equal(command_wait(&run), KILLED_BY(SIGALRM));
	command_expect_end(&run);
	command_finish(&run);
}

static int stop_signal_of(pid_t child)
{
	int status;

	await_stopped(child, true);
	require(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	return WSTOPSIG(status);
}

static void the_wrapper_stops_and_goes_on_with_the_command(void **state)
{
	static const int stops[] = { SIGTSTP, SIGSTOP, SIGTTIN };
	struct command holder;
	pid_t command = start_witness(&holder);
	const pid_t targets[] = { command, holder.pid, -holder.pid };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(stops); i++) {
		for (size_t j = 0; j < COUNT_OF(targets); j++) {
			kill(command, stops[i]);
			assert_int_equal(stop_signal_of(holder.pid), stops[i]);
			kill(targets[j], SIGCONT);
			count_signal(&holder, holder.pid, 0);
		}
	}
	kill(holder.pid, SIGTSTP);
	assert_int_equal(stop_signal_of(holder.pid), SIGTSTP);
	await_stopped(command, true);
	assert_false(device_is_free());
	kill(command, SIGKILL);
	assert_finishes(&holder, KILLED_BY(SIGKILL));
}

/* A SIGSTOP wipes out a pending SIGCONT, so a keeper that is late must not send one. */
static void a_quick_continue_for_the_wrapper_is_not_lost(void **state)
{
	struct command holder;
	pid_t command = start_witness(&holder), keeper = parent_of(command);
	struct proc_stat stat;

	kill(keeper, SIGSTOP);
	await_stopped(keeper, true);
	kill(-holder.pid, SIGSTOP);
	await_stopped(command, true);
	await_stopped(holder.pid, true);
	/* Held back, as on a busy machine. */
	require(!ptrace(PTRACE_SEIZE, holder.pid, NULL, NULL));
	require(waitpid(holder.pid, NULL, 0) == holder.pid);
	kill(holder.pid, SIGCONT);
	kill(keeper, SIGCONT);
	await(!gpulock_proc_stat(keeper, &stat) && stat.state == 'S');
	require(!ptrace(PTRACE_DETACH, holder.pid, NULL, NULL));
	await_stopped(command, false);
	assert_finishes(&holder, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(each_signal_arrives_once),
		wrapper_test(so_does_one_for_the_whole_group),
		wrapper_test(even_if_the_groups_leader_is_in_another_namespace),
		wrapper_test(even_after_a_stop_or_outside_the_group),
		wrapper_test(a_signal_by_name_is_not_lost),
		wrapper_test(the_lock_is_held_while_the_command_cleans_up),
		wrapper_test(a_command_that_dies_of_it_takes_the_wrapper_along),
		wrapper_test(no_signal_is_lost_during_the_start),
		wrapper_test(what_was_ignored_on_entry_stays_ignored),
		wrapper_test(an_inherited_alarm_still_ends_the_command),
		wrapper_test(the_wrapper_stops_and_goes_on_with_the_command),
		wrapper_test(a_quick_continue_for_the_wrapper_is_not_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
