// SPDX-License-Identifier: MIT
#include "faults/scene.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/request.h"
#include "faults/company.h"
#include "faults/trace.h"
#include "private.h"
#include "queue/roster.h"
#include "store/history.h"
#include "store/settings.h"
#include "support/locks.h"

#define LONG_MS 30000

static struct gpulock_lock *blocker;
static struct gpulock_range *blocking_range;
static struct actor *actor, *other_actor;
static pid_t job;
static int file;

int range_file(void)
{
	int fd = open(scratch_path("data"), O_RDWR | O_CLOEXEC);

	require(fd >= 0);
	return fd;
}

static void hold_a(void)
{
	require(!acquire_words("device=a", &blocker));
}

static void hold_a_third(void)
{
	require(!acquire_words("device=a fraction=1/3", &blocker));
}

static void release_blocker(void)
{
	require(!gpulock_release(blocker));
}

static void start_actor(void)
{
	actor = start_holder(NULL, "device=a");
}

static void start_actor_on_a_card(void)
{
	actor = start_holder(NULL, "device=0");
}

static void kill_actor(void)
{
	actor_kill(actor);
}

/* As the subject's user, so that it may remove what they leave. */
static void leave_the_dead(void)
{
	const struct role role = { .uid = geteuid() ? 0 : USER_A };
	struct actor *first = start_holder(&role, "device=a fraction=1/2");
	struct actor *second = start_holder(&role, "device=a fraction=1/2");

	actor_kill(start_waiter(&role, "device=a"));
	actor_kill(first);
	actor_kill(second);
}

static void name_job(struct gpulock_lock *lock)
{
	report(gpulock_lock_set_pid(lock, job));
}

static void start_job(void)
{
	job = sandbox_fork();
	while (!job)
		pause();
}

static void kill_job(void)
{
	require(!kill(job, SIGKILL));
	sandbox_wait(job);
}

/* Nothing but its record stands for this job. */
static void leave_a_job(void)
{
	start_job();
	actor_kill(start_holder(&(struct role){ .holding = name_job }, "device=a"));
}

static void start_a_queue(void)
{
	hold_a();
	actor = start_waiter(NULL, "device=a,b");
}

static void queue_for_both(void)
{
	actor = start_waiter(&(struct role){ .token = "" }, "device=a,b");
}

static void end_the_queue(void)
{
	kill_actor();
	release_blocker();
}

static void hold_among_junk(void)
{
	leave_the_dead();
	hold_a();
	unlink(scratch_path("locks/a.0.fifo"));
	require(!mkdir(scratch_path("locks/a.0.fifo"), 0755));
}

static void hold_past_a_dead_waiter(void)
{
	hold_a();
	actor_kill(start_waiter(NULL, "device=a"));
	require(!unlink(scratch_path("locks/queue")));
}

static void stamp_as_a_script(void)
{
	char text[16];

	start_job();
	snprintf(text, sizeof(text), "%d\n", job);
	write_file(scratch_path("locks/a.lock"), text);
	require(!chmod(scratch_path("locks/a.lock"), 0666));
}

static void remove_directory(void)
{
	release_blocker();
	company_deletes_files();
	require(!rmdir(scratch_path("locks")));
}

static void start_a_queue_unstamped(void)
{
	start_a_queue();
	require(!unlink(scratch_path("locks/a.lock")));
}

/* The library has to move its first descriptor off 0, and to grow its table for it. */
static void crowd_descriptors(void)
{
	for (int fd = 0; fd < 200; fd = dup(STDERR_FILENO))
		require(fd >= 0);
	close(STDIN_FILENO);
}

static void use_relative_directory(void)
{
	require(!chdir(scratch_path(".")) && !setenv("GPULOCK_DIR", "locks", 1));
}

static void leave(struct gpulock_lock *lock)
{
	syscall(CALL_LEAVE);
	report(gpulock_release(lock));
}

void play_with(const struct gpulock_request *request, void (*inside)(struct gpulock_lock *lock))
{
	struct gpulock_lock *lock;

	if (!report(gpulock_acquire(request, &lock))) {
		require(!lock);
		return;
	}
	syscall(CALL_ENTER);
	if (inside)
		inside(lock);
	leave(lock);
}

static void play_by_ordinal(const struct gpulock_request *request)
{
	struct gpulock_lock *lock;

	(void)request;
	if (report(device_lock(0, &lock))) {
		syscall(CALL_ENTER);
		leave(lock);
	}
}

static void ask_environment(struct gpulock_lock *lock)
{
	const char *const *changes;

	if (report(gpulock_lock_environment(lock, &changes)))
		require(strstr(token_of(lock), "b:"));
}

static void play_environment(const struct gpulock_request *request)
{
	play_with(request, ask_environment);
}

static void play_set_pid(const struct gpulock_request *request)
{
	play_with(request, name_job);
}

static void play_fork(const struct gpulock_request *request)
{
	struct gpulock_lock *lock;
	pid_t pid;
	int status;

	if (!report(gpulock_acquire(request, &lock)))
		return;
	pid = gpulock_lock_fork(lock);
	if (pid > 0) {
		report(gpulock_release(lock));
		require(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid);
		require(!status || WTERMSIG(status) == SIGKILL);
		return;
	}
	/* The lock is the child's, or still ours if there is no child. */
	report(pid);
	syscall(CALL_ENTER);
	leave(lock);
	if (!pid)
		_exit(0);
}

static void play_roster(const struct gpulock_request *request)
{
	struct roster roster;

	(void)request;
	/* One holder and one waiter: an error must not pass for an empty list. */
	if (report(gpulock_roster_read((const char *[]){ "a", "b" }, 2, &roster)))
		require(roster.holder_count == 1 && roster.waiter_count == 1);
	gpulock_roster_free(&roster);
}

static void ignore_name(void *data, const char *name)
{
	(void)data, (void)name;
}

static void start_a_fair_queue(void)
{
	start_a_queue();
	write_file(scratch_path("locks/policy"), "order=fair\n");
}

static void start_a_fair_queue_of_the_dead(void)
{
	start_a_fair_queue();
	other_actor = start_waiter(NULL, "device=a,b");
	actor_kill(other_actor);
	kill_actor();
}

/* To the subject's user. */
static void give_away_directory(void)
{
	require(geteuid() || !chown(scratch_path("locks"), USER_A, USER_A));
}

static void play_policy(const struct gpulock_request *request)
{
	struct directory dir;

	(void)request;
	if (!report(gpulock_directory_open(&dir, true)))
		return;
	report(private_write_policy(
		&dir, (struct policy){ .fair = true, .patience = DEFAULT_PATIENCE_MS }));
	gpulock_directory_close(&dir);
}

/* The next line fills the history, so that it is put aside. */
static void fill_history(void)
{
	const char *path = scratch_path("locks/history.%u", geteuid());

	write_file(path, "");
	require(!truncate(path, HISTORY_FILE_SIZE - 1));
}

static void end_as_a_job(struct gpulock_lock *lock)
{
	lock->ending = ENDED_EXITED;
}

static void play_history(const struct gpulock_request *request)
{
	play_with(request, end_as_a_job);
}

static void play_reap(const struct gpulock_request *request)
{
	(void)request;
	report(private_reap(ignore_name, NULL));
}

static void hold_range(void)
{
	int fd = range_file();

	require(!gpulock_range_lock(fd, GPULOCK_READ, 0, 1, 0, 0, &blocking_range));
	close(fd);
}

static void release_range(void)
{
	require(!gpulock_range_unlock(blocking_range));
}

static void open_file(void)
{
	file = range_file();
}

static void lock_range(int timeout_ms)
{
	struct gpulock_range *range;

	if (!report(gpulock_range_lock(file, GPULOCK_WRITE, 0, 1, 0, timeout_ms, &range)))
		return;
	syscall(CALL_ENTER);
	syscall(CALL_LEAVE);
	report(gpulock_range_unlock(range));
}

static void play_range(const struct gpulock_request *request)
{
	(void)request;
	lock_range(-1);
}

static void play_timed_range(const struct gpulock_request *request)
{
	(void)request;
	lock_range(LONG_MS);
}

const struct scene scenes[] = {
	{ "first_use", "device=a", .no_directory = true },
	{ "by_ordinal", "device=a", .prepare = crowd_descriptors, .play = play_by_ordinal },
	{ "named", .request = "name=n" },
	{ "refused", "device=a", 0, -EBUSY, .set = hold_a, .unblock = release_blocker,
	  .stays_blocked = true },
	{ "timed_out", "device=a", 500, -ETIMEDOUT, .set = hold_a, .unblock = release_blocker,
	  .stays_blocked = true },
	{ "wait", "device=a", LONG_MS, .set = hold_a, .unblock = release_blocker },
	{ "wait_for_a_death", "device=a", LONG_MS, .set = start_actor, .unblock = kill_actor,
	  .follower = true },
	{ "wait_for_a_job", "device=a", LONG_MS, .set = leave_a_job, .unblock = kill_job,
	  .needs_files = true },
	{ "wait_in_a_queue", "device=a", LONG_MS, .set = start_a_queue, .unblock = end_the_queue },
	{ "wait_in_a_fair_queue", "device=a", LONG_MS, .set = start_a_fair_queue,
	  .unblock = end_the_queue },
	{ "wait_fairly_past_the_dead", "device=a,b", LONG_MS, .rival = "device=a",
	  .set = start_a_fair_queue_of_the_dead, .unblock = release_blocker },
	{ "out_of_turn", "device=b", LONG_MS, .partner = "device=a", .nested = true,
	  .set = queue_for_both, .unblock = kill_actor, .stays_blocked = true, .harmless = true },
	{ "wait_for_a_script", "device=a", LONG_MS, .set = stamp_as_a_script, .unblock = kill_job,
	  .needs_files = true },
	{ "wait_among_junk", "device=a", LONG_MS, .set = hold_among_junk,
	  .unblock = release_blocker },
	{ "wait_in_a_dead_seat", "device=a", LONG_MS, .set = hold_past_a_dead_waiter,
	  .unblock = release_blocker },
	{ "directory_removed", "device=a", LONG_MS, .set = hold_a, .unblock = remove_directory },
	{ "hand_over", "device=a", LONG_MS, .follower = true },
	{ "after_the_dead", "device=a", .set = leave_the_dead },
	{ "shared", "device=a shared", LONG_MS, .rival = "device=a" },
	{ "fraction", "device=a fraction=1/3", LONG_MS, .partner = "device=a fraction=1/2" },
	{ "wait_for_a_fraction", "device=a mem=12G", LONG_MS, .partner = "device=a fraction=1/4",
	  .set = hold_a_third, .unblock = release_blocker },
	{ "two_devices", "device=a,b", LONG_MS, .rival = "device=b" },
	{ "wait_for_two", "device=a,b", LONG_MS, .rival = "device=b", .set = hold_a,
	  .unblock = release_blocker },
	{ "any_device", "device=a,b gpus=1", LONG_MS, .rival = "device=b", .partner = "device=a" },
	{ "nested", "device=a", LONG_MS, .partner = "device=a", .nested = true, .follower = true },
	{ "orphaned", "device=a", LONG_MS, .partner = "device=a", .nested = true,
	  .orphaned = true },
	{ "environment", "device=a,b", .prepare = use_relative_directory,
	  .play = play_environment },
	{ "set_pid", "device=a", .set = start_job, .unblock = kill_job, .harmless = true,
	  .play = play_set_pid },
	{ "fork_parent", "device=a", .play = play_fork },
	{ "fork_child", "device=a", .play = play_fork, .in_child = true },
	{ "roster", "device=a", .set = start_a_queue, .unblock = end_the_queue, .needs_files = true,
	  .play = play_roster },
	{ "roster_unstamped", "device=a", .set = start_a_queue_unstamped, .unblock = end_the_queue,
	  .needs_files = true, .play = play_roster },
	{ "reap", "device=a", .partner = "device=b", .set = leave_the_dead, .play = play_reap },
	{ "policy", "device=a", .set = give_away_directory, .play = play_policy },
	{ "first_history", "device=a", .play = play_history },
	{ "full_history", "device=a", .prepare = fill_history, .play = play_history },
	{ "wait_apart", "device=0", LONG_MS, .apart = true, .set = start_actor_on_a_card,
	  .unblock = kill_actor, .follower = true },
	{ "fraction_apart", "device=0 fraction=1/3", LONG_MS, .apart = true,
	  .partner = "device=0 fraction=1/2" },
	{ "two_devices_apart", "device=0,1", .apart = true, .rival = "device=1" },
	{ "nested_apart", "device=0", .apart = true, .partner = "device=0", .nested = true },
	{ "orphaned_apart", "device=0", LONG_MS, .apart = true, .partner = "device=0",
	  .nested = true, .orphaned = true },
	{ "fork_child_apart", "device=0", .apart = true, .play = play_fork, .in_child = true },
	{ "range", RANGE, .set = hold_range, .unblock = release_range, .prepare = open_file,
	  .play = play_range },
	{ "timed_range", RANGE, .set = hold_range, .unblock = release_range, .prepare = open_file,
	  .play = play_timed_range },
	{ 0 },
};
