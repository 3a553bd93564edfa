// SPDX-License-Identifier: MIT
#include "words.h"

#include <stdbool.h>
#include <windows.h>

#define MAX_LINE 32768 /* characters, with the NUL: the most that Windows allows */

static char *words[MAX_LINE / 2 + 1];
static wchar_t *starts[MAX_LINE / 2];

/* Copies the word at `at` without its quoting, and returns where it ends. */
static wchar_t *unquote(wchar_t *at, wchar_t *word)
{
	bool quoted = false;

	while (*at && (quoted || !wcschr(L" \t", *at))) {
		size_t slashes = wcsspn(at, L"\\");

		if (at[slashes] != '"') {
			*word++ = *at++;
			continue;
		}
		/* Backslashes escape only before a quote. Within quotes, so does a quote. */
		word = wmemset(word, '\\', slashes / 2) + slashes / 2;
		at += slashes + 1;
		if (slashes % 2)
			*word++ = '"';
		else if (quoted && *at == '"')
			*word++ = *at++;
		else
			quoted = !quoted;
	}
	*word = '\0';
	return at;
}

char **words_split(int *count)
{
	static char text[3 * MAX_LINE];
	static wchar_t word[MAX_LINE];
	wchar_t *at = GetCommandLineW();
	int used = 0;

	if (wcslen(at) >= MAX_LINE)
		return NULL;
	for (*count = 0; *(at += wcsspn(at, L" \t")); ++*count) {
		starts[*count] = at;
		words[*count] = text + used;
		at = unquote(at, word);
		used += WideCharToMultiByte(CP_UTF8, 0, word, -1, text + used,
					    (int)sizeof(text) - used, NULL, NULL);
	}
	return words;
}

wchar_t *words_from(char *const *word)
{
	return starts[word - words];
}
