/* SPDX-License-Identifier: MIT */
/* The parts of `gpulock cancel`. A batch is the waiters that match, or the holders. */
#ifndef GPULOCK_TOOLS_CANCEL_CANCEL_H
#define GPULOCK_TOOLS_CANCEL_CANCEL_H

#include "cancel/proof.h"
#include "private.h"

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

struct batch {
	struct roster roster;
	struct family processes; /* the chosen, then their descendants */
	struct family wrappers; /* which end by themselves */
	const struct roster_entry **chosen; /* one for each of the first processes */
	size_t chosen_count;
	int64_t *graces; /* in milliseconds, for as many processes as have been given one */
	size_t grace_count;
};

/* choose.c */

char *describe_entry(const struct roster_entry *entry, char text[MESSAGE_SIZE]);
/* Says so, and makes the command fail in the end. */
void cancel_refuse(struct cancel *cancel, const char *who, const char *why);
int choose_waiters(struct cancel *cancel, struct batch *batch);
int choose_holders(struct cancel *cancel, struct batch *batch);

/* end.c */

/* TERM, then KILL. Returns once they are gone; false if one could not be killed. */
bool end_batch(struct cancel *cancel, struct batch *batch, bool holders);

#endif
