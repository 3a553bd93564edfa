// SPDX-License-Identifier: MIT
#include "schedule/replay.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "bench/harness.h"
#include "format/history_line.h"
#include "format/offsets.h"
#include "policy/decide.h"
#include "queue/build.h"

#define EPOCH INT64_C(1000000) /* a time of 0 means "not set" to the policy */
#define ENDLESS (NEVER / 2)

static struct machine {
	struct policy policy;
	int64_t now;
	struct task *running[CARDS];
	struct task **waiting; /* in the order of arrival */
	size_t waiting_count;
	size_t unfinished; /* of the trace's jobs */
	struct task filler[CARDS];
	struct trace *filler_runs; /* NULL if there is no filler */
	const struct task *oldest; /* of those that are not nice */
	int64_t oldest_since;
	double use[MOST_USERS]; /* of ended jobs, as of `use_time` */
	int64_t use_time[MOST_USERS];
} machine;

static double use_now(unsigned int user)
{
	return decayed(machine.use[user], machine.now - machine.use_time[user]);
}

static void start(struct task *task, unsigned int cards)
{
	size_t at = 0;

	task->started = machine.now;
	task->cards = cards;
	for (int card = 0; card < CARDS; card++) {
		must(!(cards >> card & 1 && machine.running[card]));
		if (cards >> card & 1)
			machine.running[card] = task;
	}
	while (machine.waiting[at] != task)
		at++;
	memmove(&machine.waiting[at], &machine.waiting[at + 1],
		(--machine.waiting_count - at) * sizeof(struct task *));
}

static void submit(struct task *task)
{
	task->front_since = 0;
	machine.waiting[machine.waiting_count++] = task;
}

static void submit_filler(struct task *task)
{
	*task = (struct task){ .length = ENDLESS, .gpus = 1, .nice = true, .filler = true };
	submit(task);
}

static void note_filler_run(const struct task *task)
{
	struct task run = *task;

	run.length = machine.now - task->started;
	must(!array_append(machine.filler_runs->tasks, machine.filler_runs->count, run));
}

static void end_jobs(void)
{
	for (int card = 0; card < CARDS; card++) {
		struct task *task = machine.running[card];

		if (!task || task->started + task->length > machine.now)
			continue;
		machine.running[card] = NULL;
		if (task->filler) {
			submit_filler(task);
			continue;
		}
		machine.use[task->user] = use_now(task->user) + use_of(WEIGHT_WHOLE, task->length);
		machine.use_time[task->user] = machine.now;
		machine.unfinished -= task->cards >> card == 1; /* its last card */
	}
}

static int64_t next_end(void)
{
	int64_t end = NEVER;

	for (int card = 0; card < CARDS; card++)
		if (machine.running[card])
			end = MIN(end,
				  machine.running[card]->started + machine.running[card]->length);
	return end;
}

/* `step` starts one job if any may start, and returns whether it did. */
static void simulate(struct trace *trace, struct policy policy, bool (*step)(void),
		     struct trace *filler_runs)
{
	size_t next = 0;

	machine = (struct machine){ policy,
				    .waiting = calloc(trace->count + CARDS, sizeof(struct task *)),
				    .unfinished = trace->count, .filler_runs = filler_runs };
	must(machine.waiting);
	for (int i = 0; filler_runs && i < CARDS; i++)
		submit_filler(&machine.filler[i]);
	while (machine.unfinished) {
		int64_t arrival = next < trace->count ? trace->tasks[next].submitted : NEVER;

		machine.now = MIN(arrival, next_end());
		if (machine.now >= ENDLESS)
			die("DEADLOCK: %zu jobs wait for ever", machine.unfinished);
		end_jobs();
		if (arrival == machine.now)
			submit(&trace->tasks[next++]);
		while (machine.unfinished && machine.waiting_count && step())
			continue;
	}
	for (int card = 0; card < CARDS; card++)
		if (machine.running[card] && machine.running[card]->length == ENDLESS)
			note_filler_run(machine.running[card]);
	free(machine.waiting);
}

static void note_oldest(void)
{
	size_t at = 0;

	while (at < machine.waiting_count && machine.waiting[at]->nice)
		at++;
	if (at == machine.waiting_count || machine.waiting[at] == machine.oldest)
		return;
	machine.oldest = machine.waiting[at];
	machine.oldest_since = machine.now;
}

static struct holder holder_of(size_t card)
{
	const struct task *task = machine.running[card];
	struct holder holder = { .scope = card,
				 .weight = WEIGHT_EXCLUSIVE,
				 .keeper = __builtin_ffs((int)task->cards),
				 .uid = task->user,
				 .since = EPOCH + task->started,
				 .uncharged = task->filler ? ENDLESS : 0,
				 .yields = task->filler };

	if (task->limit)
		holder.gone = holder.since + task->limit;
	if (task->filler && task->length != ENDLESS) {
		holder.gone = holder.since + task->length;
		holder.ends = holder.gone - FILLER_ENDING;
	}
	return holder;
}

/* A waiter's place is its index in `waiting`. */
static void line_up(struct queue *queue)
{
	static struct ticket any = { .want_count = CARDS };
	struct waiter waiter;

	*queue = (struct queue){ .now = EPOCH + machine.now, .policy = machine.policy };
	for (int card = 0; card < CARDS; card++) {
		any.wants[card] =
			(struct wanted_key){ { (char)('a' + card) }, 0, WEIGHT_EXCLUSIVE, 0 };
		any.wants[card].scope_id = gpulock_hash(any.wants[card].key);
	}
	must(!gpulock_queue_add_wants(queue, &any, 0, &waiter));
	for (size_t card = 0; card < CARDS; card++)
		must(!machine.running[card] ||
		     !array_append(queue->holders, queue->holder_count, holder_of(card)));
	for (size_t i = 0; i < machine.waiting_count; i++) {
		const struct task *task = machine.waiting[i];

		waiter.place = (int64_t)i;
		waiter.count = task->gpus;
		waiter.uid = task->user;
		waiter.since = EPOCH + task->submitted;
		waiter.duration = task->limit;
		waiter.nice = task->nice;
		waiter.passes = task->filler;
		waiter.front_since = task->front_since;
		waiter.overdue =
			task == machine.oldest &&
			gpulock_is_overdue(&machine.policy, machine.now - machine.oldest_since);
		must(!gpulock_queue_add_waiter(queue, &waiter));
	}
	for (size_t i = 0; i < queue->usage_count; i++)
		queue->usages[i].use = use_now(queue->usages[i].uid);
	must(!gpulock_queue_order(queue));
}

/* The last job before this one that it would wait for in the order of arrival. */
static int64_t nearest_ahead(size_t place)
{
	const struct task *task = machine.waiting[place];
	int64_t ahead = NOBODY;

	for (size_t i = 0; i < machine.waiting_count; i++)
		if (machine.waiting[i]->nice < task->nice ||
		    (machine.waiting[i]->nice == task->nice && i < place))
			ahead = (int64_t)i;
	return ahead;
}

/* What the waiter does when it is told that it may go: it decides for itself. */
static void decide_as(struct queue *queue, struct waiter *self)
{
	struct task *task = machine.waiting[self->place];
	struct candidate candidates[CARDS];
	struct facts facts = { .needed = task->gpus,
			       .duration = task->limit,
			       .nice = task->nice,
			       .filler = task->filler,
			       .for_devices = true,
			       .candidates = candidates,
			       .candidate_count = CARDS,
			       .known = ~0U,
			       .rivals = true,
			       .policy = machine.policy,
			       .queue = queue,
			       .self = self };
	int64_t ahead = nearest_ahead((size_t)self->place);
	struct decision decision;
	unsigned int cards = 0;

	for (int card = 0; card < CARDS; card++)
		candidates[card] = (struct candidate){
			.weight = WEIGHT_EXCLUSIVE,
			.known = ~0U,
			.ahead = ahead,
			.watches = ahead == NOBODY,
			.fill = { !!machine.running[card],
				  machine.running[card] ? WEIGHT_EXCLUSIVE : 0 }
		};
	gpulock_decide(&facts, &decision);
	if (decision.action != DECIDE_TAKE)
		die("DEADLOCK: job %lld is let go, and does not", (long long)self->place);
	for (size_t i = 0; i < decision.count; i++)
		cards |= 1U << (decision.candidates[i] - candidates);
	start(task, cards);
}

/* What each filler's keeper does with the plan. */
static void give_way(const struct queue *queue)
{
	for_each_holder (holder, queue) {
		struct task *task = machine.running[holder->scope];

		if (!holder->yields_to)
			continue;
		note_filler_run(task);
		task->length = machine.now - task->started + FILLER_ENDING;
	}
}

static bool step_by_policy(void)
{
	struct waiter *goer = NULL;
	struct queue queue;

	note_oldest();
	line_up(&queue);
	gpulock_plan(&queue, NULL);
	for (struct waiter *waiter = queue.waiters; waiter < queue.waiters + queue.waiter_count;
	     waiter++) {
		if (waiter->at_front && !waiter->front_since)
			machine.waiting[waiter->place]->front_since = queue.now;
		if (waiter->goes && !goer)
			goer = waiter;
	}
	if (goer)
		decide_as(&queue, goer);
	else
		give_way(&queue);
	gpulock_queue_free(&queue);
	return goer;
}

void replay(struct trace *trace, struct policy policy)
{
	simulate(trace, policy, step_by_policy, NULL);
}

struct trace replay_with_filler(struct trace *trace, struct policy policy)
{
	struct trace runs = { .users = 1 };

	simulate(trace, policy, step_by_policy, &runs);
	return runs;
}

static double model_use[MOST_USERS];

static int by_use(const void *first, const void *second)
{
	const struct task *a = *(struct task *const *)first, *b = *(struct task *const *)second;

	if (model_use[a->user] != model_use[b->user])
		return model_use[a->user] < model_use[b->user] ? -1 : 1;
	return a < b ? -1 : 1;
}

static int by_time(const void *first, const void *second)
{
	return (*(const int64_t *)first > *(const int64_t *)second) -
	       (*(const int64_t *)first < *(const int64_t *)second);
}

/*
 * The user who has used least goes first. If that job does not fit, its start is reserved, and
 * others may pass only if their limit ends before then. A job with no limit is taken to last for
 * ever.
 */
static bool step_by_model(void)
{
	unsigned int idle = 0, cards = 0;
	int64_t ends[CARDS], reserved;

	for (size_t i = 0; i < machine.waiting_count; i++)
		model_use[machine.waiting[i]->user] = use_now(machine.waiting[i]->user);
	for (int card = 0; card < CARDS; card++) {
		const struct task *task = machine.running[card];

		idle += !task;
		ends[card] = !task	   ? machine.now
			     : task->limit ? task->started + task->limit
					   : NEVER;
		if (task)
			model_use[task->user] += use_of(WEIGHT_WHOLE, machine.now - task->started);
	}
	qsort(ends, CARDS, sizeof(*ends), by_time);
	qsort(machine.waiting, machine.waiting_count, sizeof(struct task *), by_use);
	reserved = ends[machine.waiting[0]->gpus - 1];
	for (size_t i = 0; i < machine.waiting_count; i++) {
		struct task *task = machine.waiting[i];

		if (task->gpus > idle ||
		    (i && (!task->limit || machine.now + task->limit > reserved)))
			continue;
		for (unsigned int card = 0, left = task->gpus; left; card++) {
			cards |= (unsigned int)!machine.running[card] << card;
			left -= !machine.running[card];
		}
		start(task, cards);
		return true;
	}
	return false;
}

void replay_model(struct trace *trace)
{
	simulate(trace, (struct policy){ 0 }, step_by_model, NULL);
}
