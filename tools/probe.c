// SPDX-License-Identifier: MIT
#include <errno.h>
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

static bool parse_count(char *text, int *count)
{
	const char *word = gpulock_text_trim(text), *end = word;
	uint64_t number = 1;

	if (strcasecmp(word, "all") &&
	    (!gpulock_text_number(&end, 10, INT_MAX, &number) || *end || !number)) {
		complain("'%s' is not a number of GPUs: give 1 or more", word);
		return false;
	}
	*count = (int)number;
	return true;
}

static bool print_json(enum gpulock_state state)
{
	struct buffer message = { 0 };

	gpulock_buffer_json(&message, gpulock_message());
	if (message.failed)
		complain("out of memory");
	else
		printf("{\"version\": 1, \"state\": \"%s\", \"message\": %s}\n", states[state].key,
		       message.data);
	free(message.data);
	return !message.failed;
}

static int report(int count, bool json)
{
	enum gpulock_state state;
	int error = gpulock_probe(count, &state);

	/* A mistyped variable says nothing about the host. */
	if (error == -EINVAL) {
		complain("%s", gpulock_message());
		return EXIT_TROUBLE;
	}
	if (!json)
		printf("%s: %s\n", states[state].words, gpulock_message());
	else if (!print_json(state))
		return EXIT_TROUBLE;
	return !error ? 0 : error == -ENODEV ? EXIT_SKIP : EXIT_TROUBLE;
}

int command_probe(int argc, char **argv)
{
	static const struct option options[] = {
		{ "gpus", required_argument, NULL, 'g' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int count = 1, option;
	bool json = false;

	while ((option = next_option(argc, argv, "g:h", options)) != -1) {
		switch (option) {
		case 'g':
			if (!parse_count(optarg, &count))
				return EXIT_TROUBLE;
			break;
		case 'j':
			json = true;
			break;
		case 'h':
			fputs(help, stdout);
			return 0;
		default:
			return EXIT_TROUBLE;
		}
	}
	return arguments_end(argc, argv) == CARRY_ON ? report(count, json) : EXIT_TROUBLE;
}
