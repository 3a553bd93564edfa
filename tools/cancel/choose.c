// SPDX-License-Identifier: MIT
/* Which processes a cancellation is for. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cancel/round.h"
#include "command.h"
#include "wait/wait.h"

char *round_describe(const struct round *round, const struct roster_entry *entry,
		     char text[MESSAGE_SIZE])
{
	const struct record *record = &round->roster.records[entry->record];
	const struct party *party = &round->parties[entry->record];

	snprintf(text, MESSAGE_SIZE, "%s %d (%s: %s)", entry->waiting ? "waiter" : "holder",
		 party->pid ? party->pid : record->process.pid, party->user,
		 record->label[0] ? record->label : record->command);
	return text;
}

void cancel_refuse(struct cancel *cancel, const char *who, const char *why)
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
			cancel_refuse(cancel, round_describe(round, entry, who), gpulock_message());
		else
			error = choose(round, entry, &proof);
	}
	/* It may be one of those that were meant. */
	if (!record->process.pid && !cancel->pid_count) {
		snprintf(who, sizeof(who), "a holder of %s", gpulock_key_name(entry->key));
		cancel_refuse(cancel, who, "it has no record, so there is no telling whose it is");
	}
	proof_free(&proof);
	return error;
}

/* Last in the order of service first: one that left early could let a later one start. */
int round_choose_waiters(struct cancel *cancel, struct round *round)
{
	const struct queue *queue = &round->roster.queue;
	int error = 0;

	for (size_t i = queue->waiter_count; !error && i--;)
		error = consider(cancel, round,
				 round->parties[record_of(queue, &queue->waiters[i])].entry);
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

int round_choose_holders(struct cancel *cancel, struct round *round)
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
