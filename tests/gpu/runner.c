// SPDX-License-Identifier: MIT
/* Running a check so that, whatever it does, the next one has its time and an empty card. */
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/listing.h"
#include "gpu/check.h"

#define TIME_TO_END (5 * SECOND)
#define LOG_TAIL 800 /* bytes of a failed check's stderr to show */
#define OVERDUE (-1)

enum result {
	RESULT_PASSED,
	RESULT_FAILED,
	RESULT_SKIPPED,
	RESULT_NOT_REACHED,
};

struct settings settings;
static int counts[RESULT_NOT_REACHED + 1];
static struct buffer failures;
static int64_t time_spent;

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

static void copy(FILE *from, FILE *to, const char *margin, long most)
{
	char line[512];

	if (fseek(from, -most, SEEK_END))
		rewind(from);
	while (fgets(line, sizeof(line), from))
		fprintf(to, "%s%.*s\n", margin, (int)strcspn(line, "\n"), line);
	fflush(to);
}

/* Keepers have sessions of their own, but come to us as orphans. True if there was any child. */
static bool kill_children(void)
{
	struct listing processes;
	struct proc_stat stat;
	bool found = false;

	must(gpulock_listing_open(&processes, AT_FDCWD, "/proc"));
	while (gpulock_listing_next(&processes)) {
		pid_t pid = processes.number;

		if (pid == settings.bystander || gpulock_proc_stat(pid, &stat) ||
		    stat.parent != getpid())
			continue;
		found = true;
		if (!waitpid(pid, NULL, WNOHANG))
			kill(pid, SIGKILL);
	}
	gpulock_listing_close(&processes);
	return found;
}

/* Returns the check's wait status, or OVERDUE. What it left behind is gone by then. */
static int attend(pid_t pid, int64_t deadline)
{
	int status = OVERDUE;

	/* Polled, since gVisor and old kernels have no pidfds. */
	while (!waitpid(pid, &status, WNOHANG) && gpulock_clock_now() < deadline)
		usleep(20000);
	deadline = gpulock_clock_now() + TIME_TO_END;
	while (kill_children() && gpulock_clock_now() < deadline)
		usleep(10000);
	return status;
}

static void on_broken_pipe(int number)
{
	(void)number;
}

static void move_in(FILE *notes, FILE *log)
{
	char *folder = text_of("%s/XXXXXX", settings.scratch);

	dup2(fileno(notes), STDOUT_FILENO);
	dup2(fileno(log), STDERR_FILENO);
	/* Unlike SIG_IGN, a handler does not reach the programs that the check starts. */
	signal(SIGPIPE, on_broken_pipe);
	must(!mkdtemp(folder) || chdir(folder));
	setenv("GPULOCK_DIR", text_of("%s/locks", folder), 1);
	setenv("TMPDIR", folder, 1);
}

static bool is_wanted(const char *title)
{
	static int count;
	bool named = !*settings.words;

	for (char **word = settings.words; *word; word++)
		named |= strstr(title, *word) != NULL;
	return named && settings.half != (count++ % 2 ? ODD_HALF : EVEN_HALF);
}

static enum result judge(int status, bool was_cut_short)
{
	if (status == OVERDUE && was_cut_short)
		return RESULT_NOT_REACHED;
	return !status ? RESULT_PASSED : status == SKIPPED << 8 ? RESULT_SKIPPED : RESULT_FAILED;
}

static void report(const char *title, enum result result, int64_t time)
{
	static const char *const words[] = { "ok  ", "FAIL", "skip", "late" };

	printf("%s %s", words[result], title);
	if (time)
		printf(" (%.1fs)", (double)time / SECOND);
	printf("\n");
	counts[result]++;
	time_spent += time;
	if (result == RESULT_FAILED)
		gpulock_buffer_printf(&failures, "failed: %s\n", title);
}

void run_check(const char *title, void (*check)(const char *argument), const char *argument)
{
	int64_t start = gpulock_clock_now(), limit = start + settings.time_for_each;
	enum result result;
	FILE *notes, *log;
	char whole[256];
	int status;
	pid_t pid;

	snprintf(whole, sizeof(whole), "%s%s", title, argument ? argument : "");
	if (!is_wanted(whole))
		return;
	if (start >= settings.deadline) {
		report(whole, RESULT_NOT_REACHED, 0);
		return;
	}
	notes = tmpfile();
	log = tmpfile();
	if (!notes || !log)
		fail("cannot make a temporary file");
	pid = spawn();
	if (!pid) {
		move_in(notes, log);
		check(argument);
		_exit(0);
	}
	status = attend(pid, MIN(limit, settings.deadline));
	result = judge(status, settings.deadline < limit);
	report(whole, result, gpulock_clock_now() - start);
	copy(notes, stdout, "     ", LONG_MAX);
	if (status == OVERDUE)
		puts("     it ran out of time");
	else if (WIFSIGNALED(status))
		printf("     it died of signal %d\n", WTERMSIG(status));
	if (result == RESULT_FAILED)
		copy(log, stdout, "     | ", LOG_TAIL);
	if (settings.log) {
		fprintf(settings.log, "== %s\n", whole);
		copy(log, settings.log, "", LONG_MAX);
	}
	fclose(notes);
	fclose(log);
}

bool sum_up(void)
{
	/* Said again, for a reader who has only the end. */
	printf("%s%d passed, %d failed, %d skipped, %d not reached, in %ds\n",
	       failures.length ? failures.data : "", counts[RESULT_PASSED], counts[RESULT_FAILED],
	       counts[RESULT_SKIPPED], counts[RESULT_NOT_REACHED], (int)(time_spent / SECOND));
	if (counts[RESULT_NOT_REACHED])
		puts("Time ran out for those marked late. To run some alone, give a word of each "
		     "title:\nmake check-gpu ONLY='mask --lazy'");
	return time_spent && !counts[RESULT_FAILED] && !counts[RESULT_NOT_REACHED];
}
