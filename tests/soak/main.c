// SPDX-License-Identifier: MIT
/*
 * Usage: soak GPULOCK SEED GRANTS KILLS SECONDS [LIBRARY | apart DOUBLES]
 * Harasses a crew of workers until both goals are reached, or SECONDS have passed if that is not 0.
 * The seed fixes every choice, but not the scheduler's. Some workers lock through LIBRARY. With
 * `apart`, the crew is split over two directories, on the cards of the driver doubles in DOUBLES.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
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
	const char *directory = getenv("GPULOCK_DIR");
	DIR *dir = directory ? opendir(directory) : NULL;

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
			board_use_directory((int)draw(&state, (uint32_t)board->directories));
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
		char name[] = { (char)((key < DEVICES ? '0' : 'a') + key), '\0' };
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
	if (board->directories > 1)
		printf("        %lu nested in a holder of the other directory\n", board->across);
	printf("        %lu kills, %lu stops, %lu deletions; at most %d files\n", kills, stops,
	       board->deletions, most_files);
	printf("        %lu jobs run; %lu out of time, %lu wrappers killed; %lu waiters and "
	       "%lu holders cancelled\n",
	       board->runs, board->out_of_time, board->killed_wrappers, board->cancelled_waiters,
	       board->cancelled_holders);
	printf("        %lu reservations, %lu extensions, %lu jobs that yielded, %lu lazy ones\n",
	       board->reservations, board->extensions, board->yielded, board->lazy);
	printf("        %lu changes of policy, %lu disablings\n", board->policies,
	       board->disablings);
	fflush(stdout);
}

static bool has_tried_everything(void)
{
	return kills && stops && board->deletions && board->nested && board->nice &&
	       board->under_fair && board->out_of_time && board->cancelled_waiters &&
	       board->cancelled_holders && board->disablings && board->reservations &&
	       board->extensions && board->yielded &&
	       ((board->across && board->lazy) || board->directories == 1);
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
		for (int directory = 0; directory < board->directories; directory++) {
			board_use_directory(directory);
			check_size();
			check_all_free();
		}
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

/* A copy, since holders mark the file, and other tests have cards with the same ids. */
static void install_double(const char *folder, const char *name, const char *scratch)
{
	char path[2 * PATH_MAX];
	int from, to;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	from = open(path, O_RDONLY | O_CLOEXEC);
	snprintf(path, sizeof(path), "%s/%s", scratch, name);
	to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
	must(from >= 0 && to >= 0 && sendfile(to, from, NULL, INT_MAX) > 0 && !fchmod(to, 0755));
	close(from);
	close(to);
	/* This process's search path is fixed by now, but a loaded library is found by its name. */
	must(dlopen(path, RTLD_NOW) && !setenv("LD_LIBRARY_PATH", scratch, 1));
}

/* Workers inherit the list, so that their short timeouts are not spent on the driver. */
static void list_cards(void)
{
	struct gpulock_request *request;
	struct gpulock_lock *lock;

	must(!gpulock_request_new(&request) && !gpulock_request_set_devices(request, "0") &&
	     !gpulock_request_set_memory(request, 1) && !gpulock_acquire(request, &lock) &&
	     !gpulock_release(lock));
	gpulock_request_free(request);
}

int main(int argc, char **argv)
{
	char gpulock[PATH_MAX], extra[PATH_MAX], scratch[PATH_MAX];
	bool mixed = argc == 7;
	bool apart = argc == 8 && !strcmp(argv[6], "apart");

	if (argc == 4 && !strcmp(argv[1], "job"))
		return job_main(number(argv[2]), argv[3]);
	if ((mixed || apart ? !realpath(argv[argc - 1], extra) : argc != 6) ||
	    !realpath(argv[1], gpulock))
		die("usage: soak GPULOCK SEED GRANTS KILLS SECONDS [LIBRARY | apart DOUBLES]");
	if (apart && !access("/proc/driver/nvidia", F_OK)) {
		puts("two directories are left out: a real NVIDIA driver would hide the doubles");
		return 0;
	}
	state = number(argv[2]);
	make_scratch(scratch, "/tmp");
	must(!chdir(scratch) && !clearenv());
	board_open(gpulock, apart ? 2 : 1);
	board_use_directory(0);
	if (apart) {
		must(!setenv("DOUBLE_MACHINE", "gpu; gpu; gpu; gpu", 1));
		install_double(extra, "libcuda.so.1", scratch);
		install_double(extra, "libnvidia-ml.so.1", scratch);
		list_cards();
	} else {
		must(!setenv("GPULOCK_DEVICES", "a:24G,b:24G,c:24G,d:24G", 1));
	}
	admin_open();
	ledger_open();
	printf("seed %s: %d workers of %s%s, as %s\n", argv[2], WORKERS,
	       mixed ? "two releases" : "this release", apart ? " in two directories" : "",
	       crew_start(~state, mixed ? extra : NULL));
	soak(number(argv[3]), number(argv[4]), (int64_t)number(argv[5]) * SECOND);
	crew_end();
	for (int directory = 0; directory < board->directories; directory++) {
		board_use_directory(directory);
		check_reap();
	}
	puts("no overlap, no wedge, and nothing left after reap");
	return 0;
}
