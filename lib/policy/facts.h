/* SPDX-License-Identifier: MIT */
/* All that a decision rests on, as plain data. Whoever asks fills it in, as far as it is needed. */
#ifndef GPULOCK_POLICY_FACTS_H
#define GPULOCK_POLICY_FACTS_H

#include "policy/queue.h"
#include "policy/topology.h"

#define NOBODY INT64_C(-1) /* in place of a waiter's place */

/* What can be found out, cheapest first. */
enum fact {
	/* About a candidate. */
	FACT_TURN = 0x1, /* who is ahead, here and elsewhere; also `rivals` and `passers` */
	FACT_FILL = 0x2, /* `fill` and `unused_ticks` */
	FACT_OUTSIDERS = 0x4, /* `outsiders` to `filler`; the driver also tells health and links */
	/* About everyone else. */
	FACT_POLICY = 0x8,
	FACT_QUEUE = 0x10, /* `queue` and `self` */
	FACT_ANCESTRY = 0x20, /* `everyone` and `self_among_everyone` */
};

/* A device or name that the request could take. */
struct candidate {
	/* The policy does not follow these. */
	const struct device *device; /* NULL for a name */
	struct claim *claim;

	struct site site; /* with no links for a name */
	uint64_t scope_id; /* the id of where it is asked for */
	uint32_t weight; /* how much of that */
	uint64_t model; /* the same for cards that are alike */
	bool nested; /* it is asked for within a holder */
	bool unfit; /* it can never hold the request, or is unhealthy: it is not queued for */
	bool disabled; /* and the request does not force it */
	bool may_pass; /* the caller holds something that earlier waiters may be waiting for */
	bool lost; /* it looked free, but could not be claimed */

	unsigned int known; /* the facts that are filled in */
	bool watches; /* the first waiter for it watches its holders, on behalf of the rest */
	int64_t ahead; /* the nearest earlier waiter for it, or NOBODY */
	bool follows; /* that one asks for the same, and outsiders keep both from it */
	bool promised_elsewhere; /* an earlier waiter in another lock directory is next for it */
	struct fill fill;
	bool has_filler; /* and would have room without it; found out only where that matters */
	/* These five keep their values from one look at the driver to the next. */
	uint64_t outsiders; /* 0 if nobody uses it without a lock; else their memory plus one */
	uint64_t harmless; /* the memory of those who block nobody, such as a desktop */
	uint32_t taken; /* the outsiders' memory, as a weight */
	uint32_t excess; /* likewise what its sharers use beyond their shares */
	uint32_t filler; /* how much of that, and of their shares, would go with filler */
	unsigned int unused_ticks; /* how many ticks in a row it has had room */

	/* The policy sets these. */
	bool is_next; /* after a decision to wait: other lock directories should keep it for us */
	int64_t blocker; /* who has a better right to it, or NOBODY */
	bool blocker_starts; /* that waiter is about to take its lock */
	bool was_held; /* at some time during this wait */
	bool occupied; /* outsiders would keep the request from it even if nobody held it */
	bool cedes; /* so later requests may have it */
};

static inline bool is_usable(const struct candidate *candidate)
{
	return !candidate->unfit && !candidate->disabled;
}

enum idleness {
	IDLE_IGNORED,
	IDLE_PREFERRED, /* given a choice, avoid outsiders */
	IDLE_AWAITED, /* and wait for them to leave a whole card, or room for a share */
	IDLE_REQUIRED, /* wait for them to leave, whatever is asked for */
};

enum packing {
	PACK_BY_POLICY,
	PACK, /* put a share on the fullest card that fits */
	SPREAD,
};

struct facts {
	/* The request. */
	size_t needed; /* how many of the candidates; 0 while too many are disabled */
	enum idleness idleness;
	enum packing packing;
	int64_t duration; /* see struct waiter */
	bool nice, filler;
	bool is_there; /* its job is on the devices already, so it waits for no turn */
	bool examine; /* have the driver look at the cards before taking any */
	bool for_devices; /* some candidate is a device itself, not a name or a nested scope */
	bool ticked; /* a tick has come since it last asked */
	bool at_front; /* by the fair policy, and other directories must hear what is kept for it */
	unsigned int ticks_to_pass; /* if more than usual, since only other threads hold anything */
	bool bystander; /* it woke only to watch another waiter, and will be nudged if it may go */
	bool impatient; /* see struct viewpoint */
	struct candidate *candidates; /* with distinct keys, in order of preference */
	size_t candidate_count;

	/* Everyone else. */
	unsigned int known; /* the facts about them that are filled in */
	bool rivals; /* others are waiting */
	bool passers; /* some of them may pass: they have a time limit, or say so */
	struct policy policy;
	struct queue *queue;
	struct waiter *self; /* in the queue, with a want for each usable candidate */
	struct queue *everyone; /* in the whole directory, with their ancestry */
	struct waiter *self_among_everyone; /* or NULL */

	bool deadlocked; /* the policy sets it if only going out of turn can end the wait */
};

#define for_each_candidate(each, facts)                       \
	for (struct candidate * (each) = (facts)->candidates; \
	     (each) < (facts)->candidates + (facts)->candidate_count; (each)++)

#endif
