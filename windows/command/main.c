// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "gpulock.h"
#include "words.h"

static const char help[] =
	"Usage: gpulock COMMAND [OPTION...]\n"
	"Take turns on shared GPUs, with no service to run.\n\n"
	"  run      wait for GPUs or a named lock, then run a command\n"
	"  probe    tell whether there is a usable GPU\n\n"
	"  -h, --help     show this help; 'gpulock COMMAND --help' has the options\n"
	"  -V, --version  show the version\n";

static int dispatch(int argc, char **argv)
{
	if (argc < 1) {
		fputs(help, stderr);
		return EXIT_TROUBLE;
	}
	if (!strcmp(argv[0], "run"))
		return command_run(argc, argv);
	if (!strcmp(argv[0], "probe"))
		return command_probe(argc, argv);
	if (!strcmp(argv[0], "-h") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "help")) {
		fputs(help, stdout);
		return 0;
	}
	if (!strcmp(argv[0], "-V") || !strcmp(argv[0], "--version")) {
		printf("gpulock %s\n", GPULOCK_VERSION);
		return 0;
	}
	complain("there is no command '%s' on Windows, only 'run' and 'probe'", argv[0]);
	return EXIT_TROUBLE;
}

int main(void)
{
	int argc;
	char **argv = words_split(&argc);

	if (!argv)
		die("the command line is too long");
	command_exit(dispatch(argc - 1, argv + 1));
}
