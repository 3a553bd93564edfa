// SPDX-License-Identifier: MIT
/* The Python package and `--lazy` as scripts meet them. package.py has the other side. */
#include <stdlib.h>
#include <string.h>

#include "gpu/check.h"

const char *python(void)
{
	return getenv("PYTHON") ? getenv("PYTHON") : "python3";
}

static void prepend(const char *name, const char *folder)
{
	setenv(name, getenv(name) ? text_of("%s:%s", folder, getenv(name)) : folder, 1);
}

void need_module(const char *name)
{
	int status;

	prepend("PYTHONPATH", text_of("%s/../../bindings/python/src", paths.scripts));
	prepend("LD_LIBRARY_PATH", paths.build);
	status = program_run(PYTHON("frameworks.py", "find", name), NULL);
	if (status == 127)
		skip(text_of("there is no %s", python()));
	if (status == SKIPPED)
		skip(text_of("%s is not installed", name));
	must(status);
}

static void wait_in_use(const char *module)
{
	struct program holder, script;

	need_module(module);
	holder = job_hold();
	script = program_start(PYTHON("package.py", "use", module, job_size()));
	program_expect(&script, "is held by");
	must(program_finish(&holder));
	job_expect_ready(&script);
	expect_locked();
	must(program_finish(&script));
}

static void come_too_late(const char *module)
{
	struct program script;

	need_module(module);
	script = program_start(PYTHON("package.py", "use_late", module, "0"));
	program_expect(&script, "refused");
	must(program_finish(&script));
}

/* Only a driver that answers can name the outsider. */
static void acquire_after_nvml(const char *module)
{
	struct program outsider, script;

	need_module(module);
	need_large_card();
	outsider = program_start(ARGV(JOB("plain")));
	job_expect_ready(&outsider);
	script = program_start(PYTHON("package.py", "acquire", module, job_size()));
	program_expect(&script, "in use without a lock");
	must(program_finish(&outsider));
	job_see_through(&script);
}

static void run_lazily(const char *module)
{
	struct program holder, script, next;

	need_lazy();
	need_module(module);
	holder = job_hold();
	script = program_start(GPULOCK("run", "-d0", "--lazy", "--ignore-outsiders",
				       SHELL("\"$@\" && read end"), python(), SCRIPT("package.py"),
				       "plain", module, job_size()));
	program_expect_before(&script, "counted", "gpulock:");
	program_expect(&script, "is held by");
	must(program_finish(&holder));
	job_expect_ready(&script);
	next = job_queue();
	program_resume(&script);
	job_see_through(&next);
	program_resume(&script);
	must(program_finish(&script));
}

/* pytest is still there, with its context, when the next job wants the memory. */
static void run_pytest(const char *module)
{
	struct program tests, next;

	need_module("pytest");
	need_module(module);
	need_two_contexts();
	setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1", 1);
	tests = program_start(PYTHON("package.py", "pytest", module, job_size()));
	job_expect_ready(&tests);
	next = job_queue();
	program_resume(&tests);
	job_see_through(&next);
	must(program_finish(&tests));
}

static void check_with(const char *module)
{
	run_check("gpulock.use() waits, and its card is cuda:0 for ", wait_in_use, module);
	run_check("gpulock.use() refuses once CUDA is started by ", come_too_late, module);
	run_check("gpulock.acquire() asks the driver after NVML is started by ", acquire_after_nvml,
		  module);
}

void check_python(void)
{
	run_check("--lazy waits at the first tensor of ", run_lazily, "torch");
	check_with("torch");
	run_check("the pytest plugin gives back the memory of ", run_pytest, "torch");
}

/* These tell less, but need no framework. */
void check_bare_python(void)
{
	check_with("ctypes");
}
