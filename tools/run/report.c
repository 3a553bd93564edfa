// SPDX-License-Identifier: MIT
/* How the run ended and what the job used: for the history, and for --report. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "command.h"
#include "history/history.h"
#include "run/run.h"

/* Copies, as the report may be written after the release. */
static struct {
	const char *path;
	int folder;
	const char *name; /* in that; NULL unless a report is wanted */
	struct history_entry entry;
	char key[KEY_SIZE], label[LABEL_SIZE], program[COMMAND_SIZE];
	const struct grants *grants; /* NULL until there is a job */
} report;

int report_open(const char *path, const struct gpulock_request *request)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	char folder[PATH_MAX];
	struct stat st;

	snprintf(folder, sizeof(folder), "%.*s.", (int)(name - path), path);
	/* It is replaced, which must not happen to /dev/stdout. */
	if (!*name || (!lstat(path, &st) && !S_ISREG(st.st_mode)))
		return failure(EINVAL, "--report: '%s' is not the name of a plain file", path);
	report.folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* Where the caller has closed stdio, a copy is needed that the wrapper will not close. */
	if (report.folder >= 0 && report.folder <= STDERR_FILENO)
		report.folder = fcntl(report.folder, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	/* An earlier run's must not pass for ours, should we be killed. */
	if (report.folder < 0 || access(folder, W_OK) || (unlink(path) && errno != ENOENT))
		return failure_errno("--report: cannot write %s", path);
	report.path = path;
	report.name = name;
	gpulock_text_clean(report.label, sizeof(report.label), request->label);
	gpulock_process_program(report.program);
	if (request->name[0])
		snprintf(report.key, sizeof(report.key), "%c%s", KEY_NAMED, request->name);
	report.entry = (struct history_entry){ .queued = gpulock_moment_now().date,
					       .started = UNKNOWN,
					       .weight = request->weight,
					       .keys = report.key,
					       .label = report.label,
					       .program = report.program };
	return 0;
}

void report_grant(struct job *job, const struct gpulock_lock *lock)
{
	const struct record *record = &lock->hold->record;
	struct grants *grants = &job->grants;
	struct path path;

	report.grants = grants;
	for (int i = 0; !lock->name[0] && i < gpulock_lock_count(lock); i++)
		if (!grants->count || !strstr(grants->keys, gpulock_lock_id(lock, i)))
			gpulock_text_append(grants->keys, sizeof(grants->keys), "%s%s",
					    grants->keys[0] ? "," : "", gpulock_lock_id(lock, i));
	grants->held_since = lock->hold->taken;
	if (grants->count++)
		return;
	gpulock_text_clean(report.program, sizeof(report.program), lock->program);
	private_lock_path(lock, 0, &path);
	grants->weight = path.steps[path.depth - 1].weight;
	grants->started = record->began.date;
	grants->queued = record->began.date - record->waited_ms;
	grants->taken = lock->hold->taken;
}

static void put_grants(struct buffer *out, const struct grants *grants)
{
	int64_t since = grants->held_since;

	json_number(out, "grants", grants->count);
	json_millionths(out, "held",
			(grants->held + (since ? gpulock_clock_now() - since : 0)) / MILLISECOND *
				1000);
}

static void store(const struct buffer *text)
{
	char draft[64];
	bool failed;
	int fd;

	snprintf(draft, sizeof(draft), ".gpulock-report.%016" PRIx64, gpulock_random());
	fd = openat(report.folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	failed = fd < 0 || text->failed || dprintf(fd, "%s\n", text->data) < 0;
	if ((fd >= 0 && close(fd)) || failed ||
	    renameat(report.folder, draft, report.folder, report.name)) {
		complain("--report: cannot write %s: %s", report.path, strerror(errno));
		unlinkat(report.folder, draft, 0);
	}
}

static void write_report(const char *outcome, const struct job *job)
{
	const struct grants *grants = report.grants;
	struct history_entry *entry = &report.entry;
	struct buffer out = { 0 };
	char user[USER_SIZE];

	entry->ended = gpulock_moment_now().date;
	if (grants && grants->count) {
		entry->keys = report.key[0] ? report.key : grants->keys;
		entry->weight = grants->weight;
		entry->queued = grants->queued;
		entry->started = grants->started;
		entry->ended =
			grants->started + (gpulock_clock_now() - grants->taken) / MILLISECOND;
	}
	gpulock_user_name(gpulock_user_self(), user);
	job_put_json(&out, entry, user, gpulock_user_self(), outcome, UNKNOWN);
	if (job && job->options->plan)
		put_grants(&out, grants);
	json_put(&out, "others", "[");
	for (size_t i = 0; job && i < job->findings.other_count; i++) {
		const struct other *other = &job->findings.others[i];

		user[0] = '\0';
		if (other->uid != UID_UNKNOWN)
			gpulock_user_name(other->uid, user);
		json_put(&out, NULL, "{");
		json_number(&out, "pid", other->pid);
		json_text(&out, "user", user);
		json_bool(&out, "outsider", other->outsider);
		json_end(&out, "}");
	}
	json_end(&out, "]");
	json_end(&out, "}");
	store(&out);
	free(out.data);
	report.name = NULL;
}

void report_no_job(const char *outcome)
{
	if (report.name)
		write_report(outcome, NULL);
}

enum ending ending_of(const struct job *job)
{
	if (job->out_of_time)
		return ENDED_OUT_OF_TIME;
	if (job->ended_for || job->cancelled)
		return job->ended_for ? job->ended_for : ENDED_CANCELLED;
	if (job->findings.lost_stray)
		return ENDED_STRAYED;
	if (!job->stamped)
		return ENDED_RELEASED;
	return WIFSIGNALED(job->status) ? ENDED_SIGNALLED : ENDED_EXITED;
}

struct measures measures_of(const struct job *job)
{
	const struct conduct *conduct = &job->findings.conduct;
	int64_t time = conduct->load_time;

	return (struct measures){ .has_load = time > 0,
				  .has_memory = conduct->has_memory_peak,
				  .load = time > 0 ? (int)((conduct->load_sum + time / 2) / time)
						   : 0,
				  .memory = conduct->memory_peak };
}

void report_job(struct job *job)
{
	bool ran = job->stamped && job->ended;
	const char *outcome;

	if (!report.name || job->reported)
		return;
	report.entry.ending = ran ? ending_of(job) : ENDED_RELEASED;
	report.entry.status = job->status;
	report.entry.measures = measures_of(job);
	outcome = ran ? gpulock_ending_names[report.entry.ending] : "failed";
	if (job->refusal && !job->out_of_time && !job->ended_for && !job->cancelled)
		outcome = job->refusal == EXIT_NOT_OBTAINED ? "not_obtained" : "failed";
	report.grants = &job->grants;
	write_report(outcome, job);
	job->reported = true;
}
