// SPDX-License-Identifier: MIT
#include "monitor/survey.h"

#include <poll.h>
#include <stdlib.h>

#define RETRY_PAUSE (10 * SECOND) /* starting a driver is too slow to repeat at every tick */

const char *gpulock_source_name(enum source source)
{
	static const char *const names[SOURCE_COUNT] = {
		[SOURCE_INVENTORY] = "inventory", [SOURCE_TELEMETRY] = "telemetry",
		[SOURCE_SCAN] = "scan",		  [SOURCE_RDMA] = "rdma",
		[SOURCE_LOCKS] = "locks",
	};

	return names[source];
}

/* Names first: numbering can need the driver where naming does not. */
static int produce_inventory(void *data, struct buffer *answer)
{
	struct inventory *inventory = &((struct survey *)data)->inventory;
	unsigned int needs = KEEP_ORDINALS | NEED_LINKS | (inventory->count ? NEED_ORDINALS : 0);
	int error = gpulock_inventory_read(inventory, needs, NEVER);

	if (error) {
		inventory->count = 0;
		return error;
	}
	for (size_t i = 0; !(inventory->known & NEED_ORDINALS) && i < inventory->count; i++)
		inventory->devices[i].ordinal = -1;
	gpulock_buffer_add(answer, inventory, sizeof(*inventory));
	return 0;
}

/* A job that ends in the middle of a reading looks like a process that is out of sight. */
static bool has_strangers(const struct survey *survey, const struct reading *reading)
{
	for (size_t i = 0; i < reading->count; i++)
		if (reading->uses[i].foreign)
			return true;
	for (size_t i = 0; i < survey->inventory.count; i++)
		if (gpulock_reading_unlisted(reading, i) >= SMALLEST_CONTEXT)
			return true;
	return false;
}

static int produce_selection(struct survey *survey, struct buffer *answer)
{
	int error = gpulock_inventory_search(&survey->inventory, survey->list, survey->search,
					     &survey->selection);

	survey->inventory_known = true;
	survey->telemetry.nvml = gpulock_nvml_in_place;
	gpulock_buffer_add(answer, &survey->inventory, sizeof(survey->inventory));
	gpulock_buffer_add(answer, &survey->selection, sizeof(survey->selection));
	return error;
}

static int produce_telemetry(void *data, struct buffer *answer)
{
	struct survey *survey = data;
	int error;

	if (!survey->inventory_known)
		return produce_selection(survey, answer);
	error = gpulock_telemetry_read(&survey->telemetry, answer);
	if (!error && has_strangers(survey, (const struct reading *)answer->data)) {
		answer->length = 0;
		error = gpulock_telemetry_read(&survey->telemetry, answer);
	}
	if (error || !survey->for_request)
		return error;
	gpulock_telemetry_refine(&survey->telemetry, STEP_HEALTH, answer);
	gpulock_reading_find_libraries((struct reading *)answer->data);
	return 0;
}

static void refine_telemetry(void *data, unsigned int step, struct buffer *answer)
{
	gpulock_telemetry_refine(&((struct survey *)data)->telemetry, step, answer);
}

/* Counters give a load only the second time that they are read. */
static int produce_scan(void *data, struct buffer *answer)
{
	struct scanner *scanner = &((struct survey *)data)->scanner;
	bool had_counters = scanner->sample_count;
	int error = gpulock_scan(scanner, answer);

	if (!error && ((struct survey *)data)->for_request)
		gpulock_reading_find_libraries((struct reading *)answer->data);
	if (error || had_counters || !scanner->sample_count)
		return error;
	poll(NULL, 0, FIRST_RATE_SPAN / MILLISECOND);
	answer->length = 0;
	return gpulock_scan(scanner, answer);
}

int gpulock_survey_new(struct survey **result)
{
	struct survey *survey = calloc(1, sizeof(*survey));

	*result = survey;
	if (!survey)
		return failure_memory();
	for (size_t i = 0; i < REPORTER_COUNT; i++) {
		survey->reporters[i].subject = i == SOURCE_SCAN ? "/proc" : "the driver";
		survey->reporters[i].data = survey;
	}
	survey->reporters[SOURCE_INVENTORY].produce = produce_inventory;
	survey->reporters[SOURCE_TELEMETRY].produce = produce_telemetry;
	survey->reporters[SOURCE_TELEMETRY].refine = refine_telemetry;
	survey->reporters[SOURCE_SCAN].produce = produce_scan;
	survey->telemetry.root = "";
	survey->telemetry.inventory = &survey->inventory;
	survey->telemetry.selection = &survey->selection;
	survey->scanner = (struct scanner){ .proc = "/proc", .inventory = &survey->inventory };
	return 0;
}

int gpulock_survey_new_of(const struct inventory *inventory, const struct selection *selection,
			  struct survey **result)
{
	int error = gpulock_survey_new(result);

	if (error)
		return error;
	(*result)->inventory_known = true;
	(*result)->inventory = *inventory;
	(*result)->selection = *selection;
	(*result)->reporters[SOURCE_TELEMETRY].steps = STEP_HEALTH;
	return 0;
}

void gpulock_survey_free(struct survey *survey)
{
	for (size_t i = 0; survey && i < REPORTER_COUNT; i++)
		gpulock_reporter_free(&survey->reporters[i]);
	free(survey);
}

static void ask_source(struct survey *survey, enum source source, int64_t due)
{
	struct reporter *reporter = &survey->reporters[source];
	int64_t now = gpulock_clock_now();
	bool seldom = reporter->outcome.error || (survey->sparing && source == SOURCE_TELEMETRY);

	if (!reporter->produce || (seldom && now < survey->not_before[source]))
		return;
	survey->not_before[source] = now + RETRY_PAUSE;
	gpulock_reporter_ask(reporter, due);
}

static void ask_about_devices(struct survey *survey, int64_t due)
{
	if (has_driver(&survey->inventory))
		ask_source(survey, SOURCE_TELEMETRY, due);
	ask_source(survey, SOURCE_SCAN, due);
}

void gpulock_survey_ask(struct survey *survey, int64_t due)
{
	if (survey->inventory_known)
		ask_about_devices(survey, due);
	else
		ask_source(survey, SOURCE_INVENTORY, due);
	ask_source(survey, SOURCE_RDMA, due);
}

static void adopt_inventory(struct survey *survey, struct reporter *reporter)
{
	const struct inventory *inventory = (const struct inventory *)reporter->answer.data;
	bool first = !survey->inventory_known;

	/* The other reporters' readings refer to the first one by position. */
	if (first || inventory->count == survey->inventory.count)
		survey->inventory = *inventory;
	survey->inventory_known = true;
	reporter->answer.length = 0;
	if (first && inventory->count && !(inventory->known & NEED_ORDINALS))
		gpulock_reporter_ask(reporter, reporter->due);
	else
		gpulock_reporter_stop(reporter);
	if (!first)
		return;
	for (size_t i = 0; i < survey->inventory.count; i++)
		survey->selection.indices[survey->selection.count++] = i;
	ask_about_devices(survey, reporter->due);
}

static void collect(struct survey *survey)
{
	for (size_t i = 0; i < REPORTER_COUNT; i++)
		gpulock_reporter_collect(&survey->reporters[i]);
	if (survey->sparing && !survey->reporters[SOURCE_TELEMETRY].pending)
		gpulock_reporter_stop(&survey->reporters[SOURCE_TELEMETRY]);
	if (survey->reporters[SOURCE_INVENTORY].answer.length)
		adopt_inventory(survey, &survey->reporters[SOURCE_INVENTORY]);
}

bool gpulock_survey_wait(struct survey *survey, int64_t until, int wake_fd)
{
	for (;;) {
		struct pollfd fds[1 + REPORTER_COUNT] = { { .fd = wake_fd, .events = POLLIN } };
		bool last = gpulock_clock_now() >= until;
		int64_t wake = until;
		struct timespec left;
		nfds_t count = 1;

		collect(survey);
		for (size_t i = 0; i < REPORTER_COUNT; i++) {
			const struct reporter *reporter = &survey->reporters[i];

			if (!reporter->pending)
				continue;
			fds[count++] = (struct pollfd){ reporter->child.fd, POLLIN, 0 };
			if (reporter->step)
				wake = MIN(wake, reporter->due);
		}
		if (count == 1 || last)
			return count == 1;
		left = gpulock_clock_until(wake);
		if (ppoll(fds, count, &left, NULL) > 0 && fds[0].revents)
			return false;
	}
}

const struct reading *gpulock_survey_reading(const struct survey *survey, enum source source)
{
	const struct reporter *reporter = &survey->reporters[source];

	if (reporter->outcome.error || !reporter->answer.length)
		return NULL;
	return (const struct reading *)reporter->answer.data;
}
