/* SPDX-License-Identifier: MIT */
/* The processes of a job, as /proc shows them. */
#ifndef GPULOCK_TOOLS_FAMILY_H
#define GPULOCK_TOOLS_FAMILY_H

#include "relative.h"

/* Not 0, which is what getpgid() gives for a group whose leader is outside this PID namespace. */
#define NO_GROUP (-2)

/* Starts zeroed. */
struct family {
	struct relative *members; /* a process that is found as a child comes after its parent */
	size_t count;
	pid_t adopter; /* whose children are members too, as /proc numbers it; or 0 */
	pid_t skip; /* a child of the adopter that is not; or 0 */
	const struct family *strangers; /* more of those, or NULL */
};

#define for_each_member(member, family)                      \
	for (struct relative * (member) = (family)->members; \
	     (member) && (member) < (family)->members + (family)->count; (member)++)

/* The member that had this PID when it was last seen, or NULL. */
struct relative *family_member(const struct family *family, pid_t pid);
/* Adds a process, unless it is there. Returns 0 or -ENOMEM. */
int family_add(struct family *family, const struct relative *relative);
/* Drops the members that are gone, and reads the state of the rest. */
void family_refresh(struct family *family);
/* The same, and adds their descendants and the adopter's, except for the caller. */
void family_update(struct family *family);
void family_free(struct family *family);

/* Signals each member, except for those in the process group `spare`. */
void family_signal(const struct family *family, int number, struct cause cause, pid_t spare);
/*
 * Ends it from the top down: terminates each member that is not spared and has no parent among the
 * members, nor among `guardians` unless that is NULL. So each process has the time to end its own
 * children in its own way.
 */
void family_terminate(struct family *family, const struct family *guardians, struct cause cause);

/* The living, as "pid 7 (python), pid 8 (tee) and 2 more"; or empty. */
void family_describe(const struct family *family, char *text, size_t size);

#endif
