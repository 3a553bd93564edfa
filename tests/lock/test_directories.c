// SPDX-License-Identifier: MIT
/* One card has one lock, between lock directories that share only the driver's files. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "lock/mark.h"
#include "support/locks.h"
#include "support/machine.h"

static const struct role there = { .prepare = use_other_directory };

static int try_there(const char *words)
{
	struct actor *actor = actor_start(&there, words);
	int result = actor_result(actor);

	if (!result)
		actor_release(actor);
	return result;
}

static struct actor *start_later(const struct role *role, const char *words)
{
	/* Arrivals are told apart to the millisecond. */
	usleep(1000);
	return start_waiter(role, words);
}

static void set_up(void)
{
	machine_with_drivers("gpu; gpu");
}

static void a_holder_keeps_out_the_other_directory(void)
{
	struct actor *holder, *waiter;
	char *json;

	set_up();
	holder = start_holder(&there, "device=0");
	/* This directory does not exist yet. */
	require(!gpulock_status_json(&json));
	assert_contains(json, "\"state\": \"held\"");
	assert_contains(json, "\"holders\": [{\"pid\": null");
	free(json);
	assert_int_equal(try_words("device=0 shared wait=0"), -EBUSY);
	assert_contains(gpulock_message(), "another lock directory or container");
	assert_contains(gpulock_message(), "GPULOCK_TOKEN");
	assert_int_equal(try_words("device=1 wait=0"), 0);
	waiter = start_waiter(NULL, "device=0");
	actor_kill(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void shares_add_up(void)
{
	set_up();
	start_holder(NULL, "device=0 fraction=1/3");
	start_holder(&there, "device=0 mem=8G");
	assert_int_equal(try_words("device=0 fraction=1/2 wait=0"), -EBUSY);
	assert_int_equal(try_there("device=0 fraction=1/2 wait=0"), -EBUSY);
	start_holder(&there, "device=0 fraction=1/3");
	assert_int_equal(try_words("device=0 fraction=1/100 wait=0"), -EBUSY);
	assert_int_equal(try_words("device=0 shared wait=0"), 0);
}

static void removing_the_directory_frees_nothing(void)
{
	set_up();
	start_holder(NULL, "device=0");
	delete_lock_files();
	require(!rmdir(scratch_path("locks")));
	assert_int_equal(try_words("device=0 wait=0"), -EBUSY);
}

static void names_and_declared_devices_stay_private(void)
{
	set_up();
	start_holder(NULL, "name=n");
	start_holder(NULL, "device=0");
	assert_int_equal(try_there("name=n wait=0"), 0);
	setenv("GPULOCK_DEVICES", GPU_ID(0), 1);
	assert_int_equal(try_there("device=0 wait=0"), 0);
}

static void a_thread_does_not_wait_for_itself(void)
{
	struct gpulock_lock *lock;

	set_up();
	require(!device_lock(0, &lock));
	use_other_directory();
	assert_int_equal(try_words("device=0"), -EDEADLK);
}

static void directories_take_turns_in_order_of_arrival(void)
{
	struct actor *actors[7];

	set_up();
	actors[0] = start_holder(NULL, "device=0");
	for (size_t i = 1; i < COUNT_OF(actors); i++) {
		actors[i] = start_later(i % 3 == 2 ? &there : NULL, "device=0");
	}
	for (size_t i = 0; i + 1 < COUNT_OF(actors); i++) {
		/* The next has to have noticed that it is first in its directory. */
		actor_still_waits(actors[i + 1]);
		actor_release(actors[i]);
		assert_int_equal(actor_result(actors[i + 1]), 0);
	}
}

static void a_stopped_waiter_has_its_turn_only_for_a_while(void)
{
	struct actor *holder, *waiter;

	set_up();
	holder = start_holder(NULL, "device=0");
	waiter = start_waiter(&there, "device=0");
	actor_stop(waiter);
	usleep(1000);
	actor_release(holder);
	assert_int_equal(try_words("device=0 wait=0"), -EBUSY);
	assert_contains(gpulock_message(), "promised to an earlier request in another");
	assert_int_equal(try_words("device=0"), 0);
}

static void a_waiter_never_lets_go_of_its_turn_to_renew_it(void)
{
	set_up();
	start_holder(&there, "device=1");
	start_waiter(NULL, "device=0,1");
	usleep(1000);
	use_other_directory();
	for (int i = 0; i < 10000; i++)
		require(try_words("device=0 wait=0") == -EBUSY);
}

static void a_nice_waiter_lets_the_other_directory_go_first(void)
{
	struct actor *holder, *nice, *later;

	set_up();
	holder = start_holder(NULL, "device=0");
	nice = start_waiter(NULL, "device=0" WORD_NICE);
	later = start_waiter(&there, "device=0");
	actor_release(holder);
	actor_release(later);
	assert_int_equal(actor_result(nice), 0);
}

static void a_holder_passes_those_who_wait_for_it_elsewhere(void)
{
	struct gpulock_lock *lock;

	set_up();
	require(!device_lock(0, &lock));
	start_waiter(&there, "device=0,1");
	start_later(NULL, "device=1");
	assert_int_equal(try_words("device=1"), 0);
}

static void so_does_a_job_whose_lock_is_in_another_directory(void)
{
	struct role inside = { 0 };

	set_up();
	inside.token = strdup(start_holder(&there, "device=0")->last.token);
	/* Only this one's record speaks of the job here, and it does not name it. */
	start_holder(&inside, "device=0");
	start_waiter(NULL, "device=0,1");
	assert_int_equal(actor_result(actor_start(&inside, "device=1")), 0);
}

/* Its first waiter by arrival lets the lighter user go first, so that one has to show instead. */
static void a_card_that_the_fair_policy_keeps_is_kept_everywhere(void)
{
	struct actor *heavy, *light;

	need_root();
	machine_with_drivers("gpu; gpu; gpu");
	start_holder(NULL, "device=2");
	write_file(lock_path("policy"), "order=fair\npatience=1s\n");
	require(!chmod(lock_path("policy"), 0644));
	start_holder(&there, "device=1");
	heavy = start_waiter(NULL, "device=0,1");
	light = start_waiter(&(struct role){ .uid = USER_A }, "device=0,1");
	await(try_words("device=0 wait=0") == -EBUSY);
	actor_still_waits(heavy);
	actor_still_waits(light);
	actor_next_report(light);
	assert_int_equal(try_there("device=0 wait=0"), -EBUSY);
}

static void a_token_nests_across_directories(void)
{
	struct role inside_there = there, inside_here = { 0 };
	struct actor *outer, *inner;

	set_up();
	outer = start_holder(NULL, "device=0");
	inside_here.token = inside_there.token = strdup(outer->last.token);
	inner = start_holder(&inside_there, "device=0 fraction=2/3");
	assert_int_equal(actor_result(actor_start(&inside_here, "device=0 fraction=1/2 wait=0")),
			 -EBUSY);
	actor_release(start_holder(&inside_here, "device=0 fraction=1/3"));
	actor_kill(outer);
	assert_int_equal(try_words("device=0 shared wait=0"), -EBUSY);
	actor_release(inner);
	assert_int_equal(try_words("device=0 wait=0"), 0);
}

/* As a killed holder's descriptors are, one at a time. */
static void a_grant_that_has_left_any_file_admits_nobody(void)
{
	const struct scope inside = { "a", { 1, { { 0, WEIGHT_EXCLUSIVE } } } };
	struct directory owner, child;

	set_up();
	require(!gpulock_directory_open(&child, true) && !gpulock_directory_add_driver(&child));
	for (size_t gone = 0; gone <= DRIVER_FILES; gone++) {
		require(!gpulock_directory_open(&owner, true) &&
			!gpulock_directory_add_driver(&owner));
		require(!gpulock_mark_grant(&owner, &inside, 7));
		assert_int_equal(gpulock_mark_is_granted(&child, &inside, 7), 1);
		gpulock_fd_close(gone ? &owner.driver_fds[gone - 1] : &owner.fd);
		assert_int_equal(gpulock_mark_is_granted(&child, &inside, 7), 0);
		gpulock_directory_close(&owner);
	}
	/* One that never had the driver's files counts by the directory alone. */
	require(!gpulock_directory_open(&owner, true) && !gpulock_mark_grant(&owner, &inside, 7));
	assert_int_equal(gpulock_mark_is_granted(&child, &inside, 7), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_holder_keeps_out_the_other_directory),
		machine_test(shares_add_up),
		machine_test(removing_the_directory_frees_nothing),
		machine_test(names_and_declared_devices_stay_private),
		machine_test(a_thread_does_not_wait_for_itself),
		machine_test(directories_take_turns_in_order_of_arrival),
		machine_test(a_stopped_waiter_has_its_turn_only_for_a_while),
		machine_test(a_waiter_never_lets_go_of_its_turn_to_renew_it),
		machine_test(a_nice_waiter_lets_the_other_directory_go_first),
		machine_test(a_holder_passes_those_who_wait_for_it_elsewhere),
		machine_test(so_does_a_job_whose_lock_is_in_another_directory),
		machine_test(a_card_that_the_fair_policy_keeps_is_kept_everywhere),
		machine_test(a_token_nests_across_directories),
		machine_test(a_grant_that_has_left_any_file_admits_nobody),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
