// SPDX-License-Identifier: MIT
#include "base/procfs.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

#define PATH_SIZE 512

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

ssize_t gpulock_read_file(int dir, const char *path, char *text, size_t size)
{
	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	ssize_t length = 0, got;

	text[0] = '\0';
	if (fd < 0)
		return negative_errno();
	while ((got = read(fd, text + length, size - 1 - (size_t)length)) > 0)
		length += got;
	text[length] = '\0';
	if (got < 0)
		length = negative_errno();
	close(fd);
	return length;
}

ssize_t gpulock_read_path(int dir, char *text, size_t size, const char *format, ...)
{
	char path[PATH_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return gpulock_read_file(dir, path, text, size);
}

int64_t gpulock_read_number(int dir, int64_t max, const char *format, ...)
{
	char path[PATH_SIZE], text[32];
	const char *at = text;
	uint64_t number;
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	gpulock_read_file(dir, path, text, sizeof(text));
	if (!gpulock_text_number(&at, 10, (uint64_t)max, &number))
		return -1;
	return !*at || !strcmp(at, "\n") ? (int64_t)number : -1;
}

/* Field `number` as proc(5) counts them, given the text from field 3 on. */
static bool stat_number(const char *text, int number, uint64_t max, uint64_t *value)
{
	for (int field = 3; field < number; field++) {
		text = strchr(text, ' ');
		if (!text)
			return false;
		text++;
	}
	return gpulock_text_number(&text, 10, max, value);
}

bool gpulock_proc_parse_stat(const char *text, struct proc_stat *stat)
{
	uint64_t parent;

	/* The name in parentheses may itself hold spaces and parentheses. */
	text = strrchr(text, ')');
	if (!text || text[1] != ' ')
		return false;
	text += 2;
	if (!stat_number(text, 4, INT32_MAX, &parent))
		return false;
	stat->state = text[0];
	stat->parent = (pid_t)parent;
	return stat_number(text, 20, UINT64_MAX, &stat->threads) &&
	       stat_number(text, 22, UINT64_MAX, &stat->start);
}

int gpulock_proc_stat(pid_t pid, struct proc_stat *stat)
{
	char text[1024];
	ssize_t length = gpulock_read_path(AT_FDCWD, text, sizeof(text), "/proc/%d/stat", pid);

	if (length < 0)
		return (int)length;
	return gpulock_proc_parse_stat(text, stat) ? 0 : -EINVAL;
}

size_t gpulock_proc_ancestors(pid_t pid, pid_t *ancestors, size_t most)
{
	struct proc_stat stat = { .parent = getppid() };
	size_t count = 0;

	if (pid && gpulock_proc_stat(pid, &stat))
		return 0;
	while (count < most && stat.parent) {
		ancestors[count++] = stat.parent;
		if (count == most || gpulock_proc_stat(stat.parent, &stat))
			break;
	}
	return count;
}

bool gpulock_proc_descends_from(pid_t pid, pid_t ancestor)
{
	for (int left = MOST_GENERATIONS; left && gpulock_proc_ancestors(pid, &pid, 1); left--)
		if (pid == ancestor)
			return true;
	return false;
}

bool gpulock_proc_is_ancestor(pid_t pid)
{
	return gpulock_proc_descends_from(0, pid);
}

size_t gpulock_proc_arguments(pid_t pid, char text[ARGUMENTS_SIZE])
{
	char path[32] = "/proc/self/cmdline";
	ssize_t length;

	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	length = gpulock_read_file(AT_FDCWD, path, text, ARGUMENTS_SIZE);
	return length < 0 ? 0 : (size_t)length;
}

void gpulock_proc_command(pid_t pid, unsigned int skipped, char command[COMMAND_SIZE])
{
	char text[ARGUMENTS_SIZE], *start = text, *end = text + gpulock_proc_arguments(pid, text);

	while (skipped-- && start < end)
		start += strlen(start) + 1;
	for (char *at = start; at < end; at++)
		if (!*at)
			*at = ' ';
	if (start < end)
		gpulock_text_clean(command, COMMAND_SIZE, gpulock_text_trim(start));
}

int gpulock_proc_pidfd(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? negative_errno() : fd;
}
