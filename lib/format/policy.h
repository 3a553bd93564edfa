/* SPDX-License-Identifier: MIT */
/* The text of the file that `gpulock policy` writes. See gpulock(5). */
#ifndef GPULOCK_FORMAT_POLICY_H
#define GPULOCK_FORMAT_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#define POLICY_SIZE 4096
#define DEFAULT_PATIENCE_MS (INT64_C(4) * 3600 * 1000)

/* Zeroed, it is the order of arrival. */
struct policy {
	bool fair;
	int64_t patience;
	int64_t max_idle; /* as every run's --max-idle, or 0 */
};

void gpulock_policy_format(struct policy policy, char text[POLICY_SIZE]);
/* False for junk, which means the order of arrival. */
bool gpulock_policy_parse(const char *text, struct policy *policy);

#endif
