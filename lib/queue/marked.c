// SPDX-License-Identifier: MIT
#include "queue/marked.h"

#include <errno.h>

#define COUNTED 100
#define PASSED_REGARDLESS 64

/*
 * A waiter with the highest number among those from place `from` up to `to`: 1, 0 or an error.
 * Each question costs the kernel a walk over every mark, so ask few: the number just below a
 * waiter's own, then in growing strides from the first answer, then by halves.
 */
static int find_last(struct mark_queue queue, int64_t from, int64_t to, int64_t *last)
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

int gpulock_marked_raise(struct mark_queue queue, uint32_t *number)
{
	int64_t last;
	int ret = find_last(queue, PLACE(*number, 0), LAST_PLACE, &last);

	if (ret > 0)
		*number = NUMBER_OF(last) + 1;
	return MIN(ret, 0);
}

int gpulock_marked_first(struct mark_queue queue, int64_t from, int64_t *first)
{
	int ret = gpulock_mark_find_waiter(queue, from, LAST_PLACE, first);

	if (ret <= 0)
		return ret;
	while ((ret = gpulock_mark_find_waiter(queue, from, *first, first)) > 0)
		continue;
	return ret ? ret : 1;
}

/* Release 1.0.0 keeps its marks while it waits for a disabled device, which stalls its own kind. */
static bool is_stalled_before(struct mark_queue queue, int64_t place)
{
	struct ticket text;
	int64_t first;
	bool fresh;

	if (gpulock_marked_first(queue, 0, &first) <= 0 || first >= place ||
	    gpulock_ticket_read(queue.dir, SEAT_OF(first), &text, &fresh) <= 0)
		return false;
	gpulock_ticket_drop_disabled(queue.dir, &text);
	return fresh && !text.want_count;
}

/* 1 if we defer to the waiter at `place`, 0 if not, or an error. */
static int counts(const struct seat_files *ticket, struct mark_queue queue, int64_t place)
{
	struct ticket text;
	bool fresh, wants = false;
	int ret = gpulock_ticket_state(queue.dir, place, false);

	if (ret < 0 || !gpulock_ticket_defers(ticket, ret))
		return MIN(ret, 0);
	ret = gpulock_ticket_read(queue.dir, SEAT_OF(place), &text, &fresh);
	if (ret <= 0)
		return ret ? ret : 1;
	gpulock_ticket_drop_disabled(queue.dir, &text);
	for (const struct wanted_key *want = text.wants; want < text.wants + text.want_count;
	     want++)
		wants |= want->depth ||
			 gpulock_mark_queue(queue.dir, want->scope_id).start == queue.start;
	return wants && !(text.duration < 0 && is_stalled_before(queue, place));
}

/* The nearest earlier waiter that we defer to, or any if we have no place: 1, 0 or an error. */
static int find_ahead(const struct seat_files *ticket, struct mark_queue queue, int64_t to,
		      int64_t deadline, int64_t *ahead)
{
	int ret = to < LAST_PLACE ? find_last(queue, 0, to, ahead)
				  : gpulock_mark_find_waiter(queue, 0, to, ahead);

	/* Bounded, in case what looks like a queue is another program's lock on the directory. */
	for (int passed = 0; ret > 0 && passed < 2 * MAX_WAITERS; passed++) {
		/* Passing thousands of stopped waiters must not outlast the timeout. */
		if (passed >= PASSED_REGARDLESS && gpulock_clock_now() >= deadline)
			return 1;
		ret = counts(ticket, queue, *ahead);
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

int gpulock_marked_check_turn(const struct seat_files *ticket, struct mark_queue queue, int64_t to,
			      int64_t deadline, struct watch *watch, int64_t *ahead)
{
	int ret = find_ahead(ticket, queue, to, deadline, ahead);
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

/* Counts the numbers in use. Counting places would take twice the questions, to find ancestry. */
static int count_numbers(struct mark_queue queue, uint32_t from, uint32_t to, int *budget)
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

int gpulock_marked_count(struct mark_queue queue, int64_t to)
{
	int budget = COUNTED;
	int64_t last;

	if (find_last(queue, 0, to, &last) <= 0)
		return 0;
	return count_numbers(queue, 0, NUMBER_OF(last) + 1, &budget);
}
