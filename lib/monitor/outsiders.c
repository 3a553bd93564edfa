// SPDX-License-Identifier: MIT
#include "monitor/outsiders.h"

#include <stdio.h>
#include <unistd.h>

#include "base/units.h"

/* What is on one device. */
struct tally {
	bool explains_memory,
		explains_load; /* someone harmless could be behind the card's figure */
	unsigned int busy_count;
	const struct use *worst; /* the largest busy outsider */
	const struct use *suspect; /* the largest of which something is unknown */
};

static const struct use *larger(const struct use *a, const struct use *b)
{
	return a && a->memory >= b->memory ? a : b;
}

static bool is_harmless(const struct premises *premises, const struct occupant *occupant)
{
	const struct use *use = occupant->use;

	/* /proc does not tell a job from a desktop or a monitor. */
	return occupant->excused || is_desktop(use) || (use->foreign && premises->hides_own) ||
	       (!use->listed && !premises->strict);
}

static void count_outsider(const struct premises *premises, const struct occupant *occupant,
			   struct tally *tally, struct outsiders *result)
{
	const struct use *use = occupant->use;
	bool large = use->memory != UNKNOWN && (uint64_t)use->memory >= premises->idle_memory;
	bool busy = large || use->load >= BUSY_LOAD || use->active == UNKNOWN;

	if (is_harmless(premises, occupant)) {
		tally->explains_memory |= use->listed && use->memory == UNKNOWN;
		tally->explains_load |= use->listed;
		if (busy && use->pid != getpid())
			result->harmless += MAX(use->memory, 0) + 1;
	} else if (busy) {
		tally->busy_count++;
		tally->worst = larger(tally->worst, use);
		result->memory += MAX(use->memory, 0);
		result->unseen |= use->foreign;
	} else if (use->memory == UNKNOWN || use->load == UNKNOWN) {
		tally->suspect = larger(tally->suspect, use);
	}
}

/* Notes what a holder uses beyond its share. Returns how much unlisted memory could be its own. */
static int64_t count_holder(const struct premises *premises, const struct roster_entry *holder,
			    struct outsiders *result)
{
	int64_t share = premises->meter->memory_total / WEIGHT_WHOLE * holder->weight,
		used = UNKNOWN;
	bool hidden = false;

	for (size_t i = 0; i < premises->occupant_count; i++) {
		const struct occupant *occupant = &premises->occupants[i];

		if (!occupant->holder || !occupant->use->listed ||
		    occupant->holder->record.path.steps[0].slot !=
			    holder->record.path.steps[0].slot)
			continue;
		used = gpulock_amount_add(used, occupant->excused ? 0 : occupant->use->memory);
		hidden |= occupant->use->memory == UNKNOWN;
	}
	if (used > share + CONTEXT_ALLOWANCE)
		result->excess += (uint64_t)(used - share);
	if (!holder->lingering && gpulock_record_yields(&holder->record))
		result->filler += (uint64_t)(used > share + CONTEXT_ALLOWANCE ? used : share);
	if (used != UNKNOWN && !hidden)
		return CONTEXT_ALLOWANCE;
	return share > 0 ? share + CONTEXT_ALLOWANCE : MAX_AMOUNT;
}

static void describe(struct outsiders *result, const struct use *use, int64_t memory, int load)
{
	char command[64], size[UNITS_SIZE], *who = result->who;
	const size_t room = sizeof(result->who);

	result->busy = true;
	if (!use || use->foreign) {
		snprintf(who, room, "a process that is exiting or out of sight");
		if (use)
			gpulock_text_append(who, room, " (pid %d, says the driver)", use->pid);
	} else if (!use->user[0]) {
		snprintf(who, room, "pid %d", use->pid);
	} else {
		gpulock_text_program(command, sizeof(command), use->command);
		snprintf(who, room, "%s (pid %d%s%s)", use->user, use->pid, command[0] ? ", " : "",
			 command);
	}
	if (memory > 0)
		gpulock_text_append(who, room, " with %s", gpulock_format_size(size, memory));
	if (load >= BUSY_LOAD)
		gpulock_text_append(who, room, " at %d%% load", load);
	if (use && use->active == UNKNOWN)
		gpulock_text_append(who, room, ", which has it open");
}

/* The driver omits other containers' processes, and forgets a dead one before its memory. */
static int64_t unexplained_memory(const struct premises *premises, const struct tally *tally,
				  struct outsiders *result)
{
	const struct meter *meter = premises->meter;
	int64_t left = tally->explains_memory || premises->hides_own ? 0 : premises->unlisted;

	for (size_t i = 0; i < premises->holder_count; i++)
		if (!premises->holders[i].depth)
			left = MAX(left, 0) - count_holder(premises, &premises->holders[i], result);
	/* From a container or WSL, the desktop is out of sight too. */
	return meter->has_display && left <= meter->memory_total / 3 ? 0 : MAX(left, 0);
}

void gpulock_outsiders_judge(const struct premises *premises, struct outsiders *result)
{
	struct tally tally = { .explains_load = premises->holder_count || premises->hides_own ||
						premises->meter->has_display };
	const struct use *suspect;
	int load = premises->meter->load;
	int64_t unlisted;
	bool large;

	*result = (struct outsiders){ 0 };
	for (size_t i = 0; i < premises->occupant_count; i++)
		if (premises->occupants[i].outsider)
			count_outsider(premises, &premises->occupants[i], &tally, result);
	suspect = tally.suspect;
	unlisted = unexplained_memory(premises, &tally, result);
	/* The driver's own memory is unlisted too, so a lower threshold cannot apply. */
	large = (uint64_t)unlisted >= MAX(premises->idle_memory, DEFAULT_IDLE_MEMORY);
	result->memory += large ? (uint64_t)unlisted : 0;
	if (tally.worst) {
		describe(result, tally.worst, tally.worst->memory, tally.worst->load);
		if (tally.busy_count > 1)
			gpulock_text_append(result->who, sizeof(result->who), " and %u more",
					    tally.busy_count - 1);
	} else if (large) {
		describe(result, suspect && suspect->memory == UNKNOWN ? suspect : NULL, unlisted,
			 load);
	} else if (load >= BUSY_LOAD && !tally.explains_load &&
		   (suspect || unlisted >= SMALLEST_CONTEXT)) {
		/* Load alone proves nothing: a card with ECC shows it while the driver starts. */
		describe(result, suspect, suspect ? suspect->memory : UNKNOWN, load);
	}
	result->unseen |= large || (result->busy && !tally.worst);
}
