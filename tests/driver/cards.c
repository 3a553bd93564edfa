// SPDX-License-Identifier: MIT
/*
 * Usage: cards [SCRIPT]
 * A CUDA program that knows nothing of gpulock. It prints the start of each UUID that it sees, and
 * then runs the shell script, whose status is its own. If cuInit() fails and RETRY_MASK is set, it
 * tries again with that mask.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name, parameters, ...) ((int(*) parameters)dlsym(driver, name))(__VA_ARGS__)
#define MUST(name, ...) check(name, CALL(name, __VA_ARGS__))

static void check(const char *name, int result)
{
	if (result) {
		fprintf(stderr, "%s: error %d\n", name, result);
		exit(1);
	}
}

static int run(const char *script)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		execlp("sh", "sh", "-c", script, NULL);
		_exit(127);
	}
	return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int argc, char **argv)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	const char *retry_mask = getenv("RETRY_MASK");
	unsigned char uuid[16];
	int count, device;

	if (!driver) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	if (retry_mask && CALL("cuInit", (unsigned int), 0))
		setenv("CUDA_VISIBLE_DEVICES", retry_mask, 1);
	MUST("cuInit", (unsigned int), 0);
	MUST("cuDeviceGetCount", (int *), &count);
	printf("sees");
	for (int i = 0; i < count; i++) {
		MUST("cuDeviceGet", (int *, int), &device, i);
		MUST("cuDeviceGetUuid", (unsigned char *, int), uuid, device);
		printf(" GPU-%02x%02x%02x%02x", uuid[0], uuid[1], uuid[2], uuid[3]);
	}
	putchar('\n');
	fflush(stdout);
	return argc > 1 ? run(argv[1]) : 0;
}
