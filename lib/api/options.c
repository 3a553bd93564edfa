// SPDX-License-Identifier: MIT
/* Requests from text, so that the command and every binding accept the same spellings. */
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "gpulock.h"

static int parse_count(struct gpulock_request *request, const char *text)
{
	char copy[64];
	const char *at;
	uint64_t count;

	gpulock_text_clean(copy, sizeof(copy), text);
	at = gpulock_text_trim(copy);
	if (!strcasecmp(at, "all"))
		return gpulock_request_set_count(request, GPULOCK_ALL);
	if (!gpulock_text_number(&at, 10, INT32_MAX, &count) || *at)
		return failure(EINVAL, "'%s' is not a number of GPUs, or 'all'", text);
	return gpulock_request_set_count(request, (int)count);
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
	{ "name", gpulock_request_set_name },
	{ "fraction", parse_fraction },
	{ "mem", parse_memory },
	{ "wait", parse_wait },
	{ "label", gpulock_request_set_label },
	{ "idle-mem", parse_idle_memory },
};

int gpulock_request_parse(struct gpulock_request *request, const char *option, const char *text)
{
	if (!option || !text)
		return failure_null();
	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (!strcmp(option, options[i].name))
			return options[i].parse(request, text);
	return failure(EINVAL, "'%s' is not an option of a request", option);
}
