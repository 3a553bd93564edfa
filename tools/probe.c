// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "command.h"
#include "gpulock.h"

static const char help[] =
	"Usage: gpulock probe [-g N] [--json]\n"
	"Tell whether there is a GPU to test on, and if not, why.\n\n"
	"  -g, --gpus N  how many are needed (default 1)\n"
	"      --json    print the answer as JSON\n"
	"  -h, --help    show this help\n\n"
	"Exit status: 0 usable; 77 skip (no driver, only the toolkit's stub, or too few GPUs);\n"
	"125 the host is broken, or GPULOCK_REQUIRE_GPU=1 forbids the skip.\n";

static const struct {
	const char *words, *key;
} states[] = {
	[GPULOCK_USABLE] = { "usable", "usable" },
	[GPULOCK_NO_DRIVER] = { "no driver", "no_driver" },
	[GPULOCK_STUB] = { "stub", "stub" },
	[GPULOCK_NO_DEVICE] = { "no device", "no_device" },
	[GPULOCK_BROKEN_HOST] = { "broken host", "broken_host" },
};

static int parse_count(char *text)
{
	const char *word = gpulock_text_trim(text), *end = word;
	uint64_t number = 1;

	if (strcasecmp(word, "all") &&
	    (!gpulock_text_number(&end, 10, INT_MAX, &number) || *end || !number))
		die("'%s' is not a number of GPUs: give 1 or more", word);
	return (int)number;
}

static void print_json(enum gpulock_state state)
{
	struct buffer message = { 0 };

	gpulock_buffer_json(&message, gpulock_message());
	if (message.failed)
		die("out of memory");
	printf("{\"version\": 1, \"state\": \"%s\", \"message\": %s}\n", states[state].key,
	       message.data);
	free(message.data);
}

int command_probe(int argc, char **argv)
{
	static const struct option options[] = {
		{ "gpus", required_argument, NULL, 'g' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	enum gpulock_state state;
	int count = 1, option, error;
	bool json = false;

	while ((option = next_setting(argc, argv, help, "g:h", options)) != -1) {
		count = option == 'g' ? parse_count(optarg) : count;
		json |= option == 'j';
	}
	error = gpulock_probe(count, &state);
	/* A mistyped variable says nothing about the host. */
	if (error == -EINVAL)
		return trouble();
	if (json)
		print_json(state);
	else
		printf("%s: %s\n", states[state].words, gpulock_message());
	return !error ? 0 : error == -ENODEV ? EXIT_SKIP : EXIT_TROUBLE;
}
