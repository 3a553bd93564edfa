// SPDX-License-Identifier: MIT
/* The input is a token's note of the outer masks, after its digest; and it is such a mask. */
#include "format/outer.h"
#include "fuzz/fuzz.h"

void fuzz(char *text, size_t size)
{
	const struct masks unset = { 0 }, given = { .values = { text, NULL, "" } };
	struct buffer note = { 0 };
	char room[MAX_NOTE_LENGTH];
	struct masks read;

	gpulock_buffer_printf(&note, "0%s", text);
	if (gpulock_outer_parse(note.data, &unset, &read, room))
		for (size_t i = 0; i < MASK_COUNT; i++)
			ensure(!read.values[i] || strlen(read.values[i]) <= size / 2);
	note.length = 0;
	gpulock_outer_format(&given, &unset, &note);
	if (note.length) {
		ensure(!strchr(note.data, ',') &&
		       !gpulock_outer_parse(note.data + 1, &given, &read, room));
		ensure(gpulock_outer_parse(note.data + 1, &unset, &read, room));
		ensure(!strcmp(read.values[0], text) && !read.values[1] && !*read.values[2]);
	}
	free(note.data);
}
