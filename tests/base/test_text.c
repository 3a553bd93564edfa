// SPDX-License-Identifier: MIT
/* Text, sizes, times and fractions. */
#include <errno.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "base/text.h"
#include "base/units.h"
#include "support/sandbox.h"

static void cleaning_keeps_text_and_escapes_the_rest(void **state)
{
	static const char *const cases[][2] = {
		{ "na\xc3\xafve \xe2\x82\xac \xf0\x9f\x98\x80",
		  "na\xc3\xafve \xe2\x82\xac \xf0\x9f\x98\x80" },
		{ "a\tb\x7f", "a\\x09b\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" }, /* CSI */
		{ "\xc0\xaf", "\\xc0\\xaf" }, /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" }, /* surrogate */
		{ "\xe2\x81\xa9", "\\xe2\\x81\\xa9" }, /* bidirectional control */
		{ "\xf4\x90\x80\x80\xff", "\\xf4\\x90\\x80\\x80\\xff" },
		{ "\xe2\x82", "\\xe2\\x82" },
	};
	char out[32];

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_true(gpulock_text_clean(out, sizeof(out), cases[i][0]));
		assert_string_equal(out, cases[i][1]);
	}
	assert_false(gpulock_text_clean(out, 7, "ab\xc3\xa9\xc3\xa9\xc3\xa9"));
	assert_string_equal(out, "ab...");
}

static void json_strings_are_quoted(void **state)
{
	struct buffer json = { 0 };

	gpulock_buffer_json(&json, "say \"a\\b\"\n");
	gpulock_buffer_json(&json, NULL);
	assert_string_equal(json.data, "\"say \\\"a\\\\b\\\"\\\\x0a\"null");
	free(json.data);
}

static void sizes_are_read_as_typed(void **state)
{
	const char *const eight[] = {
		"8G", "8g", " 8 GiB ", "8gb", "8192M", "8589934592", "8.0Gi"
	};
	const char *const bad[] = { "", "G", "-1G", "8 X", "8G8", "1,5G", "9999999999T", "." };
	char text[UNITS_SIZE];
	uint64_t bytes;

	for (size_t i = 0; i < COUNT_OF(eight); i++) {
		assert_int_equal(gpulock_parse_size(eight[i], &bytes), 0);
		assert_int_equal(bytes, UINT64_C(8) << 30);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(gpulock_parse_size(bad[i], &bytes), -EINVAL);
	assert_int_equal(gpulock_parse_size("1.5t", &bytes), 0);
	assert_string_equal(gpulock_format_size(text, bytes), "1.5T");
	assert_string_equal(gpulock_format_size(text, 512 << 20), "512M");
	assert_string_equal(gpulock_format_size(text, 0), "0B");
}

static void times_are_read_as_typed(void **state)
{
	static const struct {
		const char *text;
		int64_t ms;
	} good[] = {
		{ "0", 0 },
		{ "90", 90000 },
		{ ".5", 500 },
		{ "250ms", 250 },
		{ "0.0001", 1 },
		{ "1h30m", 5400000 },
		{ " 1 H 30 min ", 5400000 },
		{ "2 days", 172800000 },
		{ "1:30:05", 5405000 },
		{ " 100:00:00\r", 360000000 },
		{ "2-12:00:01", 216001000 },
		{ "1-12", 129600000 },
		{ "1-0:30", 88200000 },
	};
	const char *const bad[] = {
		"", "-1", "1h30", "1 2", "1.2.3s", "5x", "m", "999999999999999d"
	};
	char text[UNITS_SIZE];
	int64_t ms;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_int_equal(gpulock_parse_time(good[i].text, &ms), 0);
		assert_int_equal(ms, good[i].ms);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(gpulock_parse_time(bad[i], &ms), -EINVAL);
	assert_int_equal(gpulock_clock_deadline(INT64_MAX), NEVER);
	assert_string_equal(gpulock_format_age(text, -3), "0s");
	assert_string_equal(gpulock_format_age(text, 303), "5m03s");
	assert_string_equal(gpulock_format_age(text, 7800), "2h10m");
	assert_string_equal(gpulock_format_age(text, 273600), "3d04h");
}

static void fractions_are_read_as_typed(void **state)
{
	const char *const quarter[] = {
		"1/4", " 1 / 4 ", "0.25", ".25", "25%", "25 %", "250/1000"
	};
	const char *const bad[] = { "", "1/0", "1/", "/4", "-1/4", "1/4/2", "a quarter" };
	uint32_t over, under;

	for (size_t i = 0; i < COUNT_OF(quarter); i++) {
		assert_int_equal(gpulock_parse_fraction(quarter[i], &over, &under), 0);
		assert_true(over && under == 4 * (uint64_t)over);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(gpulock_parse_fraction(bad[i], &over, &under), -EINVAL);
}

static void process_name_cannot_forge_its_stat(void **state)
{
	struct proc_stat stat;

	assert_true(gpulock_proc_parse_stat(
		"7 (a) Z 9 (b) S 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 5 0 4242 0", &stat));
	assert_int_equal(stat.state, 'S');
	assert_int_equal(stat.parent, 3);
	assert_int_equal(stat.threads, 5);
	assert_int_equal(stat.start, 4242);
	assert_false(gpulock_proc_parse_stat("7 (a) S 3 7", &stat));
	assert_false(gpulock_proc_parse_stat("7 (a)", &stat));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cleaning_keeps_text_and_escapes_the_rest),
		cmocka_unit_test(json_strings_are_quoted),
		cmocka_unit_test(sizes_are_read_as_typed),
		cmocka_unit_test(times_are_read_as_typed),
		cmocka_unit_test(fractions_are_read_as_typed),
		cmocka_unit_test(process_name_cannot_forge_its_stat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
