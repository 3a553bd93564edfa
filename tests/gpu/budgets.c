// SPDX-License-Identifier: MIT
/* Shares under the frameworks that are installed. frameworks.py does the asking. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/check.h"

static void try(const char *option, const char *trial, const char *framework)
{
	const char *python = getenv("PYTHON") ? getenv("PYTHON") : "python3", *text;
	int status = program_run(ARGV(python, paths.frameworks, "find", framework), NULL);

	if (status == SKIPPED || status == 127)
		skip("it is not installed");
	must(status);
	status = program_run(GPULOCK("run", "-q", "-d0", "--fraction=1/8", option, python,
				     paths.frameworks, trial, framework),
			     &text);
	/* The rest is the framework's own chatter. */
	text = strstr(text, "result: ");
	if (text)
		printf("%.*s\n", (int)strcspn(text + strlen("result: "), "\n"),
		       text + strlen("result: "));
	if (status)
		_exit(status == SKIPPED ? SKIPPED : 1);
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
	run_check("a share stops preallocation by ", start_small, "jax");
	run_check("a share stops preallocation by ", start_small, "tensorflow");
	run_check("--cap is obeyed by ", stay_within, "torch");
	run_check("--cap is obeyed by ", stay_within, "jax");
	run_check("--cap is obeyed by ", stay_within, "cupy");
}
