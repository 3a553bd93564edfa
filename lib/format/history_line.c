// SPDX-License-Identifier: MIT
#include "format/history_line.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#define MOST_TOTAL ((uint64_t)MAX_KEYS * WEIGHT_WHOLE)

const char *const gpulock_ending_names[ENDING_COUNT] = {
	[ENDED_RELEASED] = "released",	 [ENDED_EXITED] = "exited",
	[ENDED_SIGNALLED] = "signalled", [ENDED_OUT_OF_TIME] = "out_of_time",
	[ENDED_CANCELLED] = "cancelled", [ENDED_UNRELEASED] = "unreleased",
	[ENDED_STRAYED] = "strayed",	 [ENDED_OVER_BUDGET] = "over_budget",
	[ENDED_IDLE] = "idle",		 [ENDED_YIELDED] = "yielded",
};

void gpulock_history_format(const struct history_entry *entry, struct buffer *out)
{
	const struct measures *measures = &entry->measures;
	bool by_name = entry->ending > ENDED_UNRELEASED;
	enum ending plain = WIFSIGNALED(entry->status) ? ENDED_SIGNALLED : ENDED_EXITED;
	char end[MOMENT_SIZE];

	gpulock_buffer_printf(out, "1\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%u\t%u\t%d\t%d\t",
			      entry->queued, entry->started, entry->ended, entry->weight,
			      charged_total(entry), by_name ? plain : entry->ending, entry->status);
	gpulock_buffer_printf(out, "%" PRIu64 "\t%" PRIu64 "\t%s\t%s\t%s\t", entry->use,
			      entry->seen, entry->keys, entry->program, entry->label);
	if (entry->end.uptime)
		gpulock_buffer_printf(out, "%s\t", gpulock_moment_format(entry->end, end));
	if (entry->end.uptime &&
	    (by_name || entry->filler || measures->has_load || measures->has_memory))
		gpulock_buffer_printf(out, "%d\t%d\t%" PRId64 "\t%s\t", entry->pid,
				      measures->has_load ? measures->load : -1,
				      measures->has_memory ? measures->memory : -1,
				      gpulock_ending_names[entry->ending]);
	else if (entry->end.uptime && entry->pid)
		gpulock_buffer_printf(out, "%d\t", entry->pid);
	if (entry->end.uptime && entry->filler)
		gpulock_buffer_printf(out, "%u\t", entry->total);
	gpulock_buffer_printf(out, ".\n");
}

static bool read_number(char **line, uint64_t most, uint64_t *value)
{
	const char *field = strsep(line, "\t");

	return field && gpulock_text_number(&field, 10, most, value) && !*field;
}

static void parse_watching(char *line, struct history_entry *entry)
{
	struct measures *measures = &entry->measures;
	uint64_t load = 0, memory = 0, total;
	const char *name;

	measures->has_load = read_number(&line, 100, &load);
	measures->has_memory = read_number(&line, INT64_MAX, &memory);
	measures->load = measures->has_load ? (int)load : 0;
	measures->memory = measures->has_memory ? (int64_t)memory : 0;
	name = strsep(&line, "\t");
	for (enum ending ending = ENDED_STRAYED; name && ending < ENDING_COUNT; ending++)
		if (!strcmp(name, gpulock_ending_names[ending]))
			entry->ending = ending;
	entry->filler = !entry->total && read_number(&line, MOST_TOTAL, &total);
	if (entry->filler)
		entry->total = (uint32_t)total;
}

bool gpulock_history_parse(char *line, struct history_entry *entry)
{
	enum {
		VERSION,
		QUEUED,
		STARTED,
		ENDED,
		WEIGHT,
		TOTAL,
		ENDING,
		STATUS,
		USE,
		SEEN,
		NUMBERS
	};
	static const uint64_t most[NUMBERS] = {
		1,
		NEVER / MILLISECOND,
		NEVER / MILLISECOND,
		NEVER / MILLISECOND,
		WEIGHT_EXCLUSIVE,
		MOST_TOTAL,
		ENDED_UNRELEASED,
		UINT16_MAX,
		INT64_MAX,
		INT64_MAX,
	};
	size_t length = strlen(line);
	uint64_t values[NUMBERS], pid;

	/* A line that was cut short has no full stop. Later releases may add fields before it. */
	if (length < 2 || length > MAX_ENTRY_LENGTH || strcmp(line + length - 2, "\t."))
		return false;
	for (size_t i = 0; i < NUMBERS; i++)
		if (!read_number(&line, most[i], &values[i]))
			return false;
	*entry = (struct history_entry){ .queued = (int64_t)values[QUEUED],
					 .started = (int64_t)values[STARTED],
					 .ended = (int64_t)values[ENDED],
					 .weight = (uint32_t)values[WEIGHT],
					 .total = (uint32_t)values[TOTAL],
					 .ending = (enum ending)values[ENDING],
					 .status = (int)values[STATUS],
					 .use = values[USE],
					 .seen = values[SEEN] };
	entry->keys = strsep(&line, "\t");
	entry->program = strsep(&line, "\t");
	entry->label = strsep(&line, "\t");
	if (!line)
		return false;
	gpulock_moment_parse(strsep(&line, "\t"), &entry->end);
	if (entry->end.uptime && read_number(&line, INT32_MAX, &pid))
		entry->pid = (pid_t)pid;
	if (entry->end.uptime)
		parse_watching(line, entry);
	return values[VERSION] && entry->queued <= entry->started && entry->started <= entry->ended;
}

char *gpulock_history_next_key(const char **keys, char key[KEY_SIZE])
{
	size_t length = strcspn(*keys, ",");

	memcpy(key, *keys, MIN(length, KEY_SIZE - 1));
	key[MIN(length, KEY_SIZE - 1)] = '\0';
	*keys += length;
	gpulock_text_skip(keys, ',');
	return key;
}
