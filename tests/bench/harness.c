// SPDX-License-Identifier: MIT
#include "bench/harness.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpulock.h"

void die(const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fflush(stdout);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
	_exit(1);
}

void die_at(const char *file, int line, const char *condition)
{
	die("%s:%d: failed: %s (%s) %s", file, line, condition, strerror(errno), gpulock_message());
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	remove(path);
	return 0;
}

static pid_t minded;

static void pass_on(int number)
{
	kill(minded, number);
}

void make_scratch(char path[PATH_MAX], const char *parent)
{
	struct sigaction action = { .sa_handler = pass_on, .sa_flags = SA_RESTART };
	int status;

	snprintf(path, PATH_MAX, "%s/gpulock-%s-XXXXXX", parent, program_invocation_short_name);
	if (!mkdtemp(path) || chmod(path, 01777))
		die("cannot make a folder in %s: %s", parent, strerror(errno));
	must(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	minded = spawn();
	if (!minded)
		return;
	must(!sigaction(SIGINT, &action, NULL) && !sigaction(SIGTERM, &action, NULL));
	/* Orphans are collected as they end, or their zombies would slow every scan of /proc. */
	for (pid_t ended = 0; ended != minded;)
		must((ended = wait(&status)) > 0);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	/* Orphans may make files until they are gone. */
	while (wait(NULL) > 0)
		;
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	must(memory != MAP_FAILED);
	return memory;
}

pid_t spawn(void)
{
	pid_t parent = getpid(), pid;

	fflush(NULL);
	pid = fork();
	must(pid >= 0);
	if (pid)
		return pid;
	must(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	/* A parent in another PID namespace shows as 0. */
	if (getppid() && getppid() != parent)
		_exit(1);
	return 0;
}

void finish(pid_t pid)
{
	int status;

	must(waitpid(pid, &status, 0) == pid);
	if (status)
		die("process %d failed, with wait status %#x", pid, status);
}

void destroy(pid_t pid)
{
	must(!kill(pid, SIGKILL) && waitpid(pid, NULL, 0) == pid);
}

void sleep_for(int64_t time)
{
	struct timespec left = { time / SECOND, time % SECOND };

	while (time > 0 && nanosleep(&left, &left))
		;
}

void sleep_for_ever(void)
{
	for (;;)
		pause();
}

uint32_t draw(uint64_t *state, uint32_t limit)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (uint32_t)((*state >> 32) * limit >> 32);
}
