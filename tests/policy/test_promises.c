// SPDX-License-Identifier: MIT
/* What the manual promises of the queue, on seeded loads that are replayed through the decision. */
#include "schedule/replay.h"
#include "support/sandbox.h"

#define ROUNDS 60
#define JOBS 120
#define OVERDUE 60 /* times the patience */
#define PATIENCE (5 * MINUTE)

static const struct policy arrival, fair = { true, PATIENCE, 0 };
static struct task tasks[JOBS];
static struct trace trace = { .tasks = tasks };

#define for_each_task(each) \
	for (struct task * (each) = tasks; (each) < tasks + trace.count; (each)++)

/* In jobs out of a hundred. */
struct mix {
	int limited, nice;
	bool exact; /* a job with a limit runs until it */
};

/* More than the machine can serve, from a few users who have used much and many who have not. */
static void invent(unsigned int seed, struct mix mix)
{
	static const unsigned int sizes[] = { 1, 1, 1, 1, 2, 2, 3, 4, 7, 8 };
	int64_t time = 0, gap = (2 + seed % 12) * MINUTE;

	trace.count = trace.users = JOBS;
	for_each_task (task) {
		time += 1 + rand_r(&seed) % (2 * gap);
		*task = (struct task){ .submitted = time };
		task->length = 1 + rand_r(&seed) % (MINUTE << rand_r(&seed) % 8);
		task->user = rand_r(&seed) % 2 ? rand_r(&seed) % 2 : task - tasks;
		task->gpus = sizes[rand_r(&seed) % COUNT_OF(sizes)];
		task->nice = rand_r(&seed) % 100 < mix.nice;
		if (rand_r(&seed) % 100 < mix.limited)
			task->limit = task->length * (mix.exact ? 1 : 1 + rand_r(&seed) % 20);
	}
}

/* How long the plan counts on it to run, if that is longer than it does. */
static int64_t allowance(const struct task *task)
{
	return MAX(task->length, task->limit);
}

/* When each would start if nobody passed anybody. This shares no code with the decision. */
static void serve_strictly(int64_t starts[JOBS])
{
	int64_t free_at[CARDS] = { 0 }, time = 0;

	for_each_task (task) {
		time = MAX(MAX(time, task->submitted), free_at[task->gpus - 1]);
		starts[task - tasks] = time;
		for (unsigned int taken = 0, at; taken < task->gpus; taken++) {
			for (at = 0; at + 1 < CARDS && free_at[at + 1] < time + task->length; at++)
				free_at[at] = free_at[at + 1];
			free_at[at] = time + task->length;
		}
	}
}

static void with_no_new_flag_and_no_policy_the_order_is_that_of_arrival(void **state)
{
	int64_t starts[JOBS] = { 0 };

	for (unsigned int seed = 0; seed < ROUNDS; seed++) {
		invent(seed, (struct mix){ 0 });
		serve_strictly(starts);
		replay(&trace, arrival);
		for_each_task (task)
			assert_int_equal(task->started, starts[task - tasks]);
	}
}

static void backfill_delays_nobody_when_every_job_runs_to_its_limit(void **state)
{
	int64_t starts[JOBS] = { 0 };
	int sooner = 0;

	for (unsigned int seed = 0; seed < ROUNDS; seed++) {
		invent(seed, (struct mix){ .limited = 100, .exact = true });
		serve_strictly(starts);
		replay(&trace, arrival);
		for_each_task (task) {
			assert_in_range(task->started, task->submitted, starts[task - tasks]);
			sooner += task->started < starts[task - tasks];
		}
	}
	assert_true(sooner > ROUNDS);
}

/* When it had the turn and the room, but for later jobs, had earlier ones run to their limits. */
static int64_t ready_at(const struct task *task)
{
	int64_t time = task->submitted;

	for (const struct task *earlier = tasks; earlier < task; earlier++)
		time = MAX(time, earlier->started);
	for (;;) {
		unsigned int busy = 0;
		int64_t next = NEVER;

		for (const struct task *earlier = tasks; earlier < task; earlier++) {
			if (earlier->started + allowance(earlier) <= time)
				continue;
			busy += earlier->gpus;
			next = MIN(next, earlier->started + allowance(earlier));
		}
		if (busy + task->gpus <= CARDS)
			return time;
		time = next;
	}
}

static int64_t worst_delay(int limited)
{
	int64_t worst = 0;

	for (unsigned int seed = 0; seed < ROUNDS; seed++) {
		invent(seed, (struct mix){ .limited = limited, .exact = seed % 2 });
		replay(&trace, arrival);
		for_each_task (task)
			worst = MAX(worst, task->started - ready_at(task));
	}
	return worst;
}

static void backfill_delays_a_turn_by_ten_minutes_at_most(void **state)
{
	assert_in_range(worst_delay(60), 5 * MINUTE, 10 * MINUTE);
}

static void and_not_at_all_when_every_job_has_a_limit(void **state)
{
	assert_int_equal(worst_delay(100), 0);
}

static void nice_never_goes_while_another_waits(void **state)
{
	int passed = 0;

	for (unsigned int seed = 0; seed < ROUNDS; seed++) {
		invent(seed, (struct mix){ .limited = 50, .nice = 30 });
		replay(&trace, seed % 2 ? fair : arrival);
		for_each_task (nice)
			for_each_task (other) {
				if (!nice->nice || other->nice || other->submitted >= nice->started)
					continue;
				assert_true(other->started <= nice->started);
				passed += other > nice;
			}
	}
	assert_true(passed > ROUNDS);
}

/* Sixty times the patience after the last of those that came before it has started. */
static int64_t overdue_at(const struct task *task)
{
	int64_t oldest = task->submitted;

	for (const struct task *earlier = tasks; earlier < task; earlier++)
		oldest = MAX(oldest, earlier->nice ? 0 : earlier->started);
	return oldest + OVERDUE * PATIENCE;
}

/* The bound in gpulock-policy(1). */
static int64_t latest_start(const struct task *task)
{
	int64_t overdue = overdue_at(task), drained = overdue;

	for_each_task (other)
		if (other->started <= overdue && other->started + other->length > overdue)
			drained = MAX(drained, other->started + allowance(other));
	return drained + PATIENCE;
}

static void nobody_starves_under_fair(void **state)
{
	int overdue = 0;

	for (unsigned int seed = 0; seed < ROUNDS; seed++) {
		invent(seed, (struct mix){ .limited = seed % 3 * 50, .nice = seed % 2 * 10 });
		replay(&trace, fair);
		for_each_task (task) {
			if (task->nice)
				continue;
			assert_in_range(task->started, task->submitted, latest_start(task));
			overdue += task->started >= overdue_at(task);
		}
	}
	assert_true(overdue > ROUNDS / 2);
}

/* Random loads come nowhere near the bound. Newcomers who each take the front in turn do. */
static void nor_a_heavy_user_among_endless_light_ones(void **state)
{
	trace.count = trace.users = JOBS;
	tasks[0] = (struct task){ .length = 100 * HOUR, .gpus = CARDS };
	tasks[1] = (struct task){ .submitted = 100 * HOUR - 1, .length = 1, .gpus = CARDS };
	for (unsigned int i = 2; i < JOBS; i++)
		tasks[i] = (struct task){ .submitted = 100 * HOUR - 1 + (i - 2) * PATIENCE,
					  .length = PATIENCE,
					  .user = i,
					  .gpus = CARDS };
	replay(&trace, fair);
	assert_in_range(tasks[1].started, overdue_at(&tasks[1]), latest_start(&tasks[1]));
}

static void add_task(struct task task)
{
	task.user = (unsigned int)trace.count;
	tasks[trace.count++] = task;
}

/* Why the bound counts limits: a job that ends early leaves its backfill behind. */
static void backfill_may_last_until_the_limit_of_a_job_that_has_ended(void **state)
{
	const int64_t late = (OVERDUE + 1) * PATIENCE;

	trace = (struct trace){ .tasks = tasks, .users = JOBS };
	add_task((struct task){ .length = late + 1, .limit = 100 * HOUR, .gpus = 1 });
	add_task((struct task){ .length = 1, .gpus = CARDS });
	add_task((struct task){
		.submitted = late, .length = 90 * HOUR, .limit = 90 * HOUR, .gpus = 1 });
	replay(&trace, fair);
	assert_in_range(tasks[1].started, 90 * HOUR, latest_start(&tasks[1]));
}

static void use_still_counts_in_a_backlog_that_is_older_than_the_bound(void **state)
{
	struct task *light = &tasks[JOBS - 1];

	trace.count = trace.users = JOBS;
	for_each_task (task)
		*task = (struct task){ .length = 10 * PATIENCE, .gpus = CARDS };
	light->user = 1;
	light->submitted = (2 * OVERDUE + 1) * PATIENCE;
	replay(&trace, fair);
	assert_in_range(light->started, light->submitted, light->submitted + 10 * PATIENCE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_no_new_flag_and_no_policy_the_order_is_that_of_arrival),
		cmocka_unit_test(backfill_delays_nobody_when_every_job_runs_to_its_limit),
		cmocka_unit_test(backfill_delays_a_turn_by_ten_minutes_at_most),
		cmocka_unit_test(and_not_at_all_when_every_job_has_a_limit),
		cmocka_unit_test(nice_never_goes_while_another_waits),
		cmocka_unit_test(nobody_starves_under_fair),
		cmocka_unit_test(nor_a_heavy_user_among_endless_light_ones),
		cmocka_unit_test(backfill_may_last_until_the_limit_of_a_job_that_has_ended),
		cmocka_unit_test(use_still_counts_in_a_backlog_that_is_older_than_the_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
