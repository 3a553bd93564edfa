// SPDX-License-Identifier: MIT
#include "bench/job.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct log *log_map(int flags)
{
	int fd = open("jobs", O_RDWR | O_CLOEXEC | flags, 0600);
	struct log *log;

	must(fd >= 0 && (!flags || !ftruncate(fd, sizeof(*log))));
	log = mmap(NULL, sizeof(*log), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	must(log != MAP_FAILED);
	close(fd);
	return log;
}

struct log *log_new(void)
{
	unlink("jobs");
	return log_map(O_CREAT);
}

void log_free(struct log *log)
{
	munmap(log, sizeof(*log));
}

size_t log_add(struct log *log, enum job_kind kind, unsigned int devices, int64_t length)
{
	must(log->count < MAX_JOBS);
	log->jobs[log->count] = (struct job){ .kind = kind, .devices = devices, .length = length };
	return log->count++;
}

int64_t log_span(const struct log *log)
{
	int64_t first = NEVER, last = 0;

	for (const struct job *job = log->jobs; job < log->jobs + log->count; job++) {
		first = MIN(first, job->asked);
		last = MAX(last, job->ended);
	}
	return last - first;
}

static const char **add_gpulock(const char **argv, const struct job *job)
{
	static const char *const options[] = {
		[JOB_TEST] = "--fraction=1/4",	[JOB_PAIR] = "--gpus=2",
		[JOB_BENCHMARK] = "--device=0", [JOB_SINGLE] = "--gpus=1",
		[JOB_BRIEF] = "--time=1m",
	};

	*argv++ = setting.gpulock;
	*argv++ = "run";
	*argv++ = options[job->kind];
	*argv++ = "--";
	return argv;
}

static const char **add_flock(const char **argv, const struct job *job)
{
	static const char *const files[DEVICES] = { "a.flock", "b.flock", "c.flock", "d.flock" };

	for (int device = 0; device < DEVICES; device++) {
		if (!(job->devices >> device & 1))
			continue;
		*argv++ = "flock";
		*argv++ = job->kind == JOB_TEST ? "-s" : "-x";
		*argv++ = files[device];
	}
	return argv;
}

pid_t job_start(struct log *log, size_t index, enum subject subject)
{
	const char *argv[3 * DEVICES + 4] = { 0 }, **rest;
	struct job *job = &log->jobs[index];
	char number[24];

	snprintf(number, sizeof(number), "%zu", index);
	rest = subject == OURS ? add_gpulock(argv, job) : add_flock(argv, job);
	*rest++ = setting.self;
	*rest++ = "--job";
	*rest = number;
	job->asked = gpulock_clock_now();
	return start(argv, -1);
}

void job_perform(struct job *job)
{
	job->started = gpulock_clock_now();
	sleep_for(job->length);
	job->ended = gpulock_clock_now();
}

void job_main(size_t index)
{
	must(index < MAX_JOBS);
	job_perform(&log_map(0)->jobs[index]);
}
