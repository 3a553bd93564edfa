// SPDX-License-Identifier: MIT
/* Finding out who is behind a decision's reason, for people to read. */
#include <string.h>

#include "queue/roster.h"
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
	const struct ties *ties = gpulock_observe_ties(c);
	bool found = false;

	for (unsigned int i = 0; i < ties->parent_count; i++)
		found |= ties->parents[i] == record->process.pid ||
			 ties->parents[i] == record->keeper;
	/* No token would help with one that has lost its keeper. */
	return found && !entry->lingering &&
	       record->process.pid_ns == c->hold->record.process.pid_ns;
}

/* If the roster cannot be read it is empty, and we say less. */
static void find_holders(struct contender *c, const struct claim *claim, struct report *report)
{
	struct roster roster;

	gpulock_roster_read_holders(claim->file.dir, claim->scope.key, &roster);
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
		report->elsewhere = record->process.pid &&
				    gpulock_process_liveness(&record->process) == PROCESS_ELSEWHERE;
	}
	gpulock_roster_free(&roster);
}

void gpulock_explain(struct contender *c, struct report *report)
{
	const struct candidate *candidate = c->reason.candidate;

	*report = (struct report){
		.title = gpulock_explain_title(c, candidate),
		.ahead = gpulock_queue_ahead(&c->ticket, queue_of(c, candidate)),
	};
	if (c->reason.obstacle == OBSTACLE_OUTSIDER)
		memcpy(report->outsiders, c->outsiders[candidate - c->board.candidates].who,
		       sizeof(report->outsiders));
	else
		find_holders(c, candidate->claim, report);
}

int gpulock_explain_failure(struct contender *c, int error, const char *prefix)
{
	char text[MESSAGE_SIZE];
	struct report report;

	gpulock_explain(c, &report);
	gpulock_report_write(&report, MESSAGE_SIZE, text);
	return failure(error, "%s%s", prefix, text);
}
