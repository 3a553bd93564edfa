/* SPDX-License-Identifier: MIT */
/*
 * Everyone who holds or waits, as plain data. In each struct, what follows the blank line is the
 * policy's to fill in. Times are milliseconds since 1970.
 */
#ifndef GPULOCK_POLICY_QUEUE_H
#define GPULOCK_POLICY_QUEUE_H

#include <stddef.h>

#include "format/policy.h"
#include "format/row.h"
#include "format/ticket.h"

#define NO_INDEX SIZE_MAX

/* A scope: a key, or the inside of a holder. */
struct scope_state {
	uint64_t id;
	char key[KEY_SIZE];
	unsigned int depth; /* how many holders it is within */
	bool is_device; /* and not a name, or the inside of a holder */
	bool disabled;
	bool wanted_elsewhere; /* a waiter in another lock directory is next for it */

	struct scope_notes {
		struct fill fill; /* with those who can start now, and without the next two */
		struct fill filler, leaving; /* those who would yield, and those who are to */
		int wanted; /* by how many of the waiters so far */
		const struct waiter *starter; /* the first of those who might take it */
		const struct waiter *blocked; /* the first who wants it and cannot start */
		const struct waiter *kept_for; /* the first such whom only backfill may pass */
		const struct waiter *bars_filler; /* one such that filler would not yield to */
		/* The future, from the last start that is planned in it. */
		int64_t last_start, last_end, wanted_until;
		struct fill planned;
		struct booking *bookings; /* by when they end */
		size_t reached_before;
	} notes;
};

enum stance {
	STANCE_STAYS,
	STANCE_WOULD_YIELD,
	STANCE_LEAVES, /* it is filler that is being ended, or is to be */
};

struct holder {
	size_t scope;
	size_t parent; /* the holder that it is nested in, or NO_INDEX */
	uint64_t inside; /* the id of the scope within it */
	uint32_t weight;
	pid_t pid, keeper; /* 0 once it has left, and only those nested in it remain */
	uint64_t pid_ns;
	uid_t uid;
	int64_t since;
	int64_t ends, gone; /* when its keeper sends TERM, and when KILL; or 0 */
	int64_t grace; /* from one to the other */
	int64_t uncharged; /* how much of its time is filler's */
	bool yields; /* it is filler, and its keeper is there to end it */
	bool independent; /* it is another thread of the asking process, and waits for nobody */

	enum stance stance;
	const struct waiter *yields_to; /* if it is this plan that has it leave */
	uint64_t worth; /* how much its job's leaving would help, while that is being weighed */
	bool stuck, reached;
};

/* What a waiter asks of one scope. */
struct want {
	uint32_t scope, weight;
	uint16_t bit; /* in its waiter's `cedes` */
};

enum verdict_kind {
	VERDICT_STARTS,
	VERDICT_CLEARING, /* it starts once filler has left */
	VERDICT_HELD, /* too few of its scopes have room */
	VERDICT_QUEUED, /* enough have, but they are kept for earlier waiters */
	VERDICT_OUTSIDERS,
	VERDICT_STOPPED,
	VERDICT_DISABLED, /* too many of its devices are */
};

struct waiter {
	int64_t place;
	size_t first_want;
	unsigned int listed; /* how many wants its ticket has */
	unsigned int count; /* how many of those it asks for */
	bool all, force; /* see struct ticket */
	size_t entry; /* an index into its roster */
	const struct ancestry *ancestry; /* NULL unless its ticket was read */
	uid_t uid;
	int64_t duration; /* its time limit and its time to end, or 0 */
	int64_t since; /* when it began to wait */
	int64_t front_since; /* when it first came to the front, or 0 */
	bool nice, stopped;
	bool passes; /* it may take what is kept for others: it is filler, or ends a deadlock */
	bool overdue; /* it says so: see gpulock_is_overdue() */
	uint16_t cedes; /* see struct row */
	bool held_up; /* it says that it cannot start although it fits, and cedes nothing */
	bool crowded; /* it says that it could start but for the memory that filler has */
	bool looking; /* it says that it is waiting for the driver */

	unsigned int want_count; /* the wants that it can use now, which come first */
	unsigned int needed; /* how many of those it needs; 0 while too few are left */
	struct rank {
		int64_t arrival;
		enum {
			BAND_PLAIN,
			BAND_OVERDUE,
			BAND_BY_USE,
			BAND_LAST
		} band;
		double use, own_use; /* the first may be borrowed from a smaller job */
	} rank;
	enum verdict_kind verdict;
	int64_t start; /* NEVER if that is not planned */
	int64_t promised; /* the same, before a limit is moved */
	bool keeps; /* only backfill may pass it */
	bool at_front; /* it cannot start, and its patience should be running */
	bool goes; /* it starts, and need not let another starter choose first */
	bool stuck, reached;
};

static inline bool stands_aside(const struct waiter *waiter)
{
	return waiter->stopped || !waiter->needed;
}

static inline bool is_filler(const struct waiter *waiter)
{
	return waiter->nice && waiter->passes;
}

/* After a plan: does it wait for nobody but other starters, and filler that is leaving? */
static inline bool is_starter(const struct waiter *waiter)
{
	return waiter->verdict <= VERDICT_CLEARING;
}

/* A user's ended jobs, in GPU-milliseconds, decayed to now. */
struct usage {
	uid_t uid;
	double use;

	double with_running;
};

struct booking {
	int64_t end;
	uint32_t weight;
	struct booking *next;
};

struct queue {
	int64_t now;
	struct policy policy;
	bool partial; /* a holder has no record, or a waiter's scope is unknown */
	struct scope_state *scopes;
	struct holder *holders; /* each after its parent */
	struct waiter *waiters; /* in the order of service */
	struct want *wants;
	struct usage *usages; /* one for each waiter's user, under the fair policy */
	size_t scope_count, holder_count, waiter_count, want_count, usage_count;
	struct booking *room; /* for each holder, and for each scope that each waiter needs */
};

#define for_each_want(each, queue, waiter)                                      \
	for (const struct want *(each) = (queue)->wants + (waiter)->first_want; \
	     (each) < (queue)->wants + (waiter)->first_want + (waiter)->want_count; (each)++)

#define for_each_holder(each, queue)                    \
	for (struct holder * (each) = (queue)->holders; \
	     (size_t)((each) - (queue)->holders) < (queue)->holder_count; (each)++)

/* order.c: who comes first. */

/* Does a request that has been the oldest waiter for so long go before all who came later? */
bool gpulock_is_overdue(const struct policy *policy, int64_t oldest_for);

/* The order of arrival, in which nice waiters come after all the others. Lower goes first. */
int64_t gpulock_arrival_order(bool nice, int64_t place);

/*
 * Is the waiter at `own_place` ahead of one that came before it? That happens to a waiter that drew
 * its number while the table was deleted, and it must then draw again.
 */
bool gpulock_has_overtaken(const struct row *own, int64_t own_place, const struct row *other,
			   int64_t other_place);

/*
 * How many keys a request needs, given which of its `listed` are disabled; 0 if it has to wait for
 * more to be enabled. Sets which it can use.
 */
unsigned int gpulock_needed(unsigned int count, bool all, bool force, size_t listed,
			    const bool *disabled, bool *usable);

/* Rank the waiters, then sort them with the comparison. */
void gpulock_rank(struct queue *queue);
int gpulock_compare_waiters(const void *first, const void *second);

/* yield.c: which filler gives way. The plan uses it, and leaves the answer in each `stance`. */

enum room {
	ROOM_NOW,
	ROOM_SOON,
	ROOM_IF_CLEARED,
	ROOM_NONE
};

/* Changes it, and keeps count in the holder's scope. */
void gpulock_set_stance(struct queue *queue, struct holder *holder, enum stance stance);
enum room gpulock_room_for(const struct queue *queue, const struct waiter *waiter,
			   const struct want *want);
/* Has enough filler leave for the waiter to fit on as many as it needs of the `open` wants. */
void gpulock_make_room(struct queue *queue, const struct waiter *waiter, const struct want **open,
		       size_t count);
/* After a plan, the filler that is to leave for a need that the plan cannot see, or NULL. */
const struct holder *gpulock_yielder_for_unseen(const struct queue *queue);

/* plan.c: who may start now, and when the others should. */

/* What the plan leaves open to one waiter. */
struct opening {
	const struct waiter *blocker; /* who has a better right to the scope, or NULL */
	int64_t window; /* the longest duration that would pass the blocker now, or 0 */
	bool has_room;
};

struct viewpoint {
	const struct waiter *self;
	bool impatient; /* those before it who could start have not, so they count as blocked */
	struct opening openings[MAX_KEYS]; /* one for each of its wants */
	int ahead; /* how many come before it, in the scope where those are most */
};

/* Gives every waiter its verdict. `viewpoint` may be NULL. */
void gpulock_plan(struct queue *queue, struct viewpoint *viewpoint);
/* After that, the longest duration with which its waiter would start now, or 0. */
int64_t gpulock_longest_duration(const struct viewpoint *viewpoint);
/* Also after that, sets each one's `start`: NEVER where it depends on a job with no limit. */
void gpulock_forecast(struct queue *queue);
/* The same, but such jobs are taken to end soon, as they are for backfill. */
void gpulock_forecast_hopefully(struct queue *queue);

/* extension.c */

/* A holder that has a limit, and asks for more time. */
struct extension {
	pid_t keeper;
	uint64_t pid_ns;
	int64_t queued, more;
};

/* A waiter that it passed and would now delay, or NULL. With one, `more` becomes what would not. */
const struct waiter *gpulock_extension_judge(struct queue *queue, struct extension *job);

/* deadlock.c */

/* Is the waiter with that ancestry part of the holder's job? `unseen` if there is no telling. */
bool gpulock_is_part_of(const struct ancestry *ancestry, const struct holder *holder, bool unseen);

/*
 * Would `self` wait for ever, in a circle that leads back through something that it holds? True as
 * well where the queue shows too little to rule that out. It needs the plan, and spoils it.
 */
bool gpulock_is_deadlocked(struct queue *queue, struct waiter *self);

#endif
