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

/* If the roster cannot be read it is empty, and we say less. */
static void find_holders(const struct claim *claim, struct report *report)
{
	struct roster roster;

	gpulock_roster_read_holders(claim->file.dir, claim->scope.key, &roster);
	for (size_t i = 0; i < roster.count; i++) {
		const struct record *record = &roster.records[roster.entries[i].record];
		const struct step *step = gpulock_path_step_in(&record->path, &claim->scope.within);

		if (step && report->holders) {
			/* Those nested within a holder are part of its job. */
			report->holders += step == &record->path.steps[record->path.depth - 1];
		} else if (step) {
			report->holders = 1;
			report->holder = *record;
			report->stopped = roster.entries[i].stopped;
			report->elsewhere =
				record->process.pid &&
				gpulock_process_liveness(&record->process) == PROCESS_ELSEWHERE;
		}
	}
	gpulock_roster_free(&roster);
}

void gpulock_explain(const struct contender *c, struct report *report)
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
		find_holders(candidate->claim, report);
}

int gpulock_explain_failure(const struct contender *c, int error, const char *prefix)
{
	char text[MESSAGE_SIZE];
	struct report report;

	gpulock_explain(c, &report);
	gpulock_report_write(&report, MESSAGE_SIZE, text);
	return failure(error, "%s%s", prefix, text);
}
