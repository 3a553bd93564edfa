// SPDX-License-Identifier: MIT
#include "monitor/isolation.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#define OVERLAY_MAGIC 0x794c7630
#define SEE_DOCTOR "; 'gpulock doctor' has the fix"

struct mount {
	const char *root, *point;
	bool is_tmpfs;
};

/* "36 35 98:0 ROOT POINT options [tags...] - TYPE source options" */
static struct mount parse_mount(char *line)
{
	const char *fields[5];

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		fields[i] = line ? strsep(&line, " ") : "";
	return (struct mount){ fields[3], fields[4], line && strstr(line, " - tmpfs ") };
}

static bool covers(const char *point, const char *path)
{
	size_t length = strlen(point);

	return !strcmp(point, "/") ||
	       (length && !strncmp(path, point, length) && (!path[length] || path[length] == '/'));
}

enum isolation gpulock_isolation_parse(const char *mountinfo, const char *path, bool in_container)
{
	struct mount nearest = { "", "", false };
	char *copy = strdup(mountinfo);
	enum isolation isolation;

	for (char *rest = copy; rest;) {
		struct mount mount = parse_mount(strsep(&rest, "\n"));

		if (covers(mount.point, path) && strlen(mount.point) >= strlen(nearest.point))
			nearest = mount;
	}
	/* A bind mount at the directory itself is the remedy, whatever the host keeps it on. */
	if (strstr(nearest.root, "/systemd-private-"))
		isolation = ISOLATION_PRIVATE_TMP;
	else if (!strcmp(nearest.point, "/") ||
		 (nearest.is_tmpfs && !strcmp(nearest.root, "/") && strcmp(nearest.point, path)))
		isolation = in_container ? ISOLATION_CONTAINER : ISOLATION_NONE;
	else
		isolation = ISOLATION_NONE;
	free(copy);
	return isolation;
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

/* It has always claimed to have been built at this moment. */
bool gpulock_isolation_is_gvisor(void)
{
	struct utsname system;

	return !uname(&system) && (strstr(system.release, "gvisor") ||
				   !strcmp(system.version, "#1 SMP Sun Jan 10 15:06:54 PST 2016"));
}

/* The directory itself may have yet to be made. */
static bool is_from_host(char *path)
{
	struct statfs fs;

	if (gpulock_directory_path(path))
		return false;
	for (; statfs(path, &fs); path = dirname(path))
		if (strlen(path) <= 1)
			return false;
	return fs.f_type == PLAN_9_MAGIC;
}

static enum isolation isolation_of(const char *path)
{
	FILE *file = fopen("/proc/self/mountinfo", "re");
	enum isolation isolation = ISOLATION_NONE;
	char *text = NULL;

	if (!file)
		return isolation;
	if (getdelim(&text, &(size_t){ 0 }, '\0', file) > 0)
		isolation = gpulock_isolation_parse(text, path, in_container());
	free(text);
	fclose(file);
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
		[ISOLATION_CONTAINER] = PRIVATE_TO("container") SEE_DOCTOR,
		[ISOLATION_PRIVATE_TMP] = PRIVATE_TO("service (PrivateTmp)") SEE_DOCTOR,
		[ISOLATION_GVISOR] = GVISOR_TROUBLE SEE_DOCTOR,
	};

	return warnings[isolation];
}
