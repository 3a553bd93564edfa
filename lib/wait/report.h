/* SPDX-License-Identifier: MIT */
/* Why a request waits, as data, and the one place where that becomes a sentence. */
#ifndef GPULOCK_WAIT_REPORT_H
#define GPULOCK_WAIT_REPORT_H

#include "base/error.h"
#include "device/device.h"
#include "format/record.h"

/* What messages call a device or a named lock. */
struct title {
	const char *key;
	int ordinal; /* negative if it has none, or that is not known */
	bool uuid; /* the first digits are enough to tell it from others */
};

#define TITLE_SIZE ((size_t)KEY_SIZE + 24)

struct title gpulock_title_of(const struct inventory *inventory, const struct device *device);
/* Returns `text`. */
char *gpulock_title_write(struct title title, char text[TITLE_SIZE]);

struct report {
	struct title title; /* of the first candidate that it cannot have */
	int ahead; /* in that queue */
	char outsiders[256]; /* who is using it without a lock, if that is the reason */
	unsigned int holders;
	struct record
		holder; /* the oldest, unless another is an ancestor or has a stopped keeper */
	bool stopped, keeper_stopped; /* of that holder */
	bool elsewhere; /* it is in another PID namespace */
	bool ancestor; /* the requester descends from it, but does not have its token */
};

/* Writes one line. If that is over `width` bytes, it gives up the details that matter least. */
void gpulock_report_write(const struct report *report, size_t width, char text[MESSAGE_SIZE]);

#endif
