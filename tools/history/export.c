// SPDX-License-Identifier: MIT
/* Every job, for other programs. gpulock-history(1) documents the keys, which are permanent. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <time.h>

#include "history/history.h"

#define JSON_VERSION 1

static int exit_of(const struct history_entry *entry)
{
	return entry->ending != ENDED_RELEASED && entry->ending != ENDED_UNRELEASED &&
			       WIFEXITED(entry->status)
		       ? WEXITSTATUS(entry->status)
		       : -1;
}

static int signal_of(const struct history_entry *entry)
{
	return WIFSIGNALED(entry->status) ? WTERMSIG(entry->status) : -1;
}

static const char *devices_of(const struct history_entry *entry)
{
	return entry->keys[0] == KEY_NAMED ? "" : entry->keys;
}

static const char *name_of(const struct history_entry *entry)
{
	return entry->keys[0] == KEY_NAMED ? entry->keys + 1 : "";
}

void job_put_json(struct buffer *out, const struct history_entry *entry, const char *user,
		  uid_t uid, const char *outcome, int64_t finder)
{
	const struct measures *measures = &entry->measures;

	json_put(out, NULL, "{");
	json_text(out, "user", user);
	json_number(out, "uid", uid);
	json_text(out, "label", entry->label);
	json_text(out, "program", entry->program);
	json_put(out, "devices", "[");
	for (const char *keys = devices_of(entry); *keys;) {
		char key[KEY_SIZE];

		json_text(out, NULL, gpulock_history_next_key(&keys, key));
	}
	json_end(out, "]");
	json_text(out, "name", name_of(entry));
	json_bool(out, "shared", entry->weight <= WEIGHT_WHOLE);
	json_millionths(out, "fraction", weight_in_millionths(entry->weight));
	json_millionths(out, "queued", entry->queued * 1000);
	json_millionths(out, "started", entry->started * 1000);
	json_millionths(out, "ended", entry->ended * 1000);
	json_text(out, "outcome", outcome);
	json_number(out, "exit", exit_of(entry));
	json_number(out, "signal", signal_of(entry));
	json_number(out, "found_by", finder);
	json_number(out, "load_mean", measures->has_load ? measures->load : UNKNOWN);
	json_number(out, "memory_peak", measures->has_memory ? measures->memory : UNKNOWN);
}

int job_list_print_json(const struct job_list *list)
{
	struct buffer line = { 0 };

	printf("{\"version\": %d, \"jobs\": [", JSON_VERSION);
	for (size_t i = 0; i < list->job_count && !line.failed; i++) {
		const struct past_job *job = &list->jobs[i];
		const struct account *account = &list->accounts[job->account];

		line.length = 0;
		job_put_json(&line, &job->entry, account->name, account->uid,
			     gpulock_ending_names[job->entry.ending],
			     job->entry.ending == ENDED_UNRELEASED ? (int64_t)job->writer
								   : UNKNOWN);
		if (!line.failed)
			printf("%s\n%s}", i ? "," : "", line.data);
	}
	free(line.data);
	if (line.failed)
		return failure_memory();
	puts("]}");
	return 0;
}

/* Could this word be part of a date, a time, a number such as 1e5, or a price such as R$5? */
static bool is_numeric_word(const char *word, size_t length, bool follows_digit)
{
	static const char *const months[] = { "january",   "february", "march",	   "april",
					      "may",	   "june",     "july",	   "august",
					      "september", "october",  "november", "december" };
	static const char *const suffixes[] = { "e", "t", "z", "a", "p", "am", "pm" };

	for (size_t i = 0; length >= 3 && i < COUNT_OF(months); i++)
		if (!strncasecmp(word, months[i], length))
			return true;
	for (size_t i = 0; follows_digit && i < COUNT_OF(suffixes); i++)
		if (!strncasecmp(word, suffixes[i], length))
			return true;
	return word[length] == '$';
}

/* A spreadsheet runs what looks like a formula, and converts what looks like any kind of value. */
static bool would_be_converted(const char *text)
{
	const char *digit = strpbrk(text, DIGITS), *word;
	char copy[WORD_SIZE];

	text += strspn(text, " ");
	word = gpulock_text_word(copy, text);
	if ((*text && strchr("=+-@#", *text)) || !strcasecmp(word, "true") ||
	    !strcasecmp(word, "false"))
		return true;
	for (size_t length; digit && (text = strpbrk(text, LETTERS "_")); text += length) {
		length = strspn(text, LETTERS "_");
		if (!is_numeric_word(text, length, text > digit))
			return false;
	}
	return digit;
}

static void print_text(const char *raw)
{
	static char text[MAX_ENTRY_LENGTH];
	const char *at = text;

	gpulock_text_clean(text, sizeof(text), raw);
	putchar_unlocked('"');
	if (would_be_converted(text))
		putchar_unlocked('\'');
	for (; *at; at++) {
		if (*at == '"')
			putchar_unlocked('"');
		putchar_unlocked(*at);
	}
	fputs("\",", stdout);
}

static void print_time(int64_t milliseconds)
{
	time_t seconds = (time_t)(milliseconds / 1000);
	struct tm utc = { 0 };
	char text[32];

	gmtime_r(&seconds, &utc);
	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &utc);
	printf("%s.%03dZ,", text, (int)(milliseconds % 1000));
}

int job_list_print_csv(const struct job_list *list)
{
	puts("user,uid,label,program,devices,name,shared,fraction,queued,started,ended,outcome,"
	     "exit,signal,load_mean,memory_peak");
	for (size_t i = 0; i < list->job_count; i++) {
		const struct account *account = &list->accounts[list->jobs[i].account];
		const struct history_entry *entry = &list->jobs[i].entry;

		print_text(account->name);
		printf("%u,", account->uid);
		print_text(entry->label);
		print_text(entry->program);
		print_text(devices_of(entry));
		print_text(name_of(entry));
		printf("%s,", entry->weight <= WEIGHT_WHOLE ? "true" : "false");
		printf(weight_in_millionths(entry->weight) < 0 ? "," : "%g,",
		       (double)entry->weight / WEIGHT_WHOLE);
		print_time(entry->queued);
		print_time(entry->started);
		print_time(entry->ended);
		printf("%s,", gpulock_ending_names[entry->ending]);
		printf(exit_of(entry) < 0 ? "," : "%d,", exit_of(entry));
		printf(signal_of(entry) < 0 ? "," : "%d,", signal_of(entry));
		printf(entry->measures.has_load ? "%d," : ",", entry->measures.load);
		printf(entry->measures.has_memory ? "%" PRId64 "\n" : "\n", entry->measures.memory);
	}
	return 0;
}
