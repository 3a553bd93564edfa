// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/library.h"
#include "gpu/check.h"

#define PATIENCE_S 240

struct driver cuda;
static int passed, failed;

void fail(const char *format, ...)
{
	va_list args;

	printf("     ");
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	printf("\n");
	_exit(1);
}

void check_call(int result, const char *call)
{
	if (result)
		fail("%s gave %d %s", call, result, result < 0 ? gpulock_message() : "");
}

int start_cuda(void)
{
	static const struct symbol symbols[] = {
#define X(member, symbol, parameters) { #symbol, offsetof(struct driver, member) },
		CUDA_FUNCTIONS(X) COMPUTE_FUNCTIONS(X)
#undef X
	};
	void *library = dlopen(CUDA_LIBRARY, RTLD_NOW);

	if (!library)
		fail("%s", dlerror());
	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		if (!dlsym(library, symbols[i].name))
			fail("the driver lacks %s; these checks need R470 or later",
			     symbols[i].name);
	gpulock_library_bind(library, symbols, COUNT_OF(symbols), &cuda);
	return cuda.init(0);
}

void start_context(void)
{
	struct CUctx_st *context;
	int device;

	must(start_cuda());
	must(cuda.get(&device, 0));
	must(cuda.retain(&context, device));
	must(cuda.set_context(context));
}

pid_t spawn(void)
{
	pid_t pid = fork();

	if (pid < 0)
		fail("cannot fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(PATIENCE_S);
	}
	return pid;
}

bool succeeds(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid && !status;
}

void run_check(const char *title, void (*check)(const char *argument), const char *argument)
{
	pid_t pid = spawn();
	bool ok;

	if (!pid) {
		check(argument);
		_exit(0);
	}
	ok = succeeds(pid);
	printf("%s %s%s\n", ok ? "ok  " : "FAIL", title, argument ? argument : "");
	passed += ok;
	failed += !ok;
}

static void fork_after_locking(const char *unused)
{
	struct gpulock_lock *lock;
	pid_t pid;

	(void)unused;
	must(gpulock_probe(1, NULL));
	must(device_lock(0, &lock));
	pid = spawn();
	if (!pid) {
		start_context();
		_exit(0);
	}
	if (!succeeds(pid))
		fail("the child could not use CUDA");
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	return remove(path);
}

int main(void)
{
	char directory[] = "/tmp/gpulock-check-XXXXXX";
	struct inventory *inventory = malloc(sizeof(*inventory));
	bool amd;
	int error;

	setvbuf(stdout, NULL, _IOLBF, 0);
	unsetenv("GPULOCK_DEVICES");
	unsetenv("GPULOCK_TOKEN");
	amd = inventory && !gpulock_inventory_read(inventory, 0, NEVER) &&
	      inventory->kind == DEVICE_AMD;
	free(inventory);
	error = gpulock_probe(1, NULL);
	if (error == -ENODEV || (!error && amd && !gpulock_gpu_required())) {
		printf("skip: %s\n", error ? gpulock_message() : "these checks need an NVIDIA GPU");
		puts("Nothing was checked. Exit status 77, which make calls an error, means a "
		     "skip.");
		return 77;
	}
	if (error)
		fail("%s", gpulock_message());
	if (!mkdtemp(directory) || setenv("GPULOCK_DIR", directory, 1))
		fail("cannot make %s", directory);
	check_identity();
	check_contention();
	run_check("a child forked after probing and locking can use CUDA", fork_after_locking,
		  NULL);
	nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	printf("%d passed, %d failed\n", passed, failed);
	return failed > 0;
}
