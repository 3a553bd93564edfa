// SPDX-License-Identifier: MIT
#include "support/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static void set_size(int fd, int columns, int rows)
{
	struct winsize size = { .ws_col = (unsigned short)columns, .ws_row = (unsigned short)rows };

	require(!ioctl(fd, TIOCSWINSZ, &size));
}

static void take_terminal(void)
{
	require(setsid() > 0 && !ioctl(STDIN_FILENO, TIOCSCTTY, 0));
	require(!setenv("TERM", "xterm", 1) && !unsetenv("COLUMNS") && !unsetenv("LINES"));
}

void terminal_start(struct command *command, const char *const argv[])
{
	int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), slave;
	struct termios modes;

	require(master >= 0 && !grantpt(master) && !unlockpt(master));
	slave = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
	require(slave >= 0 && !tcgetattr(slave, &modes));
	/* An echo would match what a test expects, and Ctrl-C must not discard unread output. */
	modes.c_lflag = (modes.c_lflag & ~(tcflag_t)ECHO) | NOFLSH;
	require(!tcsetattr(slave, TCSANOW, &modes));
	set_size(master, 80, 24);
	command_start_on(command, (int[]){ slave, slave, slave }, argv, take_terminal);
	close(slave);
	command->out.fd = master;
	command->input = fcntl(master, F_DUPFD_CLOEXEC, 0);
	require(command->input >= 0);
}

void terminal_start_bash(struct command *command)
{
	static const char prompt[] = "PS1=" PROMPT;

	if (command_complete(command, SHELL("command -v bash")))
		skip_because("needs bash");
	terminal_start(command, ARGV("env", prompt, "PROMPT_COMMAND=", "HISTFILE=", "LC_ALL=C",
				     "bash", "--norc", "--noprofile", "--noediting", "-i"));
	command_expect(command, PROMPT);
}

void terminal_resize(struct command *command, int columns, int rows)
{
	set_size(command->input, columns, rows);
}

void terminal_hang_up(struct command *command)
{
	command_close_input(command);
	close(command->out.fd);
	command->out.fd = -1;
}
