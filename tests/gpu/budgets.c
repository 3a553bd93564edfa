// SPDX-License-Identifier: MIT
/* Shares under the frameworks that are installed. frameworks.py does the asking. */
#include <string.h>
#include <unistd.h>

#include "gpu/check.h"

#define NO_GPU 78

static void try(const char *option, const char *trial, const char *framework)
{
	const char *text;
	int status;

	need_module(framework);
	status = program_run(GPULOCK("run", "-q", "-d0", "--fraction=1/8", option, python(),
				     SCRIPT("frameworks.py"), trial, framework),
			     &text);
	/* The rest is the framework's own chatter. */
	text = strstr(text, status == SKIPPED ? "\nskip: " : "\nresult: ");
	if (text) {
		text = strchr(text, ' ') + 1;
		printf("%.*s\n", (int)strcspn(text, "\n"), text);
	}
	/* JAX only logs a plugin that fails to start, and goes on with the CPU. */
	if (status == NO_GPU &&
	    program_run(PYTHON("frameworks.py", "look", framework), NULL) != NO_GPU)
		fail("but it does without gpulock");
	if (status)
		_exit(status == SKIPPED || status == NO_GPU ? SKIPPED : 1);
}

static void start_small(const char *framework)
{
	try("--", "start", framework);
}

static void stay_within(const char *framework)
{
	try("--cap", "overrun", framework);
}

void check_budgets(void)
{
	run_check("--cap is obeyed by ", stay_within, "torch");
	run_check("--cap is obeyed by ", stay_within, "jax");
	run_check("--cap is obeyed by ", stay_within, "cupy");
	run_check("a share stops preallocation by ", start_small, "jax");
	run_check("a share stops preallocation by ", start_small, "tensorflow");
}
