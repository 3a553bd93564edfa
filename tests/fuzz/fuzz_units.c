// SPDX-License-Identifier: MIT
/* The input is a size, a time, a fraction, and text that is to be shown. */
#include <ctype.h>

#include "base/buffer.h"
#include "base/units.h"
#include "fuzz/fuzz.h"

/* What each parser makes of one text. A value that was refused stays 0. */
struct reading {
	uint64_t bytes;
	int64_t milliseconds;
	uint32_t numerator, denominator;
};

static void ensure_answered(int error)
{
	if (error)
		ensure_explained(error);
}

static struct reading read_all(const char *text)
{
	struct reading reading = { 0 };

	ensure_answered(gpulock_parse_size(text, &reading.bytes));
	ensure_answered(gpulock_parse_time(text, &reading.milliseconds));
	ensure_answered(gpulock_parse_fraction(text, &reading.numerator, &reading.denominator));
	ensure(reading.bytes <= INT64_MAX && reading.milliseconds >= 0);
	return reading;
}

/* What we print can be typed back, and is rounded down by at most a tenth. */
static void ensure_printed(const struct reading *reading)
{
	int64_t seconds = MIN(reading->milliseconds / 1000, INT32_MAX), milliseconds;
	char text[UNITS_SIZE];
	uint64_t bytes;

	ensure(!gpulock_parse_size(gpulock_format_size(text, reading->bytes), &bytes));
	ensure(bytes <= reading->bytes && reading->bytes - bytes <= reading->bytes / 10);
	ensure(!gpulock_parse_time(gpulock_format_age(text, seconds), &milliseconds));
	ensure(milliseconds / 1000 <= seconds && seconds - milliseconds / 1000 <= seconds / 10);
}

/* The C library is a second opinion on a number without a unit. */
static void ensure_agrees(const char *text, const struct reading *reading)
{
	char *end;
	double value = strtod(text, &end), error;

	if (!*text || *end || text[strspn(text, "0123456789.")] || value > 1e9)
		return;
	error = (double)reading->bytes - value;
	ensure(error > -1e-3 && error < 1.001);
	error = (double)reading->milliseconds - 1000 * value;
	ensure(error > -1e-3 && error < 1.001);
	if (value > 1)
		return;
	ensure(reading->denominator);
	error = (double)reading->numerator / reading->denominator - value;
	ensure(error > -1e-8 && error < 1e-8);
}

static void clean(const char *text, size_t size)
{
	char *once = malloc(size), *twice = malloc(size);
	bool whole;

	ensure(once && twice);
	whole = gpulock_text_clean(once, size, text);
	ensure(is_printable(once, size));
	ensure(whole ? strlen(once) >= strlen(text) : !strcmp(strchr(once, '\0') - 3, "..."));
	ensure(gpulock_text_clean(twice, size, once) && !strcmp(once, twice));
	free(once);
	free(twice);
}

static void quote(const char *text)
{
	struct buffer json = { 0 };
	const char *at;

	gpulock_buffer_json(&json, text);
	ensure(json.data[0] == '"' && is_printable(json.data, json.length + 1));
	for (at = json.data + 1; *at != '"'; at++) {
		ensure(*at);
		if (*at == '\\') {
			at++;
			ensure(*at == '"' || *at == '\\');
		}
	}
	ensure(!at[1]);
	free(json.data);
}

void fuzz(char *text, size_t size)
{
	struct reading reading = read_all(text), shouted;

	ensure_printed(&reading);
	ensure_agrees(text, &reading);
	clean(text, 4 + size % 61);
	quote(text);
	for (char *c = text; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	shouted = read_all(text);
	ensure(!memcmp(&reading, &shouted, sizeof(reading)));
}
