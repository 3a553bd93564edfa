// SPDX-License-Identifier: MIT
/* Which processes here are the people in a roster. */
#include "monitor/occupants.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/listing.h"

#define STATUS_SIZE 16384 /* the list of groups comes first, and can be long */

/* A process in a PID namespace below the caller's. */
struct guest {
	pid_t outer, inner;
	uint64_t pid_ns; /* 0 if it is another user's */
	struct proc_stat stat;
};

/* The last number of NSpid, or 0 if that is the only one. */
static pid_t inner_pid(int proc, pid_t pid)
{
	char *status = malloc(STATUS_SIZE);
	const char *field;
	uint64_t number = 0;
	unsigned int levels = 0;

	if (!status)
		return 0;
	gpulock_read_path(proc, status, STATUS_SIZE, "%d/status", pid);
	field = gpulock_text_field(status, "NSpid:");
	for (; field && gpulock_text_number(&field, 10, INT32_MAX, &number); levels++)
		gpulock_text_skip(&field, '\t');
	free(status);
	return levels > 1 ? (pid_t)number : 0;
}

static bool read_guest(int proc, pid_t pid, const struct process *self, struct guest *guest)
{
	char path[32];
	struct stat namespace;

	snprintf(path, sizeof(path), "%d/ns/pid", pid);
	guest->outer = pid;
	guest->pid_ns = fstatat(proc, path, &namespace, 0) ? 0 : namespace.st_ino;
	if (guest->pid_ns == self->pid_ns)
		return false;
	guest->inner = inner_pid(proc, pid);
	return guest->inner && !gpulock_proc_stat(pid, &guest->stat);
}

/* Where the namespace cannot be read, the start time tells one container's PID 1 from another's. */
static void match_guest(const struct guest *guest, const struct process *self,
			struct roster_entry *entry)
{
	const struct record *record = &entry->record;
	const struct process *process = &record->process;
	bool comparable = process->start && process->time_ns == self->time_ns;

	if (!entry->foreign)
		return;
	if (guest->pid_ns && guest->pid_ns != process->pid_ns)
		return;
	if (guest->pid_ns && guest->inner == record->keeper) {
		entry->keeper = guest->outer;
		entry->keeper_stopped |= record->keeper != process->pid && guest->stat.state == 'T';
	}
	if (guest->inner != process->pid ||
	    (comparable ? guest->stat.start != process->start : !guest->pid_ns))
		return;
	/* Containers that started within one clock tick cannot be told apart. */
	entry->pid = entry->pid ? -1 : guest->outer;
	entry->stopped |= entry->pid > 0 && guest->stat.state == 'T';
}

static struct roster_entry *entry_at(const struct roster *roster, size_t index)
{
	return index < roster->holder_count ? &roster->holders[index]
					    : &roster->waiters[index - roster->holder_count];
}

static void translate(const struct roster *roster, size_t count, const struct process *self)
{
	struct listing processes;
	struct guest guest;

	if (gpulock_listing_open(&processes, AT_FDCWD, "/proc"))
		return;
	while (gpulock_listing_next(&processes))
		if (read_guest(processes.fd, processes.number, self, &guest))
			for (size_t i = 0; i < count; i++)
				match_guest(&guest, self, entry_at(roster, i));
	gpulock_listing_close(&processes);
	for (size_t i = 0; i < count; i++)
		entry_at(roster, i)->pid = MAX(entry_at(roster, i)->pid, 0);
}

void gpulock_roster_locate(struct roster *roster)
{
	size_t count = roster->holder_count + roster->waiter_count;
	struct process self;
	bool foreign = false;

	gpulock_process_self(&self);
	/* Even our own PIDs are foreign then. */
	if (gpulock_proc_is_outer())
		self.pid_ns = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		struct roster_entry *entry = entry_at(roster, i);
		const struct record *record = &entry->record;

		entry->foreign = record->process.pid_ns && record->process.pid_ns != self.pid_ns;
		foreign |= entry->foreign;
		/* A record in transit names no namespace, so its PID may be a container's. */
		if (!entry->foreign && !is_in_transit(record)) {
			entry->pid = record->process.pid;
			entry->keeper = record->keeper;
		}
		/* Looking up a name is slow, and a long queue is mostly one user's. */
		if (i && record->uid == entry_at(roster, i - 1)->record.uid)
			memcpy(entry->user, entry_at(roster, i - 1)->user, USER_SIZE);
		else if (record->uid != UID_UNKNOWN)
			gpulock_user_name(record->uid, entry->user);
	}
	if (foreign)
		translate(roster, count, &self);

	/*
	 * Arguments are not stored, so they are shown only to those whom /proc shows them. The read
	 * blocks while that process is stuck with its memory locked, so no decision makes it.
	 */
	for (size_t i = 0; !roster->brief && i < count; i++) {
		struct roster_entry *entry = entry_at(roster, i);

		if (entry->pid)
			gpulock_proc_command(entry->pid, entry->record.skip, entry->record.command);
	}
}
