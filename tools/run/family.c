// SPDX-License-Identifier: MIT
/*
 * The job's processes. An open /proc/PID folder stands for one process for good, whoever gets its
 * PID later. So a process is a descendant if, read through its folder, it names as its parent a
 * descendant that is still there afterwards; and a signal through that folder can reach no other.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/listing.h"
#include "run/run.h"

#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif

#define SENT_TO_FAMILY 0x67707521 /* the value of such a signal */
#define MOST_NAMED 3
#define MOST_PASSES 8 /* a job that keeps forking must not keep us looking */

static bool read_stat(int fd, struct proc_stat *stat)
{
	char text[1024];

	return gpulock_read_file(fd, "stat", text, sizeof(text)) > 0 &&
	       gpulock_proc_parse_stat(text, stat);
}

static const struct relative *member(const struct family *family, pid_t pid)
{
	for (size_t i = 0; i < family->count; i++)
		if (family->members[i].pid == pid)
			return &family->members[i];
	return NULL;
}

static bool belongs(const struct family *family, const struct relative *relative, pid_t only)
{
	const struct relative *parent = member(family, relative->stat.parent);
	struct proc_stat stat;

	if (relative->is_child)
		return !only || relative->pid == only;
	return parent && read_stat(parent->fd, &stat);
}

static void consider(struct family *family, const struct listing *proc, pid_t self, pid_t only)
{
	struct relative relative = { .pid = proc->number,
				     .fd = openat(proc->fd, proc->name,
						  O_RDONLY | O_DIRECTORY | O_CLOEXEC) };

	if (relative.fd < 0)
		return;
	if (read_stat(relative.fd, &relative.stat)) {
		relative.is_child = relative.stat.parent == self;
		relative.has_ended = relative.stat.state == 'Z' && relative.stat.threads <= 1;
		if (belongs(family, &relative, only) &&
		    !array_append(family->members, family->count, relative))
			return;
	}
	close(relative.fd);
}

/* After `unshare -p`, /proc still numbers the processes of the old namespace. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 && atoi(self) == getpid();
}

void family_find(struct family *family, pid_t skip, pid_t only)
{
	const pid_t self = getpid();
	struct listing proc;
	struct rlimit files;
	size_t before, passes = 0;

	*family = (struct family){ 0 };
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* A child may be listed before its parent, or change parents meanwhile. */
	do {
		before = family->count;
		if (!proc_is_ours() || gpulock_listing_open(&proc, AT_FDCWD, "/proc"))
			return;
		while (gpulock_listing_next(&proc))
			if (proc.number != skip && !member(family, proc.number))
				consider(family, &proc, self, only);
		gpulock_listing_close(&proc);
	} while (family->count > before && ++passes < MOST_PASSES);
}

void family_signal(const struct family *family, int number, pid_t spare)
{
	siginfo_t info = { .si_signo = number, .si_code = SI_QUEUE };

	info.si_pid = getpid();
	info.si_uid = getuid();
	info.si_value.sival_int = SENT_TO_FAMILY;
	for (size_t i = 0; i < family->count; i++) {
		const struct relative *relative = &family->members[i];

		if (spare && getpgid(relative->pid) == spare)
			continue;
		/* Before Linux 5.1 only a child's PID is safe. The rest become children in turn. */
		if (syscall(SYS_pidfd_send_signal, relative->fd, number, &info, 0) &&
		    relative->is_child)
			sigqueue(relative->pid, number, info.si_value);
	}
}

bool family_sent(const siginfo_t *info)
{
	return info->si_code == SI_QUEUE && info->si_value.sival_int == SENT_TO_FAMILY;
}

void family_describe(const struct family *family, pid_t except, char *text, size_t size)
{
	size_t count = 0;

	text[0] = '\0';
	for (size_t i = 0; i < family->count; i++) {
		const struct relative *relative = &family->members[i];
		char name[32];

		if (relative->has_ended || relative->pid == except || count++ >= MOST_NAMED)
			continue;
		gpulock_read_file(relative->fd, "comm", name, sizeof(name));
		gpulock_text_append(text, size, "%spid %d (%s)", count > 1 ? ", " : "",
				    relative->pid, gpulock_text_trim(name));
	}
	if (count > MOST_NAMED)
		gpulock_text_append(text, size, " and %zu more", count - MOST_NAMED);
}

void family_free(struct family *family)
{
	while (family->count)
		close(family->members[--family->count].fd);
	free(family->members);
	family->members = NULL;
}
