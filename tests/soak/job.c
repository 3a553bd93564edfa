// SPDX-License-Identifier: MIT
#include "soak/job.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "soak/ledger.h"

int job_main(uint64_t id, const char *manner)
{
	const char *ids;

	/* A lazy job has its cards from here on. */
	if (getenv("CUDA_INJECTION64_PATH")) {
		int (*start_cuda)(unsigned int) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");

		if (!start_cuda || start_cuda(0))
			return 1;
	}
	ids = getenv("GPULOCK_IDS");
	if (!strcmp(manner, "stubborn"))
		signal(SIGTERM, SIG_IGN);
	ledger_show_life(id);
	printf(JOB_GREETING "%s\n", ids ? ids : "");
	fflush(stdout);
	return getchar() != EOF;
}
