// SPDX-License-Identifier: MIT
/* The input is GPULOCK_RESTORE. Whatever it holds, a shell is given only plain names. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "reserve/reserve.h"

static void check_name(const char *name)
{
	ensure(*name && !strchr("0123456789", *name));
	ensure(!name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")]);
}

/* The real one keeps every value for good, which would fill the fuzzer's memory. */
int setenv(const char *name, const char *value, int replace)
{
	check_name(name);
	return 0;
}

int unsetenv(const char *name)
{
	check_name(name);
	return 0;
}

void fuzz(char *text, size_t size)
{
	char *entries[] = { malloc(sizeof(RESTORE "=") + size), NULL }, **original = environ;

	ensure(entries[0]);
	stpcpy(stpcpy(entries[0], RESTORE "="), text);
	environ = entries;
	variables_restore(1);
	environ = original;
	free(entries[0]);
}
