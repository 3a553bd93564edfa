// SPDX-License-Identifier: MIT
#include "command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

void complain(const char *format, ...)
{
	char raw[2 * MESSAGE_SIZE], clean[2 * MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	gpulock_text_clean(clean, sizeof(clean), raw);
	fprintf(stderr, "gpulock: %s\n", clean);
}

int bad_option(int result, char **argv)
{
	const char *word = argv[optind - 1];
	char letter[] = { '-', (char)optopt, '\0' };

	if (optopt && strncmp(word, "--", 2))
		word = letter;
	complain(result == ':' ? "option '%s' needs a value; see 'gpulock %s --help'"
			       : "unknown option '%s'; see 'gpulock %s --help'",
		 word, argv[0]);
	return EXIT_TROUBLE;
}
