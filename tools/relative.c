// SPDX-License-Identifier: MIT
/*
 * An open /proc/PID folder stands for one process for good, whoever gets its PID later. So each
 * use opens the folder, checks through it that this is the same process, and acts through it.
 * Nothing stays open, as a job can have more processes than we may have descriptors.
 */
#include "relative.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif

/* A signal's value: a tag in 8 bits, the reason in 2, and the grace in seconds in 22. */
#define TAG 0x6c
#define MOST_SECONDS ((1 << 22) - 1)

pid_t self_in_proc(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 ? atoi(self) : 0;
}

static uint64_t serial_of(pid_t pid)
{
	int pidfd = gpulock_proc_is_outer() ? -1 : gpulock_proc_pidfd(pid);
	struct stat st = { 0 };

	if (pidfd >= 0) {
		fstat(pidfd, &st);
		close(pidfd);
	}
	return st.st_ino;
}

static bool read_stat(int folder, struct proc_stat *stat)
{
	char text[1024];

	return gpulock_read_file(folder, "stat", text, sizeof(text)) > 0 &&
	       gpulock_proc_parse_stat(text, stat);
}

/* Opens the folder of whoever has relative->pid, and fills in who that is. */
static int open_folder(struct relative *relative)
{
	const struct proc_stat *stat = &relative->stat;
	char path[32];
	int folder;

	snprintf(path, sizeof(path), "/proc/%d", relative->pid);
	folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	/* The folder is read last, which shows that the serial number is of the same process. */
	relative->serial = serial_of(relative->pid);
	if (!read_stat(folder, &relative->stat)) {
		close(folder);
		return -ESRCH;
	}
	relative->has_ended = stat->state == 'X' || (stat->state == 'Z' && stat->threads <= 1);
	return folder;
}

/* The same if that is still `relative`. `now` is a copy that is up to date. */
static int open_again(const struct relative *relative, struct relative *now)
{
	int folder;

	*now = *relative;
	folder = open_folder(now);
	if (folder < 0 || (now->stat.start == relative->stat.start &&
			   (now->serial == relative->serial || !now->serial || !relative->serial)))
		return folder;
	close(folder);
	return -ESRCH;
}

int relative_identify(struct relative *relative, pid_t pid)
{
	struct relative found = { .pid = pid };
	int folder = open_folder(&found);

	if (folder < 0)
		return folder;
	close(folder);
	*relative = found;
	return 0;
}

bool relative_refresh(struct relative *relative)
{
	struct relative now;
	int folder = open_again(relative, &now);

	if (folder < 0)
		return false;
	close(folder);
	*relative = now;
	return true;
}

bool relative_is_gone(const struct relative *relative)
{
	struct relative now = *relative;

	return !relative_refresh(&now) || now.has_ended;
}

int relative_open(const struct relative *relative)
{
	struct relative now;

	return open_again(relative, &now);
}

char *relative_read(const struct relative *relative, const char *name, char *text, size_t size)
{
	int folder = relative_open(relative);

	memset(text, 0, size);
	if (folder >= 0) {
		gpulock_read_file(folder, name, text, size);
		close(folder);
	}
	return text;
}

char *relative_name(const struct relative *relative, char name[NAME_IN_PROC_SIZE])
{
	return gpulock_text_trim(relative_read(relative, "comm", name, NAME_IN_PROC_SIZE));
}

static bool mask_has(const struct relative *relative, const char *name, int number)
{
	char status[8192];
	const char *mask =
		gpulock_text_field(relative_read(relative, "status", status, sizeof(status)), name);

	return mask && strtoull(mask, NULL, 16) >> (number - 1) & 1;
}

bool relative_ignores(const struct relative *relative, int number)
{
	return mask_has(relative, "SigIgn:", number);
}

bool relative_handles(const struct relative *relative, int number)
{
	return mask_has(relative, "SigCgt:", number) || mask_has(relative, "SigBlk:", number);
}

uint64_t relative_pipe(const struct relative *relative, int fd)
{
	int folder = relative_open(relative);
	char path[16], target[32] = "";
	const char *number = target + strlen("pipe:[");
	uint64_t inode = 0;

	snprintf(path, sizeof(path), "fd/%d", fd);
	if (folder >= 0 && readlinkat(folder, path, target, sizeof(target) - 1) > 0 &&
	    !strncmp(target, "pipe:[", strlen("pipe:[")))
		gpulock_text_number(&number, 10, UINT64_MAX, &inode);
	if (folder >= 0)
		close(folder);
	return inode;
}

void relative_tell(const struct relative *relative, const char *line)
{
	int folder = relative_open(relative), fd = -1;
	struct stat link;

	if (folder >= 0 && !fstatat(folder, "fd/2", &link, AT_SYMLINK_NOFOLLOW) &&
	    link.st_mode & S_IWUSR)
		fd = openat(folder, "fd/2",
			    O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0)
		dprintf(fd, "gpulock: %s\n", line);
	gpulock_fd_close(&fd);
	gpulock_fd_close(&folder);
}

static bool send_through(int fd, siginfo_t *info)
{
	return !syscall(SYS_pidfd_send_signal, fd, info->si_signo, info, 0);
}

/* gVisor takes only a true pidfd, and Linux before 5.1 only a PID. Either is checked last thing. */
static int send_by_pid(pid_t pid, int folder, siginfo_t *info)
{
	int pidfd = gpulock_proc_pidfd(pid), error = 0;
	struct proc_stat stat;

	if (pidfd < 0 || !read_stat(folder, &stat) || !send_through(pidfd, info)) {
		if (!read_stat(folder, &stat))
			error = -ESRCH;
		else if (sigqueue(pid, info->si_signo, info->si_value))
			error = -errno;
	}
	if (pidfd >= 0)
		close(pidfd);
	return error;
}

int relative_send(const struct relative *relative, int number, int value)
{
	siginfo_t info = { .si_signo = number, .si_code = SI_QUEUE };
	int folder = relative_open(relative), error;

	if (folder < 0)
		return folder;
	info.si_pid = getpid();
	info.si_uid = getuid();
	info.si_value.sival_int = value;
	error = send_through(folder, &info) ? 0 : -errno;
	if (error && error != -ESRCH && !gpulock_proc_is_outer())
		error = send_by_pid(relative->pid, folder, &info);
	close(folder);
	return error;
}

int relative_signal(const struct relative *relative, int number, struct cause cause)
{
	int seconds = (int)((MIN(cause.grace, MOST_SECONDS * SECOND) + SECOND - 1) / SECOND);

	return relative_send(relative, number, TAG << 24 | (int)cause.reason << 22 | seconds);
}

struct cause cause_of(const siginfo_t *info)
{
	unsigned int value = (unsigned int)info->si_value.sival_int;

	if (info->si_code != SI_QUEUE || value >> 24 != TAG)
		return BECAUSE(REASON_NONE);
	return (struct cause){ value >> 22 & 3, (value & MOST_SECONDS) * SECOND };
}

/* To do job control, a shell leads a process group, and ignores the signals that would stop it. */
static bool is_interactive_shell(const struct relative *relative)
{
	char room[NAME_IN_PROC_SIZE];
	const char *name = relative_name(relative, room);
	size_t length = strlen(name);

	return length >= 2 && !strcmp(name + length - 2, "sh") &&
	       (gpulock_proc_is_outer() || getpgid(relative->pid) == relative->pid) &&
	       relative_ignores(relative, SIGTSTP) && relative_ignores(relative, SIGTTOU);
}

void relative_terminate(struct relative *relative, struct cause cause)
{
	if (relative->had_term)
		return;
	relative->had_term = true;
	relative_signal(relative, is_interactive_shell(relative) ? SIGHUP : SIGTERM, cause);
	relative_signal(relative, SIGCONT, cause);
}
