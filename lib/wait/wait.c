// SPDX-License-Identifier: MIT
/* The wait loop: observe, decide, act, sleep. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "lock/turns.h"
#include "store/unreleased.h"
#include "wait/steps.h"

/* With nothing to watch, look again after this long, doubling up to a tick. */
#define FIRST_PAUSE (50 * MICROSECOND)
/* A request that does not wait still retries after losing a race, until its pauses reach this. */
#define RACE_PAUSE (20 * MILLISECOND)
/* The longest pause where the holder may be in another directory, and so cannot be watched. */
#define POLL_PAUSE (100 * MILLISECOND)

/* How often a wait follows the directory being removed and made again. */
#define MAX_REMOVALS 100

/*
 * Returns 0 with the claims held. -EBUSY: what is in the way is in the watch. -EAGAIN: we lost a
 * race, and may win the next. On any failure nothing is held.
 */
static int attempt(struct wait *wait)
{
	struct decision decision;
	int ret, refusal = -EBUSY;

	if (gpulock_observe_no_change(wait))
		return refusal;
	ret = gpulock_candidates_prepare(wait);
	for (ret = ret ? ret : gpulock_observe_sizes(wait); !ret;) {
		gpulock_decide(&wait->facts, &decision);
		if (decision.action == DECIDE_LOOK) {
			ret = gpulock_observe(wait, &decision);
			continue;
		}
		if (decision.action == DECIDE_WAIT) {
			ret = gpulock_act_wait(wait, &decision);
			if (!ret)
				gpulock_stand_by(wait);
			return ret ? ret : refusal;
		}
		ret = gpulock_act_take(wait, &decision);
		if (ret != -EBUSY && ret != -EAGAIN)
			break;
		refusal = ret == -EAGAIN ? ret : refusal;
		ret = 0;
	}
	return ret;
}

/* Even a request that does not wait lets filler leave, and earlier ones hear from the driver. */
static bool queues(const struct wait *wait)
{
	return wait->request->timeout_ms ||
	       (wait->is_served &&
		gpulock_clock_now() < wait->started + DRIVER_PATIENCE + wait->longest_grace);
}

static int check_limits(struct wait *wait, bool raced)
{
	if (!queues(wait))
		return raced && wait->pause < RACE_PAUSE ? 0
							 : gpulock_explain_failure(wait, EBUSY, "");
	if (gpulock_clock_now() >= wait->deadline)
		return gpulock_explain_failure(wait, ETIMEDOUT, "timed out: ");
	return wait->deadline == NEVER ? gpulock_check_self(wait) : 0;
}

static int64_t wake_time(struct wait *wait, bool blind)
{
	int64_t until = MIN(wait->next_tick, wait->wake_to_look), soon;

	if (wait->request->timeout_ms)
		until = MIN(until, wait->deadline);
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
	wait->pause = MIN(2 * wait->pause, wait->hold->dir.driver_count ? POLL_PAUSE : 2 * TICK);
	/* At random within the pause, so that two requests that collided do not collide again. */
	soon = gpulock_clock_now() + wait->pause / 2 +
	       (int64_t)(gpulock_random() % (uint64_t)(wait->pause / 2));
	return MIN(until, soon);
}

static int sleep_on_watch(struct wait *wait, bool blind)
{
	const struct gpulock_request *request = wait->request;
	int ret = 0;

	if (request->timeout_ms && (wait->report_due || wait->ticked))
		ret = gpulock_explain_progress(wait) ? -ECANCELED : 0;
	wait->report_due = false;
	if (!ret)
		ret = gpulock_watch_sleep(&wait->watch, request->cancel_fd, wait->seat.bell.fd,
					  wake_time(wait, blind), wait->mask);
	wait->watch_fired |= !wait->watch.quiet;
	wait->rung = !blind && !wait->watch.quiet && !wait->watch.nudged;
	if (ret == -EINTR && !request->interruptible) {
		wait->report_due = true;
		return 0;
	}
	if (ret == -EINTR || ret == -ECANCELED)
		return gpulock_explain_failure(wait, -ret,
					       ret == -EINTR ? "interrupted: " : "cancelled: ");
	return ret;
}

/* Declared devices, the placeholder and named locks stay private to their directory. */
static int add_driver(struct wait *wait)
{
	if (!wait->candidates->device || wait->lock->inventory.kind != DEVICE_NVIDIA)
		return 0;
	return gpulock_directory_add_driver(&wait->hold->dir);
}

/* Nobody else can see a directory that was removed, so there is nothing in it to keep. */
static int reopen_directory(struct wait *wait)
{
	int ret;

	gpulock_watch_clear(&wait->watch);
	gpulock_seat_quit(&wait->seat);
	gpulock_directory_close(&wait->hold->dir);
	ret = gpulock_directory_open(&wait->hold->dir, true);
	return ret ? ret : add_driver(wait);
}

static int wait_for_next_attempt(struct wait *wait, bool raced)
{
	int ret = check_limits(wait, raced);

	if (ret)
		return ret;
	/* The driver can change what is asked for: a card falls ill, or admits one process. */
	if (queues(wait) && (!is_queued(&wait->seat) || wait->kind != wait->seat.row.kind)) {
		/* With a ticket, attempt again at once: it changes who is ahead of us. */
		ret = gpulock_join(wait);
		if (ret != -EAGAIN)
			return ret;
		raced = true;
	}
	ret = sleep_on_watch(wait, raced || wait->watch.blind);
	return ret ? ret : gpulock_tick(wait);
}

static int keep_trying(struct wait *wait)
{
	int removals = 0, ret = add_driver(wait);

	while (!ret) {
		ret = attempt(wait);
		wait->rung = false;
		if (!ret)
			return 0;
		if (ret == -EBUSY || ret == -EAGAIN)
			ret = wait_for_next_attempt(wait, ret == -EAGAIN);
		if (ret == -ESTALE && removals++ < MAX_REMOVALS)
			ret = reopen_directory(wait);
	}
	return ret;
}

/* A signal that arrived between two sleeps would be missed, so let them in only during one. */
static int keep_trying_interruptibly(struct wait *wait)
{
	sigset_t all, original;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &original);
	wait->mask = &original;
	ret = keep_trying(wait);
	wait->mask = NULL;
	pthread_sigmask(SIG_SETMASK, &original, NULL);
	return ret;
}

static void describe_request(struct wait *wait, size_t count)
{
	const struct gpulock_request *request = wait->request;
	int64_t duration = request->limit_ms ? request->limit_ms + request->kill_after_ms : 0;
	bool has_cards = !request->name[0] && has_driver(&wait->lock->inventory);

	wait->inquiry =
		(struct inquiry){ .inventory = &wait->lock->inventory,
				  .selection = &wait->lock->selection,
				  .dir = &wait->hold->dir,
				  .requester = { .strict = request->idleness == IDLE_REQUIRED,
						 .is_job = !request->for_job,
						 .owner = request->owner,
						 .exclusive = request->weight == WEIGHT_EXCLUSIVE },
				  .idle_memory = request->idle_memory,
				  .cancel_fd = request->cancel_fd,
				  .survey = wait->lock->survey };
	wait->lock->survey = NULL;
	wait->facts = (struct facts){ .idleness = has_cards ? idleness_of(request) : IDLE_IGNORED,
				      .packing = request->packing,
				      .duration = roundup(duration, ROW_TIME_MS),
				      .nice = request->nice,
				      .is_there = request->is_there,
				      .filler = request->filler,
				      .candidates = wait->candidates,
				      .candidate_count = count };
	for (size_t i = 0; i < count; i++) {
		struct candidate *candidate = &wait->candidates[i];
		char key[KEY_SIZE];

		if (request->name[0]) {
			snprintf(key, sizeof(key), "%c%s", KEY_NAMED, request->name);
		} else {
			candidate->site.position = wait->lock->selection.indices[i];
			candidate->device =
				&wait->lock->inventory.devices[candidate->site.position];
			candidate->site.links = candidate->device->links;
		}
		candidate->claim = &wait->hold->claims[i];
		gpulock_claim_init(candidate->claim, &wait->hold->dir,
				   candidate->device ? candidate->device->id : key);
		candidate->claim->force = request->force;
		candidate->claim->on_stale = gpulock_unreleased_charge;
	}
	/* A first attempt can lose a race before any decision, and the wait may end on that. */
	wait->reason.candidate = wait->candidates;
	gpulock_seat_init(&wait->seat, &wait->facts, &wait->hold->dir,
			  request->name[0] ? wait->hold->claims->scope.key : NULL,
			  &wait->hold->record);
}

static void fill_in_lock(struct wait *wait)
{
	struct gpulock_lock *lock = wait->lock;
	size_t held = 0;

	lock->hold = wait->hold;
	gpulock_text_program(lock->program, sizeof(lock->program), wait->hold->record.command);
	for (size_t i = 0; i < lock->selection.count; i++)
		if (wait->hold->claims[i].stamped)
			lock->selection.indices[held++] = lock->selection.indices[i];
	lock->selection.count = held;
}

static int finish(struct wait *wait, int ret)
{
	char cause[MESSAGE_SIZE];

	/* Whatever fails in leaving the queue is not why the wait ended. */
	snprintf(cause, sizeof(cause), "%s", gpulock_message());
	wait->lock->waited = is_queued(&wait->seat);
	gpulock_seat_quit(&wait->seat);
	gpulock_turn_hide(&wait->hold->dir);
	if (ret) {
		gpulock_say("%s", cause);
		gpulock_hold_free(wait->hold);
	} else {
		fill_in_lock(wait);
		gpulock_act_announce(wait);
		gpulock_hold_remember(wait->hold, !wait->request->any_thread);
	}
	gpulock_watch_clear(&wait->watch);
	gpulock_candidates_forget(wait);
	gpulock_seat_free(&wait->seat);
	gpulock_inquiry_end(&wait->inquiry);
	free(wait->outsiders);
	return ret;
}

int gpulock_wait(const struct gpulock_request *request, struct gpulock_lock *lock, int64_t deadline)
{
	size_t count = request->name[0] ? 1 : lock->selection.count;
	struct wait *wait = calloc(1, sizeof(*wait) + count * sizeof(struct candidate));
	int ret = wait ? gpulock_hold_new(count, request->label, &wait->hold) : failure_memory();

	if (!ret) {
		wait->request = request;
		wait->lock = lock;
		wait->count = 1;
		wait->started = gpulock_clock_now();
		wait->deadline = deadline;
		wait->next_tick = wait->started + TICK;
		wait->wake_to_look = NEVER;
		wait->starter = NOBODY;
		wait->report_due = wait->watch_fired = true;
		wait->hold->record.began = wait->queued = gpulock_moment_now();
		if (!request->for_job)
			gpulock_hold_identify(wait->hold);
		describe_request(wait, count);
		ret = finish(wait, request->interruptible ? keep_trying_interruptibly(wait)
							  : keep_trying(wait));
	}
	free(wait);
	return ret;
}
