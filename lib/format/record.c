// SPDX-License-Identifier: MIT
#include "format/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

void gpulock_record_unknown(struct record *record)
{
	*record = (struct record){
		.uid = UID_UNKNOWN,
		.path = { .depth = 1, .steps = { { .weight = WEIGHT_EXCLUSIVE } } },
	};
}

int64_t gpulock_record_follow_clock(struct record *record, struct moment now)
{
	int64_t jump = gpulock_moment_jump(record->began, now);

	record->began.date += jump;
	record->ends_ms += record->ends_ms ? jump : 0;
	return jump;
}

bool gpulock_record_yields(const struct record *record)
{
	return record->yield && record->yield > gpulock_moment_now().uptime;
}

int64_t gpulock_record_uncharged(const struct record *record)
{
	return MAX(record->yield - record->began.uptime, 0);
}

static void format_line(const char *key, int64_t uptime, char *text, size_t size)
{
	char line[2 * UNTIL_SIZE];

	snprintf(line, sizeof(line), "\n%s=%013" PRId64 "\n", key, uptime);
	memcpy(text, line, size);
}

void gpulock_record_format_until(int64_t until, char text[UNTIL_SIZE])
{
	format_line("until", until, text, UNTIL_SIZE);
}

void gpulock_record_format_idle(int64_t idle, char text[IDLE_SIZE])
{
	format_line("idle", idle, text, IDLE_SIZE);
}

void gpulock_record_format_yield(int64_t yield, char text[YIELD_SIZE])
{
	format_line("yield", yield, text, YIELD_SIZE);
}

void gpulock_record_format(const struct record *record, char text[RECORD_SIZE])
{
	const struct process *process = &record->process;
	char path[PATH_TEXT_SIZE], began[MOMENT_SIZE];
	size_t length;

	gpulock_path_format(&record->path, path);
	snprintf(text, RECORD_SIZE,
		 "version=%d\npid=%d\nkeeper=%d\nuid=%u\nsince=%" PRId64 "\nslots=%s\n"
		 "start=%" PRIu64 "\nserial=%" PRIu64 "\npidns=%" PRIu64 "\ntimens=%" PRIu64
		 "\nboot=%s\n",
		 FORMAT_VERSION, process->pid, record->keeper, record->uid, record->since, path,
		 process->start, process->serial, process->pid_ns, process->time_ns, process->boot);
	if (record->began.uptime)
		gpulock_text_append(text, RECORD_SIZE, "began=%s\nwaited=%" PRId64 "\n",
				    gpulock_moment_format(record->began, began), record->waited_ms);
	if (record->ends_ms)
		gpulock_text_append(text, RECORD_SIZE, "ends=%" PRId64 "\n", record->ends_ms);
	if (record->kill_after_ms)
		gpulock_text_append(text, RECORD_SIZE, "kill=%" PRId64 "\n", record->kill_after_ms);
	if (record->reserved)
		gpulock_text_append(text, RECORD_SIZE, "reserved=%" PRIu64 "\n", record->reserved);
	if (record->skip)
		gpulock_text_append(text, RECORD_SIZE, "skip=%u\n", record->skip);
	gpulock_text_append(text, RECORD_SIZE, "label=%s\ncommand=%s\n", record->label,
			    record->command);
	length = strlen(text);
	memset(text + length, ' ', RECORD_SIZE - 1 - length);
	text[RECORD_SIZE - 1] = '\n';
	if (record->yield)
		gpulock_record_format_yield(record->yield, text + YIELD_OFFSET);
	if (record->until)
		gpulock_record_format_until(record->until, text + UNTIL_OFFSET);
}

static uint64_t number_or(const char *text, const char *key, uint64_t max, uint64_t otherwise)
{
	const char *at = gpulock_text_field(text, key);
	uint64_t value;

	return at && gpulock_text_number(&at, 10, max, &value) ? value : otherwise;
}

int64_t gpulock_record_parse_until(const char *text)
{
	return (int64_t)number_or(text, "until=", NEVER / MILLISECOND, 0);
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
	/* Release 1.1 stored such a record, which names PID 1, for each device that it disabled. */
	if (number_or(text, "guard=", 1, 0))
		return false;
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
	record->began.date = record->since * 1000;
	gpulock_moment_parse(gpulock_text_field(text, "began="), &record->began);
	record->waited_ms = (int64_t)number_or(text, "waited=", NEVER / MILLISECOND, 0);
	record->until = gpulock_record_parse_until(text);
	record->idle = (int64_t)number_or(text, "idle=", NEVER / MILLISECOND, 0);
	record->yield = (int64_t)number_or(text, "yield=", NEVER / MILLISECOND, 0);
	record->ends_ms = (int64_t)number_or(text, "ends=", NEVER / MILLISECOND, 0);
	record->kill_after_ms = (int64_t)number_or(text, "kill=", MAX_LIMIT_MS, 0);
	record->reserved = number_or(text, "reserved=", UINT64_MAX, 0);
	record->skip = (unsigned int)number_or(text, "skip=", UINT16_MAX, 0);
	copy_text(text, "label=", record->label, sizeof(record->label));
	copy_text(text, "command=", record->command, sizeof(record->command));

	/* A later version may mean something else by its share, so it stays exclusive. */
	slots = version == FORMAT_VERSION ? gpulock_text_field(text, "slots=") : NULL;
	if (slots && gpulock_path_parse(&slots, &path))
		record->path = path;
	return true;
}
