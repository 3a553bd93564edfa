// SPDX-License-Identifier: MIT
/* `gpulock cancel`: two rounds, first the waiters and then the holders. */
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cancel/proof.h"
#include "command.h"
#include "gpulock.h"
#include "wait/wait.h"

#define PAUSE_MS 10
/* A keeper has to outlive its job, but any process can take its name. */
#define KEEPER_GRACE (2 * SECOND)

static const char help[] =
	"Usage: gpulock cancel [PID...] [--mine] [--label GLOB] [--queued] [--dry-run]\n"
	"End the waiters that match, then the holders with their whole jobs: TERM first,\n"
	"and KILL after the job's --kill-after or 10s. All that is given must match.\n"
	"A PID is one that 'gpulock status' prints, or that of a 'gpulock run'.\n\n"
	"      --mine        only your own\n"
	"      --label GLOB  only those with such a label, as in 'sweep-*'\n"
	"      --queued      only those that are still waiting\n"
	"      --dry-run     say what would be ended, and end nothing\n"
	"  -h, --help        show this help\n";

struct cancel {
	struct named {
		pid_t pid;
		bool found;
	} * pids;
	size_t pid_count;
	const char *label;
	bool mine, queued, dry_run;
	struct directory dir;
	int status;
	size_t matches;
};

struct round {
	struct roster roster;
	struct party *parties;
	struct family victims; /* the chosen, then their descendants */
	struct family wrappers; /* which end by themselves */
	size_t *chosen; /* an index into the roster for each of the first victims */
	size_t chosen_count;
	int64_t *graces; /* in milliseconds, for as many victims as have been given one */
	size_t grace_count;
};

static char *describe(const struct round *round, const struct roster_entry *entry,
		      char text[MESSAGE_SIZE])
{
	const struct record *record = &round->roster.records[entry->record];
	const struct party *party = &round->parties[entry->record];

	snprintf(text, MESSAGE_SIZE, "%s %d (%s: %s)", entry->waiting ? "waiter" : "holder",
		 party->pid ? party->pid : record->process.pid, party->user,
		 record->label[0] ? record->label : record->command);
	return text;
}

static void refuse(struct cancel *cancel, const char *who, const char *why)
{
	complain("cannot cancel %s: %s", who, why);
	cancel->status = EXIT_TROUBLE;
}

static bool is_named(struct cancel *cancel, const struct party *party, const struct proof *proof,
		     bool unproven)
{
	bool named = !cancel->pid_count;

	for (struct named *at = cancel->pids; at < cancel->pids + cancel->pid_count; at++)
		if (unproven ? at->pid == party->pid || at->pid == party->keeper
			     : proof_names(proof, at->pid))
			named = at->found = true;
	return named;
}

static int choose(struct round *round, const struct roster_entry *entry, struct proof *proof)
{
	int64_t grace_ms = round->roster.records[entry->record].kill_after_ms;
	struct family *root = proof->job.count && !proof->by_keeper ? &proof->job : &proof->locker;
	int error;

	for (size_t i = 0; i < round->victims.count; i++)
		if (round->victims.members[i].pid == root->members->pid)
			return 0;
	error = array_append(round->graces, round->grace_count,
			     grace_ms ? grace_ms : DEFAULT_KILL_AFTER_MS);
	if (!error)
		error = array_append(round->chosen, round->chosen_count,
				     (size_t)(entry - round->roster.entries));
	if (!error)
		error = family_move(&round->victims, root);
	return error ? error : family_move(&round->wrappers, &proof->wrapper);
}

static int consider(struct cancel *cancel, struct round *round, const struct roster_entry *entry)
{
	const struct record *record = &round->roster.records[entry->record];
	const struct party *party = &round->parties[entry->record];
	char who[MESSAGE_SIZE];
	struct proof proof;
	int unproven = proof_find(&cancel->dir, entry, record, party, &proof), error = 0;

	if (unproven != -ENOENT && record->process.pid &&
	    is_named(cancel, party, &proof, unproven) &&
	    (!cancel->mine || (record->uid == geteuid() && (unproven || proof.uid == geteuid()))) &&
	    (!cancel->label || !fnmatch(cancel->label, record->label, 0))) {
		cancel->matches++;
		if (unproven)
			refuse(cancel, describe(round, entry, who), gpulock_message());
		else
			error = choose(round, entry, &proof);
	}
	/* It may be one of those that were meant. */
	if (!record->process.pid && !cancel->pid_count) {
		snprintf(who, sizeof(who), "a holder of %s", gpulock_key_name(entry->key));
		refuse(cancel, who, "it has no record, so there is no telling whose it is");
	}
	proof_free(&proof);
	return error;
}

/* Last in the order of service first: one that left early could let a later one start. */
static int choose_waiters(struct cancel *cancel, struct round *round)
{
	const struct lineup *lineup = &round->roster.lineup;
	int error = 0;

	for (size_t i = lineup->waiter_count; !error && i--;)
		error = consider(cancel, round,
				 round->parties[record_of(lineup, &lineup->waiters[i])].entry);
	return error;
}

/* A job has a record for each of its devices. */
static bool is_repeat(const struct roster *roster, const struct roster_entry *entry)
{
	const struct record *record = &roster->records[entry->record];

	for (const struct roster_entry *other = roster->entries; other < entry; other++) {
		const struct record *earlier = &roster->records[other->record];

		if (!other->waiting && earlier->process.pid == record->process.pid &&
		    earlier->process.pid_ns == record->process.pid_ns &&
		    earlier->keeper == record->keeper && !strcmp(earlier->label, record->label))
			return true;
	}
	return false;
}

static int choose_holders(struct cancel *cancel, struct round *round)
{
	const struct roster *roster = &round->roster;
	int error = 0;

	for (size_t i = 0; !error && i < roster->count; i++)
		if (!roster->entries[i].waiting && !is_repeat(roster, &roster->entries[i]))
			error = consider(cancel, round, &roster->entries[i]);
	if (round->victims.count)
		family_extend(&round->victims);
	return error;
}

/* A keeper or wrapper ends by itself, but one that encloses us may be waiting for us. */
static bool is_awaited(const struct relative *process)
{
	return !relative_is_gone(process) && !gpulock_proc_is_ancestor(process->pid);
}

/* Is it still to be waited for? From `kill_time` on, it is killed. */
static bool outlasts(struct cancel *cancel, const struct relative *victim, int64_t kill_time)
{
	char who[32];
	int error;

	if (relative_is_gone(victim) || is_our_sentry(victim))
		return false;
	if (gpulock_clock_now() < kill_time)
		return true;
	/* The kernel drops a KILL for our own PID 1, and reports success. */
	error = victim->pid == 1 ? -EPERM : relative_signal(victim, SIGKILL, ERRAND_CANCEL);
	if (!error || error == -ESRCH)
		return true;
	snprintf(who, sizeof(who), "pid %d", victim->pid);
	refuse(cancel, who, strerror(-error));
	return false;
}

/* A descendant has that of its job. Parents come first among the victims. */
static int64_t grace_of(struct round *round, size_t index)
{
	while (round->grace_count <= index) {
		pid_t parent = round->victims.members[round->grace_count].stat.parent;
		int64_t grace_ms = DEFAULT_KILL_AFTER_MS;

		for (size_t i = 0; i < round->grace_count; i++)
			if (round->victims.members[i].pid == parent)
				grace_ms = round->graces[i];
		if (array_append(round->graces, round->grace_count, grace_ms))
			return DEFAULT_KILL_AFTER_MS * MILLISECOND;
	}
	return round->graces[index] * MILLISECOND;
}

/* False if one of them could not be killed. */
static bool await_end(struct cancel *cancel, struct round *round)
{
	const int64_t start = gpulock_clock_now();
	int64_t soonest = NEVER, latest = start, keeper_time;
	int status = cancel->status;
	size_t left;

	for (size_t i = 0; i < round->chosen_count; i++) {
		soonest = MIN(soonest, start + grace_of(round, i));
		latest = MAX(latest, start + grace_of(round, i));
	}
	keeper_time = latest + KEEPER_GRACE;
	cancel->status = 0;
	do {
		poll(NULL, 0, PAUSE_MS);
		if (gpulock_clock_now() >= soonest)
			family_extend(&round->victims);
		left = 0;
		for (size_t i = 0; i < round->victims.count; i++) {
			const struct relative *victim = &round->victims.members[i];

			if (is_keeper(victim)) {
				left += is_awaited(victim) && outlasts(cancel, victim, keeper_time);
			} else if (outlasts(cancel, victim, start + grace_of(round, i))) {
				keeper_time = MAX(keeper_time, gpulock_clock_now() + KEEPER_GRACE);
				left++;
			}
		}
		for (size_t i = 0;
		     i < round->wrappers.count && gpulock_clock_now() < latest + SECOND; i++)
			left += is_awaited(&round->wrappers.members[i]);
	} while (left && !cancel->status);
	left = (size_t)cancel->status;
	cancel->status |= status;
	return !left;
}

static int play(struct cancel *cancel, bool holders)
{
	struct round round = { 0 };
	char who[MESSAGE_SIZE];
	int error = gpulock_roster_read_in(&cancel->dir, NULL, 0, &round.roster);
	bool ended = true;

	if (!error)
		error = gpulock_parties_find(&round.roster, &round.parties);
	if (!error)
		error = holders ? choose_holders(cancel, &round) : choose_waiters(cancel, &round);
	if (!error && !cancel->dry_run && round.victims.count) {
		/* A waiter may have just started its job, and passes on only a plain signal. */
		family_signal(&round.victims, SIGTERM, holders ? ERRAND_CANCEL : ERRAND_NONE, 0);
		family_signal(&round.victims, SIGCONT, ERRAND_CANCEL, 0);
		family_signal(&round.wrappers, SIGCONT, ERRAND_CANCEL, 0);
		ended = await_end(cancel, &round);
	}
	for (size_t i = 0; !error && i < round.chosen_count; i++) {
		size_t at = holders ? i : round.chosen_count - 1 - i;

		if (ended || relative_is_gone(&round.victims.members[at]))
			printf("%s %s\n", cancel->dry_run ? "would cancel" : "cancelled",
			       describe(&round, &round.roster.entries[round.chosen[at]], who));
	}
	fflush(stdout);
	family_free(&round.victims);
	family_free(&round.wrappers);
	free(round.chosen);
	free(round.graces);
	free(round.parties);
	gpulock_roster_free(&round.roster);
	return error;
}

static int carry_out(struct cancel *cancel)
{
	int error = gpulock_directory_open(&cancel->dir, false);

	/* One of those jobs may be the shell that we were started from. */
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	if (!error)
		error = play(cancel, false);
	if (!error && !cancel->queued)
		error = play(cancel, true);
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

static int add_pids(struct cancel *cancel, char *list)
{
	int error = 0;

	for (char *word; !error && (word = strsep(&list, ", \t\r\n"));) {
		const char *at = word;
		uint64_t pid;

		if (!*word)
			continue;
		if (!gpulock_text_number(&at, 10, INT32_MAX, &pid) || *at || !pid)
			return failure(EINVAL, "'%s' is not a PID; to choose by label, use --label",
				       word);
		error = array_append(cancel->pids, cancel->pid_count, { .pid = (pid_t)pid });
	}
	return error;
}

static int parse(int argc, char **argv, struct cancel *cancel)
{
	static const struct option options[] = {
		{ "mine", no_argument, NULL, 'm' },   { "label", required_argument, NULL, 'l' },
		{ "queued", no_argument, NULL, 'q' }, { "dry-run", no_argument, NULL, 'n' },
		{ "help", no_argument, NULL, 'h' },   { 0 },
	};
	int option;

	while ((option = next_argument(argc, argv, "h", options)) != -1) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == '?')
			return EXIT_TROUBLE;
		/* An unset variable in a script must not widen the choice to everyone. */
		if (optarg && !optarg[strspn(optarg, ", \t\r\n")]) {
			complain("%s is empty", option == OPERAND ? "a PID" : "--label");
			return EXIT_TROUBLE;
		}
		if (option == 'l' && cancel->label) {
			complain("--label can be given only once");
			return EXIT_TROUBLE;
		}
		if (option == OPERAND && add_pids(cancel, optarg))
			return trouble();
		cancel->label = option == 'l' ? optarg : cancel->label;
		cancel->mine |= option == 'm';
		cancel->queued |= option == 'q';
		cancel->dry_run |= option == 'n';
	}
	if (cancel->pid_count || cancel->mine || cancel->label || cancel->queued)
		return CARRY_ON;
	complain("say what to cancel: a PID, --mine, --label or --queued");
	return EXIT_TROUBLE;
}

int command_cancel(int argc, char **argv)
{
	struct cancel cancel = { 0 };
	int status = parse(argc, argv, &cancel);

	if (status == CARRY_ON)
		status = carry_out(&cancel);
	free(cancel.pids);
	return status;
}
