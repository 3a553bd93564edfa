/* SPDX-License-Identifier: MIT */
/* Sizes, times and fractions as people type and read them. Case and spaces do not matter. */
#ifndef GPULOCK_BASE_UNITS_H
#define GPULOCK_BASE_UNITS_H

#include <stdint.h>

#define UNITS_SIZE 24 /* enough for anything formatted here */

/* "8G", "8 GiB", "1.5gb", "512M"; a bare number is bytes. Every unit is a power of 1024. */
int gpulock_parse_size(const char *text, uint64_t *bytes);
/* "90" (seconds), "0.5", "250ms", "1h30m", "2 days", "1:30:00" or "2-12:00:00". Rounds up. */
int gpulock_parse_time(const char *text, int64_t *milliseconds);
/* "1/4", "0.25", "25%". The range is the caller's to check. */
int gpulock_parse_fraction(const char *text, uint32_t *numerator, uint32_t *denominator);

/* "512M", "7.5G". Returns `out`. */
char *gpulock_format_size(char out[UNITS_SIZE], uint64_t bytes);
/* "12s", "5m03s", "2h10m", "3d04h". Returns `out`. */
char *gpulock_format_age(char out[UNITS_SIZE], int64_t seconds);
/* As above, but "0.25s" or "12.5s" under a minute. Returns `out`. */
char *gpulock_format_time(char out[UNITS_SIZE], int64_t milliseconds);

#endif
