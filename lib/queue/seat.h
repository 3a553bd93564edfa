/* SPDX-License-Identifier: MIT */
/*
 * One request's own seat in the queue. It has one number for all that it could use, so no two
 * waiters can each be ahead of the other. A fault here can cost fairness, never safety.
 */
#ifndef GPULOCK_QUEUE_SEAT_H
#define GPULOCK_QUEUE_SEAT_H

#include <sys/param.h>

#include "policy/facts.h"
#include "queue/roster.h"
#include "queue/ticket.h"

#define SHORT_QUEUE 64 /* a longer one calls for short cuts */

/* A bit for each of the request's candidates. */
struct candidate_set {
	uint64_t bits[MAX_KEYS / 64];
};

struct seat {
	struct facts *facts;
	uint32_t index;
	struct file ticket, bell;
	struct table table;
	struct row row; /* its own; the number is MAX_NUMBER until it has drawn one */
	int64_t unsure_until; /* till then, rows that were deleted before it drew may come back */
	bool overdue; /* its row is to say so */
	bool has_overtaken; /* as of the last scan, so it must draw again */
	int64_t defers_until; /* till then, it takes nothing that an earlier waiter cedes */
	int64_t overlooked; /* a waiter that a gathered queue is to show as stopped, or NOBODY */
	int64_t lenient_until; /* after a suspend all tickets look silent: pass none till then */

	/* Which of our candidates each kind of waiter lists, and which of those it can use now. */
	struct known_kind {
		uint32_t kind;
		struct candidate_set listed, usable;
		uint8_t wants[MAX_KEYS]; /* where each of those is in its ticket */
	} * kinds;
	size_t kind_count;
	/* The kinds of those who list just what we do, by how many they ask for, less one. */
	uint32_t similar[MAX_KEYS];
	size_t similar_count; /* 0 until they are needed */
	bool weightless; /* it asks for a plain share of each candidate */
	bool all_enabled; /* every candidate is known to be */
};

static inline bool is_queued(const struct seat *seat)
{
	return seat->ticket.fd >= 0;
}

/* LAST_PLACE until it has a number. */
static inline int64_t place_of(const struct seat *seat)
{
	return MIN(PLACE(seat->row.number, seat->index), LAST_PLACE);
}

/* Is the row that the scan has just reached another waiter's, for the same name or for devices? */
static inline bool is_rival(const struct seat *seat, const struct row *row)
{
	return row->family == seat->row.family &&
	       !(is_queued(seat) && seat->table.seat == seat->index);
}

/* Does a waiter whose ticket is in that state keep its turn? */
static inline bool defers_to(const struct seat *seat, int state)
{
	return state == TICKET_FRESH ||
	       (state == TICKET_SILENT && gpulock_clock_now() < seat->lenient_until);
}

/* seat.c: joining and leaving. */

/* `name` is the key of a named lock, or NULL. `waiter` says who, and since when. */
void gpulock_seat_init(struct seat *seat, struct facts *facts, const struct directory *dir,
		       const char *name, const struct record *waiter);
void gpulock_seat_free(struct seat *seat);

/* Says what is asked for, as in a ticket. It comes before each attempt. */
void gpulock_seat_describe(struct seat *seat, unsigned int count, bool all, bool force);

/*
 * Joins last or, if it has a number, at that number with new files. -EAGAIN while the numbers are
 * used up, which lasts until those who have one are served, or while there is no room to write.
 */
int gpulock_seat_join(struct seat *seat, struct ticket *ticket);
/* Tells others these flags, and what it cedes. True if it cedes more than before. */
bool gpulock_seat_publish(struct seat *seat, unsigned int clear, unsigned int set);
/* Shows that it is not stopped, and restores its row if need be. -EAGAIN: join again. */
int gpulock_seat_refresh(struct seat *seat);
/* Leaves and gives up the number. Harmless if it is not queued. */
void gpulock_seat_quit(struct seat *seat);

/* turn.c: who is ahead. */

/* Fills in FACT_TURN for every candidate, and watches those who are ahead. */
int gpulock_seat_find_turn(struct seat *seat, int64_t deadline, struct watch *watch);
/* Gives a number above those of all who want any of the same. */
int gpulock_seat_next_number(struct seat *seat, uint32_t *number);
/* How many came earlier for a candidate. A killed waiter counts until the next has woken. */
int gpulock_seat_count_ahead(struct seat *seat, const struct candidate *candidate);

/* The count of a kind that differs from ours in nothing else, while none is disabled; else 0. */
unsigned int gpulock_seat_count_in(struct seat *seat, uint32_t kind);

/* As gpulock_ticket_read(), for the ticket behind a row. A row that has none is cleared. */
int gpulock_seat_read_kind(struct seat *seat, const struct row *row, uint32_t index,
			   struct ticket **ticket);
/* Does the waiter at `place` keep its turn? 1, 0 or an error. It clears a dead one away. */
int gpulock_seat_verify(struct seat *seat, int64_t place);

/* gather.c: the whole queue. */

/*
 * Fills an empty roster's queue from the table, with `self` in it unless that is NULL, and plans
 * it. Holders of `other_keys` are added, whose use counts too. Only waiters that the plan turns on
 * are verified. Unless `whole`, it is good for a decision but not for a count or a forecast.
 */
int gpulock_seat_gather(struct seat *seat, const struct ticket *self, const char *const *other_keys,
			size_t other_count, bool whole, struct roster *roster);

#endif
