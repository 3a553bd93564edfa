// SPDX-License-Identifier: MIT
#include "format/record.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

void gpulock_record_unknown(struct record *record)
{
	*record = (struct record){
		.uid = UID_UNKNOWN,
		.path = { .depth = 1, .steps = { { .weight = WEIGHT_EXCLUSIVE } } },
	};
}

void gpulock_record_self(struct record *record, const char *label)
{
	gpulock_record_anonymous(record, label);
	gpulock_process_self(&record->process);
}

void gpulock_record_anonymous(struct record *record, const char *label)
{
	gpulock_record_unknown(record);
	gpulock_process_command(record->command);
	gpulock_text_clean(record->label, sizeof(record->label), label);
	record->keeper = record->process.pid = gpulock_fd_pid();
	record->uid = geteuid();
	record->since = gpulock_clock_wall() / SECOND;
}

_Static_assert(PATH_TEXT_SIZE + LABEL_SIZE + COMMAND_SIZE <= RECORD_SIZE,
	       "with the numbers, the lines must fit in two records");

/* Under -std=c11, plain stpcpy() is a call even where the compiler knows the length. */
static inline char *put(char *at, const char *text)
{
	return __builtin_stpcpy(at, text);
}

static inline char *put_number(char *at, const char *key, uint64_t number)
{
	return put(gpulock_text_decimal(put(at, key), number), "\n");
}

static inline char *put_text(char *at, const char *key, const char *text)
{
	return put(put(put(at, key), text), "\n");
}

void gpulock_record_format(const struct record *record, char text[RECORD_SIZE])
{
	const struct process *process = &record->process;
	char path[PATH_TEXT_SIZE], lines[2 * RECORD_SIZE], *at = lines;
	size_t length;

	gpulock_path_format(&record->path, path);
	at = put_number(at, "version=", FORMAT_VERSION);
	at = put_number(at, "pid=", (uint64_t)process->pid);
	at = put_number(at, "keeper=", (uint64_t)record->keeper);
	at = put_number(at, "uid=", record->uid);
	at = put_number(at, "since=", (uint64_t)record->since);
	at = put_text(at, "slots=", path);
	at = put_number(at, "start=", process->start);
	at = put_number(at, "serial=", process->serial);
	at = put_number(at, "pidns=", process->pid_ns);
	at = put_number(at, "timens=", process->time_ns);
	at = put_text(at, "boot=", process->boot);
	if (record->ends_ms)
		at = put_number(at, "ends=", (uint64_t)record->ends_ms);
	if (record->kill_after_ms)
		at = put_number(at, "kill=", (uint64_t)record->kill_after_ms);
	if (record->guard)
		at = put_number(at, "guard=", 1);
	at = put_text(at, "label=", record->label);
	at = put_text(at, "command=", record->command);
	length = MIN((size_t)(at - lines), RECORD_SIZE - 1);
	memcpy(text, lines, length);
	memset(text + length, ' ', RECORD_SIZE - 1 - length);
	text[RECORD_SIZE - 1] = '\n';
}

static uint64_t number_or(const char *text, const char *key, uint64_t max, uint64_t otherwise)
{
	const char *at = gpulock_text_field(text, key);
	uint64_t value;

	return at && gpulock_text_number(&at, 10, max, &value) ? value : otherwise;
}

static void copy_text(const char *text, const char *key, char *out, size_t size)
{
	const char *at = gpulock_text_field(text, key);
	char line[RECORD_SIZE];

	if (!at)
		return;
	snprintf(line, sizeof(line), "%.*s", (int)strcspn(at, "\n"), at);
	gpulock_text_clean(out, size, line);
}

bool gpulock_record_parse(const char raw[RECORD_SIZE], struct record *record)
{
	struct process *process = &record->process;
	char text[RECORD_SIZE + 1];
	const char *slots;
	struct path path;
	uint64_t version;

	memcpy(text, raw, RECORD_SIZE);
	text[RECORD_SIZE] = '\0';
	gpulock_record_unknown(record);
	version = number_or(text, "version=", UINT64_MAX, 0);
	process->pid = version ? (pid_t)number_or(text, "pid=", INT32_MAX, 0) : 0;
	if (!process->pid)
		return false;
	process->start = number_or(text, "start=", UINT64_MAX, 0);
	process->serial = number_or(text, "serial=", UINT64_MAX, 0);
	process->pid_ns = number_or(text, "pidns=", UINT64_MAX, 0);
	process->time_ns = number_or(text, "timens=", UINT64_MAX, 0);
	copy_text(text, "boot=", process->boot, sizeof(process->boot));
	record->keeper = (pid_t)number_or(text, "keeper=", INT32_MAX, (uint64_t)process->pid);
	record->uid = (uid_t)number_or(text, "uid=", UINT32_MAX, UID_UNKNOWN);
	record->since = (int64_t)number_or(text, "since=", NEVER / SECOND, 0);
	record->ends_ms = (int64_t)number_or(text, "ends=", NEVER / MILLISECOND, 0);
	record->kill_after_ms = (int64_t)number_or(text, "kill=", MAX_LIMIT_MS, 0);
	record->guard = number_or(text, "guard=", 1, 0);
	copy_text(text, "label=", record->label, sizeof(record->label));
	copy_text(text, "command=", record->command, sizeof(record->command));

	/* A later version may mean something else by its share, so it stays exclusive. */
	slots = version == FORMAT_VERSION ? gpulock_text_field(text, "slots=") : NULL;
	if (slots && gpulock_path_parse(&slots, &path))
		record->path = path;
	return true;
}
