// SPDX-License-Identifier: MIT
#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/text.h"

#define BILLION UINT64_C(1000000000)

/* Not a double, because strtod() follows the caller's locale. */
struct decimal {
	uint64_t whole, billionths;
};

struct unit {
	uint64_t value;
	const char *names[6];
};

static const struct unit size_units[] = {
	{ 1, { "", "b", "bytes" } },
	{ UINT64_C(1) << 10, { "k", "kb", "ki", "kib" } },
	{ UINT64_C(1) << 20, { "m", "mb", "mi", "mib" } },
	{ UINT64_C(1) << 30, { "g", "gb", "gi", "gib" } },
	{ UINT64_C(1) << 40, { "t", "tb", "ti", "tib" } },
	{ 0, { NULL } },
};

static const struct unit time_units[] = {
	{ 1, { "ms", "msec" } },
	{ 1000, { "", "s", "sec", "secs", "second", "seconds" } },
	{ 60000, { "m", "min", "mins", "minute", "minutes" } },
	{ 3600000, { "h", "hr", "hrs", "hour", "hours" } },
	{ 86400000, { "d", "day", "days" } },
	{ 0, { NULL } },
};

static void skip_blanks(const char **text)
{
	*text += strspn(*text, " \t\r\n");
}

static bool read_decimal(const char **text, struct decimal *number)
{
	bool digits;

	*number = (struct decimal){ 0 };
	skip_blanks(text);
	digits = gpulock_text_number(text, 10, INT64_MAX, &number->whole);
	if (gpulock_text_skip(text, '.')) {
		for (uint64_t worth = BILLION / 10; **text >= '0' && **text <= '9'; worth /= 10) {
			number->billionths += worth * (uint64_t)(*(*text)++ - '0');
			digits = true;
		}
	}
	skip_blanks(text);
	return digits;
}

/* The value of the unit that comes next, or 0. */
static uint64_t read_unit(const char **text, const struct unit *unit)
{
	const char *word = *text;
	size_t length = strcspn(word, "0123456789. \t\r\n");

	*text += length;
	skip_blanks(text);
	for (; unit->value; unit++)
		for (size_t i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++)
			if (strlen(unit->names[i]) == length &&
			    !strncasecmp(word, unit->names[i], length))
				return unit->value;
	return 0;
}

/* Adds number * unit, rounded up, unless the sum would pass INT64_MAX. */
static bool add_product(uint64_t *sum, struct decimal number, uint64_t unit)
{
	uint64_t part = number.billionths * (unit / BILLION) +
			(number.billionths * (unit % BILLION) + BILLION - 1) / BILLION;

	if (!unit || part > INT64_MAX - *sum || number.whole > (INT64_MAX - *sum - part) / unit)
		return false;
	*sum += number.whole * unit + part;
	return true;
}

int gpulock_parse_size(const char *text, uint64_t *bytes)
{
	const char *at = text;
	struct decimal number;
	uint64_t sum = 0;

	if (!read_decimal(&at, &number) || !add_product(&sum, number, read_unit(&at, size_units)) ||
	    *at)
		return failure(EINVAL, "'%s' is not a size such as 8G, 1.5GiB or 512M", text);
	*bytes = sum;
	return 0;
}

/* As Slurm has it: H:MM:SS, or D-H with or without minutes and seconds. */
static int parse_clock_time(const char *text, int64_t *milliseconds)
{
	uint64_t days = 0, parts[3] = { 0 };
	const char *at = text;
	size_t count = 0;
	bool valid = true, has_days = strchr(text, '-');

	skip_blanks(&at);
	if (has_days)
		valid = gpulock_text_number(&at, 10, INT32_MAX, &days) &&
			gpulock_text_skip(&at, '-');
	do
		valid = valid &&
			gpulock_text_number(&at, 10, count ? 59 : INT32_MAX, &parts[count]);
	while (++count < COUNT_OF(parts) && gpulock_text_skip(&at, ':'));
	skip_blanks(&at);
	if (!valid || *at)
		return failure(EINVAL, "'%s' is not a time such as 30m, 1:30:00 or 2-12:00:00",
			       text);
	if (!has_days && count == 2)
		return failure(EINVAL,
			       "'%s' is ambiguous: it could be %" PRIu64 "h%" PRIu64 "m or %" PRIu64
			       "m%" PRIu64 "s",
			       text, parts[0], parts[1], parts[0], parts[1]);
	*milliseconds = (int64_t)(((days * 24 + parts[0]) * 60 + parts[1]) * 60 + parts[2]) * 1000;
	return 0;
}

int gpulock_parse_time(const char *text, int64_t *milliseconds)
{
	const char *at = text;
	uint64_t sum = 0;
	bool first = true;

	if (strpbrk(text, ":-"))
		return parse_clock_time(text, milliseconds);
	do {
		struct decimal number;
		bool valid = read_decimal(&at, &number);
		bool bare = strchr("0123456789.", *at);

		/* A bare number stands alone: "1h30" could mean minutes or seconds. */
		if (!valid || (bare && (!first || *at)) ||
		    !add_product(&sum, number, read_unit(&at, time_units)))
			return failure(EINVAL, "'%s' is not a time such as 90, 0.5s, 30m or 1h30m",
				       text);
		first = false;
	} while (*at);
	*milliseconds = (int64_t)sum;
	return 0;
}

int gpulock_parse_fraction(const char *text, uint32_t *numerator, uint32_t *denominator)
{
	struct decimal top, bottom = { .whole = 1 };
	const char *at = text;
	bool valid = read_decimal(&at, &top);
	uint64_t over = 0, under = 0;

	if (gpulock_text_skip(&at, '%'))
		bottom.whole = 100;
	else if (gpulock_text_skip(&at, '/'))
		valid = read_decimal(&at, &bottom) && valid;
	skip_blanks(&at);
	if (!valid || *at || !add_product(&over, top, BILLION) ||
	    !add_product(&under, bottom, BILLION) || !under)
		return failure(EINVAL, "'%s' is not a fraction such as 1/4, 0.25 or 25%%", text);
	for (; over > UINT32_MAX || under > UINT32_MAX; under /= 10)
		over /= 10;
	*numerator = (uint32_t)over;
	*denominator = (uint32_t)under;
	return 0;
}

char *gpulock_format_size(char out[UNITS_SIZE], uint64_t bytes)
{
	unsigned int power = 0, tenths;
	uint64_t whole;

	while (power < 4 && bytes >> 10 * (power + 1))
		power++;
	whole = bytes >> 10 * power;
	tenths = (unsigned int)((bytes - (whole << 10 * power)) * 10 >> 10 * power);
	if (tenths && whole < 100)
		snprintf(out, UNITS_SIZE, "%u.%u%c", (unsigned int)whole, tenths, "BKMGT"[power]);
	else
		snprintf(out, UNITS_SIZE, "%" PRIu64 "%c", whole, "BKMGT"[power]);
	return out;
}

char *gpulock_format_age(char out[UNITS_SIZE], int64_t seconds)
{
	unsigned int s = (unsigned int)MIN(MAX(seconds, 0), INT32_MAX);

	if (s < 60)
		snprintf(out, UNITS_SIZE, "%us", s);
	else if (s < 3600)
		snprintf(out, UNITS_SIZE, "%um%02us", s / 60, s % 60);
	else if (s < 86400)
		snprintf(out, UNITS_SIZE, "%uh%02um", s / 3600, s / 60 % 60);
	else
		snprintf(out, UNITS_SIZE, "%ud%02uh", s / 86400, s / 3600 % 24);
	return out;
}

char *gpulock_format_time(char out[UNITS_SIZE], int64_t milliseconds)
{
	int length;

	if (milliseconds >= 60000 || milliseconds <= 0 || !(milliseconds % 1000))
		return gpulock_format_age(out, milliseconds / 1000);
	length = snprintf(out, UNITS_SIZE, "%d.%03d", (int)milliseconds / 1000,
			  (int)milliseconds % 1000);
	while (out[length - 1] == '0')
		length--;
	memcpy(out + length, "s", sizeof("s"));
	return out;
}
