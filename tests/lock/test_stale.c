// SPDX-License-Identifier: MIT
/* Holders that die, and the records that they leave. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "private.h"
#include "support/locks.h"

#define TRY_A "device=a wait=0"

static void killed_holder_frees_the_device(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *waiter = start_waiter(NULL, "device=a");

	actor_kill(holder);
	assert_int_equal(actor_result(waiter), 0);
	actor_kill(waiter);
	assert_int_equal(try_words(TRY_A), 0);
	assert_int_equal(count_lock_files(".lock"), 0);
}

static void zombie_holds_nothing(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	siginfo_t info;

	kill(holder->pid, SIGKILL);
	require(!waitid(P_PID, (id_t)holder->pid, &info, WEXITED | WNOWAIT));
	assert_int_equal(try_words(TRY_A), 0);
}

static void one_of_many_waiters_follows_each_kill(void **state)
{
	struct actor *actors[17];

	actors[0] = start_holder(NULL, "device=a");
	for (size_t i = 1; i < COUNT_OF(actors); i++)
		actors[i] = start_waiter(NULL, "device=a");
	for (size_t i = 1; i < COUNT_OF(actors); i++) {
		actor_kill(actors[i - 1]);
		assert_int_equal(actor_result(actors[i]), 0);
		for (size_t j = i + 1; j < COUNT_OF(actors); j++)
			actor_still_waits(actors[j]);
	}
}

static void record_counts_until_its_process_is_gone(void **state)
{
	pid_t pid = start_sleeper();
	struct record record = record_for(pid);
	struct actor *waiter;

	leave_record("a.lock", &record);
	assert_int_equal(try_words(TRY_A), -EBUSY);
	assert_int_equal(try_words("device=a shared wait=0"), -EBUSY);
	waiter = start_holder(NULL, "device=a,b gpus=1");
	assert_string_equal(waiter->last.text, "b");
	waiter = start_waiter(NULL, "device=c,a");
	kill_child(pid);
	assert_int_equal(actor_result(waiter), 0);
}

static void lingering_share_keeps_its_weight_and_slot(void **state)
{
	struct record record = record_for(start_sleeper());
	char line[32];

	record.path.steps[0].weight = WEIGHT_WHOLE / 2;
	leave_record("a.lock", &record);
	assert_int_equal(try_words("device=a fraction=2/3 wait=0"), -EBUSY);
	assert_int_equal(try_words("device=a fraction=1/2 wait=0"), 0);
	start_holder(NULL, "device=a fraction=1/2");
	assert_int_equal(try_words("device=a fraction=1/100 wait=0"), -EBUSY);
	snprintf(line, sizeof(line), "\npid=%d\n", record.process.pid);
	assert_contains(read_file(lock_path("a.lock")), line);
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return NULL;
}

static void zombie_leader_with_a_live_thread_still_counts(void **state)
{
	struct proc_stat stat = { 0 };
	pid_t pid = sandbox_fork();
	struct record record;
	pthread_t thread;

	if (!pid) {
		require(!pthread_create(&thread, NULL, sleep_for_ever, NULL));
		syscall(SYS_exit, 0);
	}
	/* No event marks the end of a leader alone. */
	while (stat.state != 'Z')
		require(!gpulock_proc_stat(pid, &stat));
	record = record_for(pid);
	leave_record("a.lock", &record);
	assert_int_equal(try_words(TRY_A), -EBUSY);
	kill_child(pid);
	assert_int_equal(try_words(TRY_A), 0);
}

static int try_with(const struct record *record)
{
	leave_record("a.lock", record);
	return try_words(TRY_A);
}

static void reused_pid_is_not_the_holder(void **state)
{
	const struct record live = record_for(start_sleeper());
	struct record record = live;

	record.process.start--;
	assert_int_equal(try_with(&record), 0);
	/* In another time namespace, the same process has another start time. */
	record.process.time_ns++;
	assert_int_equal(try_with(&record), -EBUSY);
	record = live;
	record.process.serial++;
	assert_int_equal(try_with(&record), live.process.serial ? 0 : -EBUSY);
	record = live;
	record.process.boot[0] ^= 1;
	assert_int_equal(try_with(&record), 0);
	record = live;
	record.process.pid_ns++;
	assert_int_equal(try_with(&record), 0);
	record = record_for(getpid());
	assert_int_equal(try_with(&record), 0);
}

static void bare_pid_counts_while_it_could_be_the_writer(void **state)
{
	const struct timespec long_ago[2] = { { .tv_sec = 1000 }, { .tv_sec = 1000 } };
	const struct timespec before_1970[2] = { { .tv_sec = -1000 }, { .tv_sec = -1000 } };
	pid_t pid = start_sleeper();
	char line[16];

	snprintf(line, sizeof(line), "%d\n", pid);
	write_file(lock_path("a.lock"), line);
	assert_int_equal(try_words(TRY_A), -EBUSY);
	assert_int_equal(try_words("device=a shared wait=0"), -EBUSY);
	assert_string_equal(read_file(lock_path("a.lock")), line);
	require(!utimensat(AT_FDCWD, lock_path("a.lock"), long_ago, 0));
	assert_int_equal(try_words(TRY_A), 0);
	write_file(lock_path("a.lock"), line);
	require(!utimensat(AT_FDCWD, lock_path("a.lock"), before_1970, 0));
	assert_int_equal(try_words(TRY_A), 0);
	write_file(lock_path("a.lock"), line);
	kill_child(pid);
	assert_int_equal(try_words(TRY_A), 0);
	write_file(lock_path("a.lock"), "1\n");
	assert_int_equal(try_words(TRY_A), 0);
}

static pid_t job;

static void name_the_job(struct gpulock_lock *lock)
{
	require(gpulock_lock_set_pid(lock, 0) == -EINVAL);
	require(gpulock_lock_set_pid(lock, INT32_MAX) == -ESRCH);
	require(!gpulock_lock_set_pid(lock, job));
}

static void lock_outlives_its_keeper_for_the_named_job(void **state)
{
	job = start_sleeper();
	actor_kill(start_holder(&(struct role){ .holding = name_the_job }, "device=a"));
	assert_int_equal(try_words(TRY_A), -EBUSY);
	kill_child(job);
	assert_int_equal(try_words(TRY_A), 0);
}

static void note_name(void *names, const char *name)
{
	gpulock_text_append(names, 256, "%s ", name);
}

static void reaping_removes_only_what_is_stale(void **state)
{
	struct record lingering = record_for(start_sleeper());
	char names[256] = "";
	struct actor *holder, *waiter;

	assert_int_equal(private_reap(note_name, names), 0);
	assert_int_equal(try_words("device=b"), 0);
	actor_kill(start_holder(NULL, "name=dead"));
	holder = start_holder(NULL, "device=a");
	waiter = start_waiter(NULL, "device=a");
	actor_kill(start_waiter(NULL, "device=a"));
	leave_record("c.lock", &lingering);
	write_file(lock_path("notes.txt"), "mine");
	require(!mkdir(lock_path("d.lock"), 0755));

	assert_int_equal(private_reap(note_name, names), 0);
	assert_contains(names, "@dead.lock ");
	assert_contains(names, ".ticket ");
	assert_int_equal(count_lock_files("dead") + count_lock_files("b."), 0);
	assert_int_equal(count_lock_files("a."), 2);
	assert_int_equal(count_lock_files("+"), 2);
	assert_int_equal(count_lock_files("c.lock") + count_lock_files("notes.txt"), 2);
	actor_still_waits(waiter);
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void lingering_child_keeps_its_ancestors_slot(void **state)
{
	struct record record = record_for(start_sleeper());

	record.path = (struct path){ 2, { { 0, WEIGHT_WHOLE / 2 }, { 1, WEIGHT_EXCLUSIVE } } };
	leave_record("a.lock", &record);
	start_holder(NULL, "device=a fraction=1/2");
	assert_int_equal(try_words("device=a fraction=1/2 wait=0"), -EBUSY);
}

static void waiter_sleeps_behind_a_lingering_record(void **state)
{
	struct record record = record_for(start_sleeper());
	int events = inotify_init1(IN_NONBLOCK);
	char buffer[4096];

	leave_record("a.lock", &record);
	require(inotify_add_watch(events, lock_path("a.lock"), IN_OPEN | IN_CLOSE) >= 0);
	assert_int_equal(try_words("device=a wait=100ms"), -ETIMEDOUT);
	assert_int_equal(try_words("device=a fraction=1/2 wait=100ms"), -ETIMEDOUT);
	/* Each look opens and closes the file. */
	assert_in_range(read(events, buffer, sizeof(buffer)) / sizeof(struct inotify_event), 4, 24);
	close(events);
}

static void old_and_stopped_record_is_described(void **state)
{
	struct actor *job_process = start_holder(NULL, "name=other");
	struct record record = record_for(job_process->pid);

	record.since -= 3 * 86400 + 1800;
	leave_record("a.lock", &record);
	actor_stop(job_process);
	assert_int_equal(try_words(TRY_A), -EBUSY);
	assert_contains(gpulock_message(), "stopped) since 2");
	assert_contains(gpulock_message(), "(3d00h)");
}

static void a_bare_pid_from_an_impossible_date_holds_nothing(void **state)
{
	const struct timespec times[] = { { 12000000000, 0 }, { 12000000000, 0 } };
	char text[16];

	snprintf(text, sizeof(text), "%d\n", start_sleeper());
	write_file(lock_path("a.lock"), text);
	require(!utimensat(AT_FDCWD, lock_path("a.lock"), times, 0));
	assert_int_equal(try_words("device=a wait=0"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(killed_holder_frees_the_device),
		sandbox_test(zombie_holds_nothing),
		sandbox_test(one_of_many_waiters_follows_each_kill),
		sandbox_test(record_counts_until_its_process_is_gone),
		sandbox_test(lingering_share_keeps_its_weight_and_slot),
		sandbox_test(zombie_leader_with_a_live_thread_still_counts),
		sandbox_test(reused_pid_is_not_the_holder),
		sandbox_test(bare_pid_counts_while_it_could_be_the_writer),
		sandbox_test(lock_outlives_its_keeper_for_the_named_job),
		sandbox_test(reaping_removes_only_what_is_stale),
		sandbox_test(lingering_child_keeps_its_ancestors_slot),
		sandbox_test(waiter_sleeps_behind_a_lingering_record),
		sandbox_test(old_and_stopped_record_is_described),
		sandbox_test(a_bare_pid_from_an_impossible_date_holds_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
