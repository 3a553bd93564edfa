// SPDX-License-Identifier: MIT
#include "soak/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/text.h"
#include "bench/harness.h"
#include "support/library.h"

#define ALL_DEVICES ((1U << DEVICES) - 1)
#define TOKEN "GPULOCK_TOKEN"

/* A request, and what may come of it. */
struct plan {
	struct gpulock_request *request;
	unsigned int keys; /* that would do */
	int count; /* how many of them */
	unsigned int share;
	int refusal; /* the one error that it may end in, or 0 */
};

static uint64_t state;
static int timer;

static uint32_t pick(uint32_t limit)
{
	return draw(&state, limit);
}

static bool one_in(uint32_t chances)
{
	return !pick(chances);
}

static int pick_key(unsigned int keys)
{
	int key;

	do
		key = (int)pick(KEYS);
	while (!(keys >> key & 1));
	return key;
}

/* A name, one device, a list, any N of a list, any N, or all. */
static void choose_keys(struct plan *plan, unsigned int among)
{
	int key = pick_key(among);
	char list[2 * DEVICES] = { (char)('a' + key) };

	plan->keys = 1U << key;
	plan->count = 1;
	if (key >= DEVICES) {
		must(!library.request_set_name(plan->request, list));
		return;
	}
	if (one_in(6)) {
		bool all = one_in(8);

		plan->keys = ALL_DEVICES;
		plan->count = all ? DEVICES : 1 + one_in(3);
		must(!library.request_set_count(plan->request, all ? GPULOCK_ALL : plan->count));
		return;
	}
	while (one_in(4) && !(plan->keys >> (key = pick_key(ALL_DEVICES)) & 1)) {
		gpulock_text_append(list, sizeof(list), ",%c", 'a' + key);
		plan->keys |= 1U << key;
		plan->count++;
	}
	must(!library.request_set_devices(plan->request, list));
	if (plan->count > 1 && one_in(2))
		must(!library.request_set_count(plan->request, --plan->count));
}

static void choose_share(struct plan *plan, bool nested)
{
	static const unsigned int shares[] = { 0, 6, 8, 12, 12, 16, WHOLE };

	plan->share = one_in(3) ? EXCLUSIVE : shares[pick(COUNT_OF(shares))];
	if (plan->share == EXCLUSIVE)
		return;
	if (!plan->share)
		must(!library.request_set_shared(plan->request));
	else if (!nested && plan->keys <= ALL_DEVICES && one_in(2))
		must(!library.request_set_memory(plan->request, (uint64_t)plan->share << 30));
	else
		must(!library.request_set_fraction(plan->request, plan->share, WHOLE));
}

static void choose_patience(struct plan *plan)
{
	struct itimerspec soon = { .it_value.tv_nsec = 1 + pick(2 * MILLISECOND) };

	switch (pick(12)) {
	case 0:
		must(!library.request_set_timeout(plan->request, 0));
		plan->refusal = EBUSY;
		break;
	case 1:
		must(!library.request_set_timeout(plan->request, 1 + pick(4)));
		plan->refusal = ETIMEDOUT;
		break;
	case 2:
		must(!timerfd_settime(timer, 0, &soon, NULL));
		must(!library.request_set_cancel_fd(plan->request, timer));
		plan->refusal = ECANCELED;
		break;
	case 3:
		must(!library.request_set_flags(plan->request, GPULOCK_INTERRUPTIBLE));
		plan->refusal = EINTR;
		break;
	default:
		plan->refusal = 0;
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

	must(library.lock_count(lock) == plan->count);
	for (int i = 0; i < plan->count; i++) {
		unsigned int key = 1U << (library.lock_id(lock, i)[0] - 'a');

		must(key & plan->keys & ~keys);
		keys |= key;
	}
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

/* The worst moment to delete a lock file is while it is held, and above all by a nested holder. */
static bool delete_lock_file(int key)
{
	char path[32];

	snprintf(path, sizeof(path), LOCKS "/%s%c.lock", key < DEVICES ? "" : "@", 'a' + key);
	return !unlink(path);
}

/* `visit` comes with the chains that were inherited. */
static void stay(struct board *board, struct gpulock_lock *lock, const struct plan *plan,
		 struct visit *visit)
{
	unsigned int held = keys_held(lock, plan), depth;
	bool deleted;

	visit->keys = held;
	depth = extend_chains(visit, plan->share);
	visit->token[0] = '\0';
	if (visit->keys == held && one_in(depth > 1 ? 3 : 8))
		invite(lock, visit);
	ledger_enter(visit);
	board->grants += depth > 0;
	board->nested += depth > 1;
	deleted = one_in(depth > 1 ? 10 : 100) && delete_lock_file(pick_key(held));
	board->deletions += deleted;
	/* Longer where others need time to come in, rightly or wrongly. */
	sleep_for(pick(visit->token[0] || deleted ? 2 * MILLISECOND : 100 * MICROSECOND));
	ledger_leave((int)(visit->id % WORKERS));
}

static void make_request(struct board *board, int worker)
{
	struct gpulock_lock *lock;
	struct visit visit;
	struct plan plan;
	bool nested = one_in(2) && find_host(&visit);
	int ret;

	if (!nested) {
		visit = (struct visit){ 0 };
		unsetenv(TOKEN);
	}
	visit.id = ledger_new_id(worker);
	must(!library.request_new(&plan.request));
	choose_keys(&plan, nested && !one_in(8) ? visit.keys : ~0U);
	choose_share(&plan, nested);
	choose_patience(&plan);
	ret = library.acquire(plan.request, &lock);
	library.request_free(plan.request);
	if (ret && ret != -plan.refusal)
		die("worker %d got error %d: %s", worker, ret, library.message());
	board->refusals += ret == -EBUSY || ret == -ETIMEDOUT;
	board->cancellations += ret == -ECANCELED || ret == -EINTR;
	if (!ret)
		stay(board, lock, &plan, &visit);
	must(!library.release(lock));
}

void work(struct board *board, int worker, uint64_t seed)
{
	state = seed;
	timer = timerfd_create(CLOCK_MONOTONIC, 0);
	must(timer >= 0);
	for (;;) {
		unsigned int rest = board->rest;

		board->resting[worker] = rest;
		if (rest)
			sleep_for(2 * MILLISECOND);
		else
			make_request(board, worker);
	}
}
