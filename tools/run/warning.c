// SPDX-License-Identifier: MIT
/* The value of --signal, as in Slurm: [B:]SIGNAL[@TIME]. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "run/options.h"

#define DEFAULT_BEFORE_MS 60000
#define NAMED(name)              \
	{                        \
#name, SIG##name \
	}

static const struct {
	const char *name;
	int number;
} signals[] = {
	NAMED(HUP),    NAMED(INT),  NAMED(QUIT),  NAMED(ILL),  NAMED(TRAP), NAMED(ABRT),
	NAMED(BUS),    NAMED(FPE),  NAMED(KILL),  NAMED(USR1), NAMED(SEGV), NAMED(USR2),
	NAMED(PIPE),   NAMED(ALRM), NAMED(TERM),  NAMED(CHLD), NAMED(CONT), NAMED(STOP),
	NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),  NAMED(URG),  NAMED(XCPU), NAMED(XFSZ),
	NAMED(VTALRM), NAMED(PROF), NAMED(WINCH), NAMED(IO),   NAMED(PWR),  NAMED(SYS),
};

static const char *skip_prefix(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

/* 0 if it is no signal. */
static int number_of(const char *word)
{
	const char *name = skip_prefix(word, "SIG");
	uint64_t number;

	for (size_t i = 0; i < COUNT_OF(signals); i++)
		if (!strcasecmp(name, signals[i].name))
			return signals[i].number;
	return gpulock_text_number(&word, 10, NSIG - 1, &number) && !*word ? (int)number : 0;
}

int warning_parse(const char *text, int *number, int64_t *before_ms)
{
	size_t length = strcspn(text, "@");
	char word[WORD_SIZE];

	snprintf(word, sizeof(word), "%.*s", (int)length, text);
	*number = length < sizeof(word) ? number_of(skip_prefix(gpulock_text_trim(word), "B:")) : 0;
	if (!*number)
		return failure(EINVAL, "'%.*s' is not a signal; write it as in USR1@5m",
			       (int)length, text);
	*before_ms = DEFAULT_BEFORE_MS;
	return text[length] ? gpulock_parse_time(text + length + 1, before_ms) : 0;
}
