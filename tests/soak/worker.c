// SPDX-License-Identifier: MIT
#include "soak/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "bench/harness.h"
#include "soak/admin.h"
#include "soak/board.h"
#include "support/library.h"

#define TOKEN "GPULOCK_TOKEN"

static bool old;
static int timer;

static void set_keys(struct gpulock_request *request, const struct plan *plan)
{
	if (plan->is_name)
		must(!library.request_set_name(request, plan->list));
	else if (plan->list[0])
		must(!library.request_set_devices(request, plan->list));
	if (plan->counted)
		must(!library.request_set_count(request, plan->all ? GPULOCK_ALL : plan->count));
}

static void set_share(struct gpulock_request *request, const struct plan *plan)
{
	if (plan->share == EXCLUSIVE)
		return;
	if (!plan->share)
		must(!library.request_set_shared(request));
	else if (plan->by_memory)
		must(!library.request_set_memory(request, (uint64_t)plan->share << 30));
	else
		must(!library.request_set_fraction(request, plan->share, WHOLE));
}

/* Returns the one error that the request may end in, or 0. */
static int choose_patience(struct gpulock_request *request, unsigned int flags)
{
	struct itimerspec soon = { .it_value.tv_nsec = 1 + pick(2 * MILLISECOND) };

	must(!library.request_set_flags(request, flags));
	switch (pick(12)) {
	case 0:
		must(!library.request_set_timeout(request, 0));
		return EBUSY;
	case 1:
		must(!library.request_set_timeout(request, 1 + pick(4)));
		return ETIMEDOUT;
	case 2:
		must(!timerfd_settime(timer, 0, &soon, NULL));
		must(!library.request_set_cancel_fd(request, timer));
		return ECANCELED;
	case 3:
		must(!library.request_set_flags(request, flags | GPULOCK_INTERRUPTIBLE));
		return EINTR;
	default:
		return 0;
	}
}

/* A token is all that makes a descendant, so any worker can become one of any that is inside. */
static bool find_host(struct visit *host)
{
	for (int i = 0, first = (int)pick(WORKERS); i < WORKERS; i++)
		if (ledger_read((first + i) % WORKERS, host) && host->token[0])
			return !setenv(TOKEN, host->token, 1);
	return false;
}

static unsigned int keys_held(const struct gpulock_lock *lock, const struct plan *plan)
{
	unsigned int keys = 0;

	for (int i = 0; i < library.lock_count(lock); i++)
		plan_add_key(plan, library.lock_id(lock, i), &keys);
	return keys;
}

/*
 * Adds the visit to its chains, and returns the depth of the deepest. If an ancestor has left,
 * there is no telling whether we were let in before or after, so that key is struck off.
 */
static unsigned int extend_chains(struct visit *visit, unsigned int share)
{
	unsigned int deepest = 0;

	for (int key = 0; key < KEYS; key++) {
		struct chain *chain = &visit->chains[key];

		if (chain->depth && !ledger_is_inside(chain->links[chain->depth - 1].visit))
			visit->keys &= ~(1U << key);
		if (visit->keys >> key & 1) {
			chain->links[chain->depth++] = (struct link){ visit->id, share };
			deepest = MAX(deepest, chain->depth);
		}
	}
	return deepest;
}

/* Offers the lock's token to others, unless they would be nested deeper than the ledger goes. */
static void invite(struct gpulock_lock *lock, struct visit *visit)
{
	const char *const *change;

	for (int key = 0; key < KEYS; key++)
		if (visit->chains[key].depth == DEPTH)
			return;
	must(!library.lock_environment(lock, &change));
	for (; *change; change++)
		if (!strncmp(*change, TOKEN "=", sizeof(TOKEN)) &&
		    strlen(*change) < sizeof(visit->token))
			snprintf(visit->token, sizeof(visit->token), "%s", *change + sizeof(TOKEN));
}

/* `visit` comes with the chains that were inherited. */
static void stay(struct gpulock_lock *lock, const struct plan *plan, const struct outset *outset,
		 struct visit *visit)
{
	unsigned int held = keys_held(lock, plan), depth;
	bool deleted;

	admin_check_count(outset, plan, held);
	visit->keys = held;
	depth = extend_chains(visit, plan->share);
	admin_check_grant(outset, visit);
	/* Release 1.1.0 looks for the disabled marker only before it claims. */
	if (old)
		visit->undrainable |= admin_disabled() & held;
	visit->token[0] = '\0';
	if (visit->keys == held && one_in(depth > 1 ? 3 : 8))
		invite(lock, visit);
	board_enter(visit, plan->nice);
	/* The worst moment is while the file is held, and above all by a nested holder. */
	deleted = one_in(depth > 1 ? 10 : 100) && board_delete(board_lock_file(pick_key(held)));
	/* Longer where others need time to come in, rightly or wrongly. */
	sleep_for(pick(visit->token[0] || deleted ? 2 * MILLISECOND : 100 * MICROSECOND));
	admin_check_stay(visit);
	ledger_leave((int)(visit->id % VISITORS));
}

static void make_request(int worker)
{
	struct outset outset = admin_outset();
	struct gpulock_request *request;
	struct gpulock_lock *lock;
	struct visit visit;
	struct plan plan;
	bool nested = one_in(2) && find_host(&visit);
	unsigned int among = board_keys_of(worker);
	int refusal, ret;

	if (!nested) {
		visit = (struct visit){ 0 };
		unsetenv(TOKEN);
	}
	visit.id = ledger_new_id(worker);
	if (among & visit.keys && !one_in(8))
		among &= visit.keys;
	plan = plan_choose(among, nested);
	must(!library.request_new(&request));
	set_keys(request, &plan);
	set_share(request, &plan);
	refusal = choose_patience(request, plan.nice ? GPULOCK_NICE : 0);
	ret = library.acquire(request, &lock);
	library.request_free(request);
	if (ret && ret != -refusal)
		die("worker %d got error %d: %s", worker, ret, library.message());
	board->refusals += ret == -EBUSY || ret == -ETIMEDOUT;
	board->withdrawals += ret == -ECANCELED || ret == -EINTR;
	if (!ret)
		stay(lock, &plan, &outset, &visit);
	must(!library.release(lock));
}

void work(int worker, bool is_old)
{
	old = is_old;
	timer = timerfd_create(CLOCK_MONOTONIC, 0);
	must(timer >= 0);
	board_repeat(worker, make_request);
}
