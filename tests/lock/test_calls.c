// SPDX-License-Identifier: MIT
/* The four calls, within one process and across fork. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/locks.h"

static void lock_file_is_stamped_and_removed(void **state)
{
	int descriptors = count_descriptors(0);
	struct gpulock_lock *lock;
	char line[16];
	struct stat st;

	assert_int_equal(device_lock(1, &lock), 0);
	assert_int_equal(gpulock_lock_count(lock), 1);
	assert_string_equal(gpulock_lock_id(lock, 0), "b");
	assert_int_equal(gpulock_lock_ordinal(lock, 0), 1);
	assert_null(gpulock_lock_id(lock, 1));
	assert_int_equal(gpulock_lock_ordinal(lock, -1), -EINVAL);
	snprintf(line, sizeof(line), "%d\n", getpid());
	assert_memory_equal(read_file(lock_path("b.lock")), line, strlen(line));
	assert_int_equal(stat(lock_path("b.lock"), &st), 0);
	assert_int_equal(st.st_mode & 07777, 01666);
	assert_int_equal(strlen(read_file(lock_path("b.lock"))), st.st_size);
	assert_int_equal(device_unlock(lock), 0);
	assert_int_equal(count_lock_files(".lock"), 0);
	assert_int_equal(count_descriptors(0), descriptors);
	assert_int_equal(device_unlock(NULL), 0);
	assert_string_equal(gpulock_version(), GPULOCK_VERSION);
}

static void busy_device_says_who_has_it(void **state)
{
	struct actor *holder = start_holder(NULL, "device=0 label=training");
	struct gpulock_lock *lock = (void *)holder;
	int64_t started;
	char pid[32];

	snprintf(pid, sizeof(pid), "(pid %d) since ", holder->pid);
	assert_int_equal(device_trylock(0, &lock), -EBUSY);
	assert_null(lock);
	assert_contains(gpulock_message(), pid);
	assert_contains(gpulock_message(), "training");
	assert_int_equal(device_timedlock(0, 0, &lock), -ETIMEDOUT);
	started = gpulock_clock_now();
	assert_int_equal(device_timedlock(0, 50, &lock), -ETIMEDOUT);
	assert_true(gpulock_clock_now() - started >= 50 * MILLISECOND);
	assert_int_equal(count_lock_files("+"), 0);
	assert_int_equal(try_words("device=1 wait=0"), 0);
	actor_release(holder);
	assert_int_equal(device_timedlock(0, -5, &lock), 0);
	device_unlock(lock);
}

static void bad_devices_are_refused(void **state)
{
	struct gpulock_lock *lock;

	assert_int_equal(device_lock(-1, &lock), -EINVAL);
	assert_contains(gpulock_message(), "-1");
	assert_int_equal(device_lock(4, &lock), -ENODEV);
	assert_null(lock);
	assert_int_equal(device_lock(0, NULL), -EINVAL);
	assert_int_equal(count_lock_files(""), 0);
}

static void a_thread_cannot_wait_for_itself(void **state)
{
	struct gpulock_lock *lock, *half;

	assert_int_equal(device_lock(0, &lock), 0);
	assert_int_equal(try_words("device=0"), -EDEADLK);
	assert_int_equal(try_words("device=0,1"), -EDEADLK);
	assert_int_equal(try_words("device=0 shared"), -EDEADLK);
	assert_int_equal(try_words("device=0 wait=0"), -EBUSY);
	assert_int_equal(try_words("device=0,1 gpus=1"), 0);
	assert_int_equal(acquire_words("device=1 fraction=1/2", &half), 0);
	assert_int_equal(try_words("device=1 fraction=1/2"), 0);
	assert_int_equal(try_words("device=1 fraction=2/3"), -EDEADLK);
	device_unlock(half);
	device_unlock(lock);
}

static void *try_and_unlock(void *lock)
{
	static int results[2];

	results[0] = try_words("device=0 wait=0");
	results[1] = device_unlock(lock);
	return results;
}

static void lock_survives_a_close_and_excludes_threads(void **state)
{
	struct gpulock_lock *lock;
	pthread_t thread;
	int *results;
	char *json;

	assert_int_equal(device_lock(0, &lock), 0);
	close(open(lock_path("a.lock"), O_RDWR));
	close(open(lock_path(""), O_RDONLY));
	assert_int_equal(gpulock_status_json(&json), 0);
	free(json);
	assert_int_equal(actor_result(actor_start(NULL, "device=0 wait=0")), -EBUSY);
	require(!pthread_create(&thread, NULL, try_and_unlock, lock));
	require(!pthread_join(thread, (void **)&results));
	assert_int_equal(results[0], -EBUSY);
	assert_int_equal(results[1], 0);
	assert_int_equal(try_words("device=0 wait=0"), 0);
}

static atomic_int inside, faults;

static void *take_turns(void *unused)
{
	for (int i = 0; i < 100; i++) {
		struct gpulock_lock *lock;

		faults += device_lock(0, &lock) != 0;
		faults += inside++ != 0;
		sched_yield();
		inside--;
		faults += device_unlock(lock) != 0;
	}
	return NULL;
}

static void threads_never_overlap(void **state)
{
	pthread_t threads[4];

	for (size_t i = 0; i < COUNT_OF(threads); i++)
		require(!pthread_create(&threads[i], NULL, take_turns, NULL));
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(faults, 0);
}

static volatile sig_atomic_t alarms;

static void count_alarm(int signal)
{
	alarms = 1;
}

static void waits_carry_on_through_signals(void **state)
{
	struct itimerval often = { { 0, 2000 }, { 0, 2000 } }, never = { 0 };
	struct gpulock_request *request = request_from("device=0");
	struct sigaction action = { .sa_handler = count_alarm };
	struct gpulock_lock *lock;
	sigset_t mask;

	start_holder(NULL, "device=0");
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	assert_int_equal(device_timedlock(0, 100, &lock), -ETIMEDOUT);
	assert_true(alarms);
	gpulock_request_set_flags(request, GPULOCK_INTERRUPTIBLE);
	assert_int_equal(gpulock_acquire(request, &lock), -EINTR);
	setitimer(ITIMER_REAL, &never, NULL);
	sigprocmask(SIG_BLOCK, NULL, &mask);
	assert_false(sigismember(&mask, SIGALRM));
	gpulock_request_free(request);
}

static void locking_is_a_good_guest(void **state)
{
	pid_t pid = sandbox_fork();

	if (!pid) {
		struct gpulock_lock *lock;
		struct proc_stat stat;
		uint64_t threads;

		require(!gpulock_proc_stat(getpid(), &stat));
		threads = stat.threads;
		umask(077);
		for (int fd = 0; fd <= STDERR_FILENO; fd++)
			close(fd);
		require(!device_lock(0, &lock));
		for (int fd = 0; fd <= STDERR_FILENO; fd++)
			require(fcntl(fd, F_GETFD) < 0);
		require(umask(0) == 077 && !getenv("GPULOCK_TOKEN"));
		require(!gpulock_proc_stat(getpid(), &stat) && stat.threads == threads);
		_exit(0);
	}
	assert_int_equal(sandbox_wait(pid), 0);
}

static void forked_child_owns_nothing(void **state)
{
	struct gpulock_lock *lock;
	pid_t pid;

	assert_int_equal(device_lock(0, &lock), 0);
	pid = sandbox_fork();
	if (!pid) {
		const char *const *changes;
		int fd = open("/dev/null", O_RDONLY);

		require(gpulock_lock_environment(lock, &changes) == -EPERM);
		require(gpulock_lock_set_pid(lock, getpid()) == -EPERM);
		require(gpulock_lock_fork(lock) == -EPERM);
		require(try_words("device=0 wait=10ms") == -ETIMEDOUT);
		require(!device_unlock(lock) && !close(fd));
		_exit(0);
	}
	assert_int_equal(sandbox_wait(pid), 0);
	assert_int_equal(actor_result(actor_start(NULL, "device=0 wait=0")), -EBUSY);
	start_sleeper();
	device_unlock(lock);
	assert_int_equal(actor_result(actor_start(NULL, "device=0 wait=0")), 0);
}

/* It runs no fork handler, so it has the lock's descriptors. */
static void nor_does_a_child_of_the_bare_system_call(void **state)
{
	struct gpulock_lock *lock;
	int status;
	pid_t pid;

	/* From its second lock on, a process remembers its PID. */
	for (int round = 0; round < 2; round++) {
		assert_int_equal(device_lock(0, &lock), 0);
		pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
		if (!pid)
			syscall(SYS_exit, device_unlock(lock));
		require(waitpid(pid, &status, 0) == pid && !status);
		assert_int_equal(actor_result(actor_start(NULL, "device=0 wait=0")), -EBUSY);
		device_unlock(lock);
	}
}

static pid_t *orphan;

static void leave_a_child(struct gpulock_lock *lock)
{
	int ready[2];
	char byte;

	require(!pipe(ready));
	if (!fork()) {
		*orphan = getpid();
		alarm(PATIENCE_MS / 1000);
		close(ready[1]);
		pause();
	}
	close(ready[1]);
	require(!read(ready[0], &byte, 1));
}

static void forked_child_does_not_keep_a_dead_parents_lock(void **state)
{
	orphan = shared_memory(sizeof(*orphan));
	actor_kill(start_holder(&(struct role){ .holding = leave_a_child }, "device=0"));
	assert_int_equal(try_words("device=0 wait=0"), 0);
	assert_int_equal(kill(*orphan, SIGKILL), 0);
}

static void lock_can_move_to_a_child(void **state)
{
	struct gpulock_lock *lock;
	int go[2];
	pid_t pid;
	char byte;

	require(!pipe(go) && !acquire_words("device=0,1", &lock));
	pid = gpulock_lock_fork(lock);
	if (!pid) {
		close(go[1]);
		_exit(read(go[0], &byte, 1) || try_words("device=1") != -EDEADLK ||
		      gpulock_release(lock));
	}
	assert_true(pid > 0);
	assert_int_equal(gpulock_release(lock), 0);
	assert_int_equal(try_words("device=1 wait=10ms"), -ETIMEDOUT);
	close(go[1]);
	close(go[0]);
	assert_int_equal(sandbox_wait(pid), 0);
	assert_int_equal(count_lock_files(".lock"), 0);
}

static int stop_waiting(void *data, int64_t waited_ms, int ahead, const char *text)
{
	return 1;
}

static void only_the_same_key_in_the_same_directory_is_a_deadlock(void **state)
{
	struct gpulock_request *request = request_from("device=b");
	struct gpulock_lock *a, *b, *lock;

	gpulock_request_set_progress(request, stop_waiting, NULL);
	require(!acquire_words("device=b", &b));
	setenv("GPULOCK_DIR", scratch_path("other"), 1);
	start_holder(NULL, "device=b");
	require(!acquire_words("device=a,b gpus=1", &a));
	assert_int_equal(gpulock_acquire(request, &lock), -ECANCELED);
	gpulock_release(b);
	gpulock_release(a);
	gpulock_request_free(request);
}

static int release_other(void *lock, int64_t waited_ms, int ahead, const char *text)
{
	gpulock_release(*(struct gpulock_lock **)lock);
	*(struct gpulock_lock **)lock = NULL;
	return 0;
}

static void a_pools_thread_may_wait_for_its_last_tasks_lock(void **state)
{
	struct gpulock_request *request = request_from("device=a");
	struct gpulock_lock *first, *second;

	gpulock_request_set_flags(request, GPULOCK_ANY_THREAD);
	gpulock_request_set_progress(request, release_other, &first);
	require(!gpulock_acquire(request, &first));
	assert_int_equal(gpulock_acquire(request, &second), 0);
	assert_null(first);
	gpulock_release(second);
	gpulock_request_free(request);
}

static void an_ancestor_is_named_among_other_holders(void **state)
{
	struct gpulock_lock *own;

	start_holder(NULL, "device=a shared");
	require(!acquire_words("device=a shared", &own));
	start_holder(NULL, "device=a shared");
	assert_contains(start_waiter(NULL, "device=a")->last.text, "an ancestor of this process");
	gpulock_release(own);
}

static void a_holder_may_name_itself(void **state)
{
	struct gpulock_lock *lock;
	char before[RECORD_SIZE * 2];

	require(!device_lock(0, &lock));
	snprintf(before, sizeof(before), "%s", read_file(lock_path("a.lock")));
	assert_int_equal(gpulock_lock_set_pid(lock, getpid()), 0);
	assert_string_equal(read_file(lock_path("a.lock")), before);
	device_unlock(lock);
}

static int give_up_waiting(void *data, int64_t waited_ms, int ahead, const char *text)
{
	(void)data, (void)waited_ms, (void)ahead, (void)text;
	return 1;
}

static void its_own_lock_in_another_directory_is_no_deadlock(void **state)
{
	struct gpulock_request *request = request_from("device=a");
	struct gpulock_lock *own, *lock;

	require(!acquire_words("device=a", &own));
	use_other_directory();
	start_holder(NULL, "device=a");
	require(!gpulock_request_set_progress(request, give_up_waiting, NULL));
	assert_int_equal(gpulock_acquire(request, &lock), -ECANCELED);
	gpulock_request_free(request);
	require(!gpulock_release(own));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(lock_file_is_stamped_and_removed),
		sandbox_test(busy_device_says_who_has_it),
		sandbox_test(bad_devices_are_refused),
		sandbox_test(a_thread_cannot_wait_for_itself),
		sandbox_test(lock_survives_a_close_and_excludes_threads),
		sandbox_test(threads_never_overlap),
		sandbox_test(waits_carry_on_through_signals),
		sandbox_test(locking_is_a_good_guest),
		sandbox_test(forked_child_owns_nothing),
		sandbox_test(nor_does_a_child_of_the_bare_system_call),
		sandbox_test(forked_child_does_not_keep_a_dead_parents_lock),
		sandbox_test(lock_can_move_to_a_child),
		sandbox_test(only_the_same_key_in_the_same_directory_is_a_deadlock),
		sandbox_test(a_pools_thread_may_wait_for_its_last_tasks_lock),
		sandbox_test(an_ancestor_is_named_among_other_holders),
		sandbox_test(a_holder_may_name_itself),
		sandbox_test(its_own_lock_in_another_directory_is_no_deadlock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
