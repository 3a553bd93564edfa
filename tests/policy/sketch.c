// SPDX-License-Identifier: MIT
#include "policy/sketch.h"

#include <ctype.h>

#include "format/offsets.h"

#define NOW (INT64_C(1800000000) * 1000)
#define MOST 32

struct queue sketch;

static struct record records[MOST];
static char keys[MOST], names[MOST];
static uint32_t record_count;

static void begin(struct policy policy)
{
	gpulock_queue_free(&sketch);
	sketch = (struct queue){ .now = NOW, .policy = policy };
	record_count = 0;
}

void under_arrival(void)
{
	begin((struct policy){ 0 });
}

void under_fair(int patience)
{
	begin((struct policy){ true, MINUTES(patience), 0 });
}

static char *key_of(char letter, char key[KEY_SIZE])
{
	key[0] = '\0';
	gpulock_text_append(key, KEY_SIZE, isupper(letter) ? "@%c" : "%c", letter);
	return key;
}

static uint32_t weight_of(uint32_t weight)
{
	return weight == PLAIN ? 0 : weight ? weight : WEIGHT_EXCLUSIVE;
}

const struct record *sketch_holder(struct holding holding)
{
	struct record *record = &records[record_count];
	char key[KEY_SIZE];

	require(record_count < MOST);
	*record = (struct record){
		.process = { .pid = holding.pid ? holding.pid : 1000 + (pid_t)record_count,
			     .pid_ns = holding.pid_ns },
		.keeper = holding.keeper ? holding.keeper : 2000 + (pid_t)record_count,
		.uid = holding.user,
		.began.date = NOW - MINUTES(holding.ran),
		.ends_ms = holding.left ? NOW + MINUTES(holding.left) : 0,
		.yield = holding.asleep	  ? 1
			 : holding.filler ? NEVER / MILLISECOND
					  : 0,
		.path = holding.in ? holding.in->path : (struct path){ 0 },
	};
	record->path.steps[record->path.depth++] =
		(struct step){ record_count, weight_of(holding.weight) };
	keys[record_count++] = holding.key;
	require(!gpulock_queue_add_holder(&sketch, key_of(holding.key, key), record, false));
	return record;
}

static uint64_t inside_of(const struct record *holder)
{
	char key[KEY_SIZE];

	return gpulock_scope_id_at(key_of(keys[holder - records], key), &holder->path,
				   holder->path.depth);
}

static const struct ancestry *ancestry_of(const struct waiting *waiting)
{
	static struct ancestry all[MOST];

	all[sketch.waiter_count] = (struct ancestry){
		.known = !waiting->ancestry_unknown,
		.pid = waiting->pid ? waiting->pid : 3000 + (pid_t)sketch.waiter_count,
		.pid_ns = waiting->pid_ns,
		.parent_count = !!waiting->parent,
		.within_count = !!waiting->token,
		.parents = { waiting->parent },
		.within = { waiting->token ? inside_of(waiting->token) : 0 },
	};
	return &all[sketch.waiter_count];
}

void sketch_waiter(struct waiting waiting)
{
	static struct ticket ticket;
	size_t count = strlen(waiting.keys);
	struct waiter waiter;

	require(sketch.waiter_count < MOST);
	ticket = (struct ticket){
		.record = { .uid = waiting.user, .began.date = NOW - MINUTES(waiting.waited) },
		.number = (uint32_t)sketch.waiter_count,
		.count = waiting.count ? waiting.count : (unsigned int)count,
		.duration = MINUTES(waiting.duration),
		.nice = waiting.nice || waiting.filler,
		.all = waiting.all,
		.force = waiting.force,
		.want_count = count,
	};
	for (size_t i = 0; i < count; i++) {
		struct wanted_key *want = &ticket.wants[i];
		bool nested = waiting.token && keys[waiting.token - records] == waiting.keys[i];

		key_of(waiting.keys[i], want->key);
		want->weight = weight_of(waiting.weight);
		want->depth = nested ? waiting.token->path.depth : 0;
		want->scope_id = nested ? inside_of(waiting.token) : gpulock_hash(want->key);
	}
	require(!gpulock_queue_add_wants(&sketch, &ticket, 0, &waiter));
	waiter.front_since = waiting.at_front ? NOW - MINUTES(waiting.at_front) : 0;
	waiter.overdue = waiting.overdue;
	waiter.stopped = waiting.stopped;
	waiter.held_up = waiting.held_up;
	waiter.crowded = waiting.crowded;
	waiter.cedes = waiting.cedes;
	waiter.passes = waiting.passes || waiting.filler;
	waiter.looking = waiting.looking;
	waiter.ancestry = ancestry_of(&waiting);
	names[ticket.number] = waiting.name;
	require(!gpulock_queue_add_waiter(&sketch, &waiter));
}

void has_used(uid_t user, int gpu_minutes)
{
	size_t at = 0;

	while (at < sketch.usage_count && sketch.usages[at].uid != user)
		at++;
	require(at < sketch.usage_count);
	sketch.usages[at].use = (double)MINUTES(gpu_minutes);
}

const struct scope_state *scope_of(char key)
{
	char text[KEY_SIZE];
	const struct scope_state *scope =
		gpulock_queue_find_scope(&sketch, gpulock_hash(key_of(key, text)));

	require(scope);
	return scope;
}

void disable(char key)
{
	sketch.scopes[scope_of(key) - sketch.scopes].disabled = true;
}

static char name_of(const struct waiter *waiter)
{
	return names[NUMBER_OF(waiter->place)];
}

struct waiter *waiter_named(char name)
{
	size_t at = 0;

	while (at < sketch.waiter_count && name_of(&sketch.waiters[at]) != name)
		at++;
	require(at < sketch.waiter_count);
	return &sketch.waiters[at];
}

const char *order(void)
{
	static char text[MOST + 1];

	require(!gpulock_queue_order(&sketch));
	memset(text, 0, sizeof(text));
	for (size_t i = 0; i < sketch.waiter_count; i++)
		text[i] = name_of(&sketch.waiters[i]);
	return text;
}

const char *verdicts_so_far(void)
{
	static const char *const words[] = {
		[VERDICT_STARTS] = "follows",	   [VERDICT_CLEARING] = "clearing",
		[VERDICT_HELD] = "held",	   [VERDICT_QUEUED] = "queued",
		[VERDICT_OUTSIDERS] = "outsiders", [VERDICT_STOPPED] = "stopped",
		[VERDICT_DISABLED] = "disabled",
	};
	static char text[16 * MOST];

	text[0] = '\0';
	for (size_t i = 0; i < sketch.waiter_count; i++) {
		const struct waiter *waiter = &sketch.waiters[i];

		gpulock_text_append(text, sizeof(text), "%s%c:%s", i ? " " : "", name_of(waiter),
				    waiter->goes ? "goes" : words[waiter->verdict]);
	}
	return text;
}

const char *verdicts(void)
{
	order();
	gpulock_plan(&sketch, NULL);
	return verdicts_so_far();
}
