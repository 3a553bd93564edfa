// SPDX-License-Identifier: MIT
#include "soak/plan.h"

#include "base/text.h"
#include "bench/harness.h"
#include "soak/board.h"

static uint64_t state;

void pick_seed(uint64_t seed)
{
	state = seed;
}

uint32_t pick(uint32_t limit)
{
	return draw(&state, limit);
}

bool one_in(uint32_t chances)
{
	return !pick(chances);
}

int pick_key(unsigned int keys)
{
	int key;

	do
		key = (int)pick(KEYS);
	while (!(keys >> key & 1));
	return key;
}

/* A name, one device, a list, any N of a list, any N, or all. */
static struct plan choose_keys(unsigned int among)
{
	int key = pick_key(among);
	struct plan plan = { .keys = 1U << key,
			     .count = 1,
			     .list = { (char)((key < DEVICES ? '0' : 'a') + key) },
			     .is_name = key >= DEVICES };

	if (plan.is_name)
		return plan;
	if (one_in(6)) {
		plan = (struct plan){ .keys = ALL_DEVICES, .counted = true, .all = one_in(8) };
		plan.count = plan.all ? DEVICES : 1 + one_in(3);
		return plan;
	}
	while (one_in(4) && !(plan.keys >> (key = pick_key(ALL_DEVICES)) & 1)) {
		gpulock_text_append(plan.list, sizeof(plan.list), ",%d", key);
		plan.keys |= 1U << key;
		plan.count++;
	}
	plan.counted = plan.count > 1 && one_in(2);
	plan.count -= plan.counted;
	return plan;
}

struct plan plan_choose(unsigned int among, bool nested)
{
	static const unsigned int shares[] = { 0, 6, 8, 12, 12, 16, WHOLE };
	struct plan plan = choose_keys(among);

	plan.share = one_in(3) ? EXCLUSIVE : shares[pick(COUNT_OF(shares))];
	plan.by_memory = !nested && !plan.is_name && one_in(2);
	plan.nice = one_in(10);
	return plan;
}

void plan_add_key(const struct plan *plan, const char *id, unsigned int *keys)
{
	int key = board_key_of(id);

	must(key >= 0 && (plan->keys & ~*keys) >> key & 1);
	*keys |= 1U << key;
}
