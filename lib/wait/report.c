// SPDX-License-Identifier: MIT
#include "wait/report.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/units.h"

#define SHORTEST_TITLE 12
#define ELSEWHERE "another lock directory or container"

#define add(text, ...) gpulock_text_append(text, MESSAGE_SIZE, __VA_ARGS__)

/* Each level leaves out one more thing. Who, since when and how many are ahead always stay. */
enum brevity {
	IN_FULL,
	WITHOUT_ID,
	WITHOUT_PID,
	WITHOUT_AGE,
	WITHOUT_CHOICE,
	WITHOUT_KEPT_FOR,
	WITHOUT_OUTLOOK,
};

struct title gpulock_title_of(const struct inventory *inventory, const struct device *device)
{
	return (struct title){ device->id, inventory->known & NEED_ORDINALS ? device->ordinal : -1,
			       inventory->kind == DEVICE_NVIDIA };
}

static char *write_title(struct title title, enum brevity brevity, char text[TITLE_SIZE])
{
	int shown = title.uuid ? (int)strlen("GPU-01234567") : NAME_SIZE;

	if (title.key[0] == KEY_NAMED)
		snprintf(text, TITLE_SIZE, "the lock %s", gpulock_key_name(title.key));
	else if (title.ordinal < 0)
		snprintf(text, TITLE_SIZE, "%.*s", shown, title.key);
	else if (brevity < WITHOUT_ID)
		snprintf(text, TITLE_SIZE, "GPU %d (%.*s)", title.ordinal, shown, title.key);
	else
		snprintf(text, TITLE_SIZE, "GPU %d", title.ordinal);
	return text;
}

char *gpulock_title_write(struct title title, char text[TITLE_SIZE])
{
	return write_title(title, IN_FULL, text);
}

static void add_since(char *text, int64_t since, enum brevity brevity)
{
	int64_t age = gpulock_clock_wall() / SECOND - since;
	char when[32], how_long[UNITS_SIZE];
	time_t start = (time_t)since;
	struct tm local;

	if (!since || age < -86400 || !localtime_r(&start, &local) ||
	    !strftime(when, sizeof(when), age < 86400 ? "%H:%M:%S" : "%Y-%m-%d %H:%M", &local))
		return;
	add(text, " since %s", when);
	if (brevity < WITHOUT_AGE)
		add(text, " (%s)", gpulock_format_age(how_long, age));
}

static void add_holder(char *text, const struct report *report, enum brevity brevity,
		       const char *job)
{
	const struct record *holder = &report->holder;
	char user[USER_SIZE];

	if (!holder->process.pid) {
		add(text, report->elsewhere ? "a job in " ELSEWHERE
					      " (to lock within it, pass on its GPULOCK_TOKEN)"
					    : "a process whose record is missing");
		return;
	}
	gpulock_user_name(holder->uid, user);
	add(text, "%s", user);
	if (brevity < WITHOUT_PID)
		add(text, " (pid %d%s%s)", holder->process.pid,
		    report->foreign ? " in another namespace" : "",
		    report->stopped ? ", stopped" : "");
	else if (report->stopped)
		add(text, " (stopped)");
	add_since(text, holder->began.date / 1000, brevity);
	if (*job)
		add(text, ", running %s", job);
	if (holder->yield && brevity < WITHOUT_AGE)
		add(text, " as filler");
	if (report->keeper_stopped)
		add(text, ", whose keeper (pid %d) is stopped", holder->keeper);
	if (report->ancestor)
		add(text, ", an ancestor of this process, but GPULOCK_TOKEN is missing");
}

/* Never the arguments, which may hold secrets: this line can end up in a public log. */
static char *write_job(const struct record *record, char text[MESSAGE_SIZE])
{
	char program[COMMAND_SIZE];

	gpulock_text_program(program, sizeof(program), record->command);
	snprintf(text, MESSAGE_SIZE, record->label[0] && program[0] ? "%s (%s)" : "%s%s",
		 record->label, program);
	return text;
}

static void add_kept_for(char *text, const struct report *report, enum brevity brevity)
{
	const struct outlook *outlook = &report->outlook;
	char title[TITLE_SIZE] = "it", user[USER_SIZE], job[MESSAGE_SIZE];

	if (strcmp(outlook->idle.key, report->title.key))
		write_title(outlook->idle, brevity, title);
	gpulock_user_name(outlook->kept_for.uid, user);
	add(text, "; %s is kept for %s", title, user);
	if (brevity < WITHOUT_PID)
		add(text, " (pid %d, %s)", outlook->kept_for.process.pid,
		    write_job(&outlook->kept_for, job));
}

static void add_outlook(char *text, const struct report *report, enum brevity brevity)
{
	const struct outlook *outlook = &report->outlook;
	char time[UNITS_SIZE];

	if (outlook->kept_for.process.pid && brevity < WITHOUT_KEPT_FOR)
		add_kept_for(text, report, brevity);
	if (outlook->longest_ms >= 1000)
		add(text, "; --time %s would start now",
		    gpulock_format_age(time, outlook->longest_ms / 1000));
	if (outlook->start_ms)
		add(text, "; should start in %s",
		    gpulock_format_age(
			    time,
			    (outlook->start_ms - gpulock_clock_wall() / MILLISECOND + 999) / 1000));
}

/* All that follows the title. `note` is the holder's job, or the reason for disabling. */
static void write_state(const struct report *report, enum brevity brevity, const char *note,
			char *text)
{
	char user[USER_SIZE], size[UNITS_SIZE];

	text[0] = '\0';
	if (report->disabling.since) {
		gpulock_user_name(report->disabling.uid, user);
		add(text, " has been disabled by %s", user);
		add_since(text, report->disabling.since, brevity);
		if (*note)
			add(text, ": %s", note);
		return;
	}
	if (report->outsiders[0]) {
		add(text,
		    brevity < WITHOUT_OUTLOOK ? " is in use without a lock by %s"
					      : " is used by %s",
		    report->outsiders);
	} else if (report->excess) {
		add(text, " is too full: its sharers use %s more than they asked for",
		    gpulock_format_size(size, report->excess));
	}
	if (text[0]) {
		if (report->way_out)
			add(text, brevity < WITHOUT_KEPT_FOR ? "; %s starts anyway" : "; see %s",
			    report->way_out);
		return;
	}
	if (report->holders) {
		add(text, " is held by ");
		add_holder(text, report, brevity, note);
	} else if (report->elsewhere) {
		add(text, " is promised to an earlier request in " ELSEWHERE);
	} else {
		add(text, report_ahead(report) ? " is promised to an earlier request"
					       : " is locked by another process");
	}
	if (report->holders > 1)
		add(text, ", and %u other%s", report->holders - 1, report->holders > 2 ? "s" : "");
	if (report_ahead(report))
		add(text, "; %d ahead", report_ahead(report));
	if (brevity < WITHOUT_OUTLOOK)
		add_outlook(text, report, brevity);
}

/* A request that has a choice says so, and then gives one of the devices as an example. */
static void write_subject(const struct report *report, enum brevity brevity,
			  char text[2 * TITLE_SIZE])
{
	size_t length = 0;

	if (report->choice > report->needed && brevity < WITHOUT_CHOICE)
		length =
			(size_t)(report->needed == 1
					 ? sprintf(text, "none of %u GPUs is available; ",
						   report->choice)
					 : sprintf(text, "fewer than %u of %u GPUs are available; ",
						   report->needed, report->choice));
	write_title(report->title, brevity, text + length);
}

void gpulock_report_write(const struct report *report, size_t width, char text[MESSAGE_SIZE])
{
	char subject[2 * TITLE_SIZE], state[MESSAGE_SIZE], note[MESSAGE_SIZE], whole[MESSAGE_SIZE];
	enum brevity brevity = IN_FULL;
	size_t rest;

	if (report->driver) {
		gpulock_text_clean(text, MIN(width + 1, MESSAGE_SIZE), report->driver);
		return;
	}
	write_job(&report->holder, note);
	add(note, "%s", report->disabling.reason);
	/* Details give way only once the note has been cut to its dots. */
	do {
		write_subject(report, brevity, subject);
		write_state(report, brevity, *note ? "..." : "", state);
		rest = strlen(subject) + strlen(state);
	} while (rest > width && brevity++ < WITHOUT_OUTLOOK);
	gpulock_text_clean(
		whole, rest > width ? 4 : MIN(width - rest + sizeof("..."), MESSAGE_SIZE), note);
	write_state(report, brevity, rest > width ? "" : whole, state);

	rest = MIN(strlen(state), width);
	gpulock_text_clean(whole, MIN(MAX(width - rest, SHORTEST_TITLE) + 1, MESSAGE_SIZE),
			   subject);
	add(whole, "%s", state);
	gpulock_text_clean(text, MIN(width + 1, MESSAGE_SIZE), whole);
}
