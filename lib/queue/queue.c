// SPDX-License-Identifier: MIT
#include "queue/queue.h"

#include <errno.h>

#define COUNTED 100
#define PASSED_REGARDLESS 64

int64_t gpulock_queue_place(const struct ticket *ticket)
{
	return MIN(PLACE(ticket->number, ticket->seat), LAST_PLACE);
}

/*
 * A waiter with the highest number among those from place `from` up to `to`: 1, 0 or an error.
 * Each question costs the kernel a walk over every mark, so ask few: the number just below a
 * waiter's own, then in growing strides from the first answer, then by halves.
 */
static int find_last(struct queue queue, int64_t from, int64_t to, int64_t *last)
{
	int ret = gpulock_mark_find_waiter(queue, from, to, last);

	if (ret <= 0)
		return ret;
	for (int64_t stride = 0; NUMBER_OF(*last) + 1 < NUMBER_OF(to); stride = 2 * stride + 1) {
		uint32_t low = NUMBER_OF(*last) + 1, high = NUMBER_OF(to);
		int64_t guess =
			!stride && to < LAST_PLACE ? high - 1 : low + MIN(stride, (high - low) / 2);

		ret = gpulock_mark_find_waiter(queue, PLACE(guess, 0), to, last);
		if (ret < 0)
			return ret;
		if (!ret)
			to = PLACE(guess, 0);
	}
	return 1;
}

static int draw_number(struct ticket *ticket, const struct ticket_text *text)
{
	ticket->number = 0;
	for (size_t i = 0; i < text->want_count; i++) {
		struct queue queue = gpulock_mark_queue(ticket->file.dir, text->wants[i].scope);
		int64_t last;
		int ret = find_last(queue, PLACE(ticket->number, 0), LAST_PLACE, &last);

		if (ret < 0)
			return ret;
		if (ret)
			ticket->number = NUMBER_OF(last) + 1;
	}
	return ticket->number < MAX_NUMBER ? 0 : -EAGAIN;
}

static void leave(struct ticket *ticket, bool tidy)
{
	/* Should this fail, the marks count for nothing once the ticket is gone or silent. */
	if (ticket->file.fd >= 0)
		gpulock_mark_clear_waiter(ticket->file.dir);
	gpulock_ticket_leave(ticket, tidy);
}

void gpulock_queue_quit(struct ticket *ticket)
{
	leave(ticket, true);
	ticket->number = MAX_NUMBER;
}

int gpulock_queue_finish(struct ticket *ticket)
{
	int seat = ticket->file.fd >= 0 ? (int)ticket->seat : -1;

	leave(ticket, false);
	return seat;
}

int gpulock_queue_join(struct ticket *ticket, const struct directory *dir, struct ticket_text *text)
{
	int ret;

	leave(ticket, true);
	ret = gpulock_ticket_seat(ticket, dir);
	if (!ret && ticket->number == MAX_NUMBER)
		ret = draw_number(ticket, text);
	text->number = ticket->number;
	if (!ret)
		ret = gpulock_ticket_write(ticket, text);
	for (size_t i = 0; !ret && i < text->want_count; i++)
		ret = gpulock_mark_waiter(gpulock_mark_queue(dir, text->wants[i].scope),
					  gpulock_queue_place(ticket));
	if (ret)
		gpulock_queue_quit(ticket);
	return ret;
}

int gpulock_queue_defers_to(const struct ticket *ticket, const struct directory *dir, int64_t place)
{
	int state = gpulock_ticket_state(dir, place);

	if (state == TICKET_SILENT)
		return gpulock_clock_now() < ticket->lenient_until;
	return state < 0 ? state : state == TICKET_FRESH;
}

/* The nearest earlier waiter that we defer to, or any if we have no place: 1, 0 or an error. */
static int find_ahead(const struct ticket *ticket, struct queue queue, int64_t deadline,
		      int64_t *ahead)
{
	int64_t to = gpulock_queue_place(ticket);
	int ret = to < LAST_PLACE ? find_last(queue, 0, to, ahead)
				  : gpulock_mark_find_waiter(queue, 0, to, ahead);

	/* Bounded, in case what looks like a queue is another program's lock on the directory. */
	for (int passed = 0; ret > 0 && passed < 2 * MAX_WAITERS; passed++) {
		/* Passing thousands of stopped waiters must not outlast the timeout. */
		if (passed >= PASSED_REGARDLESS && gpulock_clock_now() >= deadline)
			return 1;
		ret = gpulock_queue_defers_to(ticket, queue.dir, *ahead);
		if (ret)
			return ret;
		/* Two can draw one number, so someone may lie between it and us. */
		ret = gpulock_mark_find_waiter(queue, *ahead + 1, to, ahead);
		if (!ret) {
			to = *ahead;
			ret = find_last(queue, 0, to, ahead);
		}
	}
	return MIN(ret, 0);
}

int gpulock_queue_check_turn(const struct ticket *ticket, struct queue queue, int64_t deadline,
			     struct watch *watch, int64_t *ahead)
{
	int ret = find_ahead(ticket, queue, deadline, ahead);
	struct file bell;

	if (ret <= 0)
		return ret;
	gpulock_file_init(&bell, queue.dir, FILE_SEAT_BELL, NULL, SEAT_OF(*ahead));
	gpulock_watch_bell(watch, &bell);
	/* If it left before we opened the bell, a later waiter may have its seat and bell now. */
	ret = gpulock_mark_find_waiter(queue, *ahead, *ahead + 1, ahead);
	if (ret < 0)
		return ret;
	watch->blind |= !ret;
	return -EBUSY;
}

/* Counts the numbers in use. Counting places would take twice the questions, to find ties. */
static int count_numbers(struct queue queue, uint32_t from, uint32_t to, int *budget)
{
	int64_t place;
	int count = 0;

	while (gpulock_mark_find_waiter(queue, PLACE(from, 0), PLACE(to, 0), &place) > 0) {
		if (--*budget < 0)
			return count + (int)(to - NUMBER_OF(place));
		count += 1 + count_numbers(queue, from, NUMBER_OF(place), budget);
		from = NUMBER_OF(place) + 1;
	}
	return count;
}

int gpulock_queue_ahead(const struct ticket *ticket, struct queue queue)
{
	int budget = COUNTED;
	int64_t last;

	if (find_last(queue, 0, gpulock_queue_place(ticket), &last) <= 0)
		return 0;
	return count_numbers(queue, 0, NUMBER_OF(last) + 1, &budget);
}
