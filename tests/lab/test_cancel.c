// SPDX-License-Identifier: MIT
/* `gpulock cancel`. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lab/lab.h"
#include "lock/slot.h"

#define CANCEL(status, ...) output_of(GPULOCK("cancel", __VA_ARGS__), status)
#define DEAF "trap '' TERM; echo in; cat"
#define PID(pid) text_of("%d", pid)

static bool lives(pid_t pid)
{
	return gpulock_process_identify(pid, &(struct process){ 0 });
}

static void it_needs_to_be_told_what(void **state)
{
	pid_t bystander = start_sleeper();

	assert_contains(CANCEL(125, "--dry-run"), "say what to cancel");
	assert_contains(CANCEL(125, "--mine", ""), "empty");
	assert_contains(CANCEL(125, "--label", ""), "empty");
	assert_contains(CANCEL(125, "sweep"), "use --label");
	assert_contains(CANCEL(125, PID(bystander)), "is not holding");
	assert_contains(CANCEL(0, "--mine"), "nothing matches");
	assert_true(lives(bystander));
}

static void a_label_matches_itself(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a label=test_a[x-1]");

	CANCEL(0, "--label", "test_a[x-1]");
	assert_false(lives(holder->pid));
}

static void each_job_has_its_own_grace(void **state)
{
	struct command quick, patient, cancel;

	command_start(&quick, RUN("--kill-after", "0.1", "sh", "-c", DEAF), NULL);
	command_expect(&quick, "in");
	command_start(&patient, RUN("--kill-after", "1h", "sh", "-c", DEAF), NULL);
	command_expect(&patient, "in");
	command_start(&cancel, GPULOCK("cancel", "--mine"), NULL);
	assert_int_equal(command_wait(&quick), KILLED_BY(SIGKILL));
	command_send(&patient, "alive\n");
	command_expect(&patient, "alive");
	assert_finishes(&patient, KILLED_BY(SIGTERM));
	assert_finishes(&cancel, 0);
	command_finish(&quick);
}

static void a_holder_with_no_record_is_named(void **state)
{
	struct actor *holder;

	need_root();
	holder = start_holder(NULL, "device=a");
	start_waiter(NULL, "device=a label=other");
	require(!unlink(lock_path("a.lock")));
	assert_contains(output_as(as_user_b, GPULOCK("cancel", "--label", "x"), 125),
			"a holder of a: it has no record");
	/* Whoever may look into the holder can still read that. */
	assert_contains(CANCEL(0, "--label", "x"), "nothing matches");
	assert_true(lives(holder->pid));
	CANCEL(0, PID(holder->pid));
	assert_false(lives(holder->pid));
}

static void waiters_go_first_so_that_none_starts(void **state)
{
	struct command holder, all, sweep[8];
	struct actor *other = start_holder(NULL, "name=x label=other");

	command_start(&holder,
		      RUN("-d", "a", "--label", "sweep-0", "sh", "-c", "echo in; exec cat"), NULL);
	command_expect(&holder, "in");
	queue_job(&all, RUN("-g", "all", "--label", "sweep-all", "touch", "ran"));
	for (size_t i = 0; i < COUNT_OF(sweep); i++)
		queue_job(&sweep[i], RUN("--label", "sweep-n", "touch", "ran"));
	assert_int_equal(count_text(CANCEL(0, "--label", "sweep-*", "--dry-run"), "would cancel"),
			 10);
	assert_true(lives(all.pid));
	assert_in_order(CANCEL(0, "--label", "sweep-*"), text_of("cancelled waiter %d", all.pid),
			"sweep-n", "cancelled holder");
	assert_false(lives(holder.pid) || lives(all.pid));
	assert_int_equal(try_words("gpus=all wait=0"), 0);
	assert_int_equal(access(scratch_path("ran"), F_OK), -1);
	for (size_t i = 0; i < COUNT_OF(sweep); i++)
		assert_finishes(&sweep[i], KILLED_BY(SIGTERM));
	assert_finishes(&all, KILLED_BY(SIGTERM));
	assert_finishes(&holder, KILLED_BY(SIGTERM));
	assert_contains(holder.err.text, "cancelled");
	assert_int_equal(count_text(output_of(GPULOCK("history", "--json"), 0),
				    "\"outcome\": \"cancelled\""),
			 1);
	actor_release(other);
}

static void be_traced(void)
{
	require(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
}

static void run_up_to(pid_t pid, long number)
{
	for (;;) {
		char call[32];
		int status;

		require(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
		require(gpulock_read_file(AT_FDCWD, text_of("/proc/%d/syscall", pid), call,
					  sizeof(call)) > 0);
		if (atoi(call) == number)
			return;
		require(!ptrace(PTRACE_SYSCALL, pid, NULL, NULL));
	}
}

static void a_waiter_that_wins_meanwhile_still_gets_term(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct command job, cancel;

	queue_job(&job, RUN("-d", "a", "sh", "-c", "echo in; exec cat"));
	command_start(&cancel, GPULOCK("cancel", "--queued"), be_traced);
	run_up_to(cancel.pid, SYS_pidfd_send_signal);
	actor_release(holder);
	command_expect(&job, "in");
	require(!ptrace(PTRACE_DETACH, cancel.pid, NULL, NULL));
	assert_finishes(&cancel, 0);
	assert_int_equal(try_words("device=a wait=0"), 0);
	assert_finishes(&job, KILLED_BY(SIGTERM));
}

static void queued_leaves_holders_alone(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a"),
		     *waiter = start_waiter(NULL, "device=a");

	actor_stop(waiter);
	assert_contains(CANCEL(125, "--queued", PID(holder->pid)), "is not waiting");
	CANCEL(0, "--mine", "--queued");
	assert_true(lives(holder->pid) && !lives(waiter->pid));
	CANCEL(0, PID(holder->pid));
	assert_false(lives(holder->pid));
}

static void the_whole_job_gets_term_once_and_then_kill(void **state)
{
	for (int by = 0; by < 3; by++) {
		struct command run;
		pid_t daemon, command;

		daemon = start_job(&run, RUN("-g", "2", "--kill-after", "0.3", "sh", "-c",
					     "exec 3<&0; setsid witness <&3 & wait"));
		command = stamped_pid();
		kill(-run.pid, SIGSTOP);
		await_stopped(command, true);
		assert_int_equal(count_text(CANCEL(0, PID(((pid_t[]){ run.pid, parent_of(command),
								      command })[by])),
					    "\n"),
				 1);
		assert_false(lives(daemon) || lives(command));
		assert_true(device_is_free());
		assert_finishes(&run, KILLED_BY(SIGTERM));
		assert_int_equal(count_text(run.out.text, "[signal 15]"), 1);
	}
}

static void a_job_that_exits_with_0_is_no_success(void **state)
{
	struct command run;

	command_start(&run, RUN("sh", "-c", "trap 'exit 0' TERM; sleep 600 & echo in; wait"), NULL);
	command_expect(&run, "in");
	CANCEL(0, "--mine");
	assert_finishes(&run, KILLED_BY(SIGTERM));
}

static void a_job_can_cancel_itself(void **state)
{
	/* LeakSanitizer stops a process at exit, and hangs if that is continued just then. */
	setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
	output_of(RUN("--orphans=wait", "--kill-after", "1h", "sh", "-c",
		      "gpulock cancel --mine; sleep 600"),
		  KILLED_BY(SIGTERM));
	unsetenv("ASAN_OPTIONS");
}

static void a_forged_or_stale_record_signals_nobody(void **state)
{
	pid_t victim = start_sleeper();
	struct record record = record_for(victim);
	struct actor *holder = start_holder(NULL, "device=b"),
		     *waiter = start_waiter(NULL, "device=b");
	char text[RECORD_SIZE];
	int fd;

	leave_record("a.lock", &record);
	assert_contains(CANCEL(125, PID(victim)), "by its record alone");
	/* Now with a kernel lock, but someone else's. */
	fd = open(lock_path("a.lock"), O_RDWR | O_CLOEXEC);
	require(!gpulock_bytes_lock(fd, F_WRLCK, gpulock_slot_bytes(0)));
	assert_contains(CANCEL(125, PID(victim)), "nothing shows");
	close(fd);
	require(!unlink(lock_path("a.lock")));
	/* Over a real ticket; then as the job of a real holder. */
	gpulock_record_format(&record, text);
	fd = open(lock_path("+0.ticket"), O_RDWR | O_CLOEXEC);
	require(pwrite(fd, text, sizeof(text), 0) > 0 && !close(fd));
	record.keeper = holder->pid;
	gpulock_record_format(&record, text);
	fd = open(lock_path("b.lock"), O_RDWR | O_CLOEXEC);
	require(pwrite(fd, text, sizeof(text), HEADER_SIZE) > 0 && !close(fd));
	assert_in_order(CANCEL(125, "--mine"), "nothing shows", "does not descend");
	assert_true(lives(victim) && lives(holder->pid) && lives(waiter->pid));
}

static void name_a_child(struct gpulock_lock *lock)
{
	require(!gpulock_lock_set_pid(lock, start_sleeper()));
}

static void one_who_holds_for_a_child_is_spared(void **state)
{
	struct actor *runner = start_holder(&(struct role){ .holding = name_a_child }, "device=a");
	pid_t child = stamped_pid();

	CANCEL(0, PID(child));
	assert_true(lives(runner->pid) && !lives(child));
}

static void only_what_the_kernel_allows(void **state)
{
	struct actor *theirs, *own;

	need_root();
	theirs = start_holder(AS(USER_A), "device=a label=job");
	own = start_holder(AS(USER_B), "device=b label=job");
	assert_contains(CANCEL(0, "--mine"), "nothing matches");
	assert_in_order(output_as(as_user_b, GPULOCK("cancel", "--label", "job"), 125),
			"cancelled holder", text_of("cannot cancel holder %d", theirs->pid),
			"another user");
	assert_true(lives(theirs->pid) && !lives(own->pid));
	CANCEL(0, "--label", "j?b");
	assert_false(lives(theirs->pid));
}

static void what_is_in_an_unseen_namespace_is_named(void **state)
{
	struct actor *holder;
	pid_t viewer;

	need_containers();
	holder = start_holder(NULL, "device=a label=job");
	viewer = sandbox_fork();
	if (!viewer) {
		pid_t inside = fork_container();

		if (inside)
			_exit(sandbox_wait(inside) != 0);
		assert_contains(CANCEL(125, "--label", "job"), "another PID namespace");
		_exit(0);
	}
	assert_int_equal(sandbox_wait(viewer), 0);
	assert_true(lives(holder->pid));
}

static void there_can_be_more_waiters_than_descriptors(void **state)
{
	const int waiters = 30;

	start_holder(NULL, "device=a");
	for (int i = 0; i < waiters; i++)
		start_waiter(NULL, "device=a");
	assert_int_equal(count_text(output_as(with_few_files, GPULOCK("cancel", "--mine"), 0),
				    "cancelled waiter"),
			 waiters);
}

/* Only the record of a running job can be given a --kill-after in the ordinary way. */
static void set_grace(const char *name, off_t offset, int64_t grace_ms)
{
	char text[RECORD_SIZE + 1] = "";
	struct record record;
	int fd = open(lock_path(name), O_RDWR | O_CLOEXEC);

	require(pread(fd, text, RECORD_SIZE, offset) > 0 && gpulock_record_parse(text, &record));
	record.kill_after_ms = grace_ms;
	gpulock_record_format(&record, text);
	require(pwrite(fd, text, RECORD_SIZE, offset) > 0 && !close(fd));
}

static void ignoring_term(void)
{
	signal(SIGTERM, SIG_IGN);
}

static void a_waiter_that_starts_meanwhile_goes_with_its_job(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct command run, cancel;

	command_start(&run, RUN("-d", "a", "witness"), ignoring_term);
	await(strstr(scene_json(), text_of("\"pid\": %d,", run.pid)));
	kill(run.pid, SIGSTOP);
	await_stopped(run.pid, true);
	set_grace("+0.ticket", 0, 1000);
	actor_release(holder);
	/* It goes on, and takes the device, only when cancel has signalled it. */
	command_start(&cancel, GPULOCK("cancel", PID(run.pid)), NULL);
	assert_finishes(&cancel, 0);
	assert_true(device_is_free());
	assert_finishes(&run, KILLED_BY(SIGKILL));
}

static void a_forged_pid_does_not_choose_another_job(void **state)
{
	pid_t named = start_sleeper(), command;
	struct record record = record_for(named);
	char text[RECORD_SIZE];
	struct command run;
	int fd;

	command = start_witness(&run);
	record.keeper = parent_of(command);
	gpulock_record_format(&record, text);
	fd = open(lock_path("a.lock"), O_RDWR | O_CLOEXEC);
	require(pwrite(fd, text, sizeof(text), HEADER_SIZE) > 0 && !close(fd));
	assert_contains(CANCEL(125, PID(named)), "is not holding");
	assert_true(lives(command) && lives(named));
}

static void posing_as_a_keeper(void)
{
	ignoring_term();
	prctl(PR_SET_NAME, "gpulock-keeper");
}

static void the_name_of_a_keeper_is_no_shelter(void **state)
{
	struct actor *holder =
		start_holder(&(struct role){ .prepare = posing_as_a_keeper }, "device=a");

	set_grace("a.lock", HEADER_SIZE, 1000);
	CANCEL(0, "--mine");
	assert_false(lives(holder->pid));
}

static void a_container_ends_all_but_its_own_first_process(void **state)
{
	struct gpulock_lock *lock;
	struct actor *other;
	pid_t outside;

	need_containers();
	outside = sandbox_fork();
	if (!outside) {
		pid_t inside = fork_container();

		if (inside)
			_exit(sandbox_wait(inside) != 0);
		other = start_holder(&(struct role){ .prepare = ignoring_term }, "device=b");
		require(!acquire_words("device=a", &lock));
		set_grace("a.lock", HEADER_SIZE, 100);
		set_grace("b.lock", HEADER_SIZE, 1000);
		assert_int_equal(count_text(CANCEL(125, "--mine"), "cannot cancel pid 1:"), 1);
		assert_false(lives(other->pid));
		_exit(0);
	}
	assert_int_equal(sandbox_wait(outside), 0);
}

static void a_child_that_is_started_on_the_way_out_ends_too(void **state)
{
	const char *script = "trap 'sleep 600 & echo $! >child; exit' TERM; echo in; read -r line";
	struct command job;

	command_start(&job, RUN("--kill-after", "1", "sh", "-c", script), NULL);
	command_expect(&job, "in");
	assert_contains(CANCEL(0, "--mine"), "cancelled holder");
	/* A machine that stalls can leave the shell no time for its trap. */
	assert_false(!access(scratch_path("child"), F_OK) &&
		     lives(atoi(read_file(scratch_path("child")))));
	command_finish(&job);
}

/* Its first signal is the keeper's TERM. */
static void cancel_and_be_interrupted(void)
{
	struct command cancel;

	command_start(&cancel, GPULOCK("cancel", "--mine"), be_traced);
	run_up_to(cancel.pid, SYS_pidfd_send_signal);
	require(!ptrace(PTRACE_SYSCALL, cancel.pid, NULL, NULL));
	require(waitpid(cancel.pid, NULL, 0) == cancel.pid && !kill(cancel.pid, SIGKILL));
	assert_finishes(&cancel, KILLED_BY(SIGKILL));
}

static void the_keeper_finishes_what_an_interrupted_cancel_began(void **state)
{
	struct command job;

	command_start(&job, RUN("--kill-after", "0.1", "sh", "-c", DEAF), NULL);
	command_expect(&job, "in");
	cancel_and_be_interrupted();
	assert_int_equal(command_wait(&job), KILLED_BY(SIGKILL));
	assert_int_equal(try_words("gpus=all wait=0"), 0);
	command_finish(&job);
}

static void it_does_so_when_only_a_worker_is_left(void **state)
{
	struct command job;
	pid_t worker;

	make_gpu_node();
	command_start(&job, RUN("--kill-after", "0.1", "sh", "-c", LEAVE_WORKER), NULL);
	assert_int_equal(command_wait(&job), 0);
	worker = stamped_pid();
	cancel_and_be_interrupted();
	await_free_device();
	assert_false(lives(worker));
	command_finish(&job);
}

static void traced_and_ignoring_term(void)
{
	ignoring_term();
	be_traced();
}

static void a_keeper_that_has_yet_to_start_the_command_hears_of_it(void **state)
{
	unsigned long keeper;
	struct command job;
	int status;

	command_start(&job, RUN("--kill-after", "0.1", "cat"), traced_and_ignoring_term);
	require(waitpid(job.pid, NULL, 0) == job.pid);
	require(!ptrace(PTRACE_SETOPTIONS, job.pid, NULL, PTRACE_O_TRACEFORK));
	do
		require(!ptrace(PTRACE_CONT, job.pid, NULL, NULL) &&
			waitpid(job.pid, &status, 0) == job.pid);
	while (status >> 16 != PTRACE_EVENT_FORK);
	require(!ptrace(PTRACE_GETEVENTMSG, job.pid, NULL, &keeper));
	require(!ptrace(PTRACE_DETACH, job.pid, NULL, NULL));
	require(waitpid((pid_t)keeper, NULL, 0) > 0);
	require(!ptrace(PTRACE_SETOPTIONS, keeper, NULL, NULL));
	require(!ptrace(PTRACE_SYSCALL, keeper, NULL, NULL));
	run_up_to((pid_t)keeper, SYS_rt_sigtimedwait);
	cancel_and_be_interrupted();
	require(!ptrace(PTRACE_DETACH, keeper, NULL, NULL));
	assert_int_equal(command_wait(&job), KILLED_BY(SIGKILL));
	command_finish(&job);
	assert_contains(job.err.text, "cancelled");
}

/* The other job's KILL is a clock: by then the outer job's own grace is long past. */
static void a_nested_job_keeps_its_longer_grace(void **state)
{
	struct command outer, clock, cancel;

	command_start(&outer,
		      RUN("--kill-after", "0", "gpulock", "run", "--name", "inner", "--kill-after",
			  "1h", "sh", "-c", DEAF),
		      NULL);
	command_expect(&outer, "in");
	command_start(&clock, RUN("--kill-after", "2", "sh", "-c", DEAF), NULL);
	command_expect(&clock, "in");
	command_start(&cancel, GPULOCK("cancel", "--mine"), NULL);
	assert_int_equal(command_wait(&clock), KILLED_BY(SIGKILL));
	command_send(&outer, "alive\n");
	command_expect(&outer, "alive");
	command_finish(&outer);
	assert_finishes(&cancel, 0);
	command_finish(&clock);
}

static void a_cancel_within_a_job_lives_to_end_the_others(void **state)
{
	struct actor *holder = start_holder(&(struct role){ .prepare = ignoring_term }, "device=a");

	set_grace("a.lock", HEADER_SIZE, 2000);
	assert_contains(output_of(RUN("--kill-after", "0", "gpulock", "cancel", "--mine"),
				  KILLED_BY(SIGTERM)),
			text_of("cancelled holder %d", holder->pid));
	assert_false(lives(holder->pid));
}

static void no_grace_is_not_the_default_grace(void **state)
{
	struct command none, some, cancel;
	pid_t command;

	command_start(&none, RUN("-d", "a", "--kill-after", "0", "sh", "-c", DEAF), NULL);
	command_expect(&none, "in");
	command = stamped_pid();
	command_start(&some, RUN("--kill-after", "1", "sh", "-c", DEAF), NULL);
	command_expect(&some, "in");
	command_start(&cancel, GPULOCK("cancel", "--mine"), NULL);
	assert_int_equal(command_wait(&some), KILLED_BY(SIGKILL));
	assert_false(lives(command));
	assert_finishes(&cancel, 0);
	command_finish(&none);
	command_finish(&some);
}

static void the_job_is_told_who_cancelled_it(void **state)
{
	struct command holder, waiter;
	char name[USER_SIZE];

	need_root();
	command_start(&holder, RUN("-d", "a", "sh", "-c", "echo in; exec cat"), as_user_b);
	command_expect(&holder, "in");
	command_start(&waiter, RUN("-d", "a", "true"), as_user_b);
	await_queued(waiter.pid);
	output_as(as_user_b, GPULOCK("cancel", "--queued"), 0);
	assert_finishes(&waiter, KILLED_BY(SIGTERM));
	gpulock_user_name(USER_B, name);
	assert_contains(waiter.err.text, text_of("cancelled by %s;", name));
	CANCEL(0, PID(holder.pid));
	assert_finishes(&holder, KILLED_BY(SIGTERM));
	assert_contains(holder.err.text, "cancelled by root\n");
}

/* It saves only if its child is still there, and leaves that child behind. */
static void save_on_term(struct gpulock_lock *lock)
{
	pid_t child = fork();
	sigset_t term;

	if (!child)
		_exit(pause());
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	write_file(scratch_path("child.new"), PID(child));
	require(!rename(scratch_path("child.new"), scratch_path("child")));
	sigwaitinfo(&term, NULL);
	usleep(200000);
	if (!waitpid(child, NULL, WNOHANG))
		write_file(scratch_path("saved"), "");
	_exit(0);
}

static void a_library_holder_is_ended_from_the_top_down(void **state)
{
	void (*const kernels[])(void) = { NULL, without_pidfds };

	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		actor_start(&(struct role){ .holding = save_on_term }, "device=a");
		await(!access(scratch_path("child"), F_OK));
		/* The child is never killed, so it has had TERM. */
		set_grace("a.lock", HEADER_SIZE, 3600000);
		output_as(kernels[i], GPULOCK("cancel", "--mine"), 0);
		assert_false(lives(atoi(read_file(scratch_path("child")))));
		require(!unlink(scratch_path("saved")) && !unlink(scratch_path("child")));
	}
}

static void a_large_job_is_ended_with_few_descriptors_or_no_pidfds(void **state)
{
	void (*const limits[])(void) = { with_few_files, without_pidfds };

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		struct command run;

		command_start(&run, RUN("--kill-after", "1h", "sh", "-c", CROWD), limits[i]);
		for (int count = 0; count < 60; count++)
			command_expect(&run, "up\n");
		output_as(limits[i], GPULOCK("cancel", "--mine"), 0);
		command_expect_end(&run);
		assert_int_equal(count_text(run.out.text, "term\n"), 60);
		assert_finishes(&run, KILLED_BY(SIGTERM));
	}
}

#define WITH_DAEMON "(setsid sleep 600 & echo $! >daemon); echo [$$ ready]; exec cat"

static void a_job_that_has_lost_our_processes_can_be_cancelled(void **state)
{
	pid_t bystander = start_sleeper();

	for (int i = 0; i < 8; i++) {
		bool all = i & 1, deleted = i & 2, by_pid = i & 4;
		struct command run;
		pid_t command;

		command_start(&run,
			      RUN("-d", "a", "--label", "job", "--kill-after", "1h", "sh", "-c",
				  WITH_DAEMON),
			      NULL);
		command = expect_witness(&run);
		if (all) {
			kill_all_but(command);
		} else {
			kill_keeper_of(command);
			command_expect_error(&run, "keeper was killed");
		}
		if (deleted)
			delete_lock_files();
		assert_contains(CANCEL(0, by_pid ? PID(command) : "--label=job"),
				"cancelled holder");
		assert_false(lives(command) || lives(atoi(read_file(scratch_path("daemon")))));
		assert_true(device_is_free() && lives(bystander));
		assert_finishes(&run, KILLED_BY(all ? SIGKILL : SIGTERM));
	}
}

/* There, PID 1 kills our three processes, and stays for as long as its input does. */
static void so_can_one_in_a_container(void **state)
{
	static const char script[] =
		"exec 3<&0; gpulock run -d a --label job sh -c 'echo $$ >job; exec cat' <&3 & "
		"until [ -s job ]; do sleep 0.01; done; "
		"for p in /proc/[0-9]*; do grep -qs lock $p/comm && kill -KILL ${p#/proc/}; done; "
		"wait; echo in; exec cat";

	need_containers();
	for (int deleted = 0; deleted < 2; deleted++) {
		struct command container;

		unlink(scratch_path("job"));
		command_start(&container,
			      ARGV("unshare", "-pf", "--mount-proc", "sh", "-c", script), NULL);
		command_expect(&container, "in");
		if (deleted)
			delete_lock_files();
		assert_false(device_is_free());
		assert_contains(CANCEL(0, "--label", "job"), "cancelled holder");
		assert_true(device_is_free());
		assert_finishes(&container, 0);
	}
}

static void the_wrappers_earlier_children_are_never_signalled(void **state)
{
	struct command run;
	pid_t command;

	command_start(&run,
		      SHELL("sleep 600 & echo $!; exec gpulock run -d a --kill-after 0.1 witness"),
		      NULL);
	command = expect_witness(&run);
	kill_keeper_of(command);
	command_expect_error(&run, "keeper was killed");
	CANCEL(0, "--mine");
	assert_true(!lives(command) && lives(atoi(run.out.text)));
	kill(atoi(run.out.text), SIGKILL);
	command_expect_error(&run, "cancelled by");
	command_finish(&run);
}

static void jobs_that_come_and_go_are_never_refused(void **state)
{
	static const char script[] =
		"for i in 1 2 3; do while [ ! -e told ] && [ -d locks ]; do "
		"gpulock run -q -d a --label short true 2>/dev/null; done 2>/dev/null & done; wait";
	struct command churn;

	lock_path("");
	command_start(&churn, SHELL(script), NULL);
	for (int i = 0; i < 40; i++)
		CANCEL(0, "--label", "short", i % 2 ? "--dry-run" : "--mine");
	write_file(scratch_path("told"), "");
	assert_finishes(&churn, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(it_needs_to_be_told_what),
		wrapper_test(a_label_matches_itself),
		wrapper_test(each_job_has_its_own_grace),
		wrapper_test(a_holder_with_no_record_is_named),
		wrapper_test(waiters_go_first_so_that_none_starts),
		wrapper_test(queued_leaves_holders_alone),
		wrapper_test(a_waiter_that_wins_meanwhile_still_gets_term),
		wrapper_test(the_whole_job_gets_term_once_and_then_kill),
		wrapper_test(a_job_that_exits_with_0_is_no_success),
		wrapper_test(a_job_can_cancel_itself),
		wrapper_test(a_forged_or_stale_record_signals_nobody),
		wrapper_test(one_who_holds_for_a_child_is_spared),
		wrapper_test(only_what_the_kernel_allows),
		wrapper_test(what_is_in_an_unseen_namespace_is_named),
		wrapper_test(there_can_be_more_waiters_than_descriptors),
		wrapper_test(a_waiter_that_starts_meanwhile_goes_with_its_job),
		wrapper_test(a_forged_pid_does_not_choose_another_job),
		wrapper_test(the_name_of_a_keeper_is_no_shelter),
		wrapper_test(a_container_ends_all_but_its_own_first_process),
		wrapper_test(a_child_that_is_started_on_the_way_out_ends_too),
		wrapper_test(the_keeper_finishes_what_an_interrupted_cancel_began),
		wrapper_test(it_does_so_when_only_a_worker_is_left),
		wrapper_test(a_keeper_that_has_yet_to_start_the_command_hears_of_it),
		wrapper_test(a_nested_job_keeps_its_longer_grace),
		wrapper_test(a_cancel_within_a_job_lives_to_end_the_others),
		wrapper_test(no_grace_is_not_the_default_grace),
		wrapper_test(the_job_is_told_who_cancelled_it),
		wrapper_test(a_library_holder_is_ended_from_the_top_down),
		wrapper_test(a_large_job_is_ended_with_few_descriptors_or_no_pidfds),
		wrapper_test(a_job_that_has_lost_our_processes_can_be_cancelled),
		wrapper_test(so_can_one_in_a_container),
		wrapper_test(the_wrappers_earlier_children_are_never_signalled),
		wrapper_test(jobs_that_come_and_go_are_never_refused),

	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
