// SPDX-License-Identifier: MIT
/* The lock lasts as long as the job uses the GPU, whichever process goes first. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "run_command/common.h"
#include "support/actor.h"
#include "support/locks.h"

/* A background job's stdin is /dev/null unless it is redirected. */
#define WITH_INPUT "exec 3<&0; "
#define DAEMON "setsid witness <&3 "
#define WORKER DAEMON "4<dev/nvidia0 "
#define UNTIL_TOLD "read -r _ <told; "

static void start_script(struct command *run, const char *script, void (*prepare)(void))
{
	require(!mkfifo(scratch_path("told"), 0600));
	command_start(run, RUN_SHELL(script), prepare);
}

static void tell_script(void)
{
	write_file(scratch_path("told"), "\n");
}

static void killing_the_wrapper_leaves_it_held(void **state)
{
	struct command holder;
	pid_t command = start_witness(&holder);

	(void)state;
	kill(holder.pid, SIGKILL);
	assert_int_equal(command_wait(&holder), KILLED_BY(SIGKILL));
	assert_false(device_is_free());
	assert_int_equal(stamped_pid(), command);
	command_send(&holder, "still here\n");
	command_expect(&holder, "[read still here]");
	command_finish(&holder);
	await_free_device();
}

static void killing_the_whole_group_frees_it(void **state)
{
	struct command holder;
	pid_t keeper = parent_of(start_witness(&holder));

	(void)state;
	kill(-holder.pid, SIGKILL);
	await_end(keeper);
	assert_true(device_is_free());
	assert_finishes(&holder, KILLED_BY(SIGKILL));
}

static void the_keeper_shrugs_off_signals_and_pins_nothing(void **state)
{
	struct command holder;
	char path[32], folder[8] = "";
	pid_t keeper = parent_of(start_witness(&holder));

	(void)state;
	assert_int_equal(getsid(keeper), keeper);
	kill(keeper, SIGTERM);
	kill(keeper, SIGRTMIN);
	assert_int_equal(count_signal(&holder, holder.pid, SIGTERM), 0);
	snprintf(path, sizeof(path), "/proc/%d/cwd", keeper);
	require(readlink(path, folder, sizeof(folder) - 1) > 0);
	assert_string_equal(folder, "/");
	assert_finishes(&holder, 0);
	assert_string_equal(holder.err.text, "");
}

static void pass_descriptors(void)
{
	require(dup2(STDOUT_FILENO, 4) == 4 && dup2(STDOUT_FILENO, 900) == 900);
}

static void the_keeper_has_only_the_lock_open(void **state)
{
	struct command holder;
	pid_t command;

	command_start(&holder, RUN("-d", "a", "witness"), pass_descriptors);
	command = expect_witness(&holder);
	/* No signal is passed on until both have closed the rest. */
	assert_int_equal(count_signal(&holder, holder.pid, SIGTERM), 0);
	/* The directory, the file, the bell, and the socket between the two. */
	assert_int_equal(count_descriptors(parent_of(command)), 4);
	assert_int_equal(count_descriptors(sentry_of(command)), 1);
	assert_finishes(&holder, 0);
}

static void expect_held_until_end_of(pid_t command)
{
	const struct role in_container = { .container = true };

	assert_int_equal(actor_result(actor_start(&in_container, "device=a wait=0")), -EBUSY);
	delete_lock_files();
	assert_int_equal(actor_result(actor_start(&in_container, "device=a wait=0")), -EBUSY);
	assert_false(device_is_free());
	kill(command, SIGKILL);
	await_free_device();
}

static void the_command_alone_keeps_it_held(void **state)
{
	struct command holder;
	pid_t command;

	need_containers();
	/* A script may do as it likes with the low numbers. */
	command_start(&holder, RUN_SHELL("exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&- witness"), NULL);
	command = expect_witness(&holder);
	kill_all_but(command);
	expect_held_until_end_of(command);
	command_finish(&holder);
}

static void so_does_the_wrapper_if_the_command_closes_everything(void **state)
{
	struct command holder;
	pid_t command;

	need_containers();
	command_start(
		&holder,
		RUN("-d", "a", "bash", "-c", "exec 128>&- 129>&-; ls -l /proc/$$/fd; exec witness"),
		NULL);
	command = expect_witness(&holder);
	assert_null(strstr(holder.out.text, "/locks"));
	kill(holder.pid, SIGSTOP);
	kill_keeper_of(command);
	expect_held_until_end_of(command);
	assert_finishes(&holder, KILLED_BY(SIGKILL));
}

/* Neither a daemon's descriptors nor a stopped wrapper's may keep the bell from ringing. */
static void a_release_reaches_every_copy(void **state)
{
	for (int killed = 0; killed < 2; killed++) {
		struct pollfd bell = { 0 };
		struct command run;
		pid_t daemon;

		unlink(scratch_path("told"));
		require(!mkfifo(scratch_path("told"), 0600));
		command_start(&run,
			      RUN("--name", "x", "sh", "-c", WITH_INPUT DAEMON "& " UNTIL_TOLD),
			      NULL);
		daemon = expect_witness(&run);
		if (killed) {
			kill_keeper_of(parent_of(daemon));
			command_expect_error(&run, "keeper was killed");
		} else {
			kill(run.pid, SIGSTOP);
			await_stopped(run.pid, true);
		}
		bell.fd = open(lock_path("@x.0.fifo"), O_RDONLY | O_NONBLOCK);
		/* Someone has it open. */
		require(read(bell.fd, &(char){ 0 }, 1) < 0 && errno == EAGAIN);
		tell_script();
		require(poll(&bell, 1, PATIENCE_MS) == 1 && !close(bell.fd));
		assert_int_equal(try_words("name=x wait=0"), 0);
		command_send(&run, "still here\n");
		command_expect(&run, "[read still here]");
		kill(run.pid, SIGCONT);
		assert_finishes(&run, 0);
	}
}

static void a_stopped_wrapper_goes_on_with_a_job_that_has_no_keeper(void **state)
{
	for (int i = 0; i < 4; i++) {
		bool whole_group = i & 1, killed_first = i & 2;
		struct command run;
		pid_t command = start_witness(&run), sentry = sentry_of(command);

		if (killed_first) {
			kill_keeper_of(command);
			await(getsid(sentry) == sentry);
		}
		kill(whole_group ? -run.pid : command, SIGSTOP);
		await_stopped(command, true);
		await_stopped(run.pid, true);
		if (!killed_first)
			kill_keeper_of(command);
		kill(command, SIGCONT);
		assert_finishes(&run, 0);
		assert_true(device_is_free());
	}
}

static void the_wrapper_takes_over_from_a_killed_keeper(void **state)
{
	struct command holder;
	pid_t command;

	(void)state;
	command_start(&holder, RUN_SHELL("echo [$$ ready]; read -r status; exit $status"), NULL);
	command = expect_witness(&holder);
	kill_keeper_of(command);
	command_expect_error(&holder, "keeper was killed");
	assert_false(device_is_free());
	kill(holder.pid, SIGTSTP);
	await_stopped(command, true);
	await_stopped(holder.pid, true);
	kill(holder.pid, SIGCONT);
	command_send(&holder, "7\n");
	assert_finishes(&holder, 7);
	assert_true(device_is_free());
	assert_runs(&holder, GPULOCK("history", "--json"), 0);
	assert_contains(holder.out.text, "\"exit\": 7");
}

static void a_daemon_does_not_keep_it(void **state)
{
	struct command run;

	(void)state;
	/* It has a child that it never reaps. */
	start_script(&run, WITH_INPUT "(true & exec " DAEMON ") & " UNTIL_TOLD, NULL);
	expect_witness(&run);
	tell_script();
	assert_int_equal(command_wait(&run), 0);
	assert_true(device_is_free());
	command_send(&run, "still here\n");
	command_expect(&run, "[read still here]");
	assert_finishes(&run, 0);
	assert_contains(run.err.text, "(witness); use --orphans=");
	assert_int_equal(count_text(run.err.text, "\n"), 1);
}

static void workers_keep_it_until_the_last_has_ended(void **state)
{
	struct command run;
	pid_t workers[2], first, second;

	(void)state;
	make_gpu_node();
	/* One is an orphan, and one the child of a process with no GPU open. */
	start_script(&run, WITH_INPUT WORKER "& (" WORKER "& wait) & " UNTIL_TOLD "exit 7", NULL);
	workers[0] = expect_witness(&run);
	workers[1] = expect_witness(&run);
	tell_script();
	assert_int_equal(command_wait(&run), 7);
	assert_contains(run.err.text, "with a GPU open");
	assert_false(device_is_free());
	first = stamped_pid();
	second = workers[first == workers[0]];
	assert_true(first == workers[0] || first == workers[1]);
	kill(first, SIGKILL);
	await(stamped_pid() == second);
	assert_false(device_is_free());
	kill(second, SIGKILL);
	await_free_device();
	command_finish(&run);
}

static void a_worker_that_closes_the_gpu_gives_it_up(void **state)
{
	struct command run;

	(void)state;
	make_gpu_node();
	start_script(&run, WITH_INPUT "exec 4<dev/nvidia0; (read -r _; exec witness 4<&-) <&3 &",
		     NULL);
	assert_int_equal(command_wait(&run), 0);
	assert_false(device_is_free());
	command_send(&run, "\n");
	expect_witness(&run);
	await_free_device();
	command_finish(&run);
}

static void only_its_own_workers_count_and_only_for_devices(void **state)
{
	struct command run, next;

	(void)state;
	make_gpu_node();
	command_start(&run, RUN("--name", "x", "sh", "-c", LEAVE_WORKER), NULL);
	assert_int_equal(command_wait(&run), 0);
	assert_runs(&next, RUN("-n", "--name", "x", "true"), 0);
	a_daemon_does_not_keep_it(state);
	command_finish(&run);
}

/* Returns as PID 1 of a new namespace, under a parent that passes on SIGTERM and the status. */
static void become_init(void)
{
	sigset_t awaited;
	int number, status;
	pid_t init;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGTERM);
	sigaddset(&awaited, SIGCHLD);
	sigprocmask(SIG_BLOCK, &awaited, NULL);
	init = fork_container();
	if (!init) {
		sigprocmask(SIG_UNBLOCK, &awaited, NULL);
		return;
	}
	while (!sigwait(&awaited, &number) && number == SIGTERM)
		kill(init, SIGTERM);
	status = sandbox_wait(init);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

static void as_pid_1_it_heeds_signals_while_waiting_and_after(void **state)
{
	struct command holder, waiter;

	(void)state;
	need_containers();
	command_start(&holder, RUN_SHELL("echo started; exec cat"), become_init);
	command_expect(&holder, "started");
	command_start(&waiter, RUN("-d", "a", "true"), become_init);
	command_expect_error(&waiter, "\n");
	kill(waiter.pid, SIGTERM);
	assert_finishes(&waiter, 128 + SIGTERM);
	kill(holder.pid, SIGTERM);
	assert_int_equal(command_wait(&holder), 128 + SIGTERM);
	assert_true(device_is_free());
	command_finish(&holder);
}

static void as_pid_1_it_ends_workers_before_the_lock(void **state)
{
	struct command run;

	(void)state;
	need_containers();
	make_gpu_node();
	start_script(&run, LEAVE_WORKER " exit 7", become_init);
	assert_int_equal(command_wait(&run), 7);
	assert_string_equal(run.err.text, "");
	/* Only an orderly release removes the file. */
	assert_int_equal(access(scratch_path("locks/a.lock"), F_OK), -1);
	command_finish(&run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(killing_the_wrapper_leaves_it_held),
		wrapper_test(killing_the_whole_group_frees_it),
		wrapper_test(the_keeper_shrugs_off_signals_and_pins_nothing),
		wrapper_test(the_keeper_has_only_the_lock_open),
		wrapper_test(the_command_alone_keeps_it_held),
		wrapper_test(so_does_the_wrapper_if_the_command_closes_everything),
		wrapper_test(a_release_reaches_every_copy),
		wrapper_test(a_stopped_wrapper_goes_on_with_a_job_that_has_no_keeper),
		wrapper_test(the_wrapper_takes_over_from_a_killed_keeper),
		wrapper_test(a_daemon_does_not_keep_it),
		wrapper_test(workers_keep_it_until_the_last_has_ended),
		wrapper_test(a_worker_that_closes_the_gpu_gives_it_up),
		wrapper_test(only_its_own_workers_count_and_only_for_devices),
		wrapper_test(as_pid_1_it_heeds_signals_while_waiting_and_after),
		wrapper_test(as_pid_1_it_ends_workers_before_the_lock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
