// SPDX-License-Identifier: MIT
#include "fuzz/fuzz.h"

#include <locale.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

#include "base/error.h"
#include "gpulock.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool started;
	char *text = calloc(1, size + 1);

	ensure(text && (started || setlocale(LC_CTYPE, "C.UTF-8")));
	started = true;
	memcpy(text, data, size);
	gpulock_say("%s", "");
	fuzz(text, size);
	free(text);
	return 0;
}

void violated(const char *file, int line, const char *property)
{
	fprintf(stderr, "%s:%d: violated: %s\n", file, line, property);
	abort();
}

bool is_printable(const char *text, size_t size)
{
	mbstate_t state = { 0 };

	if (!memchr(text, '\0', size))
		return false;
	while (*text) {
		wchar_t c;
		size_t length = mbrtowc(&c, text, strnlen(text, 4), &state);

		if (length > 4 || iswcntrl((wint_t)c))
			return false;
		text += length;
	}
	return true;
}

void ensure_explained(int error)
{
	ensure(error < 0 && gpulock_message()[0] && is_printable(gpulock_message(), MESSAGE_SIZE));
}

/* A key becomes part of a file name, so it must not be able to leave the directory. */
void ensure_sound_key(const char *key)
{
	ensure(key[0] && is_printable(key, KEY_SIZE) && !strpbrk(key, "/+:, "));
}

void ensure_sound_path(const struct path *path)
{
	ensure(path->depth >= 1 && path->depth <= MAX_DEPTH);
	for (const struct step *step = path->steps; step < path->steps + path->depth; step++)
		ensure(step->slot < MAX_HOLDERS && step->weight <= WEIGHT_EXCLUSIVE);
}

void ensure_sound_record(const struct record *record)
{
	/* A negative PID would make kill() ask about a whole group. */
	ensure(record->process.pid >= 0 && record->keeper >= 0 && record->since >= 0);
	ensure(record->ends_ms >= 0 && record->kill_after_ms >= 0);
	ensure(record->kill_after_ms <= MAX_LIMIT_MS && record->ends_ms < NEVER - MAX_LIMIT_MS);
	ensure(is_printable(record->process.boot, BOOT_ID_SIZE));
	ensure(is_printable(record->label, LABEL_SIZE));
	ensure(is_printable(record->command, COMMAND_SIZE));
	ensure_sound_path(&record->path);
}

bool same_path(const struct path *a, const struct path *b)
{
	return a->depth == b->depth && !memcmp(a->steps, b->steps, a->depth * sizeof(*a->steps));
}
