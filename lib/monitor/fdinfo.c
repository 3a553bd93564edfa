// SPDX-License-Identifier: MIT
#include "monitor/fdinfo.h"

#include <stdio.h>
#include <string.h>

#include "monitor/reading.h"

/* A driver may give several measures of the same memory. The first that it gives counts. */
static const char *const measures[] = { "drm-resident-", "drm-memory-", "drm-total-" };

struct regions {
	int64_t card[COUNT_OF(measures)], system[COUNT_OF(measures)];
};

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* Its index, or the count if there is none. */
static size_t find_engine(const struct client *client, const char *name)
{
	size_t i = 0;

	while (i < client->engine_count && strcmp(client->engines[i].name, name))
		i++;
	return i;
}

/* The number on the line with the key `prefix` and `name`. */
static bool read_about(const char *text, const char *prefix, const char *name, uint64_t max,
		       uint64_t *number)
{
	char key[96];

	snprintf(key, sizeof(key), "%s%s:", prefix, name);
	text = gpulock_text_field(text, key);
	return text && gpulock_text_number(&text, 10, max, number);
}

static void read_engine(const char *text, const char *key, const char *value, struct client *client)
{
	const char *cycles = after(key, "drm-cycles-");
	const char *name = cycles ? cycles : after(key, "drm-engine-");
	struct engine engine = { .capacity = 1 };
	size_t place;

	if (!name || strlen(name) >= sizeof(engine.name) || after(key, "drm-engine-capacity-") ||
	    !gpulock_text_number(&value, 10, UINT64_MAX, &engine.busy))
		return;
	/* Cycles mean nothing without their total, and drivers that omit it give a time too. */
	if (cycles &&
	    !read_about(text, "drm-total-cycles-", name, UINT64_MAX, &engine.total_cycles))
		return;
	read_about(text, "drm-engine-capacity-", name, UINT32_MAX, &engine.capacity);
	engine.capacity = MAX(engine.capacity, 1);
	memcpy(engine.name, name, strlen(name));
	place = find_engine(client, name);
	if (place < MAX_ENGINES) {
		client->engines[place] = engine;
		client->engine_count = MAX(client->engine_count, place + 1);
	}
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

static void read_region(const char *key, const char *value, struct regions *regions)
{
	for (size_t i = 0; i < COUNT_OF(measures); i++) {
		const char *region = after(key, measures[i]);
		int64_t *sums;

		if (!region || after(region, "cycles-"))
			continue;
		sums = after(region, "vram") || after(region, "local") ? regions->card
								       : regions->system;
		sums[i] = gpulock_amount_add(sums[i], parse_bytes(value));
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
	const char *pci = gpulock_text_field(text, "drm-pdev:");

	*client = (struct client){ .time = time };
	if (pci)
		snprintf(client->pci, sizeof(client->pci), "%.*s",
			 (int)strspn(pci, "0123456789abcdef:."), pci);
	for (const char *at = text; *at; at += strspn(at, "\n")) {
		size_t length = strcspn(at, ":\n");
		char key[64] = "";

		if (at[length] == ':' && length < sizeof(key)) {
			memcpy(key, at, length);
			at += length + 1 + strspn(at + length + 1, " \t");
			read_engine(text, key, at, client);
			read_region(key, at, &regions);
		}
		at += strcspn(at, "\n");
	}
	client->memory = first_known(regions.card, first_known(regions.system, UNKNOWN));
	return read_about(text, "drm-client-id", "", UINT64_MAX, &client->id);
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
		size_t place = find_engine(before, now->engines[i].name);
		int engine = engine_load(place < before->engine_count ? &before->engines[place]
								      : &unused,
					 &now->engines[i], now->time - before->time);

		load = MAX(load, engine);
	}
	return load;
}
