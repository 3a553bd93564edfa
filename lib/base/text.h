/* SPDX-License-Identifier: MIT */
/* Reading and writing text that cannot be trusted. */
#ifndef GPULOCK_BASE_TEXT_H
#define GPULOCK_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define NAME_SIZE 65 /* an id or a name, with its NUL */
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define SPACES " \t\r\n\v\f"

/*
 * Copies `text` as one line of valid UTF-8 that is safe on a terminal: control codes and bad bytes
 * become \xNN. Cleaning twice changes nothing. If it does not fit in `size` (at least 4), the copy
 * ends in "..." and the result is false.
 */
bool gpulock_text_clean(char *out, size_t size, const char *text);

/* Appends to the string in `out`, as much as fits. */
void gpulock_text_append(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Does it match [A-Za-z0-9._-]{1,64}? */
bool gpulock_text_is_name(const char *text);

/* Removes white space from both ends, in place. */
char *gpulock_text_trim(char *text);

/* The name of the program in a command line, without its folder or arguments. Returns `out`. */
char *gpulock_text_program(char *out, size_t size, const char *command);

/* Reads digits in base 10 or 16 and moves past them. False if there are none, or above `max`. */
bool gpulock_text_number(const char **text, unsigned int base, uint64_t max, uint64_t *value);

/* Moves past `c` if that comes next. */
bool gpulock_text_skip(const char **text, char c);

/* What follows `prefix` and any blanks on the first line that starts with it, or NULL. */
const char *gpulock_text_field(const char *text, const char *prefix);

/* A trimmed copy. What is too long for it is too long for any word, so it stays as it is. */
#define WORD_SIZE 128
const char *gpulock_text_word(char copy[WORD_SIZE], const char *text);

/* As a .env file leaves a value, where a shell would have removed them. */
#define QUOTES_LEFT_IN "has quotes left in; remove them"
bool gpulock_text_is_quoted(const char *text);

#endif
