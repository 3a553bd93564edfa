// SPDX-License-Identifier: MIT
/* Someone who holds a lock goes out of turn where waiting would deadlock, and nowhere else. */
#include <errno.h>
#include <pthread.h>

#include "support/locks.h"

#define WITHIN(actor) (&(struct role){ .token = (actor)->last.token })
#define LONG_ENOUGH_TO_PASS " wait=3.5s"

static void holder_passes_one_who_waits_for_it(void **state)
{
	struct gpulock_lock *first, *second;
	struct actor *both;

	require(!device_lock(0, &first));
	both = start_waiter(NULL, "device=a,b");
	assert_int_equal(device_trylock(1, &second), -EBUSY);
	assert_int_equal(device_lock(1, &second), 0);
	device_unlock(first);
	actor_still_waits(both);
	device_unlock(second);
	assert_int_equal(actor_result(both), 0);
}

static void hold_y(void)
{
	static struct gpulock_lock *lock;

	require(!acquire_words("name=y", &lock));
}

static void an_unrelated_lock_buys_no_place(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *all = start_waiter(NULL, "gpus=all");
	struct actor *name = start_holder(NULL, "name=x");
	struct actor *child = start_waiter(WITHIN(name), "device=b");

	/* Not even if someone is waiting for that lock. */
	start_waiter(NULL, "name=x");
	assert_int_equal(actor_result(actor_start(&(struct role){ .prepare = hold_y },
						  "device=c" LONG_ENOUGH_TO_PASS)),
			 -ETIMEDOUT);
	actor_still_waits(child);
	actor_release(holder);
	actor_release(all);
	assert_int_equal(actor_result(child), 0);
}

static void a_chain_of_tokens_is_followed(void **state)
{
	struct actor *device = start_holder(NULL, "device=a");
	struct actor *x = start_holder(NULL, "name=x"), *y = start_holder(NULL, "name=y");

	start_waiter(NULL, "gpus=all");
	start_waiter(WITHIN(device), "name=y");
	start_waiter(WITHIN(y), "name=x");
	start_holder(WITHIN(x), "device=b");
}

/* A child that does not have the token, as under tox. It ends with its parent. */
static void wait_for_x_in_a_child(struct gpulock_lock *lock)
{
	start_waiter(NULL, "name=x");
}

static void a_chain_of_parents_is_followed(void **state)
{
	struct actor *x = start_holder(NULL, "name=x");

	start_holder(&(struct role){ .holding = wait_for_x_in_a_child }, "device=a");
	start_waiter(NULL, "gpus=all");
	start_holder(WITHIN(x), "device=b");
}

static void two_sharers_both_pass_one_who_waits_for_both(void **state)
{
	struct actor *first = start_holder(NULL, "device=a shared");
	struct actor *second = start_holder(NULL, "device=a shared");
	struct actor *children[2];

	start_waiter(NULL, "device=a,b");
	children[0] = start_waiter(WITHIN(first), "device=b shared");
	children[1] = start_waiter(WITHIN(second), "device=b shared");
	assert_int_equal(actor_result(children[0]), 0);
	assert_int_equal(actor_result(children[1]), 0);
}

static void where_a_holder_cannot_be_seen_any_lock_will_do(void **state)
{
	struct actor *x = start_holder(NULL, "name=x");

	start_holder(NULL, "device=a");
	start_waiter(NULL, "gpus=all");
	require(!unlink(lock_path("a.lock")));
	start_holder(WITHIN(x), "device=b");
}

static void so_will_one_in_another_directory(void **state)
{
	struct gpulock_lock *lock;

	start_holder(NULL, "device=a");
	start_waiter(NULL, "gpus=all");
	setenv("GPULOCK_DIR", scratch_path("other"), 1);
	require(!acquire_words("name=x", &lock));
	setenv("GPULOCK_DIR", scratch_path("locks"), 1);
	assert_int_equal(try_words("device=b wait=60"), 0);
	gpulock_release(lock);
}

struct request {
	const char *first, *words; /* `first` is held meanwhile, unless it is NULL */
	struct gpulock_lock *lock;
	int result;
};

static void *ask(void *data)
{
	struct request *request = data;
	struct gpulock_lock *first = NULL;

	request->result = request->first ? acquire_words(request->first, &first) : 0;
	if (!request->result)
		request->result = acquire_words(request->words, &request->lock);
	gpulock_release(first);
	return NULL;
}

static struct request in_a_thread(const char *first, const char *words)
{
	struct request request = { .first = first, .words = words };
	pthread_t thread;

	require(!pthread_create(&thread, NULL, ask, &request) && !pthread_join(thread, NULL));
	return request;
}

static void another_threads_lock_buys_no_place(void **state)
{
	struct gpulock_lock *lock;
	struct actor *both;

	require(!device_lock(0, &lock));
	both = start_waiter(NULL, "device=a,b");
	assert_int_equal(in_a_thread(NULL, "device=b" LONG_ENOUGH_TO_PASS).result, -ETIMEDOUT);
	assert_int_equal(in_a_thread("name=y", "device=b" LONG_ENOUGH_TO_PASS).result, -ETIMEDOUT);
	device_unlock(lock);
	assert_int_equal(actor_result(both), 0);
}

static void a_deadlock_across_threads_ends_but_they_cannot_keep_passing(void **state)
{
	struct gpulock_lock *lock;
	struct request second;
	struct actor *both;

	require(!device_lock(0, &lock));
	both = start_waiter(NULL, "device=a,b");
	second = in_a_thread("name=y", "device=b wait=60");
	assert_int_equal(second.result, 0);
	device_unlock(lock);
	assert_int_equal(try_words("device=a wait=11.5s"), -ETIMEDOUT);
	gpulock_release(second.lock);
	assert_int_equal(actor_result(both), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(holder_passes_one_who_waits_for_it),
		sandbox_test(an_unrelated_lock_buys_no_place),
		sandbox_test(a_chain_of_tokens_is_followed),
		sandbox_test(a_chain_of_parents_is_followed),
		sandbox_test(two_sharers_both_pass_one_who_waits_for_both),
		sandbox_test(where_a_holder_cannot_be_seen_any_lock_will_do),
		sandbox_test(so_will_one_in_another_directory),
		sandbox_test(another_threads_lock_buys_no_place),
		sandbox_test(a_deadlock_across_threads_ends_but_they_cannot_keep_passing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
