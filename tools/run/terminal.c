// SPDX-License-Identifier: MIT
/* A program that is ended from outside can leave the terminal raw, and to a dead process group. */
#include <errno.h>
#include <fcntl.h>
#include <termios.h>

#include "run/run.h"

static int terminal = -1;
static struct termios modes;

void terminal_save(void)
{
	/* In a pipeline, the modes may be those of a pager that is still using them. */
	if (isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
	    !tcgetattr(STDIN_FILENO, &modes))
		terminal = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

void terminal_restore(void)
{
	pid_t owner = terminal < 0 ? -1 : tcgetpgrp(terminal);

	if (owner > 1 && kill(-owner, 0) && errno == ESRCH && !tcsetpgrp(terminal, getpgrp()))
		owner = getpgrp();
	if (owner == getpgrp())
		tcsetattr(terminal, TCSANOW, &modes);
}
