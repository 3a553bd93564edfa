// SPDX-License-Identifier: MIT
/*
 * A program that uses CUDA. It takes its arguments as steps, and says what came of them:
 *
 *   init       cuInit(): "[PID on 2,0]" with the machine's numbers of its cards, or "[PID on none]"
 *   allocate   takes memory on the first of them, so that the driver lists this process
 *   lock       device_lock(0), and `trylock` and `timedlock` likewise: "[locked CARD]" or "[errno
 * N]" mask=TEXT  sets CUDA_VISIBLE_DEVICES await=FILE says "[PID awaits]", and waits for that file
 *   fork       the parent exits, and the child goes on
 *   close      closes all descriptors but stdio
 *   trap       ignores Ctrl-C by a handler, as Python does for as long as it is in C
 *   run=TEXT   runs a shell command
 *   copy=TEXT  the same in the environment that it started with, like Python's os.environ.copy()
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpulock.h"
#include "support/doubles/compute.h"

#define CALL(symbol, ...) ((__typeof__(&(symbol)))dlsym(library, #symbol))(__VA_ARGS__)
#define X(member, symbol, parameters) int symbol parameters; /* NOLINT(*-macro-parentheses) */
CUDA_FUNCTIONS(X)
COMPUTE_FUNCTIONS(X)
#undef X

static void *library;

static void init(void)
{
	char cards[256] = "none";
	int count = 0, length = 0;
	struct cuda_uuid uuid;

	if (!CALL(cuInit, 0))
		CALL(cuDeviceGetCount, &count);
	for (int i = 0; i < count && !CALL(cuDeviceGetUuid, &uuid, i); i++)
		length += snprintf(cards + length, 8, "%s%d", i ? "," : "", uuid.bytes[3]);
	printf("[%d on %s]\n", getpid(), cards);
}

static void allocate(void)
{
	unsigned long long memory;
	struct CUctx_st *context;

	if (CALL(cuDevicePrimaryCtxRetain, &context, 0) || CALL(cuCtxSetCurrent, context) ||
	    CALL(cuMemAlloc_v2, &memory, (size_t)2 << 30))
		abort();
}

static void lock(int timeout_ms)
{
	static struct gpulock_lock *held;
	int error = timeout_ms ? device_timedlock(0, timeout_ms, &held) : device_trylock(0, &held);

	if (error)
		printf("[errno %d]\n", -error);
	else
		printf("[locked %c]\n", gpulock_lock_id(held, 0)[strlen("GPU-aaaa000")]);
}

static void await(const char *file)
{
	printf("[%d awaits]\n", getpid());
	/* A test that fails leaves no file, but removes the folder. */
	while (access(file, F_OK) && !access("machine", F_OK))
		usleep(5000);
}

static void run(char *text, char **environment)
{
	if (!fork()) {
		execve("/bin/sh", (char *[]){ "sh", "-c", text, NULL }, environment);
		_exit(127);
	}
	wait(NULL);
}

static void ignore(int number)
{
}

int main(int argc, char **argv)
{
	static char *first[1024];

	for (size_t i = 0; environ[i] && i < COUNT_OF(first) - 1; i++)
		first[i] = environ[i];
	setlinebuf(stdout);
	library = dlopen(CUDA_LIBRARY, RTLD_NOW);
	for (char *value; library && (value = *++argv);) {
		const char *step = strsep(&value, "=");

		if (!strcmp(step, "init"))
			init();
		else if (!strcmp(step, "allocate"))
			allocate();
		else if (strstr(step, "lock"))
			lock(*step == 'l' ? -1 : step[1] == 'r' ? 0 : 200);
		else if (!strcmp(step, "mask"))
			setenv("CUDA_VISIBLE_DEVICES", value, 1);
		else if (!strcmp(step, "await"))
			await(value);
		else if (!strcmp(step, "fork") && fork())
			break;
		else if (!strcmp(step, "close"))
			for (int fd = 3; fd < 256; fd++)
				close(fd);
		else if (!strcmp(step, "trap"))
			sigaction(SIGINT, &(struct sigaction){ .sa_handler = ignore }, NULL);
		else if (!strcmp(step, "run") || !strcmp(step, "copy"))
			run(value, *step == 'r' ? environ : first);
	}
	return !library;
}
