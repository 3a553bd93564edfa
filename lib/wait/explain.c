// SPDX-License-Identifier: MIT
/* Finding out who is behind a decision's reason, for people to read. */
#include <stdlib.h>
#include <string.h>

#include "store/settings.h"
#include "wait/contender.h"

struct title gpulock_explain_title(const struct contender *c, const struct candidate *candidate)
{
	if (candidate->device)
		return gpulock_title_of(c->goal->inventory, candidate->device);
	return (struct title){ .key = candidate->claim->scope.key };
}

static bool is_ancestor(struct contender *c, const struct roster_entry *entry,
			const struct record *record)
{
	const struct ancestry *ancestry = gpulock_observe_ancestry(c);
	bool found = false;

	for (unsigned int i = 0; i < ancestry->parent_count; i++)
		found |= ancestry->parents[i] == record->process.pid ||
			 ancestry->parents[i] == record->keeper;
	/* No token would help with one that has lost its keeper. */
	return found && !entry->lingering &&
	       record->process.pid_ns == gpulock_hold_identify(c->hold)->process.pid_ns;
}

/* If the roster cannot be read, we say less. */
static void find_holders(struct contender *c, const struct claim *claim, bool brief,
			 struct report *report)
{
	struct roster roster = { .brief = brief };

	gpulock_roster_add_holders(&roster, claim->file.dir, claim->scope.key);
	gpulock_roster_sort(&roster);
	for (size_t i = 0; i < roster.count; i++) {
		const struct roster_entry *entry = &roster.entries[i];
		const struct record *record = &roster.records[entry->record];
		const struct step *step = gpulock_path_step_in(&record->path, &claim->scope.within);
		bool first = !report->holders, ancestor;

		if (!step)
			continue;
		/* A sharer that leaves room for us is not the cause, whoever it is. */
		ancestor = !fill_admits((struct fill){ 1, step->weight }, claim->weight) &&
			   is_ancestor(c, entry, record);
		/* Those nested within a holder are part of its job. */
		report->holders += first || step == &record->path.steps[record->path.depth - 1];
		if (!first && (report->ancestor || (!ancestor && !entry->keeper_stopped)))
			continue;
		report->holder = *record;
		report->stopped = entry->stopped;
		report->keeper_stopped = entry->keeper_stopped;
		report->ancestor = ancestor;
		report->elsewhere = !brief && record->process.pid &&
				    gpulock_process_liveness(&record->process) == PROCESS_ELSEWHERE;
	}
	gpulock_roster_free(&roster);
}

void gpulock_explain(struct contender *c, bool thorough, struct report *report)
{
	const struct candidate *candidate = c->reason.candidate;

	if (c->reason.obstacle == OBSTACLE_DISABLED) {
		*report = (struct report){ .title = gpulock_explain_title(c, candidate) };
		gpulock_disabling_read(&c->hold->dir, report->title.key, &report->disabling);
		return;
	}
	if (thorough) {
		for_each_candidate (other, &c->facts) {
			struct report trial = { 0 };

			if (other != c->reason.candidate && !c->ancestor_holds && !other->unfit)
				find_holders(c, other->claim, true, &trial);
			if (trial.ancestor)
				c->ancestor_holds = other;
		}
	}
	candidate = c->ancestor_holds ? c->ancestor_holds : candidate;
	*report = (struct report){
		.title = gpulock_explain_title(c, candidate),
		.ahead = gpulock_seat_count_ahead(&c->seat, candidate),
	};
	if (c->reason.obstacle == OBSTACLE_OUTSIDER && candidate == c->reason.candidate)
		memcpy(report->outsiders, c->outsiders[candidate - c->facts.candidates].who,
		       sizeof(report->outsiders));
	else
		find_holders(c, candidate->claim, false, report);
	if (!report->ancestor)
		c->ancestor_holds = NULL;
}

/* Names the waiter for whom the first candidate that has room is kept. */
static void find_kept(struct contender *c, const struct viewpoint *viewpoint,
		      struct outlook *outlook)
{
	const struct opening *opening = viewpoint->openings;
	struct ticket *ticket;

	for_each_candidate (candidate, &c->facts) {
		const struct opening *own = is_usable(candidate) ? opening++ : NULL;

		if (!own || !own->has_room || !own->blocker ||
		    gpulock_ticket_read(&c->hold->dir, SEAT_OF(own->blocker->place), &ticket) <= 0)
			continue;
		outlook->idle = gpulock_explain_title(c, candidate);
		outlook->kept_for = ticket->record;
		free(ticket);
		return;
	}
}

void gpulock_explain_outlook(struct contender *c, struct outlook *outlook)
{
	struct viewpoint viewpoint = { 0 };
	const struct waiter *self;

	*outlook = (struct outlook){ 0 };
	if (!c->demand.needed)
		return;
	if (c->demand.for_devices)
		c->facts.policy = gpulock_settings_policy(&c->hold->dir);
	if (gpulock_observe_queue(c, true))
		return;
	self = viewpoint.self = c->facts.self;
	gpulock_plan(c->facts.queue, &viewpoint);
	find_kept(c, &viewpoint, outlook);
	if (self->verdict == VERDICT_QUEUED)
		outlook->longest_ms =
			gpulock_longest_duration(&viewpoint) - c->terms->kill_after_ms;
	outlook->reordered = c->facts.policy.fair;
	outlook->ahead = viewpoint.ahead;
	gpulock_forecast(c->facts.queue);
	if (self->verdict != VERDICT_STARTS && self->start != NEVER)
		outlook->start_ms = self->start;
	/* A long queue's queue is too large for each of its waiters to keep. */
	gpulock_roster_free(&c->near);
}

int gpulock_explain_failure(struct contender *c, int error, const char *prefix)
{
	char text[MESSAGE_SIZE];
	struct report report;

	gpulock_explain(c, error == EBUSY || error == ETIMEDOUT, &report);
	/* One that gives up of its own accord does not care, and a sweep may do so all at once. */
	if (!c->terms->terse &&
	    (error == EBUSY || (error == ETIMEDOUT && report.ahead < NEAR_THE_FRONT)))
		gpulock_explain_outlook(c, &report.outlook);
	gpulock_report_write(&report, MESSAGE_SIZE, text);
	return failure(error, "%s%s", prefix, text);
}
