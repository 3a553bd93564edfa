/* SPDX-License-Identifier: MIT */
/* The parts of `gpulock cancel`. */
#ifndef GPULOCK_TOOLS_CANCEL_CANCEL_H
#define GPULOCK_TOOLS_CANCEL_CANCEL_H

#include "cancel/proof.h"

struct cancel {
	struct named {
		pid_t pid;
		bool found;
	} * pids;
	size_t pid_count;
	const char *label;
	bool mine, queued, dry_run;
	struct directory dir;
	int status;
	size_t matches;
};

/* The waiters that match, or the holders. Starts zeroed, but for which it is. */
struct batch {
	bool holders;
	struct chosen {
		struct relative process;
		char text[MESSAGE_SIZE];
	} * chosen;
	size_t count;
	struct family processes; /* to be ended */
	struct family wrappers; /* which end by themselves */
};

/* choose.c */

/* Says so, and makes the command fail in the end. */
void cancel_refuse(struct cancel *cancel, const char *who, const char *why);
int batch_choose(struct cancel *cancel, struct batch *batch);

/* end.c */

/* TERM, then KILL. Returns once they are gone; false if one could not be killed. */
bool batch_end(struct cancel *cancel, struct batch *batch);

#endif
