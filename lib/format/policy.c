// SPDX-License-Identifier: MIT
#include "format/policy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "format/v1.h"

#define BOM "\xef\xbb\xbf"
#define LINE_SIZE 256

void gpulock_policy_format(struct policy policy, char text[POLICY_SIZE])
{
	snprintf(text, POLICY_SIZE, "version=1\norder=%s\n", policy.fair ? "fair" : "arrival");
	if (policy.fair)
		gpulock_text_append(text, POLICY_SIZE, "patience=%" PRId64 "ms\n", policy.patience);
	if (policy.max_idle)
		gpulock_text_append(text, POLICY_SIZE, "max_idle=%" PRId64 "ms\n", policy.max_idle);
}

/* Copies the next line without its comment, and moves past it. False at the end of the text. */
static bool next_line(const char **text, char line[LINE_SIZE])
{
	*text += strspn(*text, SPACES);
	snprintf(line, LINE_SIZE, "%.*s", (int)strcspn(*text, "#;\r\n"), *text);
	if (!**text)
		return false;
	*text += strcspn(*text, "\r\n");
	return true;
}

static const char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || !gpulock_text_is_quoted(value) || value[length - 1] != value[0])
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

/* An administrator may write this by hand, with comments, quotes, and any space or case. */
bool gpulock_policy_parse(const char *text, struct policy *policy)
{
	struct policy read = { .patience = DEFAULT_PATIENCE_MS };
	/* A text that fills the reader's buffer may have lost its end. */
	bool has_order = false, valid = strlen(text) < POLICY_SIZE - 1;
	char line[LINE_SIZE];

	text += strncmp(text, BOM, strlen(BOM)) ? 0 : strlen(BOM);
	while (next_line(&text, line)) {
		char *rest = line;
		const char *key = gpulock_text_trim(strsep(&rest, "="));
		const char *value = rest ? unquote(gpulock_text_trim(rest)) : "";

		if (!strcasecmp(key, "version")) {
			valid &= !strcmp(value, "1");
		} else if (!strcasecmp(key, "order")) {
			read.fair = !strcasecmp(value, "fair");
			has_order = read.fair || !strcasecmp(value, "arrival");
		} else if (!strcasecmp(key, "patience")) {
			valid &= !gpulock_parse_time(value, &read.patience) &&
				 read.patience <= MAX_LIMIT_MS;
		} else if (!strcasecmp(key, "max_idle")) {
			valid &= !gpulock_parse_time(value, &read.max_idle) &&
				 read.max_idle <= MAX_LIMIT_MS;
		}
	}
	read.patience = read.fair ? read.patience : 0;
	*policy = valid && has_order ? read : (struct policy){ 0 };
	return valid && has_order;
}
