// SPDX-License-Identifier: MIT
#include "format/history.h"

#include <string.h>

const char *const gpulock_ending_names[ENDING_COUNT] = {
	[ENDED_RELEASED] = "released",	 [ENDED_EXITED] = "exited",
	[ENDED_SIGNALLED] = "signalled", [ENDED_OUT_OF_TIME] = "out_of_time",
	[ENDED_CANCELLED] = "cancelled",
};

static void add_field(struct buffer *out, const char *text)
{
	gpulock_buffer_add(out, text, strlen(text));
	gpulock_buffer_add(out, "\t", 1);
}

/* Neither printf() nor strsep(): a keeper would have to page them in before it could release. */
void gpulock_history_format(const struct history_entry *entry, struct buffer *out)
{
	const uint64_t numbers[] = { 1,
				     entry->queued,
				     entry->started,
				     entry->ended,
				     entry->weight,
				     entry->total,
				     entry->ending,
				     entry->status,
				     entry->use,
				     entry->seen };
	char digits[24];

	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		gpulock_text_decimal(digits, numbers[i]);
		add_field(out, digits);
	}
	add_field(out, entry->keys);
	add_field(out, entry->program);
	add_field(out, entry->label);
	gpulock_buffer_add(out, ".\n", 2);
}

static char *next_field(char **line)
{
	char *field = *line;

	*line = field ? strchr(field, '\t') : NULL;
	if (*line)
		*(*line)++ = '\0';
	return field;
}

static bool read_number(char **line, uint64_t most, uint64_t *value)
{
	const char *field = next_field(line);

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
	uint64_t values[NUMBERS];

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
	entry->keys = next_field(&line);
	entry->program = next_field(&line);
	entry->label = next_field(&line);
	return line && values[VERSION] && entry->queued <= entry->started &&
	       entry->started <= entry->ended;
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
