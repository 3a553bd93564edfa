// SPDX-License-Identifier: MIT
#include "support/locks.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lock/slot.h"

const char *lock_path(const char *name)
{
	struct directory dir;

	require(!gpulock_directory_open(&dir, true));
	gpulock_directory_close(&dir);
	return scratch_path("locks/%s", name);
}

static int count_entries(const char *path, const char *part, bool remove)
{
	DIR *dir = opendir(path);
	int count = 0;

	require(dir);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (entry->d_type == DT_DIR || !strstr(entry->d_name, part))
			continue;
		count++;
		if (remove)
			unlinkat(dirfd(dir), entry->d_name, 0);
	}
	closedir(dir);
	return count;
}

int count_lock_files(const char *part)
{
	return count_entries(lock_path(""), part, false);
}

void delete_lock_files(void)
{
	require(count_entries(lock_path(""), "", true) > 0);
}

int count_descriptors(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd", pid ? pid : getpid());
	return count_entries(path, "", false);
}

struct record record_for(pid_t pid)
{
	struct record record;

	gpulock_record_unknown(&record);
	gpulock_process_program(record.command);
	record.uid = geteuid();
	record.since = gpulock_clock_wall() / SECOND;
	gpulock_process_identify(pid, &record.process);
	record.keeper = pid;
	return record;
}

void leave_record(const char *name, const struct record *record)
{
	struct directory dir = { .fd = -1 };
	struct file file = { .dir = &dir };

	file.fd = open(lock_path(name), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	require(file.fd >= 0);
	require(!gpulock_slot_stamp(&file, record->path.steps[record->path.depth - 1].slot,
				    record));
	close(file.fd);
}

pid_t start_sleeper(void)
{
	pid_t pid = sandbox_fork();

	if (pid)
		return pid;
	for (;;)
		pause();
}

void kill_child(pid_t pid)
{
	require(!kill(pid, SIGKILL));
	sandbox_wait(pid);
}

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED);
	return memory;
}
