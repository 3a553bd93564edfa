// SPDX-License-Identifier: MIT
/*
 * `gpulock run`, with the wrapper, the keeper or the sentry killed or stopped at each system call.
 * The kernel's lock is never free while the command lives, and no process gets TERM twice. Once all
 * have ended the card is free, and they do end: most of the jobs never would by themselves. Under
 * --lazy the lock is held when a process comes back from the driver with the card.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "faults/trace.h"
#include "lock/mark.h"
#include "support/locks.h"
#include "support/machine.h"

#define SAMPLING 7

/* It notes each TERM and outlives it. Only the shell's own commands, so that it has no children. */
#define STUBBORN(name) "trap 'echo " name " >>terms' TERM; while :; do read -r _ <>silence; done"

static const struct scenario {
	const char *name, *option, *script;
	bool is_terminated; /* we send the wrapper TERM once the script has made the file "in" */
	bool is_lazy; /* on the doubles, which stay loaded, so it comes last */
	unsigned int thinning; /* of the sample, for one that takes long */
} scenarios[] = {
	{ .name = "plain", .option = "--orphans=gpu", .script = "exit 0" },
	{ .name = "wait", .option = "--orphans=wait", .script = "sleep 0.01 &" },
	{ .name = "kill", .option = "--orphans=kill", .script = "trap '' TERM; sleep 600 & kill -USR1 0" },
	{ .name = "time", .option = "--time=10ms", .script = "trap '' TERM; exec sleep 600" },
	{ .name = "top down", .option = "--time=50ms", .script = "(" STUBBORN("orphan") ") & exec sleep 600", .thinning = 4 },
	{ .name = "launcher", .option = "--time=2s", .script = "(: >in; " STUBBORN("child") ") & wait", .is_terminated = true, .thinning = 4 },
	{ .name = "cancel", .option = "--time=2s", .script = "(" STUBBORN("child") ") & \"$0\" cancel --mine >/dev/null; wait", .thinning = 8 },
	{ .name = "background", .option = "--time=0.5s", .script = "i=0; while [ $((i += 1)) -lt 3000000 ]; do :; done &", .thinning = 12 },
	{ .name = "lazy", .option = "--lazy", .script = "./cuda init >/dev/null; exit 0", .is_lazy = true, .thinning = 4 },
}, *scenario;

static void prepare(void)
{
	signal(SIGUSR1, SIG_IGN);
	/* LeakSanitizer would wait for ever at exit for its helper, if that was the one killed. */
	setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
	require(!chdir(scratch_path(".")) && freopen(scratch_path("errors"), "w", stderr));
}

static void execute(void)
{
	bool warns = !strncmp(scenario->option, "--time", strlen("--time"));

	execl(build_path("gpulock"), "gpulock", "run", "-d0", scenario->option,
	      warns ? "--signal=USR1@5ms" : "--spread",
	      scenario->thinning ? "--kill-after=30ms" : "--kill-after=1ms", "/bin/sh", "-c",
	      scenario->script, build_path("gpulock"), (char *)NULL);
}

static bool is_query(const struct call *call)
{
#ifdef SYS_readlink
	if (call->number == SYS_readlink)
		return true;
#endif
#ifdef SYS_newfstatat
	if (call->number == SYS_newfstatat)
		return true;
#endif
	return call->number == SYS_readlinkat || call->number == SYS_fstat ||
	       call->number == SYS_getpid;
}

static bool is_named(pid_t pid, const char *name)
{
	char path[32], text[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	gpulock_read_file(AT_FDCWD, path, text, sizeof(text));
	return strstr(text, name);
}

/* Reading /proc changes nothing, and takes as many calls as there are processes. */
static bool is_step(const struct call *call)
{
	char path[32], words[PATH_MAX] = "";

	if (call->number == SYS_openat || call->number == SYS_read || call->number == SYS_close ||
	    call->number == SYS_getdents64 || call->number == SYS_pidfd_open || is_query(call))
		return false;
	/* Of `cancel`, only the signals change anything. */
	snprintf(path, sizeof(path), "/proc/%d/cmdline", call->pid);
	if (gpulock_read_file(AT_FDCWD, path, words, sizeof(words) - 1) > 0 &&
	    !strcmp(strchr(words, '\0') + 1, "cancel"))
		return call->number == SYS_pidfd_send_signal;
	return is_named(call->pid, "gpulock") || is_named(call->pid, "lock-sentry");
}

/* By a mark, which holds in any PID namespace and without the lock file. */
static bool is_held(void)
{
	struct directory dir;
	bool held;

	require(!gpulock_directory_open(&dir, false));
	held = gpulock_mark_is_held(&dir, gpulock_hash(scenario->is_lazy ? GPU_ID(0) : "a")) > 0;
	gpulock_directory_close(&dir);
	return held && try_words("device=0 wait=0") == -EBUSY;
}

static void expect_held_for(const struct process *command, unsigned int step)
{
	if (command->pid && !scenario->is_lazy && !is_held() &&
	    gpulock_process_liveness(command) != PROCESS_GONE)
		give_up(__FILE__, __LINE__, "%s, step %u: the command runs without the lock",
			scenario->name, step);
}

/* Returns false if the run was over before that step. */
static bool run_with_fault(int number, unsigned int step)
{
	struct process command = { 0 };
	unsigned int steps = 0;
	bool granted = false, refused = false;
	struct call call;
	bool terminate = scenario->is_terminated;
	pid_t wrapper_pid;
	int wrapper;

	write_file(scratch_path("terms"), "");
	unlink(scratch_path("in"));
	alarm(PATIENCE_MS / 1000);
	wrapper_pid = trace_start(prepare, execute);
	wrapper = gpulock_proc_pidfd(wrapper_pid);
	while (trace_next_of_any(&call)) {
		if (terminate && !access(scratch_path("in"), F_OK)) {
			syscall(SYS_pidfd_send_signal, wrapper, SIGTERM, NULL, 0);
			terminate = false;
		}
		/* What comes before is a plain wait, which the other sweeps cover. */
		granted |= call.number == SYS_pipe2;
		if (granted && is_step(&call) && ++steps == step) {
			kill(call.pid, number);
			expect_held_for(&command, step);
			if (number == SIGSTOP)
				kill(call.pid, SIGCONT);
		} else if (granted && call.number == SYS_execve && !command.pid) {
			gpulock_process_identify(call.pid, &command);
			expect_held_for(&command, step);
		} else if (call.number == SYS_exit_group && is_named(call.pid, "cuda")) {
			refused = call.args[0];
			require(refused || is_held());
		} else if (call.number == SYS_exit_group) {
			require(!refused || call.pid != wrapper_pid || call.args[0]);
			expect_held_for(&command, step);
		}
		trace_allow(&call);
	}
	close(wrapper);
	require(!try_words("device=0 wait=0"));
	require(strlen(read_file(scratch_path("terms"))) <= strlen("orphan\n"));
	require(!command.pid || !strstr(read_file(scratch_path("errors")), "nothing was run"));
	/* A limit can come before the exec. */
	require(command.pid || !strstr(read_file(scratch_path("errors")), "in its place") ||
		strstr(read_file(scratch_path("errors")), "time limit"));
	return steps >= step;
}

static void use_doubles(void)
{
	machine_with_drivers("gpu");
	require(!symlink(build_path("tests/lazy/cuda"), scratch_path("cuda")));
}

static void sweep_scenario(void **state)
{
	const char *pattern = getenv("SWEEP_ALL");
	unsigned int stride = pattern && !fnmatch(pattern, "run", 0) ? 1 : SAMPLING, runs = 0;

	need_tracing();
	scenario = *state;
	if (scenario->is_lazy)
		use_doubles();
	stride *= stride > 1 ? MAX(scenario->thinning, 1) : MAX(scenario->thinning / 4, 1);
	require(!mkfifo(scratch_path("silence"), 0600));
	for (unsigned int step = 1; run_with_fault(SIGKILL, step); step += stride, runs += 2)
		run_with_fault(SIGSTOP, step);
	alarm(0);
	require(runs >= 6);
	printf("swept run %s: %u runs\n", scenario->name, runs);
}

static bool is_asleep_or_over(pid_t pid)
{
	struct proc_stat stat;

	return gpulock_proc_stat(pid, &stat) || stat.state == 'S' || stat.state == 'Z';
}

static const struct scenario endless = { .name = "endless",
					 .option = "--label=starting",
					 .script = "exec sleep 600" };

/* Lets the held call go on once `cancel` is waiting. */
static void expect_cancellable(const struct call *held)
{
	struct call call;
	pid_t canceller;
	char *json;

	/* From the host, a PID in that record could be a container's. */
	require(!gpulock_status_json(&json));
	assert_contains(json, "\"pid\": null");
	free(json);
	canceller = sandbox_fork();
	if (!canceller) {
		execl(build_path("gpulock"), "gpulock", "cancel", "--label=starting", (char *)NULL);
		_exit(1);
	}
	await(is_asleep_or_over(canceller));
	trace_allow(held);
	while (trace_next_of_any(&call))
		trace_allow(&call);
	alarm(0);
	assert_contains(read_file(scratch_path("errors")), "cancelled");
}

/* The wrapper has let go of the lock, and the keeper has yet to name the command. */
static void a_job_that_is_starting_can_be_cancelled(void **state)
{
	struct call call, held = { 0 };
	bool handed_over = false;
	pid_t wrapper;

	need_tracing();
	scenario = &endless;
	alarm(PATIENCE_MS / 1000);
	wrapper = trace_start(prepare, execute);
	while (!(held.pid && handed_over) && trace_next_of_any(&call)) {
		handed_over |= call.pid == wrapper && call.number == SYS_rt_sigtimedwait;
		if (call.number == SYS_setsid)
			held = call;
		else
			trace_allow(&call);
	}
	expect_cancellable(&held);
}

/* Taken for the job itself, the wrapper could start its keeper just after being searched. */
static void so_can_one_that_has_just_ended_its_wait(void **state)
{
	struct gpulock_lock *obstacle;
	struct call call;

	need_tracing();
	scenario = &endless;
	alarm(PATIENCE_MS / 1000);
	require(!device_lock(0, &obstacle));
	trace_start(prepare, execute);
	while (trace_next_of_any(&call) && call.number != SYS_pipe2) {
		if (obstacle && count_lock_files(".ticket")) {
			device_unlock(obstacle);
			obstacle = NULL;
		}
		trace_allow(&call);
	}
	expect_cancellable(&call);
}

int main(void)
{
	struct CMUnitTest tests[2 + COUNT_OF(scenarios)] = {
		sandbox_test(a_job_that_is_starting_can_be_cancelled),
		sandbox_test(so_can_one_that_has_just_ended_its_wait),
	};

	for (size_t i = 0; i < COUNT_OF(scenarios); i++)
		tests[2 + i] =
			(struct CMUnitTest){ scenarios[i].name, sweep_scenario, sandbox_setup,
					     sandbox_teardown, (void *)&scenarios[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
