/* SPDX-License-Identifier: MIT */
/* Is the lock directory private to a container or a service, so that it excludes nobody outside? */
#ifndef GPULOCK_MONITOR_ISOLATION_H
#define GPULOCK_MONITOR_ISOLATION_H

#include "lock/directory.h"

#define PLAN_9_MAGIC 0x01021997 /* of the filesystem that gVisor shows the host's folders as */
#define GVISOR_TROUBLE                                                                           \
	"gVisor keeps locks inside this sandbox, so jobs outside it see none, even in a shared " \
	"directory"
#define PRIVATE_TO(what) \
	DEFAULT_DIRECTORY " is private to this " what ", so jobs outside it see no lock"

enum isolation {
	ISOLATION_NONE,
	ISOLATION_CONTAINER,
	ISOLATION_PRIVATE_TMP,
	ISOLATION_GVISOR,
};

bool gpulock_isolation_is_gvisor(void);

/*
 * A directory that is private because GPULOCK_DIR says so is a choice, and gives ISOLATION_NONE.
 * A directory that only looks shared, under gVisor, does not.
 */
enum isolation gpulock_isolation_detect(void);
/* The same, gVisor aside, for any absolute `path`, given the text of /proc/self/mountinfo. */
enum isolation gpulock_isolation_parse(const char *mountinfo, const char *path, bool in_container);

/* Do the driver's files that `dir` has open reach the rest of the machine all the same? */
bool gpulock_isolation_is_bridged(const struct directory *dir);

/* One line that says what is wrong. NULL for ISOLATION_NONE. */
const char *gpulock_isolation_warning(enum isolation isolation);

#endif
