// SPDX-License-Identifier: MIT
/* `top` is a program of its own, so that nothing else loads or needs ncursesw. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

int command_top(int argc, char **argv)
{
	char path[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", path, sizeof(path) - 1);

	(void)argc;
	if (length < 0)
		die("cannot find gpulock-top without /proc/self/exe: %s", strerror(errno));
	while (length && path[length - 1] != '/')
		length--;
	path[length] = '\0';
	gpulock_text_append(path, sizeof(path), "gpulock-top");
	execv(path, argv);
	if (errno == ENOENT)
		die("there is no %s: it is built only where ncursesw is installed "
		    "(libncurses-dev); 'watch gpulock status' shows the same",
		    path);
	die("cannot run %s: %s", path, strerror(errno));
}
