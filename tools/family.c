// SPDX-License-Identifier: MIT
/*
 * The job's processes. An open /proc/PID folder stands for one process for good, whoever gets its
 * PID later. So a process is a descendant if, read through its folder, it names as its parent a
 * descendant that is still there afterwards; and a signal through that folder can reach no other.
 */
#include "family.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "private.h"

#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif

#define REASON_BASE 0x67707520 /* the value of a signal is this plus its reason */
#define MOST_NAMED 3
#define SPARE_FILES 16
#define MOST_PASSES 8 /* a job that keeps forking must not keep us looking */

static bool read_stat(int fd, struct proc_stat *stat)
{
	char text[1024];

	return gpulock_read_file(fd, "stat", text, sizeof(text)) > 0 &&
	       gpulock_proc_parse_stat(text, stat);
}

static bool has_ended(const struct proc_stat *stat)
{
	return stat->state == 'X' || (stat->state == 'Z' && stat->threads <= 1);
}

bool relative_is_gone(const struct relative *relative)
{
	struct proc_stat stat;

	return !read_stat(relative->fd, &stat) || has_ended(&stat);
}

/* The member that has this PID now, or NULL. */
static const struct relative *present(const struct family *family, pid_t pid)
{
	struct proc_stat stat;

	for (size_t i = 0; family && i < family->count; i++)
		if (family->members[i].pid == pid && read_stat(family->members[i].fd, &stat))
			return &family->members[i];
	return NULL;
}

/* In good time: a process that cannot be read for want of a descriptor would pass for gone. */
static void leave_room_after(int fd)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files) &&
	    (fd < 0 || (rlim_t)fd + SPARE_FILES >= files.rlim_cur))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

int family_add(struct family *family, pid_t pid)
{
	struct relative relative = { .pid = pid };
	char path[32];
	int error;

	snprintf(path, sizeof(path), "/proc/%d", pid);
	relative.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (relative.fd < 0 && errno == EMFILE) {
		leave_room_after(relative.fd);
		relative.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	if (relative.fd < 0)
		return -errno;
	leave_room_after(relative.fd);
	error = read_stat(relative.fd, &relative.stat) ? 0 : -ESRCH;
	relative.has_ended = has_ended(&relative.stat);
	if (!error)
		error = array_append(family->members, family->count, relative);
	if (error)
		close(relative.fd);
	return error;
}

int family_move(struct family *to, struct family *from)
{
	int error = 0;

	while (!error && from->count) {
		error = array_append(to->members, to->count, from->members[from->count - 1]);
		from->count -= !error;
	}
	return error;
}

/* After `unshare -p`, /proc still numbers the processes of the old namespace. */
static pid_t self_in_proc(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 ? atoi(self) : 0;
}

struct family_search {
	pid_t parent; /* whose children belong, besides those of members; or 0 */
	pid_t skip;
	const struct family *strangers;
};

static void consider(struct family *family, pid_t pid, const struct family_search *search)
{
	struct relative *relative;

	if (pid == search->skip || present(family, pid) || present(search->strangers, pid) ||
	    family_add(family, pid))
		return;
	relative = &family->members[--family->count];
	relative->is_child = search->parent && relative->stat.parent == search->parent;
	if (relative->is_child || present(family, relative->stat.parent))
		family->count++;
	else
		close(relative->fd);
	relative->is_child &= !family->misnumbered;
}

static void find(struct family *family, struct family_search search)
{
	size_t before, passes = 0;
	struct listing proc;

	/* A child may be listed before its parent, or change parents meanwhile. */
	do {
		before = family->count;
		if (gpulock_listing_open(&proc, AT_FDCWD, "/proc"))
			return;
		while (gpulock_listing_next(&proc))
			consider(family, proc.number, &search);
		gpulock_listing_close(&proc);
	} while (family->count > before && ++passes < MOST_PASSES);
}

void family_find(struct family *family, pid_t skip, const struct family *strangers)
{
	pid_t self = self_in_proc();

	*family = (struct family){ .misnumbered = self != getpid() };
	if (self)
		find(family,
		     (struct family_search){ self, family->misnumbered ? 0 : skip, strangers });
}

void family_extend(struct family *family)
{
	find(family, (struct family_search){ .skip = self_in_proc() });
}

/* The kernel delivers si_errno as it was sent, so that has room for a number of seconds. */
static int send_to(const struct relative *relative, int number, enum reason reason, int seconds)
{
	siginfo_t info = { .si_signo = number, .si_code = SI_QUEUE, .si_errno = seconds };

	info.si_pid = getpid();
	info.si_uid = getuid();
	info.si_value.sival_int = REASON_BASE + (int)reason;
	/* Before Linux 5.1 only a child's PID is safe. The rest become children in turn. */
	if (!syscall(SYS_pidfd_send_signal, relative->fd, number, &info, 0) ||
	    (relative->is_child && !sigqueue(relative->pid, number, info.si_value)))
		return 0;
	return -errno;
}

int relative_signal(const struct relative *relative, int number, enum reason reason)
{
	return send_to(relative, number, reason, 0);
}

void family_cancel(const struct family *family, int64_t grace)
{
	for (size_t i = 0; i < family->count; i++)
		send_to(&family->members[i], SIGTERM, REASON_CANCEL,
			(int)((grace + SECOND - 1) / SECOND));
}

int64_t grace_in(const siginfo_t *info)
{
	return info->si_errno * SECOND;
}

void family_signal(const struct family *family, int number, enum reason reason, pid_t spare)
{
	for (size_t i = 0; i < family->count; i++)
		if (!spare || family->misnumbered || getpgid(family->members[i].pid) != spare)
			relative_signal(&family->members[i], number, reason);
}

enum reason reason_of(const siginfo_t *info)
{
	unsigned int reason = (unsigned int)info->si_value.sival_int - REASON_BASE;

	return info->si_code == SI_QUEUE && reason <= REASON_CANCEL ? reason : REASON_NONE;
}

void family_describe(const struct family *family, char *text, size_t size)
{
	size_t count = 0;

	text[0] = '\0';
	for (size_t i = 0; i < family->count; i++) {
		const struct relative *relative = &family->members[i];
		char name[32];

		if (relative->has_ended || count++ >= MOST_NAMED)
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
