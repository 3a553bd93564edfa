// SPDX-License-Identifier: MIT
#include "state.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "device/nvidia/cuda.h"
#include "device/nvidia/nvml.h"

#define HANG 1000000

_Thread_local struct state state;

static const char *value_of(const char *statement, const char *key)
{
	char pattern[32];
	const char *found;

	snprintf(pattern, sizeof(pattern), " %s=", key);
	found = strstr(statement, pattern);
	return found ? found + strlen(pattern) : NULL;
}

static int64_t number(const char *statement, const char *key, int64_t otherwise)
{
	const char *value = value_of(statement, key);
	int64_t result;
	char *unit;

	if (!value)
		return otherwise;
	if (*value == '?')
		return -1;
	result = strtoll(value, &unit, 10);
	return result * (*unit == 'G' ? 1 << 30 : *unit == 'M' ? 1 << 20 : 1);
}

static void add_gpu(const char *statement)
{
	const char *name = value_of(statement, "name");
	struct gpu *gpu = &state.gpus[state.gpu_count++];

	*gpu = (struct gpu){
		.name = DOUBLE_NAME,
		.memory = number(statement, "memory", INT64_C(24) << 30),
		.used = number(statement, "used", 0),
		.load = (int)number(statement, "load", 0),
		.speed = (int)number(statement, "speed", 0),
		.error = (int)number(statement, "error", 0),
		.bus = (int)number(statement, "bus", state.gpu_count),
		.mode = (int)number(statement, "mode", 0),
		.recovery = (int)number(statement, "recovery", 0),
		.own_node = (int)number(statement, "own_node", 0),
		.curt = (int)number(statement, "curt", 0),
		.nvlink = (int)number(statement, "nvlink", 0),
		.nvlink5 = (int)number(statement, "nvlink5", 0),
		.display = (int)number(statement, "display", 0),
		.sent = number(statement, "sent", 0),
		.received = number(statement, "received", 0),
		.instances = (int)number(statement, "mig", WHOLE),
	};
	if (name)
		sscanf(name, "%63s", gpu->name);
	for (char *space; (space = strchr(gpu->name, '_'));)
		*space = ' ';
}

static void add_user(const char *statement)
{
	state.users[state.user_count++] = (struct user){
		.pid = (int)number(statement, "pid", 0),
		.gpu = (int)number(statement, "gpu", 0),
		.instance = (int)number(statement, "instance", WHOLE),
		.load = (int)number(statement, "load", 0),
		.graphics = (int)number(statement, "graphics", 0),
		.mps = (int)number(statement, "mps", 0),
		.memory = number(statement, "memory", 0),
	};
}

/* Whoever has started a library keeps a lock on the first byte of DOUBLE_MEMORY. */
static void start_cold(int milliseconds)
{
	const char *path = getenv("DOUBLE_MEMORY");
	int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
	struct flock other = { .l_type = F_WRLCK, .l_len = 1 };

	if (!fcntl(fd, F_OFD_GETLK, &other) && other.l_type == F_UNLCK)
		poll(NULL, 0, milliseconds);
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK, .l_len = 1 });
}

/* A launch touches DOUBLE_MEMORY. */
static bool has_just_launched(void)
{
	const char *path = getenv("DOUBLE_MEMORY");
	struct timespec now;
	struct stat st;

	clock_gettime(CLOCK_REALTIME, &now);
	return path && !stat(path, &st) &&
	       now.tv_sec - st.st_mtim.tv_sec - (now.tv_nsec < st.st_mtim.tv_nsec) < 1;
}

/* Returns what the statement makes of a call to `function`: an error, HANG or 0. */
static int obey(const char *statement, const char *function)
{
	char verb[16] = "", prefix[64] = "", code[16] = "";
	bool applies;

	sscanf(statement, "%15s %63s %15s", verb, prefix, code);
	applies = !strncmp(function, prefix, strlen(prefix));
	if (!strcmp(verb, "gpu") && state.gpu_count < MAX_GPUS)
		add_gpu(statement);
	else if (!strcmp(verb, "process") && state.user_count < (int)COUNT_OF(state.users))
		add_user(statement);
	else if (!strcmp(verb, "old_mig"))
		state.old_mig = true;
	else if (!strcmp(verb, "untagged"))
		state.untagged = true;
	else if (!strcmp(verb, "no_hook"))
		state.no_hook = true;
	else if (!strcmp(verb, "late_hook"))
		state.late_hook = true;
	else if (!strcmp(verb, "one_pid"))
		state.one_pid = (int)strtol(prefix, NULL, 10);
	else if (!strcmp(verb, "working"))
		state.working = has_just_launched();
	else if (!strcmp(verb, "cold"))
		strstr(function, "Init") ? start_cold((int)strtol(prefix, NULL, 10)) : (void)0;
	else if (!strcmp(verb, "stub"))
		return function[0] == 'c' ? CUDA_STUB : NVML_NO_DRIVER;
	else if (!strcmp(verb, "fail"))
		return applies ? (int)strtol(code, NULL, 10) : 0;
	else if (!strcmp(verb, "hang"))
		return applies ? HANG : 0;
	else if (!strcmp(verb, "slow"))
		poll(NULL, 0, applies ? (int)strtol(code, NULL, 10) : 0);
	else if (verb[0])
		abort();
	return 0;
}

static char *read_description(void)
{
	const char *description = getenv("DOUBLE_MACHINE");
	char *text = NULL;
	size_t size = 0;
	FILE *file;

	if (!description || description[0] != '/')
		return strdup(description ? description : "gpu");
	file = fopen(description, "re");
	if (!file)
		abort();
	if (getdelim(&text, &size, '\0', file) < 0 && text)
		text[0] = '\0';
	fclose(file);
	return text;
}

static int load(const char *function)
{
	char *text = read_description(), *rest = text;
	int outcome = 0;

	state.gpu_count = state.user_count = state.one_pid = 0;
	state.old_mig = state.untagged = state.working = state.no_hook = state.late_hook = false;
	while (rest) {
		int result = obey(strsep(&rest, ";\n"), function);

		outcome = outcome ? outcome : result;
	}
	free(text);
	return outcome;
}

int double_enter(const char *function)
{
	const char *log = getenv("DOUBLE_LOG");
	int fd = log ? open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
	int outcome;

	if (fd >= 0) {
		dprintf(fd, "%d %s\n", getpid(), function);
		close(fd);
	}
	while ((outcome = load(function)) == HANG)
		usleep(20000);
	return outcome;
}

void double_uuid(struct unit unit, char uuid[96])
{
	if (unit.instance == WHOLE)
		snprintf(uuid, 96, DOUBLE_GPU_UUID, unit.gpu);
	else
		snprintf(uuid, 96, DOUBLE_MIG_UUID, unit.gpu, unit.instance);
}

uint64_t double_memory(struct unit unit)
{
	const struct gpu *gpu = &state.gpus[unit.gpu];

	return unit.instance == WHOLE ? gpu->memory : gpu->memory / gpu->instances;
}

int64_t double_memory_start(struct unit unit)
{
	return (int64_t)(unit.gpu * (MAX_INSTANCES + 1) + unit.instance + 1) << 48;
}
