// SPDX-License-Identifier: MIT
/* How often each path calls the driver, which can take seconds to start on a real machine. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/job.h"
#include "bench/locks.h"
#include "bench/table.h"
#include "support/doubles/state.h"

#define LOG "driver.log"
#define NO_NAMESPACE 77
#define COLD_JOBS 8

void lock_repeatedly(int times)
{
	for (int i = 0; i < times; i++) {
		struct held held;

		take(&held, OURS, 0);
		give(&held);
	}
}

static bool put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	return fd >= 0 && dprintf(fd, "%s", text) >= 0 && !close(fd);
}

static bool hide_machine(void)
{
	char map[32];

	snprintf(map, sizeof(map), "0 %u 1", geteuid());
	if (unshare(CLONE_NEWNS)) {
		char groups[32];

		snprintf(groups, sizeof(groups), "0 %u 1", getegid());
		if (unshare(CLONE_NEWUSER | CLONE_NEWNS) || !put("/proc/self/uid_map", map) ||
		    !put("/proc/self/setgroups", "deny") || !put("/proc/self/gid_map", groups))
			return false;
	}
	return !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) && put("null", "") &&
	       !mount("/dev/null", "null", NULL, MS_BIND, NULL) &&
	       !mount("none", "/proc/driver", "tmpfs", 0, NULL) &&
	       !mount("none", "/dev", "tmpfs", 0, NULL) && put("/dev/null", "") &&
	       !mount("null", "/dev/null", NULL, MS_BIND, NULL);
}

/* What the kernel module would show of the doubles' cards. */
static void show_cards(void)
{
	static const char *const folders[] = { "", "gpus", "capabilities", "capabilities/mig" };
	char path[96], text[256];

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		snprintf(path, sizeof(path), "/proc/driver/nvidia/%s", folders[i]);
		must(!mkdir(path, 0755));
	}
	for (int gpu = 0; gpu < DEVICES; gpu++) {
		int length = snprintf(path, sizeof(path), "/proc/driver/nvidia/gpus/0000:%02x:00.0",
				      gpu + 1);

		must(!mkdir(path, 0755));
		snprintf(path + length, sizeof(path) - length, "/information");
		snprintf(text, sizeof(text),
			 "Model: " DOUBLE_NAME "\nGPU UUID: " DOUBLE_GPU_UUID
			 "\nDevice Minor: %d\n",
			 gpu, gpu);
		must(put(path, text));
		snprintf(path, sizeof(path), "/dev/nvidia%d", gpu);
		must(put(path, ""));
	}
}

/* Of the functions with `part` in their name. Negative if the machine cannot be faked here. */
static int count_matching(const char *const argv[], bool procfs, const char *part)
{
	int status, calls = 0;
	char line[128];
	FILE *log = fopen(LOG, "w+e");
	pid_t pid = spawn();

	if (!pid) {
		if (!hide_machine())
			_exit(NO_NAMESPACE);
		if (procfs)
			show_cards();
		use_doubles(true);
		setenv("DOUBLE_LOG", LOG, 1);
		finish(start(argv, -1));
		_exit(0);
	}
	must(log && waitpid(pid, &status, 0) == pid);
	while (fgets(line, sizeof(line), log))
		calls += !!strstr(line, part);
	fclose(log);
	must(!status || WEXITSTATUS(status) == NO_NAMESPACE);
	return status ? -1 : calls;
}

/* Less those of another run, if there is one. Starting the driver is what takes the time. */
static void add_row(const char *title, const char *const argv[], const char *const less[],
		    bool procfs)
{
	static const char *const parts[] = { "", "Init" };

	table_row("%s", title);
	for (unsigned int i = 0; i < COUNT_OF(parts); i++)
		table_value(i, count_matching(argv, procfs, parts[i]) -
				       (less ? count_matching(less, procfs, parts[i]) : 0));
}

#define RUN(...) ARGV(setting.gpulock, "run", __VA_ARGS__, "true")

void bench_driver(void)
{
	const char *const *once = ARGV(setting.self, "--lock", "1");
	char uuid[64];

	work_in(setting.disk);
	if (count_matching(once, false, "") < 0) {
		fputs("driver calls are left out: they need a mount namespace\n", stderr);
		return;
	}
	add_row("first `device_lock`", once, NULL, true);
	add_row("the same without procfs", once, NULL, false);
	add_row("100 more without procfs", ARGV(setting.self, "--lock", "101"), once, false);
	snprintf(uuid, sizeof(uuid), DOUBLE_GPU_UUID, 1);
	add_row("`run -d UUID`", RUN("-d", uuid), NULL, true);
	add_row("`run -d 1`", RUN("-d", "1"), NULL, true);
	add_row("`run --name`", RUN("--name", "data"), NULL, true);
	add_row("`run -g 1`", RUN("-g", "1"), NULL, true);
	add_row("`run --fraction 1/2`", RUN("--fraction", "1/2"), NULL, true);
	add_row("`run --mem 8G`", RUN("--mem", "8G"), NULL, true);
	add_row("the same without procfs", RUN("--mem", "8G"), NULL, false);
	add_row("`run -g all`", RUN("-g", "all"), NULL, true);
	add_row("`run --skip-no-gpu`", RUN("--skip-no-gpu"), NULL, true);
	add_row("`run --idle`", RUN("--idle"), NULL, true);
	add_row("`status`", ARGV(setting.gpulock, "status"), NULL, true);
	add_row("`probe`", ARGV(setting.gpulock, "probe"), NULL, true);
}

/* Each job lasts longer than the driver takes to start. */
static void run_on_cold_driver(struct log *log)
{
	pid_t pids[COLD_JOBS];

	if (!hide_machine())
		_exit(NO_NAMESPACE);
	show_cards();
	use_doubles(true);
	setenv("DOUBLE_MACHINE", "gpu; gpu; gpu; gpu; slow nvmlInit 1000", 1);
	setenv("CUDA_VISIBLE_DEVICES", "0", 1);
	for (size_t i = 0; i < COLD_JOBS; i++) {
		pids[i] = job_start(log, log_add(log, JOB_SINGLE, 1, 3 * SECOND / 2), OURS);
		sleep_for(SECOND / 10);
	}
	for (size_t i = 0; i < COLD_JOBS; i++)
		finish(pids[i]);
	_exit(0);
}

void bench_cold(void)
{
	struct samples gaps = { 0 };
	struct log *log;
	int status;
	pid_t pid;

	work_in(setting.disk);
	log = log_new();
	pid = spawn();
	if (!pid)
		run_on_cold_driver(log);
	must(waitpid(pid, &status, 0) == pid && (!status || WEXITSTATUS(status) == NO_NAMESPACE));
	if (status) {
		fputs("the cold driver is left out: it needs a mount namespace\n", stderr);
	} else {
		for (size_t i = 1; i < COLD_JOBS; i++)
			samples_add(&gaps, (double)(log->jobs[i].started - log->jobs[i - 1].ended) /
						   MILLISECOND);
		table_row("between two jobs, if the driver takes 1 s to start");
		table_value(1, samples_percentile(&gaps, 100));
		table_median(0, &gaps);
	}
	log_free(log);
}
