// SPDX-License-Identifier: MIT
/* Which processes a cancellation is for. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cancel/cancel.h"
#include "command.h"

char *describe_entry(const struct roster_entry *entry, char text[MESSAGE_SIZE])
{
	const struct record *record = &entry->record;

	snprintf(text, MESSAGE_SIZE, "%s %d (%s: %s)", entry->waiter ? "waiter" : "holder",
		 entry->pid ? entry->pid : record->process.pid, entry->user,
		 record->label[0] ? record->label : record->command);
	return text;
}

void cancel_refuse(struct cancel *cancel, const char *who, const char *why)
{
	complain("cannot cancel %s: %s", who, why);
	cancel->status = EXIT_TROUBLE;
}

static bool is_named(struct cancel *cancel, const struct roster_entry *entry,
		     const struct proof *proof, bool unproven)
{
	bool named = !cancel->pid_count;

	for (struct named *at = cancel->pids; at < cancel->pids + cancel->pid_count; at++)
		if (unproven ? at->pid == entry->pid || at->pid == entry->keeper
			     : proof_names(proof, at->pid))
			named = at->found = true;
	return named;
}

static int choose(struct batch *batch, const struct roster_entry *entry, struct proof *proof)
{
	int64_t grace_ms = entry->record.kill_after_ms;
	struct family *root = proof->job.count && !proof->by_keeper ? &proof->job : &proof->locker;
	int error;

	for (size_t i = 0; i < batch->processes.count; i++)
		if (batch->processes.members[i].pid == root->members->pid)
			return 0;
	error = array_append(batch->graces, batch->grace_count,
			     grace_ms ? grace_ms : DEFAULT_KILL_AFTER_MS);
	if (!error)
		error = array_append(batch->chosen, batch->chosen_count, entry);
	if (!error)
		error = family_move(&batch->processes, root);
	return error ? error : family_move(&batch->wrappers, &proof->wrapper);
}

/* A label such as test_a[x-1] does not match itself as a glob. */
static bool label_matches(const char *pattern, const char *label)
{
	return !strcmp(pattern, label) || !fnmatch(pattern, label, 0);
}

static int consider(struct cancel *cancel, struct batch *batch, const struct roster_entry *entry)
{
	const struct record *record = &entry->record;
	char who[MESSAGE_SIZE];
	struct proof proof;
	int unproven = proof_find(&cancel->dir, entry, &proof), error = 0;

	if (unproven != -ENOENT && record->process.pid &&
	    is_named(cancel, entry, &proof, unproven) &&
	    (!cancel->mine ||
	     (record->uid == gpulock_user_self() && (unproven || proof.uid == record->uid))) &&
	    (!cancel->label || label_matches(cancel->label, record->label))) {
		cancel->matches++;
		if (unproven)
			cancel_refuse(cancel, describe_entry(entry, who), gpulock_message());
		else
			error = choose(batch, entry, &proof);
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
int choose_waiters(struct cancel *cancel, struct batch *batch)
{
	const struct queue *queue = &batch->roster.queue;
	int error = 0;

	for (size_t i = queue->waiter_count; !error && i--;)
		error = consider(cancel, batch, entry_of(&batch->roster, &queue->waiters[i]));
	return error;
}

/* A job has a record for each of its devices. */
static bool is_repeat(const struct roster *roster, const struct roster_entry *entry)
{
	const struct record *record = &entry->record;

	for (const struct roster_entry *other = roster->holders; other < entry; other++) {
		const struct record *earlier = &other->record;

		if (earlier->process.pid == record->process.pid &&
		    earlier->process.pid_ns == record->process.pid_ns &&
		    earlier->keeper == record->keeper && !strcmp(earlier->label, record->label))
			return true;
	}
	return false;
}

int choose_holders(struct cancel *cancel, struct batch *batch)
{
	const struct roster *roster = &batch->roster;
	int error = 0;

	for (size_t i = 0; !error && i < roster->holder_count; i++)
		if (!is_repeat(roster, &roster->holders[i]))
			error = consider(cancel, batch, &roster->holders[i]);
	if (batch->processes.count)
		family_extend(&batch->processes);
	return error;
}
