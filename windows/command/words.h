/* SPDX-License-Identifier: MIT */
/* This process's command line, which Windows hands over as one string. */
#ifndef GPULOCK_WINDOWS_WORDS_H
#define GPULOCK_WINDOWS_WORDS_H

#include <wchar.h>

/* Splits it as a C program's start-up code does, into UTF-8. NULL if it is too long. */
char **words_split(int *count);

/* The line from one of those words on, exactly as it was given. */
wchar_t *words_from(char *const *word);

#endif
