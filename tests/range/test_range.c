// SPDX-License-Identifier: MIT
/* What a byte-range lock covers, whom it excludes, and what it refuses. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "gpulock.h"
#include "support/sandbox.h"

static int file;

static int setup(void **state)
{
	sandbox_setup(state);
	file = open(scratch_path("data"), O_RDWR | O_CREAT, 0600);
	return file < 0;
}

static int teardown(void **state)
{
	close(file);
	return sandbox_teardown(state);
}

static struct gpulock_range *hold(enum gpulock_access access, uint64_t offset, uint64_t size)
{
	struct gpulock_range *range;

	require(!gpulock_range_lock(file, access, offset, size, 0, -1, &range));
	return range;
}

static int attempt_on(int fd, enum gpulock_access access, uint64_t offset, uint64_t size,
		      uint64_t block, int64_t timeout_ms)
{
	struct gpulock_range *range = (void *)&range;
	int error = gpulock_range_lock(fd, access, offset, size, block, timeout_ms, &range);

	require(!error == !!range);
	require(!gpulock_range_unlock(range));
	return error;
}

static int attempt(enum gpulock_access access, uint64_t offset, int64_t timeout_ms)
{
	return attempt_on(file, access, offset, 1, 0, timeout_ms);
}

static void assert_covers(uint64_t offset, uint64_t size, uint64_t block, off_t start, off_t length)
{
	struct flock found = { .l_type = F_WRLCK };
	struct gpulock_range *range;

	require(!gpulock_range_lock(file, GPULOCK_WRITE, offset, size, block, 0, &range));
	require(!fcntl(file, F_GETLK, &found));
	assert_int_equal(found.l_type, F_WRLCK);
	assert_int_equal(found.l_start, start);
	assert_int_equal(found.l_len, length);
	require(!gpulock_range_unlock(range));
}

static void covers_whole_blocks(void **state)
{
	(void)state;
	assert_covers(4090, 100, 0, 0, 8192);
	assert_covers(0, 4096, 0, 0, 4096);
	assert_covers(4096, 4097, 0, 4096, 8192);
	assert_covers(8191, 1, 0, 4096, 4096);
	assert_covers(600, 1, 512, 512, 512);
	assert_covers(999, 2, 1000, 0, 2000);
	assert_covers(7, 3, 1, 7, 3);
	assert_covers(INT64_MAX, 1, 0, INT64_MAX - 4095, 0);
	assert_covers(0, INT64_MAX, 0, 0, 0);
}

static void readers_share_and_writers_do_not(void **state)
{
	struct gpulock_range *reader = hold(GPULOCK_READ, 10, 1);
	struct gpulock_range *writer = hold(GPULOCK_WRITE, 4096, 1);

	(void)state;
	assert_int_equal(attempt(GPULOCK_READ, 20, 0), 0);
	assert_int_equal(attempt(GPULOCK_WRITE, 20, 0), -EBUSY);
	assert_contains(gpulock_message(), "bytes 0 to 4095");
	assert_int_equal(attempt(GPULOCK_READ, 8191, 0), -EBUSY);
	assert_int_equal(attempt(GPULOCK_WRITE, 8192, 0), 0);
	gpulock_range_unlock(reader);
	assert_int_equal(attempt(GPULOCK_WRITE, 20, 0), 0);
	assert_int_equal(attempt(GPULOCK_WRITE, 4096, 0), -EBUSY);
	gpulock_range_unlock(writer);
}

/* Runs `step` in a child that then sleeps. */
static pid_t in_sleeping_child(void (*step)(void))
{
	int done[2];
	char byte;
	pid_t child;

	require(!pipe(done));
	child = sandbox_fork();
	if (!child) {
		step();
		require(write(done[1], "", 1) == 1);
		for (;;)
			pause();
	}
	close(done[1]);
	require(read(done[0], &byte, 1) == 1);
	close(done[0]);
	return child;
}

static void lock_one_byte_plainly(void)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = 4000, .l_len = 1 };

	require(fcntl(file, F_SETLK, &lock) == -1 && errno == EAGAIN);
	lock.l_start = 5000;
	require(!fcntl(file, F_SETLK, &lock));
}

static void conflicts_with_plain_fcntl_locks(void **state)
{
	struct gpulock_range *range = hold(GPULOCK_READ, 0, 1);
	pid_t child = in_sleeping_child(lock_one_byte_plainly);

	(void)state;
	assert_int_equal(attempt(GPULOCK_READ, 4096, 0), -EBUSY);
	kill(child, SIGKILL);
	assert_int_equal(attempt(GPULOCK_READ, 4096, -1), 0);
	gpulock_range_unlock(range);
}

static void a_time_limit_is_waited_out(void **state)
{
	struct gpulock_range *range = hold(GPULOCK_WRITE, 0, 1);
	int64_t deadline = gpulock_clock_deadline(30);

	(void)state;
	assert_int_equal(attempt(GPULOCK_WRITE, 0, 30), -ETIMEDOUT);
	assert_true(gpulock_clock_now() >= deadline);
	gpulock_range_unlock(range);
}

static void waiting_for_itself_is_refused(void **state)
{
	struct gpulock_range *range = hold(GPULOCK_READ, 0, 8192);

	(void)state;
	assert_int_equal(attempt(GPULOCK_WRITE, 8000, -1), -EDEADLK);
	assert_int_equal(attempt(GPULOCK_READ, 8000, -1), 0);
	gpulock_range_unlock(range);
	range = hold(GPULOCK_WRITE, 0, 8192);
	assert_int_equal(attempt(GPULOCK_READ, 8000, -1), -EDEADLK);
	gpulock_range_unlock(range);
}

/* The locks on a second descriptor stand in for another process's. */
static void its_other_ranges_are_no_deadlock(void **state)
{
	const struct flock middle = { .l_type = F_WRLCK, .l_start = 8192, .l_len = 4096 };
	const struct flock last = { .l_type = F_WRLCK, .l_start = 24576, .l_len = 4096 };
	struct gpulock_range *below = hold(GPULOCK_WRITE, 0, 1),
			     *above = hold(GPULOCK_READ, 20480, 1);
	int other = open(scratch_path("data"), O_RDWR | O_CLOEXEC);

	require(!fcntl(other, F_OFD_SETLK, &middle) && !fcntl(other, F_OFD_SETLK, &last));
	assert_int_equal(attempt(GPULOCK_WRITE, 8192, 1), -ETIMEDOUT);
	/* It overlaps our own, but both only read. */
	assert_int_equal(attempt_on(file, GPULOCK_READ, 20480, 8192, 0, 1), -ETIMEDOUT);
	close(other);
	gpulock_range_unlock(below);
	gpulock_range_unlock(above);
}

static _Atomic int interruptions;

static void count_interruption(int number)
{
	(void)number;
	interruptions++;
}

struct waiter {
	int64_t timeout_ms;
	_Atomic bool started;
	_Atomic int result;
};

static void *wait_for_first_block(void *data)
{
	struct waiter *waiter = data;

	waiter->started = true;
	waiter->result = attempt(GPULOCK_WRITE, 0, waiter->timeout_ms);
	return NULL;
}

static void waits_outlast_signals_and_cancellation(void **state)
{
	static const int64_t limits[] = { -1, PATIENCE_MS, INT64_MAX };

	(void)state;
	/* ThreadSanitizer holds most other signals back for as long as a thread is in fcntl(). */
	sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = count_interruption }, NULL);
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		struct waiter waiter = { .timeout_ms = limits[i], .result = 1 };
		struct gpulock_range *range = hold(GPULOCK_WRITE, 0, 1);
		pthread_t thread;

		require(!pthread_create(&thread, NULL, wait_for_first_block, &waiter));
		for (interruptions = 0; !waiter.started || interruptions < 10; usleep(100))
			require(waiter.result == 1 && !pthread_kill(thread, SIGPIPE));
		require(!pthread_cancel(thread));
		gpulock_range_unlock(range);
		require(!pthread_join(thread, NULL));
		assert_int_equal(waiter.result, 0);
	}
}

static struct gpulock_range *inherited;

static void unlock_inherited(void)
{
	int reused = dup(file);

	require(attempt(GPULOCK_WRITE, 0, 1) == -ETIMEDOUT);
	require(!gpulock_range_unlock(inherited));
	require(!close(reused));
}

static void a_forked_child_cannot_unlock(void **state)
{
	(void)state;
	inherited = hold(GPULOCK_WRITE, 0, 1);
	in_sleeping_child(unlock_inherited);
	assert_int_equal(attempt(GPULOCK_WRITE, 0, 0), -EBUSY);
	gpulock_range_unlock(inherited);
	assert_int_equal(attempt(GPULOCK_WRITE, 0, 0), 0);
}

static void a_forked_child_does_not_keep_it(void **state)
{
	int alive[2], started[2];
	char byte;

	(void)state;
	require(!pipe(alive) && !pipe(started));
	if (!sandbox_fork()) {
		close(alive[1]);
		hold(GPULOCK_WRITE, 0, 1);
		if (!fork())
			require(write(started[1], "", 1) == 1 && !read(alive[0], &byte, 1));
		_exit(0);
	}
	require(read(started[0], &byte, 1) == 1);
	assert_int_equal(attempt(GPULOCK_WRITE, 0, PATIENCE_MS), 0);
	for (int i = 0; i < 2; i++)
		require(!close(alive[i]) && !close(started[i]));
}

static void outlives_the_name_and_the_descriptor(void **state)
{
	int copy = dup(file);
	struct gpulock_range *range;

	(void)state;
	require(!unlink(scratch_path("data")));
	require(!gpulock_range_lock(copy, GPULOCK_WRITE, 0, 1, 0, 0, &range));
	close(copy);
	assert_int_equal(attempt(GPULOCK_READ, 0, 0), -EBUSY);
	gpulock_range_unlock(range);
}

static void refuses_bad_ranges(void **state)
{
	(void)state;
	assert_int_equal(attempt_on(file, GPULOCK_READ, 5, 0, 0, 0), -EINVAL);
	assert_int_equal(attempt_on(file, GPULOCK_READ, UINT64_MAX, 2, 0, 0), -EOVERFLOW);
	assert_int_equal(attempt_on(file, GPULOCK_READ, 2, UINT64_MAX, 0, 0), -EOVERFLOW);
	assert_int_equal(attempt_on(file, GPULOCK_READ, INT64_MAX, 2, 0, 0), -EOVERFLOW);
	assert_int_equal(attempt_on(file, GPULOCK_READ, INT64_MAX, 1, 1000, 0), -EOVERFLOW);
	assert_int_equal(attempt_on(file, GPULOCK_READ, 0, 1, UINT64_MAX, 0), -EOVERFLOW);
	assert_int_equal(attempt(GPULOCK_READ | GPULOCK_WRITE, 0, 0), -EINVAL);
	assert_int_equal(gpulock_range_lock(file, GPULOCK_READ, 0, 1, 0, 0, NULL), -EINVAL);
}

static void assert_opened_as(const char *path, int flags, int for_reading, int for_writing)
{
	int fd = open(path, flags), next = dup(file);

	close(next);
	assert_int_equal(attempt_on(fd, GPULOCK_READ, 0, 1, 0, 0), for_reading);
	assert_int_equal(attempt_on(fd, GPULOCK_WRITE, 0, 1, 0, 0), for_writing);
	assert_int_equal(fcntl(next, F_GETFD), -1);
	close(fd);
}

static void needs_a_file_that_is_open_for_the_purpose(void **state)
{
	(void)state;
	assert_opened_as(scratch_path("data"), O_RDONLY, 0, -EBADF);
	assert_opened_as(scratch_path("data"), O_WRONLY, -EBADF, 0);
	assert_opened_as(scratch_path("data"), O_PATH, -EBADF, -EBADF);
	assert_opened_as(scratch_path("missing"), O_RDWR, -EBADF, -EBADF);
	assert_opened_as("/dev/null", O_RDWR, -EINVAL, -EINVAL);
}

static void explains_a_file_that_cannot_be_reopened(void **state)
{
	pid_t child = sandbox_fork();

	(void)state;
	if (!child) {
		require(!fchmod(file, 0444));
		if (!geteuid())
			become_user(1000);
		require(attempt(GPULOCK_WRITE, 0, 0) == -EACCES);
		assert_contains(gpulock_message(), "open the file again");
		_exit(0);
	}
	assert_int_equal(sandbox_wait(child), 0);
}

#define range_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		range_test(covers_whole_blocks),
		range_test(readers_share_and_writers_do_not),
		range_test(conflicts_with_plain_fcntl_locks),
		range_test(a_time_limit_is_waited_out),
		range_test(waiting_for_itself_is_refused),
		range_test(its_other_ranges_are_no_deadlock),
		range_test(waits_outlast_signals_and_cancellation),
		range_test(a_forked_child_cannot_unlock),
		range_test(a_forked_child_does_not_keep_it),
		range_test(outlives_the_name_and_the_descriptor),
		range_test(refuses_bad_ranges),
		range_test(needs_a_file_that_is_open_for_the_purpose),
		range_test(explains_a_file_that_cannot_be_reopened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
