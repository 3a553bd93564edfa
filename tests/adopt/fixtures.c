// SPDX-License-Identifier: MIT
/* test_cmocka.sh reads what becomes of these tests. One fails on purpose. */
#include <gpulock-cmocka.h>

static void test_that_fails(void **state)
{
	(void)state;
	gpulock_skip_without_gpu();
	assert_null(gpulock_cmocka_lock());
}

static void test_that_finds_the_device_free(void **state)
{
	struct gpulock_lock *lock;

	(void)state;
	gpulock_skip_without_gpu();
	assert_int_equal(device_trylock(0, &lock), 0);
	device_unlock(lock);
}

static int take_two(void **state)
{
	struct gpulock_request *request;
	int result;

	(void)state;
	assert_int_equal(gpulock_request_new(&request), 0);
	gpulock_request_set_count(request, 2);
	result = gpulock_cmocka_acquire(request);
	gpulock_request_free(request);
	return result;
}

static void test_that_needs_two(void **state)
{
	(void)state;
	gpulock_skip_without_gpu();
	assert_int_equal(gpulock_lock_count(gpulock_cmocka_lock()), 2);
}

static int set_up_group(void **state)
{
	static char text[] = "the group's";

	*state = text;
	return 0;
}

static void test_that_keeps_its_state(void **state)
{
	struct gpulock_lock *lock;

	gpulock_skip_without_gpu();
	assert_string_equal(*state, "the group's");
	assert_int_equal(device_trylock(0, &lock), -EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		gpulock_cmocka_test(test_that_fails),
		cmocka_unit_test(test_that_finds_the_device_free),
		cmocka_unit_test_setup_teardown(test_that_needs_two, take_two,
						gpulock_cmocka_teardown),
		gpulock_cmocka_test(test_that_keeps_its_state),
	};

	return cmocka_run_group_tests(tests, set_up_group, NULL);
}
