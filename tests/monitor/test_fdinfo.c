// SPDX-License-Identifier: MIT
/* The parser of DRM usage statistics, and load from its counters. */
#include "support/sandbox.h"

#include <stdio.h>

#include "base/clock.h"
#include "monitor/fdinfo.h"
#include "monitor/reading.h"

#define MIB (INT64_C(1) << 20)

static struct client parse(int64_t time, const char *lines)
{
	struct client client;
	char text[2048];

	snprintf(text, sizeof(text),
		 "pos:\t0\ndrm-driver:\tany\ndrm-client-id:\t7\ndrm-pdev:\t0000:03:00.0\n%s",
		 lines);
	assert_true(gpulock_fdinfo_parse(text, time, &client));
	return client;
}

static int load_over(int64_t elapsed, const char *first, const char *second)
{
	struct client before = parse(SECOND, first), now = parse(SECOND + elapsed, second);

	return gpulock_fdinfo_load(&before, &now);
}

static void a_client_is_its_address_and_id(void **state)
{
	struct client client = parse(0, "");

	(void)state;
	assert_string_equal(client.pci, "0000:03:00.0");
	assert_int_equal(client.id, 7);
	assert_int_equal(client.memory, UNKNOWN);
	assert_false(gpulock_fdinfo_parse("pos:\t0\nflags:\t02\n", 0, &client));
	assert_false(gpulock_fdinfo_parse("drm-client-id: x", 0, &client));
	assert_false(gpulock_fdinfo_parse("", 0, &client));
}

static void memory_is_counted_once_and_on_the_card(void **state)
{
	static const struct {
		const char *lines;
		int64_t memory;
	} cases[] = {
		{ "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t9 MiB\n", 2 * MIB },
		{ "drm-memory-vram: 3 MiB\ndrm-total-vram: 9 MiB\ndrm-resident-vram: 3072 KiB",
		  3 * MIB },
		{ "drm-total-local0: 1 MiB\ndrm-total-local1: 1048576\ndrm-shared-local0: 1 MiB",
		  2 * MIB },
		{ "drm-resident-system0: 5 MiB\ndrm-resident-stolen: 1 MiB\n", 6 * MIB },
		{ "drm-total-cycles-rcs: 999999\ndrm-total-gtt: 1 MiB\n", MIB },
		{ "drm-resident-vram: 0\ndrm-resident-gtt: 1 MiB\n", 0 },
		{ "drm-resident-vram: 99999999999999999 MiB\n", UNKNOWN },
		{ "drm-resident-vram: 9999999999999 MiB\n", UNKNOWN },
		{ "drm-resident-vram:\n5 MiB\n", UNKNOWN },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(parse(0, cases[i].lines).memory, cases[i].memory);
}

static void load_is_over_the_time_that_really_passed(void **state)
{
	const char *first = "drm-engine-gfx: 100 ns\n", *second = "drm-engine-gfx: 500000100 ns\n";

	(void)state;
	assert_int_equal(load_over(SECOND, first, second), 50);
	assert_int_equal(load_over(5 * SECOND, first, second), 10);
	assert_int_equal(load_over(MILLISECOND, first, second), 100);
	assert_int_equal(load_over(0, first, second), UNKNOWN);
	assert_int_equal(load_over(SECOND, "", ""), UNKNOWN);
}

static void the_busiest_engine_counts_by_its_capacity(void **state)
{
	(void)state;
	assert_int_equal(load_over(SECOND, "drm-engine-video: 0 ns\n",
				   "drm-engine-capacity-video: 4\n"
				   "drm-engine-video: 1000000000 ns\n"
				   "drm-engine-new: 100000000 ns\n"),
			 25);
}

static void cycles_are_divided_by_their_total(void **state)
{
	const char *first = "drm-cycles-rcs: 10\ndrm-total-cycles-rcs: 1000\n";
	const char *second = "drm-cycles-rcs: 40\ndrm-total-cycles-rcs: 1100\n";

	(void)state;
	assert_int_equal(load_over(SECOND, first, second), 30);
	assert_int_equal(load_over(SECOND, first, first), UNKNOWN);
	assert_int_equal(load_over(SECOND, "", second), UNKNOWN);
	assert_int_equal(load_over(SECOND, "drm-engine-gpu: 0 ns\ndrm-cycles-gpu: 0\n",
				   "drm-engine-gpu: 200000000 ns\ndrm-cycles-gpu: 7\n"),
			 20);
}

static void a_dip_is_not_counted_on_the_way_back_up(void **state)
{
	struct client first = parse(SECOND, "drm-engine-gfx: 900000000 ns\n");
	struct client dip = parse(2 * SECOND, "drm-engine-gfx: 100000000 ns\n");
	struct client last = parse(3 * SECOND, "drm-engine-gfx: 1000000000 ns\n");

	(void)state;
	assert_int_equal(gpulock_fdinfo_load(&first, &dip), 0);
	assert_int_equal(gpulock_fdinfo_load(&dip, &last), 10);
}

static void engines_past_the_limit_are_left_out(void **state)
{
	char lines[1024] = "drm-engine-a-name-that-is-too-long: 1 ns\n";

	(void)state;
	for (int i = 0; i < 2 * MAX_ENGINES; i++)
		gpulock_text_append(lines, sizeof(lines), "drm-engine-e%d: 1 ns\n", i);
	assert_int_equal(parse(0, lines).engine_count, MAX_ENGINES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_client_is_its_address_and_id),
		cmocka_unit_test(memory_is_counted_once_and_on_the_card),
		cmocka_unit_test(load_is_over_the_time_that_really_passed),
		cmocka_unit_test(the_busiest_engine_counts_by_its_capacity),
		cmocka_unit_test(cycles_are_divided_by_their_total),
		cmocka_unit_test(a_dip_is_not_counted_on_the_way_back_up),
		cmocka_unit_test(engines_past_the_limit_are_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
