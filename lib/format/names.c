// SPDX-License-Identifier: MIT
#include "format/names.h"

#include <stdio.h>
#include <string.h>

void gpulock_name_format(char name[FILE_NAME_SIZE], enum file_kind kind, const char *key,
			 uint32_t number)
{
	switch (kind) {
	case FILE_LOCK:
	case FILE_DISABLED:
		snprintf(name, FILE_NAME_SIZE, "%s%s", key,
			 kind == FILE_LOCK ? ".lock" : DISABLED_SUFFIX);
		break;
	case FILE_SLOT_BELL:
	case FILE_SPARE:
		snprintf(name, FILE_NAME_SIZE, "%s.%u.%s", key, number,
			 kind == FILE_SPARE ? "spare" : "fifo");
		break;
	case FILE_TICKET:
	case FILE_SEAT_BELL:
		snprintf(name, FILE_NAME_SIZE, "+%u.%s", number,
			 kind == FILE_TICKET ? "ticket" : "fifo");
		break;
	case FILE_HISTORY:
	case FILE_OLD_HISTORY:
		snprintf(name, FILE_NAME_SIZE, HISTORY_PREFIX "%u%s", number,
			 kind == FILE_HISTORY ? "" : ".old");
		break;
	case FILE_FOUND_HISTORY:
		snprintf(name, FILE_NAME_SIZE, HISTORY_PREFIX "%u.found%s", number, key);
		break;
	case FILE_TABLE:
	case FILE_POLICY:
		snprintf(name, FILE_NAME_SIZE, "%s", kind == FILE_TABLE ? "queue" : "policy");
	}
}

/* Takes the parts from where they would be, and leaves it to the caller to see that they were. */
static bool split(const char *name, enum file_kind *kind, char key[KEY_SIZE], uint64_t *number)
{
	const char *end = strrchr(name, '.');
	bool bell = end && !strcmp(end, ".fifo"), spare = end && !strcmp(end, ".spare");

	if (gpulock_text_skip(&name, '+')) {
		*kind = bell ? FILE_SEAT_BELL : FILE_TICKET;
		return gpulock_text_number(&name, 10, MAX_WAITERS - 1, number);
	}
	*kind = bell ? FILE_SLOT_BELL : spare ? FILE_SPARE : FILE_LOCK;
	if (*kind != FILE_LOCK)
		end = memrchr(name, '.', (size_t)(end - name));
	if (!end)
		return false;
	snprintf(key, KEY_SIZE, "%.*s", (int)(end++ - name), name);
	return gpulock_key_is_valid(key) &&
	       (*kind == FILE_LOCK ||
		gpulock_text_number(&end, 10, bell ? MAX_HOLDERS - 1 : UINT32_MAX, number));
}

bool gpulock_name_parse(const char *name, enum file_kind *kind, char key[KEY_SIZE],
			uint32_t *number)
{
	char expected[FILE_NAME_SIZE];
	uint64_t value = 0;

	key[0] = '\0';
	if (!split(name, kind, key, &value))
		return false;
	*number = (uint32_t)value;
	gpulock_name_format(expected, *kind, key, *number);
	return !strcmp(name, expected);
}
