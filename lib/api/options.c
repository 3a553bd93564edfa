// SPDX-License-Identifier: MIT
/* Requests from text, so that the command and every binding accept the same spellings. */
#include <string.h>
#include <strings.h>

#include "api/request.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "gpulock.h"

static int parse_count(struct gpulock_request *request, const char *text)
{
	char copy[WORD_SIZE];
	const char *at = gpulock_text_word(copy, text);
	uint64_t count;

	if (!strcasecmp(at, "all"))
		return gpulock_request_set_count(request, GPULOCK_ALL);
	if (!gpulock_text_number(&at, 10, INT32_MAX, &count) || *at)
		return failure(EINVAL, "'%s' is not a number of GPUs, or 'all'", text);
	return gpulock_request_set_count(request, (int)count);
}

static int parse_name(struct gpulock_request *request, const char *text)
{
	char copy[WORD_SIZE];

	return gpulock_request_set_name(request, gpulock_text_word(copy, text));
}

static int parse_fraction(struct gpulock_request *request, const char *text)
{
	uint32_t numerator, denominator;
	int ret = gpulock_parse_fraction(text, &numerator, &denominator);

	return ret ? ret : gpulock_request_set_fraction(request, numerator, denominator);
}

/* "--mem 8" would reserve eight bytes, and let any number of 8G jobs onto the card. */
static int parse_budget(const char *text, uint64_t *bytes)
{
	int ret = gpulock_parse_size(text, bytes);

	if (!ret && *bytes && *bytes < 1 << 20 && !strpbrk(text, "bBkKmMgGtT"))
		return failure(EINVAL, "the size '%s' needs a unit, such as M or G", text);
	return ret;
}

static int parse_memory(struct gpulock_request *request, const char *text)
{
	uint64_t bytes;
	int ret = parse_budget(text, &bytes);

	return ret ? ret : gpulock_request_set_memory(request, bytes);
}

static int parse_min_memory(struct gpulock_request *request, const char *text)
{
	uint64_t bytes;
	int ret = request ? parse_budget(text, &bytes) : failure_null();

	if (!ret)
		request->min_memory = bytes;
	return ret;
}

static int parse_idle_memory(struct gpulock_request *request, const char *text)
{
	uint64_t bytes;
	int ret = parse_budget(text, &bytes);

	return ret ? ret : gpulock_request_set_idle_memory(request, bytes);
}

static int parse_wait(struct gpulock_request *request, const char *text)
{
	int64_t timeout_ms;
	int ret = gpulock_parse_time(text, &timeout_ms);

	return ret ? ret : gpulock_request_set_timeout(request, timeout_ms);
}

static const struct {
	const char *name;
	int (*parse)(struct gpulock_request *request, const char *text);
} options[] = {
	{ "device", gpulock_request_set_devices },
	{ "gpus", parse_count },
	{ "name", parse_name },
	{ "fraction", parse_fraction },
	{ "mem", parse_memory },
	{ "min-mem", parse_min_memory },
	{ "wait", parse_wait },
	{ "label", gpulock_request_set_label },
	{ "idle-mem", parse_idle_memory },
};

int gpulock_request_parse(struct gpulock_request *request, const char *option, const char *text)
{
	if (!option || !text)
		return failure_null();
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		if (strcmp(option, options[i].name))
			continue;
		if (gpulock_text_is_quoted(text) && strcmp(option, "label"))
			return failure(EINVAL, "%s " QUOTES_LEFT_IN, text);
		return options[i].parse(request, text);
	}
	return failure(EINVAL, "'%s' is not an option of a request", option);
}
