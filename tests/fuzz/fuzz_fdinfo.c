// SPDX-License-Identifier: MIT
/* The input is a lock file's fdinfo; and two readings of a DRM client's, with a "|" between. */
#include <stdio.h>

#include "base/clock.h"
#include "cancel/locks.h"
#include "fuzz/fuzz.h"
#include "monitor/fdinfo.h"
#include "monitor/reading.h"

static bool read_client(const char *text, int64_t time, struct client *client)
{
	if (!text || !gpulock_fdinfo_parse(text, time, client))
		return false;
	ensure(is_printable(client->pci, sizeof(client->pci)) && !strchr(client->pci, '/'));
	ensure(client->memory >= UNKNOWN && client->memory <= MAX_AMOUNT);
	ensure(client->engine_count <= MAX_ENGINES);
	for (size_t i = 0; i < client->engine_count; i++) {
		const struct engine *engine = &client->engines[i];

		ensure(engine->capacity && memchr(engine->name, '\0', sizeof(engine->name)));
		for (size_t j = 0; j < i; j++)
			ensure(strcmp(engine->name, client->engines[j].name));
	}
	return true;
}

static bool fdinfo_shows_lock(const char *info, int64_t expected)
{
	int64_t start;

	while (fdinfo_next_lock(&info, &start))
		if (start == expected)
			return true;
	return false;
}

/* `cancel` signals a process on the strength of this. */
static void read_locks(const char *text)
{
	const char *line = strstr(text, "lock:"), *kind = line ? strstr(line, "OFDLCK") : NULL;
	const char *mode = kind ? strstr(kind, "WRITE") : NULL;
	char *more;

	ensure(!fdinfo_shows_lock(text, 16) || (mode && strstr(mode, "16")));
	/* No other line can hide a lock. */
	ensure(asprintf(&more, "%s\nlock:\t9: OFDLCK ADVISORY  WRITE -1 00:1a:7 1040 2063\n",
			text) > 0);
	ensure(fdinfo_shows_lock(more, 1040));
	free(more);
}

void fuzz(char *text, size_t size)
{
	struct client before, now;
	int load;

	read_locks(text);
	if (!read_client(strsep(&text, "|"), 0, &before))
		return;
	/* Counters that stand still show no work. */
	now = before;
	now.time = SECOND;
	ensure(gpulock_fdinfo_load(&before, &now) <= 0);
	if (!read_client(text, SECOND, &now))
		return;
	load = gpulock_fdinfo_load(&before, &now);
	ensure(load >= UNKNOWN && load <= 100);
}
