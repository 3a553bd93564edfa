// SPDX-License-Identifier: MIT
/* The watcher: looks, and carries out what the rules say. The keeper may kill it at any moment. */
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reserve/reserve.h"
#include "run/watch.h"

/* The holders of one card look this often between them. */
#define CROWD_GAP (250 * MILLISECOND)
/* A stray does harm, and a young one has nothing to save. */
#define SHORTEST_GRACE (500 * MILLISECOND)

static void wake_keeper(const struct watching *watch)
{
	if (getppid() == watch->keeper)
		kill(watch->keeper, SIGCHLD);
}

static void find_job(const struct watching *watch, struct family *job)
{
	*job = (struct family){ .adopter = watch->keeper, .skip = watch->job->sentry };
	if (watch->job->reservation)
		reservation_find(watch->job, job);
	else
		family_update(job);
}

/* Through the wrapper or, once that has gone, on the stderr of the process concerned, if any. */
PRINTF_LIKE(4, 5)
static void say(const struct watching *watch, enum response response,
		const struct relative *process, const char *format, ...)
{
	struct findings *findings = &watch->job->findings;
	char raw[NOTICE_SIZE], line[NOTICE_SIZE];
	struct family job = { 0 };
	struct proc_stat keeper;
	va_list args;

	if (response == RESPONSE_TELL && watch->job->options->quiet)
		return;
	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	gpulock_text_clean(line, sizeof(line), raw);
	if (!watch->released && !watch->job->worker && !gpulock_proc_stat(watch->keeper, &keeper) &&
	    keeper.parent == watch->job->wrapper) {
		memcpy(findings->notices[findings->notice_count % MAX_NOTICES], line, sizeof(line));
		findings->notice_count++;
		return;
	}
	if (!process)
		find_job(watch, &job);
	if (process || job.count)
		relative_tell(process ? process : job.members, line);
	family_free(&job);
}

/* As `run -d` takes it. */
static const char *title(const struct watching *watch, size_t index, char text[NAME_SIZE])
{
	const struct device *device = &watch->inventory->devices[index];

	snprintf(text, NAME_SIZE, "%d", device->ordinal);
	return device->ordinal < 0 ? device->id : text;
}

static void name_stray(const struct watching *watch, const struct relative *stray, size_t device,
		       enum response response)
{
	const char *fate = response == RESPONSE_END ? ", which is someone else's, so it is ended"
						    : " without its lock";
	char name[NAME_IN_PROC_SIZE], text[NAME_SIZE];
	const char *card = title(watch, device, text);

	relative_name(stray, name);
	if (watch->released)
		say(watch, response, stray,
		    "pid %d (%s) is using GPU %s%s. It outlived its job; use --orphans=wait",
		    stray->pid, name, card, fate);
	else if (watch->job->options->plan)
		say(watch, response, stray,
		    "pid %d (%s) is using GPU %s%s. --lazy needs it to keep the job's "
		    "CUDA_INJECTION64_PATH, which env -i or a profiler would change",
		    stray->pid, name, card, fate);
	else
		say(watch, response, stray,
		    "pid %d (%s) is using GPU %s%s. It probably sets %s itself: remove that line, "
		    "or ask for that GPU with -d %s",
		    stray->pid, name, card, fate,
		    watch->inventory->kind == DEVICE_AMD ? "ROCR_VISIBLE_DEVICES"
							 : "CUDA_VISIBLE_DEVICES",
		    card);
}

/* Only what a search for the job finds is named or signalled. */
static void handle_strays(const struct watching *watch, const struct job_sample *sample,
			  const struct ruling *ruling)
{
	struct family job = { 0 }, ended = { 0 };
	int64_t grace = MIN(MAX((gpulock_clock_now() - watch->taken) / 10, SHORTEST_GRACE),
			    grace_of(watch->job));
	struct cause cause = { REASON_END, grace };
	int64_t kill_time;

	for (size_t i = 0; i < sample->visit_count; i++) {
		const struct relative *stray;

		if (ruling->visits[i] && !job.count)
			find_job(watch, &job);
		stray = family_member(&job, sample->visits[i].pid);
		if (!ruling->visits[i] || !stray || stray->stat.start != sample->visits[i].start)
			continue;
		name_stray(watch, stray, sample->visits[i].device, ruling->visits[i]);
		if (ruling->visits[i] != RESPONSE_END || family_add(&ended, stray) ||
		    watch->released)
			continue;
		watch->job->findings.lost_stray = true;
		if (stray->pid == watch->job->command && !watch->job->ended)
			watch->job->findings.lost_command = true;
	}
	if (job.count)
		wake_keeper(watch);
	for_each_member (stray, &ended)
		relative_terminate(stray, cause);
	kill_time = gpulock_clock_now() + grace;
	for_each_member (stray, &ended)
		if (!relative_is_gone(stray) && !process_await(stray->pid, false, kill_time))
			relative_signal(stray, SIGKILL, cause);
	family_free(&ended);
	family_free(&job);
}

static void handle_job(const struct watching *watch, const struct job_sample *sample,
		       const struct ruling *ruling)
{
	const struct card_sample *card = &sample->cards[ruling->device];
	const char *fate = sample->cap ? ", so it is ended"
				       : ", and has memory that another job was promised, so it "
					 "is ended";
	char used[UNITS_SIZE], limit[UNITS_SIZE], text[NAME_SIZE];

	if (ruling->memory)
		say(watch, ruling->memory, NULL,
		    "the job is using %s of GPU %s, over its budget of %s%s; ask for more",
		    gpulock_format_size(used, (uint64_t)card->memory),
		    title(watch, ruling->device, text),
		    gpulock_format_size(limit, (uint64_t)card->budget),
		    ruling->memory == RESPONSE_END ? fate : "");
	if (ruling->memory == RESPONSE_END) {
		watch->job->findings.verdict = ENDED_OVER_BUDGET;
	} else if (ruling->idleness) {
		say(watch, RESPONSE_END, NULL,
		    "the job's GPUs have been idle for %s and someone is waiting, so it is ended",
		    gpulock_format_time(limit, sample->max_idle));
		watch->job->findings.verdict = ENDED_IDLE;
	}
}

/* False if the driver or the directory has failed. */
static bool look(const struct watching *watch, const struct directory *dir,
		 struct telemetry *telemetry)
{
	static struct job_sample sample;
	struct conduct *conduct = &watch->job->findings.conduct;
	struct buffer reading = { 0 };
	struct ruling ruling;
	bool seen;

	sample = (struct job_sample){ .time = gpulock_moment_now().uptime };
	seen = !gpulock_telemetry_read(telemetry, &reading) &&
	       !sample_take(watch, dir, (const struct reading *)reading.data, &sample);
	free(reading.data);
	/* Nobody knows what the cards did while the driver failed or hung. */
	if (!seen || gpulock_moment_now().uptime - sample.time > WATCH_GAP / MILLISECOND)
		memset(conduct->idle_since, 0, sizeof(conduct->idle_since));
	if (seen) {
		gpulock_conduct_judge(conduct, &sample, &ruling);
		handle_strays(watch, &sample, &ruling);
		handle_job(watch, &sample, &ruling);
	}
	wake_keeper(watch);
	return seen;
}

/* Looks if it is time to, and plans the next look. True if the driver may stay open until then. */
static bool take_turn(const struct watching *watch, const struct directory *dir,
		      struct telemetry *telemetry)
{
	struct findings *findings = &watch->job->findings;
	int64_t now = gpulock_clock_now(), last = MAX(findings->last_look, watch->taken);
	int64_t least = (int64_t)sample_crowd(watch, dir) * CROWD_GAP;
	int64_t gap = MIN(MAX((now - watch->taken) / 60, SECOND), WATCH_GAP);
	bool stays = least <= WATCH_GAP && gpulock_driver_may_stay(dir, watch->inventory);

	if (now >= last + least) {
		findings->last_look = last = now;
		stays &= look(watch, dir, telemetry);
	}
	findings->next_look = last + MAX(least, stays ? gap : WATCH_GAP);
	return stays && !findings->verdict;
}

void watcher_run(void *data, int socket)
{
	const struct watching *watch = data;
	struct selection all = { 0 };
	struct telemetry telemetry = { .root = "",
				       .inventory = watch->inventory,
				       .selection = &all };
	struct pollfd keeper = { .fd = socket, .events = POLLIN };
	struct timespec pause = { 0 };
	bool stays = true;

	for (; all.count < watch->inventory->count; all.count++)
		all.indices[all.count] = all.count;
	/* It may be relative to a working directory that the keeper has left. */
	if (getenv("GPULOCK_DIR"))
		setenv("GPULOCK_DIR", watch->directory, 1);
	while (stays && ppoll(&keeper, 1, &pause, NULL) <= 0) {
		struct directory dir;

		stays = !gpulock_directory_open(&dir, false) &&
			(watch->inventory->kind != DEVICE_NVIDIA ||
			 !gpulock_directory_add_driver(&dir)) &&
			take_turn(watch, &dir, &telemetry);
		gpulock_directory_close(&dir);
		pause = gpulock_clock_until(watch->job->findings.next_look);
	}
}
