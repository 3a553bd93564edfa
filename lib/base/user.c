// SPDX-License-Identifier: MIT
#include "base/user.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/macros.h"
#include "base/procfs.h"
#include "base/text.h"

#define UID_UNMAPPED 65534 /* what the kernel shows for a user that a namespace does not have */

/* It has no ranges outside a rootless container. */
struct uid_map {
	uint64_t epoch; /* with `reader`, this changes when the process enters a container */
	uid_t reader;
	size_t count;
	struct {
		uid_t inside, outside, length;
	} ranges[8];
};

/*
 * Only a rootless container has a range of one, which is its user's. Others have users of their
 * own. And a map leads only one level out: with Podman's keep-id, to a root that is not the real
 * one, who owns /proc. There the user has their own uid already.
 */
static bool is_rootless(const struct uid_map *map)
{
	struct stat proc;

	for (size_t i = 0; i < map->count; i++)
		if (map->ranges[i].length == 1)
			return map->ranges[i].outside ||
			       (!stat("/proc", &proc) && proc.st_uid == map->ranges[i].inside);
	return false;
}

static void read_map(struct uid_map *map)
{
	char text[512], *at = text;

	/* A reading that failed, as when descriptors ran out, is tried again. */
	if (gpulock_read_file(AT_FDCWD, "/proc/self/uid_map", text, sizeof(text)) < 0)
		map->epoch = 0;
	for (map->count = 0; map->count < COUNT_OF(map->ranges); map->count++) {
		map->ranges[map->count].inside = (uid_t)strtoul(at, &at, 10);
		map->ranges[map->count].outside = (uid_t)strtoul(at, &at, 10);
		map->ranges[map->count].length = (uid_t)strtoul(at, &at, 10);
		if (!map->ranges[map->count].length)
			break;
	}
	if (!is_rootless(map))
		map->count = 0;
}

static struct uid_map own_map(void)
{
	static struct uid_map cached; /* guarded by the global lock */
	struct uid_map map = { .epoch = gpulock_fd_epoch(), .reader = geteuid() };

	gpulock_global_lock();
	if (cached.epoch != map.epoch || cached.reader != map.reader) {
		read_map(&map);
		cached = map;
	}
	map = cached;
	gpulock_global_unlock();
	return map;
}

static uid_t translate(const struct uid_map *map, uid_t uid)
{
	for (size_t i = 0; i < map->count; i++)
		if (uid - map->ranges[i].inside < map->ranges[i].length)
			return map->ranges[i].outside + (uid - map->ranges[i].inside);
	return uid;
}

uid_t gpulock_user_outside(uid_t uid)
{
	struct uid_map map = own_map();

	return uid == UID_UNMAPPED ? uid : translate(&map, uid);
}

uid_t gpulock_user_self(void)
{
	struct uid_map map = own_map();

	return translate(&map, map.reader);
}

bool gpulock_user_may_own(uid_t user, uid_t st_uid)
{
	struct uid_map map = own_map();

	return translate(&map, st_uid) == user ||
	       (map.count && st_uid == UID_UNMAPPED && user != translate(&map, map.reader));
}

static void read_passwd(uid_t uid, char name[USER_SIZE])
{
	FILE *passwd = fopen("/etc/passwd", "re");
	char line[512];

	if (!passwd)
		return;
	while (fgets(line, sizeof(line), passwd)) {
		char *end = strchr(line, ':');
		const char *at = end ? strchr(end + 1, ':') : NULL;
		uint64_t number;

		if (at && gpulock_text_skip(&at, ':') &&
		    gpulock_text_number(&at, 10, UINT32_MAX, &number) && number == uid) {
			*end = '\0';
			gpulock_text_clean(name, USER_SIZE, line);
			break;
		}
	}
	fclose(passwd);
}

void (*gpulock_user_lookup)(uid_t uid, char name[USER_SIZE]) = read_passwd;

void gpulock_user_name(uid_t uid, char name[USER_SIZE])
{
	snprintf(name, USER_SIZE, "%u", uid);
	gpulock_user_lookup(uid, name);
}
