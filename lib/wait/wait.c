// SPDX-License-Identifier: MIT
/* The wait loop: observe, decide, act, sleep. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "wait/contender.h"

/* With nothing to watch, look again after this long, doubling up to a tick. */
#define FIRST_PAUSE (50 * MICROSECOND)
/* A request that does not wait still sees a race through, until the pauses reach this. */
#define RACE_PAUSE (20 * MILLISECOND)
/* How often a wait follows the directory being removed and made again. */
#define MAX_REMOVALS 100
#define OUTLOOK_REPEATS 10

struct wait {
	struct contender contender;
	int64_t started, pause;
	bool announced;
	bool stirred; /* something that it watches has changed since its last outlook */
	bool reported; /* at least once */
	int repeats, outlook_repeats; /* how often each has been used again */
	struct report report;
	const sigset_t *mask; /* to sleep with, if signals are blocked meanwhile */
};

/*
 * Returns 0 with the claims held. -EBUSY: what is in the way is in the watch. -EAGAIN: we lost a
 * race, and may win the next. On any failure nothing is held.
 */
static int attempt(struct contender *c)
{
	struct decision decision;
	int ret, refusal = -EBUSY;

	if (gpulock_observe_no_change(c))
		return refusal;
	for (ret = gpulock_observe_afresh(c); !ret;) {
		gpulock_decide(&c->demand, &c->facts, &decision);
		if (decision.action == DECIDE_LOOK) {
			ret = gpulock_observe(c, &decision);
			continue;
		}
		if (decision.action == DECIDE_WAIT) {
			ret = gpulock_act_wait(c, &decision);
			return ret ? ret : refusal;
		}
		ret = gpulock_act_take(c, &decision);
		if (ret != -EBUSY && ret != -EAGAIN)
			break;
		refusal = ret == -EAGAIN ? ret : refusal;
		ret = 0;
	}
	return ret;
}

static int check_limits(struct wait *wait, bool raced)
{
	struct contender *c = &wait->contender;

	if (!c->terms->timeout_ms)
		return raced && wait->pause < RACE_PAUSE ? 0
							 : gpulock_explain_failure(c, EBUSY, "");
	if (gpulock_clock_now() >= c->goal->deadline)
		return gpulock_explain_failure(c, ETIMEDOUT, "timed out: ");
	return c->goal->deadline == NEVER ? gpulock_check_self(c) : 0;
}

/* Finding out is the dear part of a tick, so those far back hear the same for a while. */
static void update_report(struct wait *wait)
{
	struct contender *c = &wait->contender;
	struct outlook outlook = wait->report.outlook;
	bool first = !wait->reported;

	if (wait->announced && ++wait->repeats <= wait->report.ahead / 20)
		return;
	wait->repeats = 0;
	wait->reported = true;
	gpulock_explain(c, first, &wait->report);
	if (!c->terms->terse && (++wait->outlook_repeats >= OUTLOOK_REPEATS ||
				 (wait->stirred && wait->report.ahead < NEAR_THE_FRONT))) {
		gpulock_explain_outlook(c, &outlook);
		wait->outlook_repeats = 0;
		wait->stirred = false;
	}
	wait->report.outlook = outlook;
}

static int report(struct wait *wait)
{
	const struct terms *terms = wait->contender.terms;
	int64_t waited = (gpulock_clock_now() - wait->started) / MILLISECOND;
	char text[MESSAGE_SIZE];

	if (terms->progress || terms->listener)
		update_report(wait);
	wait->announced = true;
	if (!terms->progress && !terms->listener)
		return 0;
	if (terms->listener)
		return terms->listener(terms->progress_data, waited, &wait->report);
	gpulock_report_write(&wait->report, MESSAGE_SIZE, text);
	return terms->progress(terms->progress_data, waited, report_ahead(&wait->report), text);
}

static int64_t wake_time(struct wait *wait, bool blind)
{
	const struct contender *c = &wait->contender;
	int64_t until = c->next_tick, soon;

	if (c->terms->timeout_ms)
		until = MIN(until, c->goal->deadline);
	if (!blind) {
		wait->pause = 0;
		return until;
	}
	if (!wait->pause) {
		/* A dying process rings its bell before it loses its marks: let it finish. */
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
	const struct terms *terms = c->terms;
	int ret;

	if (terms->timeout_ms && (!wait->announced || c->ticked) && report(wait))
		ret = -ECANCELED;
	else
		ret = gpulock_watch_sleep(&c->watch, terms->cancel_fd, c->seat.bell.fd,
					  wake_time(wait, blind), wait->mask);
	wait->stirred |= !c->watch.quiet;
	if (ret == -EINTR && !terms->interruptible) {
		wait->announced = false;
		return 0;
	}
	if (ret == -EINTR || ret == -ECANCELED)
		return gpulock_explain_failure(c, -ret,
					       ret == -EINTR ? "interrupted: " : "cancelled: ");
	return ret;
}

/* Nobody else can see a directory that was removed, so there is nothing in it to keep. */
static int start_afresh(struct contender *c)
{
	gpulock_watch_clear(&c->watch);
	gpulock_seat_quit(&c->seat);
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
	/* The driver can change what is asked for: a card falls ill, or admits one process. */
	if (c->terms->timeout_ms && (!is_queued(&c->seat) || c->kind != c->seat.row.kind)) {
		/* With a ticket, attempt again at once: it changes who is ahead of us. */
		ret = gpulock_act_join(c);
		if (ret != -EAGAIN)
			return ret ? ret : gpulock_observe_health(c);
		raced = true;
	}
	ret = doze(wait, raced || c->watch.blind);
	return ret ? ret : gpulock_act_tick(c);
}

static int contend(struct wait *wait)
{
	struct contender *c = &wait->contender;
	int removals = 0, ret;

	do {
		ret = attempt(c);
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

static int set_up(struct contender *c)
{
	const struct goal *goal = c->goal;
	size_t count = goal->inventory ? goal->selection->count : 1;
	char key[KEY_SIZE];
	int ret;

	c->facts.candidates = malloc(count * sizeof(struct candidate));
	if (!c->facts.candidates)
		return failure_memory();
	c->facts.candidate_count = count;
	ret = gpulock_hold_new(count, c->terms->label, &c->hold);
	if (ret) {
		free(c->facts.candidates);
		return ret;
	}
	if (!c->terms->anonymous)
		gpulock_hold_identify(c->hold);
	for (size_t i = 0; i < count; i++) {
		struct candidate *candidate = &c->facts.candidates[i];

		*candidate = (struct candidate){ .claim = &c->hold->claims[i] };
		if (goal->inventory) {
			candidate->site.position = goal->selection->indices[i];
			candidate->device = &goal->inventory->devices[candidate->site.position];
			candidate->site.links = candidate->device->links;
		} else {
			snprintf(key, sizeof(key), "%c%s", KEY_NAMED, goal->name);
		}
		gpulock_claim_init(candidate->claim, &c->hold->dir,
				   goal->inventory ? candidate->device->id : key);
		candidate->claim->force = c->terms->force;
	}
	gpulock_seat_init(&c->seat, &c->facts, &c->hold->dir, &c->demand,
			  goal->name ? c->hold->claims->scope.key : NULL, c->asked_ms);
	return 0;
}

static struct demand demand_of(const struct goal *goal, const struct terms *terms)
{
	int64_t duration = terms->limit_ms ? terms->limit_ms + terms->kill_after_ms : 0;

	return (struct demand){ .idleness = goal->inventory ? terms->idleness : IDLE_IGNORED,
				.packing = terms->packing,
				.duration = roundup(duration, ROW_TIME_MS),
				.nice = terms->nice };
}

static void win(struct contender *c, struct grant *grant)
{
	*grant = (struct grant){ .hold = c->hold,
				 .waited = is_queued(&c->seat),
				 .queued_ms = c->asked_ms,
				 .started_ms = gpulock_clock_wall() / MILLISECOND };
	gpulock_text_program(grant->program, sizeof(grant->program), c->hold->record.command);
	gpulock_seat_quit(&c->seat);
	gpulock_act_announce(c);
	gpulock_hold_remember(c->hold, !c->terms->any_thread);
}

/* Whatever fails in tidying up is not why the wait ended. */
static void give_up(struct contender *c)
{
	char cause[MESSAGE_SIZE];

	snprintf(cause, sizeof(cause), "%s", gpulock_message());
	gpulock_seat_quit(&c->seat);
	gpulock_say("%s", cause);
}

int gpulock_wait(const struct goal *goal, const struct terms *terms, struct grant *grant)
{
	struct wait wait = {
		.contender = { .goal = goal,
			       .terms = terms,
			       .demand = demand_of(goal, terms),
			       .asked_ms = gpulock_clock_wall() / MILLISECOND,
			       .yielding_to = NOBODY },
		.started = gpulock_clock_now(),
		.stirred = true,
	};
	struct contender *c = &wait.contender;
	int ret = set_up(c);

	if (ret)
		return ret;
	c->next_tick = wait.started + TICK;
	ret = terms->interruptible ? contend_interruptibly(&wait) : contend(&wait);
	if (ret)
		give_up(c);
	else
		win(c, grant);
	gpulock_watch_clear(&c->watch);
	gpulock_observe_forget(c);
	gpulock_seat_free(&c->seat);
	free(c->facts.candidates);
	free(c->outsiders);
	if (ret)
		gpulock_hold_free(c->hold);
	return ret;
}
