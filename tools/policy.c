// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <strings.h>

#include "command.h"
#include "gpulock.h"

static const char help[] =
	"Usage: gpulock policy [arrival | fair [--patience TIME]]\n"
	"Show or set the order in which this machine serves those who wait for GPUs:\n"
	"  arrival  first come, first served; the default\n"
	"  fair     the user who will have used least goes first, and whatever fits may\n"
	"           pass a job that cannot start\n\n"
	"      --patience TIME  how long the job at the front may be passed (default 4h)\n"
	"  -h, --help           show this help\n\n"
	"Only root and the owner of the lock directory may set it.\n";

static void print(struct policy policy)
{
	char patience[UNITS_SIZE];

	if (policy.fair)
		printf("fair --patience %s\n", gpulock_format_time(patience, policy.patience));
	else
		puts("arrival");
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

static int set(const char *name, const char *patience)
{
	struct policy policy = { !strcasecmp(name, "fair"), DEFAULT_PATIENCE_MS };
	struct directory dir;
	int error = 0;

	if (!policy.fair && strcasecmp(name, "arrival"))
		error = failure(EINVAL, "'%s' is not a policy; there are 'arrival' and 'fair'",
				name);
	else if (patience && !policy.fair)
		error = failure(EINVAL, "--patience goes with 'fair'");
	else if (patience)
		error = gpulock_parse_time(patience, &policy.patience);
	if (!error && (!policy.patience || policy.patience > MAX_LIMIT_MS))
		error = failure(EINVAL, "--patience must be more than 0, and at most 1000 days");
	if (error || gpulock_directory_open(&dir, true))
		return trouble();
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
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *name = NULL, *patience = NULL;
	int option;

	while ((option = next_argument(argc, argv, "h", options)) != -1) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == OPERAND && name)
			complain("unexpected '%s'; see 'gpulock policy --help'", optarg);
		if (option == '?' || (option == OPERAND && name))
			return EXIT_TROUBLE;
		*(option == OPERAND ? &name : &patience) = gpulock_text_trim(optarg);
	}
	return name || patience ? set(name ? name : "arrival", patience) : show();
}
