// SPDX-License-Identifier: MIT
/* The library that NVIDIA's driver loads for `gpulock run --lazy`, and calls inside cuInit(). */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "command.h"

int InitializeInjection(void);

/* Python's handler only notes the signal, and nothing would act on that until cuInit() returned. */
static int let_ctrl_c_end_the_wait(void *data, int64_t waited_ms, int ahead, const char *text)
{
	struct sigaction *saved = data;

	(void)waited_ms, (void)ahead, (void)text;
	if (saved->sa_handler == SIG_DFL && !sigaction(SIGINT, NULL, saved) &&
	    saved->sa_handler != SIG_IGN)
		signal(SIGINT, SIG_DFL);
	return 0;
}

int InitializeInjection(void)
{
	struct sigaction saved = { .sa_handler = SIG_DFL };
	struct gpulock_request request = { .timeout_ms = -1,
					   .cancel_fd = -1,
					   .progress = let_ctrl_c_end_the_wait,
					   .progress_data = &saved };
	const char *job = secure_getenv(LAZY_VARIABLE);
	int error = job && *job ? gpulock_lazy_join(&request, NEVER)
				: failure(EINVAL, "it has " HOOK_VARIABLE
						  " but has lost " LAZY_VARIABLE "; pass both on");
	const char *mask = getenv("CUDA_VISIBLE_DEVICES");

	if (saved.sa_handler != SIG_DFL)
		sigaction(SIGINT, &saved, NULL);
	/* Without cards cuInit() fails. A second one reads the mask again, but calls us only after
	 * a 0. */
	if (!error)
		return mask && *mask;
	/* The driver would go on whatever we returned, and with no cards the program might too. */
	dprintf(STDERR_FILENO, "gpulock: pid %d (%.64s) gets no GPU, so it is ended: %s\n",
		getpid(), program_invocation_short_name, gpulock_message());
	_exit(error == -EBUSY || error == -ETIMEDOUT ? EXIT_NOT_OBTAINED : EXIT_TROUBLE);
}
