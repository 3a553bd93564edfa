// SPDX-License-Identifier: MIT
/* What it costs to watch jobs that share one of the doubles' cards, and only sleep. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"
#include "bench/table.h"

#define LOG "watch.log"

/* The calls so far of a function, by processes that are still there or by all. */
static double count_calls(const char *function, bool living)
{
	FILE *log = fopen(LOG, "re");
	struct proc_stat stat;
	double count = 0;
	char line[128];

	must(log);
	while (fgets(line, sizeof(line), log))
		count += strstr(line, function) &&
			 !(living && gpulock_proc_stat((pid_t)strtol(line, NULL, 10), &stat));
	fclose(log);
	return count;
}

static double seconds_of_children(void)
{
	struct rusage usage;

	must(!getrusage(RUSAGE_CHILDREN, &usage));
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* The CPU time is all that the runs take, their starts and ends included. */
static void measure(int jobs, int seconds)
{
	double cpu = seconds_of_children(), questions;
	int64_t end = gpulock_clock_now() + (seconds - 1) * SECOND, span;
	int status, started[2];
	char script[64], byte;

	unlink(LOG);
	must(!pipe2(started, O_CLOEXEC));
	snprintf(script, sizeof(script), "echo; exec sleep %d", seconds);
	for (int i = 0; i < jobs; i++) {
		start(ARGV(setting.gpulock, "run", "-qsd0", "sh", "-c", script), started[1]);
		must(read(started[0], &byte, 1) == 1);
	}
	questions = count_calls("UtilizationRates", false);
	span = end - gpulock_clock_now();
	must(span > 0);
	sleep_for(span);
	questions = count_calls("UtilizationRates", false) - questions;
	table_row(jobs > 1 ? "%d sharers of one card" : "%d job", jobs);
	table_value(1, questions / DEVICES * SECOND / (double)span);
	table_value(2, count_calls("nvmlInit", true));
	for (int i = 0; i < jobs; i++)
		must(wait(&status) > 0 && !status);
	table_value(0, (seconds_of_children() - cpu) * 100 / seconds / jobs);
	close(started[0]);
	close(started[1]);
}

void bench_watch(void)
{
	char log[PATH_MAX + sizeof(LOG)];

	work_in(setting.disk);
	use_doubles(true);
	/* A keeper leaves its working directory. */
	snprintf(log, sizeof(log), "%s/" LOG, setting.disk);
	setenv("DOUBLE_LOG", log, 1);
	measure(1, 20);
	measure(200, 80);
	unsetenv("DOUBLE_LOG");
	use_doubles(false);
}
