/* SPDX-License-Identifier: MIT */
/* Why a request waits, as data, and the one place where that becomes a sentence. */
#ifndef GPULOCK_WAIT_REPORT_H
#define GPULOCK_WAIT_REPORT_H

#include "base/error.h"
#include "device/device.h"
#include "format/record.h"
#include "lock/disabled.h"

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

/* What the whole queue means for one request. Zeroed, it says nothing. */
struct outlook {
	struct title idle; /* a device that has room for it, if `kept_for` has a PID */
	struct record kept_for;
	int64_t longest_ms; /* the longest time limit with which it would start now, or 0 */
	int64_t start_ms; /* when it should start, since 1970; 0 if there is no telling */
	bool reordered; /* the order is not that of arrival, and `ahead` is its place in it */
	int ahead;
};

struct report {
	struct title title; /* of the first candidate that it cannot have */
	int ahead; /* in that queue */
	unsigned int needed, choice; /* it needs so many out of so many */
	char outsiders[256]; /* who is using it without a lock, if that is the reason */
	const char *way_out; /* how to start regardless, or NULL */
	uint64_t excess; /* or what sharers use beyond their shares */
	const char *driver; /* or why the driver is slow, which is then all that there is to say */
	struct disabling disabling; /* or that */
	unsigned int holders;
	struct record holder; /* the oldest, unless another is an ancestor or is stuck */
	bool stopped, keeper_stopped; /* of that holder */
	bool foreign; /* it is in another PID namespace */
	bool elsewhere; /* it, or else the earlier request, is in another lock directory */
	bool ancestor; /* the requester descends from it, but does not have its token */
	struct outlook outlook;
};

static inline int report_ahead(const struct report *report)
{
	return report->outlook.reordered ? report->outlook.ahead : report->ahead;
}

/* Writes one line. If that is over `width` bytes, it gives up the details that matter least. */
void gpulock_report_write(const struct report *report, size_t width, char text[MESSAGE_SIZE]);

#endif
