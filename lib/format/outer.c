// SPDX-License-Identifier: MIT
#include "format/outer.h"

#include <inttypes.h>
#include <string.h>

#include "format/offsets.h"

const char *const gpulock_mask_names[MASK_COUNT] = {
	"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",  "ROCR_VISIBLE_DEVICES",
	"HIP_VISIBLE_DEVICES",	"GPU_DEVICE_ORDINAL", "GPULOCK_IDS",
};

static uint64_t digest(const struct masks *masks)
{
	uint64_t sum = masks->directory;

	for (size_t i = 0; i < MASK_COUNT; i++)
		sum = 3 * sum + (masks->values[i] ? gpulock_hash(masks->values[i]) : 0);
	return sum;
}

void gpulock_outer_format(const struct masks *outer, const struct masks *inner,
			  struct buffer *token)
{
	size_t length = sizeof(":0123456789abcdef");

	for (size_t i = 0; i < MASK_COUNT; i++)
		length += 2 + (outer->values[i] ? 2 * strlen(outer->values[i]) : 0);
	if (length > MAX_NOTE_LENGTH)
		return;
	gpulock_buffer_printf(token, ":%016" PRIx64, digest(inner));
	for (size_t i = 0; i < MASK_COUNT; i++) {
		gpulock_buffer_printf(token, outer->values[i] ? ".=" : ".");
		for (const char *at = outer->values[i]; at && *at; at++)
			gpulock_buffer_printf(token, "%02x", (unsigned char)*at);
	}
}

static bool read_byte(const char **note, char *byte)
{
	char pair[3] = { (*note)[0], (char)((*note)[0] ? (*note)[1] : 0) };
	const char *at = pair;
	uint64_t value;

	if (!gpulock_text_number(&at, 16, UINT8_MAX, &value) || at != pair + 2 || !value)
		return false;
	*byte = (char)value;
	*note += 2;
	return true;
}

bool gpulock_outer_parse(const char *note, const struct masks *current, struct masks *outer,
			 char room[MAX_NOTE_LENGTH])
{
	uint64_t inner;

	if (strcspn(note, ":,") > MAX_NOTE_LENGTH ||
	    !gpulock_text_number(&note, 16, UINT64_MAX, &inner) || inner != digest(current))
		return false;
	for (size_t i = 0; i < MASK_COUNT; i++) {
		if (!gpulock_text_skip(&note, '.'))
			return false;
		outer->values[i] = NULL;
		if (!gpulock_text_skip(&note, '='))
			continue;
		outer->values[i] = room;
		while (read_byte(&note, room))
			room++;
		*room++ = '\0';
	}
	return strchr(":,", *note);
}
