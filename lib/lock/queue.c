// SPDX-License-Identifier: MIT
#include "lock/queue.h"

#include <errno.h>

#define COUNTED_EXACTLY 100
#define TIE_BREAKS 8

/*
 * The last waiter numbered from `least` and below `limit`: 1, 0 or an error. Each question costs
 * the kernel a walk over every mark, so ask few: the number just below, and then by halves.
 */
static int find_last(const struct directory *dir, int64_t queue, uint32_t least, uint32_t limit,
		     struct place *last)
{
	int ret = gpulock_mark_find_waiter(dir, queue, least, limit, last);

	if (ret <= 0)
		return ret;
	for (uint32_t from = limit - 1; last->number + 1 < limit;
	     from = (last->number + 1 + limit) / 2) {
		ret = gpulock_mark_find_waiter(dir, queue, from, limit, last);
		if (ret < 0)
			return ret;
		if (!ret)
			limit = from;
	}
	return 1;
}

static int draw_number(struct ticket *ticket, const struct claim *claims, size_t count)
{
	uint32_t number = 0;

	for (const struct claim *claim = claims; claim < claims + count; claim++) {
		const struct directory *dir = claim->file.dir;
		int64_t queue = gpulock_mark_queue(&claim->scope);
		struct place last;
		int ret = claim->too_small ? 0 : find_last(dir, queue, number, MAX_NUMBER, &last);

		if (ret < 0)
			return ret;
		if (ret)
			number = last.number + 1;
	}
	ticket->place.number = number;
	return number < MAX_NUMBER ? 0 : -EAGAIN;
}

/* Returns 1 if someone else has drawn the same number, 0, or an error. */
static int mark_places(const struct ticket *ticket, const struct claim *claims, size_t count)
{
	uint32_t number = ticket->place.number;
	int tied = 0;

	for (const struct claim *claim = claims; claim < claims + count; claim++) {
		int64_t queue = gpulock_mark_queue(&claim->scope);
		struct place other;
		int ret;

		if (claim->too_small)
			continue;
		ret = gpulock_mark_waiter(claim->file.dir, queue, ticket->place);
		if (!ret)
			ret = gpulock_mark_find_waiter(claim->file.dir, queue, number, number + 1,
						       &other);
		if (ret < 0)
			return ret;
		tied |= ret;
	}
	return tied;
}

static void leave(struct ticket *ticket)
{
	/* Should this fail, the marks count for nothing once the ticket is gone or stale. */
	if (ticket->file.fd >= 0)
		gpulock_mark_clear_waiter(ticket->file.dir);
	gpulock_ticket_leave(ticket);
}

int gpulock_queue_join(struct ticket *ticket, const struct record *record,
		       const struct claim *claims, size_t claim_count, size_t needed)
{
	bool returning = ticket->place.number < MAX_NUMBER;
	int ret;

	leave(ticket);
	ret = gpulock_ticket_seat(ticket, claims->file.dir);
	/* Two who arrive together draw again. A tie that remains only means that they race. */
	for (int draws = 1; !ret; draws++) {
		if (!returning)
			ret = draw_number(ticket, claims, claim_count);
		if (!ret)
			ret = gpulock_ticket_write(ticket, record, claims, claim_count, needed);
		if (!ret)
			ret = mark_places(ticket, claims, claim_count);
		if (ret < 0)
			break;
		if (!ret || returning || draws == TIE_BREAKS)
			return 0;
		ret = gpulock_mark_clear_waiter(claims->file.dir);
	}
	gpulock_queue_quit(ticket);
	return ret;
}

void gpulock_queue_quit(struct ticket *ticket)
{
	leave(ticket);
	ticket->place.number = MAX_NUMBER;
}

static int wait_behind(const struct directory *dir, int64_t queue, struct place ahead,
		       struct watch *watch)
{
	struct place still;
	struct file bell;
	int ret;

	gpulock_file_init(&bell, dir, FILE_SEAT_BELL, NULL, ahead.seat);
	gpulock_watch_bell(watch, &bell);
	/* Had it left before we opened the bell, that could be the bell of someone behind us. */
	ret = gpulock_mark_find_waiter(dir, queue, ahead.number, ahead.number + 1, &still);
	if (ret < 0)
		return ret;
	watch->blind |= !ret || still.seat != ahead.seat;
	return -EBUSY;
}

int gpulock_queue_check_turn(const struct ticket *ticket, const struct claim *claim,
			     struct watch *watch)
{
	const struct directory *dir = claim->file.dir;
	int64_t queue = gpulock_mark_queue(&claim->scope);
	struct place ahead = ticket->place;
	int ret;

	/* Bounded, in case what looks like a queue is some other program's lock on the directory.
	 */
	for (int passed = 0; passed < MAX_WAITERS; passed++) {
		ret = find_last(dir, queue, 0, ahead.number, &ahead);
		if (ret <= 0)
			return ret;
		ret = gpulock_ticket_is_fresh(dir, ahead);
		if (ret)
			return ret < 0 ? ret : wait_behind(dir, queue, ahead, watch);
	}
	return 0;
}

static int count_waiters(const struct directory *dir, int64_t queue, uint32_t from, uint32_t to,
			 int *budget)
{
	struct place place;
	int count = 0;

	while (gpulock_mark_find_waiter(dir, queue, from, to, &place) > 0) {
		if (--*budget < 0)
			return count + (int)(to - place.number);
		count += 1 + count_waiters(dir, queue, from, place.number, budget);
		from = place.number + 1;
	}
	return count;
}

int gpulock_queue_ahead(const struct ticket *ticket, const struct claim *claim)
{
	const struct directory *dir = claim->file.dir;
	int64_t queue = gpulock_mark_queue(&claim->scope);
	int budget = COUNTED_EXACTLY;
	struct place last;

	if (find_last(dir, queue, 0, ticket->place.number, &last) <= 0)
		return 0;
	return count_waiters(dir, queue, 0, last.number + 1, &budget);
}
