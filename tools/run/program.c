// SPDX-License-Identifier: MIT
/* A command that cannot be run. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "run/run.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int check_file(const char *path)
{
	struct stat st;

	if (stat(path, &st))
		return errno;
	return S_ISREG(st.st_mode) && !faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) ? 0 : EACCES;
}

int program_check(const char *name)
{
	const char *at = getenv("PATH");
	char path[PATH_MAX];
	int error = ENOENT;

	if (strchr(name, '/'))
		return check_file(name);
	for (at = at ? at : "/usr/local/bin:/bin:/usr/bin"; *name && at;) {
		const char *end = strchrnul(at, ':');

		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - at), at, end > at ? "/" : "",
			 name);
		if (!check_file(path))
			return 0;
		/* Unlike execvp(), do not blame a folder that is closed to us. */
		if (!access(path, F_OK))
			error = EACCES;
		at = *end ? end + 1 : NULL;
	}
	return error;
}

int program_refuse(const char *name, int error)
{
	if (!strchr(name, '/') && program_check(name) == ENOENT) {
		complain("cannot run '%s': command not found", name);
		return EXIT_NOT_FOUND;
	}
	complain("cannot run '%s': %s", name, strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
