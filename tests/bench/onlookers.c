// SPDX-License-Identifier: MIT
/* The commands that look at everything, each at one size and at ten times that. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/cost.h"
#include "bench/crowd.h"
#include "bench/table.h"
#include "store/history.h"

#define PROCESSES 2000
#define SHARERS 500
#define JOBS 100000

static void time_command(const char *const argv[], int times)
{
	struct samples samples[3] = { 0 };

	for (int i = 0; i < times; i++) {
		struct cost cost = cost_of(argv);

		samples_add(&samples[0], cost.elapsed / MILLISECOND);
		samples_add(&samples[1], cost.cpu / MILLISECOND);
		samples_add(&samples[2], cost.megabytes);
	}
	for (unsigned int i = 0; i < COUNT_OF(samples); i++)
		table_median(i, &samples[i]);
}

void bench_status(void)
{
	struct crowd crowd = { 0 };

	work_in(setting.disk);
	use_doubles(true);
	for (size_t size = PROCESSES / 10; size <= PROCESSES; size *= 10) {
		while (crowd.size < size)
			if (crowd_fork(&crowd))
				sleep_for_ever();
		crowd_settle(&crowd);
		table_row("`status`, %zu processes", size);
		time_command(ARGV(setting.gpulock, "status"), 30);
	}
	crowd_kill(&crowd);
	use_doubles(false);
}

void bench_reap(void)
{
	struct crowd crowd = { 0 };

	work_in(setting.memory);
	for (size_t size = SHARERS / 10; size <= SHARERS; size *= 10) {
		while (crowd.size < size) {
			struct gpulock_request *request;
			struct gpulock_lock *lock;

			/* One that collided with another would sleep before it held. */
			crowd_settle(&crowd);
			if (!crowd_fork(&crowd))
				continue;
			request = request_with("device", "a");
			must(!gpulock_request_set_shared(request) &&
			     !gpulock_acquire(request, &lock));
			sleep_for_ever();
		}
		crowd_settle(&crowd);
		table_row("`reap`, %zu live sharers", size);
		time_command(ARGV(setting.gpulock, "reap"), 3);
	}
	crowd_kill(&crowd);
}

/* One user's jobs of up to a quarter of an hour, one ending every five minutes until now. */
static void write_history(const char *path, int count)
{
	static const char *const keys[] = { "a", "b", "c", "d" };
	int64_t now = gpulock_clock_wall() / MILLISECOND;
	FILE *file = fopen(path, "we");
	uint64_t seed = 1;

	must(file);
	for (int left = count; left--;) {
		struct history_entry entry = { .ended = now - left * INT64_C(300000),
					       .weight = WEIGHT_EXCLUSIVE,
					       .total = WEIGHT_WHOLE,
					       .ending = ENDED_EXITED,
					       .keys = keys[left % DEVICES],
					       .program = "python",
					       .label = "" };
		struct buffer line = { 0 };

		entry.started = entry.ended - draw(&seed, 900000);
		entry.queued = entry.started - draw(&seed, 900000);
		gpulock_history_format(&entry, &line);
		must(!line.failed && fwrite(line.data, line.length, 1, file));
		free(line.data);
	}
	must(!fclose(file));
}

void bench_history(void)
{
	char path[64];

	work_in(setting.disk);
	/* That makes the lock directory. */
	must(!gpulock_release(lock_with("gpus", "1")));
	snprintf(path, sizeof(path), "locks/" HISTORY_PREFIX "%u", geteuid());
	for (int count = JOBS / 10; count <= JOBS; count *= 10) {
		write_history(path, count);
		table_row("`history`, %d jobs", count);
		time_command(ARGV(setting.gpulock, "history"), 5);
	}
	table_row("  with `--json`");
	time_command(ARGV(setting.gpulock, "history", "--json"), 5);
	table_row("  with `--csv`");
	time_command(ARGV(setting.gpulock, "history", "--csv"), 5);
	must(!unlink(path));
}
