// SPDX-License-Identifier: MIT
/* Many plain sharers that come at once. */
#include "lab/lab.h"

static void they_ask_the_driver_side_by_side_but_pass_nobody_else(void)
{
	static struct command sharers[20], whole, late;

	scene_enter();
	scene_describe("gpu; gpu; hang nvmlInit");
	for (int i = 0; i < (int)COUNT_OF(sharers); i++) {
		command_start(&sharers[i], RUN("-s", "-d0", "true"), NULL);
		scene_await_call("nvmlInit", i);
	}
	queue_job(&whole, RUN("-d0", "true"));
	assert_runs(&late, RUN("-n", "-s", "-d0", "true"), 75);
	scene_describe("gpu; gpu");
	for (size_t i = 0; i < COUNT_OF(sharers); i++)
		assert_finishes(&sharers[i], 0);
	assert_finishes(&whole, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(they_ask_the_driver_side_by_side_but_pass_nobody_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
