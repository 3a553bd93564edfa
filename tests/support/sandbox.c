// SPDX-License-Identifier: MIT
#include "support/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"

static char scratch[64];
static pid_t children[8192];
static size_t child_count;
static bool in_child;

static struct {
	void (*function)(void *data);
	void *data;
} deferred[COUNT_OF(children)];
static size_t deferred_count;

void give_up(const char *file, int line, const char *format, ...)
{
	va_list args;

	fprintf(stderr, "%s:%d: failed: ", file, line);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fprintf(stderr, " (errno %d)\n", errno);
	if (!in_child)
		_fail(file, line);
	abort();
}

void check_contains(const char *file, int line, const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		give_up(file, line, "no \"%s\" in \"%s\"", part, text ? text : "(null)");
}

void skip_because(const char *reason)
{
	printf("skip: %s\n", reason);
	fflush(stdout);
	if (in_child)
		_exit(SKIPPED);
	skip();
	abort();
}

void need_root(void)
{
	if (geteuid())
		skip_because("needs root");
}

static void die_with_parent(void)
{
	require(!prctl(PR_SET_PDEATHSIG, SIGKILL));
}

void become_user(uid_t uid)
{
	require(!setgroups(0, NULL) && !setgid(uid) && !setuid(uid));
	/* Changing user clears both of these. */
	require(!prctl(PR_SET_DUMPABLE, 1));
	die_with_parent();
}

PRINTF_LIKE(2, 0)
static const char *path_in(const char *folder, const char *format, va_list args)
{
	static char paths[16][PATH_MAX];
	static size_t next;
	char *path = paths[next++ % COUNT_OF(paths)];
	size_t length;

	require(realpath(folder, path));
	length = strlen(path);
	path[length++] = '/';
	vsnprintf(path + length, PATH_MAX - length, format, args);
	return path;
}

static const char *variable_or(const char *name, const char *otherwise)
{
	const char *value = getenv(name);

	return value ? value : otherwise;
}

#define DEFINE_PATH(function, folder)                 \
	const char *function(const char *format, ...) \
	{                                             \
		const char *path;                     \
		va_list args;                         \
                                                      \
		va_start(args, format);               \
		path = path_in(folder, format, args); \
		va_end(args);                         \
		return path;                          \
	}

DEFINE_PATH(scratch_path, scratch)
DEFINE_PATH(build_path, variable_or("TEST_BUILD", "build"))
DEFINE_PATH(source_path, variable_or("TEST_SOURCE", "."))

void use_other_directory(void)
{
	setenv("GPULOCK_DIR", scratch_path("other"), 1);
}

void write_file(const char *path, const char *text)
{
	char folder[PATH_MAX];
	FILE *file;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
		mkdir(folder, 0755);
	}
	file = fopen(path, "we");
	require(file);
	fputs(text, file);
	require(!fclose(file));
}

const char *read_file(const char *path)
{
	static char text[65536];

	require(gpulock_read_file(AT_FDCWD, path, text, sizeof(text)) >= 0);
	return text;
}

pid_t sandbox_fork(void)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS };
	pid_t pid;

	require(child_count < COUNT_OF(children));
	fflush(NULL);
	pid = fork();
	require(pid >= 0);
	if (pid) {
		children[child_count++] = pid;
		return pid;
	}
	in_child = true;
	child_count = 0;
	/* Left to itself, cmocka would go on to the next test in the child too. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	for (size_t i = 0; i < COUNT_OF(crashes); i++)
		signal(crashes[i], SIG_DFL);
	die_with_parent();
	return 0;
}

int sandbox_wait(pid_t pid)
{
	int status;

	require(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid);
	for (size_t i = 0; i < child_count; i++)
		if (children[i] == pid)
			children[i] = children[--child_count];
	return status;
}

void sandbox_defer(void (*function)(void *data), void *data)
{
	require(deferred_count < COUNT_OF(deferred));
	deferred[deferred_count].function = function;
	deferred[deferred_count++].data = data;
}

int sandbox_setup(void **state)
{
	static const char *const cleared[] = {
		"GPULOCK_TOKEN",      "GPULOCK_REQUIRE_GPU", "CUDA_VISIBLE_DEVICES",
		"CUDA_DEVICE_ORDER",  "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
		"GPU_DEVICE_ORDINAL", "GPULOCK_IDS",	     "GPULOCK_COUNT",
	};

	(void)state;
	snprintf(scratch, sizeof(scratch), "/tmp/gpulock-test-XXXXXX");
	require(mkdtemp(scratch) && !chmod(scratch, 01777));
	for (size_t i = 0; i < COUNT_OF(cleared); i++)
		unsetenv(cleared[i]);
	setenv("GPULOCK_DIR", scratch_path("locks"), 1);
	setenv("GPULOCK_DEVICES", "a:24G,b:24G,c:24G,d:24G", 1);
	return 0;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	remove(path);
	return 0;
}

int sandbox_teardown(void **state)
{
	(void)state;
	for (size_t i = 0; i < child_count; i++)
		kill(children[i], SIGKILL);
	while (child_count)
		sandbox_wait(children[0]);
	for (; deferred_count; deferred_count--)
		deferred[deferred_count - 1].function(deferred[deferred_count - 1].data);
	return nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
