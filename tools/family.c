// SPDX-License-Identifier: MIT
#include "family.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_NAMED 3
#define MOST_PASSES 8 /* a job that keeps forking must not keep us looking */
#define TIME_TO_DRAIN SECOND /* for what is left in a pipe when its writer ends */

struct relative *family_member(const struct family *family, pid_t pid)
{
	for_each_member (member, family)
		if (member->pid == pid)
			return member;
	return NULL;
}

/* The member that has this PID now, or NULL. */
static const struct relative *present(const struct family *family, pid_t pid)
{
	struct relative *member = family ? family_member(family, pid) : NULL;

	return member && relative_refresh(member) ? member : NULL;
}

int family_add(struct family *family, const struct relative *relative)
{
	return family_member(family, relative->pid)
		       ? 0
		       : array_append(family->members, family->count, *relative);
}

void family_refresh(struct family *family)
{
	size_t kept = 0;

	for_each_member (member, family)
		if (relative_refresh(member))
			family->members[kept++] = *member;
	family->count = kept;
}

static bool is_adopted(const struct family *family, const struct proc_stat *stat)
{
	return family->adopter && stat->parent == family->adopter;
}

/* A process is a descendant if the parent that it names is a member, and still there afterwards. */
static void consider(struct family *family, pid_t pid)
{
	const struct relative *parent;
	struct relative found;

	if (pid == family->skip || family_member(family, pid) ||
	    gpulock_proc_stat(pid, &found.stat) ||
	    (!is_adopted(family, &found.stat) && !family_member(family, found.stat.parent)) ||
	    relative_identify(&found, pid) || present(family->strangers, pid))
		return;
	parent = present(family, found.stat.parent);
	found.grace = parent ? parent->grace : 0;
	if (parent || is_adopted(family, &found.stat))
		family_add(family, &found);
}

void family_update(struct family *family)
{
	pid_t self = self_in_proc();
	size_t before, passes = 0;
	struct listing proc;

	family_refresh(family);
	/* A child may be listed before its parent, or change parents meanwhile. */
	do {
		before = family->count;
		if (gpulock_listing_open(&proc, AT_FDCWD, "/proc"))
			return;
		while (gpulock_listing_next(&proc))
			if (proc.number != self)
				consider(family, proc.number);
		gpulock_listing_close(&proc);
	} while (family->count > before && ++passes < MOST_PASSES);
}

void family_free(struct family *family)
{
	free(family->members);
	family->members = NULL;
	family->count = 0;
}

void family_signal(const struct family *family, int number, struct cause cause, pid_t spare)
{
	for_each_member (member, family)
		if (spare == NO_GROUP || gpulock_proc_is_outer() || getpgid(member->pid) != spare)
			relative_signal(member, number, cause);
}

static bool names_parent(const struct relative *member, const struct family *family,
			 const struct family *guardians)
{
	return family_member(family, member->stat.parent) ||
	       (guardians && family_member(guardians, member->stat.parent));
}

static bool is_next(const struct relative *member, const struct family *family,
		    const struct family *guardians)
{
	return !member->is_spared && !member->had_term && !names_parent(member, family, guardians);
}

static bool descends_from(const struct family *family, const struct relative *member,
			  const struct relative *ancestor)
{
	for (size_t steps = family->count; member && member != ancestor && steps--;)
		member = family_member(family, member->stat.parent);
	return member == ancestor;
}

/*
 * In `train | tee log`, the trainer would die of a broken pipe as it saved. A reader that would not
 * act on TERM has nothing to save, so it can wait until nobody writes to it any more.
 */
static bool reads_anothers_output(const struct family *family, const struct relative *reader)
{
	uint64_t input = relative_pipe(reader, STDIN_FILENO);

	if (!input || relative_handles(reader, SIGTERM))
		return false;
	for_each_member (writer, family)
		if (!writer->is_spared && !descends_from(family, writer, reader) &&
		    (relative_pipe(writer, STDOUT_FILENO) == input ||
		     relative_pipe(writer, STDERR_FILENO) == input))
			return true;
	return false;
}

void family_terminate(struct family *family, const struct family *guardians, struct cause cause)
{
	int64_t now = gpulock_clock_now();

	/* Readers are found before any signal, as their writers may be quick to end. */
	for_each_member (member, family)
		if (is_next(member, family, guardians) && reads_anothers_output(family, member))
			member->reads_until = now + TIME_TO_DRAIN;
	for_each_member (member, family) {
		if (!is_next(member, family, guardians) || now < member->reads_until)
			continue;
		/* It may have been adopted since it was read, by another member. */
		if (relative_refresh(member) && !names_parent(member, family, guardians))
			relative_terminate(member, cause);
	}
}

void family_describe(const struct family *family, char *text, size_t size)
{
	char name[NAME_IN_PROC_SIZE];
	size_t count = 0;

	text[0] = '\0';
	for_each_member (member, family)
		if (!member->has_ended && count++ < MOST_NAMED)
			gpulock_text_append(text, size, "%spid %d (%s)", count > 1 ? ", " : "",
					    member->pid, relative_name(member, name));
	if (count > MOST_NAMED)
		gpulock_text_append(text, size, " and %zu more", count - MOST_NAMED);
}
