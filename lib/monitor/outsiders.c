// SPDX-License-Identifier: MIT
#include "monitor/outsiders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "lock/directory.h"
#include "monitor/occupants.h"
#include "monitor/survey.h"

/* A desktop's compositor stays below this, in percent. */
#define BUSY_LOAD 5

/* What is on one device. */
struct tally {
	uint64_t idle_memory;
	bool accounted_for; /* a holder or the caller could explain what no process does */
	unsigned int busy_count;
	uint64_t busy_memory;
	const struct use *worst; /* the largest busy outsider */
	const struct use *suspect; /* the largest of which something is unknown */
};

static const struct use *larger(const struct use *a, const struct use *b)
{
	return a && a->memory >= b->memory ? a : b;
}

/* With no word from the driver, having the device open is all there is to go by. */
static void count_outsider(struct tally *tally, const struct use *use)
{
	bool large = use->memory != UNKNOWN && (uint64_t)use->memory >= tally->idle_memory;

	if (large || use->load >= BUSY_LOAD || use->active == UNKNOWN) {
		tally->busy_count++;
		tally->busy_memory += MAX(use->memory, 0);
		tally->worst = larger(tally->worst, use);
	} else if (use->memory == UNKNOWN || use->load == UNKNOWN) {
		tally->suspect = larger(tally->suspect, use);
	}
}

static int count_uses(const struct reading *reading, size_t device, const struct roster *holders,
		      struct tally *tally)
{
	struct occupant *occupants = calloc(reading->count + 1, sizeof(*occupants));
	size_t count = 0;

	if (!occupants)
		return failure_memory();
	tally->accounted_for = holders->holder_count;
	for (const struct use *use = reading->uses; use < reading->uses + reading->count; use++) {
		if (use->device == device && use->pid == getpid() && !use->foreign)
			tally->accounted_for = true;
		else if (use->device == device)
			occupants[count++].use = use;
	}
	gpulock_occupants_judge(occupants, count, holders->holders, holders->holder_count,
				reading->meters[device].memory_total);
	for (size_t i = 0; i < count; i++)
		if (occupants[i].outsider)
			count_outsider(tally, occupants[i].use);
	free(occupants);
	return 0;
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
static void judge(const struct tally *tally, const struct meter *meter, int64_t unlisted,
		  struct outsiders *result)
{
	const struct use *suspect = tally->suspect;

	if (tally->worst) {
		result->memory = tally->busy_memory;
		describe(result, tally->worst, tally->worst->memory, tally->worst->load);
		if (tally->busy_count > 1)
			gpulock_text_append(result->who, sizeof(result->who), " and %u more",
					    tally->busy_count - 1);
	} else if (tally->accounted_for) {
		return;
	} else if ((uint64_t)unlisted >= MAX(tally->idle_memory, DEFAULT_IDLE_MEMORY)) {
		/* The driver's own memory is unlisted too, so a lower threshold cannot apply. */
		result->memory = (uint64_t)unlisted;
		describe(result, suspect && suspect->memory == UNKNOWN ? suspect : NULL, unlisted,
			 meter->load);
	} else if (meter->load >= BUSY_LOAD) {
		describe(result, suspect, suspect ? suspect->memory : UNKNOWN, meter->load);
	}
}

static int read_holders(const char *key, struct roster *holders)
{
	struct directory dir;
	int error = gpulock_directory_open(&dir, false);

	if (error)
		return error == -ENOENT ? 0 : error;
	error = gpulock_roster_add_holders(holders, &dir, key);
	gpulock_directory_close(&dir);
	return error;
}

static int examine(const struct reading *reading, const struct inventory *inventory, size_t device,
		   uint64_t idle_memory, struct outsiders *result)
{
	struct tally tally = { .idle_memory = idle_memory };
	struct roster holders = { 0 };
	int error = read_holders(inventory->devices[device].id, &holders);

	gpulock_roster_locate(&holders);
	if (!error)
		error = count_uses(reading, device, &holders, &tally);
	if (!error)
		judge(&tally, &reading->meters[device], gpulock_reading_unlisted(reading, device),
		      result);
	gpulock_roster_free(&holders);
	return error;
}

/* Asks a source the first time that it is needed. Its own failure is left in its outcome. */
static int consult(const struct inquiry *inquiry, enum source source, int64_t pause)
{
	struct reporter *reporter = &inquiry->survey->reporters[source];
	int64_t now;

	if (!reporter->pending && (reporter->outcome.time || reporter->outcome.error))
		return 0;
	gpulock_reporter_ask(reporter, inquiry->deadline);
	gpulock_survey_wait(inquiry->survey, MIN(inquiry->deadline, pause), inquiry->cancel_fd);
	now = gpulock_clock_now();
	gpulock_reporter_collect(reporter);
	/* At the deadline, an answer that was still being refined stands as it is. */
	if (reporter->pending && !reporter->outcome.error && now < inquiry->deadline) {
		if (now >= pause)
			return -EINPROGRESS;
		gpulock_outcome_set(&reporter->outcome,
				    failure(ECANCELED, "the wait was cancelled"));
	}
	gpulock_reporter_stop(reporter);
	return 0;
}

static int failure_of(const struct outcome *outcome)
{
	return failure(-outcome->error, "cannot tell who is using the GPU: %s", outcome->message);
}

/* The driver sees every user's processes. The scan stands in only where it has nothing to say. */
static int find_on(const struct inquiry *inquiry, size_t device, int64_t pause,
		   struct outsiders *result)
{
	const struct survey *survey = inquiry->survey;
	const struct outcome *telemetry = &survey->reporters[SOURCE_TELEMETRY].outcome;
	const struct reading *reading;

	if (consult(inquiry, SOURCE_TELEMETRY, pause))
		return -EINPROGRESS;
	if (telemetry->error == -ETIMEDOUT || telemetry->error == -ECANCELED)
		return failure_of(telemetry);
	reading = gpulock_survey_reading(survey, SOURCE_TELEMETRY);
	if (reading && reading->conditions[device].health >= HEALTH_UNRESPONSIVE)
		return 0;
	if (!reading ||
	    (!reading->meters[device].listed && reading->meters[device].memory_used == UNKNOWN)) {
		if (consult(inquiry, SOURCE_SCAN, pause))
			return -EINPROGRESS;
		reading = gpulock_survey_reading(survey, SOURCE_SCAN);
	}
	if (!reading)
		return failure_of(&survey->reporters[SOURCE_SCAN].outcome);
	return examine(reading, &survey->inventory, device, inquiry->idle_memory, result);
}

static int begin(struct inquiry *inquiry)
{
	unsigned int known = inquiry->inventory->known & (NEED_LINKS | NEED_HEALTH);
	int error = gpulock_survey_new_of(inquiry->inventory, inquiry->selection, &inquiry->survey);

	if (!error && known == NEED_LINKS)
		inquiry->survey->reporters[SOURCE_TELEMETRY].steps |= STEP_LINKS;
	return error;
}

int gpulock_outsiders_find(struct inquiry *inquiry, int64_t pause, struct outsiders *results)
{
	int error;

	memset(results, 0, inquiry->selection->count * sizeof(*results));
	if (!has_driver(inquiry->inventory))
		return 0;
	error = inquiry->survey ? 0 : begin(inquiry);
	for (size_t i = 0; !error && i < inquiry->selection->count; i++)
		error = find_on(inquiry, inquiry->selection->indices[i], pause, &results[i]);
	return error;
}

static size_t count_broken(const struct inventory *inventory)
{
	size_t count = 0;

	for (size_t i = 0; i < inventory->count; i++)
		count += inventory->devices[i].health >= HEALTH_NEEDS_RESET;
	return count;
}

void gpulock_inquiry_apply(const struct inquiry *inquiry, struct inventory *inventory)
{
	const struct device *first = gpulock_inventory_find_broken(inventory);
	size_t broken = count_broken(inventory);
	const struct reading *telemetry =
		inquiry->survey ? gpulock_survey_reading(inquiry->survey, SOURCE_TELEMETRY) : NULL;

	if (telemetry)
		gpulock_reading_apply(telemetry, inventory);
	if (gpulock_inventory_find_broken(inventory) != first || count_broken(inventory) != broken)
		gpulock_inventory_forget();
}

void gpulock_inquiry_end(struct inquiry *inquiry)
{
	gpulock_survey_free(inquiry->survey);
	inquiry->survey = NULL;
}
