// SPDX-License-Identifier: MIT
#include "policy/topology.h"

#define MOST_TO_SEARCH 16 /* which makes 12,870 sets at worst */

/* There are fewer than 2^16 pairs, so one link outweighs any number at the next level. */
static const int64_t weakness_of[] = { INT64_C(1) << 32, 1 << 16, 1, 0 };
static const int64_t strength_of[] = { 0, 1, 1 << 16, INT64_C(1) << 32 };

/* Lower is better. */
struct score {
	int64_t weakness; /* of the links within a set */
	int64_t cut; /* the strength of those that leave it */
};

struct set {
	struct score score;
	size_t count;
	uint8_t members[MAX_SITES];
};

struct chooser {
	const struct site *sites;
	size_t count, needed;
	struct set best; /* empty until there is one */
	struct set set; /* the one being built */
	struct score steps[MAX_SITES]; /* what each site would add to its score */
};

static uint8_t link_between(const struct chooser *chooser, size_t a, size_t b)
{
	return chooser->sites[a].links[chooser->sites[b].position];
}

static bool is_lower(struct score a, struct score b)
{
	return a.weakness != b.weakness ? a.weakness < b.weakness : a.cut < b.cut;
}

static struct score score_with(const struct chooser *chooser, size_t site)
{
	return (struct score){ chooser->set.score.weakness + chooser->steps[site].weakness,
			       chooser->set.score.cut + chooser->steps[site].cut };
}

/* For the sites from `first` on, once `site` has joined the set or, with a `sign` of -1, left. */
static void adjust_steps(struct chooser *chooser, size_t site, size_t first, int sign)
{
	for (size_t other = first; other < chooser->count; other++) {
		uint8_t link = link_between(chooser, site, other);

		/* The link would be cut neither from this end nor from that one. */
		chooser->steps[other].cut -= sign * 2 * strength_of[link];
		chooser->steps[other].weakness += sign * weakness_of[link];
	}
}

static void join(struct chooser *chooser, size_t site, size_t first)
{
	chooser->set.score = score_with(chooser, site);
	chooser->set.members[chooser->set.count++] = (uint8_t)site;
	adjust_steps(chooser, site, first, 1);
}

static void start(struct chooser *chooser, size_t settled)
{
	chooser->set.score = (struct score){ 0 };
	chooser->set.count = 0;
	for (size_t site = 0; site < chooser->count; site++) {
		chooser->steps[site] = (struct score){ 0 };
		for (size_t other = 0; other < chooser->count; other++)
			if (other != site)
				chooser->steps[site].cut +=
					strength_of[link_between(chooser, site, other)];
	}
	for (size_t site = 0; site < settled; site++)
		join(chooser, site, site + 1);
}

static void consider(struct chooser *chooser)
{
	if (!chooser->best.count || is_lower(chooser->set.score, chooser->best.score))
		chooser->best = chooser->set;
}

/* Tries every way to complete the set with sites from `first` on. */
static void search(struct chooser *chooser, size_t first)
{
	const struct score before = chooser->set.score;
	const size_t missing = chooser->needed - chooser->set.count;

	if (!missing) {
		consider(chooser);
		return;
	}
	for (size_t site = first; site + missing <= chooser->count; site++) {
		/* Nothing follows the last member, so no steps need to be kept for it. */
		size_t rest = missing > 1 ? site + 1 : chooser->count;

		if (chooser->best.count &&
		    score_with(chooser, site).weakness > chooser->best.score.weakness)
			continue;
		join(chooser, site, rest);
		search(chooser, rest);
		adjust_steps(chooser, site, rest, -1);
		chooser->set.count--;
		chooser->set.score = before;
	}
}

/* Completes the set with `site`, and then always with the one that adds the least. */
static void grow(struct chooser *chooser, size_t site, size_t settled)
{
	bool joined[MAX_SITES] = { false };

	while (chooser->set.count < chooser->needed) {
		join(chooser, site, settled);
		joined[site] = true;
		for (size_t other = settled; other < chooser->count; other++)
			if (!joined[other] &&
			    (joined[site] || is_lower(chooser->steps[other], chooser->steps[site])))
				site = other;
	}
	consider(chooser);
}

static void grow_from_each(struct chooser *chooser, size_t settled)
{
	const struct chooser beginning = *chooser;

	for (size_t site = settled; site < chooser->count; site++) {
		struct set best = chooser->best;

		*chooser = beginning;
		chooser->best = best;
		grow(chooser, site, settled);
	}
}

void gpulock_topology_choose(const struct site *sites, size_t count, size_t settled, size_t needed,
			     bool *taken)
{
	struct chooser chooser = { .sites = sites, .count = count, .needed = needed };

	start(&chooser, settled);
	if (count - settled <= MOST_TO_SEARCH)
		search(&chooser, settled);
	else
		grow_from_each(&chooser, settled);
	for (size_t site = 0; site < count; site++)
		taken[site] = false;
	for (size_t i = 0; i < chooser.best.count; i++)
		taken[chooser.best.members[i]] = true;
}
