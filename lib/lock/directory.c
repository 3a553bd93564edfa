// SPDX-License-Identifier: MIT
#include "lock/directory.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

#define DRAFT_SUFFIX ".XXXXXX"

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#endif

/* On these, a lock on a directory stays on one machine while the files do not. */
static const struct {
	uint32_t magic;
	const char *name;
} network_filesystems[] = {
	{ 0x00006969, "NFS" },	{ 0x0000517b, "SMB" },	  { 0xff534d42, "CIFS" },
	{ 0xfe534d42, "SMB2" }, { 0x00c36400, "Ceph" },	  { 0x0bd00bd0, "Lustre" },
	{ 0x47504653, "GPFS" }, { 0x19830326, "BeeGFS" }, { 0x5346414f, "AFS" },
	{ 0x6b414653, "AFS" },	{ 0x01161970, "GFS2" },	  { 0x7461636f, "OCFS2" },
};

/* What a .env file or a unit file passes on as it is, where a shell would have removed it. */
static const char *leftover_in(const char *path)
{
	if (strchr("\"'", path[0]) || strchr("\"'", path[strlen(path) - 1]))
		return QUOTES_LEFT_IN;
	if (path[0] == '~')
		return "has a ~ that no shell has expanded; give the whole path";
	if (path[0] == '$' || strstr(path, "/$"))
		return "has a variable that no shell has expanded; give the whole path";
	if (strstr(path, " #") || strstr(path, "\t#"))
		return "has a comment left in; move it to a line of its own";
	return strpbrk(path, "\r\n") ? "has a line break in it" : NULL;
}

int gpulock_directory_choice(char choice[PATH_MAX])
{
	const char *value = secure_getenv("GPULOCK_DIR"), *trouble;
	char copy[PATH_MAX];

	if (!memccpy(copy, value ? value : "", '\0', sizeof(copy)))
		return failure(ENAMETOOLONG, "GPULOCK_DIR is too long for a path");
	/* Another spelling would be another directory, whose locks exclude nobody in this one. */
	value = gpulock_text_trim(copy);
	trouble = *value ? leftover_in(value) : NULL;
	if (trouble)
		return failure(EINVAL, "GPULOCK_DIR=%s %s", value, trouble);
	memcpy(choice, value, strlen(value) + 1);
	return 0;
}

int gpulock_directory_path(char path[PATH_MAX])
{
	char choice[PATH_MAX];
	int ret = gpulock_directory_choice(choice);
	const char *chosen;
	size_t length;

	path[0] = '\0';
	if (ret)
		return ret;
	chosen = *choice ? choice : DEFAULT_DIRECTORY;
	if (*chosen != '/' && !getcwd(path, PATH_MAX))
		return failure_errno("cannot resolve GPULOCK_DIR=%s", chosen);
	if (strlen(path) + strlen(chosen) + sizeof("/" DRAFT_SUFFIX) > PATH_MAX)
		return failure(ENAMETOOLONG, "GPULOCK_DIR is too long for a path");
	stpcpy(stpcpy(path + strlen(path), *path ? "/" : ""), chosen);
	/* A trailing slash would defeat O_NOFOLLOW. */
	for (length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
		path[length - 1] = '\0';
	return 0;
}

int gpulock_directory_failure(const struct directory *dir, const char *action)
{
	if (errno == EMFILE)
		return failure_errno("cannot %s the lock directory %s", action, dir->path);
	return failure(-negative_errno(),
		       "cannot %s the lock directory %s: %s; mend it, or point everyone's "
		       "GPULOCK_DIR at another",
		       action, dir->path, strerror(errno));
}

/*
 * A default ACL makes the kernel ignore the umask, so a file is open to everyone from its first
 * moment, even if its creator is killed. Where there are no ACLs, fchmod() follows the creation.
 */
static int open_to_all(int fd)
{
	enum {
		ACL_VERSION = 2,
		OWNER = 0x01,
		GROUP = 0x04,
		OTHERS = 0x20,
		RWX = 7 << 16
	};
	const uint32_t acl[] = {
		htole32(ACL_VERSION), htole32(OWNER | RWX),  UINT32_MAX, htole32(GROUP | RWX),
		UINT32_MAX,	      htole32(OTHERS | RWX), UINT32_MAX,
	};

	fsetxattr(fd, "system.posix_acl_default", acl, sizeof(acl), 0);
	return fchmod(fd, DIRECTORY_MODE);
}

static int open_unfollowed(const char *path)
{
	return gpulock_fd_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
}

static int open_path_to_all(const char *path)
{
	int fd = open_unfollowed(path);
	int ret = fd < 0 ? -1 : open_to_all(fd);

	gpulock_fd_close(&fd);
	return ret;
}

static void make_parents(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		int fd;

		*slash = '\0';
		/* Whatever the umask, other users have to get through. */
		fd = mkdir(path, 0755) ? -1 : open_unfollowed(path);
		if (fd >= 0)
			fchmod(fd, 0755);
		gpulock_fd_close(&fd);
		*slash = '/';
	}
}

static int rename_exclusively(const char *from, const char *to)
{
	return (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
}

/* Built under another name, so that nobody meets it before it has its mode. */
static int make_directory(const struct directory *dir)
{
	char draft[PATH_MAX] = "";
	int ret = 0;

	gpulock_text_append(draft, sizeof(draft), "%s" DRAFT_SUFFIX, dir->path);
	make_parents(draft);
	if (!mkdtemp(draft))
		return gpulock_directory_failure(dir, "create");
	/* A plain rename() would replace an empty directory on which someone has marks. */
	if (!open_path_to_all(draft) && !rename_exclusively(draft, dir->path))
		return 0;
	if (errno == EINVAL || errno == ENOSYS)
		ret = mkdir(dir->path, DIRECTORY_MODE) ? -1 : open_path_to_all(dir->path);
	else
		ret = -1;
	ret = ret && errno != EEXIST ? gpulock_directory_failure(dir, "create") : 0;
	rmdir(draft);
	return ret;
}

/* Anyone can plant a link in /var/tmp, to make us create and delete files somewhere else. */
static int open_path(struct directory *dir)
{
	struct stat st;

	dir->fd = open_unfollowed(dir->path);
	if (dir->fd < 0 && errno != ENOENT && !lstat(dir->path, &st) && S_ISLNK(st.st_mode)) {
		if (st.st_uid && st.st_uid != geteuid())
			return failure(ELOOP,
				       "the lock directory %s is another user's symbolic link; "
				       "set GPULOCK_DIR to the directory itself",
				       dir->path);
		dir->fd = gpulock_fd_open(AT_FDCWD, dir->path, O_RDONLY | O_DIRECTORY, 0);
	}
	return dir->fd < 0 ? gpulock_directory_failure(dir, "open") : 0;
}

static const char *network_name(uint32_t type)
{
	for (size_t i = 0; i < COUNT_OF(network_filesystems); i++)
		if (type == network_filesystems[i].magic)
			return network_filesystems[i].name;
	return NULL;
}

int gpulock_directory_refuse_network(const char *path, uint32_t type)
{
	if (!network_name(type))
		return 0;
	return failure(EREMOTE,
		       "the lock directory %s is on %s, a network filesystem; "
		       "set GPULOCK_DIR to a local one",
		       path, network_name(type));
}

static int refuse_network(const struct directory *dir)
{
	struct statfs fs;

	if (fstatfs(dir->fd, &fs))
		return gpulock_directory_failure(dir, "examine");
	return gpulock_directory_refuse_network(dir->path, (uint32_t)fs.f_type);
}

int gpulock_directory_open(struct directory *dir, bool create)
{
	int ret = gpulock_directory_path(dir->path);

	dir->fd = -1;
	dir->driver_count = 0;
	if (ret)
		return ret;
	ret = open_path(dir);
	if (ret == -ENOENT && create) {
		ret = make_directory(dir);
		if (!ret)
			ret = open_path(dir);
	}
	if (!ret)
		ret = refuse_network(dir);
	if (ret)
		gpulock_directory_close(dir);
	return ret;
}

/*
 * 1, 0 or an error. Locks on a network filesystem may hang, some filesystems have none, and a
 * security module may forbid them. To go on after any other failure could double-book a card.
 */
static int takes_locks(int fd, const char *path)
{
	struct flock probe = { .l_type = F_UNLCK };
	struct statfs fs;

	if (fstatfs(fd, &fs))
		return failure_errno("cannot examine %s", path);
	if (network_name((uint32_t)fs.f_type))
		return 0;
	if (!fcntl(fd, F_OFD_SETLK, &probe))
		return 1;
	if (errno == EINVAL || errno == EOPNOTSUPP || errno == EACCES || errno == EPERM)
		return 0;
	return failure_errno("cannot lock %s", path);
}

int gpulock_directory_add_driver(struct directory *dir)
{
	for (size_t i = 0; i < DRIVER_FILES; i++) {
		const char *path;
		int ret = gpulock_driver_file(i, &path), fd;

		if (ret)
			return ret;
		fd = path ? gpulock_fd_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0) : -1;
		/* It is gone for a moment while the driver is upgraded. */
		if (path && fd < 0 && errno != ENOENT)
			return failure_errno("cannot open %s", path);
		ret = fd < 0 ? 0 : takes_locks(fd, path);
		if (ret > 0)
			dir->driver_fds[dir->driver_count++] = fd;
		else
			gpulock_fd_close(&fd);
		if (ret < 0)
			return ret;
	}
	return 0;
}

void gpulock_directory_close(struct directory *dir)
{
	while (dir->driver_count)
		gpulock_fd_close(&dir->driver_fds[--dir->driver_count]);
	gpulock_fd_close(&dir->fd);
}

uint64_t gpulock_file_id(int fd)
{
	struct stat st;

	return fstat(fd, &st) ? 0 : (uint64_t)st.st_dev << 40 ^ st.st_ino;
}

int gpulock_directory_list(const struct directory *dir, directory_visitor *visit, void *data)
{
	int fd = openat(dir->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	int ret = 0;

	if (!stream) {
		gpulock_fd_close(&fd);
		return gpulock_directory_failure(dir, "list");
	}
	while (!ret && (errno = 0, entry = readdir(stream)))
		ret = visit(data, entry->d_name);
	if (!ret && errno)
		ret = gpulock_directory_failure(dir, "list");
	closedir(stream);
	return ret;
}
