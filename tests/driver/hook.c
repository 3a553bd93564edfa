// SPDX-License-Identifier: MIT
/*
 * A hook that says "hooked", waits for a line of input, and makes that the mask. It returns 0 if
 * the line is empty.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int InitializeInjection(void);

int InitializeInjection(void)
{
	char mask[128];

	puts("hooked");
	fflush(stdout);
	if (!fgets(mask, sizeof(mask), stdin))
		abort();
	mask[strcspn(mask, "\n")] = '\0';
	setenv("CUDA_VISIBLE_DEVICES", mask, 1);
	return *mask != '\0';
}
