/* SPDX-License-Identifier: MIT */
/*
 * The errors that a call can give when the machine is at fault. Those that would be a lie about the
 * directory, such as ENOENT and EEXIST, are not here: scenes bring them about for real.
 */
#ifndef TESTS_FAULTS_ERRORS_H
#define TESTS_FAULTS_ERRORS_H

#include "faults/trace.h"

struct fallible {
	const char *name;
	int number;
	int argument; /* if not 0, the row applies only where this argument & mask == value */
	unsigned int mask, value;
	int errors[6]; /* up to a 0 */
};

/* NULL for a call that cannot fail, or that does its work even so, as close() does. */
const struct fallible *fallible_find(const struct call *call);
bool fallible_gives(const struct fallible *fallible, int error);

#endif
