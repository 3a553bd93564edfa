// SPDX-License-Identifier: MIT
/* The command line of `gpulock run`. */
#include <stdio.h>

#include "base/text.h"
#include "command.h"
#include "run/run.h"

static const char help[] =
	"Usage: gpulock run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"Wait for GPUs, first come, first served, then run COMMAND so that it sees only\n"
	"those. With no options, take any one GPU exclusively and wait without limit.\n"
	"\n"
	"What to lock:\n"
	"  -d, --device LIST    all of these, in order: indices or ids, such as 0,2\n"
	"  -g, --gpus N|all     any N of the visible GPUs, or of those in LIST\n"
	"      --name NAME      a named mutex in place of GPUs\n"
	"      --idle           also wait for anyone who uses the GPU without a lock\n"
	"      --idle-mem SIZE  ignore idle processes smaller than this (default 1G)\n"
	"Sharing each GPU (book-keeping, not enforcement):\n"
	"  -s, --shared         with any number of other sharers\n"
	"      --fraction F     taking this much of it: 1/4, 0.25 or 25%\n"
	"      --mem SIZE       taking this much of its memory: 8G, 512M\n"
	"Waiting:\n"
	"  -n, --nonblock       do not wait\n"
	"  -w, --wait TIME      wait this long at most: 90 (seconds), 30m, 1h30m\n"
	"  -E, --conflict-exit-code CODE\n"
	"                       exit with CODE, not 75, if the lock is not obtained\n"
	"Other:\n"
	"      --label TEXT     what others are told about this job\n"
	"      --uuid           give COMMAND its GPUs by UUID, not by number\n"
	"      --skip-no-gpu    exit 77 if there is no usable GPU, or too few\n"
	"  -q, --quiet          print nothing but errors\n"
	"  -h, --help           show this help\n"
	"\n"
	"COMMAND gets CUDA_VISIBLE_DEVICES (or AMD's masks), GPULOCK_IDS, GPULOCK_COUNT\n"
	"and GPULOCK_TOKEN. The exit status is its own, or 75 lock not obtained, 77 skip,\n"
	"125 bad usage or other failure, 126 cannot run COMMAND, 127 COMMAND not found.\n"
	"\n"
	"Examples:\n"
	"  gpulock run -- python train.py\n"
	"  gpulock run -g 2 -w 30m -- torchrun --nproc-per-node 2 train.py\n"
	"  gpulock run --fraction 1/4 --skip-no-gpu -- ./test_kernels\n";

enum {
	OPT_NAME = 128,
	OPT_IDLE,
	OPT_IDLE_MEM,
	OPT_FRACTION,
	OPT_MEM,
	OPT_LABEL,
	OPT_UUID,
	OPT_SKIP,
	OPT_END,
};

static const struct option known[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "gpus", required_argument, NULL, 'g' },
	{ "name", required_argument, NULL, OPT_NAME },
	{ "idle", no_argument, NULL, OPT_IDLE },
	{ "idle-mem", required_argument, NULL, OPT_IDLE_MEM },
	{ "shared", no_argument, NULL, 's' },
	{ "fraction", required_argument, NULL, OPT_FRACTION },
	{ "mem", required_argument, NULL, OPT_MEM },
	{ "nonblock", no_argument, NULL, 'n' },
	{ "wait", required_argument, NULL, 'w' },
	{ "conflict-exit-code", required_argument, NULL, 'E' },
	{ "label", required_argument, NULL, OPT_LABEL },
	{ "uuid", no_argument, NULL, OPT_UUID },
	{ "skip-no-gpu", no_argument, NULL, OPT_SKIP },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const int clashes[][2] = {
	{ 's', OPT_FRACTION },	{ 's', OPT_MEM },	{ OPT_FRACTION, OPT_MEM },
	{ 'n', 'w' },		{ OPT_NAME, 'd' },	{ OPT_NAME, 'g' },
	{ OPT_NAME, OPT_MEM },	{ OPT_NAME, OPT_IDLE }, { OPT_NAME, OPT_IDLE_MEM },
	{ OPT_NAME, OPT_UUID },
};

static const char *long_name(int key)
{
	const struct option *option = known;

	while (option->val != key)
		option++;
	return option->name;
}

static bool parse_status(const char *text, int *status)
{
	char copy[16];
	const char *at;
	uint64_t number;

	gpulock_text_clean(copy, sizeof(copy), text);
	at = gpulock_text_trim(copy);
	if (!gpulock_text_number(&at, 10, 255, &number) || *at) {
		complain("-E needs an exit code from 0 to 255, not '%s'", text);
		return false;
	}
	*status = (int)number;
	return true;
}

static bool take_value(int key, bool again, struct gpulock_request *request,
		       struct run_options *options)
{
	if (key == 'E')
		return parse_status(optarg, &options->conflict_status);
	/* If the last one won, the command would run without a lock that was asked for. */
	if (again && (key == 'd' || key == OPT_NAME)) {
		complain("--%s can be given only once; %s", long_name(key),
			 key == 'd' ? "list the devices, as in -d 0,1"
				    : "for two names, put one run inside another");
		return false;
	}
	if (gpulock_request_parse(request, long_name(key), optarg)) {
		complain("--%s: %s", long_name(key), gpulock_message());
		return false;
	}
	return true;
}

static bool take_switches(const bool *given, struct gpulock_request *request,
			  struct run_options *options)
{
	for (size_t i = 0; i < COUNT_OF(clashes); i++) {
		if (given[clashes[i][0]] && given[clashes[i][1]]) {
			complain("--%s and --%s cannot be used together", long_name(clashes[i][0]),
				 long_name(clashes[i][1]));
			return false;
		}
	}
	options->named = given[OPT_NAME];
	options->quiet = given['q'];
	options->skip_no_gpu = given[OPT_SKIP];
	if (given['s'])
		gpulock_request_set_shared(request);
	if (given['n'])
		gpulock_request_set_timeout(request, 0);
	gpulock_request_set_flags(request, GPULOCK_PREFER_IDLE |
						   (given[OPT_IDLE] ? GPULOCK_REQUIRE_IDLE : 0) |
						   (given[OPT_UUID] ? GPULOCK_UUID_MASK : 0));
	return true;
}

bool options_parse(int argc, char **argv, struct gpulock_request *request,
		   struct run_options *options)
{
	bool given[OPT_END] = { false };
	int key;

	*options = (struct run_options){ .conflict_status = EXIT_NOT_OBTAINED };
	while ((key = next_option(argc, argv, "d:g:snw:E:qh", known)) != -1) {
		if (key == '?')
			return false;
		if (key == 'h') {
			fputs(help, stdout);
			return true;
		}
		if (optarg && !take_value(key, given[key], request, options))
			return false;
		given[key] = true;
	}
	if (optind == argc) {
		complain("no command to run; see 'gpulock run --help'");
		return false;
	}
	options->command = argv + optind;
	return take_switches(given, request, options);
}
