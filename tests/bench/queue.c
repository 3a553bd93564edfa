// SPDX-License-Identifier: MIT
/* A crowd of sleeping processes, each of which takes the lock once and gives it up at once. */
#include <math.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/locks.h"
#include "bench/table.h"

#define LONGEST 5000
#define PATIENCE_S 120

struct crowd {
	sem_t arrived, served;
	atomic_int count;
	int64_t times[LONGEST + 1]; /* of the first release, then of each turn */
	int size;
	pid_t pids[LONGEST];
};

static _Noreturn void wait_in(struct crowd *crowd, int length, const struct held *gate)
{
	struct held held;
	int turn;

	/* The copy of a flock would keep it held. */
	if (gate->subject != OURS)
		close(gate->fd);
	/* As in the other rows, the first lock after a fork, with its page faults, is not timed. */
	take(&held, gate->subject, 1);
	give(&held);
	sem_post(&crowd->arrived);
	take(&held, gate->subject, 0);
	turn = ++crowd->count;
	crowd->times[turn] = gpulock_clock_now();
	give(&held);
	if (turn == length)
		sem_post(&crowd->served);
	/* Exiting costs more than a turn does, so it comes later. */
	sleep_for_ever();
}

/* Lets a hundred arrive at a time. False if the time ran out. */
static bool gather(struct crowd *crowd, int length, const struct held *gate,
		   const struct timespec *limit)
{
	while (crowd->size < length) {
		int first = crowd->size;

		while (crowd->size < first + 100) {
			pid_t pid = spawn();

			if (!pid)
				wait_in(crowd, length, gate);
			crowd->pids[crowd->size++] = pid;
		}
		for (int i = first; i < crowd->size; i++)
			if (sem_timedwait(&crowd->arrived, limit))
				return false;
		for (int i = first; i < crowd->size; i++)
			await_sleep(crowd->pids[i]);
		if (time(NULL) >= limit->tv_sec)
			return false;
	}
	return true;
}

static void disperse(struct crowd *crowd)
{
	/* From the back, so that no death wakes anyone. */
	for (int i = crowd->size; i--;)
		kill(crowd->pids[i], SIGKILL);
	for (int i = 0; i < crowd->size; i++)
		destroy(crowd->pids[i]);
	munmap(crowd, sizeof(*crowd));
}

/* Returns the mean time for a waiter, and adds each one's to `turns`. Infinite if it gave up. */
static double serve(enum subject subject, int length, struct samples *turns)
{
	struct timespec limit = { .tv_sec = time(NULL) + PATIENCE_S };
	struct crowd *crowd = shared_memory(sizeof(*crowd));
	double mean = 0;
	struct held gate;
	bool done;

	must(!sem_init(&crowd->arrived, 1, 0) && !sem_init(&crowd->served, 1, 0));
	take(&gate, subject, 0);
	done = gather(crowd, length, &gate, &limit);
	crowd->times[0] = gpulock_clock_now();
	give(&gate);
	done = done && !sem_timedwait(&crowd->served, &limit);
	for (int i = 0; i < length; i++) {
		double turn = (double)(crowd->times[i + 1] - crowd->times[i]) / MICROSECOND;

		samples_add(turns, done ? turn : INFINITY);
		mean += turn / length;
	}
	disperse(crowd);
	return done ? mean : INFINITY;
}

static void compare(int length, int rounds, enum subject last)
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
}

void bench_queue(void)
{
	compare(100, 9, POLLED);
	table_multiple(BARE);
	/* So many pollers would keep every core busy before the queue had formed. */
	compare(1000, 9, BARE);
	table_multiple(BARE);
}

void bench_long_queue(void)
{
	compare(LONGEST, 1, BARE);
	table_multiple(BARE);
}
