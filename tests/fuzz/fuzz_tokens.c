// SPDX-License-Identifier: MIT
/* The input is GPULOCK_TOKEN. */
#include "format/token.h"
#include "fuzz/fuzz.h"

static bool same_entry(const struct token_entry *a, const struct token_entry *b)
{
	return a->grant == b->grant && !strcmp(a->scope.key, b->scope.key) &&
	       same_path(&a->scope.within, &b->scope.within);
}

/* Returns how many entries there are, with the last; or -1 if the token is refused. */
static int read_all(const char *token, struct token_entry *last)
{
	for (int count = 0;; count++) {
		const char *before = token;
		struct token_entry entry;
		int ret = gpulock_token_next(&token, &entry);

		if (ret < 0)
			ensure_explained(ret);
		if (ret <= 0)
			return ret ? -1 : count;
		ensure(token > before);
		ensure_sound_key(entry.scope.key);
		ensure_sound_path(&entry.scope.within);
		*last = entry;
	}
}

void fuzz(char *text, size_t size)
{
	struct token_entry last, added;
	struct buffer longer = { 0 };
	int count = read_all(text, &last);

	(void)size;
	if (count <= 0)
		return;
	/* A nested holder can extend any token that it accepted. */
	gpulock_buffer_printf(&longer, "%s", text);
	gpulock_token_add(&longer, &last);
	ensure(read_all(longer.data, &added) == count + 1 && same_entry(&last, &added));
	free(longer.data);
}
