// SPDX-License-Identifier: MIT
#include "device/entry.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define TAG_LENGTH 4 /* of "GPU-" and "MIG-" */

bool gpulock_entry_is_blank(const char *text)
{
	return !text || !text[strspn(text, SPACES)];
}

bool gpulock_entry_has_quotes(const char *text)
{
	return text && strpbrk(text, "\"'");
}

bool gpulock_entry_next_before(const char **list, const char *separators, char entry[ENTRY_SIZE])
{
	const char *start;
	size_t length;

	if (!*list)
		return false;
	start = *list + strspn(*list, SPACES);
	length = strcspn(start, separators);
	*list = start[length] ? start + length + 1 : NULL;
	if (length && gpulock_entry_is_blank(*list))
		*list = NULL;
	while (length && strchr(SPACES, start[length - 1]))
		length--;
	length = MIN(length, ENTRY_SIZE - 1);
	memcpy(entry, start, length);
	entry[length] = '\0';
	/* Mark an entry that was too long, so that its start cannot pass for an id. */
	if (length == ENTRY_SIZE - 1)
		memcpy(entry + length - strlen("..."), "...", sizeof("..."));
	return true;
}

bool gpulock_entry_next(const char **list, char entry[ENTRY_SIZE])
{
	return gpulock_entry_next_before(list, ",", entry);
}

int gpulock_entry_number(const char *entry)
{
	uint64_t number;

	if (!entry[0] || entry[strspn(entry, DIGITS)])
		return -1;
	return gpulock_text_number(&entry, 10, INT_MAX, &number) ? (int)number : INT_MAX;
}

/* Not tolower(), to which "I" is another letter in a Turkish locale. */
static char lower(char c)
{
	return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static bool starts_with(const char *text, const char *prefix)
{
	while (*prefix && lower(*prefix) == lower(*text))
		prefix++, text++;
	return !*prefix;
}

bool gpulock_entry_is_uuid(const char *entry)
{
	return starts_with(entry, "GPU-") || starts_with(entry, "MIG-");
}

void gpulock_id_normalise(char *id)
{
	if (!gpulock_entry_is_uuid(id))
		return;
	/* Drivers before R470 call an instance MIG-GPU-<card>/<gi>/<ci>: two tags, and slashes. */
	while (gpulock_entry_is_uuid(id))
		for (const char *tag = starts_with(id, "GPU-") ? "GPU-" : "MIG-"; *tag; tag++)
			*id++ = *tag;
	for (; *id; id++)
		*id = *id == '/' ? '.' : lower(*id);
}

bool gpulock_id_is_nvidia(const char *id)
{
	static const size_t groups[] = { 8, 4, 4, 4, 12 };

	if (!gpulock_entry_is_uuid(id))
		return false;
	id += TAG_LENGTH - 1;
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		if (!gpulock_text_skip(&id, '-') || strspn(id, "0123456789abcdef") != groups[i])
			return false;
		id += groups[i];
	}
	return !*id;
}

static bool has_old_mig_name(const struct device *device, const char *id)
{
	char name[ENTRY_SIZE];

	if (!device->parent[0])
		return false;
	snprintf(name, sizeof(name), "MIG-%s.%u.%u", device->parent, device->gpu_instance,
		 device->compute_instance);
	return !strcmp(name, id);
}

/* PyTorch prints a UUID without its tag, so the first group alone will do. */
static bool abbreviates(const char *entry, const char *id)
{
	if (!gpulock_entry_is_uuid(id))
		return false;
	if (gpulock_entry_is_uuid(entry))
		return starts_with(id, entry);
	return strlen(entry) >= 8 && starts_with(id + TAG_LENGTH, entry);
}

static int find_by_prefix(const struct inventory *inventory, const char *entry, bool *whole_card)
{
	const char *found = NULL;
	int position = -ENODEV;

	for (size_t i = 0; i < inventory->count; i++) {
		const struct device *device = &inventory->devices[i];
		const char *id = abbreviates(entry, device->parent) ? device->parent : device->id;

		if (!abbreviates(entry, id) || (found && !strcmp(found, id)))
			continue;
		if (found)
			return -ENOTUNIQ;
		found = id;
		position = (int)i;
		*whole_card = id == device->parent;
	}
	return position;
}

int gpulock_entry_find(const struct inventory *inventory, const char *entry, bool *whole_card)
{
	char id[ENTRY_SIZE];

	*whole_card = false;
	snprintf(id, sizeof(id), "%s", entry);
	gpulock_id_normalise(id);
	for (size_t i = 0; i < inventory->count; i++)
		if (!strcmp(inventory->devices[i].id, id) ||
		    has_old_mig_name(&inventory->devices[i], id))
			return (int)i;
	return find_by_prefix(inventory, id, whole_card);
}
