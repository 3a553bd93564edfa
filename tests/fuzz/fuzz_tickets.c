// SPDX-License-Identifier: MIT
/* The input is a ticket, with a NUL in place of its record's padding; and it is a file name. */
#include "format/names.h"
#include "format/ticket.h"
#include "fuzz/fuzz.h"

static void ensure_rewritten_alike(const struct ticket *was)
{
	struct buffer raw = { 0 };
	struct ticket now;

	gpulock_ticket_format(was, &raw);
	ensure(gpulock_ticket_parse(raw.data, &now));
	ensure(was->number == now.number && was->count == now.count &&
	       was->duration == now.duration);
	ensure(was->nice == now.nice && was->all == now.all && was->force == now.force);
	ensure(was->want_count == now.want_count && was->ancestry.known == now.ancestry.known);
	free(raw.data);
}

static void read_ticket(const char *text, size_t size)
{
	size_t head = strnlen(text, RECORD_SIZE), skip = MIN(head + 1, size);
	char *raw = calloc(1, RECORD_SIZE + size - skip + 1);
	struct ticket ticket;

	ensure(raw);
	memset(raw, ' ', RECORD_SIZE);
	memcpy(raw, text, head);
	memcpy(raw + RECORD_SIZE, text + skip, size - skip);
	if (gpulock_ticket_parse(raw, &ticket)) {
		ensure_sound_record(&ticket.record);
		ensure(ticket.record.process.pid > 0 && ticket.number < MAX_NUMBER);
		ensure(ticket.count <= MAX_KEYS && ticket.want_count <= MAX_KEYS);
		ensure(ticket.ancestry.parent_count <= MAX_ANCESTORS &&
		       ticket.ancestry.within_count <= MAX_ANCESTORS);
		ensure(ticket.duration >= 0 && ticket.duration <= 2 * MAX_LIMIT_MS);
		ensure_rewritten_alike(&ticket);
		for (size_t i = 0; i < ticket.want_count; i++) {
			const struct wanted_key *want = &ticket.wants[i];

			ensure_sound_key(want->key);
			ensure(strstr(raw + RECORD_SIZE, want->key));
			ensure(want->depth < MAX_DEPTH && want->weight <= WEIGHT_EXCLUSIVE);
		}
	}
	free(raw);
}

/* `reap` removes what this accepts. */
static void read_name(const char *name)
{
	char key[KEY_SIZE], again[FILE_NAME_SIZE];
	enum file_kind kind;
	uint32_t number;

	if (!gpulock_name_parse(name, &kind, key, &number))
		return;
	gpulock_name_format(again, kind, key, number);
	ensure(!strcmp(name, again) && !strchr(name, '/'));
	if (kind == FILE_TICKET || kind == FILE_SEAT_BELL) {
		ensure(!key[0] && number < MAX_WAITERS);
	} else {
		ensure_sound_key(key);
		ensure(kind == FILE_SPARE || number < MAX_HOLDERS);
	}
}

/* However a key is spelt, its files are never taken for another's. */
static void name_files(const char *key, uint32_t slot)
{
	static const enum file_kind kinds[] = { FILE_LOCK, FILE_SLOT_BELL, FILE_SPARE };

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		char name[FILE_NAME_SIZE], found_key[KEY_SIZE];
		enum file_kind kind = kinds[i], found_kind;
		uint32_t found_slot;

		gpulock_name_format(name, kind, key, slot);
		ensure(gpulock_name_parse(name, &found_kind, found_key, &found_slot));
		ensure(found_kind == kind && !strcmp(found_key, key));
		ensure(kind == FILE_LOCK || found_slot == slot);
	}
}

void fuzz(char *text, size_t size)
{
	read_ticket(text, size);
	read_name(text);
	if (gpulock_key_is_valid(text))
		name_files(text, size % MAX_HOLDERS);
}
