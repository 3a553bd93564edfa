// SPDX-License-Identifier: MIT
/* Preloaded where /proc/modules is missing: libcufile 1.17 would read it for ever. */
#include <stdio.h>
#include <string.h>

FILE *fopen64(const char *filename, const char *modes)
{
	return fopen(strcmp(filename, "/proc/modules") ? filename : "/dev/null", modes);
}
