// SPDX-License-Identifier: MIT
/*
 * Who may start now. Waiters are taken in the order of service. One that fits, on pools that are
 * kept for nobody, starts. One that does not is given a start in the future, and its pools are kept
 * for it: only a job that is sure to be gone by then may pass, which is backfill.
 */
#include "policy/lineup.h"

/* Under the arrival policy, how much longer a job with no limit is taken to last. */
#define UNLIMITED_MS (INT64_C(10) * 60 * 1000)
/* It takes a moment to kill a job whose time is up. */
#define DYING_MS 3000

struct planner {
	struct lineup *lineup;
	int64_t horizon; /* when jobs with no limit are taken to end */
	struct tenancy *room;
};

static void add_tenancy(struct planner *planner, struct pool_notes *pool, uint32_t weight,
			int64_t end)
{
	struct tenancy **link = &pool->tenancies;

	while (*link && (*link)->end < end)
		link = &(*link)->next;
	*planner->room = (struct tenancy){ end, weight, *link };
	*link = planner->room++;
	pool->planned.holders++;
	pool->planned.weight += weight;
	pool->last_end = MAX(pool->last_end, end);
}

static void remove_from(struct fill *fill, const struct tenancy *tenancy)
{
	fill->holders--;
	fill->weight -= tenancy->weight;
}

/* When there will be room for `weight`, after all that is planned so far has started. */
static int64_t free_at(const struct pool_notes *pool, uint32_t weight)
{
	struct fill fill = pool->planned;
	int64_t time = pool->last_start;

	if (weight == WEIGHT_EXCLUSIVE)
		return MAX(time, pool->last_end);
	for (const struct tenancy *first = pool->tenancies; first && !fill_admits(fill, weight);
	     first = first->next) {
		time = MAX(time, first->end);
		remove_from(&fill, first);
	}
	return time;
}

/*
 * Jobs with no limit all end at the horizon, even one after another. Any of them may really end at
 * once, so this is what bounds the delay that backfill can cause.
 */
static int64_t end_of(const struct planner *planner, const struct waiter *waiter)
{
	if (!waiter->span || waiter->start == NEVER)
		return MAX(waiter->start, planner->horizon);
	return waiter->start + waiter->span;
}

/* It starts only where nobody before it waits, whatever the policy allows. */
static bool never_passes(const struct waiter *waiter)
{
	return waiter->nice || waiter->by_marks;
}

/* Gives a waiter the pools that will be free first. */
static void schedule(struct planner *planner, struct waiter *waiter)
{
	struct lineup *lineup = planner->lineup;
	struct {
		int64_t time;
		const struct ask *ask;
	} soonest[MAX_KEYS];
	size_t count = 0, at;

	for_each_ask (ask, lineup, waiter) {
		const struct pool_notes *pool = &lineup->pools[ask->pool].notes;
		int64_t time = free_at(pool, ask->weight);

		if (never_passes(waiter))
			time = MAX(time, pool->wanted_until);
		for (at = count++; at && soonest[at - 1].time > time; at--)
			soonest[at] = soonest[at - 1];
		soonest[at].time = time;
		soonest[at].ask = ask;
	}
	count = MIN(count, waiter->needed);
	waiter->start = waiter->verdict == VERDICT_OUTSIDERS ? planner->horizon : lineup->now;
	for (size_t i = 0; i < count; i++)
		waiter->start = MAX(waiter->start, soonest[i].time);
	for (size_t i = 0; i < count; i++) {
		struct pool_notes *pool = &lineup->pools[soonest[i].ask->pool].notes;

		pool->last_start = waiter->start;
		for (; pool->tenancies && pool->tenancies->end <= waiter->start;
		     pool->tenancies = pool->tenancies->next)
			remove_from(&pool->planned, pool->tenancies);
		add_tenancy(planner, pool, soonest[i].ask->weight, end_of(planner, waiter));
	}
	/* Until it has started, those that it will not take are kept for it too. */
	for_each_ask (ask, lineup, waiter) {
		struct pool_notes *pool = &lineup->pools[ask->pool].notes;

		pool->wanted_until = MAX(pool->wanted_until, waiter->start);
		if (waiter->keeps)
			pool->last_start = MAX(pool->last_start, waiter->start);
	}
}

static struct opening opening_in(const struct lineup *lineup, const struct pool_notes *pool,
				 const struct waiter *waiter)
{
	int64_t window;

	if (never_passes(waiter))
		return (struct opening){ .blocker = pool->blocked };
	if (!pool->kept_for)
		return (struct opening){ .blocker = NULL };
	window = pool->kept_for->start - lineup->now;
	return (struct opening){ .blocker = waiter->span && waiter->span <= window ? NULL
										   : pool->kept_for,
				 .window = window };
}

static bool is_open(const struct lineup *lineup, const struct ask *ask, const struct waiter *waiter)
{
	const struct pool_notes *pool = &lineup->pools[ask->pool].notes;

	return fill_admits(pool->fill, ask->weight) && !opening_in(lineup, pool, waiter).blocker;
}

static enum verdict_kind judge(const struct lineup *lineup, const struct waiter *waiter,
			       bool held_up)
{
	unsigned int with_room = 0, open = 0;

	if (stands_aside(waiter))
		return waiter->stopped ? VERDICT_STOPPED : VERDICT_DISABLED;
	for_each_ask (ask, lineup, waiter) {
		with_room += fill_admits(lineup->pools[ask->pool].notes.fill, ask->weight);
		open += is_open(lineup, ask, waiter);
	}
	if (open >= waiter->needed)
		return held_up ? VERDICT_OUTSIDERS : VERDICT_STARTS;
	return with_room < waiter->needed ? VERDICT_HELD : VERDICT_QUEUED;
}

/* It will choose for itself, so later starters wait until it has, on every pool that it might. */
static void start(struct planner *planner, struct waiter *waiter)
{
	struct lineup *lineup = planner->lineup;
	unsigned int taken = 0, unopposed = 0;

	waiter->start = lineup->now;
	for_each_ask (ask, lineup, waiter) {
		struct pool_notes *pool = &lineup->pools[ask->pool].notes;

		pool->wanted++;
		if (!is_open(lineup, ask, waiter))
			continue;
		unopposed += !pool->starter;
		if (!pool->starter)
			pool->starter = waiter;
		if (taken++ >= waiter->needed)
			continue;
		pool->fill.holders++;
		pool->fill.weight += ask->weight;
		/* Backfill is gone before anything that is planned here begins. */
		if (!pool->kept_for)
			add_tenancy(planner, pool, ask->weight, end_of(planner, waiter));
	}
	waiter->goes = unopposed >= waiter->needed;
}

/* Only the first to be kept a pool bounds backfill in it, so the plan ends when all have one. */
static void block(struct planner *planner, struct waiter *waiter, size_t *unkept)
{
	struct lineup *lineup = planner->lineup;

	if (waiter->keeps && *unkept)
		schedule(planner, waiter);
	for_each_ask (ask, lineup, waiter) {
		struct pool_notes *pool = &lineup->pools[ask->pool].notes;

		pool->wanted++;
		waiter->at_front |= !pool->blocked;
		if (!pool->blocked)
			pool->blocked = waiter;
		if (!waiter->keeps) {
			pool->wanted_until = MAX(pool->wanted_until, planner->horizon);
		} else if (!pool->kept_for) {
			pool->kept_for = waiter;
			--*unkept;
		}
	}
}

/* One that should be long gone has a keeper that is stopped, so its limit means nothing. */
static struct planner begin(struct lineup *lineup, int64_t horizon)
{
	struct planner planner = { lineup, horizon, lineup->room };

	for (size_t i = 0; i < lineup->pool_count; i++) {
		struct pool_notes *pool = &lineup->pools[i].notes;

		pool->last_start = pool->last_end = pool->wanted_until = lineup->now;
		pool->planned = (struct fill){ 0 };
		pool->tenancies = NULL;
	}
	for (size_t i = 0; i < lineup->holder_count; i++) {
		const struct holder *holder = &lineup->holders[i];

		add_tenancy(&planner, &lineup->pools[holder->pool].notes, holder->weight,
			    holder->gone && holder->gone + DYING_MS > lineup->now
				    ? MAX(holder->gone, lineup->now)
				    : horizon);
	}
	return planner;
}

static void look_around(const struct lineup *lineup, struct viewpoint *viewpoint)
{
	struct opening *opening = viewpoint->openings;

	for_each_ask (ask, lineup, viewpoint->self) {
		const struct pool_notes *pool = &lineup->pools[ask->pool].notes;

		*opening = pool->starter ? (struct opening){ .blocker = pool->starter }
					 : opening_in(lineup, pool, viewpoint->self);
		opening++->has_room = fill_admits(pool->fill, ask->weight);
		viewpoint->ahead = MAX(viewpoint->ahead, pool->wanted);
	}
}

void gpulock_plan(struct lineup *lineup, struct viewpoint *viewpoint)
{
	const struct policy *policy = &lineup->policy;
	bool impatient = viewpoint && viewpoint->impatient;
	size_t unkept = lineup->pool_count;
	struct planner planner;

	for (size_t i = 0; i < lineup->pool_count; i++)
		lineup->pools[i].notes = (struct pool_notes){ 0 };
	planner = begin(lineup, lineup->now + (policy->fair ? policy->patience : UNLIMITED_MS));
	for (size_t i = 0; i < lineup->pool_count; i++)
		lineup->pools[i].notes.fill = lineup->pools[i].notes.planned;
	for (size_t i = 0; i < lineup->waiter_count; i++) {
		struct waiter *waiter = &lineup->waiters[i];
		bool is_self = viewpoint && waiter == viewpoint->self;

		if (is_self)
			look_around(lineup, viewpoint);
		impatient &= !is_self;
		waiter->verdict =
			judge(lineup, waiter, waiter->held_up || (impatient && !waiter->looking));
		/* Of two who each think that the other is first, the one that came first goes. */
		if (impatient && waiter->verdict == VERDICT_OUTSIDERS && !waiter->held_up &&
		    waiter->place > viewpoint->self->place)
			waiter->keeps = false;
		waiter->start = NEVER;
		waiter->at_front = waiter->goes = false;
		if (waiter->verdict == VERDICT_STARTS)
			start(&planner, waiter);
		else if (!stands_aside(waiter))
			block(&planner, waiter, &unkept);
	}
}

int64_t gpulock_longest_span(const struct viewpoint *viewpoint)
{
	const struct opening *openings = viewpoint->openings,
			     *end = openings + viewpoint->self->ask_count;
	int64_t longest = 0;

	for (const struct opening *tried = openings; tried < end; tried++) {
		unsigned int open = 0;

		for (const struct opening *other = openings; other < end; other++)
			open += other->has_room && ((!other->blocker && !other->window) ||
						    other->window >= tried->window);
		if (open >= viewpoint->self->needed)
			longest = MAX(longest, tried->window);
	}
	return longest;
}

void gpulock_forecast(struct lineup *lineup)
{
	struct planner planner = begin(lineup, NEVER);

	/* Those who start now do so whatever is planned, so they come first. */
	for (size_t i = 0; i < lineup->waiter_count; i++)
		if (lineup->waiters[i].verdict == VERDICT_STARTS)
			schedule(&planner, &lineup->waiters[i]);
	for (size_t i = 0; i < lineup->waiter_count; i++) {
		struct waiter *waiter = &lineup->waiters[i];

		if (waiter->verdict != VERDICT_STARTS && !stands_aside(waiter))
			schedule(&planner, waiter);
	}
}
