// SPDX-License-Identifier: MIT
/* Which processes a cancellation is for. */
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cancel/cancel.h"
#include "command.h"

/* A job that is just starting or ending cannot be proved. One is refused only if that lasts. */
#define TIME_TO_START (2 * SECOND)
#define TIME_TO_END (300 * MILLISECOND)
#define PAUSE_MS 10
/* A doubt that arises after these is about a job that came later than the command. */
#define FIRST_LOOKS 3

/* An entry that could not be proved. */
struct doubt {
	struct roster_entry entry;
	int64_t until; /* when it becomes a refusal */
	int first_look;
	bool matches;
	char why[MESSAGE_SIZE];
};

/* One reading of the directory and of /proc. */
struct look {
	struct roster roster;
	struct file_locks locks;
	struct doubt *doubts;
	size_t doubt_count;
	const struct look *previous;
	int number;
	int64_t began;
};

static char *describe(const struct roster_entry *entry, char text[MESSAGE_SIZE])
{
	const struct record *record = &entry->record;

	if (record->process.pid)
		snprintf(text, MESSAGE_SIZE, "%s %d (%s: %s)", entry->waiter ? "waiter" : "holder",
			 entry->pid ? entry->pid : record->process.pid, entry->user,
			 record->label[0] ? record->label : record->command);
	else
		snprintf(text, MESSAGE_SIZE, "a %s%s", entry->waiter ? "waiter" : "holder of ",
			 gpulock_key_name(entry->key));
	return text;
}

void cancel_refuse(struct cancel *cancel, const char *who, const char *why)
{
	complain("cannot cancel %s: %s", who, why);
	cancel->status = EXIT_TROUBLE;
}

/* A label such as test_a[x-1] does not match itself as a glob. */
static bool label_matches(const char *pattern, const char *label)
{
	return !strcmp(pattern, label) || !fnmatch(pattern, label, 0);
}

/* `proof` is NULL if there is none. */
static bool matches(struct cancel *cancel, const struct roster_entry *entry,
		    const struct proof *proof)
{
	const struct record *record = &entry->record;
	bool named = !cancel->pid_count;

	/* With no record, only a PID can rule it out. */
	if (!record->process.pid)
		return named;
	for (size_t i = 0; i < cancel->pid_count; i++) {
		pid_t pid = cancel->pids[i].pid;

		if (proof ? proof_names(proof, pid) : pid == entry->pid || pid == entry->keeper)
			named = cancel->pids[i].found = true;
	}
	return named &&
	       (!cancel->mine ||
		(record->uid == gpulock_user_self() && (!proof || proof->uid == record->uid))) &&
	       (!cancel->label || label_matches(cancel->label, record->label));
}

static int choose(struct batch *batch, const struct roster_entry *entry, struct proof *proof)
{
	int64_t grace_ms = entry->record.kill_after_ms;
	struct chosen chosen = { .process = proof->roots.members[0] };
	int error;

	if (family_member(&batch->processes, chosen.process.pid))
		return 0;
	describe(entry, chosen.text);
	error = array_append(batch->chosen, batch->count, chosen);
	for_each_member (root, &proof->roots) {
		root->grace = (grace_ms ? grace_ms : DEFAULT_KILL_AFTER_MS) * MILLISECOND;
		error = error ? error : family_add(&batch->processes, root);
	}
	return error || !proof->wrapper.pid ? error : family_add(&batch->wrappers, &proof->wrapper);
}

static bool is_starting(const struct roster_entry *entry)
{
	return !entry->waiter && is_in_transit(&entry->record);
}

/* Carries over a doubt from the previous look, or begins one. */
static struct doubt doubt_about(const struct look *look, const struct roster_entry *entry)
{
	struct doubt doubt = { .entry = *entry, .first_look = look->number };

	doubt.until = gpulock_clock_now() + (is_starting(entry) ? TIME_TO_START : TIME_TO_END);
	for (size_t i = 0; i < look->previous->doubt_count; i++) {
		const struct doubt *old = &look->previous->doubts[i];

		if (old->entry.order == entry->order && !strcmp(old->entry.key, entry->key) &&
		    is_same_job(&old->entry.record, &entry->record)) {
			doubt.until = old->until;
			doubt.first_look = old->first_look;
		}
	}
	return doubt;
}

static int prove(const struct look *look, struct doubt *doubt, struct proof *proof)
{
	struct roster_entry *entry = &doubt->entry;

	if (!entry->record.process.pid)
		return failure(ESRCH, "it has no record, so there is no telling whose it is");
	if (is_starting(entry)) {
		if (look->began < doubt->until)
			return failure(EAGAIN, "it has yet to start");
		/* It is stuck. Its PID may be of another namespace, but then the proof fails. */
		entry->pid = entry->record.process.pid;
	}
	return proof_find(&look->locks, entry, proof);
}

static int consider(struct cancel *cancel, struct batch *batch, struct look *look,
		    const struct roster_entry *entry)
{
	struct doubt doubt = doubt_about(look, entry);
	struct proof proof = { 0 };
	int error = prove(look, &doubt, &proof);

	if (error && error != -ENOMEM) {
		snprintf(doubt.why, sizeof(doubt.why), "%s", gpulock_message());
		doubt.matches = matches(cancel, &doubt.entry, NULL);
		error = array_append(look->doubts, look->doubt_count, doubt);
	} else if (!error && matches(cancel, &doubt.entry, &proof)) {
		cancel->matches++;
		error = choose(batch, &doubt.entry, &proof);
	}
	family_free(&proof.roots);
	return error;
}

/* A job has a record for each of its devices. */
static bool is_repeat(const struct roster *roster, const struct roster_entry *entry)
{
	for (const struct roster_entry *other = roster->holders; other < entry; other++)
		if (is_same_job(&other->record, &entry->record))
			return true;
	return false;
}

static int look_once(struct cancel *cancel, struct batch *batch, struct look *look)
{
	struct roster *roster = &look->roster;
	int error = gpulock_roster_read_in(&cancel->dir, NULL, 0, roster);

	if (!error && (batch->holders || roster->waiter_count))
		error = file_locks_find(&cancel->dir, &look->locks);
	if (!error)
		error = roster_complete(roster, &look->locks);
	for (size_t i = 0; !error && batch->holders && i < roster->holder_count; i++)
		if (!is_repeat(roster, &roster->holders[i]))
			error = consider(cancel, batch, look, &roster->holders[i]);
	/* Last in the order of service first: one that left early could let a later one start. */
	for (size_t i = roster->queue.waiter_count; !error && !batch->holders && i--;)
		error = consider(cancel, batch, look, entry_of(roster, &roster->queue.waiters[i]));
	free(look->locks.locks);
	gpulock_roster_free(roster);
	return error;
}

static bool is_unsettled(const struct cancel *cancel, const struct batch *batch,
			 const struct look *look)
{
	bool missing = false;

	/* Only a proof shows which wrapper a holder has. */
	for (size_t i = 0; batch->holders && i < cancel->pid_count; i++)
		missing |= !cancel->pids[i].found;
	for (size_t i = 0; i < look->doubt_count; i++) {
		const struct doubt *doubt = &look->doubts[i];

		if ((doubt->matches || missing) && doubt->first_look < FIRST_LOOKS &&
		    look->began < doubt->until)
			return true;
	}
	return false;
}

int batch_choose(struct cancel *cancel, struct batch *batch)
{
	struct look look = { .number = -1 }, previous;
	char who[MESSAGE_SIZE];
	int error;

	do {
		previous = look;
		if (previous.doubt_count)
			poll(NULL, 0, PAUSE_MS);
		look = (struct look){ .previous = &previous,
				      .number = previous.number + 1,
				      .began = gpulock_clock_now() };
		error = look_once(cancel, batch, &look);
		free(previous.doubts);
	} while (!error && is_unsettled(cancel, batch, &look));
	for (size_t i = 0; !error && i < look.doubt_count; i++)
		if (look.doubts[i].matches && look.began >= look.doubts[i].until)
			cancel_refuse(cancel, describe(&look.doubts[i].entry, who),
				      look.doubts[i].why);
	free(look.doubts);
	return error;
}
