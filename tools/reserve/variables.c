// SPDX-License-Identifier: MIT
/*
 * Output for `eval`. It is one group in braces, opened before any wait, so that the shell refuses
 * all of it if this process is killed.
 *
 * RESTORE is the reservation's digest, and then LENGTH:NAME=VALUE or LENGTH:NAME for each variable.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reserve/reserve.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static struct environment {
	char **entries;
	size_t count;
} on_entry, saved;

static bool as_json, is_open;

static void take_copy(struct environment *copy)
{
	for (char **entry = environ; entry && *entry; entry++)
		array_append(copy->entries, copy->count, *entry);
}

static const char *find(const struct environment *environment, const char *entry)
{
	for (size_t i = 0; i < environment->count; i++)
		if (!strncmp(environment->entries[i], entry, strcspn(entry, "=") + 1))
			return environment->entries[i];
	return NULL;
}

/* Either entry may be NULL. */
typedef void change_fn(struct buffer *out, const char *name, const char *old, const char *new);

/* A variable that was set again has a new address, so it counts even if its value is the same. */
static void for_each_change(const struct environment *before, change_fn *put, struct buffer *out)
{
	struct environment now = { 0 };
	char name[WORD_SIZE];

	take_copy(&now);
	for (size_t i = 0; i < now.count + before->count; i++) {
		const char *entry = i < now.count ? now.entries[i] : before->entries[i - now.count];
		const char *old = find(before, entry), *new = find(&now, entry);

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(entry, "="), entry);
		if (old != new && (i < now.count || !new))
			put(out, name, old, new);
	}
	free(now.entries);
}

void variables_begin(bool json)
{
	take_copy(&on_entry);
	as_json = json;
	is_open = !json && !isatty(STDOUT_FILENO) && dprintf(STDOUT_FILENO, "{\n") > 0;
}

void variables_save(void)
{
	take_copy(&saved);
}

static void put_old(struct buffer *out, const char *name, const char *old, const char *new)
{
	(void)new;
	gpulock_buffer_printf(out, "%zu:%s", strlen(old ? old : name), old ? old : name);
}

int variables_seal(uint64_t digest)
{
	struct buffer text = { 0 };
	bool failed = setenv(RESTORE, "", 1);

	gpulock_buffer_printf(&text, "%" PRIx64 ":", digest);
	for_each_change(&saved, put_old, &text);
	failed = failed || text.failed || setenv(RESTORE, text.data, 1);
	free(text.data);
	return failed ? failure_memory() : 0;
}

bool variables_restore(uint64_t digest)
{
	const char *at = getenv(RESTORE);
	uint64_t number;
	char *copy;

	if (!at || !gpulock_text_number(&at, 16, UINT64_MAX, &number) || number != digest ||
	    !gpulock_text_skip(&at, ':'))
		return false;
	/* What getenv() gave may not outlast a change. */
	copy = strdup(at);
	unsetenv(RESTORE);
	for (at = copy; at && gpulock_text_number(&at, 10, SIZE_MAX, &number) &&
			gpulock_text_skip(&at, ':') && number <= strlen(at);
	     at += number) {
		char *name = strndup(at, number), *value = name;

		/* The name is printed without quotes. */
		if (name && strsep(&value, "=") && *name >= 'A' &&
		    !name[strspn(name, NAME_LETTERS)])
			(void)(value ? setenv(name, value, 1) : unsetenv(name));
		free(name);
	}
	free(copy);
	return true;
}

bool variables_restore_ended(void)
{
	uint64_t digest;
	bool any = false;

	while ((digest = private_ended_grant()) && variables_restore(digest))
		any = true;
	return any;
}

static void put_shell(struct buffer *out, const char *name, const char *old, const char *new)
{
	(void)old;
	gpulock_buffer_printf(out, new ? "export %s='" : "unset %s", name);
	for (const char *at = new ? new + strlen(name) + 1 : ""; *at; at++)
		gpulock_buffer_printf(out, *at == '\'' ? "'\\%c'" : "%c", *at);
	gpulock_buffer_printf(out, new ? "';\n" : ";\n");
}

static void put_json(struct buffer *out, const char *name, const char *old, const char *new)
{
	(void)old;
	json_put(out, name, "");
	gpulock_buffer_printf(out, new ? "\"" : "null");
	/* Not json_text(), which would shorten a long token. */
	for (const char *at = new ? new + strlen(name) + 1 : ""; *at; at++)
		gpulock_buffer_printf(
			out, (unsigned char)*at < ' ' || strchr("\"\\", *at) ? "\\u%04x" : "%c",
			*at);
	gpulock_buffer_printf(out, "%s", new ? "\"" : "");
}

bool variables_print(pid_t pid)
{
	struct buffer out = { 0 };
	bool printed;

	if (as_json) {
		json_put(&out, NULL, "{");
		if (pid)
			json_number(&out, "pid", pid);
		json_put(&out, "environment", "{");
	}
	for_each_change(&on_entry, as_json ? put_json : put_shell, &out);
	/* A group cannot be empty. */
	gpulock_buffer_printf(&out, "%s",
			      as_json	   ? "}}\n"
			      : !is_open   ? ""
			      : out.length ? "}\n"
					   : ":;\n}\n");
	printed = !out.failed && dprintf(STDOUT_FILENO, "%s", out.data) >= 0;
	is_open &= !printed;
	free(out.data);
	return printed;
}

int variables_refuse(int status)
{
	if (is_open && status)
		dprintf(STDOUT_FILENO, "(exit %d);\n}\n", status);
	is_open = false;
	return status;
}
