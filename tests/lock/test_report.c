// SPDX-License-Identifier: MIT
/* The line that says why a request waits, however little room there is for it. */
#include <stdlib.h>
#include <time.h>

#include "support/locks.h"
#include "wait/report.h"

#define CARD "GPU-01234567-89ab-cdef-0123-456789abcdef"

static struct report with_every_detail(void)
{
	struct report report = {
		.title = { CARD, 3, true },
		.ahead = 2,
		.holders = 1,
		.holder = { .process.pid = 41, .label = "train", .command = "python --key=secret" },
		.stopped = true,
		.outlook = { .idle = { "b", -1 },
			     .kept_for = { .process.pid = 42, .label = "sweep" },
			     .longest_ms = 600000 },
	};

	report.holder.began.date = gpulock_clock_wall() / MILLISECOND - 7200000;
	return report;
}

static const char *line_of(const struct report *report, size_t width)
{
	static char text[MESSAGE_SIZE];

	gpulock_report_write(report, width, text);
	require(strlen(text) <= width && !strstr(text, "secret"));
	return text;
}

static void details_give_way_in_order(void **state)
{
	static const char *const least_wanted_first[] = {
		"(GPU-01234567)", "(pid 41, stopped)", "(2h", "b is kept for root", "--time 10m",
	};
	const struct report report = with_every_detail();
	size_t gone = 0, width = MESSAGE_SIZE - 1;

	assert_contains(line_of(&report, width), "(pid 42, sweep)");
	assert_contains(line_of(&report, width), ", running train (python); 2 ahead");
	for (; gone < COUNT_OF(least_wanted_first); width--) {
		const char *line = line_of(&report, width);

		gone += !strstr(line, least_wanted_first[gone]);
		for (size_t i = 0; i < COUNT_OF(least_wanted_first); i++)
			assert_int_equal(!strstr(line, least_wanted_first[i]), i < gone);
		assert_contains(line, "GPU 3 ");
		assert_contains(line, " is held by root (");
		assert_contains(line, "stopped) since ");
		assert_contains(line, "; 2 ahead");
	}
	while (width >= strlen("..."))
		line_of(&report, width--);
}

static void a_running_holder_is_not_called_stopped(void **state)
{
	struct report report = with_every_detail();

	report.stopped = false;
	for (size_t width = strlen("..."); width < MESSAGE_SIZE; width++)
		assert_null(strstr(line_of(&report, width), "stopped"));
}

static void a_time_that_is_no_date_is_left_out(void **state)
{
	static const int64_t times[] = { 0, INT64_MAX };
	struct report report = with_every_detail();

	for (size_t i = 0; i < COUNT_OF(times); i++) {
		report.holder.began.date = times[i];
		assert_contains(line_of(&report, MESSAGE_SIZE - 1),
				"stopped), running train (python); 2 ahead");
	}
}

static void a_request_for_any_card_says_so(void **state)
{
	struct report report = {
		.title = { CARD, -1, true },
		.ahead = 39,
		.needed = 1,
		.choice = 8,
		.holders = 1,
		.holder = { .process.pid = 41, .label = "cfg-8", .command = "train" }
	};

	assert_string_equal(line_of(&report, MESSAGE_SIZE - 1),
			    "none of 8 GPUs is available; GPU-01234567 is held by root (pid 41), "
			    "running cfg-8 (train); 39 ahead");
	report.needed = 2;
	assert_contains(line_of(&report, MESSAGE_SIZE - 1),
			"fewer than 2 of 8 GPUs are available; ");
}

static void an_old_holder_gets_a_date(void **state)
{
	struct report report = with_every_detail();

	setenv("TZ", "UTC", 1);
	tzset();
	report.holder.began.date = INT64_C(1700000000000);
	assert_contains(line_of(&report, MESSAGE_SIZE - 1), " since 2023-11-14 22:13 (");
}

static void a_short_line_keeps_the_cause(void **state)
{
	struct report filler = with_every_detail();
	const struct report outsider = { .title = { CARD, 3, true },
					 .needed = 1,
					 .choice = 8,
					 .outsiders = "ann",
					 .way_out = "--ignore-outsiders" };

	assert_string_equal(line_of(&outsider, MESSAGE_SIZE - 1),
			    "none of 8 GPUs is available; GPU 3 (GPU-01234567) is in use without a "
			    "lock by ann; --ignore-outsiders starts anyway");
	assert_string_equal(line_of(&outsider, 50), "GPU 3 is used by ann; see --ignore-outsiders");
	filler.holder.yield = 1;
	assert_contains(line_of(&filler, MESSAGE_SIZE - 1), " as filler");
	assert_null(strstr(line_of(&filler, 80), "filler"));
}

static void a_card_has_no_number_until_that_is_known(void **state)
{
	static struct inventory inventory = { .kind = DEVICE_NVIDIA,
					      .devices = { { .id = CARD, .ordinal = 3 } } };
	char text[TITLE_SIZE];

	gpulock_title_write(gpulock_title_of(&inventory, inventory.devices), text);
	assert_string_equal(text, "GPU-01234567");
	inventory.known = NEED_ORDINALS;
	gpulock_title_write(gpulock_title_of(&inventory, inventory.devices), text);
	assert_string_equal(text, "GPU 3 (GPU-01234567)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(details_give_way_in_order),
		cmocka_unit_test(a_request_for_any_card_says_so),
		cmocka_unit_test(a_running_holder_is_not_called_stopped),
		cmocka_unit_test(an_old_holder_gets_a_date),
		cmocka_unit_test(a_short_line_keeps_the_cause),
		cmocka_unit_test(a_time_that_is_no_date_is_left_out),
		cmocka_unit_test(a_card_has_no_number_until_that_is_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
