// SPDX-License-Identifier: MIT
#include "format/share.h"

#include <string.h>

bool gpulock_key_is_valid(const char *key)
{
	return gpulock_text_is_name(gpulock_key_name(key));
}

const char *gpulock_key_name(const char *key)
{
	return key + (key[0] == KEY_NAMED);
}

bool gpulock_path_parse(const char **text, struct path *path)
{
	path->depth = 0;
	do {
		uint64_t slot, weight;

		if (path->depth == MAX_DEPTH ||
		    !gpulock_text_number(text, 10, MAX_HOLDERS - 1, &slot) ||
		    !gpulock_text_skip(text, '=') ||
		    !gpulock_text_number(text, 10, WEIGHT_EXCLUSIVE, &weight))
			return false;
		path->steps[path->depth++] = (struct step){ (uint32_t)slot, (uint32_t)weight };
	} while (gpulock_text_skip(text, '/'));
	return true;
}

void gpulock_path_format(const struct path *path, char text[PATH_TEXT_SIZE])
{
	text[0] = '\0';
	for (unsigned int i = 0; i < path->depth; i++)
		gpulock_text_append(text, PATH_TEXT_SIZE, "%s%u=%u", i ? "/" : "",
				    path->steps[i].slot, path->steps[i].weight);
}

const struct step *gpulock_path_step_in(const struct path *path, const struct path *within)
{
	if (path->depth <= within->depth)
		return NULL;
	for (unsigned int i = 0; i < within->depth; i++)
		if (path->steps[i].slot != within->steps[i].slot)
			return NULL;
	return &path->steps[within->depth];
}

bool gpulock_weigh_memory(uint64_t bytes, uint64_t capacity, const struct path *within,
			  uint32_t *weight)
{
	double room = (double)capacity;

	for (unsigned int i = 0; i < within->depth; i++) {
		uint32_t part = within->steps[i].weight;

		/* The ancestor's weight was rounded down; 4G and 4G must still fit in its 8G. */
		if (part && part < WEIGHT_WHOLE)
			room = room * (part + 1) / WEIGHT_WHOLE;
	}
	if ((double)bytes > room)
		return false;
	*weight = (uint32_t)((double)bytes * WEIGHT_WHOLE / room);
	*weight = MAX(*weight, 1);
	return true;
}

void gpulock_occupancy_add(struct occupancy *occupancy, struct step step)
{
	uint32_t *slot = &occupancy->slots[step.slot];

	while (occupancy->extent <= step.slot)
		occupancy->slots[occupancy->extent++] = 0;
	if (!*slot) {
		occupancy->fill.holders++;
		*slot = 1;
	}
	if (step.weight + 1 > *slot) {
		occupancy->fill.weight += step.weight + 1 - *slot;
		*slot = step.weight + 1;
	}
}
