// SPDX-License-Identifier: MIT
#include "arguments.h"

#include <stdio.h>

#include "command.h"

int arguments_parse(int argc, char **argv, const char *help, bool *json)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = next_option(argc, argv, "h", json ? options : options + 1)) != -1) {
		if (option == 'h') {
			fputs(help, stdout);
			return 0;
		}
		if (option != 'j' || !json)
			return EXIT_TROUBLE;
		*json = true;
	}
	return arguments_end(argc, argv);
}

int arguments_end(int argc, char **argv)
{
	if (optind >= argc)
		return CARRY_ON;
	complain("unexpected '%s'; see 'gpulock %s --help'", argv[optind], argv[0]);
	return EXIT_TROUBLE;
}
