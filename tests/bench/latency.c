// SPDX-License-Identifier: MIT
/* One lock and at most one waiter. The subjects take turns, so that noise falls on all alike. */
#include "bench/locks.h"
#include "bench/peer.h"
#include "bench/table.h"

#define ROUNDS 400
#define FILELOCK_PERIOD (50 * MILLISECOND)

/* Takes samples, given two peers that hold nothing, and leaves them so. */
typedef void trial_fn(enum subject subject, struct peer peers[2], struct samples *samples);

static int64_t poll_period(enum subject subject)
{
	return subject == POLLED ? POLL_PERIOD : subject == FILELOCK ? FILELOCK_PERIOD : 0;
}

/* Those that poll are slow, so they get only every `sparse`th round. */
static void compare(const char *title, trial_fn *trial, int sparse)
{
	struct samples samples[SUBJECTS] = { 0 };
	struct peer peers[SUBJECTS][2];

	work_in(setting.disk);
	for (enum subject s = 0; s < SUBJECTS; s++)
		for (int i = 0; i < 2 && is_installed(s); i++)
			peer_start(&peers[s][i], s);
	for (int round = 0; round < ROUNDS; round++) {
		for (int turn = 0; turn < SUBJECTS; turn++) {
			enum subject s = (round + turn) % SUBJECTS;

			if (is_installed(s) && (!poll_period(s) || round % sparse == 0))
				trial(s, peers[s], &samples[s]);
		}
	}
	for (enum subject s = 0; s < SUBJECTS; s++)
		for (int i = 0; i < 2 && is_installed(s); i++)
			peer_kill(&peers[s][i]);
	table_row("%s, us", title);
	table_samples(samples);
}

static void cycle(enum subject subject, struct peer peers[2], struct samples *samples)
{
	(void)subject;
	peer_tell(peers, CYCLES);
	for (int i = 0; i < BATCH; i++)
		samples_add(samples, (double)peer_answer(peers) / MICROSECOND);
}

/* The first holds and the second waits, at a random point in its polling if it polls. */
static void line_up(enum subject subject, struct peer peers[2])
{
	static uint64_t seed;

	peer_ask(&peers[0], LOCK);
	peer_tell(&peers[1], LOCK);
	await_sleep(peers[1].pid);
	sleep_for(MILLISECOND + draw(&seed, (uint32_t)poll_period(subject)));
}

static void let_go(const struct peer *peer)
{
	peer_tell(peer, UNLOCK);
	peer_ask(peer, WHEN_UNLOCKED);
}

static void hand_over(enum subject subject, struct peer peers[2], struct samples *samples)
{
	int64_t acquired;

	line_up(subject, peers);
	peer_tell(&peers[0], UNLOCK);
	acquired = peer_answer(&peers[1]);
	samples_add(samples, (double)(acquired - peer_ask(&peers[0], WHEN_UNLOCKED)) / MICROSECOND);
	let_go(&peers[1]);
}

static void kill_holder(enum subject subject, struct peer peers[2], struct samples *samples)
{
	int64_t killed;

	line_up(subject, peers);
	killed = gpulock_clock_now();
	peer_kill(&peers[0]);
	samples_add(samples, (double)(peer_answer(&peers[1]) - killed) / MICROSECOND);
	let_go(&peers[1]);
	peer_start(&peers[0], subject);
}

void bench_cycle(void)
{
	compare("lock + unlock, nobody waiting", cycle, 1);
	table_multiple(BARE);
}

void bench_handover(void)
{
	compare("release to next holder", hand_over, 10);
	table_multiple(BARE);
}

void bench_kill(void)
{
	compare("SIGKILL to next holder", kill_holder, 10);
	table_multiple(BARE);
}
