// SPDX-License-Identifier: MIT
#include "wait/explain.h"

#include <time.h>

#include "base/units.h"
#include "queue/roster.h"

#define add(text, ...) gpulock_text_append(text, MESSAGE_SIZE, __VA_ARGS__)

static void add_since(char *text, int64_t since)
{
	int64_t age = gpulock_clock_wall() / SECOND - since;
	char when[32], how_long[UNITS_SIZE];
	time_t start = (time_t)since;
	struct tm local;

	if (since && localtime_r(&start, &local) &&
	    strftime(when, sizeof(when), age < 86400 ? "%H:%M:%S" : "%Y-%m-%d %H:%M", &local))
		add(text, " since %s (%s)", when, gpulock_format_age(how_long, age));
}

static void add_holder(char *text, const struct record *record, bool stopped)
{
	char user[USER_SIZE];

	if (!record->process.pid) {
		add(text, " is held by a process whose record is missing");
		return;
	}
	gpulock_user_name(record->uid, user);
	add(text, " is held by %s (pid %d%s%s)", user, record->process.pid,
	    gpulock_process_liveness(&record->process) == PROCESS_ELSEWHERE
		    ? " in another namespace"
		    : "",
	    stopped ? ", stopped" : "");
	add_since(text, record->since);
}

/* Names the oldest holder that the claim competes with, and returns its record. */
static const struct record *add_holders(char *text, const struct claim *claim,
					const struct roster *roster)
{
	const struct record *first = NULL;
	unsigned int others = 0;

	for (size_t i = 0; i < roster->count; i++) {
		const struct record *record = &roster->records[roster->entries[i].record];
		const struct step *step = gpulock_path_step_in(&record->path, &claim->scope.within);

		if (step && first) {
			/* Those nested within a holder are part of its job. */
			others += step == &record->path.steps[record->path.depth - 1];
		} else if (step) {
			first = record;
			add_holder(text, record, roster->entries[i].stopped);
		}
	}
	if (others)
		add(text, " and %u other%s", others, others > 1 ? "s" : "");
	return first;
}

static size_t first_in_the_way(const struct contender *c)
{
	for (size_t i = 0; i < c->wish->count; i++)
		if (!c->wish->candidates[i].free && !c->hold->claims[i].too_small)
			return i;
	return 0;
}

int gpulock_explain(const struct contender *c, char text[MESSAGE_SIZE])
{
	size_t index = first_in_the_way(c);
	const struct candidate *candidate = &c->wish->candidates[index];
	const struct claim *claim = &c->hold->claims[index];
	int ahead = gpulock_queue_ahead(&c->ticket, claim);
	const struct record *holder;
	struct roster roster;

	text[0] = '\0';
	add(text, "%s", candidate->title);
	if (candidate->objection[0]) {
		add(text, " %s", candidate->objection);
		return ahead;
	}
	/* If this fails the roster is empty, and we say less. */
	gpulock_roster_read_holders(&c->hold->dir, candidate->key, &roster);
	holder = add_holders(text, claim, &roster);
	if (!holder)
		add(text,
		    ahead ? " is promised to an earlier request" : " is locked by another process");
	if (ahead)
		add(text, "; %d ahead", ahead);
	if (holder && (holder->label[0] || holder->command[0]))
		add(text, ": %s", holder->label[0] ? holder->label : holder->command);
	gpulock_roster_free(&roster);
	return ahead;
}

int gpulock_explain_failure(const struct contender *c, int error, const char *prefix)
{
	char text[MESSAGE_SIZE];

	gpulock_explain(c, text);
	return failure(error, "%s%s", prefix, text);
}
