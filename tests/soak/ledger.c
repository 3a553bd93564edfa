// SPDX-License-Identifier: MIT
#include "soak/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "bench/harness.h"

#define LIVES "lives" /* each job locks the byte at its id */

static int lives;
static struct ledger {
	_Atomic uint64_t issued;
	_Atomic uint64_t inside[VISITORS]; /* the visit's id, or 0 while it may be half written */
	struct visit visits[VISITORS];
} * ledger;

void ledger_open(void)
{
	ledger = shared_memory(sizeof(*ledger));
	lives = open(LIVES, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	must(lives >= 0);
}

uint64_t ledger_new_id(int visitor)
{
	return ++ledger->issued * VISITORS + (uint64_t)visitor;
}

void ledger_show_life(uint64_t id)
{
	struct flock byte = { .l_type = F_WRLCK, .l_start = (off_t)id, .l_len = 1 };

	must(!fcntl(open(LIVES, O_WRONLY), F_SETLK, &byte));
}

bool ledger_is_alive(uint64_t id)
{
	struct flock byte = { .l_type = F_WRLCK, .l_start = (off_t)id, .l_len = 1 };

	must(!fcntl(lives, F_GETLK, &byte));
	return byte.l_type != F_UNLCK;
}

bool ledger_is_inside(uint64_t id)
{
	return ledger->inside[id % VISITORS] == id &&
	       (id % VISITORS < WORKERS || ledger_is_alive(id));
}

bool ledger_read(int visitor, struct visit *visit)
{
	uint64_t id = ledger->inside[visitor];

	if (!id)
		return false;
	*visit = ledger->visits[visitor];
	atomic_thread_fence(memory_order_seq_cst);
	return ledger_is_inside(id);
}

/* Returns visits that were all inside at one moment: the one between the two passes. */
static int read_all(struct visit visits[VISITORS])
{
	int seen = 0, count = 0;

	for (int visitor = 0; visitor < VISITORS; visitor++)
		seen += ledger_read(visitor, &visits[seen]);
	for (int i = 0; i < seen; i++)
		if (ledger_is_inside(visits[i].id))
			visits[count++] = visits[i];
	return count;
}

/* The link by which a visit competes with `ours` at `level`, or NULL if it lies elsewhere. */
static const struct link *rival(const struct visit *visit, int key, const struct chain *ours,
				unsigned int level)
{
	const struct chain *theirs = &visit->chains[key];

	if (!(visit->keys >> key & 1) || theirs->depth <= level ||
	    (level && theirs->links[level - 1].visit != ours->links[level - 1].visit))
		return NULL;
	return &theirs->links[level];
}

/* An ancestor counts once, and for as long as anyone is inside its holding. */
static bool fits(const struct visit *visits, int count, int key, const struct chain *ours,
		 unsigned int level)
{
	uint64_t counted[VISITORS];
	unsigned int holders = 0, sum = 0;

	for (int i = 0; i < count; i++) {
		const struct link *link = rival(&visits[i], key, ours, level);
		bool is_new = link;

		for (unsigned int j = 0; is_new && j < holders; j++)
			is_new = counted[j] != link->visit;
		if (is_new) {
			counted[holders++] = link->visit;
			sum += link->share;
		}
	}
	return holders <= 1 || sum <= WHOLE;
}

static _Noreturn void report_overlap(const struct visit *visits, int count, int key)
{
	for (const struct visit *visit = visits; visit < visits + count; visit++) {
		const struct chain *chain = &visit->chains[key];

		if (!(visit->keys >> key & 1))
			continue;
		printf("visitor %d:", (int)(visit->id % VISITORS));
		for (const struct link *link = chain->links; link < chain->links + chain->depth;
		     link++)
			printf(" visit %" PRIu64 " has %u/%d;", link->visit, link->share, WHOLE);
		putchar('\n');
	}
	die("OVERLAP on %c", 'a' + key);
}

void ledger_enter(const struct visit *visit)
{
	struct visit visits[VISITORS];
	int count;

	ledger->visits[visit->id % VISITORS] = *visit;
	ledger->inside[visit->id % VISITORS] = visit->id;
	count = read_all(visits);
	for (int key = 0; key < KEYS; key++)
		for (unsigned int level = 0; level < visit->chains[key].depth; level++)
			if (visit->keys >> key & 1 &&
			    !fits(visits, count, key, &visit->chains[key], level))
				report_overlap(visits, count, key);
}

void ledger_leave(int visitor)
{
	ledger->inside[visitor] = 0;
	atomic_thread_fence(memory_order_seq_cst);
}
