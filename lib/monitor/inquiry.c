// SPDX-License-Identifier: MIT
#include "monitor/inquiry.h"

#include <stdlib.h>
#include <string.h>

#include "lock/disabled.h"

/* A waiter that has been stopped must not keep the cards open. */
#define LINGER (5 * SECOND)

static int read_holders(const struct inquiry *inquiry, size_t device, struct roster *holders)
{
	int error = gpulock_roster_add_holders(holders, inquiry->dir,
					       inquiry->inventory->devices[device].id);

	gpulock_roster_locate(holders);
	return error;
}

static void excuse(struct inquiry *inquiry, struct occupant *occupant, int64_t total)
{
	const struct use *use = occupant->use;

	if (gpulock_is_own(&inquiry->requester, use))
		occupant->excused = inquiry->excused = true;
	else if (occupant->outsider && !is_desktop(use))
		occupant->excused = gpulock_takes_turns(&inquiry->requester, use, total);
}

static int examine(struct inquiry *inquiry, const struct reading *reading, size_t device,
		   bool hides_own, struct outsiders *result)
{
	struct occupant *occupants = calloc(reading->count + 1, sizeof(*occupants));
	struct premises premises = { .meter = &reading->meters[device],
				     .unlisted = gpulock_reading_unlisted(reading, device),
				     .occupants = occupants,
				     .idle_memory = inquiry->idle_memory,
				     .strict = inquiry->requester.strict,
				     .hides_own = hides_own };
	struct roster holders = { .brief = true };
	int error = occupants ? read_holders(inquiry, device, &holders) : failure_memory();

	if (!error) {
		premises.holders = holders.holders;
		premises.holder_count = holders.holder_count;
		for (size_t i = 0; i < reading->count; i++)
			if (reading->uses[i].device == device)
				occupants[premises.occupant_count++].use = &reading->uses[i];
		gpulock_occupants_judge(occupants, premises.occupant_count, holders.holders,
					holders.holder_count, premises.meter->memory_total);
		for (size_t i = 0; i < premises.occupant_count; i++)
			excuse(inquiry, &occupants[i], premises.meter->memory_total);
		gpulock_outsiders_judge(&premises, result);
	}
	gpulock_roster_free(&holders);
	free(occupants);
	return error;
}

/* Asks a source once in each look. Its own failure is left in its outcome. */
static int consult(struct inquiry *inquiry, enum source source, int64_t pause)
{
	struct reporter *reporter = &inquiry->survey->reporters[source];

	while (!(inquiry->heard & 1U << source)) {
		int64_t until = MIN(inquiry->deadline, pause);

		/* The answer to a question from before this look may be old. */
		if (!reporter->pending && !(inquiry->asked & 1U << source)) {
			gpulock_reporter_ask(reporter, NEVER);
			inquiry->asked |= 1U << source;
		}
		gpulock_survey_wait(inquiry->survey, until, inquiry->cancel_fd);
		if (!reporter->pending)
			inquiry->heard |= inquiry->asked & 1U << source;
		else if (gpulock_clock_now() < until)
			return failure(ECANCELED, "cancelled while waiting for %s",
				       reporter->subject);
		else if (until < inquiry->deadline)
			return -EINPROGRESS;
		else
			return failure(ETIMEDOUT, "%s is not answering%s", reporter->subject,
				       source == SOURCE_TELEMETRY &&
						       inquiry->inventory->kind == DEVICE_NVIDIA
					       ? "; " PERSISTENCE_ADVICE
					       : "");
	}
	return 0;
}

/* Has the requester's job the card open, though the driver lists none of its processes there? */
static bool hides_own(const struct inquiry *inquiry, const struct reading *telemetry, size_t device)
{
	const struct reading *scan = gpulock_survey_reading(inquiry->survey, SOURCE_SCAN);

	for (size_t i = 0; i < telemetry->count; i++)
		if (telemetry->uses[i].device == device &&
		    gpulock_is_own(&inquiry->requester, &telemetry->uses[i]))
			return false;
	for (size_t i = 0; scan && i < scan->count; i++)
		if (scan->uses[i].device == device &&
		    gpulock_is_own(&inquiry->requester, &scan->uses[i]))
			return true;
	return false;
}

/* The driver sees every user's processes. The scan stands in only where it has nothing to say. */
static int find_on(struct inquiry *inquiry, size_t device, int64_t pause, struct outsiders *result)
{
	const struct reading *reading = gpulock_survey_reading(inquiry->survey, SOURCE_TELEMETRY);
	const struct outcome *scan = &inquiry->survey->reporters[SOURCE_SCAN].outcome;
	int error;

	if (reading && reading->conditions[device].health >= HEALTH_UNRESPONSIVE)
		return 0;
	if (reading &&
	    (reading->meters[device].listed || reading->meters[device].memory_used != UNKNOWN)) {
		error = examine(inquiry, reading, device, false, result);
		if (error || !result->unseen || gpulock_scan_is_on_host())
			return error;
		error = consult(inquiry, SOURCE_SCAN, pause);
		if (error || !hides_own(inquiry, reading, device))
			return error;
		inquiry->excused = true;
		return examine(inquiry, reading, device, true, result);
	}
	error = consult(inquiry, SOURCE_SCAN, pause);
	reading = gpulock_survey_reading(inquiry->survey, SOURCE_SCAN);
	if (error || reading)
		return error ? error : examine(inquiry, reading, device, false, result);
	if (!inquiry->requester.strict)
		return 0;
	/* Not the system's own error: a failed fork's EAGAIN would pass for a lost race. */
	return failure(EIO, "cannot tell who is using the GPU: %s", scan->message);
}

static void choose_steps(struct inquiry *inquiry)
{
	bool lacks_links = (inquiry->inventory->known & (NEED_LINKS | NEED_HEALTH)) == NEED_LINKS;

	inquiry->survey->reporters[SOURCE_TELEMETRY].steps =
		lacks_links && !inquiry->answered ? STEP_LINKS : 0;
}

static int begin(struct inquiry *inquiry)
{
	int error = gpulock_survey_new_of(inquiry->inventory, inquiry->selection, &inquiry->survey);

	if (error)
		return error;
	inquiry->survey->for_request = true;
	inquiry->survey->reporters[SOURCE_TELEMETRY].linger = LINGER;
	choose_steps(inquiry);
	return 0;
}

int gpulock_inquiry_search(struct inquiry *inquiry, const char *list, struct search search,
			   int64_t pause)
{
	int error = inquiry->survey ? 0 : begin(inquiry);
	struct survey *survey = inquiry->survey;
	struct reporter *reporter;

	if (error)
		return error;
	reporter = &survey->reporters[SOURCE_TELEMETRY];
	reporter->steps = 0;
	survey->inventory_known = false;
	survey->list = list;
	survey->search = search;
	survey->search.needs |= NVML_IN_PLACE;
	survey->search.cancel_fd = -1;
	error = consult(inquiry, SOURCE_TELEMETRY, pause);
	if (error || reporter->outcome.error)
		return error ? error
			     : failure(-reporter->outcome.error, "%s", reporter->outcome.message);
	memcpy(&survey->inventory, reporter->answer.data, sizeof(survey->inventory));
	memcpy(&survey->selection, reporter->answer.data + sizeof(survey->inventory),
	       sizeof(survey->selection));
	survey->inventory_known = true;
	*inquiry->inventory = survey->inventory;
	*inquiry->selection = survey->selection;
	choose_steps(inquiry);
	return 0;
}

static size_t count_broken(const struct inventory *inventory)
{
	size_t count = 0;

	for (size_t i = 0; i < inventory->count; i++)
		count += inventory->devices[i].health >= HEALTH_NEEDS_RESET;
	return count;
}

static void update_inventory(struct inquiry *inquiry)
{
	struct inventory *inventory = inquiry->inventory;
	const struct reading *telemetry = gpulock_survey_reading(inquiry->survey, SOURCE_TELEMETRY);
	const struct device *first = gpulock_inventory_find_broken(inventory);
	size_t broken = count_broken(inventory);

	inquiry->answered = true;
	choose_steps(inquiry);
	if (telemetry)
		gpulock_reading_apply(telemetry, inventory);
	/* A child that has to be started again begins from this. */
	inquiry->survey->inventory = *inventory;
	if (gpulock_inventory_find_broken(inventory) != first ||
	    count_broken(inventory) != broken) {
		inquiry->found_broken = true;
		gpulock_inventory_forget();
	}
}

int gpulock_inquiry_look(struct inquiry *inquiry, int64_t pause, struct outsiders *results)
{
	int error = inquiry->survey ? 0 : begin(inquiry);

	memset(results, 0, inquiry->selection->count * sizeof(*results));
	inquiry->excused = false;
	if (!error)
		error = consult(inquiry, SOURCE_TELEMETRY, pause);
	if (!error)
		update_inventory(inquiry);
	for (size_t i = 0; !error && i < inquiry->selection->count; i++)
		error = find_on(inquiry, inquiry->selection->indices[i], pause, &results[i]);
	if (error != -EINPROGRESS)
		inquiry->asked = inquiry->heard = 0;
	return error;
}

void gpulock_inquiry_stand_by(struct inquiry *inquiry)
{
	struct reporter *reporter;

	for (size_t i = 0; i < inquiry->selection->count; i++) {
		struct roster holders = { .brief = true };

		read_holders(inquiry, inquiry->selection->indices[i], &holders);
		for (size_t j = 0; j < holders.holder_count; j++)
			gpulock_remember_holder(&inquiry->requester, holders.holders[j].pid);
		gpulock_roster_free(&holders);
	}
	if (!inquiry->survey && begin(inquiry))
		return;
	reporter = &inquiry->survey->reporters[SOURCE_TELEMETRY];
	if (reporter->pending) {
		gpulock_reporter_collect(reporter);
		if (!reporter->pending)
			update_inventory(inquiry);
	} else if (!inquiry->answered ||
		   (!gpulock_reporter_keep(reporter) && !reporter->outcome.error)) {
		gpulock_reporter_ask(reporter, NEVER);
	}
}

/* NVML opens every card, and one that is open cannot be reset. */
bool gpulock_driver_may_stay(const struct directory *dir, const struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++)
		if (gpulock_is_disabled(dir, inventory->devices[i].id))
			return false;
	return true;
}

void gpulock_inquiry_end(struct inquiry *inquiry)
{
	gpulock_survey_free(inquiry->survey);
	inquiry->survey = NULL;
}
