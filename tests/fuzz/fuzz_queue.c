// SPDX-License-Identifier: MIT
/*
 * The input is a whole directory, which is read and then planned. Its parts are separated by form
 * feeds: a record for each of the devices a and b, a ticket for each seat, and then the table.
 */
#include <fcntl.h>
#include <unistd.h>

#include "format/offsets.h"
#include "fuzz/fuzz.h"
#include "fuzz/scratch.h"
#include "lock/bytes.h"
#include "queue/build.h"
#include "queue/seat.h"
#include "store/settings.h"

#define DEVICES 2
#define SEATS 4
#define MOST_ROWS 8

static const char *const keys[DEVICES] = { "a", "b" };

/* A "|" stands for the padding of the record. The lock makes its owner look alive. */
static int lay_out_part(size_t index, const char *part, size_t length)
{
	const char *bar = memchr(part, '|', MIN(length, RECORD_SIZE));
	size_t head = bar ? (size_t)(bar - part) : MIN(length, RECORD_SIZE);
	size_t start = index < DEVICES ? HEADER_SIZE : 0;
	size_t tail = bar && index >= DEVICES ? MIN(length - head - 1, RECORD_SIZE) : 0;
	char raw[HEADER_SIZE + 2 * RECORD_SIZE];
	int fd;

	memset(raw, ' ', sizeof(raw));
	memcpy(raw + start, part, head);
	memcpy(raw + start + RECORD_SIZE, part + length - tail, tail);
	fd = index < DEVICES
		     ? scratch_write(FILE_LOCK, keys[index], 0, raw, start + RECORD_SIZE)
		     : scratch_write(FILE_TICKET, NULL, index - DEVICES, raw, RECORD_SIZE + tail);
	ensure(!gpulock_bytes_lock(fd, F_WRLCK, WHOLE_FILE));
	return fd;
}

static void lay_out(const char *text, size_t size, int fds[DEVICES + SEATS])
{
	static const char fair[] = "order=fair\n";
	const char *end = text + size;

	scratch_empty();
	for (size_t i = 0; i < DEVICES + SEATS; i++) {
		const char *feed = memchr(text, '\f', (size_t)(end - text));
		size_t length = (size_t)((feed ? feed : end) - text);

		fds[i] = length ? lay_out_part(i, text, length) : -1;
		text += length + !!feed;
	}
	close(scratch_write(FILE_TABLE, NULL, 0, text,
			    MIN((size_t)(end - text), MOST_ROWS * sizeof(struct row))));
	if (size & 1)
		close(scratch_write(FILE_POLICY, NULL, 0, fair, strlen(fair)));
	if (size & 2)
		close(scratch_write(FILE_DISABLED, "b", 0, "", 0));
}

static bool repeats_a_scope(const struct queue *queue, const struct waiter *waiter)
{
	for_each_want (one, queue, waiter)
		for_each_want (other, queue, waiter)
			if (one < other && one->scope == other->scope)
				return true;
	return false;
}

static void ensure_sound_plan(struct queue *queue)
{
	bool first = true;

	gpulock_plan(queue, NULL);
	gpulock_forecast(queue);
	for (size_t i = 0; i < queue->waiter_count; i++) {
		const struct waiter *waiter = &queue->waiters[i];

		ensure(!i || gpulock_compare_waiters(waiter - 1, waiter) < 0);
		ensure(waiter->start >= queue->now && waiter->needed <= waiter->want_count);
		ensure(!waiter->goes || waiter->verdict == VERDICT_STARTS);
		if (!is_starter(waiter))
			continue;
		/* Those who start never all wait for each other. */
		ensure(!stands_aside(waiter) &&
		       (waiter->goes || waiter->verdict == VERDICT_CLEARING || !first ||
			repeats_a_scope(queue, waiter)));
		first = false;
	}
	for_each_holder (holder, queue)
		ensure(!holder->yields_to || (holder->yields && !holder->yields_to->nice &&
					      holder->yields_to->verdict == VERDICT_CLEARING));
}

static void look_on(void)
{
	struct roster roster;

	ensure(!gpulock_roster_read_in(scratch_directory(), keys, DEVICES, &roster));
	ensure(roster.queue.waiter_count <= SEATS);
	ensure_sound_plan(&roster.queue);
	for (size_t i = 0; i < roster.queue.waiter_count; i++) {
		gpulock_plan(&roster.queue, NULL);
		gpulock_is_deadlocked(&roster.queue, &roster.queue.waiters[i]);
	}
	gpulock_roster_free(&roster);
}

/* No row makes a newcomer wait unless a live ticket with that number is behind it. */
static void ensure_real(int64_t place)
{
	ensure(place == NOBODY || place == LAST_PLACE ||
	       gpulock_ticket_state(scratch_directory(), place) > TICKET_MISSING);
}

static void arrive(bool whole)
{
	static struct ticket self = { .count = 1, .want_count = DEVICES, .duration = 60000 };
	const struct directory *dir = scratch_directory();
	struct candidate candidates[DEVICES];
	struct facts facts = { .needed = 1,
			       .duration = self.duration,
			       .for_devices = true,
			       .candidates = candidates,
			       .candidate_count = DEVICES,
			       .policy = gpulock_settings_policy(dir) };
	struct roster roster = { 0 };
	struct watch watch = { 0 };
	struct seat seat;
	uint32_t number;

	for (size_t i = 0; i < DEVICES; i++) {
		self.wants[i] =
			(struct wanted_key){ { *keys[i] }, 0, WEIGHT_WHOLE, gpulock_hash(keys[i]) };
		candidates[i] = (struct candidate){ .scope_id = self.wants[i].scope_id,
						    .weight = WEIGHT_WHOLE };
	}
	gpulock_seat_init(&seat, &facts, dir, NULL, &(struct record){ .uid = geteuid() });
	gpulock_seat_describe(&seat, 1, false, false);
	ensure(!gpulock_seat_next_number(&seat, &number) && number <= MAX_NUMBER);
	ensure(gpulock_seat_count_ahead(&seat, candidates) <= MOST_ROWS);
	ensure(!gpulock_seat_find_turn(&seat, NEVER, &watch));
	for_each_candidate (candidate, &facts)
		ensure_real(candidate->ahead);
	ensure(!gpulock_seat_gather(&seat, &self, NULL, 0, whole, &roster));
	ensure(gpulock_queue_find_waiter(&roster.queue, LAST_PLACE));
	ensure_sound_plan(&roster.queue);
	for (size_t i = 0; i < roster.queue.scope_count; i++) {
		const struct scope_notes *notes = &roster.queue.scopes[i].notes;

		ensure_real(notes->starter ? notes->starter->place : NOBODY);
		ensure_real(notes->kept_for ? notes->kept_for->place : NOBODY);
	}
	gpulock_roster_free(&roster);
	gpulock_watch_clear(&watch);
	gpulock_seat_free(&seat);
}

void fuzz(char *text, size_t size)
{
	int fds[DEVICES + SEATS];

	lay_out(text, size, fds);
	look_on();
	arrive(size & 4);
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		close(fds[i]);
}
