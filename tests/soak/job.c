// SPDX-License-Identifier: MIT
#include "soak/job.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "soak/ledger.h"

int job_main(uint64_t id, const char *manner)
{
	const char *ids = getenv("GPULOCK_IDS");

	if (!strcmp(manner, "stubborn"))
		signal(SIGTERM, SIG_IGN);
	ledger_show_life(id);
	printf(JOB_GREETING "%s\n", ids ? ids : "");
	fflush(stdout);
	return getchar() != EOF;
}
