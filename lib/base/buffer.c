// SPDX-License-Identifier: MIT
#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* Lengthens the buffer, and returns where the new bytes go. */
static char *extend(struct buffer *buffer, size_t length)
{
	size_t needed = buffer->length + length + 1;

	if (!buffer->failed && needed > buffer->capacity) {
		char *data = realloc(buffer->data, 2 * needed);

		buffer->failed = !data;
		if (data) {
			buffer->data = data;
			buffer->capacity = 2 * needed;
		}
	}
	if (buffer->failed)
		return NULL;
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
	return buffer->data + buffer->length - length;
}

void gpulock_buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	char *room = extend(buffer, length);

	if (room)
		memcpy(room, bytes, length);
}

void gpulock_buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	char *room;
	int length;

	va_start(args, format);
	length = vsnprintf(NULL, 0, format, args);
	va_end(args);
	buffer->failed |= length < 0;
	room = extend(buffer, (size_t)length);
	if (!room)
		return;
	va_start(args, format);
	vsnprintf(room, (size_t)length + 1, format, args);
	va_end(args);
}

void gpulock_buffer_json(struct buffer *buffer, const char *text)
{
	char clean[4096];

	if (!text) {
		gpulock_buffer_printf(buffer, "null");
		return;
	}
	gpulock_text_clean(clean, sizeof(clean), text);
	gpulock_buffer_add(buffer, "\"", 1);
	for (text = clean; *text; text++) {
		if (*text == '"' || *text == '\\')
			gpulock_buffer_add(buffer, "\\", 1);
		gpulock_buffer_add(buffer, text, 1);
	}
	gpulock_buffer_add(buffer, "\"", 1);
}

int gpulock_array_append(void *array, size_t *count, const void *element, size_t size)
{
	char *elements;

	memcpy(&elements, array, sizeof(elements));
	/* The capacity is the next power of two, so it need not be stored. */
	if (!(*count & (*count - 1)))
		elements = realloc(elements, (*count ? 2 * *count : 1) * size);
	if (!elements)
		return failure_memory();
	memcpy(elements + (*count)++ * size, element, size);
	memcpy(array, &elements, sizeof(elements));
	return 0;
}
