/* SPDX-License-Identifier: MIT */
/* A lock directory of the fuzzer's own, for readers that start from a file's name. */
#ifndef TESTS_FUZZ_SCRATCH_H
#define TESTS_FUZZ_SCRATCH_H

#include "lock/file.h"

/* The first call makes it, under TMPDIR, and points GPULOCK_DIR at it. It goes at exit. */
const struct directory *scratch_directory(void);
void scratch_empty(void);
/* Gives a file those contents. Returns its descriptor, for the caller to close. */
int scratch_write(enum file_kind kind, const char *key, uint32_t number, const void *bytes,
		  size_t size);

#endif
