// SPDX-License-Identifier: MIT
/* A command to wrap. It reports its PID, each signal and each line of input, until that ends. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

int main(void)
{
	struct pollfd fds[] = { { .events = POLLIN }, { .fd = STDIN_FILENO, .events = POLLIN } };
	struct signalfd_siginfo info;
	char line[256];
	sigset_t watched;
	ssize_t length = 1;

	sigfillset(&watched);
	sigdelset(&watched, SIGTSTP);
	sigdelset(&watched, SIGTTIN);
	sigdelset(&watched, SIGTTOU);
	sigdelset(&watched, SIGCONT);
	sigprocmask(SIG_BLOCK, &watched, NULL);
	fds[0].fd = signalfd(-1, &watched, 0);
	dprintf(STDOUT_FILENO, "[%d ready]\n", getpid());
	while (length > 0 && poll(fds, 2, -1) > 0) {
		if (fds[0].revents && read(fds[0].fd, &info, sizeof(info)) > 0)
			dprintf(STDOUT_FILENO, "[signal %u]\n", info.ssi_signo);
		else if ((length = read(STDIN_FILENO, line, sizeof(line))) > 0)
			dprintf(STDOUT_FILENO, "[read %.*s]\n", (int)length - 1, line);
	}
	return 0;
}
