// SPDX-License-Identifier: MIT
/*
 * A trace as real processes of real users, in compressed time. The ten-minute horizon and the
 * half-life cannot be compressed, so it is compared with a replay of the compressed trace, which
 * has the same constants. The replay at full scale shows what compressing has changed.
 */
#include "schedule/live.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/harness.h"
#include "format/row.h"
#include "schedule/figures.h"

#define MOST_LIVE 1000
#define FIRST_UID 61000
/* These are milliseconds of real time. */
#define DURATION MINUTE
#define LEAST_GAP 20 /* so that processes join the queue in the order in which they are started */
#define LEAST_LENGTH 20
#define KILL_AFTER ROW_TIME_MS
#define LEEWAY 200 /* in a limit, for the job's own start */

static int gpulock = -1; /* open, since other users may have no path to it */

static int64_t now_ms(void)
{
	return gpulock_clock_now() / MILLISECOND;
}

static struct trace copy_of(const struct trace *trace)
{
	struct trace copy = { calloc(trace->count, sizeof(struct task)), trace->count, trace->users,
			      trace->names };

	must(copy.tasks);
	memcpy(copy.tasks, trace->tasks, trace->count * sizeof(struct task));
	return copy;
}

/* A limit includes the time to end, and is rounded as the queue rounds it. */
static struct trace compress(const struct trace *trace, int64_t speed)
{
	struct trace small = copy_of(trace);
	int64_t earliest = 0;

	for (struct task *task = small.tasks; task < small.tasks + small.count; task++) {
		task->submitted =
			MAX((task->submitted - trace->tasks->submitted) / speed, earliest);
		earliest = task->submitted + LEAST_GAP;
		task->length = MAX(task->length / speed, LEAST_LENGTH);
		if (task->limit)
			task->limit =
				roundup(task->limit / speed + LEEWAY + KILL_AFTER, ROW_TIME_MS);
	}
	return small;
}

static void print_expanded(const char *how, const char *policy, const struct trace *small,
			   int64_t speed)
{
	struct figures figures = figures_of(small);
	double *each[] = { &figures.mean, &figures.p95, &figures.per_user, &figures.worst,
			   &figures.idle };

	for (size_t i = 0; i < COUNT_OF(each); i++)
		*each[i] *= (double)speed;
	figures_print(how, policy, figures);
}

static pid_t start_gpulock(uid_t uid, int output, const char *const argv[])
{
	pid_t pid = spawn();

	if (pid)
		return pid;
	must(dup2(output, STDOUT_FILENO) >= 0 && !setgroups(0, NULL) && !setgid(uid) &&
	     !setuid(uid));
	fexecve(gpulock, (char *const *)argv, environ);
	die("user %u cannot run the command", uid);
}

static void set_policy(struct policy policy)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	char patience[48];

	snprintf(patience, sizeof(patience), "--patience=%" PRId64 "ms", policy.patience);
	finish(start_gpulock(0, null,
			     (const char *[]){ "gpulock", "policy",
					       policy.fair ? "fair" : "arrival",
					       policy.fair ? patience : NULL, NULL }));
	close(null);
}

/* The job prints its index as it starts, so the time comes from no record of the product's. */
static pid_t submit(const struct task *task, size_t index, int output)
{
	char gpus[24], limit[40], kill_after[40], script[80];
	const char *argv[12] = { "gpulock", "run", "--quiet", gpus }, **rest = argv + 4;

	snprintf(gpus, sizeof(gpus), "--gpus=%u", task->gpus);
	snprintf(limit, sizeof(limit), "--time=%" PRId64 "ms", task->limit - KILL_AFTER);
	snprintf(kill_after, sizeof(kill_after), "--kill-after=%dms", KILL_AFTER);
	snprintf(script, sizeof(script), "echo %07zu; exec sleep %.3f", index,
		 (double)task->length / 1000);
	if (task->limit) {
		*rest++ = limit;
		*rest++ = kill_after;
	}
	*rest++ = "sh";
	*rest++ = "-c";
	*rest = script;
	return start_gpulock(FIRST_UID + task->user, output, argv);
}

static void perform(struct trace *trace)
{
	size_t submitted = 0, started = 0;
	int64_t origin = now_ms();
	pid_t pids[MOST_LIVE] = { 0 };
	int starts[2];

	must(!pipe2(starts, O_CLOEXEC));
	while (started < trace->count) {
		int64_t due =
			submitted < trace->count ? trace->tasks[submitted].submitted : 3 * DURATION;
		struct pollfd ready = { .fd = starts[0], .events = POLLIN };
		char line[9] = "";

		if (poll(&ready, 1, (int)MAX(origin + due - now_ms(), 0)) > 0) {
			must(read(starts[0], line, 8) == 8);
			trace->tasks[strtoul(line, NULL, 10)].started = now_ms() - origin;
			started++;
		} else if (submitted < trace->count) {
			pids[submitted] = submit(&trace->tasks[submitted], submitted, starts[1]);
			submitted++;
		} else {
			die("%zu jobs never started", trace->count - started);
		}
	}
	for (size_t i = 0; i < trace->count; i++)
		finish(pids[i]);
	close(starts[0]);
	close(starts[1]);
}

/* Times drift by a few milliseconds at each hand-over, so it is the order that can be compared. */
static double percent_in_order(const struct trace *live, const struct trace *replayed)
{
	double pairs = 0, agreed = 0;

	for (size_t i = 0; i < live->count; i++) {
		for (size_t j = 0; j < live->count; j++) {
			if (replayed->tasks[i].started >= replayed->tasks[j].started)
				continue;
			pairs++;
			agreed += live->tasks[i].started <= live->tasks[j].started;
		}
	}
	return pairs ? 100 * agreed / pairs : 100;
}

static double compare(struct trace *trace, bool fair, int64_t speed, const char *scratch)
{
	struct policy policy = policy_of(fair);
	struct trace small = compress(trace, speed), live = copy_of(&small);
	const char *name = fair ? "fair" : "arrival";
	char locks[PATH_MAX + 16];
	double agreed;

	replay(trace, policy);
	figures_print("full scale", name, figures_of(trace));
	policy.patience = MAX(policy.patience / speed, 1);
	replay(&small, policy);
	print_expanded("compressed", name, &small, speed);
	/* Each policy starts with no history. */
	snprintf(locks, sizeof(locks), "%s/%s", scratch, name);
	must(!setenv("GPULOCK_DIR", locks, 1));
	set_policy(policy);
	perform(&live);
	print_expanded("live", name, &live, speed);
	agreed = percent_in_order(&live, &small);
	free(small.tasks);
	free(live.tasks);
	return agreed;
}

void live_compare(struct trace trace, const char *command)
{
	char scratch[PATH_MAX];
	int64_t span = 0, speed;
	double agreed[2];

	if (geteuid())
		die("LIVE needs root, to run the jobs as different users");
	if (trace.count > MOST_LIVE)
		die("LIVE takes %d jobs at most", MOST_LIVE);
	gpulock = command ? open(command, O_RDONLY | O_CLOEXEC) : -1;
	if (gpulock < 0)
		die("the command is missing; use 'make bench-schedule'");
	make_scratch(scratch, "/var/tmp");
	must(!chdir(scratch) && !clearenv() && !setenv("PATH", "/usr/bin:/bin", 1) &&
	     !setenv("GPULOCK_DEVICES", "a,b,c,d,e,f,g,h", 1));
	replay(&trace, (struct policy){ 0 });
	for (const struct task *task = trace.tasks; task < trace.tasks + trace.count; task++)
		span = MAX(span, task->started + task->length - trace.tasks->submitted);
	speed = span / DURATION + 1;
	printf("%zu jobs over %.0f hours, at %" PRId64
	       " times the speed. Half of them declare limits.\n\n",
	       trace.count, (double)span / HOUR, speed);
	figures_print_heading("");
	for (int fair = 0; fair < 2; fair++)
		agreed[fair] = compare(&trace, fair, speed, scratch);
	printf("\nPairs of jobs that started in the order of the compressed replay: "
	       "%.1f%% under arrival, %.1f%% under fair.\n",
	       agreed[0], agreed[1]);
}
