// SPDX-License-Identifier: MIT
#include "format/policy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "format/v1.h"

#define BOM "\xef\xbb\xbf"

void gpulock_policy_format(struct policy policy, char text[POLICY_SIZE])
{
	snprintf(text, POLICY_SIZE, "version=1\norder=%s\n", policy.fair ? "fair" : "arrival");
	if (policy.fair)
		gpulock_text_append(text, POLICY_SIZE, "patience=%" PRId64 "ms\n", policy.patience);
}

/* An administrator may write this by hand, so space, case and line ends do not matter. */
bool gpulock_policy_parse(const char *text, struct policy *policy)
{
	struct policy read = { .patience = DEFAULT_PATIENCE_MS };
	char copy[POLICY_SIZE], *rest = copy, *value;
	bool has_order = false, valid = true;

	snprintf(copy, sizeof(copy), "%s",
		 strncmp(text, BOM, strlen(BOM)) ? text : text + strlen(BOM));
	while ((value = strsep(&rest, "\r\n"))) {
		const char *key = gpulock_text_trim(strsep(&value, "="));

		value = value ? gpulock_text_trim(value) : "";
		if (!strcasecmp(key, "version")) {
			valid &= !strcmp(value, "1");
		} else if (!strcasecmp(key, "order")) {
			read.fair = !strcasecmp(value, "fair");
			has_order = read.fair || !strcasecmp(value, "arrival");
		} else if (!strcasecmp(key, "patience")) {
			valid &= !gpulock_parse_time(value, &read.patience) &&
				 read.patience <= MAX_LIMIT_MS;
		}
	}
	*policy = valid && read.fair ? read : (struct policy){ 0 };
	return valid && has_order;
}
