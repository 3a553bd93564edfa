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

struct matter {
	const struct site *sites;
	size_t count, needed;
	struct set best; /* empty until there is one */
	struct set set; /* the one being built */
	struct score steps[MAX_SITES]; /* what each site would add to its score */
};

static uint8_t link_between(const struct matter *matter, size_t a, size_t b)
{
	return matter->sites[a].links[matter->sites[b].position];
}

static bool is_lower(struct score a, struct score b)
{
	return a.weakness != b.weakness ? a.weakness < b.weakness : a.cut < b.cut;
}

static struct score score_with(const struct matter *matter, size_t site)
{
	return (struct score){ matter->set.score.weakness + matter->steps[site].weakness,
			       matter->set.score.cut + matter->steps[site].cut };
}

/* For the sites from `first` on, once `site` has joined the set or, with a `sign` of -1, left. */
static void adjust_steps(struct matter *matter, size_t site, size_t first, int sign)
{
	for (size_t other = first; other < matter->count; other++) {
		uint8_t link = link_between(matter, site, other);

		/* The link would be cut neither from this end nor from that one. */
		matter->steps[other].cut -= sign * 2 * strength_of[link];
		matter->steps[other].weakness += sign * weakness_of[link];
	}
}

static void join(struct matter *matter, size_t site, size_t first)
{
	matter->set.score = score_with(matter, site);
	matter->set.members[matter->set.count++] = (uint8_t)site;
	adjust_steps(matter, site, first, 1);
}

static void start(struct matter *matter, size_t settled)
{
	matter->set.score = (struct score){ 0 };
	matter->set.count = 0;
	for (size_t site = 0; site < matter->count; site++) {
		matter->steps[site] = (struct score){ 0 };
		for (size_t other = 0; other < matter->count; other++)
			if (other != site)
				matter->steps[site].cut +=
					strength_of[link_between(matter, site, other)];
	}
	for (size_t site = 0; site < settled; site++)
		join(matter, site, site + 1);
}

static void consider(struct matter *matter)
{
	if (!matter->best.count || is_lower(matter->set.score, matter->best.score))
		matter->best = matter->set;
}

/* Tries every way to complete the set with sites from `first` on. */
static void search(struct matter *matter, size_t first)
{
	const struct score before = matter->set.score;
	const size_t missing = matter->needed - matter->set.count;

	if (!missing) {
		consider(matter);
		return;
	}
	for (size_t site = first; site + missing <= matter->count; site++) {
		/* Nothing follows the last member, so no steps need to be kept for it. */
		size_t rest = missing > 1 ? site + 1 : matter->count;

		if (matter->best.count &&
		    score_with(matter, site).weakness > matter->best.score.weakness)
			continue;
		join(matter, site, rest);
		search(matter, rest);
		adjust_steps(matter, site, rest, -1);
		matter->set.count--;
		matter->set.score = before;
	}
}

/* Completes the set with `site`, and then always with the one that adds the least. */
static void grow(struct matter *matter, size_t site, size_t settled)
{
	bool joined[MAX_SITES] = { false };

	while (matter->set.count < matter->needed) {
		join(matter, site, settled);
		joined[site] = true;
		for (size_t other = settled; other < matter->count; other++)
			if (!joined[other] &&
			    (joined[site] || is_lower(matter->steps[other], matter->steps[site])))
				site = other;
	}
	consider(matter);
}

static void grow_from_each(struct matter *matter, size_t settled)
{
	const struct matter beginning = *matter;

	for (size_t site = settled; site < matter->count; site++) {
		struct set best = matter->best;

		*matter = beginning;
		matter->best = best;
		grow(matter, site, settled);
	}
}

void gpulock_topology_choose(const struct site *sites, size_t count, size_t settled, size_t needed,
			     bool *taken)
{
	struct matter matter = { .sites = sites, .count = count, .needed = needed };

	start(&matter, settled);
	if (count - settled <= MOST_TO_SEARCH)
		search(&matter, settled);
	else
		grow_from_each(&matter, settled);
	for (size_t site = 0; site < count; site++)
		taken[site] = false;
	for (size_t i = 0; i < matter.best.count; i++)
		taken[matter.best.members[i]] = true;
}
