// SPDX-License-Identifier: MIT
/* The wait: attempt, queue, sleep, and again. */
#include "wait/wait.h"

#include <pthread.h>
#include <sched.h>

#include "base/random.h"
#include "wait/deadlock.h"
#include "wait/explain.h"

/* With nothing to watch, look again after this long, doubling up to a tick. */
#define FIRST_PAUSE (50 * MICROSECOND)
/* A request that does not wait still sees a race through, until the pauses reach this. */
#define RACE_PAUSE (20 * MILLISECOND)
/* How often a wait follows the directory being removed and made again. */
#define MAX_REMOVALS 100

struct wait {
	struct contender contender;
	int64_t started, next_tick, pause;
	bool announced, was_late;
	int ahead, repeats; /* of the last report */
	char text[MESSAGE_SIZE];
	const sigset_t *mask; /* to sleep with, if signals are blocked meanwhile */
};

static int check_limits(const struct wait *wait, bool raced)
{
	const struct contender *c = &wait->contender;

	if (!c->wish->terms->timeout_ms)
		return raced && wait->pause < RACE_PAUSE ? 0
							 : gpulock_explain_failure(c, EBUSY, "");
	if (gpulock_clock_now() >= c->wish->deadline)
		return gpulock_explain_failure(c, ETIMEDOUT, "timed out: ");
	return c->wish->deadline == NEVER ? gpulock_deadlock_check(c) : 0;
}

static bool is_queued(const struct contender *c)
{
	return c->ticket.file.fd >= 0;
}

static int join(struct contender *c)
{
	/* Another seat is another place, so what we were watching proves nothing. */
	gpulock_watch_clear(&c->watch);
	return gpulock_queue_join(&c->ticket, &c->hold->record, c->hold->claims, c->hold->count,
				  c->wish->needed);
}

static int report(struct wait *wait)
{
	const struct terms *terms = wait->contender.wish->terms;
	/* Finding out is the dear part of a tick, so those far back hear the same for a while. */
	bool repeat = wait->announced && ++wait->repeats <= wait->ahead / 50;
	int64_t waited = (gpulock_clock_now() - wait->started) / MILLISECOND;

	wait->announced = true;
	if (!terms->progress)
		return 0;
	if (!repeat) {
		wait->ahead = gpulock_explain(&wait->contender, wait->text);
		wait->repeats = 0;
	}
	return terms->progress(terms->progress_data, waited, wait->ahead, wait->text) ? -ECANCELED
										      : 0;
}

static int64_t wake_time(struct wait *wait, bool blind)
{
	const struct wish *wish = wait->contender.wish;
	int64_t until = wait->next_tick, soon;

	if (wish->terms->timeout_ms)
		until = MIN(until, wish->deadline);
	if (!blind) {
		wait->pause = 0;
		return until;
	}
	if (!wait->pause) {
		/* A dying process rings its bell before its marks go, and we may have its CPU. */
		wait->pause = FIRST_PAUSE / 2;
		sched_yield();
		return 0;
	}
	wait->pause = MIN(2 * wait->pause, 2 * TICK);
	/* At random within the pause, so that two who collided do not collide again. */
	soon = gpulock_clock_now() + wait->pause / 2 +
	       (int64_t)(gpulock_random() % (uint64_t)(wait->pause / 2));
	return MIN(until, soon);
}

static int doze(struct wait *wait, bool blind)
{
	struct contender *c = &wait->contender;
	const struct terms *terms = c->wish->terms;
	int ret = 0;

	if (terms->timeout_ms && (!wait->announced || c->ticked))
		ret = report(wait);
	if (!ret)
		ret = gpulock_watch_sleep(&c->watch, terms->cancel_fd, wake_time(wait, blind),
					  wait->mask);
	if (ret == -EINTR && !terms->interruptible) {
		wait->announced = false;
		return 0;
	}
	if (ret == -EINTR || ret == -ECANCELED)
		return gpulock_explain_failure(c, -ret,
					       ret == -EINTR ? "interrupted: " : "cancelled: ");
	return ret;
}

static int tick(struct wait *wait)
{
	struct contender *c = &wait->contender;
	int64_t now = gpulock_clock_now();
	bool late;
	int ret;

	c->ticked = now >= wait->next_tick;
	if (!c->ticked)
		return 0;
	/* After a suspend, or on a swamped machine, those ahead are as late as we are. */
	late = now > wait->next_tick + TICK;
	if (late && !wait->was_late)
		c->ticket.lenient_until = now + TICKET_LIFE;
	wait->was_late = late;
	wait->next_tick = now + TICK;
	ret = is_queued(c) ? gpulock_ticket_refresh(&c->ticket) : 0;
	return ret == -EAGAIN ? join(c) : ret;
}

/* Nobody else can see a directory that was removed, so there is nothing in it to keep. */
static int start_afresh(struct contender *c)
{
	gpulock_watch_clear(&c->watch);
	gpulock_queue_quit(&c->ticket);
	gpulock_directory_close(&c->hold->dir);
	return gpulock_directory_open(&c->hold->dir, true);
}

/* Does what has to follow a failed attempt, up to the moment for the next. */
static int bide(struct wait *wait, bool raced)
{
	struct contender *c = &wait->contender;
	int ret = check_limits(wait, raced);

	if (ret)
		return ret;
	if (c->wish->terms->timeout_ms && !is_queued(c)) {
		/* With a ticket, attempt again at once: it changes who is ahead of us. */
		ret = join(c);
		if (ret != -EAGAIN)
			return ret;
		raced = true;
	}
	ret = doze(wait, raced || c->watch.blind);
	return ret ? ret : tick(wait);
}

static int contend(struct wait *wait)
{
	struct contender *c = &wait->contender;
	int removals = 0, ret;

	do {
		ret = gpulock_attempt(c);
		if (!ret)
			return 0;
		if (ret == -EBUSY || ret == -EAGAIN)
			ret = bide(wait, ret == -EAGAIN);
		if (ret == -ESTALE && removals++ < MAX_REMOVALS)
			ret = start_afresh(c);
	} while (!ret);
	return ret;
}

/* A signal that arrived between two sleeps would be missed, so let them in only during one. */
static int contend_interruptibly(struct wait *wait)
{
	sigset_t all, original;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &original);
	wait->mask = &original;
	ret = contend(wait);
	wait->mask = NULL;
	pthread_sigmask(SIG_SETMASK, &original, NULL);
	return ret;
}

int gpulock_wish_fulfil(const struct wish *wish, struct hold **hold)
{
	struct wait wait = {
		.contender = { .wish = wish, .ticket = NO_TICKET },
		.started = gpulock_clock_now(),
	};
	struct contender *c = &wait.contender;
	int ret = gpulock_hold_new(wish->count, wish->terms->label, &c->hold);

	if (ret)
		return ret;
	for (size_t i = 0; i < wish->count; i++)
		gpulock_claim_init(&c->hold->claims[i], &c->hold->dir, wish->candidates[i].key);
	wait.next_tick = wait.started + TICK;
	ret = wish->terms->interruptible ? contend_interruptibly(&wait) : contend(&wait);
	gpulock_watch_clear(&c->watch);
	if (ret) {
		gpulock_queue_quit(&c->ticket);
		gpulock_hold_release(c->hold);
		return ret;
	}
	c->hold->seat = gpulock_queue_finish(&c->ticket);
	gpulock_hold_remember(c->hold);
	*hold = c->hold;
	return 0;
}
