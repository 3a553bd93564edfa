// SPDX-License-Identifier: MIT
#include "format/history_line.h"

#include <inttypes.h>
#include <string.h>

const char *const gpulock_ending_names[ENDING_COUNT] = {
	[ENDED_RELEASED] = "released",	 [ENDED_EXITED] = "exited",
	[ENDED_SIGNALLED] = "signalled", [ENDED_OUT_OF_TIME] = "out_of_time",
	[ENDED_CANCELLED] = "cancelled", [ENDED_UNRELEASED] = "unreleased",
};

void gpulock_history_format(const struct history_entry *entry, struct buffer *out)
{
	char end[MOMENT_SIZE];

	gpulock_buffer_printf(out, "1\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%u\t%u\t%d\t%d\t",
			      entry->queued, entry->started, entry->ended, entry->weight,
			      entry->total, entry->ending, entry->status);
	gpulock_buffer_printf(out, "%" PRIu64 "\t%" PRIu64 "\t%s\t%s\t%s\t", entry->use,
			      entry->seen, entry->keys, entry->program, entry->label);
	if (entry->end.uptime)
		gpulock_buffer_printf(out, "%s\t", gpulock_moment_format(entry->end, end));
	if (entry->end.uptime && entry->pid)
		gpulock_buffer_printf(out, "%d\t", entry->pid);
	gpulock_buffer_printf(out, ".\n");
}

static bool read_number(char **line, uint64_t most, uint64_t *value)
{
	const char *field = strsep(line, "\t");

	return field && gpulock_text_number(&field, 10, most, value) && !*field;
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
		(uint64_t)MAX_KEYS * WEIGHT_WHOLE,
		ENDING_COUNT - 1,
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
