// SPDX-License-Identifier: MIT
/* Finding out who is behind a decision's reason, for people to read. */
#include <stdlib.h>
#include <string.h>

#include "wait/steps.h"

/* An outlook is used for this many reports, which halves the cost of a long queue. */
#define OUTLOOK_REPEATS 10

static bool is_ancestor(struct wait *wait, const struct roster_entry *entry)
{
	const struct record *record = &entry->record;
	const struct ancestry *ancestry = gpulock_own_ancestry(wait);
	bool found = false;

	for (unsigned int i = 0; i < ancestry->parent_count; i++)
		found |= ancestry->parents[i] == record->process.pid ||
			 ancestry->parents[i] == record->keeper;
	/* No token would help with one that has lost its keeper. */
	return found && !entry->lingering &&
	       record->process.pid_ns == gpulock_hold_identify(wait->hold)->process.pid_ns;
}

/* If the roster cannot be read, we say less. */
static void find_holders(struct wait *wait, const struct claim *claim, bool brief,
			 struct report *report)
{
	struct roster roster = { .brief = brief };

	gpulock_roster_add_holders(&roster, claim->file.dir, claim->scope.key);
	for (size_t i = 0; i < roster.holder_count; i++) {
		const struct roster_entry *entry = &roster.holders[i];
		const struct record *record = &entry->record;
		const struct step *step = gpulock_path_step_in(&record->path, &claim->scope.within);
		bool first = !report->holders, ancestor;

		if (!step)
			continue;
		/* A sharer that leaves room for us is not the cause, whoever it is. */
		ancestor = !fill_admits((struct fill){ 1, step->weight }, claim->weight) &&
			   is_ancestor(wait, entry);
		/* Those nested within a holder are part of its job. */
		report->holders += first || step == &record->path.steps[record->path.depth - 1];
		if (!first && (report->ancestor || (!ancestor && !entry->keeper_stopped)))
			continue;
		report->holder = *record;
		report->stopped = entry->stopped;
		report->keeper_stopped = entry->keeper_stopped;
		report->ancestor = ancestor;
		report->elsewhere = entry->elsewhere;
		report->foreign = !brief && record->process.pid &&
				  gpulock_process_liveness(&record->process) == PROCESS_ELSEWHERE;
	}
	gpulock_roster_free(&roster);
}

static void name_outsiders(const struct wait *wait, const struct outsiders *outsiders,
			   struct report *report)
{
	memcpy(report->outsiders, outsiders->who, sizeof(report->outsiders));
	report->excess = outsiders->excess;
	if (wait->facts.idleness == IDLE_AWAITED)
		report->way_out =
			wait->request->for_job ? "--ignore-outsiders" : "ignore_outsiders";
}

/* Who is in the way. `thorough` looks for an ancestor on every candidate. */
static void explain(struct wait *wait, bool thorough, struct report *report)
{
	const struct candidate *candidate = wait->reason.candidate;

	if (wait->reason.obstacle == OBSTACLE_DISABLED) {
		*report = (struct report){ .title = gpulock_candidate_title(wait, candidate) };
		gpulock_disabling_read(&wait->hold->dir, report->title.key, &report->disabling);
		return;
	}
	if (thorough) {
		for_each_candidate (other, &wait->facts) {
			struct report trial = { 0 };

			if (other != wait->reason.candidate && !wait->ancestor_holds &&
			    !other->unfit)
				find_holders(wait, other->claim, true, &trial);
			if (trial.ancestor)
				wait->ancestor_holds = other;
		}
	}
	candidate = wait->ancestor_holds ? wait->ancestor_holds : candidate;
	*report = (struct report){
		.title = gpulock_candidate_title(wait, candidate),
		.ahead = gpulock_seat_count_ahead(&wait->seat, candidate),
		.needed = (unsigned int)wait->facts.needed,
	};
	for_each_candidate (other, &wait->facts)
		report->choice += is_usable(other);
	if (candidate == wait->reason.candidate &&
	    (wait->reason.obstacle == OBSTACLE_OUTSIDER || candidate->occupied))
		name_outsiders(wait, &wait->outsiders[candidate - wait->facts.candidates], report);
	else
		find_holders(wait, candidate->claim, false, report);
	if (!report->holders)
		report->elsewhere = candidate->promised_elsewhere && !report->ahead;
	if (!report->ancestor)
		wait->ancestor_holds = NULL;
}

/* Names the waiter for whom the first candidate that has room is kept. */
static void find_kept(struct wait *wait, const struct viewpoint *viewpoint, struct outlook *outlook)
{
	const struct opening *opening = viewpoint->openings;
	struct ticket *ticket;

	for_each_candidate (candidate, &wait->facts) {
		const struct opening *own = is_usable(candidate) ? opening++ : NULL;

		if (!own || !own->has_room || !own->blocker ||
		    gpulock_ticket_read(&wait->hold->dir, SEAT_OF(own->blocker->place), &ticket) <=
			    0)
			continue;
		outlook->idle = gpulock_candidate_title(wait, candidate);
		outlook->kept_for = ticket->record;
		free(ticket);
		return;
	}
}

/* What the whole queue means for this request, which is slower to find out. */
static void explain_outlook(struct wait *wait, struct outlook *outlook)
{
	struct viewpoint viewpoint = { 0 };
	const struct waiter *self;

	*outlook = (struct outlook){ 0 };
	if (!wait->facts.needed || gpulock_observe_queue(wait, true))
		return;
	self = viewpoint.self = wait->facts.self;
	gpulock_plan(wait->facts.queue, &viewpoint);
	find_kept(wait, &viewpoint, outlook);
	if (self->verdict == VERDICT_QUEUED)
		outlook->longest_ms =
			gpulock_longest_duration(&viewpoint) - wait->request->kill_after_ms;
	outlook->reordered = wait->facts.policy.fair;
	outlook->ahead = viewpoint.ahead;
	gpulock_forecast(wait->facts.queue);
	if (!is_starter(self) && self->start != NEVER)
		outlook->start_ms = self->start;
	/* A long queue is too large for each of its waiters to keep. */
	gpulock_roster_free(&wait->rivals);
}

/* Explaining is most of the cost of a tick, so those in a crowd hear the same for a while. */
static void update_report(struct wait *wait)
{
	struct outlook outlook = wait->report.outlook;
	bool first = !wait->reported;

	if (!wait->report_due &&
	    ++wait->repeats <= (wait->report.ahead + (int)wait->report.holders) / 20)
		return;
	wait->repeats = 0;
	wait->reported = true;
	explain(wait, first, &wait->report);
	if (!wait->request->skip_outlook &&
	    (++wait->outlook_repeats >= OUTLOOK_REPEATS ||
	     (wait->watch_fired && wait->report.ahead < NEAR_THE_FRONT))) {
		explain_outlook(wait, &outlook);
		wait->outlook_repeats = 0;
		wait->watch_fired = false;
	}
	wait->report.outlook = outlook;
}

int gpulock_explain_progress(struct wait *wait)
{
	if (!wait->request->progress && !wait->request->on_report)
		return 0;
	update_report(wait);
	return gpulock_tell(wait->request, wait->started, &wait->report);
}

int gpulock_explain_failure(struct wait *wait, int error, const char *prefix)
{
	char text[MESSAGE_SIZE];
	struct report report;

	explain(wait, error == EBUSY || error == ETIMEDOUT, &report);
	/* Not for a cancelled wait: a whole sweep may be cancelled at once, and nobody reads it. */
	if (!wait->request->skip_outlook &&
	    (error == EBUSY || (error == ETIMEDOUT && report.ahead < NEAR_THE_FRONT)))
		explain_outlook(wait, &report.outlook);
	gpulock_report_write(&report, MESSAGE_SIZE, text);
	return failure(error, "%s%s", prefix, text);
}
