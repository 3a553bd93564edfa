// SPDX-License-Identifier: MIT
#include "monitor/jobs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/listing.h"
#include "base/text.h"

/* A process in a PID namespace below the caller's. */
struct guest {
	pid_t outer, inner;
	uint64_t pid_ns; /* 0 if it is another user's */
	struct proc_stat stat;
};

/* The last number of NSpid, or 0 if that is the only one. */
static pid_t inner_pid(int proc, pid_t pid)
{
	char path[32], status[16384]; /* the list of groups comes first, and can be long */
	const char *field;
	uint64_t number = 0;
	unsigned int levels = 0;

	snprintf(path, sizeof(path), "%d/status", pid);
	gpulock_read_file(proc, path, status, sizeof(status));
	field = gpulock_text_field(status, "NSpid:");
	for (; field && gpulock_text_number(&field, 10, INT32_MAX, &number); levels++)
		gpulock_text_skip(&field, '\t');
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
			const struct record *record, struct party *party)
{
	const struct process *process = &record->process;
	bool comparable = process->start && process->time_ns == self->time_ns;

	if (guest->pid_ns && guest->pid_ns != process->pid_ns)
		return;
	if (guest->pid_ns && guest->inner == record->keeper) {
		party->keeper = guest->outer;
		party->keeper_stopped = record->keeper != process->pid && guest->stat.state == 'T';
	}
	if (guest->inner != process->pid ||
	    (comparable ? guest->stat.start != process->start : !guest->pid_ns))
		return;
	/* Containers that started within one clock tick cannot be told apart. */
	party->pid = party->pid ? -1 : guest->outer;
	party->stopped = party->pid > 0 && guest->stat.state == 'T';
}

static void translate(const struct roster *roster, const struct process *self,
		      struct party *parties)
{
	struct listing processes;
	struct guest guest;

	if (gpulock_listing_open(&processes, AT_FDCWD, "/proc"))
		return;
	while (gpulock_listing_next(&processes)) {
		if (!read_guest(processes.fd, processes.number, self, &guest))
			continue;
		for (size_t i = 0; i < roster->record_count; i++)
			if (parties[i].foreign)
				match_guest(&guest, self, &roster->records[i], &parties[i]);
	}
	gpulock_listing_close(&processes);
	for (size_t i = 0; i < roster->record_count; i++)
		parties[i].pid = MAX(parties[i].pid, 0);
}

static struct party party_of(const struct record *record, const struct process *self)
{
	/* That PID may be a container's. */
	if (is_in_transit(record))
		return (struct party){ 0 };
	if (record->process.pid_ns && record->process.pid_ns != self->pid_ns)
		return (struct party){ .foreign = true };
	return (struct party){ .pid = record->process.pid, .keeper = record->keeper };
}

/* A long queue is mostly one user's sweep. */
static void name_user(const struct roster *roster, struct party *parties, size_t index)
{
	uid_t uid = roster->records[index].uid;

	if (index && uid == roster->records[index - 1].uid)
		memcpy(parties[index].user, parties[index - 1].user, USER_SIZE);
	else if (uid != UID_UNKNOWN)
		gpulock_user_name(uid, parties[index].user);
}

/* After `unshare -p`, /proc still numbers the old namespace, so even our own PIDs are foreign. */
static void identify_viewpoint(struct process *self)
{
	char link[16] = "", pid[16];

	gpulock_process_self(self);
	snprintf(pid, sizeof(pid), "%d", self->pid);
	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && strcmp(link, pid))
		self->pid_ns = UINT64_MAX;
}

int gpulock_parties_find(const struct roster *roster, struct party **parties)
{
	struct process self;
	bool foreign = false;

	*parties = calloc(roster->record_count + 1, sizeof(**parties));
	if (!*parties)
		return failure_memory();
	identify_viewpoint(&self);
	for (size_t i = 0; i < roster->record_count; i++) {
		(*parties)[i] = party_of(&roster->records[i], &self);
		name_user(roster, *parties, i);
		foreign |= (*parties)[i].foreign;
	}
	for (size_t i = roster->count; i--;)
		(*parties)[roster->entries[i].record].entry = &roster->entries[i];
	if (foreign)
		translate(roster, &self, *parties);
	return 0;
}

static void read_lineage(pid_t pid, struct lineage *lineage)
{
	lineage->pids[0] = pid;
	lineage->count =
		1 + gpulock_proc_ancestors(pid, lineage->pids + 1, COUNT_OF(lineage->pids) - 1);
}

/* One process may be a nested holder too, or the keeper of several. */
static const struct roster_entry *holder_named(const struct roster_entry *holders, size_t count,
					       const struct party *parties, pid_t pid)
{
	const struct roster_entry *named = NULL, *kept = NULL;

	for (const struct roster_entry *holder = holders; holder < holders + count; holder++) {
		const struct party *party = &parties[holder->record];

		if (party->pid == pid && (!named || holder->depth > named->depth))
			named = holder;
		if (party->keeper == pid && !kept)
			kept = holder;
	}
	return named ? named : kept;
}

const struct roster_entry *gpulock_job_find(const struct roster_entry *holders, size_t count,
					    const struct party *parties, pid_t pid,
					    struct lineage *lineage)
{
	const struct roster_entry *holder = NULL;

	if (!count || pid <= 0)
		return NULL;
	if (!lineage->count || lineage->pids[0] != pid)
		read_lineage(pid, lineage);
	for (size_t i = 0; i < lineage->count && !holder; i++)
		holder = holder_named(holders, count, parties, lineage->pids[i]);
	return holder;
}
