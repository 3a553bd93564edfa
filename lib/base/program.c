// SPDX-License-Identifier: MIT
#include "base/program.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

static bool matches(const char *text, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, text, 0))
		patterns++;
	return *patterns;
}

static bool is_file(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISREG(st.st_mode);
}

/* The process may have changed its folder, so a name that can only be a script's will do too. */
static bool is_script(const char *word)
{
	static const char *const names[] = { "*.py", "*.sh", "*.pl",  "*.rb", "*.js",
					     "*.R",  "*.jl", "*.lua", NULL };

	return is_file(word) || (matches(word, names) && !strpbrk(word, SPACES "=:"));
}

/* NULL unless it is sure. Whatever else follows an option may be code, or the option's value. */
static const char *find_script(char *const *word)
{
	for (const char *option = NULL; *word; option = **word == '-' ? *word : NULL, word++) {
		if (**word == '-')
			continue;
		if (is_script(*word) ||
		    (option && !strcmp(option, "-m") && gpulock_text_is_name(*word)))
			return *word;
		/* The arguments of a script that is missing, or of code given by -c or -e. */
		if (!option || strchr("ce", option[strlen(option) - 1]))
			break;
	}
	return NULL;
}

static const char *last_part(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

void gpulock_program_of(char *const *argv, char name[COMMAND_SIZE])
{
	static const char *const interpreters[] = { "python",  "python[0-9]*", "pypy*", "sh",
						    "[bd]ash", "zsh",	       "perl",	"ruby",
						    "node",    "Rscript",      "julia", "lua",
						    NULL };
	const char *script = NULL;
	char first[COMMAND_SIZE];

	/* A process that has set its title has all of it in the first word. */
	if (is_file(argv[0]))
		gpulock_text_clean(first, sizeof(first), last_part(argv[0]));
	else
		gpulock_text_program(first, sizeof(first), argv[0]);
	if (matches(first, interpreters))
		script = find_script(argv + 1);
	gpulock_text_clean(name, COMMAND_SIZE, script ? last_part(script) : first);
}

void gpulock_program_of_pid(pid_t pid, char name[COMMAND_SIZE])
{
	char text[ARGUMENTS_SIZE], *argv[32] = { text };
	size_t length = gpulock_proc_arguments(pid, text), count = 0;

	for (char *at = text; at < text + length && count + 1 < COUNT_OF(argv);
	     at += strlen(at) + 1)
		argv[count++] = at;
	gpulock_program_of(argv, name);
}
