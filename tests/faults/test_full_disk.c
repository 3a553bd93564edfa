// SPDX-License-Identifier: MIT
/* Locking goes on when the lock directory's disk has no block left. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "support/actor.h"
#include "support/command.h"

static struct command command;

static void unmount(void *unused)
{
	umount2(scratch_path("disk"), MNT_DETACH);
}

static void mount_small_disk(void)
{
	need_root();
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		skip_because("needs a mount namespace");
	write_file(scratch_path("disk/mount point"), "");
	require(!mount("tmpfs", scratch_path("disk"), "tmpfs", 0, "size=64k"));
	sandbox_defer(unmount, NULL);
	setenv("GPULOCK_DIR", scratch_path("disk/locks"), 1);
}

static void fill_disk(void)
{
	static const char block[4096];
	int fd = open(scratch_path("disk/filler"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	while (write(fd, block, sizeof(block)) > 0)
		;
	require(errno == ENOSPC);
	close(fd);
}

static void test_holders_exclude_each_other_and_waiters_are_served(void **state)
{
	struct actor *holder, *waiter;

	mount_small_disk();
	fill_disk();
	holder = start_holder(NULL, "device=a,b");
	assert_int_equal(try_words("device=a wait=0"), -EBUSY);
	assert_int_equal(try_words("device=b shared wait=0"), -EBUSY);
	waiter = start_waiter(NULL, "device=a fraction=1/2");
	actor_still_waits(waiter);
	actor_release(holder);
	assert_int_equal(holder->last.result, 0);
	assert_int_equal(actor_result(waiter), 0);
	start_holder(NULL, "device=a fraction=1/2");
	assert_int_equal(try_words("device=a fraction=1/4 wait=0"), -EBUSY);
	actor_kill(waiter);
	assert_int_equal(try_words("device=a fraction=1/4"), 0);
}

static void test_those_who_queued_before_keep_their_order(void **state)
{
	struct actor *holder, *first, *late;

	mount_small_disk();
	holder = start_holder(NULL, "device=a");
	first = start_waiter(NULL, "device=a");
	fill_disk();
	late = start_waiter(NULL, "device=a");
	actor_release(holder);
	assert_int_equal(actor_result(first), 0);
	actor_still_waits(late);
	actor_release(first);
	assert_int_equal(actor_result(late), 0);
}

static void test_run_holds_its_lock_and_says_what_it_lacks(void **state)
{
	struct command other;

	mount_small_disk();
	fill_disk();
	command_start(&command, GPULOCK("run", "-da", "sh", "-c", "echo in; cat; exit 3"), NULL);
	command_expect(&command, "in");
	command_expect_error(&command, "No space left on device; the lock holds");
	assert_runs(&other, GPULOCK("run", "-n", "-da", "true"), 75);
	assert_runs(&other, GPULOCK("status", "--json"), 0);
	assert_contains(other.out.text, "\"state\": \"held\"");
	command_complete(&other, GPULOCK("doctor"));
	assert_contains(other.out.text, "its disk is full");
	assert_finishes(&command, 3);
	assert_runs(&other, GPULOCK("run", "-n", "-da", "gpulock", "run", "-n", "true"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(test_holders_exclude_each_other_and_waiters_are_served),
		sandbox_test(test_those_who_queued_before_keep_their_order),
		sandbox_test(test_run_holds_its_lock_and_says_what_it_lacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
