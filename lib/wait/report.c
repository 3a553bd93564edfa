// SPDX-License-Identifier: MIT
#include "wait/report.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/units.h"

#define SHORTEST_TITLE 12

#define add(text, ...) gpulock_text_append(text, MESSAGE_SIZE, __VA_ARGS__)

/* Each level leaves out one more thing. Who, since when and how many are ahead always stay. */
enum brevity {
	IN_FULL,
	WITHOUT_ID,
	WITHOUT_PID,
	WITHOUT_AGE,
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
		snprintf(text, TITLE_SIZE, "%s", title.key);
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

	if (!since || !localtime_r(&start, &local) ||
	    !strftime(when, sizeof(when), age < 86400 ? "%H:%M:%S" : "%Y-%m-%d %H:%M", &local))
		return;
	add(text, " since %s", when);
	if (brevity < WITHOUT_AGE)
		add(text, " (%s)", gpulock_format_age(how_long, age));
}

static void add_holder(char *text, const struct report *report, enum brevity brevity)
{
	const struct record *holder = &report->holder;
	char user[USER_SIZE];

	if (!holder->process.pid) {
		add(text, "a process whose record is missing");
		return;
	}
	gpulock_user_name(holder->uid, user);
	add(text, "%s", user);
	if (brevity < WITHOUT_PID)
		add(text, " (pid %d%s%s)", holder->process.pid,
		    report->elsewhere ? " in another namespace" : "",
		    report->stopped ? ", stopped" : "");
	else if (report->stopped)
		add(text, " (stopped)");
	add_since(text, holder->since, brevity);
	if (report->keeper_stopped)
		add(text, ", whose keeper (pid %d) is stopped", holder->keeper);
	if (report->ancestor)
		add(text, ", an ancestor of this process, but GPULOCK_TOKEN is missing");
}

/* All that lies between the title and the holder's label. */
static void write_state(const struct report *report, enum brevity brevity, char *text)
{
	text[0] = '\0';
	if (report->outsiders[0]) {
		add(text, " is in use without a lock by %s", report->outsiders);
		return;
	}
	if (report->holders) {
		add(text, " is held by ");
		add_holder(text, report, brevity);
	} else {
		add(text, report->ahead ? " is promised to an earlier request"
					: " is locked by another process");
	}
	if (report->holders > 1)
		add(text, " and %u other%s", report->holders - 1, report->holders > 2 ? "s" : "");
	if (report->ahead)
		add(text, "; %d ahead", report->ahead);
}

/* Never the arguments, which may hold secrets: this line can end up in a public log. */
static void write_job(const struct record *holder, char *text)
{
	char program[COMMAND_SIZE];

	gpulock_text_program(program, sizeof(program), holder->command);
	snprintf(text, MESSAGE_SIZE, holder->label[0] && program[0] ? "%s (%s)" : "%s%s",
		 holder->label, program);
}

void gpulock_report_write(const struct report *report, size_t width, char text[MESSAGE_SIZE])
{
	char title[TITLE_SIZE], state[MESSAGE_SIZE], job[MESSAGE_SIZE], whole[MESSAGE_SIZE] = "";
	enum brevity brevity = IN_FULL;
	size_t rest;

	write_job(&report->holder, job);
	/* The job comes last, so it can be cut short to any length. */
	do {
		write_title(report->title, brevity, title);
		write_state(report, brevity, state);
		rest = strlen(state) + (*job ? strlen(": ...") : 0);
	} while (strlen(title) + rest > width && brevity++ < WITHOUT_AGE);
	gpulock_text_clean(
		whole, MIN(MAX(width - MIN(rest, width), SHORTEST_TITLE) + 1, MESSAGE_SIZE), title);
	add(whole, "%s%s%s", state, *job ? ": " : "", job);
	gpulock_text_clean(text, MIN(width + 1, MESSAGE_SIZE), whole);
}
