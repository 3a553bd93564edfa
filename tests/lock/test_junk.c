// SPDX-License-Identifier: MIT
/* Junk, traps and deletions in the lock directory. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "queue/roster.h"
#include "support/locks.h"

#define TRY_A "device=a wait=0"

static void unlocked_junk_is_no_holder(void **state)
{
	static char binary[5000];
	const char *const junk[] = {
		"", "0", "-1\n", "99999999999999999999999\n", "12 monkeys", "\xff\xfe\x01", binary,
	};

	for (size_t i = 0; i + 1 < sizeof(binary); i++)
		binary[i] = (char)(1 + i * 37 % 255);
	for (size_t i = 0; i < COUNT_OF(junk); i++) {
		write_file(lock_path("a.lock"), junk[i]);
		assert_int_equal(try_words(TRY_A), 0);
		assert_int_equal(count_lock_files(".lock"), 0);
	}
}

static void junk_that_cannot_be_tidied_does_not_hide_why_a_wait_ended(void **state)
{
	start_holder(NULL, "device=a");
	require(!mkdir(lock_path("+0.ticket"), 0755));
	assert_int_equal(try_words("device=a wait=0.05"), -ETIMEDOUT);
	assert_contains(gpulock_message(), "is held by");
}

static void expect_refusal(const char *why)
{
	assert_int_equal(try_words("device=a"), -EEXIST);
	assert_contains(gpulock_message(), lock_path("a.lock"));
	assert_contains(gpulock_message(), why);
	assert_int_equal(remove(lock_path("a.lock")), 0);
}

static void traps_at_the_lock_name_are_refused(void **state)
{
	struct stat st;

	write_file(scratch_path("victim"), "precious");
	chmod(scratch_path("victim"), 0600);
	require(!symlink(scratch_path("victim"), lock_path("a.lock")));
	expect_refusal("not a regular file");
	require(!symlink(scratch_path("nowhere"), lock_path("a.lock")));
	expect_refusal("not a regular file");
	require(!link(scratch_path("victim"), lock_path("a.lock")));
	expect_refusal("hard links");
	require(!mkfifo(lock_path("a.lock"), 0666));
	expect_refusal("not a regular file");
	require(!mkdir(lock_path("a.lock"), 0777));
	expect_refusal("not a regular file");

	assert_string_equal(read_file(scratch_path("victim")), "precious");
	require(!stat(scratch_path("victim"), &st));
	assert_int_equal(st.st_mode & 07777, 0600);
	assert_int_equal(access(scratch_path("nowhere"), F_OK), -1);
}

static void traps_at_other_names_are_stepped_round(void **state)
{
	struct actor *holder, *waiter;

	write_file(scratch_path("victim"), "precious");
	require(!mkdir(lock_path("a.0.fifo"), 0777) && !mkdir(lock_path("+1.fifo"), 0777));
	require(!symlink(scratch_path("victim"), lock_path("b.0.fifo")));
	require(!symlink(scratch_path("victim"), lock_path("+0.ticket")));
	require(!link(scratch_path("victim"), lock_path("+2.ticket")));
	holder = start_holder(NULL, "device=a,b");
	waiter = start_waiter(NULL, "device=a,b");
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
	assert_string_equal(read_file(scratch_path("victim")), "precious");
}

static void bytes_in_a_bell_wake_nobody(void **state)
{
	char junk[32] = "";
	int fd;

	start_holder(NULL, "device=a");
	fd = open(lock_path("a.0.fifo"), O_RDWR | O_NONBLOCK);
	require(fd >= 0 && write(fd, junk, sizeof(junk)) == sizeof(junk));
	assert_int_equal(try_words("device=a wait=200ms"), -ETIMEDOUT);
	/* Each look takes a byte, so what is left shows how seldom it looked. */
	assert_in_range(read(fd, junk, sizeof(junk)), sizeof(junk) - 5, sizeof(junk));
	close(fd);
}

static void plain_fcntl_locks_exclude_and_are_excluded(void **state)
{
	struct flock whole = { .l_type = F_WRLCK };
	int fd = open(lock_path("a.lock"), O_RDWR | O_CREAT, 0666);
	struct actor *waiter;

	require(fd >= 0 && !fcntl(fd, F_SETLK, &whole));
	assert_int_equal(actor_result(actor_start(NULL, "device=a shared wait=0")), -EBUSY);
	waiter = start_waiter(NULL, "device=a");
	assert_contains(waiter->last.text, "locked by another process");
	close(fd);
	assert_int_equal(actor_result(waiter), 0);
	fd = open(lock_path("a.lock"), O_RDWR);
	assert_int_equal(fcntl(fd, F_SETLK, &whole), -1);
	close(fd);
}

static void lock_on_the_whole_directory_keeps_time_limits(void **state)
{
	struct flock whole = { .l_type = F_RDLCK };
	int fd = open(lock_path(""), O_RDONLY);

	require(fd >= 0 && !fcntl(fd, F_OFD_SETLK, &whole));
	assert_int_equal(try_words("device=a wait=20ms"), -ETIMEDOUT);
	close(fd);
	assert_int_equal(try_words(TRY_A), 0);
}

static void deleting_the_files_admits_nobody(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *sharer = start_holder(NULL, "device=b fraction=1/2");
	const char *const keys[] = { "a", "b" };
	struct actor *waiter;
	struct roster roster;

	delete_lock_files();
	assert_int_equal(gpulock_roster_read(keys, 2, &roster), 0);
	assert_int_equal(roster.holder_count, 2);
	assert_int_equal(roster.holders[1].weight, WEIGHT_WHOLE / 2);
	gpulock_roster_free(&roster);
	assert_int_equal(try_words(TRY_A), -EBUSY);
	assert_contains(gpulock_message(), "record is missing");
	assert_int_equal(try_words("device=b fraction=2/3 wait=0"), -EBUSY);
	start_holder(NULL, "device=b fraction=1/2");
	actor_release(sharer);
	assert_int_equal(count_lock_files("b.lock"), 1);
	waiter = start_waiter(NULL, "device=a");
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void waiter_remakes_a_deleted_ticket(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *first = start_waiter(NULL, "device=a");
	struct actor *second = start_waiter(NULL, "device=a");

	delete_lock_files();
	while (count_lock_files(".ticket") < 2) {
		actor_next_report(first);
		actor_next_report(second);
	}
	actor_still_waits(first);
	actor_still_waits(second);
	assert_int_equal(second->last.ahead, 1);
	actor_release(holder);
	assert_int_equal(actor_result(first), 0);
	actor_still_waits(second);
}

static void waiter_follows_a_directory_that_was_removed(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *waiter = start_waiter(NULL, "device=a");

	actor_stop(waiter);
	delete_lock_files();
	require(!rmdir(lock_path("")));
	actor_release(holder);
	actor_continue(waiter);
	assert_int_equal(actor_result(waiter), 0);
	assert_int_equal(try_words(TRY_A), -EBUSY);
}

static void a_huge_table_keeps_the_order(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *first = start_waiter(NULL, "device=a"), *second;

	require(!truncate(lock_path("queue"), INT64_C(1) << 30));
	second = start_waiter(NULL, "device=a");
	assert_int_equal(second->last.ahead, 1);
	actor_release(holder);
	assert_int_equal(actor_result(first), 0);
	actor_still_waits(second);
}

static void junk_in_a_dead_waiters_seat_keeps_nobody_out(void **state)
{
	start_holder(NULL, "device=a");
	actor_kill(start_waiter(NULL, "device=a,b"));
	require(!unlink(lock_path("+0.ticket")) && !mkdir(lock_path("+0.ticket"), 0777));
	assert_int_equal(try_words("device=b wait=0"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(unlocked_junk_is_no_holder),
		sandbox_test(junk_that_cannot_be_tidied_does_not_hide_why_a_wait_ended),
		sandbox_test(traps_at_the_lock_name_are_refused),
		sandbox_test(traps_at_other_names_are_stepped_round),
		sandbox_test(bytes_in_a_bell_wake_nobody),
		sandbox_test(plain_fcntl_locks_exclude_and_are_excluded),
		sandbox_test(lock_on_the_whole_directory_keeps_time_limits),
		sandbox_test(deleting_the_files_admits_nobody),
		sandbox_test(waiter_remakes_a_deleted_ticket),
		sandbox_test(waiter_follows_a_directory_that_was_removed),
		sandbox_test(a_huge_table_keeps_the_order),
		sandbox_test(junk_in_a_dead_waiters_seat_keeps_nobody_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
