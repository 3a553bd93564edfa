// SPDX-License-Identifier: MIT
#include "command.h"

#include <stdarg.h>
#include <stdio.h>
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

int next_argument(int argc, char **argv, const char *letters, const struct option *options)
{
	int option = next_option(argc, argv, letters, options);

	if (option != -1 || optind >= argc)
		return option;
	optarg = argv[optind++];
	return OPERAND;
}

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
