// SPDX-License-Identifier: MIT
#include "history/history.h"

#include <locale.h>

#include "command.h"
#include "gpulock.h"

static const char help[] =
	"Usage: gpulock history [--since TIME] [--user NAME] [--json | --csv]\n"
	"Show who has used the GPUs, how long they waited, and how much each card was held.\n\n"
	"      --since TIME  only jobs that ended within this long: 30d, 12h\n"
	"      --user NAME   only this user's, by name or number\n"
	"      --json        list every job, as gpulock-history(1) documents\n"
	"      --csv         the same, for a spreadsheet\n"
	"  -h, --help        show this help\n";

/* Returns the letter of the form, or 0 for the summary. */
static int parse(int argc, char **argv, struct job_list *list)
{
	static const struct option options[] = {
		{ "since", required_argument, NULL, 's' }, { "user", required_argument, NULL, 'u' },
		{ "json", no_argument, NULL, 'j' },	   { "csv", no_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },	   { 0 },
	};
	int64_t now = gpulock_clock_wall() / MILLISECOND, span;
	int option, form = 0;

	while ((option = next_setting(argc, argv, help, "h", options)) != -1) {
		if (option == 'u')
			list->only = gpulock_text_trim(optarg);
		else if (option == 's' && !gpulock_parse_time(optarg, &span))
			list->since = now - MIN(span, now);
		else if (option == 's')
			die("--since says how long ago: %s", gpulock_message());
		else if (form && form != option)
			die("--json and --csv cannot be used together");
		else
			form = option;
	}
	return form;
}

int command_history(int argc, char **argv)
{
	struct job_list list = { 0 };
	struct view view = view_of_stdout();
	struct directory dir;
	int form = parse(argc, argv, &list), error;

	setlocale(LC_CTYPE, "");
	error = gpulock_directory_open(&dir, false);
	if (!error)
		error = private_settle_history(&dir);
	if (!error)
		error = job_list_read(&list, &dir);
	gpulock_directory_close(&dir);
	if (form && (!error || error == -ENOENT))
		error = form == 'j' ? job_list_print_json(&list) : job_list_print_csv(&list);
	else if (!error || error == -ENOENT)
		error = job_list_summarise(&list, &view);
	job_list_free(&list);
	return error ? trouble() : 0;
}
