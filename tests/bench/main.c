// SPDX-License-Identifier: MIT
/* Usage: bench BUILD [ROW...], with GPULOCK, PYTHON and PEER as rules.mk sets them. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/text.h"
#include "bench/job.h"
#include "bench/table.h"

#define DISK "/var/tmp"
#define MEMORY "/dev/shm"

struct setting setting;

static const char *const subjects[] = { "",	  "gpulock",  "flock", "bare",
					"polled", "filelock", "ratio", NULL };
static const char *const queues[] = { "policy, devices x waiters",
				      "join, us",
				      "leave, us",
				      "served, us",
				      "killed, us",
				      "`status`, ms",
				      "% of a core per 1000",
				      NULL };
static const char *const policies[] = { "", "arrival", "fair", NULL };
static const char *const commands[] = { "", "elapsed, ms", "CPU, ms", "MB resident", NULL };
static const char *const cold[] = { "", "median, ms", "worst, ms", NULL };
static const char *const watching[] = { "", "% of a core for each job", "looks a second",
					"drivers open", NULL };
static const char *const lazy[] = { "", "`run`, s", "`run --lazy`, s", "ratio", NULL };
static const char *const driver[] = { "", "driver calls", "start-ups", NULL };

static const struct {
	const char *name;
	void (*measure)(void);
	const char *const *table;
} rows[] = {
	{ "cycle", bench_cycle, subjects },
	{ "handover", bench_handover, subjects },
	{ "kill", bench_kill, subjects },
	{ "queue", bench_queue, subjects },
	{ "long-queue", bench_long_queue, subjects },
	{ "run", bench_run, subjects },
	{ "sleep", bench_sleep, subjects },
	{ "busy", bench_busy, subjects },
	{ "mixed", bench_mixed, subjects },
	/* Before the crowds make this program large: a child's peak size starts from ours. */
	{ "status", bench_status, commands },
	{ "reap", bench_reap, commands },
	{ "history", bench_history, commands },
	{ "scale", bench_scale, queues },
	{ "fair-scale", bench_fair_scale, queues },
	{ "waiting", bench_waiting, policies },
	{ "pass", bench_pass, policies },
	{ "driver", bench_driver, driver },
	{ "cold", bench_cold, cold },
	{ "watch", bench_watch, watching },
	{ "lazy", bench_lazy, lazy },
};

void work_in(const char *folder)
{
	char locks[PATH_MAX + 8];

	snprintf(locks, sizeof(locks), "%s/locks", folder);
	must(!chdir(folder) && !setenv("GPULOCK_DIR", locks, 1));
}

void use_doubles(bool doubles)
{
	setenv("GPULOCK_DEVICES", doubles ? "" : "a,b,c,d", 1);
	setenv("DOUBLE_MACHINE", "gpu; gpu; gpu; gpu", 1);
	if (doubles)
		setenv("LD_LIBRARY_PATH", setting.doubles, 1);
	else
		unsetenv("LD_LIBRARY_PATH");
}

void use_devices(int count)
{
	char list[1024] = "a";

	for (int i = 1; i < count; i++)
		gpulock_text_append(list, sizeof(list), i < 26 ? ",%c" : ",%c%d", 'a' + i % 26, i);
	setenv("GPULOCK_DEVICES", list, 1);
}

void use_policy(bool fair)
{
	finish(start(ARGV(setting.gpulock, "policy", fair ? "fair" : "arrival"), -1));
}

/* Not fork(), whose cost would be added to both sides of a ratio. */
static pid_t try_start(const char *const argv[], int output)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	if (output < 0) {
		posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
		posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	} else {
		posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	}
	if (posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ))
		pid = -1;
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

pid_t start(const char *const argv[], int output)
{
	pid_t pid = try_start(argv, output);

	if (pid < 0)
		die("cannot start %s", argv[0]);
	return pid;
}

void await_sleep(pid_t pid)
{
	struct proc_stat stat;

	for (;; sleep_for(100 * MICROSECOND)) {
		must(!gpulock_proc_stat(pid, &stat) && stat.state != 'Z');
		if (stat.state == 'S')
			return;
	}
}

static bool works(const char *const argv[])
{
	pid_t pid = try_start(argv, -1);
	int status;

	return pid > 0 && waitpid(pid, &status, 0) == pid && !status;
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static void prepare(const char *build)
{
	const char *command = variable("GPULOCK");

	if (!command || !realpath(command, setting.gpulock) || chdir(build) ||
	    !realpath("tests/doubles", setting.doubles))
		die("the command or the doubles are missing; use 'make bench'");
	must(realpath("/proc/self/exe", setting.self));
	unsetenv("GPULOCK_TOKEN");
	unsetenv("GPULOCK_IDS");
	unsetenv("CUDA_VISIBLE_DEVICES");
	/* Otherwise flock(1) would spend time loading a locale. */
	setenv("LC_ALL", "C", 1);
	use_doubles(false);
	setting.has_flock = works(ARGV("flock", "--version"));
	setting.peer = variable("PEER");
	setting.python = setting.peer ? variable("PYTHON") : NULL;
	if (setting.python && !works(ARGV(setting.python, "-c", "import filelock")))
		setting.python = NULL;
	make_scratch(setting.disk, DISK);
	make_scratch(setting.memory, MEMORY);
}

/* Prints the rest of the last line in a file that has `key`, up to one of `ends`. */
static bool print_field(const char *path, const char *key, const char *ends)
{
	char line[4096], found[128] = "";
	FILE *file = fopen(path, "re");

	must(file);
	while (fgets(line, sizeof(line), file)) {
		const char *at = strstr(line, key);

		if (at) {
			at += strlen(key);
			snprintf(found, sizeof(found), "%.*s", (int)strcspn(at, ends), at);
		}
	}
	fclose(file);
	fputs(found, stdout);
	return found[0];
}

static void print_filesystem(const char *folder)
{
	char key[32];

	printf("%s (", folder);
	for (int length = (int)strlen(folder); length; length--) {
		snprintf(key, sizeof(key), " %.*s ", length, folder);
		if (print_field("/proc/mounts", key, " "))
			break;
	}
	putchar(')');
}

static void print_notes(void)
{
	struct utsname system;

	must(!uname(&system));
	printf("Linux %s, %ld cores of ", system.release, sysconf(_SC_NPROCESSORS_ONLN));
	if (!print_field("/proc/cpuinfo", "model name\t: ", "\n"))
		fputs(system.machine, stdout);
	printf(". Queues in ");
	print_filesystem(MEMORY);
	printf(", the rest in ");
	print_filesystem(DISK);
	printf(".\nA pair is the median and the 99th percentile.%s%s\n",
	       setting.has_flock ? "" : " flock(1) is not installed.",
	       setting.python ? "" : " filelock is not installed.");
}

static size_t find_row(const char *name)
{
	char names[256] = "";

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		if (!strcmp(name, rows[i].name))
			return i;
		gpulock_text_append(names, sizeof(names), " %s", rows[i].name);
	}
	die("there is no row '%s'; choose from%s", name, names);
}

int main(int argc, char **argv)
{
	bool chosen[COUNT_OF(rows)] = { false };
	const char *const *table = NULL;

	if (argc == 3 && !strcmp(argv[1], "--job")) {
		job_main(strtoul(argv[2], NULL, 10));
		return 0;
	}
	if (argc == 3 && !strcmp(argv[1], "--cuda-job")) {
		cuda_job_main(strtoul(argv[2], NULL, 10));
		return 0;
	}
	if (argc == 3 && !strcmp(argv[1], "--lock")) {
		lock_repeatedly((int)strtol(argv[2], NULL, 10));
		return 0;
	}
	if (argc < 2)
		die("usage: bench BUILD [ROW...]");
	for (int i = 2; i < argc; i++)
		chosen[find_row(argv[i])] = true;
	prepare(argv[1]);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		int64_t started = gpulock_clock_now();

		if (argc > 2 && !chosen[i])
			continue;
		if (table != rows[i].table)
			table_begin(table = rows[i].table);
		rows[i].measure();
		fprintf(stderr, "measured %s in %.1f s\n", rows[i].name,
			(double)(gpulock_clock_now() - started) / SECOND);
	}
	if (table)
		table_print();
	print_notes();
	return 0;
}
