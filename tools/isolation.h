/* SPDX-License-Identifier: MIT */
/* Is the lock directory private to a container or a service, so that it excludes nobody outside? */
#ifndef GPULOCK_TOOLS_ISOLATION_H
#define GPULOCK_TOOLS_ISOLATION_H

#include <stdbool.h>

#define PLAN_9_MAGIC 0x01021997 /* of the filesystem that gVisor shows the host's folders as */
#define GVISOR_TROUBLE                                                                           \
	"gVisor keeps locks inside this sandbox, so jobs outside it see none, even in a shared " \
	"directory"

enum isolation {
	ISOLATION_NONE,
	ISOLATION_CONTAINER,
	ISOLATION_PRIVATE_TMP,
	ISOLATION_GVISOR,
};

bool isolation_is_gvisor(void);

/*
 * A directory that is private because GPULOCK_DIR says so is a choice, and gives ISOLATION_NONE.
 * One that only looks shared, under gVisor, does not.
 */
enum isolation isolation_detect(void);
/* The same, gVisor aside, for any absolute `path`, given the text of /proc/self/mountinfo. */
enum isolation isolation_parse(const char *mountinfo, const char *path, bool in_container);

/* One line that says what is wrong. NULL for ISOLATION_NONE. */
const char *isolation_warning(enum isolation isolation);
/* What to do about it. NULL for ISOLATION_NONE. */
const char *isolation_remedy(enum isolation isolation);

#endif
