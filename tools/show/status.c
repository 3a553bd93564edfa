// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "gpulock.h"
#include "show/metrics.h"
#include "show/table.h"

/* With a line to spare for the prompt. */
#define SCREEN_LINES 23

static const char help[] =
	"Usage: gpulock status [--mine] [--all] [--json | --prometheus]\n"
	"Show who holds each GPU, who is next, and who uses it without a lock.\n\n"
	"      --mine        only your own jobs\n"
	"      --all         a line for every request and process, however many\n"
	"      --json        print the stable form that gpulock-status(1) documents\n"
	"      --prometheus  print metrics, for node_exporter's textfile collector\n"
	"  -h, --help        show this help\n";

static int print_json(void)
{
	char *json;
	int error = gpulock_status_json(&json);

	if (!error)
		puts(json);
	free(json);
	return error;
}

/* As metrics, if there is no table. */
static int print_snapshot(struct status_table *table)
{
	struct snapshot *snapshot;
	int error = gpulock_snapshot_take(&snapshot);

	if (!error)
		error = gpulock_snapshot_check(snapshot);
	if (!error && !table) {
		metrics_print(snapshot);
	} else if (!error) {
		table->snapshot = snapshot;
		if (!table->all)
			table_fit(table, SCREEN_LINES);
		table_draw(table);
	}
	gpulock_snapshot_free(snapshot);
	return error;
}

int command_status(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mine", no_argument, NULL, 'm' }, { "all", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' }, { "prometheus", no_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' }, { 0 },
	};
	struct view view = view_of_stdout();
	struct status_table table = { .view = &view,
				      .most_details = SIZE_MAX - 1,
				      .most_requests = SIZE_MAX };
	bool json = false, metrics = false;
	int option;

	while ((option = next_setting(argc, argv, help, "h", options)) != -1) {
		table.mine |= option == 'm';
		table.all |= option == 'a';
		json |= option == 'j';
		metrics |= option == 'p';
	}
	if (json + metrics + table.mine > 1)
		die("give only one of --mine, --json and --prometheus");
	return (json ? print_json() : print_snapshot(metrics ? NULL : &table)) ? trouble() : 0;
}
