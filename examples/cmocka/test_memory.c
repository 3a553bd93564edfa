// SPDX-License-Identifier: MIT
/*
 * Any number of copies of this suite can run at once on one GPU.
 * Build with: cc test_memory.c $(pkg-config --cflags --libs gpulock cmocka) -lcuda
 */
#include <gpulock-cmocka.h>

#include "../workload.h"

static void test_most_of_the_memory_is_free(void **state)
{
	(void)state;
	gpulock_skip_without_gpu();
	assert_int_equal(fill_device(0), CUDA_SUCCESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		gpulock_cmocka_test(test_most_of_the_memory_is_free),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
