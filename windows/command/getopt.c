// SPDX-License-Identifier: MIT
#include <getopt.h>
#include <string.h>

char *optarg;
int optind = 1, optopt;

/* Takes the option's value from `attached`, or else from the next word. */
static int take_value(int argc, char **argv, char *attached, int key)
{
	optarg = attached ? attached : optind < argc ? argv[optind++] : NULL;
	return optarg ? key : ':';
}

/* Unlike GNU's, it takes no abbreviations. */
static int next_long(int argc, char **argv, const struct option *option)
{
	char *name = argv[optind++] + strlen("--"), *equals = strchr(name, '=');
	size_t length = strcspn(name, "=");

	while (option->name && (strncmp(option->name, name, length) || option->name[length]))
		option++;
	if (!option->name || (equals && !option->has_arg))
		return '?';
	return option->has_arg ? take_value(argc, argv, equals ? equals + 1 : NULL, option->val)
			       : option->val;
}

int getopt_long(int argc, char **argv, const char *letters, const struct option *options,
		const int *unused)
{
	static char *rest; /* of a word of letters, such as -nq */
	char *word = optind < argc ? argv[optind] : "", *attached;
	const char *known;

	(void)unused;
	if (word[0] != '-' || !word[1])
		return -1;
	if (!strcmp(word, "--")) {
		optind++;
		return -1;
	}
	if (word[1] == '-')
		return next_long(argc, argv, options);
	rest = rest ? rest : word + 1;
	optopt = (unsigned char)*rest++;
	known = optopt == ':' ? NULL : strchr(letters + strlen("+:"), optopt);
	if (known && known[1] != ':' && *rest)
		return optopt;
	attached = *rest ? rest : NULL;
	rest = NULL;
	optind++;
	return !known ? '?' : known[1] == ':' ? take_value(argc, argv, attached, optopt) : optopt;
}
