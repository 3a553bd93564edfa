// SPDX-License-Identifier: MIT
/* `gpulock run`, up to the moment when it has the lock. */
#include <limits.h>
#include <stdio.h>

#include "../lib/system.h"
#include "api/request.h"
#include "command.h"
#include "device/entry.h"
#include "job.h"

#define QUIET_MS 1000 /* a shorter wait goes unmentioned */

static const char help[] =
	"Usage: gpulock run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"Wait for GPUs, then run COMMAND so that it sees only those. With no options,\n"
	"take any one GPU and wait without limit.\n"
	"\n"
	"  -d, --device LIST    all of these, in order: indices or ids, such as 0,2\n"
	"  -g, --gpus N|all     any N of the visible GPUs, or of those in LIST\n"
	"      --name NAME      a named mutex in place of GPUs\n"
	"  -n, --nonblock       do not wait\n"
	"  -w, --wait TIME      wait this long at most: 90 (seconds), 30m, 1h30m\n"
	"  -E, --conflict-exit-code CODE\n"
	"                       exit with CODE, not 75, if the lock is not obtained\n"
	"      --label TEXT     accepted as on Linux, but shown to nobody\n"
	"      --uuid           give COMMAND its GPUs by UUID, not by number\n"
	"      --skip-no-gpu    exit 77 if there is no usable GPU, or too few\n"
	"  -q, --quiet          print nothing but errors\n"
	"  -h, --help           show this help\n"
	"\n"
	"The exit status is COMMAND's own, or 75 lock not obtained, 77 skip, 125 bad\n"
	"usage or other failure, 126 cannot run COMMAND, 127 COMMAND not found.\n";

enum {
	OPT_NAME = 128,
	OPT_LABEL,
	OPT_UUID,
	OPT_SKIP,
	OPT_FRACTION,
	OPT_MEM,
	OPT_MIN_MEM,
	OPT_END,
};

static const struct option known[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "gpus", required_argument, NULL, 'g' },
	{ "name", required_argument, NULL, OPT_NAME },
	{ "nonblock", no_argument, NULL, 'n' },
	{ "wait", required_argument, NULL, 'w' },
	{ "conflict-exit-code", required_argument, NULL, 'E' },
	{ "label", required_argument, NULL, OPT_LABEL },
	{ "uuid", no_argument, NULL, OPT_UUID },
	{ "skip-no-gpu", no_argument, NULL, OPT_SKIP },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	/* The library says why these cannot be had. */
	{ "shared", no_argument, NULL, 's' },
	{ "fraction", required_argument, NULL, OPT_FRACTION },
	{ "mem", required_argument, NULL, OPT_MEM },
	{ "min-mem", required_argument, NULL, OPT_MIN_MEM },
	{ 0 },
};

static const int clashes[][2] = {
	{ 'n', 'w' }, { OPT_NAME, 'd' }, { OPT_NAME, 'g' }, { OPT_NAME, OPT_UUID }
};

struct options {
	bool given[OPT_END];
	int conflict_status;
};

static const char *long_name(int key)
{
	const struct option *option = known;

	while (option->val != key)
		option++;
	return option->name;
}

static int take_option(int key, struct gpulock_request *request, struct options *options)
{
	/* If the last one won, the command would run without a lock that was asked for. */
	if (options->given[key] && (key == 'd' || key == OPT_NAME))
		return failure(EINVAL, "it can be given only once");
	options->given[key] = true;
	switch (key) {
	case 'E':
		options->conflict_status = gpulock_entry_number(gpulock_text_trim(optarg));
		if (options->conflict_status < 0 || options->conflict_status > 255)
			return failure(EINVAL, "'%s' is not an exit code from 0 to 255", optarg);
		return 0;
	case 'n':
		return gpulock_request_set_timeout(request, 0);
	case 's':
		return gpulock_request_set_shared(request);
	case OPT_UUID:
		return gpulock_request_set_flags(request, GPULOCK_UUID_MASK);
	default:
		return optarg ? gpulock_request_parse(request, long_name(key), optarg) : 0;
	}
}

/* Returns CARRY_ON, or an exit status after the help or a complaint. */
static int parse(int argc, char **argv, struct gpulock_request *request, struct options *options)
{
	for (int key; (key = next_option(argc, argv, "d:g:snw:E:qh", known)) != -1;) {
		if (key == '?')
			return EXIT_TROUBLE;
		if (key == 'h') {
			fputs(help, stdout);
			return 0;
		}
		if (take_option(key, request, options)) {
			complain("--%s: %s", long_name(key), gpulock_message());
			return EXIT_TROUBLE;
		}
	}
	for (size_t i = 0; i < COUNT_OF(clashes); i++) {
		if (options->given[clashes[i][0]] && options->given[clashes[i][1]]) {
			complain("--%s and --%s cannot be used together", long_name(clashes[i][0]),
				 long_name(clashes[i][1]));
			return EXIT_TROUBLE;
		}
	}
	if (optind < argc)
		return CARRY_ON;
	complain("no command to run; see 'gpulock run --help'");
	return EXIT_TROUBLE;
}

static void CALLBACK mention_wait(void *data, BOOLEAN fired)
{
	(void)data, (void)fired;
	complain("waiting for the lock");
	fflush(stderr);
}

static int acquire(const struct gpulock_request *request, bool quiet, struct gpulock_lock **lock)
{
	HANDLE timer;
	bool timed =
		!quiet && CreateTimerQueueTimer(&timer, NULL, mention_wait, NULL, QUIET_MS, 0, 0);
	int error = gpulock_acquire(request, lock);

	if (timed)
		DeleteTimerQueueTimer(NULL, timer, INVALID_HANDLE_VALUE);
	return error;
}

static int refuse(const struct options *options, int error)
{
	bool skip = error == -ENODEV && options->given[OPT_SKIP];

	if (skip && gpulock_gpu_required()) {
		complain("%s; GPULOCK_REQUIRE_GPU forbids a skip", gpulock_message());
		return EXIT_TROUBLE;
	}
	if (!skip && error != -EBUSY && error != -ETIMEDOUT) {
		complain("%s", gpulock_message());
		return EXIT_TROUBLE;
	}
	if (!options->given['q'])
		complain("%s%s", skip ? "skipped: " : "", gpulock_message());
	return skip ? EXIT_SKIP : options->conflict_status;
}

static int run(const struct gpulock_request *request, const struct options *options, char **command)
{
	int error = options->given[OPT_SKIP] ? gpulock_probe(1, NULL) : 0, status;
	struct gpulock_lock *lock;

	/* A driver that does not answer the probe is a broken host, not a conflict. */
	if (error)
		return refuse(options, error == -ENODEV ? error : -EIO);
	error = acquire(request, options->given['q'], &lock);
	if (error == -ENODEV && options->given[OPT_SKIP]) {
		char reason[MESSAGE_SIZE];

		/* The card that is lacking may be there, but broken. */
		snprintf(reason, sizeof(reason), "%s", gpulock_message());
		error = gpulock_probe(INT_MAX, NULL) == -EIO ? -EIO : failure(ENODEV, "%s", reason);
	}
	if (error)
		return refuse(options, error);
	if (!lock->name[0] && lock->inventory.kind == DEVICE_PLACEHOLDER && !options->given['q'])
		complain("no GPU on this machine; locking the placeholder %s",
			 gpulock_lock_id(lock, 0));
	fflush(stderr);
	status = job_run(lock, command);
	gpulock_release(lock);
	return status;
}

int command_run(int argc, char **argv)
{
	struct options options = { .conflict_status = EXIT_NOT_OBTAINED };
	struct gpulock_request *request;
	int status = gpulock_request_new(&request);

	status = status ? refuse(&options, status) : parse(argc, argv, request, &options);
	if (status == CARRY_ON)
		status = run(request, &options, argv + optind);
	gpulock_request_free(request);
	return status;
}
