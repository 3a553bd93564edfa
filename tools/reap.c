// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdio.h>

#include "command.h"

static const char help[] =
	"Usage: gpulock reap\n"
	"Remove what dead processes left in the lock directory. It never touches a live lock,\n"
	"and nothing depends on it: a dead holder's lock is free already.\n\n"
	"  -h, --help  show this help\n";

static void report(void *data, const char *name)
{
	char clean[NAME_MAX + 1];

	(void)data;
	gpulock_text_clean(clean, sizeof(clean), name);
	printf("removed %s\n", clean);
}

int command_reap(int argc, char **argv)
{
	next_setting(argc, argv, help, "h", NULL);
	return private_reap(report, NULL) ? trouble() : 0;
}
