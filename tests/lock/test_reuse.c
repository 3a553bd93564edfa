// SPDX-License-Identifier: MIT
/* Files that are kept for reuse: spare lock files, and the lowest seats. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#include "queue/reap.h"
#include "support/locks.h"

#define TRY_A "device=a wait=0"

static const char *spare_of(uid_t uid)
{
	char name[32];

	snprintf(name, sizeof(name), "a.%u.spare", uid);
	return lock_path(name);
}

static struct stat stat_of(const char *path)
{
	struct stat st;

	require(!lstat(path, &st));
	return st;
}

static void leave_spare(void)
{
	for (int i = 0; i < 2; i++)
		require(!try_words(TRY_A));
	require(!access(spare_of(geteuid()), F_OK));
}

static void *lock_once(void *result)
{
	*(int *)result = try_words(TRY_A);
	return NULL;
}

static void first_lock_and_named_locks_leave_no_spare(void **state)
{
	pthread_t thread;
	int result = -1;

	require(!pthread_create(&thread, NULL, lock_once, &result) && !pthread_join(thread, NULL));
	assert_int_equal(result, 0);
	for (int i = 0; i < 3; i++)
		assert_int_equal(try_words("name=n"), 0);
	assert_int_equal(count_lock_files(".spare") + count_lock_files(".lock"), 0);
}

static void spare_is_blank_and_becomes_the_lock_file(void **state)
{
	struct gpulock_lock *lock;
	struct stat spare;
	const char *text;
	int fd;

	leave_spare();
	assert_int_equal(count_lock_files(".lock"), 0);
	text = read_file(spare_of(geteuid()));
	assert_string_equal(text + strspn(text, " \n"), "");
	/* While it is open, no new file can have its number. */
	fd = open(spare_of(geteuid()), O_RDONLY | O_CLOEXEC);
	require(fd >= 0 && !fstat(fd, &spare));

	require(!acquire_words(TRY_A, &lock));
	assert_int_equal(stat_of(lock_path("a.lock")).st_ino, spare.st_ino);
	assert_int_equal(strtol(read_file(lock_path("a.lock")), NULL, 10), getpid());
	assert_int_equal(actor_result(actor_start(NULL, TRY_A)), -EBUSY);
	gpulock_release(lock);
	close(fd);
	start_holder(NULL, TRY_A);
}

static void spare_never_replaces_a_lock_file(void **state)
{
	struct record record = record_for(start_sleeper());

	leave_spare();
	leave_record("a.lock", &record);
	assert_int_equal(try_words(TRY_A), -EBUSY);
	assert_int_equal(count_lock_files(".spare"), 1);
}

static void assert_spare_is_passed_over(void)
{
	ino_t junk = stat_of(spare_of(geteuid())).st_ino;

	assert_int_equal(try_words(TRY_A), 0);
	assert_int_equal(count_lock_files(".lock"), 0);
	assert_int_equal(stat_of(spare_of(geteuid())).st_ino, junk);
}

static void damaged_spare_is_passed_over(void **state)
{
	struct gpulock_lock *lock;

	leave_spare();
	require(!link(spare_of(geteuid()), scratch_path("backup")));
	assert_spare_is_passed_over();

	require(!unlink(scratch_path("backup")) && !chmod(spare_of(geteuid()), 0600));
	require(!acquire_words(TRY_A, &lock));
	assert_int_equal(stat_of(lock_path("a.lock")).st_mode & 07777, FILE_MODE);
	gpulock_release(lock);

	write_file(scratch_path("precious"), "text");
	require(!unlink(spare_of(geteuid())));
	require(!symlink(scratch_path("precious"), spare_of(geteuid())));
	assert_spare_is_passed_over();
	assert_string_equal(read_file(scratch_path("precious")), "text");
}

static void each_user_has_a_spare(void **state)
{
	need_root();
	leave_spare();
	for (uid_t uid = USER_A; uid <= USER_B; uid++) {
		actor_release(start_holder(&(struct role){ .uid = uid }, TRY_A));
		assert_int_equal(stat_of(spare_of(uid)).st_uid, uid);
	}
	assert_int_equal(count_lock_files(".lock"), 0);
}

static void refuse_report(void *data, const char *name)
{
	(void)data;
	fail_msg("%s was reported", name);
}

static void reap_removes_spares_in_silence(void **state)
{
	leave_spare();
	assert_int_equal(gpulock_reap(refuse_report, NULL), 0);
	assert_int_equal(count_lock_files("a."), 0);
}

/* Serves the first of two waiters, and returns the second, which is then the holder. */
static struct actor *serve_two(void)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *first = start_waiter(NULL, "device=a");
	struct actor *second = start_waiter(NULL, "device=a");

	actor_release(holder);
	assert_int_equal(actor_result(first), 0);
	actor_release(first);
	assert_int_equal(actor_result(second), 0);
	assert_int_equal(count_lock_files(".ticket"), 2);
	return second;
}

static void seats_are_reused_until_the_queue_has_emptied(void **state)
{
	struct actor *holder = serve_two(), *newcomer = start_waiter(NULL, "device=a");

	assert_int_equal(count_lock_files(".ticket"), 2);
	actor_release(holder);
	assert_int_equal(actor_result(newcomer), 0);
	actor_release(newcomer);
	assert_int_equal(count_lock_files("+") + count_lock_files("queue"), 0);
}

static void waiter_that_gives_up_last_clears_the_seats(void **state)
{
	serve_two();
	assert_int_equal(try_words("device=a wait=0.05"), -ETIMEDOUT);
	assert_int_equal(count_lock_files("+") + count_lock_files("queue"), 0);
}

static void lone_locker_clears_the_seats_of_a_killed_winner(void **state)
{
	actor_kill(serve_two());
	assert_int_equal(try_words(TRY_A), 0);
	assert_int_equal(count_lock_files("+") + count_lock_files("queue"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(first_lock_and_named_locks_leave_no_spare),
		sandbox_test(spare_is_blank_and_becomes_the_lock_file),
		sandbox_test(spare_never_replaces_a_lock_file),
		sandbox_test(damaged_spare_is_passed_over),
		sandbox_test(each_user_has_a_spare),
		sandbox_test(reap_removes_spares_in_silence),
		sandbox_test(seats_are_reused_until_the_queue_has_emptied),
		sandbox_test(waiter_that_gives_up_last_clears_the_seats),
		sandbox_test(lone_locker_clears_the_seats_of_a_killed_winner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
