// SPDX-License-Identifier: MIT
#include "monitor/scene.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/actor.h"

#define TEXT_SIZE 1024

void scene_enter(void)
{
	machine_with_drivers("gpu; gpu");
	machine_add_nvidia(0, NULL);
	machine_add_nvidia(1, NULL);
	machine_enter();
}

void scene_describe(const char *format, ...)
{
	char description[TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(description, sizeof(description), format, args);
	va_end(args);
	machine_describe(description);
}

/* A user namespace gives them, and /proc hides such a process from a command that has none. */
static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	require(!syscall(SYS_capset, &header, none));
}

pid_t scene_start(void (*prepare)(const char *argument), const char *argument)
{
	int ready[2];
	char byte = 0;
	pid_t pid;

	require(!pipe2(ready, O_CLOEXEC));
	pid = sandbox_fork();
	if (!pid) {
		if (prepare)
			prepare(argument);
		if (geteuid())
			drop_capabilities();
		require(write(ready[1], &byte, 1) == 1);
		for (;;)
			pause();
	}
	close(ready[1]);
	require(read(ready[0], &byte, 1) == 1);
	close(ready[0]);
	return pid;
}

void scene_open(const char *path)
{
	require(open(path, O_PATH | O_CLOEXEC) >= 0);
}

void become_another_user(void)
{
	become_user(USER_B);
}

void scene_kill(pid_t pid)
{
	require(!kill(pid, SIGKILL));
	sandbox_wait(pid);
}

static void scene_pause(int64_t deadline)
{
	require(gpulock_clock_now() < deadline);
	poll(NULL, 0, 5);
}

void scene_await_state(pid_t pid, char state)
{
	int64_t deadline = gpulock_clock_deadline(PATIENCE_MS);
	struct proc_stat stat;

	while (gpulock_proc_stat(pid, &stat) || stat.state != state)
		scene_pause(deadline);
}

void scene_await_call(const char *function, int count)
{
	int64_t deadline = gpulock_clock_deadline(PATIENCE_MS);

	while (machine_calls(function) <= count)
		scene_pause(deadline);
}

int scene_count_drivers(void)
{
	FILE *log = fopen(getenv("DOUBLE_LOG"), "re");
	struct proc_stat stat;
	char line[128];
	int count = 0;

	while (log && fgets(line, sizeof(line), log))
		count += strstr(line, "nvmlInit") &&
			 !gpulock_proc_stat((pid_t)strtol(line, NULL, 10), &stat) &&
			 stat.state != 'Z';
	if (log)
		fclose(log);
	return count;
}

int scene_look(struct inquiry *inquiry, struct outsiders *found)
{
	struct directory dir;
	int result;

	require(!gpulock_directory_open(&dir, true));
	inquiry->dir = &dir;
	result = gpulock_inquiry_look(inquiry, NEVER, found);
	gpulock_inquiry_end(inquiry);
	gpulock_directory_close(&dir);
	inquiry->dir = NULL;
	return result;
}

const struct snapshot *scene_snapshot(void)
{
	static struct snapshot *snapshot;

	gpulock_snapshot_free(snapshot);
	require(!gpulock_snapshot_take(&snapshot) && !gpulock_snapshot_check(snapshot));
	return snapshot;
}

const char *scene_json(void)
{
	static char *json;

	free(json);
	require(!gpulock_status_json(&json));
	return json;
}

const struct occupant *scene_occupant(const struct resource *resource, pid_t pid)
{
	for (size_t i = 0; i < resource->occupant_count; i++)
		if (resource->occupants[i].use->pid == pid)
			return &resource->occupants[i];
	give_up(__FILE__, __LINE__, "process %d is not on %s", pid,
		resource->key ? resource->key : "any node");
}

void check_order(const char *file, int line, const char *text, const char *const parts[])
{
	for (; *parts; parts++) {
		check_contains(file, line, text, *parts);
		text = strstr(text, *parts) + strlen(*parts);
	}
}

const char *text_of(const char *format, ...)
{
	static char texts[4][TEXT_SIZE];
	static size_t next;
	char *text = texts[next++ % COUNT_OF(texts)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, TEXT_SIZE, format, args);
	va_end(args);
	return text;
}
