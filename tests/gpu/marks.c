// SPDX-License-Identifier: MIT
/* Jobs that share no lock directory, and meet only on the files of the driver's libraries. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "gpu/check.h"
#include "lock/driver_files.h"

static const char *files[DRIVER_FILES];

static void find_files(void)
{
	for (size_t i = 0; i < DRIVER_FILES; i++) {
		must(gpulock_driver_file(i, &files[i]));
		if (!files[i])
			fail("only %zu of the driver's libraries are found", i);
	}
}

static bool is_marked(const char *path)
{
	struct flock range = { .l_type = F_WRLCK };
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fcntl(fd, F_OFD_GETLK, &range))
		fail("cannot look for locks on %s: %s", path, strerror(errno));
	close(fd);
	return range.l_type != F_UNLCK;
}

/* Each file must do alone, since a container may be given only one. */
static void take_over(struct program *holder, pid_t pid)
{
	struct program next;

	setenv("GPULOCK_DIR", text_of("%s.other", getenv("GPULOCK_DIR")), 1);
	for (size_t i = 0; i < DRIVER_FILES; i++)
		if (!is_marked(files[i]))
			fail("%s has no mark", files[i]);
	expect_locked();
	next = job_queue();
	must(kill(pid, SIGKILL));
	job_see_through(&next);
	program_finish(holder);
}

static void from_another_directory(const char *unused)
{
	struct program holder = program_start(GPULOCK("run", "-d0", JOB("plain")));
	pid_t pid = job_expect_ready(&holder);
	struct statfs system;

	(void)unused;
	find_files();
	for (size_t i = 0; i < DRIVER_FILES; i++)
		if (!statfs(files[i], &system))
			printf("%s is on a filesystem of type %#lx\n", files[i],
			       (long)system.f_type);
	take_over(&holder, pid);
}

static bool write_setting(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	return file && (fputs(text, file) >= 0) + !fclose(file) == 2;
}

static bool unshare_mounts(void)
{
	const char *users = text_of("%u %u 1", geteuid(), geteuid());
	const char *groups = text_of("%u %u 1", getegid(), getegid());

	if (unshare(CLONE_NEWNS) && (unshare(CLONE_NEWUSER | CLONE_NEWNS) ||
				     !write_setting("/proc/self/setgroups", "deny") ||
				     !write_setting("/proc/self/uid_map", users) ||
				     !write_setting("/proc/self/gid_map", groups)))
		return false;
	return !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

/* As a container runtime does: the host's files, bound under other paths. */
static void enter_container(void)
{
	const char *folder = text_of("%s/driver", getenv("TMPDIR")), *others;

	if (!unshare_mounts())
		skip(text_of("cannot make a mount namespace: %s", strerror(errno)));
	must(mkdir(folder, 0755));
	for (size_t i = 0; i < DRIVER_FILES; i++) {
		const char *bound = text_of("%s/%s", folder, basename(files[i]));

		must(close(open(bound, O_WRONLY | O_CREAT | O_CLOEXEC, 0644)));
		if (mount(files[i], bound, NULL, MS_BIND, NULL))
			skip(text_of("cannot bind %s: %s", files[i], strerror(errno)));
		/* A user namespace may forbid this, and the mount then serves as it is. */
		mount(NULL, bound, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL);
		files[i] = bound;
	}
	others = getenv("LD_LIBRARY_PATH");
	setenv("LD_LIBRARY_PATH", others ? text_of("%s:%s", folder, others) : folder, 1);
}

static void from_another_namespace(const char *unused)
{
	struct program holder = program_start(GPULOCK("run", "-d0", JOB("plain")));
	pid_t pid = job_expect_ready(&holder);

	(void)unused;
	find_files();
	enter_container();
	take_over(&holder, pid);
}

void check_marks(void)
{
	run_check("marks on the driver exclude another lock directory", from_another_directory,
		  NULL);
	run_check("marks on the driver exclude another mount namespace", from_another_namespace,
		  NULL);
}
