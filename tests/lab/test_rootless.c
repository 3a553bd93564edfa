// SPDX-License-Identifier: MIT
/* A user is the same user in a rootless container, which calls them root. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>

#include "lab/lab.h"

#define UID_OF(user) text_of("\"uid\": %d", user)

static void enter_as(uid_t inside)
{
	const char *users = text_of("%u %u 1", inside, geteuid());
	const char *groups = text_of("%u %u 1", inside, getegid());

	require(!unshare(CLONE_NEWUSER));
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", users);
	write_file("/proc/self/gid_map", groups);
}

static void enter(void)
{
	enter_as(0);
}

static void as_contained_a(void)
{
	as_user_a();
	enter();
}

/* As Podman does with --userns=keep-id. */
static void as_contained_a_with_own_id(void)
{
	as_contained_a();
	enter_as(USER_A);
}

#define CONTAINED(user) (&(struct role){ .uid = (user), .prepare = enter })

static void in_status_and_the_queue(void **state)
{
	need_containers();
	start_holder(CONTAINED(USER_A), "device=a");
	start_waiter(CONTAINED(USER_B), "device=a");
	assert_in_order(output_of(GPULOCK("status", "--json"), 0), UID_OF(USER_A), UID_OF(USER_B));
	assert_in_order(output_as(as_contained_a, GPULOCK("status", "--json"), 0), UID_OF(USER_A),
			UID_OF(USER_B));
	assert_in_order(output_of(GPULOCK("status"), 0), text_of(" %d ", USER_A),
			text_of(" %d ", USER_B));
}

static void in_the_history(void **state)
{
	need_containers();
	add_history(USER_B, HOUR_MS, "");
	output_as(as_contained_a, RUN("true"), 0);
	output_as(as_contained_a_with_own_id, RUN("true"), 0);
	output_as(as_user_a, RUN("true"), 0);
	assert_int_equal(count_lock_files("history"), 2);
	assert_int_equal(count_text(output_of(GPULOCK("history", "--json"), 0), UID_OF(USER_A)), 3);
	assert_int_equal(
		count_text(output_as(as_contained_a, GPULOCK("history", "--json"), 0), "\"uid\""),
		4);
}

static void under_the_fair_policy(void **state)
{
	need_containers();
	output_of(GPULOCK("policy", "fair"), 0);
	add_history(USER_A, 10 * HOUR_MS, "");
	add_history(USER_B, HOUR_MS, "");
	for (int contained = 0; contained < 2; contained++) {
		struct actor *holder = start_holder(NULL, "device=a");
		struct actor *heavy = start_waiter(contained ? CONTAINED(USER_A) : AS(USER_A),
						   "device=a label=heavy");
		struct actor *light = start_waiter(CONTAINED(USER_B), "device=a label=light");

		assert_in_order(strstr(output_as(as_contained_a, GPULOCK("status", "--json"), 0),
				       "\"queue\""),
				"light", "heavy");
		actor_release(holder);
		actor_release(light);
		actor_release(heavy);
	}
}

static pid_t neighbour;

static void beside_neighbour(void)
{
	as_user_a();
	require(!setns(open(text_of("/proc/%d/ns/user", neighbour), O_RDONLY | O_CLOEXEC),
		       CLONE_NEWUSER));
}

static void for_cancel_mine(void **state)
{
	struct actor *other;

	need_containers();
	other = start_holder(CONTAINED(USER_B), "device=b");
	start_holder(CONTAINED(USER_A), "device=a");
	output_as(as_user_a, GPULOCK("cancel", "--mine"), 0);
	assert_int_equal(try_words("device=a wait=0"), 0);
	neighbour = start_holder(CONTAINED(USER_A), "device=a")->pid;
	output_as(beside_neighbour, GPULOCK("cancel", "--mine"), 0);
	assert_int_equal(try_words("device=a wait=0"), 0);
	assert_int_equal(kill(other->pid, 0), 0);
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
}

static void and_is_no_administrator(void **state)
{
	need_containers();
	lock_path("");
	assert_contains(output_as(as_contained_a, GPULOCK("policy", "fair"), 125), "only root");
	output_as(as_contained_a, GPULOCK("disable", "a"), 0);
	assert_contains(output_as(as_contained_a, GPULOCK("status", "--json"), 0), UID_OF(USER_A));
	output_as(as_contained_a, GPULOCK("enable", "a"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(in_status_and_the_queue), wrapper_test(in_the_history),
		wrapper_test(under_the_fair_policy),   wrapper_test(for_cancel_mine),
		wrapper_test(and_is_no_administrator),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
