/* SPDX-License-Identifier: MIT */
/* Asking the fake machine what a list of devices means. */
#ifndef TESTS_DEVICE_EXPECT_H
#define TESTS_DEVICE_EXPECT_H

#include <errno.h>
#include <stdio.h>

#include "device/vendor.h"
#include "gpulock.h"
#include "support/machine.h"

static struct inventory inventory;
static struct selection selection;

/* Reads the fake machine afresh. */
static inline int find(unsigned int needs)
{
	struct search search = { machine_root(), needs, NEVER, -1 };

	return gpulock_inventory_find(&search, &inventory);
}

/* The selected ids, with commas between them; or the error and the message. */
static inline const char *outcome(int error)
{
	static char text[16384];

	text[0] = '\0';
	if (error)
		snprintf(text, sizeof(text), "error %d: %s", -error, gpulock_message());
	for (size_t i = 0; !error && i < selection.count; i++)
		gpulock_text_append(text, sizeof(text), "%s%s", i ? "," : "",
				    inventory.devices[selection.indices[i]].id);
	return text;
}

static inline int choose(const char *list)
{
	int error = find(NEED_ORDINALS | NEED_VISIBILITY);

	return error ? error : gpulock_inventory_choose(&inventory, list, &selection);
}

/* The same by the whole path, which sees the fake machine only after machine_enter(). */
static inline int select_here(const char *list)
{
	return gpulock_inventory_select(&inventory, list, 0, NEVER, &selection);
}

/* The changes for a child of the last selection, with spaces between them. */
static inline const char *exported(bool by_uuid)
{
	static char text[16384];
	struct buffer changes = { 0 };

	gpulock_inventory_mask(&inventory, &selection, by_uuid, &changes);
	text[0] = '\0';
	for (size_t at = 0; at < changes.length; at += strlen(changes.data + at) + 1)
		gpulock_text_append(text, sizeof(text), "%s%s", at ? " " : "", changes.data + at);
	free(changes.data);
	return text;
}

static inline void set_mask(const char *mask)
{
	setenv("CUDA_VISIBLE_DEVICES", mask, 1);
}

#define assert_ids(call, ids) assert_string_equal(outcome(call), ids)
#define assert_refused(call, error, words)                 \
	do {                                               \
		assert_int_equal(call, -(error));          \
		assert_contains(gpulock_message(), words); \
	} while (0)

#endif
