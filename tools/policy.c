// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <strings.h>

#include "command.h"
#include "gpulock.h"

static const char help[] =
	"Usage: gpulock policy [arrival | fair [--patience TIME]] [--max-idle TIME]\n"
	"Show or set the order in which this machine serves those who wait for GPUs:\n"
	"  arrival  first come, first served; the default\n"
	"  fair     the user who will have used least goes first, and whatever fits may\n"
	"           pass a job that cannot start\n\n"
	"      --patience TIME  how long the job at the front may be passed (default 4h)\n"
	"      --max-idle TIME  end any run whose GPUs have been idle this long while\n"
	"                       someone waits for one; 0, the default, ends none\n"
	"  -h, --help           show this help\n\n"
	"Only root and the owner of the lock directory may set it.\n";

static void print(struct policy policy)
{
	char time[UNITS_SIZE];

	fputs(policy.fair ? "fair" : "arrival", stdout);
	if (policy.fair)
		printf(" --patience %s", gpulock_format_time(time, policy.patience));
	if (policy.max_idle)
		printf(" --max-idle %s", gpulock_format_time(time, policy.max_idle));
	putchar('\n');
}

static int show(void)
{
	struct policy policy = { 0 };
	struct directory dir;
	int error = gpulock_directory_open(&dir, false);

	if (error && error != -ENOENT)
		return trouble();
	if (!error && gpulock_settings_read_policy(&dir, &policy))
		complain("%s, so it is ignored", gpulock_message());
	gpulock_directory_close(&dir);
	print(policy);
	return 0;
}

/* Without a name, the order stays as it is. */
static int set(const char *name, const char *patience, const char *max_idle)
{
	struct policy policy = { name && !strcasecmp(name, "fair"), DEFAULT_PATIENCE_MS, 0 };
	int64_t idle = 0;
	struct directory dir;
	int error;

	if (name && !policy.fair && strcasecmp(name, "arrival"))
		die("'%s' is not a policy; there are 'arrival' and 'fair'", name);
	if (patience && !policy.fair)
		die("--patience goes with 'fair'");
	if ((patience && gpulock_parse_time(patience, &policy.patience)) ||
	    (max_idle && gpulock_parse_time(max_idle, &idle)))
		return trouble();
	if (!policy.patience || policy.patience > MAX_LIMIT_MS)
		die("--patience must be more than 0, and at most 1000 days");
	if (idle > MAX_LIMIT_MS)
		die("--max-idle can be at most 1000 days");
	if (gpulock_directory_open(&dir, true))
		return trouble();
	if (!name)
		policy = gpulock_settings_policy(&dir);
	policy.max_idle = idle;
	error = private_write_policy(&dir, policy);
	gpulock_directory_close(&dir);
	if (error)
		return trouble();
	print(policy);
	return 0;
}

int command_policy(int argc, char **argv)
{
	static const struct option options[] = {
		{ "patience", required_argument, NULL, 'p' },
		{ "max-idle", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *name = NULL, *patience = NULL, *max_idle = NULL;
	int option;

	while ((option = next_argument(argc, argv, help, "h", options)) != -1) {
		if (option == OPERAND && name)
			die("unexpected '%s'; see 'gpulock policy --help'", optarg);
		*(option == OPERAND ? &name
		  : option == 'p'   ? &patience
				    : &max_idle) = gpulock_text_trim(optarg);
	}
	return name || patience || max_idle ? set(name, patience, max_idle) : show();
}
