// SPDX-License-Identifier: MIT
#include "soak/admin.h"

#include "soak/board.h"
#include "soak/command.h"

#define DEEDS_PER_DISABLING 16
#define LONGEST_PAUSE (200 * MILLISECOND)
#define LONGEST_DWELL (20 * MILLISECOND)
#define LINGERING (50 * MILLISECOND)

/* A card goes round these, and its count of them never goes back. */
enum phase {
	IN_SERVICE,
	DISABLING,
	DISABLED, /* `disable` has returned */
	DRAINED, /* so has `disable --wait` */
	ENABLING,
	PHASES,
};

static atomic_uint *phases; /* of each card */

void admin_open(void)
{
	phases = shared_memory(DEVICES * sizeof(*phases));
}

struct outset admin_outset(void)
{
	struct outset outset = { .time = gpulock_clock_now() };

	for_each_key (key, ALL_DEVICES)
		outset.phases[key] = phases[key];
	return outset;
}

/* Has the card been within these phases ever since the outset? */
static bool stayed(const struct outset *outset, int key, enum phase first, enum phase last)
{
	unsigned int then = outset->phases[key];

	return then % PHASES >= first && phases[key] <= then - then % PHASES + last;
}

unsigned int admin_disabled(void)
{
	unsigned int keys = 0;

	for_each_key (key, ALL_DEVICES)
		keys |= (phases[key] % PHASES >= DISABLED) << key;
	return keys;
}

void admin_check_count(const struct outset *outset, const struct plan *plan, unsigned int held)
{
	must(plan->all ? held != 0 : __builtin_popcount(held) == plan->count);
	for_each_key (key, plan->all ? ALL_DEVICES & ~held : 0)
		if (stayed(outset, key, IN_SERVICE, IN_SERVICE))
			die("ALL: %c is in service, and was left out", 'a' + key);
}

void admin_check_grant(const struct outset *outset, const struct visit *visit)
{
	/* A job on a disabled card may finish, so locks within it go on. */
	for_each_key (key, visit->keys & ALL_DEVICES)
		if (visit->chains[key].depth == 1 && stayed(outset, key, DISABLED, DRAINED))
			die("DISABLED: %c was granted to a request made after that", 'a' + key);
}

static bool is_draining(unsigned int phase)
{
	return phase % PHASES == DISABLING || phase % PHASES == DISABLED;
}

void admin_check_stay(const struct visit *visit)
{
	for_each_key (key, visit->keys & ~visit->undrainable & ALL_DEVICES) {
		int64_t until = gpulock_clock_now() + LINGERING;
		unsigned int phase;

		/* Or there would seldom be anyone for `disable --wait` to wait for. */
		while (is_draining(phase = phases[key]) && gpulock_clock_now() < until)
			sleep_for(MILLISECOND);
		if (phase % PHASES == DRAINED && ledger_is_inside(visit->id))
			die("DRAINED: someone is inside %c after 'disable --wait'", 'a' + key);
	}
}

static void advance(unsigned int keys)
{
	for_each_key (key, keys)
		phases[key]++;
}

static void order(const char *verb, const char *operand)
{
	struct command command;

	if (command_run(&command, "%s %s", verb, operand))
		die("'%s %s' failed: %s", verb, operand, command.said);
}

static void order_everywhere(const char *verb, const char *operand)
{
	for (int directory = 0; directory < board->directories; directory++) {
		board_use_directory(directory);
		order(verb, operand);
	}
}

static void take_out_of_service(void)
{
	bool all = one_in(8);
	int chosen = pick_key(ALL_DEVICES);
	unsigned int keys = all ? ALL_DEVICES : 1U << chosen;
	const char one[] = { (char)('0' + chosen), '\0' }, *list = all ? "all" : one;

	advance(keys);
	order_everywhere("disable", list);
	advance(keys);
	/* In one directory, it has to wait for the holders of both. */
	order("disable --wait", list);
	advance(keys);
	sleep_for(pick(LONGEST_DWELL));
	advance(keys);
	order_everywhere("enable", list);
	advance(keys);
	board->disablings++;
}

/* Waits last milliseconds, so with these they are overdue, out of patience, or neither. */
static void change_policy(void)
{
	static const char *const policies[] = { "fair --patience 1ms", "fair --patience 20ms",
						"fair --patience 200ms", "fair" };
	bool fair = !board->fair || one_in(4);

	board_use_directory((int)pick((uint32_t)board->directories));
	order("policy", fair ? policies[pick(COUNT_OF(policies))] : "arrival");
	board->fair = fair;
	board->policies++;
}

void admin_act(int member)
{
	static unsigned int deeds;

	(void)member;
	if (deeds++ % DEEDS_PER_DISABLING == 2)
		take_out_of_service();
	else
		change_policy();
	sleep_for(pick(LONGEST_PAUSE));
}
