// SPDX-License-Identifier: MIT
/* Reading every user's history. A damaged file or line is skipped. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "history/history.h"

bool job_list_includes(const struct job_list *list, uid_t uid)
{
	const char *only = list->only;
	char name[USER_SIZE];
	uint64_t number;

	if (!only)
		return true;
	gpulock_user_name(uid, name);
	return !strcasecmp(only, name) ||
	       (gpulock_text_number(&only, 10, UINT32_MAX, &number) && !*only && number == uid);
}

static int add_account(void *data, const char *name)
{
	struct job_list *list = data;
	struct account account = { 0 };
	const char *rest = name + strlen(HISTORY_PREFIX);
	uint64_t uid;

	if (strncmp(name, HISTORY_PREFIX, strlen(HISTORY_PREFIX)) ||
	    !gpulock_text_number(&rest, 10, UINT32_MAX, &uid))
		return 0;
	for (size_t i = 0; i < list->account_count; i++)
		if (list->accounts[i].uid == uid)
			return 0;
	account.uid = (uid_t)uid;
	return array_append(list->accounts, list->account_count, account);
}

static int add_jobs(struct job_list *list, size_t account, const struct history_text *file,
		    bool found)
{
	size_t length = file->length;
	char *text = file->data;
	int error = 0;

	for (char *end; !error && (end = memchr(text, '\n', length)); text = end + 1) {
		struct past_job job = { .account = account, .writer = file->writer };

		length -= (size_t)(end + 1 - text);
		*end = '\0';
		if (gpulock_history_parse(text, &job.entry) && job.entry.ended >= list->since &&
		    found == (job.entry.ending == ENDED_UNRELEASED))
			error = array_append(list->jobs, list->job_count, job);
	}
	return error;
}

/* Reads what others have found unreleased, or else what the users wrote themselves. */
static int read_accounts(struct job_list *list, const struct directory *dir, bool found)
{
	int error = 0;

	for (size_t i = 0; i < list->account_count; i++) {
		struct account *account = &list->accounts[i];

		if (!job_list_includes(list, account->uid))
			continue;
		for (int part = found ? OWN_PARTS : 0;
		     !error && part < (found ? HISTORY_PARTS : OWN_PARTS); part++) {
			error = private_read_history(dir, account->uid, part,
						     &account->texts[part]);
			if (error || !account->texts[part].data)
				continue;
			gpulock_user_name(account->uid, account->name);
			error = add_jobs(list, i, &account->texts[part], found);
		}
	}
	return error;
}

static int64_t start_of(const struct past_job *job)
{
	return job->entry.end.uptime - (job->entry.ended - job->entry.started);
}

/* The lines of one job are equal. */
static int by_job(const void *first, const void *second)
{
	const struct past_job *a = first, *b = second;

	if (a->entry.pid != b->entry.pid)
		return COMPARE(a->entry.pid, b->entry.pid);
	return a->account != b->account ? COMPARE(a->account, b->account)
					: COMPARE(start_of(a), start_of(b));
}

static int by_job_and_key(const void *first, const void *second)
{
	const struct past_job *a = first, *b = second;

	return by_job(a, b) ? by_job(a, b) : strcmp(a->entry.keys, b->entry.keys);
}

static int join(struct past_job *job, const struct past_job *line)
{
	uint32_t total = job->entry.total + line->entry.total;
	char *keys;

	if (asprintf(&keys, "%s,%s", job->entry.keys, line->entry.keys) < 0)
		return failure_memory();
	free(job->joined_keys);
	if (line->entry.ended > job->entry.ended)
		*job = *line;
	job->entry.keys = job->joined_keys = keys;
	job->entry.total = total;
	return 0;
}

/* Each key of an unreleased lock is found by itself, and has a line of its own. */
static int join_lines(struct job_list *list)
{
	struct past_job *jobs = list->jobs;
	size_t kept = 0, count = list->job_count;
	int error = 0;

	qsort(jobs, count, sizeof(*jobs), by_job_and_key);
	for (size_t i = 0; !error && i < count; i++) {
		if (kept && jobs[i].entry.pid && !by_job(&jobs[kept - 1], &jobs[i]) &&
		    strlen(jobs[kept - 1].entry.keys) + strlen(jobs[i].entry.keys) <
			    MAX_KEYS * KEY_SIZE)
			error = join(&jobs[kept - 1], &jobs[i]);
		else
			jobs[kept++] = jobs[i];
	}
	list->job_count = kept;
	return error;
}

static int by_end(const void *first, const void *second)
{
	const struct history_entry *a = first, *b = second;

	return a->ended != b->ended ? COMPARE(a->ended, b->ended) : COMPARE(a->started, b->started);
}

int job_list_read(struct job_list *list, const struct directory *dir)
{
	int error = gpulock_directory_list(dir, add_account, list);

	if (!error)
		error = read_accounts(list, dir, true);
	if (!error && list->job_count)
		error = join_lines(list);
	if (!error)
		error = read_accounts(list, dir, false);
	if (list->job_count)
		qsort(list->jobs, list->job_count, sizeof(struct past_job), by_end);
	return error;
}

void job_list_free(struct job_list *list)
{
	for (size_t i = 0; i < list->account_count; i++)
		for (int part = 0; part < HISTORY_PARTS; part++)
			free(list->accounts[i].texts[part].data);
	for (size_t i = 0; i < list->job_count; i++)
		free(list->jobs[i].joined_keys);
	free(list->accounts);
	free(list->jobs);
}
