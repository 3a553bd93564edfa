/* SPDX-License-Identifier: MIT */
/* Is the lock directory private to a container or a service, so that it excludes nobody outside? */
#ifndef GPULOCK_TOOLS_ISOLATION_H
#define GPULOCK_TOOLS_ISOLATION_H

#include <stdbool.h>

enum isolation {
	ISOLATION_NONE,
	ISOLATION_CONTAINER,
	ISOLATION_PRIVATE_TMP,
};

/* About the default directory. Always ISOLATION_NONE when GPULOCK_DIR is set: that is a choice. */
enum isolation isolation_detect(void);
/* The same for any absolute `path`, given the text of /proc/self/mountinfo. */
enum isolation isolation_parse(const char *mountinfo, const char *path, bool in_container);

/* One line that says what is wrong. NULL for ISOLATION_NONE. */
const char *isolation_warning(enum isolation isolation);
/* The mount to add. NULL for ISOLATION_NONE. */
const char *isolation_remedy(enum isolation isolation);

#endif
