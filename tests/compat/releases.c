// SPDX-License-Identifier: MIT
#include "compat/releases.h"

#include <stdio.h>

struct release old, new;

void find_releases(void)
{
	const char *folder = getenv("OLD_RELEASE"), *broken = getenv("NEW_LIBRARY");

	folder = folder ? folder : build_path("release-1.0.0");
	snprintf(old.library, PATH_MAX, "%s/build/libgpulock.so", folder);
	snprintf(old.command, PATH_MAX, "%s/build/gpulock", folder);
	snprintf(new.library, PATH_MAX, "%s", broken ? broken : build_path("libgpulock.so"));
	snprintf(new.command, PATH_MAX, "%s", build_path("gpulock"));
}

void need_old_release(void)
{
	if (access(old.library, F_OK))
		skip_because("release 1.0.0 is not in this copy's history");
}

int try_as(const struct role *role, const char *words)
{
	struct actor *actor = actor_start(role, words);
	int result = actor_result(actor);

	if (!result)
		actor_release(actor);
	return result;
}
