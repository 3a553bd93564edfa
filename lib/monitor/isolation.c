// SPDX-License-Identifier: MIT
#include "monitor/isolation.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "lock/directory.h"

#define OVERLAY_MAGIC 0x794c7630

struct piece {
	const char *text;
	size_t length;
};

struct mount {
	struct piece root, point, type;
};

static bool equals(struct piece piece, const char *text)
{
	return piece.length == strlen(text) && !memcmp(piece.text, text, piece.length);
}

static struct piece next_field(const char **line)
{
	struct piece field = { *line, strcspn(*line, " \n") };

	*line += field.length;
	*line += strspn(*line, " ");
	return field;
}

/* "36 35 98:0 ROOT POINT options [tags...] - TYPE source options" */
static struct mount parse_mount(const char *line)
{
	struct mount mount;
	struct piece field;

	for (int skipped = 0; skipped < 3; skipped++)
		next_field(&line);
	mount.root = next_field(&line);
	mount.point = next_field(&line);
	do
		field = next_field(&line);
	while (field.length && !equals(field, "-"));
	mount.type = next_field(&line);
	return mount;
}

static bool covers(struct piece point, const char *path)
{
	return equals(point, "/") || (point.length && !strncmp(path, point.text, point.length) &&
				      (!path[point.length] || path[point.length] == '/'));
}

enum isolation gpulock_isolation_parse(const char *mountinfo, const char *path, bool in_container)
{
	static const char private_tmp[] = "/systemd-private-";
	struct mount nearest = { { "", 0 }, { "", 0 }, { "", 0 } };

	for (const char *line = mountinfo; *line; line += strspn(line, "\n")) {
		struct mount mount = parse_mount(line);

		if (covers(mount.point, path) && mount.point.length >= nearest.point.length)
			nearest = mount;
		line += strcspn(line, "\n");
	}
	if (memmem(nearest.root.text, nearest.root.length, private_tmp, strlen(private_tmp)))
		return ISOLATION_PRIVATE_TMP;
	if (equals(nearest.point, "/"))
		return in_container ? ISOLATION_CONTAINER : ISOLATION_NONE;
	/* A bind mount at the directory itself is the remedy, whatever the host keeps it on. */
	if (in_container && equals(nearest.type, "tmpfs") && equals(nearest.root, "/") &&
	    !equals(nearest.point, path))
		return ISOLATION_CONTAINER;
	return ISOLATION_NONE;
}

static bool in_container(void)
{
	static const char *const markers[] = { "/.dockerenv", "/run/.containerenv",
					       "/run/systemd/container", "/.singularity.d" };
	struct statfs root;

	for (size_t i = 0; i < COUNT_OF(markers); i++)
		if (!access(markers[i], F_OK))
			return true;
	if (secure_getenv("KUBERNETES_SERVICE_HOST") || secure_getenv("container"))
		return true;
	/* Live and diskless hosts run on an overlay too, but they have booted an init system. */
	return !statfs("/", &root) && root.f_type == OVERLAY_MAGIC &&
	       access("/run/systemd/system", F_OK);
}

static void read_mountinfo(struct buffer *text)
{
	int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	char chunk[4096];
	ssize_t length;

	if (fd < 0)
		return;
	while ((length = read(fd, chunk, sizeof(chunk))) > 0)
		gpulock_buffer_add(text, chunk, (size_t)length);
	close(fd);
}

/* It has always claimed to have been built at this moment. */
bool gpulock_isolation_is_gvisor(void)
{
	struct utsname system;

	return !uname(&system) && (strstr(system.release, "gvisor") ||
				   !strcmp(system.version, "#1 SMP Sun Jan 10 15:06:54 PST 2016"));
}

/* The directory itself may have yet to be made. */
static bool is_from_host(char path[PATH_MAX])
{
	char *slash;
	struct statfs fs;

	if (gpulock_directory_path(path))
		return false;
	while (statfs(path, &fs)) {
		slash = strrchr(path, '/');
		if (!slash || !path[1])
			return false;
		slash[slash == path] = '\0';
	}
	return fs.f_type == PLAN_9_MAGIC;
}

static enum isolation isolation_of(const char *path)
{
	enum isolation isolation = ISOLATION_NONE;
	struct buffer mountinfo = { 0 };

	read_mountinfo(&mountinfo);
	if (mountinfo.data && !mountinfo.failed)
		isolation = gpulock_isolation_parse(mountinfo.data, path, in_container());
	free(mountinfo.data);
	return isolation;
}

enum isolation gpulock_isolation_detect(void)
{
	char choice[PATH_MAX];

	if (gpulock_directory_choice(choice))
		return ISOLATION_NONE;
	if (gpulock_isolation_is_gvisor())
		return !*choice || is_from_host(choice) ? ISOLATION_GVISOR : ISOLATION_NONE;
	return *choice ? ISOLATION_NONE : isolation_of(DEFAULT_DIRECTORY);
}

/* A file of the container's image is its own, and so is one that an upgrade has replaced. */
bool gpulock_isolation_is_bridged(const struct directory *dir)
{
	bool bridged = false;

	for (size_t i = 0; !bridged && i < dir->driver_count; i++) {
		char link[32], *path;
		struct stat st;

		snprintf(link, sizeof(link), "/proc/self/fd/%d", dir->driver_fds[i]);
		path = realpath(link, NULL);
		bridged = path && !fstat(dir->driver_fds[i], &st) && st.st_nlink &&
			  !isolation_of(path);
		free(path);
	}
	return bridged && !gpulock_isolation_is_gvisor();
}

const char *gpulock_isolation_warning(enum isolation isolation)
{
	static const char *const warnings[] = {
		[ISOLATION_CONTAINER] = DEFAULT_DIRECTORY
		" is private to this container, so jobs outside it see no lock; "
		"'gpulock doctor' has the fix",
		[ISOLATION_PRIVATE_TMP] = DEFAULT_DIRECTORY
		" is private to this service (PrivateTmp), so jobs outside it see no lock; "
		"'gpulock doctor' has the fix",
		[ISOLATION_GVISOR] = GVISOR_TROUBLE "; 'gpulock doctor' has the fix",
	};

	return warnings[isolation];
}
