/* SPDX-License-Identifier: MIT */
/* A DRM client's memory and load, from /proc/<pid>/fdinfo/<fd> (the kernel's drm-usage-stats). */
#ifndef GPULOCK_MONITOR_FDINFO_H
#define GPULOCK_MONITOR_FDINFO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_ENGINES 12

struct engine {
	char name[16];
	uint64_t busy; /* nanoseconds, or cycles if total_cycles is not 0 */
	uint64_t total_cycles;
	uint64_t capacity;
};

struct client {
	char pci[24]; /* empty if not given */
	uint64_t id;
	int64_t time; /* when the counters were read */
	int64_t memory; /* bytes on the card, or in system memory if it has none; or UNKNOWN */
	size_t engine_count;
	struct engine engines[MAX_ENGINES];
};

/* False if the text names no client. */
bool gpulock_fdinfo_parse(const char *text, int64_t time, struct client *client);

/*
 * The busiest engine's load in percent between two readings of one client, or UNKNOWN. A counter
 * that dipped is raised in `now` to what it was.
 */
int gpulock_fdinfo_load(const struct client *before, struct client *now);

#endif
