// SPDX-License-Identifier: MIT
/* How much of the devices' time goes to jobs, when there is always one waiting. */
#include <unistd.h>

#include "bench/job.h"
#include "bench/locks.h"
#include "bench/table.h"
#include "gpulock.h"

#define JOBS 200
#define LENGTH (100 * MILLISECOND)

typedef pid_t starter_fn(struct log *log, size_t index, enum subject subject);

static pid_t start_caller(struct log *log, size_t index, enum subject subject)
{
	struct held held = { .subject = subject };
	struct gpulock_request *request;
	pid_t pid = spawn();

	if (pid)
		return pid;
	if (subject == OURS)
		must(!gpulock_request_new(&request) && !gpulock_acquire(request, &held.lock));
	else
		take(&held, subject, (int)(index % DEVICES));
	job_perform(&log->jobs[index]);
	give(&held);
	_exit(0);
}

/* Holds every device, in a process of its own so that no job inherits a descriptor. */
static pid_t start_gate(enum subject subject)
{
	pid_t pid = spawn();
	struct held held;

	for (int device = 0; !pid && device < DEVICES; device++)
		take(&held, subject, device);
	if (!pid)
		sleep_for_ever();
	await_sleep(pid);
	return pid;
}

/* flock has no "any device", so its jobs are dealt out in turn, which is ideal for equal jobs. */
static double percent_busy(starter_fn *starter, enum subject subject)
{
	struct log *log = log_new();
	pid_t gate = start_gate(subject), pids[JOBS];
	int64_t opened, busy = 0;
	double percent;

	for (size_t i = 0; i < JOBS; i++)
		pids[i] =
			starter(log, log_add(log, JOB_SINGLE, 1U << i % DEVICES, LENGTH), subject);
	for (size_t i = 0; i < JOBS; i++)
		await_sleep(pids[i]);
	opened = gpulock_clock_now();
	destroy(gate);
	for (size_t i = 0; i < JOBS; i++) {
		finish(pids[i]);
		must(log->jobs[i].started > opened);
		log->jobs[i].asked = opened;
		busy += log->jobs[i].ended - log->jobs[i].started;
	}
	percent = 100.0 * (double)busy / DEVICES / (double)log_span(log);
	log_free(log);
	return percent;
}

static void compare(const char *how, starter_fn *starter, bool with_flock)
{
	table_row("200 jobs of 100 ms, %s, %% busy", how);
	table_value(OURS, percent_busy(starter, OURS));
	if (with_flock)
		table_value(FLOCK, percent_busy(starter, FLOCK));
}

void bench_busy(void)
{
	work_in(setting.disk);
	compare("calls", start_caller, true);
	compare("`run`", job_start, setting.has_flock);
}
