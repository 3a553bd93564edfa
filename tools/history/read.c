// SPDX-License-Identifier: MIT
/* Reading every user's history. A damaged file or line is skipped. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "history/history.h"
#include "private.h"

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

static int add_jobs(struct job_list *list, size_t account, char *text, size_t length)
{
	int error = 0;

	for (char *end; !error && (end = memchr(text, '\n', length)); text = end + 1) {
		struct past_job job = { .account = account };

		length -= (size_t)(end + 1 - text);
		*end = '\0';
		if (gpulock_history_parse(text, &job.entry) && job.entry.ended >= list->since)
			error = array_append(list->jobs, list->job_count, job);
	}
	return error;
}

static int read_account(struct job_list *list, const struct directory *dir, size_t index)
{
	struct account *account = &list->accounts[index];
	int error = 0;

	if (!job_list_includes(list, account->uid))
		return 0;
	for (size_t i = 0; !error && i < COUNT_OF(account->texts); i++) {
		size_t length;

		error = private_read_history(dir, account->uid, !i, &account->texts[i], &length);
		if (error || !account->texts[i])
			continue;
		gpulock_user_name(account->uid, account->name);
		error = add_jobs(list, index, account->texts[i], length);
	}
	return error;
}

static int by_end(const void *first, const void *second)
{
	const struct history_entry *a = first, *b = second;

	if (a->ended != b->ended)
		return a->ended < b->ended ? -1 : 1;
	return (a->started > b->started) - (a->started < b->started);
}

int job_list_read(struct job_list *list, const struct directory *dir)
{
	int error = gpulock_directory_list(dir, add_account, list);

	for (size_t i = 0; !error && i < list->account_count; i++)
		error = read_account(list, dir, i);
	if (list->job_count)
		qsort(list->jobs, list->job_count, sizeof(struct past_job), by_end);
	return error;
}

void job_list_free(struct job_list *list)
{
	for (size_t i = 0; i < list->account_count; i++) {
		free(list->accounts[i].texts[0]);
		free(list->accounts[i].texts[1]);
	}
	free(list->accounts);
	free(list->jobs);
}
