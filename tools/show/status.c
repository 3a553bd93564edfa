// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "gpulock.h"
#include "show/table.h"

static const char help[] =
	"Usage: gpulock status [--json]\n"
	"Show who holds each GPU, who is next, and who uses it without a lock.\n\n"
	"      --json  print the stable form that gpulock-status(1) documents\n"
	"  -h, --help  show this help\n";

static int print_json(void)
{
	char *json;
	int error = gpulock_status_json(&json);

	if (!error)
		puts(json);
	free(json);
	return error;
}

static int print_table(void)
{
	struct view view = view_of_stdout();
	struct snapshot *snapshot;
	int error = gpulock_snapshot_take(&snapshot);

	if (!error)
		error = gpulock_snapshot_check(snapshot);
	if (!error)
		table_draw(&(struct sheet){ .view = &view, .snapshot = snapshot, .most_rows = 20 });
	gpulock_snapshot_free(snapshot);
	return error;
}

int command_status(int argc, char **argv)
{
	bool json = false;
	int status = arguments_parse(argc, argv, help, &json);

	if (status != CARRY_ON)
		return status;
	if (!(json ? print_json() : print_table()))
		return 0;
	return trouble();
}
