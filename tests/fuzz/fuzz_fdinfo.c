// SPDX-License-Identifier: MIT
/* The input is two readings of a DRM client's fdinfo, with a "|" between them. */
#include "base/clock.h"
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

void fuzz(char *text, size_t size)
{
	struct client before, now;
	int load;

	(void)size;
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
