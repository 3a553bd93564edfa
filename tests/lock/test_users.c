// SPDX-License-Identifier: MIT
/* The directory, and sharing it between users and containers. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lock/directory.h"
#include "support/locks.h"

static const struct role user_a = { .uid = USER_A }, user_b = { .uid = USER_B };

static void be_private(void)
{
	umask(077);
}

static void directory_is_made_for_everyone(void **state)
{
	struct stat st;

	setenv("GPULOCK_DIR", scratch_path("deep/er/locks//"), 1);
	start_holder(&(struct role){ .prepare = be_private }, "device=a");
	require(!stat(scratch_path("deep/er/locks"), &st));
	assert_int_equal(st.st_mode & 07777, 01777);
	require(!stat(scratch_path("deep/er"), &st));
	assert_int_equal(st.st_mode & 0777, 0755);
}

static void two_users_start_together_on_no_directory(void **state)
{
	need_root();
	for (int round = 0; round < 10; round++) {
		struct actor *first, *second;

		setenv("GPULOCK_DIR", scratch_path("round%d", round), 1);
		first = actor_start(&(struct role){ USER_A, .prepare = be_private },
				    "device=a shared");
		second = actor_start(&(struct role){ USER_B, .prepare = be_private },
				     "device=a shared");
		assert_int_equal(actor_result(first), 0);
		assert_int_equal(actor_result(second), 0);
	}
}

static void umask_is_undone_without_an_acl(void **state)
{
	struct actor *holder, *waiter;

	need_root();
	require(!mkdir(scratch_path("locks"), 0) && !chmod(scratch_path("locks"), 01777));
	holder = start_holder(&(struct role){ USER_A, .prepare = be_private }, "device=a");
	waiter = start_waiter(&user_b, "device=a");
	actor_kill(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void another_users_leftovers_stop_nobody(void **state)
{
	struct actor *holder, *waiter;

	need_root();
	lock_path("");
	holder = start_holder(&user_a, "device=a");
	actor_kill(start_waiter(&user_a, "device=a"));
	actor_kill(holder);
	for (int i = 0; i < 3; i++) {
		holder = start_holder(&user_b, "device=a wait=0");
		waiter = start_waiter(&user_b, "device=a");
		actor_release(holder);
		actor_release(waiter);
	}
	assert_int_equal(count_lock_files("a.lock"), 1);
	assert_null(strstr(read_file(lock_path("a.lock")), "pid="));
}

static void closed_file_is_named(void **state)
{
	struct actor *actor;

	need_root();
	write_file(lock_path("a.lock"), "");
	chmod(lock_path("a.lock"), 0600);
	actor = actor_start(&user_b, "device=a");
	assert_int_equal(actor_result(actor), -EEXIST);
	assert_contains(actor->last.text, "a.lock is closed to this user");
}

static void unwritable_directory_is_named(void **state)
{
	const struct role anyone = { .uid = geteuid() ? 0 : USER_A };
	const char *const paths[] = { "closed", "closed/below" };

	require(!mkdir(scratch_path("closed"), 0555));
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		struct actor *actor;

		setenv("GPULOCK_DIR", scratch_path("%s", paths[i]), 1);
		actor = actor_start(&anyone, "device=a");
		assert_int_equal(actor_result(actor), -EACCES);
		assert_contains(actor->last.text, getenv("GPULOCK_DIR"));
		assert_contains(actor->last.text, "GPULOCK_DIR");
	}
}

static void bad_directory_names_are_refused(void **state)
{
	char path[PATH_MAX + 2] = "";

	write_file(scratch_path("locks"), "a file");
	assert_int_equal(try_words("device=a"), -ENOTDIR);
	memset(path, '/', sizeof(path) - 1);
	setenv("GPULOCK_DIR", path, 1);
	assert_int_equal(try_words("device=a"), -ENAMETOOLONG);
	assert_contains(gpulock_message(), "GPULOCK_DIR");
}

static void only_a_trusted_link_leads_to_the_directory(void **state)
{
	struct actor *actor;

	require(!mkdir(scratch_path("real"), 0777) && !symlink("real", scratch_path("locks")));
	assert_int_equal(try_words("device=a"), 0);
	need_root();
	require(!lchown(scratch_path("locks"), USER_A, USER_A));
	actor = actor_start(NULL, "device=a");
	assert_int_equal(actor_result(actor), -ELOOP);
	assert_contains(actor->last.text, "another user's symbolic link");
}

static void relative_directory_reaches_children_as_absolute(void **state)
{
	pid_t pid = sandbox_fork();

	if (!pid) {
		const char *const *change;
		struct gpulock_lock *lock;

		require(!chdir(scratch_path(".")) && !setenv("GPULOCK_DIR", "locks", 1));
		require(!acquire_words("name=x", &lock) &&
			!gpulock_lock_environment(lock, &change));
		require(change[1] && !change[2]);
		assert_contains(change[1], scratch_path("locks"));
		_exit(0);
	}
	assert_int_equal(sandbox_wait(pid), 0);
}

static void containers_exclude_each_other_though_both_are_pid_1(void **state)
{
	struct role first = { USER_A, .container = true }, second = { USER_B, .container = true };
	struct actor *holder, *waiter;
	char before[2048];

	need_containers();
	holder = start_holder(&first, "device=a");
	snprintf(before, sizeof(before), "%s", read_file(lock_path("a.lock")));
	assert_memory_equal(before, "1\n", 2);
	assert_int_equal(actor_result(actor_start(&second, "device=a wait=0")), -EBUSY);
	waiter = start_waiter(&second, "device=a");
	assert_contains(waiter->last.text, "pid 1 in another namespace");
	assert_string_equal(read_file(lock_path("a.lock")), before);
	actor_kill(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void hidden_process_is_not_taken_for_dead(void **state)
{
	pid_t pid;

	need_containers();
	pid = sandbox_fork();
	if (!pid) {
		pid_t init = fork_container();
		struct record record;

		if (init)
			_exit(sandbox_wait(init) != 0);
		require(!mount(NULL, "/proc", NULL, MS_REMOUNT, "hidepid=2"));
		record = record_for(start_sleeper());
		leave_record("a.lock", &record);
		require(actor_result(actor_start(&user_b, "device=a wait=0")) == -EBUSY);
		kill_child(record.process.pid);
		_exit(actor_result(actor_start(&user_b, "device=a wait=0")) != 0);
	}
	assert_int_equal(sandbox_wait(pid), 0);
}

static void default_directory_is_used_unless_another_is_named(void **state)
{
	char path[PATH_MAX];

	setenv("TMPDIR", "/elsewhere", 1);
	setenv("GPULOCK_DIR", "", 1);
	assert_int_equal(gpulock_directory_path(path), 0);
	assert_string_equal(path, "/var/tmp/gpulock");
	unsetenv("GPULOCK_DIR");
	assert_int_equal(gpulock_directory_path(path), 0);
	assert_string_equal(path, "/var/tmp/gpulock");
	unsetenv("TMPDIR");
}

static void a_users_own_link_to_the_directory_is_followed(void **state)
{
	need_root();
	require(!symlink(lock_path("."), scratch_path("link")) &&
		!lchown(scratch_path("link"), USER_A, USER_A));
	setenv("GPULOCK_DIR", scratch_path("link"), 1);
	start_holder(&(struct role){ .uid = USER_A }, "device=a");
	assert_int_equal(access(scratch_path("locks/a.lock"), F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(directory_is_made_for_everyone),
		sandbox_test(two_users_start_together_on_no_directory),
		sandbox_test(umask_is_undone_without_an_acl),
		sandbox_test(another_users_leftovers_stop_nobody),
		sandbox_test(closed_file_is_named),
		sandbox_test(unwritable_directory_is_named),
		sandbox_test(bad_directory_names_are_refused),
		sandbox_test(only_a_trusted_link_leads_to_the_directory),
		sandbox_test(relative_directory_reaches_children_as_absolute),
		sandbox_test(containers_exclude_each_other_though_both_are_pid_1),
		sandbox_test(hidden_process_is_not_taken_for_dead),
		sandbox_test(default_directory_is_used_unless_another_is_named),
		sandbox_test(a_users_own_link_to_the_directory_is_followed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
