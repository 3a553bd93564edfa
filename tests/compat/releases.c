// SPDX-License-Identifier: MIT
#include "compat/releases.h"

#include <stdio.h>

struct release old, new;

static void find(struct release *release, const char *variable, const char *otherwise)
{
	const char *source = getenv(variable);
	const char *folder = source ? source : otherwise, *below = source ? "/build" : "";

	snprintf(release->library, PATH_MAX, "%s%s/libgpulock.so", folder, below);
	snprintf(release->command, PATH_MAX, "%s%s/gpulock", folder, below);
}

void find_releases(void)
{
	find(&old, "OLD_RELEASE", build_path("release-1.1.0/build"));
	find(&new, "NEW_RELEASE", build_path("."));
}

void need_old_release(void)
{
	if (access(old.library, F_OK))
		skip_because("release 1.1.0 is not in this copy's history");
}

int try_as(const struct role *role, const char *words)
{
	struct actor *actor = actor_start(role, words);
	int result = actor_result(actor);

	if (!result)
		actor_release(actor);
	return result;
}
