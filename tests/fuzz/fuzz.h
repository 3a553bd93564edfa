/* SPDX-License-Identifier: MIT */
/* A target, fuzz_NAME.c, defines fuzz() and starts from the files in seeds/NAME. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "format/record.h"

/* `text` is a copy of the input, which may be changed, with a NUL after its `size` bytes. */
void fuzz(char *text, size_t size);

_Noreturn void violated(const char *file, int line, const char *property);
#define ensure(property) ((property) ? (void)0 : violated(__FILE__, __LINE__, #property))

/* Is it valid UTF-8 without control codes, as the C library sees it, and within `size`? */
bool is_printable(const char *text, size_t size);
/* A refusal must leave a message that can be shown. */
void ensure_explained(int error);

void ensure_sound_key(const char *key);
void ensure_sound_path(const struct path *path);
void ensure_sound_record(const struct record *record);
bool same_path(const struct path *a, const struct path *b);

#endif
