// SPDX-License-Identifier: MIT
/* The command lines of `gpulock run` and `gpulock reserve`. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "command.h"
#include "own.h"
#include "run/options.h"

static const char help[] =
	"Usage: gpulock run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"Wait in turn for GPUs, then run COMMAND so that it sees only those. With no\n"
	"options, take any one GPU exclusively and wait without limit.\n"
	"\n"
	"  -g, --gpus N|all     any N of the visible GPUs, or of those in LIST\n"
	"  -d, --device LIST    all of these, in order: indices or ids, such as 0,2\n"
	"      --mem SIZE       share each GPU, taking this much of it: 8G, 512M\n"
	"  -t, --time TIME      end the whole job this long after it starts: 2h, 1:30:00\n"
	"                       A short limit lets it use a GPU that others wait for\n"
	"  -w, --wait TIME      wait this long at most: 90 (seconds), 30m, 1h30m\n"
	"\n"
	"What to lock:\n"
	"      --name NAME      a named mutex in place of GPUs\n"
	"      --force          take those in LIST even if they are disabled\n"
	"      --min-mem SIZE   only GPUs that are at least this large: 80G\n"
	"Processes that use a GPU without a lock are waited for, unless there is room:\n"
	"      --ignore-outsiders\n"
	"                       start anyway\n"
	"      --idle           wait for them even if there is room\n"
	"      --idle-mem SIZE  ignore idle ones smaller than this (default 1G)\n"
	"Sharing each GPU (nothing is partitioned):\n"
	"  -s, --shared         with any number of other sharers\n"
	"      --fraction F     taking this much of it: 1/4, 0.25 or 25%\n"
	"      --cap            have JAX, PyTorch, CuPy and MPS keep to that much, and\n"
	"                       end any job that does not\n"
	"      --pack           on the fullest GPU that fits\n"
	"      --spread         on the emptiest\n"
	"Waiting:\n"
	"      --nice           let everyone else go first\n"
	"      --yield          the same, but use any idle GPU, and be ended with status\n"
	"                       75 when someone else needs it\n"
	"  -n, --nonblock       do not wait\n"
	"  -E, --conflict-exit-code CODE\n"
	"                       exit with CODE, not 75, if the lock is not obtained\n"
	"Running:\n"
	"      --lazy           start at once, and hold the GPUs only while a process of\n"
	"                       the job uses CUDA\n"
	"      --max-idle TIME  end it if its GPUs are idle this long and someone waits\n"
	"      --kill-after TIME\n"
	"                       send KILL this long after TERM (default 10s)\n"
	"      --signal SIG@TIME\n"
	"                       warn COMMAND this long before the limit: USR1@5m\n"
	"      --orphans RULE   what becomes of processes that outlive COMMAND: 'gpu'\n"
	"                       keeps the lock for those that are busy or on the GPU\n"
	"                       (default), 'wait' waits for all, and 'kill' ends all\n"
	"Other:\n"
	"      --label TEXT     what others are told about this job\n"
	"      --report FILE    write how the run ended, and what it used, as JSON\n"
	"      --uuid           give COMMAND its GPUs by UUID, not by number\n"
	"      --skip-no-gpu    exit 77 if there is no usable GPU, or too few\n"
	"      --abort-on-error die of SIGABRT where gpulock itself would fail\n"
	"  -q, --quiet          print nothing but errors\n"
	"  -v, --verbose        say what was acquired, even if there was no wait\n"
	"  -h, --help           show this help\n"
	"\n"
	"COMMAND gets CUDA_VISIBLE_DEVICES (or AMD's masks), GPULOCK_IDS, GPULOCK_COUNT\n"
	"and GPULOCK_TOKEN. The exit status is its own, or 75 lock not obtained, 77 skip,\n"
	"124 ended at a limit, 125 bad usage or other failure, 126 cannot run COMMAND,\n"
	"127 COMMAND not found.\n"
	"\n"
	"Examples:\n"
	"  gpulock run -w 30m -- python train.py\n"
	"  gpulock run -g 2 -- torchrun --standalone --nproc-per-node 2 train.py\n"
	"  gpulock run --fraction 1/4 --skip-no-gpu -- ./test_kernels\n";

static const char reserve_help[] =
	"Usage: eval \"$(gpulock reserve [OPTION...])\"\n"
	"Wait in turn for GPUs, hold them, and print the variables that lead to them.\n"
	"They stay held after the shell has gone, until 'gpulock release' or one of:\n"
	"\n"
	"  -t, --time TIME  this long has passed; what is then at work on them is ended\n"
	"      --pid PID    that process has ended. Unless GPUs are given, take those\n"
	"                   that it is using\n"
	"\n"
	"      --json       print the variables as JSON. A program that is to use the\n"
	"                   GPUs itself also gives its own --pid\n"
	"  -h, --help       show this help\n"
	"\n"
	"It also takes the options of 'gpulock run', but for those about a command.\n";

enum {
	OPT_NAME = 128,
	OPT_PID,
	OPT_JSON,
	OPT_IDLE,
	OPT_IDLE_MEM,
	OPT_IGNORE,
	OPT_MIN_MEM,
	OPT_FRACTION,
	OPT_MEM,
	OPT_LABEL,
	OPT_UUID,
	OPT_SKIP,
	OPT_KILL_AFTER,
	OPT_ORPHANS,
	OPT_NICE,
	OPT_YIELD,
	OPT_PACK,
	OPT_SPREAD,
	OPT_FORCE,
	OPT_CAP,
	OPT_SIGNAL,
	OPT_ABORT,
	OPT_MAX_IDLE,
	OPT_REPORT,
	OPT_LAZY,
	OPT_END,
};

static const struct option known[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "gpus", required_argument, NULL, 'g' },
	{ "name", required_argument, NULL, OPT_NAME },
	{ "idle", no_argument, NULL, OPT_IDLE },
	{ "idle-mem", required_argument, NULL, OPT_IDLE_MEM },
	{ "ignore-outsiders", no_argument, NULL, OPT_IGNORE },
	{ "min-mem", required_argument, NULL, OPT_MIN_MEM },
	{ "shared", no_argument, NULL, 's' },
	{ "fraction", required_argument, NULL, OPT_FRACTION },
	{ "mem", required_argument, NULL, OPT_MEM },
	{ "cap", no_argument, NULL, OPT_CAP },
	{ "pack", no_argument, NULL, OPT_PACK },
	{ "spread", no_argument, NULL, OPT_SPREAD },
	{ "nice", no_argument, NULL, OPT_NICE },
	{ "yield", no_argument, NULL, OPT_YIELD },
	{ "nonblock", no_argument, NULL, 'n' },
	{ "wait", required_argument, NULL, 'w' },
	{ "conflict-exit-code", required_argument, NULL, 'E' },
	{ "lazy", no_argument, NULL, OPT_LAZY },
	{ "time", required_argument, NULL, 't' },
	{ "max-idle", required_argument, NULL, OPT_MAX_IDLE },
	{ "report", required_argument, NULL, OPT_REPORT },
	{ "kill-after", required_argument, NULL, OPT_KILL_AFTER },
	{ "signal", required_argument, NULL, OPT_SIGNAL },
	{ "orphans", required_argument, NULL, OPT_ORPHANS },
	{ "label", required_argument, NULL, OPT_LABEL },
	{ "uuid", no_argument, NULL, OPT_UUID },
	{ "skip-no-gpu", no_argument, NULL, OPT_SKIP },
	{ "abort-on-error", no_argument, NULL, OPT_ABORT },
	{ "quiet", no_argument, NULL, 'q' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "force", no_argument, NULL, OPT_FORCE },
	{ "help", no_argument, NULL, 'h' },
	{ "pid", required_argument, NULL, OPT_PID },
	{ "json", no_argument, NULL, OPT_JSON },
	{ 0 },
};

static const int only_for_run[] = { OPT_SIGNAL, OPT_ORPHANS, OPT_REPORT,
				    OPT_ABORT,	OPT_YIELD,   OPT_LAZY };

static const int clashes[][2] = {
	{ 's', OPT_FRACTION },	    { 's', OPT_MEM },
	{ OPT_FRACTION, OPT_MEM },  { 'n', 'w' },
	{ OPT_NAME, 'd' },	    { OPT_NAME, 'g' },
	{ OPT_NAME, OPT_MEM },	    { OPT_NAME, OPT_IDLE },
	{ OPT_NAME, OPT_IDLE_MEM }, { OPT_NAME, OPT_UUID },
	{ OPT_NAME, OPT_CAP },	    { OPT_PACK, OPT_SPREAD },
	{ OPT_IDLE, OPT_IGNORE },   { OPT_NAME, OPT_MIN_MEM },
	{ OPT_NAME, OPT_MAX_IDLE }, { OPT_NAME, OPT_LAZY },
};

static const struct {
	int key;
	unsigned int flag;
} flags_of[] = {
	{ OPT_IDLE, GPULOCK_REQUIRE_IDLE }, { OPT_UUID, GPULOCK_UUID_MASK },
	{ OPT_NICE, GPULOCK_NICE },	    { OPT_PACK, GPULOCK_PACK },
	{ OPT_SPREAD, GPULOCK_SPREAD },	    { OPT_IGNORE, GPULOCK_IGNORE_OUTSIDERS },
	{ OPT_YIELD, GPULOCK_NICE },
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
	char copy[WORD_SIZE];
	const char *at = gpulock_text_word(copy, text);
	uint64_t number;

	if (!gpulock_text_number(&at, 10, 255, &number) || *at) {
		complain("-E needs an exit code from 0 to 255, not '%s'", text);
		return false;
	}
	*status = (int)number;
	return true;
}

static bool parse_limit(int key, const char *text, int64_t *milliseconds)
{
	if (gpulock_parse_time(text, milliseconds))
		complain("--%s: %s", long_name(key), gpulock_message());
	else if (*milliseconds > MAX_LIMIT_MS)
		complain("--%s can be at most %d days", long_name(key),
			 (int)(MAX_LIMIT_MS / 86400000));
	else if (!*milliseconds && key != OPT_KILL_AFTER)
		complain("--%s must be more than 0; for no limit, leave it out", long_name(key));
	else
		return true;
	return false;
}

static bool parse_warning(const char *text, struct run_options *options)
{
	if (options->warning)
		complain("--signal can be given only once");
	else if (warning_parse(text, &options->warning, &options->warning_ms))
		complain("--signal: %s", gpulock_message());
	else
		return true;
	return false;
}

static bool check_warning(const struct run_options *options)
{
	char before[UNITS_SIZE], limit[UNITS_SIZE];

	if (!options->limit_ms)
		complain("--signal needs --time, as it comes before that limit");
	else if (!options->warning_ms || options->warning_ms >= options->limit_ms)
		complain(
			"--signal: the time, %s, must be more than 0 and less than the limit of %s",
			gpulock_format_time(before, options->warning_ms),
			gpulock_format_time(limit, options->limit_ms));
	else
		return true;
	return false;
}

static bool parse_orphans(const char *text, enum orphans *orphans)
{
	static const char *const rules[] = {
		[ORPHANS_GPU] = "gpu", [ORPHANS_WAIT] = "wait", [ORPHANS_KILL] = "kill"
	};
	char copy[WORD_SIZE];
	const char *word = gpulock_text_word(copy, text);

	for (*orphans = 0; *orphans < COUNT_OF(rules); ++*orphans)
		if (!strcasecmp(word, rules[*orphans]))
			return true;
	complain("--orphans: '%s' is not one of gpu, wait and kill", text);
	return false;
}

/* getopt_long() takes --gpu for --gpus, but in many programs it picks a card by its number. */
static bool abbreviates_gpus(const char *word)
{
	return !strncmp(word, "--", 2) && strncmp(word, "--gpus", strlen("--gpus"));
}

static bool take_value(int key, bool again, struct gpulock_request *request,
		       struct run_options *options)
{
	if (key == 'E')
		return parse_status(optarg, &options->conflict_status);
	if (key == 't' || key == OPT_KILL_AFTER)
		return parse_limit(key, optarg,
				   key == 't' ? &options->limit_ms : &options->kill_after_ms);
	if (key == OPT_MAX_IDLE)
		return parse_limit(key, optarg, &options->max_idle_ms);
	if (key == OPT_REPORT) {
		options->report = optarg;
		return true;
	}
	if (key == OPT_PID)
		return !parse_pid(optarg, &options->owner.pid) || !trouble();
	if (key == OPT_ORPHANS)
		return parse_orphans(optarg, &options->orphans);
	if (key == OPT_SIGNAL)
		return parse_warning(optarg, options);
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
	unsigned int flags = GPULOCK_AWAIT_OUTSIDERS;

	for (size_t i = 0; i < COUNT_OF(clashes); i++) {
		if (given[clashes[i][0]] && given[clashes[i][1]]) {
			complain("--%s and --%s cannot be used together", long_name(clashes[i][0]),
				 long_name(clashes[i][1]));
			return false;
		}
	}
	if (given[OPT_FORCE] && !given['d']) {
		complain("--force needs -d, to say which devices");
		return false;
	}
	if (options->warning && !check_warning(options))
		return false;
	/* Even a request that does not wait sits that out, and the time is charged to nobody. */
	if (given[OPT_YIELD] && options->kill_after_ms > INT64_C(5) * 60 * 1000) {
		complain("with --yield, --kill-after can be at most 5m, as others wait that long; "
			 "use --nice for a job that needs more");
		return false;
	}
	request->force = given[OPT_FORCE];
	request->filler = options->yields = given[OPT_YIELD];
	options->lazy = given[OPT_LAZY];
	options->cap = given[OPT_CAP];
	options->has_budget = given[OPT_MEM];
	options->named = given[OPT_NAME];
	options->quiet = given['q'];
	request->skip_outlook = options->quiet;
	options->verbose = given['v'];
	request->limit_ms = options->limit_ms;
	/* In a record, 0 means the default. */
	request->kill_after_ms = MAX(options->kill_after_ms, 1);
	options->skip_no_gpu = given[OPT_SKIP];
	if (given['s'])
		gpulock_request_set_shared(request);
	if (given['n'])
		gpulock_request_set_timeout(request, 0);
	for (size_t i = 0; i < COUNT_OF(flags_of); i++)
		flags |= given[flags_of[i].key] ? flags_of[i].flag : 0;
	gpulock_request_set_flags(request, flags);
	return true;
}

static bool is_offered(int key, bool reserves)
{
	bool offered = reserves || (key != OPT_PID && key != OPT_JSON);

	for (size_t i = 0; reserves && i < COUNT_OF(only_for_run); i++)
		offered &= key != only_for_run[i];
	if (!offered)
		complain("--%s is only for 'gpulock %s'", long_name(key),
			 reserves ? "run" : "reserve");
	return offered;
}

static bool take_operands(char **operands, const bool *given, struct run_options *options)
{
	if (options->reserves && *operands)
		complain("'%s' is no option; to run a command, use 'gpulock run'", *operands);
	else if (options->reserves && !given['t'] && !given[OPT_PID])
		complain("a reservation needs --time or --pid, so that it cannot be forgotten");
	else if (!options->reserves && !*operands)
		complain("no command to run; see 'gpulock run --help'");
	else
		return (options->command = operands);
	return false;
}

bool options_parse(int argc, char **argv, struct gpulock_request *request,
		   struct run_options *options)
{
	bool given[OPT_END] = { false };
	const char *word = argv[optind];
	int key;

	*options = (struct run_options){ .conflict_status = EXIT_NOT_OBTAINED,
					 .kill_after_ms = DEFAULT_KILL_AFTER_MS,
					 .reserves = !strcmp(argv[0], "reserve") };
	for (; (key = next_option(argc, argv, "d:g:snw:E:t:qvh", known)) != -1;
	     word = argv[optind]) {
		if (key == '?' || !is_offered(key, options->reserves))
			return false;
		if (key == 'h') {
			fputs(options->reserves ? reserve_help : help, stdout);
			return true;
		}
		if (key == 'g' && abbreviates_gpus(word)) {
			complain("%.*s is ambiguous: use -d %s to choose by number, or -g %s to "
				 "say how many",
				 (int)strcspn(word, "="), word, optarg, optarg);
			return false;
		}
		if (optarg && !take_value(key, given[key], request, options))
			return false;
		given[key] = true;
		/* At once, as it covers errors in the options that follow. */
		options->abort_on_error = given[OPT_ABORT];
		options->json = given[OPT_JSON];
	}
	return take_operands(argv + optind, given, options) &&
	       take_switches(given, request, options);
}
