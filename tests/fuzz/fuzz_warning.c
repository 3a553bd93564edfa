// SPDX-License-Identifier: MIT
/* The input is the value of `gpulock run --signal`. */
#include <ctype.h>
#include <stdio.h>

#include "fuzz/fuzz.h"
#include "run/run.h"

void fuzz(char *text, size_t size)
{
	int64_t before_ms, again_ms;
	int number, again;

	if (warning_parse(text, &number, &before_ms))
		return;
	ensure(number > 0 && number < NSIG && before_ms >= 0);
	/* The case of the name means nothing. */
	for (char *at = text; *at && *at != '@'; at++)
		*at = (char)tolower((unsigned char)*at);
	ensure(!warning_parse(text, &again, &again_ms) && again == number && again_ms == before_ms);
}
