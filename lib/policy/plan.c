// SPDX-License-Identifier: MIT
/*
 * Who may start now. Waiters are taken in the order of service. One that fits, on scopes that are
 * kept for nobody, starts. One that does not is given a start in the future, and its scopes are
 * kept for it: only a job that is sure to be gone by then may pass, which is backfill.
 *
 * To all but nice waiters, filler is as good as gone, so it changes nobody's turn.
 */
#include "policy/queue.h"

/* Under the arrival policy, how much longer a job with no limit is taken to last. */
#define UNLIMITED_MS (INT64_C(10) * 60 * 1000)
/* It takes a moment to kill a job whose time is up. */
#define DYING_MS 3000

struct planner {
	struct queue *queue;
	int64_t horizon; /* when jobs with no limit are taken to end */
	struct booking *room;
};

static void add_booking(struct planner *planner, struct scope_notes *scope, uint32_t weight,
			int64_t end)
{
	struct booking **link = &scope->bookings;

	while (*link && (*link)->end < end)
		link = &(*link)->next;
	*planner->room = (struct booking){ end, weight, *link };
	*link = planner->room++;
	scope->planned.holders++;
	scope->planned.weight += weight;
	scope->last_end = MAX(scope->last_end, end);
}

static void remove_from(struct fill *fill, const struct booking *booking)
{
	fill->holders--;
	fill->weight -= booking->weight;
}

/* When there will be room for `weight`, after all that is planned so far has started. */
static int64_t free_at(const struct scope_notes *scope, uint32_t weight)
{
	struct fill fill = scope->planned;
	int64_t time = scope->last_start;

	if (weight == WEIGHT_EXCLUSIVE)
		return MAX(time, scope->last_end);
	for (const struct booking *first = scope->bookings; first && !fill_admits(fill, weight);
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
	if (!waiter->duration || waiter->start == NEVER)
		return MAX(waiter->start, planner->horizon);
	return waiter->start + waiter->duration;
}

/* Gives a waiter the scopes that will be free first. */
static void schedule(struct planner *planner, struct waiter *waiter)
{
	struct queue *queue = planner->queue;
	struct {
		int64_t time;
		const struct want *want;
	} soonest[MAX_KEYS];
	size_t count = 0, at;

	for_each_want (want, queue, waiter) {
		const struct scope_notes *scope = &queue->scopes[want->scope].notes;
		int64_t time = free_at(scope, want->weight);

		if (waiter->nice && !is_starter(waiter))
			time = MAX(time, scope->wanted_until);
		for (at = count++; at && soonest[at - 1].time > time; at--)
			soonest[at] = soonest[at - 1];
		soonest[at].time = time;
		soonest[at].want = want;
	}
	count = MIN(count, waiter->needed);
	waiter->start = waiter->verdict == VERDICT_OUTSIDERS ? planner->horizon : queue->now;
	for (size_t i = 0; i < count; i++)
		waiter->start = MAX(waiter->start, soonest[i].time);
	for (size_t i = 0; i < count; i++) {
		struct scope_notes *scope = &queue->scopes[soonest[i].want->scope].notes;

		scope->last_start = waiter->start;
		for (; scope->bookings && scope->bookings->end <= waiter->start;
		     scope->bookings = scope->bookings->next)
			remove_from(&scope->planned, scope->bookings);
		add_booking(planner, scope, soonest[i].want->weight, end_of(planner, waiter));
	}
	/* Until it has started, those that it will not take are kept for it too. */
	for_each_want (want, queue, waiter) {
		struct scope_notes *scope = &queue->scopes[want->scope].notes;

		scope->wanted_until = MAX(scope->wanted_until, waiter->start);
		if (waiter->keeps)
			scope->last_start = MAX(scope->last_start, waiter->start);
	}
}

static struct opening opening_in(const struct queue *queue, const struct scope_notes *scope,
				 const struct waiter *waiter)
{
	int64_t window;

	if (waiter->passes)
		return (struct opening){ .blocker = waiter->nice ? scope->bars_filler : NULL };
	if (waiter->nice)
		return (struct opening){ .blocker = scope->blocked };
	if (!scope->kept_for)
		return (struct opening){ .blocker = NULL };
	window = scope->kept_for->start - queue->now;
	return (struct opening){ .blocker = waiter->duration && waiter->duration <= window
						    ? NULL
						    : scope->kept_for,
				 .window = window };
}

static bool is_open(const struct queue *queue, const struct want *want, const struct waiter *waiter)
{
	return gpulock_room_for(queue, waiter, want) != ROOM_NONE &&
	       !opening_in(queue, &queue->scopes[want->scope].notes, waiter).blocker;
}

static enum verdict_kind judge(const struct queue *queue, const struct waiter *waiter, bool held_up)
{
	unsigned int with_room = 0, open = 0, open_now = 0;

	if (waiter->stopped)
		return VERDICT_STOPPED;
	if (!waiter->needed)
		return waiter->cedes ? VERDICT_OUTSIDERS : VERDICT_DISABLED;
	for_each_want (want, queue, waiter) {
		enum room room = gpulock_room_for(queue, waiter, want);

		if (room == ROOM_NONE)
			continue;
		with_room++;
		if (opening_in(queue, &queue->scopes[want->scope].notes, waiter).blocker)
			continue;
		open++;
		open_now += room == ROOM_NOW;
	}
	if (open < waiter->needed)
		return with_room < waiter->needed ? VERDICT_HELD : VERDICT_QUEUED;
	if (held_up)
		return VERDICT_OUTSIDERS;
	return open_now < waiter->needed ? VERDICT_CLEARING : VERDICT_STARTS;
}

static void occupy(struct planner *planner, const struct waiter *waiter, const struct want *want)
{
	struct scope_notes *scope = &planner->queue->scopes[want->scope].notes;

	scope->fill.holders++;
	scope->fill.weight += want->weight;
	/* Backfill is gone before anything that is planned here begins. */
	if (!scope->kept_for)
		add_booking(planner, scope, want->weight, end_of(planner, waiter));
}

/* We cannot know which scopes it will take, so later starters wait for it on all that are open. */
static void start(struct planner *planner, struct waiter *waiter)
{
	struct queue *queue = planner->queue;
	const struct want *open[MAX_KEYS];
	enum room rooms[MAX_KEYS];
	unsigned int count = 0, taken = 0, unopposed = 0;

	waiter->start = queue->now;
	for_each_want (want, queue, waiter) {
		queue->scopes[want->scope].notes.wanted++;
		if (is_open(queue, want, waiter))
			open[count++] = want;
	}
	gpulock_make_room(queue, waiter, open, count);
	for (unsigned int i = 0; i < count; i++) {
		struct scope_notes *scope = &queue->scopes[open[i]->scope].notes;

		rooms[i] = gpulock_room_for(queue, waiter, open[i]);
		unopposed += !scope->starter && rooms[i] == ROOM_NOW;
		if (!scope->starter)
			scope->starter = waiter;
	}
	for (enum room room = ROOM_NOW; room <= ROOM_SOON; room++)
		for (unsigned int i = 0; i < count; i++)
			if (rooms[i] == room && taken++ < waiter->needed)
				occupy(planner, waiter, open[i]);
	waiter->goes = unopposed >= waiter->needed;
}

/* Backfill depends only on the first waiter that a scope is kept for: the rest get no start. */
static void block(struct planner *planner, struct waiter *waiter, size_t *unkept)
{
	struct queue *queue = planner->queue;

	if (waiter->keeps && *unkept)
		schedule(planner, waiter);
	for_each_want (want, queue, waiter) {
		struct scope_notes *scope = &queue->scopes[want->scope].notes;

		scope->wanted++;
		waiter->at_front |= !scope->blocked;
		/* Filler yields to neither of these, so it must not pass them. */
		if (waiter->held_up || (!scope->blocked && waiter->nice && !waiter->passes))
			scope->bars_filler = waiter;
		if (!scope->blocked)
			scope->blocked = waiter;
		if (!waiter->keeps) {
			scope->wanted_until = MAX(scope->wanted_until, planner->horizon);
		} else if (!scope->kept_for) {
			scope->kept_for = waiter;
			--*unkept;
		}
	}
}

/* A holder that is well past its limit has a stopped keeper, or cannot be killed. */
static bool has_overstayed(const struct queue *queue, const struct holder *holder)
{
	return holder->gone && holder->gone + DYING_MS <= queue->now;
}

static void begin_notes(struct queue *queue)
{
	for (size_t i = 0; i < queue->scope_count; i++)
		queue->scopes[i].notes = (struct scope_notes){ 0 };
	for_each_holder (holder, queue) {
		holder->stance = STANCE_STAYS;
		holder->yields_to = NULL;
		if (holder->yields && !has_overstayed(queue, holder))
			gpulock_set_stance(queue, holder,
					   holder->ends && holder->ends <= queue->now
						   ? STANCE_LEAVES
						   : STANCE_WOULD_YIELD);
	}
}

static struct planner begin(struct queue *queue, int64_t horizon)
{
	struct planner planner = { queue, horizon, queue->room };

	for (size_t i = 0; i < queue->scope_count; i++) {
		struct scope_notes *scope = &queue->scopes[i].notes;

		scope->last_start = scope->last_end = scope->wanted_until = queue->now;
		scope->planned = (struct fill){ 0 };
		scope->bookings = NULL;
	}
	for_each_holder (holder, queue) {
		struct scope_notes *scope = &queue->scopes[holder->scope].notes;
		int64_t end = holder->gone && !has_overstayed(queue, holder)
				      ? MAX(holder->gone, queue->now)
				      : horizon;

		/* Only nice waiters wait for filler. */
		if (holder->stance == STANCE_STAYS)
			add_booking(&planner, scope, holder->weight, end);
		else
			scope->wanted_until = MAX(scope->wanted_until, end);
	}
	return planner;
}

static void look_around(const struct queue *queue, struct viewpoint *viewpoint)
{
	struct opening *opening = viewpoint->openings;

	for_each_want (want, queue, viewpoint->self) {
		const struct scope_notes *scope = &queue->scopes[want->scope].notes;

		*opening = scope->starter ? (struct opening){ .blocker = scope->starter }
					  : opening_in(queue, scope, viewpoint->self);
		opening++->has_room = gpulock_room_for(queue, viewpoint->self, want) != ROOM_NONE;
		viewpoint->ahead = MAX(viewpoint->ahead, scope->wanted);
	}
}

static int64_t horizon_of(const struct queue *queue)
{
	return queue->now + (queue->policy.fair ? queue->policy.patience : UNLIMITED_MS);
}

void gpulock_plan(struct queue *queue, struct viewpoint *viewpoint)
{
	bool impatient = viewpoint && viewpoint->impatient;
	size_t unkept = queue->scope_count;
	struct planner planner;

	begin_notes(queue);
	planner = begin(queue, horizon_of(queue));
	for (size_t i = 0; i < queue->scope_count; i++)
		queue->scopes[i].notes.fill = queue->scopes[i].notes.planned;
	for (size_t i = 0; i < queue->waiter_count; i++) {
		struct waiter *waiter = &queue->waiters[i];
		bool is_self = viewpoint && waiter == viewpoint->self;

		if (is_self)
			look_around(queue, viewpoint);
		impatient &= !is_self;
		waiter->verdict =
			judge(queue, waiter, waiter->held_up || (impatient && !waiter->looking));
		/* If two waiters each think that the other is first, the earlier arrival goes. */
		if (impatient && waiter->verdict == VERDICT_OUTSIDERS && !waiter->held_up &&
		    waiter->place > viewpoint->self->place)
			waiter->keeps = false;
		waiter->start = NEVER;
		waiter->at_front = waiter->goes = false;
		if (is_starter(waiter))
			start(&planner, waiter);
		else if (!stands_aside(waiter))
			block(&planner, waiter, &unkept);
	}
}

int64_t gpulock_longest_duration(const struct viewpoint *viewpoint)
{
	const struct opening *openings = viewpoint->openings,
			     *end = openings + viewpoint->self->want_count;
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

static void forecast(struct queue *queue, int64_t horizon)
{
	struct planner planner = begin(queue, horizon);

	/* Those who start now do so whatever is planned, so they come first. */
	for (size_t i = 0; i < queue->waiter_count; i++)
		if (is_starter(&queue->waiters[i]) && !is_filler(&queue->waiters[i]))
			schedule(&planner, &queue->waiters[i]);
	for (size_t i = 0; i < queue->waiter_count; i++) {
		struct waiter *waiter = &queue->waiters[i];

		if (!is_starter(waiter) && !stands_aside(waiter))
			schedule(&planner, waiter);
	}
}

void gpulock_forecast(struct queue *queue)
{
	forecast(queue, NEVER);
}

void gpulock_forecast_hopefully(struct queue *queue)
{
	forecast(queue, horizon_of(queue));
}
