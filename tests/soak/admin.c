// SPDX-License-Identifier: MIT
#include "soak/admin.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "soak/board.h"
#include "soak/command.h"

/* Release 1.0.0 sees that a card is enabled only at its next tick, and holds up the rest. */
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

static struct card {
	atomic_uint phase;
	atomic_uint trespass; /* the last DRAINED in which someone was inside */
} * cards;

void admin_open(void)
{
	cards = shared_memory(DEVICES * sizeof(*cards));
}

struct outset admin_outset(void)
{
	struct outset outset = { .time = gpulock_clock_now() };

	for_each_key (key, ALL_DEVICES)
		outset.phases[key] = cards[key].phase;
	return outset;
}

/* Has the card been within these phases ever since the outset? */
static bool stayed(const struct outset *outset, int key, enum phase first, enum phase last)
{
	unsigned int then = outset->phases[key];

	return then % PHASES >= first && cards[key].phase <= then - then % PHASES + last;
}

bool admin_was_out_of_service(const struct outset *outset, unsigned int keys)
{
	for_each_key (key, keys & ALL_DEVICES)
		if (!stayed(outset, key, IN_SERVICE, IN_SERVICE))
			return true;
	return false;
}

void admin_check_count(const struct outset *outset, const struct plan *plan, unsigned int held)
{
	must(plan->all ? held != 0 : __builtin_popcount(held) == plan->count);
	for_each_key (key, plan->all ? ALL_DEVICES & ~held : 0)
		if (!admin_was_out_of_service(outset, 1U << key))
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

void admin_check_stay(const struct outset *outset, const struct visit *visit)
{
	for_each_key (key, visit->keys & ALL_DEVICES) {
		int64_t until = gpulock_clock_now() + LINGERING;
		unsigned int phase;

		/* Or there would seldom be anyone for `disable --wait` to wait for. */
		while (is_draining(phase = cards[key].phase) && gpulock_clock_now() < until)
			sleep_for(MILLISECOND);
		/* A claim that was under way may have read a file that the guard is not in. */
		if (phase % PHASES == DRAINED && ledger_is_inside(visit->id) &&
		    !board_deleted_since(1U << key, outset->time))
			cards[key].trespass = phase;
	}
}

/* A deletion removes the guard, and so does release 1.0.0 from another PID namespace. */
static bool is_guarded(int key)
{
	static const char line[] = "\nguard=1\n";
	char text[64 * 1024];
	ssize_t length;
	int fd;

	snprintf(text, sizeof(text), LOCKS "/%c.lock", 'a' + key);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	length = read(fd, text, sizeof(text));
	close(fd);
	return length > 0 && memmem(text, (size_t)length, line, strlen(line));
}

static void advance(unsigned int keys)
{
	for_each_key (key, keys)
		cards[key].phase++;
}

static void order(const char *verb, const char *operand)
{
	struct command command;

	if (command_run(&command, "%s %s", verb, operand))
		die("'%s %s' failed: %s", verb, operand, command.said);
}

/* It gives up after a second on a lock file that a stopped worker has locked. */
static void enable(const char *list)
{
	struct command command;

	while (command_run(&command, "enable %s", list))
		if (!strstr(command.said, "another process keeps"))
			die("'enable %s' failed: %s", list, command.said);
}

static void take_out_of_service(void)
{
	bool all = one_in(8);
	int chosen = pick_key(ALL_DEVICES);
	unsigned int keys = all ? ALL_DEVICES : 1U << chosen;
	const char one[] = { (char)('a' + chosen), '\0' }, *list = all ? "all" : one;

	advance(keys);
	order("disable", list);
	advance(keys);
	order("disable --wait", list);
	advance(keys);
	sleep_for(pick(LONGEST_DWELL));
	advance(keys);
	for_each_key (key, keys) {
		if (!is_guarded(key))
			continue;
		if (cards[key].trespass == cards[key].phase - 1)
			die("DRAINED: someone was inside %c after 'disable --wait'", 'a' + key);
		board->guarded++;
	}
	enable(list);
	advance(keys);
	board->disablings++;
}

/* Waits last milliseconds, so with these they are overdue, out of patience, or neither. */
static void change_policy(void)
{
	static const char *const policies[] = { "fair --patience 1ms", "fair --patience 20ms",
						"fair --patience 200ms", "fair" };
	bool fair = !board->fair || one_in(4);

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
