// SPDX-License-Identifier: MIT
#include "monitor/fdinfo.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "monitor/reading.h"

/* A driver may give several measures of the same memory. The first that it gives counts. */
static const char *const measures[] = { "drm-resident-", "drm-memory-", "drm-total-" };

struct fdinfo_line {
	char key[64];
	const char *value;
};

struct regions {
	int64_t card[COUNT_OF(measures)], system[COUNT_OF(measures)];
};

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static bool split_line(const char *text, struct fdinfo_line *line)
{
	size_t length = strcspn(text, ":\n");

	if (text[length] != ':' || length >= sizeof(line->key))
		return false;
	snprintf(line->key, sizeof(line->key), "%.*s", (int)length, text);
	line->value = text + length + 1 + strspn(text + length + 1, " \t");
	return true;
}

static const struct engine *find_engine(const struct client *client, const char *name)
{
	for (size_t i = 0; i < client->engine_count; i++)
		if (!strcmp(client->engines[i].name, name))
			return &client->engines[i];
	return NULL;
}

static struct engine *add_engine(struct client *client, const char *name)
{
	const struct engine *known = find_engine(client, name);
	struct engine *engine = &client->engines[client->engine_count];

	if (known)
		return &client->engines[known - client->engines];
	if (client->engine_count == MAX_ENGINES || strlen(name) >= sizeof(engine->name))
		return NULL;
	client->engine_count++;
	memcpy(engine->name, name, strlen(name) + 1);
	engine->capacity = 1;
	return engine;
}

static void read_engine(const char *text, const struct fdinfo_line *line, struct client *client)
{
	const char *name = after(line->key, "drm-engine-"), *value = line->value;
	char key[96];
	uint64_t busy, total = 0, capacity;
	struct engine *engine;

	if (after(line->key, "drm-engine-capacity-") ||
	    !gpulock_text_number(&value, 10, UINT64_MAX, &busy))
		return;
	/* Cycles mean nothing without their total, and drivers that omit it give a time too. */
	if (!name && (name = after(line->key, "drm-cycles-"))) {
		snprintf(key, sizeof(key), "drm-total-cycles-%s:", name);
		value = gpulock_text_field(text, key);
		if (!value || !gpulock_text_number(&value, 10, UINT64_MAX, &total))
			return;
	}
	engine = name ? add_engine(client, name) : NULL;
	if (!engine)
		return;
	engine->busy = busy;
	engine->total_cycles = total;
	snprintf(key, sizeof(key), "drm-engine-capacity-%s:", name);
	value = gpulock_text_field(text, key);
	if (value && gpulock_text_number(&value, 10, UINT32_MAX, &capacity) && capacity)
		engine->capacity = capacity;
}

static int64_t parse_bytes(const char *value)
{
	uint64_t number;
	int shift;

	if (!gpulock_text_number(&value, 10, MAX_AMOUNT, &number))
		return UNKNOWN;
	value += strspn(value, " \t");
	shift = after(value, "KiB") ? 10 : after(value, "MiB") ? 20 : 0;
	return number > (uint64_t)MAX_AMOUNT >> shift ? UNKNOWN : (int64_t)(number << shift);
}

static void read_region(const struct fdinfo_line *line, struct regions *regions)
{
	for (size_t i = 0; i < COUNT_OF(measures); i++) {
		const char *region = after(line->key, measures[i]);
		int64_t *sums;

		if (!region || after(region, "cycles-"))
			continue;
		sums = after(region, "vram") || after(region, "local") ? regions->card
								       : regions->system;
		sums[i] = gpulock_amount_add(sums[i], parse_bytes(line->value));
	}
}

static int64_t first_known(const int64_t sums[COUNT_OF(measures)], int64_t otherwise)
{
	for (size_t i = 0; i < COUNT_OF(measures); i++)
		if (sums[i] != UNKNOWN)
			return sums[i];
	return otherwise;
}

bool gpulock_fdinfo_parse(const char *text, int64_t time, struct client *client)
{
	struct regions regions = { { UNKNOWN, UNKNOWN, UNKNOWN }, { UNKNOWN, UNKNOWN, UNKNOWN } };
	const char *id = gpulock_text_field(text, "drm-client-id:");
	const char *pci = gpulock_text_field(text, "drm-pdev:");
	struct fdinfo_line line;

	*client = (struct client){ .time = time };
	if (pci)
		snprintf(client->pci, sizeof(client->pci), "%.*s",
			 (int)strspn(pci, "0123456789abcdef:."), pci);
	for (const char *at = text; *at; at += strspn(at, "\n")) {
		if (split_line(at, &line)) {
			read_engine(text, &line, client);
			read_region(&line, &regions);
		}
		at += strcspn(at, "\n");
	}
	client->memory = first_known(regions.card, first_known(regions.system, UNKNOWN));
	return id && gpulock_text_number(&id, 10, UINT64_MAX, &client->id);
}

static int engine_load(const struct engine *before, struct engine *now, int64_t elapsed)
{
	double span = (double)elapsed, load;

	if (now->total_cycles) {
		if (!before->total_cycles || now->total_cycles <= before->total_cycles)
			return UNKNOWN;
		span = (double)(now->total_cycles - before->total_cycles);
	}
	now->busy = MAX(now->busy, before->busy);
	load = 100 * (double)(now->busy - before->busy) / span / (double)now->capacity;
	return load < 100 ? ((int)(2 * load) + 1) / 2 : 100;
}

int gpulock_fdinfo_load(const struct client *before, struct client *now)
{
	static const struct engine unused; /* amdgpu omits an engine until it has run */
	int load = UNKNOWN;

	if (now->time <= before->time)
		return UNKNOWN;
	for (size_t i = 0; i < now->engine_count; i++) {
		const struct engine *earlier = find_engine(before, now->engines[i].name);
		int engine = engine_load(earlier ? earlier : &unused, &now->engines[i],
					 now->time - before->time);

		load = MAX(load, engine);
	}
	return load;
}
