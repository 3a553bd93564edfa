// SPDX-License-Identifier: MIT
/* A crowd of sleeping processes, each of which takes the lock once and gives it up at once. */
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/locks.h"
#include "bench/table.h"

#define LONGEST 5000
#define PATIENCE_S 60

struct crowd {
	sem_t arrived, served;
	atomic_int count;
	int64_t times[LONGEST + 1]; /* of the first release, then of each turn */
	pid_t pids[LONGEST];
};

/* Our own time for each of 100 waiters, once it is known. */
static double short_cost;

static _Noreturn void wait_in(struct crowd *crowd, enum subject subject, int length,
			      const struct held *gate)
{
	struct held held;
	int turn;

	/* The copy of a flock would keep it held. */
	if (subject != OURS)
		close(gate->fd);
	sem_post(&crowd->arrived);
	take(&held, subject, 0);
	turn = ++crowd->count;
	crowd->times[turn] = gpulock_clock_now();
	give(&held);
	if (turn == length)
		sem_post(&crowd->served);
	/* Exiting costs more than a turn does, so it comes later. */
	for (;;)
		pause();
}

static void await(sem_t *event)
{
	struct timespec limit = { .tv_sec = gpulock_clock_wall() / SECOND + PATIENCE_S };

	must(!sem_timedwait(event, &limit));
}

/* Returns the mean time for a waiter, and adds each one's to `turns`. */
static double serve(enum subject subject, int length, struct samples *turns)
{
	struct crowd *crowd = shared_memory(sizeof(*crowd));
	struct held gate;
	double mean;

	must(!sem_init(&crowd->arrived, 1, 0) && !sem_init(&crowd->served, 1, 0));
	take(&gate, subject, 0);
	for (int i = 0; i < length; i++) {
		pid_t pid = spawn();

		if (!pid)
			wait_in(crowd, subject, length, &gate);
		crowd->pids[i] = pid;
	}
	for (int i = 0; i < length; i++)
		await(&crowd->arrived);
	for (int i = 0; i < length; i++)
		await_sleep(crowd->pids[i]);
	crowd->times[0] = gpulock_clock_now();
	give(&gate);
	await(&crowd->served);
	for (int i = 0; i < length; i++) {
		samples_add(turns, (double)(crowd->times[i + 1] - crowd->times[i]) / MICROSECOND);
		kill(crowd->pids[i], SIGKILL);
	}
	for (int i = 0; i < length; i++)
		destroy(crowd->pids[i]);
	mean = (double)(crowd->times[length] - crowd->times[0]) / MICROSECOND / length;
	munmap(crowd, sizeof(*crowd));
	return mean;
}

/* Returns our own figure. */
static double compare(int length, int rounds, enum subject last)
{
	struct samples means[SUBJECTS] = { 0 }, turns[SUBJECTS] = { 0 };

	work_in(setting.memory);
	for (int round = 0; round < rounds; round++)
		for (enum subject s = 0; s <= last; s++)
			samples_add(&means[s], serve(s, length, &turns[s]));
	table_row("per waiter, queue of %d, us", length);
	for (enum subject s = 0; s <= last; s++) {
		table_pair(s, samples_percentile(&means[s], 50), samples_percentile(&turns[s], 99));
		samples_clear(&means[s]);
		samples_clear(&turns[s]);
	}
	return table_get(OURS);
}

static void add_growth(double cost)
{
	table_row("  as a multiple of the cost at 100");
	table_value(OURS, cost / short_cost);
}

void bench_queue(void)
{
	double cost;

	short_cost = compare(100, 15, POLLED);
	/* So many pollers would keep every core busy before the queue had formed. */
	cost = compare(1000, 5, BARE);
	table_multiple(MUST, 3, BARE);
	add_growth(cost);
	table_at_most(MUST, 2);
}

void bench_long_queue(void)
{
	if (!short_cost)
		short_cost = compare(100, 15, BARE);
	add_growth(compare(LONGEST, 1, BARE));
	/* Flat, give or take the noise. */
	table_at_most(AIM, 1.25);
}
