// SPDX-License-Identifier: MIT
/* Usage: check-gpu GPULOCK FRAMEWORKS.PY. Runs every check, and prints one report. */
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu/check.h"
#include "monitor/isolation.h"

#define TIME_FOR_EACH (60 * SECOND)
#define TIME_FOR_ALL (280 * SECOND)
#define TIME_TO_END (5 * SECOND)
#define LOG_TAIL 1500 /* bytes of a failed check's stderr to show */

struct paths paths;
static int passed, failed, skipped;
static int64_t started;

void fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	printf("\n");
	_exit(1);
}

void skip(const char *reason)
{
	puts(reason);
	_exit(SKIPPED);
}

void check_call(int result, const char *call)
{
	if (result)
		fail("%s gave %d %s", call, result, result < 0 ? gpulock_message() : "");
}

static void show(FILE *file, const char *margin, long most)
{
	char line[512];

	if (fseek(file, -most, SEEK_END))
		rewind(file);
	while (fgets(line, sizeof(line), file))
		printf("%s%.*s\n", margin, (int)strcspn(line, "\n"), line);
}

/* Returns the check's wait status, or -1 at the deadline. What it left behind is gone by then. */
static int attend(pid_t pid, int64_t deadline)
{
	siginfo_t info = { 0 };
	int result = -1, status;
	pid_t ended;

	/* Uncollected, it keeps its process group's number from being used again. */
	while (!waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) && !info.si_pid &&
	       gpulock_clock_now() < deadline)
		usleep(5000);
	kill(-pid, SIGKILL);
	deadline = gpulock_clock_now() + TIME_TO_END;
	while ((ended = waitpid(-1, &status, WNOHANG)) >= 0 && gpulock_clock_now() < deadline) {
		if (ended == pid && info.si_pid)
			result = status;
		if (!ended)
			usleep(5000);
	}
	return result;
}

void run_check(const char *title, void (*check)(const char *argument), const char *argument)
{
	int64_t now = gpulock_clock_now(),
		deadline = MIN(now + TIME_FOR_EACH, started + TIME_FOR_ALL);
	FILE *notes = tmpfile(), *log = tmpfile();
	bool was_skipped;
	int status = -1;
	pid_t pid;

	if (!notes || !log)
		fail("cannot make a temporary file");
	pid = now < deadline ? spawn() : -1;
	if (!pid) {
		setpgid(0, 0);
		dup2(fileno(notes), STDOUT_FILENO);
		dup2(fileno(log), STDERR_FILENO);
		check(argument);
		_exit(0);
	}
	if (pid > 0)
		status = attend(pid, deadline);
	was_skipped = status == SKIPPED << 8;
	printf("%s %s%s (%.1fs)\n",
	       !status	     ? "ok  "
	       : was_skipped ? "skip"
			     : "FAIL",
	       title, argument ? argument : "", (double)(gpulock_clock_now() - now) / SECOND);
	show(notes, "     ", LONG_MAX);
	if (status < 0)
		puts("     it ran out of time");
	if (status && !was_skipped)
		show(log, "     | ", LOG_TAIL);
	++*(!status ? &passed : was_skipped ? &skipped : &failed);
	fclose(notes);
	fclose(log);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	return remove(path);
}

/* False, after saying why, if there is nothing to check. */
static bool has_nvidia_gpu(void)
{
	static struct inventory inventory;
	bool amd = !gpulock_inventory_read(&inventory, 0, NEVER) && inventory.kind == DEVICE_AMD;
	int error = gpulock_probe(1, NULL);

	/* Every check is to find the cards for itself. */
	gpulock_inventory_forget();
	if (error == -ENODEV || (!error && amd && !gpulock_gpu_required())) {
		printf("skip: %s\n", error ? gpulock_message() : "these checks need an NVIDIA GPU");
		puts("Nothing was checked. Exit status 77, which make calls an error, means a "
		     "skip.");
		return false;
	}
	if (error)
		fail("%s", gpulock_message());
	return true;
}

static void print_heading(void)
{
	struct utsname system;

	must(uname(&system));
	printf("libgpulock %s on Linux %s %s%s, %s\n", gpulock_version(), system.release,
	       system.machine, gpulock_isolation_is_gvisor() ? " (gVisor)" : "",
	       gpulock_scan_is_on_host() ? "with the host's PIDs" : "in a PID namespace");
}

int main(int argc, char **argv)
{
	char directory[] = "/tmp/gpulock-check-XXXXXX";

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc == 4 && !strcmp(argv[1], "--job"))
		return job_main(argv[2], argv[3]);
	if (argc != 3 || !realpath(argv[0], paths.self))
		fail("usage: path/to/check-gpu GPULOCK FRAMEWORKS.PY");
	paths.gpulock = argv[1];
	paths.frameworks = argv[2];
	started = gpulock_clock_now();
	unsetenv("GPULOCK_DEVICES");
	unsetenv("GPULOCK_TOKEN");
	if (!has_nvidia_gpu())
		return SKIPPED;
	if (!mkdtemp(directory) || setenv("GPULOCK_DIR", directory, 1))
		fail("cannot make %s", directory);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	print_heading();
	check_cards();
	check_identity();
	check_contention();
	check_outsiders();
	check_endings();
	check_cost();
	check_budgets();
	nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	printf("%d passed, %d failed, %d skipped, in %ds\n", passed, failed, skipped,
	       (int)((gpulock_clock_now() - started) / SECOND));
	return failed > 0;
}
