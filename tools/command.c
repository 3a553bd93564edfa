// SPDX-License-Identifier: MIT
#include "command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpulock.h"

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

void command_exit(int status)
{
	/* A script must not mistake half a report for the whole. */
	if (fflush(stdout) || ferror(stdout)) {
		complain("cannot write to standard output");
		status = EXIT_TROUBLE;
	}
	exit(status);
}

int trouble(void)
{
	complain("%s", gpulock_message());
	return EXIT_TROUBLE;
}

/* Values often come from a .env file, with its carriage returns and quotes. */
static bool tidy_value(int key, const struct option *option)
{
	size_t length = strlen(optarg);

	if (length && optarg[length - 1] == '\r')
		optarg[length - 1] = '\0';
	while (option->name && option->val != key)
		option++;
	if (!option->name || !gpulock_text_is_quoted(optarg) || !strcmp(option->name, "label") ||
	    !strcmp(option->name, "reason"))
		return true;
	complain("--%s: %s " QUOTES_LEFT_IN, option->name, optarg);
	return false;
}

/* Complains if `word` begins the names of several long options. */
static bool is_ambiguous(const char *word, const struct option *option)
{
	int length = (int)strcspn(word, "=");
	char names[MESSAGE_SIZE] = "";
	size_t count = 0;

	for (; length > 2 && option->name; option++) {
		if (strncmp(option->name, word + 2, (size_t)length - 2))
			continue;
		if (!option->name[length - 2])
			return false;
		gpulock_text_append(names, sizeof(names), "%s--%s", count++ ? " or " : "",
				    option->name);
	}
	if (count > 1)
		complain("option '%.*s' is ambiguous: it could be %s", length, word, names);
	return count > 1;
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	/* With "+" no argument is skipped, so this is the one that is about to be read. */
	const char *word = optind < argc ? argv[optind] : "";
	char all[64], letter[3] = "-";
	int result;

	snprintf(all, sizeof(all), "+:%s", letters);
	optarg = NULL;
	result = getopt_long(argc, argv, all, options, NULL);
	if (result != '?' && result != ':')
		return !optarg || tidy_value(result, options) ? result : '?';
	if (!strncmp(word, "--", 2) && is_ambiguous(word, options))
		return '?';
	letter[1] = (char)optopt;
	complain(result == ':' ? "option '%s' needs a value; see 'gpulock %s --help'"
			       : "unknown option '%s'; see 'gpulock %s --help'",
		 strncmp(word, "--", 2) ? letter : word, argv[0]);
	return '?';
}

int next_argument(int argc, char **argv, const char *help, const char *letters,
		  const struct option *options)
{
	int option = next_option(argc, argv, letters, options);

	if (option == 'h')
		fputs(help, stdout);
	if (option == 'h' || option == '?')
		command_exit(option == 'h' ? 0 : EXIT_TROUBLE);
	if (option != -1 || optind >= argc)
		return option;
	optarg = argv[optind++];
	return OPERAND;
}

int next_setting(int argc, char **argv, const char *help, const char *letters,
		 const struct option *options)
{
	static const struct option only_help[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	int option = next_argument(argc, argv, help, letters, options ? options : only_help);

	if (option == OPERAND)
		die("unexpected '%s'; see 'gpulock %s --help'", optarg, argv[0]);
	return option;
}
