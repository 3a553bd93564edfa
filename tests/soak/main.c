// SPDX-License-Identifier: MIT
/*
 * Usage: soak GPULOCK SEED GRANTS KILLS SECONDS [LIBRARY]
 * Harasses a crew of workers until both goals are reached, or SECONDS have passed if that is not 0.
 * The seed fixes every choice, but not the scheduler's. Some workers lock through LIBRARY.
 */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "bench/harness.h"
#include "gpulock.h"
#include "soak/admin.h"
#include "soak/board.h"
#include "soak/command.h"
#include "soak/crew.h"
#include "soak/job.h"

#define GRANTS_PER_KILL 19
#define ROUND (2 * SECOND)
#define ROUNDS_PER_REPORT 15
#define OVERTIME (4 * PATIENCE)

/* A deleted FIFO can hold everyone up for a second, and a long stop outlasts a ticket. */
#define DELETIONS_PER_ROUND 8
#define ROUNDS_PER_LONG_STOP 20
#define LONG_STOP (4200 * MILLISECOND)

/* Far more than the seats and slots of so few workers come to. */
#define MOST_FILES 1000
#define MOST_BYTES (2 << 20)

static uint64_t state;
static unsigned long kills, stops;
static int most_files;

/* Which files to count. */
enum kinds {
	PASSING, /* all but the policy, the table and the history, which are there to stay */
	DELETABLE, /* all but those whose loss would enable a card, or fail a change of policy */
};

static bool is_of(enum kinds kinds, const char *name)
{
	if (kinds == PASSING)
		return strcmp(name, "policy") != 0 && strcmp(name, "queue") != 0 &&
		       !strstr(name, "history");
	return !strstr(name, ".disabled") && !strstr(name, "draft.");
}

struct census {
	int files;
	off_t bytes;
	char chosen[NAME_MAX + 1]; /* any one of them */
};

static struct census take_census(enum kinds kinds)
{
	struct census census = { 0 };
	uint64_t choices = draw(&state, UINT32_MAX);
	DIR *dir = opendir(LOCKS);

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		struct stat st;

		if (fstatat(dirfd(dir), entry->d_name, &st, 0) || S_ISDIR(st.st_mode) ||
		    !is_of(kinds, entry->d_name))
			continue;
		census.bytes += st.st_size;
		if (!draw(&choices, (uint32_t)++census.files))
			snprintf(census.chosen, sizeof(census.chosen), "%s", entry->d_name);
	}
	if (dir)
		closedir(dir);
	return census;
}

static int any_worker(void)
{
	return (int)draw(&state, WORKERS);
}

static void stop_a_worker(int64_t time)
{
	int worker = any_worker();

	crew_stop(worker);
	sleep_for(time);
	crew_continue(worker);
	stops++;
}

static void harass(int64_t until)
{
	int64_t next_deletion = 0;

	for (int64_t now; (now = gpulock_clock_now()) < until; crew_check()) {
		sleep_for(draw(&state, 4 * MILLISECOND));
		crew_interrupt(any_worker());
		if (kills * GRANTS_PER_KILL < board->grants) {
			crew_replace(any_worker());
			kills++;
		}
		if (!draw(&state, 20))
			stop_a_worker(draw(&state, 5 * MILLISECOND));
		if (now >= next_deletion) {
			board_delete(take_census(DELETABLE).chosen);
			next_deletion = now + ROUND / DELETIONS_PER_ROUND;
		}
	}
}

/* A kill might undo a wedge, so now and then every request has to end without one. */
static void bring_to_rest(unsigned int round)
{
	int64_t deadline = gpulock_clock_now() + PATIENCE;

	board->rest = round;
	for (int member = 0; member < MEMBERS; member++) {
		for (; board->resting[member] != round; sleep_for(MILLISECOND)) {
			crew_check();
			if (gpulock_clock_now() > deadline)
				die("WEDGED: member %d's request does not end", member);
		}
	}
}

/* Those who were killed may still be dying, so this waits too. */
static void check_all_free(void)
{
	for (int key = 0; key < KEYS; key++) {
		char name[] = { (char)('a' + key), '\0' };
		struct gpulock_request *request;
		struct gpulock_lock *lock;

		must(!gpulock_request_new(&request) &&
		     !gpulock_request_parse(request, key < DEVICES ? "device" : "name", name) &&
		     !gpulock_request_set_timeout(request, PATIENCE / MILLISECOND));
		if (gpulock_acquire(request, &lock))
			die("WEDGED: nobody is inside, but %s", gpulock_message());
		must(!gpulock_release(lock));
		gpulock_request_free(request);
	}
}

static void check_size(void)
{
	struct census census = take_census(PASSING);

	most_files = MAX(most_files, census.files);
	if (census.files > MOST_FILES || census.bytes > MOST_BYTES)
		die("GROWTH: the directory has %d files of %lld bytes", census.files,
		    (long long)census.bytes);
}

static void check_reap(void)
{
	struct command reap;
	struct census census;

	if (command_run(&reap, "reap"))
		die("reap failed: %s", reap.said);
	census = take_census(PASSING);
	if (census.files)
		die("GROWTH: reap left %d files, such as %s", census.files, census.chosen);
}

static void report(int64_t elapsed)
{
	printf("%4" PRId64 " s: %lu grants (%lu nested, %lu nice, %lu under fair), %lu refused, "
	       "%lu withdrawn\n",
	       elapsed / SECOND, board->grants, board->nested, board->nice, board->under_fair,
	       board->refusals, board->withdrawals);
	printf("        %lu kills, %lu stops, %lu deletions; at most %d files\n", kills, stops,
	       board->deletions, most_files);
	printf("        %lu jobs run; %lu out of time, %lu wrappers killed; %lu waiters and "
	       "%lu holders cancelled\n",
	       board->runs, board->out_of_time, board->killed_wrappers, board->cancelled_waiters,
	       board->cancelled_holders);
	printf("        %lu changes of policy, %lu disablings\n", board->policies,
	       board->disablings);
	fflush(stdout);
}

static bool has_tried_everything(void)
{
	return kills && stops && board->deletions && board->nested && board->nice &&
	       board->under_fair && board->out_of_time && board->cancelled_waiters &&
	       board->cancelled_holders && board->disablings;
}

static void soak(uint64_t grant_goal, uint64_t kill_goal, int64_t length)
{
	int64_t started = gpulock_clock_now(), end = length ? started + length : NEVER;

	for (unsigned int round = 1;; round++) {
		int64_t now = gpulock_clock_now();

		if (board->grants >= grant_goal && kills >= kill_goal)
			end = MIN(end, now);
		/* However slow the machine, a run does not end before it has tested something. */
		if (now >= end && has_tried_everything())
			break;
		if (now - OVERTIME >= end) {
			report(now - started);
			die("IDLE: something that should happen never does");
		}
		board->rest = 0;
		harass(now < end ? MIN(now + ROUND, end) : now + ROUND);
		if (round % ROUNDS_PER_LONG_STOP == 5)
			stop_a_worker(LONG_STOP);
		bring_to_rest(round);
		check_size();
		check_all_free();
		if (round % ROUNDS_PER_REPORT == 0)
			report(gpulock_clock_now() - started);
	}
	report(gpulock_clock_now() - started);
}

static uint64_t number(const char *argument)
{
	const char *text = argument;
	uint64_t value;

	if (!gpulock_text_number(&text, 10, UINT32_MAX, &value) || *text)
		die("'%s' is not a number", argument);
	return value;
}

int main(int argc, char **argv)
{
	char gpulock[PATH_MAX], release[PATH_MAX], scratch[PATH_MAX];
	bool mixed = argc == 7;

	if (argc == 4 && !strcmp(argv[1], "job"))
		return job_main(number(argv[2]), argv[3]);
	if (argc - mixed != 6 || !realpath(argv[1], gpulock) ||
	    (mixed && !realpath(argv[6], release)))
		die("usage: soak GPULOCK SEED GRANTS KILLS SECONDS [LIBRARY]");
	state = number(argv[2]);
	make_scratch(scratch, "/tmp");
	must(!chdir(scratch) && !clearenv() && !setenv("GPULOCK_DIR", LOCKS, 1) &&
	     !setenv("GPULOCK_DEVICES", "a:24G,b:24G,c:24G,d:24G", 1));
	board_open(gpulock);
	admin_open();
	ledger_open();
	printf("seed %s: %d workers of %s, as %s\n", argv[2], WORKERS,
	       mixed ? "two releases" : "this release", crew_start(~state, mixed ? release : NULL));
	soak(number(argv[3]), number(argv[4]), (int64_t)number(argv[5]) * SECOND);
	crew_end();
	check_reap();
	puts("no overlap, no wedge, and nothing left after reap");
	return 0;
}
