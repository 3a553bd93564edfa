// SPDX-License-Identifier: MIT
/* The input is each file that a person may edit: the policy, a disabled marker and a trace. */
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "fuzz/scratch.h"
#include "lock/disabled.h"
#include "schedule/replay.h"
#include "store/settings.h"

static void read_policy(const char *text, size_t size)
{
	struct policy policy, again;
	char written[POLICY_SIZE];
	int error;

	close(scratch_write(FILE_POLICY, NULL, 0, text, size));
	error = gpulock_settings_read_policy(scratch_directory(), &policy);
	if (error)
		ensure_explained(error);
	if (policy.fair)
		ensure(!error && strcasestr(text, "fair") && policy.patience >= 0 &&
		       policy.patience <= MAX_LIMIT_MS);
	gpulock_policy_format(policy, written);
	ensure(gpulock_policy_parse(written, &again));
	ensure(again.fair == policy.fair && again.patience == policy.patience);
	ensure(again.max_idle == policy.max_idle && policy.max_idle <= MAX_LIMIT_MS);
}

/* Whatever it says, the device is disabled, and by the file's owner. */
static void read_marker(const char *text, size_t size)
{
	struct disabling disabling;

	close(scratch_write(FILE_DISABLED, "a", 0, text, size));
	ensure(gpulock_disabling_read(scratch_directory(), "a", &disabling));
	ensure(disabling.since > 0 && disabling.uid == geteuid());
	ensure(is_printable(disabling.reason, LABEL_SIZE));
	ensure(!disabling.reason[0] || strstr(text, REASON_PREFIX));
}

static void read_trace(char *text, size_t size)
{
	struct trace trace;
	size_t line;

	if (!trace_parse(text, &trace, &line)) {
		ensure(trace.count && trace.count <= line && trace.users <= trace.count);
		for (const struct task *task = trace.tasks; task < trace.tasks + trace.count;
		     task++) {
			ensure(task->gpus >= 1 && task->gpus <= CARDS && task->length > 0);
			ensure(task->user < trace.users);
			ensure(task->submitted >= (task == trace.tasks ? 0 : task[-1].submitted));
		}
	}
	ensure(line <= size + 1);
	free(trace.tasks);
}

void fuzz(char *text, size_t size)
{
	read_policy(text, size);
	read_marker(text, size);
	read_trace(text, size);
}
