// SPDX-License-Identifier: MIT
/* Reading every user's history. A file or line that is no good costs only itself. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "history/history.h"
#include "private.h"

bool chronicle_includes(const struct chronicle *chronicle, uid_t uid)
{
	const char *only = chronicle->only;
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
	struct chronicle *chronicle = data;
	struct account account = { 0 };
	const char *rest = name + strlen(HISTORY_PREFIX);
	uint64_t uid;

	if (strncmp(name, HISTORY_PREFIX, strlen(HISTORY_PREFIX)) ||
	    !gpulock_text_number(&rest, 10, UINT32_MAX, &uid))
		return 0;
	for (size_t i = 0; i < chronicle->account_count; i++)
		if (chronicle->accounts[i].uid == uid)
			return 0;
	account.uid = (uid_t)uid;
	return array_append(chronicle->accounts, chronicle->account_count, account);
}

static int add_jobs(struct chronicle *chronicle, size_t account, char *text, size_t length)
{
	int error = 0;

	for (char *end; !error && (end = memchr(text, '\n', length)); text = end + 1) {
		struct past_job job = { .account = account };

		length -= (size_t)(end + 1 - text);
		*end = '\0';
		if (gpulock_history_parse(text, &job.entry) && job.entry.ended >= chronicle->since)
			error = array_append(chronicle->jobs, chronicle->job_count, job);
	}
	return error;
}

static int read_account(struct chronicle *chronicle, const struct directory *dir, size_t index)
{
	struct account *account = &chronicle->accounts[index];
	int error = 0;

	if (!chronicle_includes(chronicle, account->uid))
		return 0;
	for (size_t i = 0; !error && i < COUNT_OF(account->texts); i++) {
		size_t length;

		error = private_read_history(dir, account->uid, !i, &account->texts[i], &length);
		if (error || !account->texts[i])
			continue;
		gpulock_user_name(account->uid, account->name);
		error = add_jobs(chronicle, index, account->texts[i], length);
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

int chronicle_read(struct chronicle *chronicle, const struct directory *dir)
{
	int error = gpulock_directory_list(dir, add_account, chronicle);

	for (size_t i = 0; !error && i < chronicle->account_count; i++)
		error = read_account(chronicle, dir, i);
	if (chronicle->job_count)
		qsort(chronicle->jobs, chronicle->job_count, sizeof(struct past_job), by_end);
	return error;
}

void chronicle_free(struct chronicle *chronicle)
{
	for (size_t i = 0; i < chronicle->account_count; i++) {
		free(chronicle->accounts[i].texts[0]);
		free(chronicle->accounts[i].texts[1]);
	}
	free(chronicle->accounts);
	free(chronicle->jobs);
}
