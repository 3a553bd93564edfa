// SPDX-License-Identifier: MIT
/* The lock lasts as long as the job uses the GPU, whichever process goes first. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/listing.h"
#include "run_command/common.h"
#include "support/actor.h"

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

/* As before Linux 5.9. */
static void pass_descriptors_without_close_range(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close_range, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(filter), filter };

	pass_descriptors();
	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void the_keeper_has_only_the_lock_open(void **state)
{
	void (*const preparations[])(void) = { pass_descriptors,
					       pass_descriptors_without_close_range };

	for (size_t i = 0; i < COUNT_OF(preparations); i++) {
		struct listing open_files;
		struct command holder;
		pid_t keeper;
		int count;

		command_start(&holder, RUN("-d", "a", "witness"), preparations[i]);
		keeper = parent_of(expect_witness(&holder));
		/* The keeper passes on no signal until it has closed them. */
		assert_int_equal(count_signal(&holder, holder.pid, SIGTERM), 0);
		require(!gpulock_listing_open(&open_files, AT_FDCWD, "/proc/%d/fd", keeper));
		for (count = 0; gpulock_listing_next(&open_files); count++) {
			char target[PATH_MAX] = "";

			require(readlinkat(open_files.fd, open_files.name, target, PATH_MAX - 1) >
				0);
			assert_contains(target, "/locks");
		}
		gpulock_listing_close(&open_files);
		/* The directory, the file and the bell. */
		assert_int_equal(count, 3);
		assert_finishes(&holder, 0);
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
