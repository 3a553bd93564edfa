/* SPDX-License-Identifier: MIT */
/* Where release 1.1.0 and this build are. */
#ifndef TESTS_COMPAT_RELEASES_H
#define TESTS_COMPAT_RELEASES_H

#include <limits.h>

#include "support/actor.h"

extern struct release {
	char library[PATH_MAX], command[PATH_MAX];
} old, new;

#define BY(release) (&(struct role){ .library = (release)->library })

/* For main(). */
void find_releases(void);
/* Skips the test without it. */
void need_old_release(void);
/* The result of a request, after giving back whatever it got. */
int try_as(const struct role *role, const char *words);

#endif
