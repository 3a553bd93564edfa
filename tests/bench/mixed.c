// SPDX-License-Identifier: MIT
/* Test runners that keep every device full, and a few large jobs that arrive among them. */
#include <unistd.h>

#include "bench/job.h"
#include "bench/table.h"

#define RUNNERS (4 * DEVICES)
#define TESTS_EACH 12

/* Jobs that run one after another, from a given time on. */
struct lane {
	int64_t delay;
	size_t first, count;
};

static const struct {
	enum job_kind kind;
	unsigned int devices;
	int arrival_ms, length_ms;
} large[] = {
	{ JOB_BENCHMARK, 0x1, 500, 400 },
	{ JOB_PAIR, 0xc, 1300, 300 },
	{ JOB_PAIR, 0x3, 2100, 300 },
};

#define LANES (RUNNERS + COUNT_OF(large))

/* With four runners to a device, flock -s needs nothing more to keep each test to a quarter. */
static void plan(struct log *log, struct lane lanes[LANES])
{
	uint64_t seed = 1;

	for (unsigned int i = 0; i < RUNNERS; i++) {
		*lanes++ = (struct lane){ 5 * MILLISECOND * i, log->count, TESTS_EACH };
		for (int test = 0; test < TESTS_EACH; test++)
			log_add(log, JOB_TEST, 1U << i % DEVICES,
				(150 + draw(&seed, 200)) * MILLISECOND);
	}
	for (size_t i = 0; i < COUNT_OF(large); i++) {
		*lanes++ = (struct lane){ large[i].arrival_ms * MILLISECOND, log->count, 1 };
		log_add(log, large[i].kind, large[i].devices, large[i].length_ms * MILLISECOND);
	}
}

static struct log *perform(enum subject subject)
{
	struct log *log = log_new();
	struct lane lanes[LANES];
	pid_t pids[LANES];

	plan(log, lanes);
	for (size_t i = 0; i < LANES; i++) {
		pids[i] = spawn();
		if (pids[i])
			continue;
		sleep_for(lanes[i].delay);
		for (size_t job = 0; job < lanes[i].count; job++)
			finish(job_start(log, lanes[i].first + job, subject));
		_exit(0);
	}
	for (size_t i = 0; i < LANES; i++)
		finish(pids[i]);
	return log;
}

static int64_t longest_wait(const struct log *log, enum job_kind kind)
{
	int64_t longest = 0;

	for (const struct job *job = log->jobs; job < log->jobs + log->count; job++)
		if (job->kind == kind)
			longest = MAX(longest, job->started - job->asked);
	return longest;
}

void bench_mixed(void)
{
	static const char *const kinds[] = { "a test", "a two-device job", "the benchmark" };
	enum subject count = setting.has_flock ? 2 : 1;
	struct log *logs[2];

	work_in(setting.disk);
	for (enum subject s = 0; s < count; s++)
		logs[s] = perform(s);
	table_row("mixed load, total time, ms");
	for (enum subject s = 0; s < count; s++)
		table_value(s, (double)log_span(logs[s]) / MILLISECOND);
	for (enum job_kind kind = 0; kind < COUNT_OF(kinds); kind++) {
		table_row("  longest wait of %s, ms", kinds[kind]);
		for (enum subject s = 0; s < count; s++)
			table_value(s, (double)longest_wait(logs[s], kind) / MILLISECOND);
	}
	for (enum subject s = 0; s < count; s++)
		log_free(logs[s]);
}
