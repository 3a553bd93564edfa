// SPDX-License-Identifier: MIT
#include "monitor/jobs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/listing.h"
#include "base/text.h"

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
	char path[32], *status = malloc(STATUS_SIZE);
	const char *field;
	uint64_t number = 0;
	unsigned int levels = 0;

	if (!status)
		return 0;
	snprintf(path, sizeof(path), "%d/status", pid);
	gpulock_read_file(proc, path, status, STATUS_SIZE);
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

/* After `unshare -p`, /proc still numbers the old namespace, so even our own PIDs are foreign. */
static void identify_self(struct process *self)
{
	char link[16] = "", pid[16];

	gpulock_process_self(self);
	snprintf(pid, sizeof(pid), "%d", self->pid);
	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && strcmp(link, pid))
		self->pid_ns = UINT64_MAX;
}

void gpulock_roster_locate(struct roster *roster)
{
	size_t count = roster->holder_count + roster->waiter_count;
	struct process self;
	bool foreign = false;

	identify_self(&self);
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

	/* Arguments are not stored, so they are shown only to those whom /proc shows them. */
	for (size_t i = 0; i < count; i++) {
		struct roster_entry *entry = entry_at(roster, i);

		if (entry->pid)
			gpulock_proc_command(entry->pid, entry->record.skip, entry->record.command);
	}
}

static void read_lineage(pid_t pid, struct lineage *lineage)
{
	lineage->pids[0] = pid;
	lineage->count =
		1 + gpulock_proc_ancestors(pid, lineage->pids + 1, COUNT_OF(lineage->pids) - 1);
}

/* One process may be a nested holder too, or the keeper of several. */
static const struct roster_entry *holder_named(const struct roster_entry *holders, size_t count,
					       pid_t pid)
{
	const struct roster_entry *named = NULL, *kept = NULL;

	for (const struct roster_entry *holder = holders; holder < holders + count; holder++) {
		if (holder->pid == pid && (!named || holder->depth > named->depth))
			named = holder;
		if (holder->keeper == pid && !kept)
			kept = holder;
	}
	return named ? named : kept;
}

const struct roster_entry *gpulock_job_find(const struct roster_entry *holders, size_t count,
					    pid_t pid, struct lineage *lineage)
{
	const struct roster_entry *holder = NULL;

	if (!count || pid <= 0)
		return NULL;
	if (!lineage->count || lineage->pids[0] != pid)
		read_lineage(pid, lineage);
	for (size_t i = 0; i < lineage->count && !holder; i++)
		holder = holder_named(holders, count, lineage->pids[i]);
	return holder;
}
