/* SPDX-License-Identifier: MIT */
/*
 * One request's position in the order of arrival. It has the same number in the queue of every
 * scope that it could use, so no two waiters can each be ahead of the other. A fault here can cost
 * fairness, never safety.
 */
#ifndef GPULOCK_QUEUE_SEAT_H
#define GPULOCK_QUEUE_SEAT_H

#include "policy/facts.h"
#include "queue/leavings.h"
#include "queue/roster.h"
#include "queue/ticket.h"

/* Beyond so many waiters, each takes short cuts. */
#define SHORT_QUEUE 64

/* A set of the facts's candidates. */
struct candidate_set {
	uint64_t bits[MAX_KEYS / 64];
};

struct position {
	struct facts *facts;
	struct seat_files ticket;
	struct table table;
	struct row row; /* its own. Before it joins, all but the number is filled in */
	bool aside; /* it waits for a device to be enabled, and sets no marks */
	bool has_twin; /* as of the last scan; see struct leavings */
	bool has_row; /* without one it is known by its marks alone */
	/* Which candidates each kind of waiter wants too. */
	struct known_kind {
		uint32_t kind;
		struct candidate_set listed,
			cover; /* the second is what it can use while some are disabled */
	} * kinds;
	size_t kind_count, last_kind;
};

static inline bool is_queued(const struct position *position)
{
	return position->ticket.file.fd >= 0;
}

/* LAST_PLACE until it has a number. */
static inline int64_t place_of(const struct position *position)
{
	return MIN(PLACE(position->ticket.number, position->ticket.seat), LAST_PLACE);
}

/* Is it another waiter's row, for the same name or for devices? */
static inline bool is_rival(const struct position *position, const struct row *row, uint32_t seat)
{
	return row->family == position->row.family &&
	       !(is_queued(position) && seat == position->ticket.seat);
}

/* queue.c */

void gpulock_seat_init(struct position *position, struct facts *facts, const struct directory *dir);
/* Says what is asked for, `kind` being from kind_start(). It comes before each attempt. */
void gpulock_seat_describe(struct position *position, const struct demand *demand, uint32_t kind,
			   const char *name, const struct record *record);
/*
 * Joins last or, if it has a number, at that number with new files. -EAGAIN while the numbers are
 * used up, which lasts until those who have one are served, or while the disk is full.
 */
int gpulock_seat_join(struct position *position, struct ticket *text);
/* Sets its marks if it has none. Whoever is first must, to hold back release 1.0.0. */
int gpulock_seat_mark(struct position *position);
/* Tells others ROW_HELD_UP or ROW_LOOKING, or with 0 neither. */
void gpulock_seat_publish(struct position *position, unsigned int state);
/* Shows that it is not stopped. `thorough` checks its bell and row too. -EAGAIN: join again. */
int gpulock_seat_refresh(struct position *position, bool thorough);
/* Leaves and gives up the number. Harmless if it is not queued. */
void gpulock_seat_quit(struct position *position);
/* The same for good. The last to leave removes what the queue has left in the directory. */
void gpulock_seat_give_up(struct position *position);
/* The same for one that has won. */
struct leavings gpulock_seat_finish(struct position *position);
void gpulock_seat_free(struct position *position);

/* turn.c */

/* Fills in FACT_TURN for every candidate, and watches those who are ahead. */
int gpulock_seat_find_turn(struct position *position, int64_t deadline, struct watch *watch);
/* Gives a number above those of all who want any of the same. */
int gpulock_seat_next_number(struct position *position, uint32_t *number);
/* How many came earlier for a candidate. In a long queue, some who have left may count. */
int gpulock_seat_count_ahead(struct position *position, const struct candidate *candidate);
/* Reads the ticket behind a row: 1; 0 after blanking a row that has none; or an error. */
int gpulock_seat_read_kind(struct position *position, const struct row *row, uint32_t seat,
			   struct ticket *text);
/* Does the waiter at `place` count? 1, 0 or an error. It clears a dead one away. */
int gpulock_seat_verify(struct position *position, int64_t place);

/* gather.c */

/*
 * Fills an empty roster's queue from the table, for the facts's policy, with `self` in it. Holders
 * of `other_keys` are added, whose use counts too. Only waiters that the plan turns on are
 * verified. Unless `whole`, it is good for a decision but not for a count or a forecast.
 */
int gpulock_seat_gather(struct position *position, const struct ticket *self,
			const char *const *other_keys, size_t other_count, bool whole,
			struct roster *roster);

#endif
