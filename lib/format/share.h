/* SPDX-License-Identifier: MIT */
/* What is locked, how much of it, and within whose holding. */
#ifndef GPULOCK_FORMAT_SHARE_H
#define GPULOCK_FORMAT_SHARE_H

#include <stdbool.h>
#include <stdint.h>

#include "format/v1.h"

/* A holder's slot and weight, after those of its ancestors. As text: "0=720721/1=360360". */
struct path {
	unsigned int depth;
	struct step {
		uint32_t slot, weight;
	} steps[MAX_DEPTH];
};

#define PATH_TEXT_SIZE (MAX_DEPTH * sizeof("1023=720721"))

/* Where requests compete: for a key itself if the path is empty, else for that holder's part. */
struct scope {
	char key[KEY_SIZE];
	struct path within;
};

/* What a scope's holders add up to. */
struct fill {
	unsigned int holders;
	uint64_t weight;
};

/* The same, slot by slot. */
struct occupancy {
	struct fill fill;
	bool elsewhere; /* some of them use another lock directory */
	uint32_t extent; /* the slots from here on are free, and are not filled in */
	uint32_t slots[MAX_HOLDERS];
};

bool gpulock_key_is_valid(const char *key);
/* The id or name, for people. */
const char *gpulock_key_name(const char *key);

bool gpulock_path_parse(const char **text, struct path *path);
void gpulock_path_format(const struct path *path, char text[PATH_TEXT_SIZE]);
/* The step by which `path` takes up room in the scope `within`, or NULL if it lies elsewhere. */
const struct step *gpulock_path_step_in(const struct path *path, const struct path *within);

/* The weight of `bytes` out of what `within` has of `capacity`. False if it is more than that. */
bool gpulock_weigh_memory(uint64_t bytes, uint64_t capacity, const struct path *within,
			  uint32_t *weight);

/* Counts a holder. One slot seen twice counts once, at the greater weight. */
void gpulock_occupancy_add(struct occupancy *occupancy, struct step step);

/* A holder's weight plus one; 0 for a free slot. */
static inline uint32_t occupancy_at(const struct occupancy *occupancy, uint32_t slot)
{
	return slot < occupancy->extent ? occupancy->slots[slot] : 0;
}

/* Negative for exclusive use and plain sharing, which are no fraction. */
static inline int64_t weight_in_millionths(uint32_t weight)
{
	return weight && weight <= WEIGHT_WHOLE ? weight * INT64_C(1000000) / WEIGHT_WHOLE : -1;
}

static inline bool fill_admits(struct fill fill, uint32_t weight)
{
	/* An exclusive weight is more than the whole, so it fits only where there is nobody. */
	return !fill.holders || fill.weight + weight <= WEIGHT_WHOLE;
}

#endif
