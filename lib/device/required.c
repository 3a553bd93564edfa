// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "device/device.h"
#include "device/entry.h"

int gpulock_gpu_required(void)
{
	static const char *const off_and_on[] = { "0",	"1",   "false", "true",
						  "no", "yes", "off",	"on" };
	const char *value = secure_getenv("GPULOCK_REQUIRE_GPU"), *rest = value;
	char word[ENTRY_SIZE];

	if (!gpulock_entry_next(&rest, word) || (!word[0] && !rest))
		return 0;
	if (gpulock_entry_has_quotes(value))
		return failure(EINVAL, "GPULOCK_REQUIRE_GPU " QUOTES_LEFT_IN);
	for (size_t i = 0; i < COUNT_OF(off_and_on) && !rest; i++)
		if (!strcasecmp(word, off_and_on[i]))
			return (int)(i % 2);
	return failure(EINVAL, "GPULOCK_REQUIRE_GPU is '%s'; set it to 1 or 0", value);
}
