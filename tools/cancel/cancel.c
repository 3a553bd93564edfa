// SPDX-License-Identifier: MIT
/* `gpulock cancel`: first the waiters and then the holders. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cancel/cancel.h"
#include "command.h"
#include "gpulock.h"

static const char help[] =
	"Usage: gpulock cancel [PID...] [--mine] [--label GLOB] [--queued] [--dry-run]\n"
	"End the waiters that match, then the holders with their whole jobs: TERM from\n"
	"the top down, and KILL after the job's --kill-after or 10s. All that is given\n"
	"must match.\n"
	"A PID is one that 'gpulock status' prints, or that of a 'gpulock run'.\n\n"
	"      --mine        only your own\n"
	"      --label GLOB  only those with such a label, as in 'sweep-*'\n"
	"      --queued      only those that are still waiting\n"
	"      --dry-run     say what would be ended, and end nothing\n"
	"  -h, --help        show this help\n";

static int cancel_batch(struct cancel *cancel, bool holders)
{
	struct batch batch = { .holders = holders };
	int error = batch_choose(cancel, &batch);
	bool ended = error || cancel->dry_run || !batch.count || batch_end(cancel, &batch);

	for (size_t i = 0; !error && i < batch.count; i++) {
		const struct chosen *chosen = &batch.chosen[holders ? i : batch.count - 1 - i];

		if (ended || relative_is_gone(&chosen->process))
			printf("%s %s\n", cancel->dry_run ? "would cancel" : "cancelled",
			       chosen->text);
	}
	fflush(stdout);
	family_free(&batch.processes);
	family_free(&batch.wrappers);
	free(batch.chosen);
	return error;
}

static int cancel_matches(struct cancel *cancel)
{
	int error = gpulock_directory_open(&cancel->dir, false);

	/* One of those jobs may be the shell that we were started from. */
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	if (!error)
		error = cancel_batch(cancel, false);
	if (!error && !cancel->queued)
		error = cancel_batch(cancel, true);
	gpulock_directory_close(&cancel->dir);
	if (error && error != -ENOENT)
		return trouble();
	for (size_t i = 0; i < cancel->pid_count; i++) {
		if (cancel->pids[i].found)
			continue;
		complain("pid %d is not %s", cancel->pids[i].pid,
			 cancel->queued ? "waiting for a lock"
					: "holding a lock or waiting for one");
		cancel->status = EXIT_TROUBLE;
	}
	if (!cancel->matches && !cancel->status)
		complain("nothing matches");
	return cancel->status;
}

static void add_pids(struct cancel *cancel, char *list)
{
	for (char *word; (word = strsep(&list, ", \t\r\n"));) {
		const char *at = word;
		uint64_t pid;

		if (!*word)
			continue;
		if (!gpulock_text_number(&at, 10, INT32_MAX, &pid) || *at || !pid)
			die("'%s' is not a PID; to choose by label, use --label", word);
		if (array_append(cancel->pids, cancel->pid_count, { .pid = (pid_t)pid }))
			command_exit(trouble());
	}
}

static void parse(int argc, char **argv, struct cancel *cancel)
{
	static const struct option options[] = {
		{ "mine", no_argument, NULL, 'm' },   { "label", required_argument, NULL, 'l' },
		{ "queued", no_argument, NULL, 'q' }, { "dry-run", no_argument, NULL, 'n' },
		{ "help", no_argument, NULL, 'h' },   { 0 },
	};
	int option;

	while ((option = next_argument(argc, argv, help, "h", options)) != -1) {
		/* An unset variable in a script must not widen the choice to everyone. */
		if (optarg && !optarg[strspn(optarg, ", \t\r\n")])
			die("%s is empty", option == OPERAND ? "a PID" : "--label");
		if (option == 'l' && cancel->label)
			die("--label can be given only once");
		if (option == OPERAND)
			add_pids(cancel, optarg);
		cancel->label = option == 'l' ? optarg : cancel->label;
		cancel->mine |= option == 'm';
		cancel->queued |= option == 'q';
		cancel->dry_run |= option == 'n';
	}
	if (!cancel->pid_count && !cancel->mine && !cancel->label && !cancel->queued)
		die("say what to cancel: a PID, --mine, --label or --queued");
}

int command_cancel(int argc, char **argv)
{
	static struct cancel cancel;

	parse(argc, argv, &cancel);
	return cancel_matches(&cancel);
}
