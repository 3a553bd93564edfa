// SPDX-License-Identifier: MIT
#include "lock/hold.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/random.h"
#include "format/offsets.h"
#include "format/token.h"
#include "lock/mark.h"
#include "lock/slot.h"

static struct owned *holds;
static _Atomic int64_t longest;

bool gpulock_hold_is_ours(const struct hold *hold)
{
	return gpulock_owned_by_process(&hold->owned);
}

static int check_ours(const struct hold *hold)
{
	return gpulock_hold_is_ours(hold) ? 0
					  : failure(EPERM, "this lock belongs to another process");
}

static int check_length(size_t length)
{
	if (length > MAX_TOKEN_LENGTH)
		return failure(E2BIG, "GPULOCK_TOKEN is over %d bytes; nest fewer locks",
			       MAX_TOKEN_LENGTH);
	return 0;
}

static int inherit_token(struct hold *hold)
{
	const char *token = secure_getenv("GPULOCK_TOKEN");

	hold->token = token ? strdup(token) : NULL;
	if (!token)
		return 0;
	return hold->token ? check_length(strlen(token)) : failure_memory();
}

int gpulock_hold_new(size_t count, const char *label, struct hold **result)
{
	struct hold *hold = malloc(sizeof(*hold) + count * sizeof(hold->claims[0]));
	int ret;

	if (!hold)
		return failure_memory();
	ret = inherit_token(hold);
	if (!ret)
		ret = gpulock_directory_open(&hold->dir, true);
	if (ret) {
		free(hold->token);
		free(hold);
		return ret;
	}
	/* With no PID namespace, the record holds nothing by itself. */
	gpulock_record_unknown(&hold->record);
	hold->record.skip = gpulock_process_program(hold->record.command);
	gpulock_text_clean(hold->record.label, LABEL_SIZE, label);
	hold->record.keeper = hold->record.process.pid = getpid();
	hold->record.uid = gpulock_user_self();
	hold->owned = (struct owned){ .epoch = gpulock_fd_epoch() };
	hold->taken = 0;
	hold->count = count;
	*result = hold;
	return 0;
}

const struct record *gpulock_hold_identify(struct hold *hold)
{
	if (!hold->record.process.pid_ns)
		gpulock_process_self(&hold->record.process);
	return &hold->record;
}

void gpulock_hold_remember(struct hold *hold, bool as_thread)
{
	gpulock_owned_add(&holds, &hold->owned, as_thread);
}

int gpulock_hold_drop(struct hold *hold)
{
	int64_t length = gpulock_clock_now() - hold->taken;
	bool won = hold->owned.link;

	if (won && length > longest)
		longest = length;
	gpulock_owned_remove(&hold->owned);
	return won && gpulock_hold_is_ours(hold) ? gpulock_claim_drop(hold->claims, hold->count)
						 : 0;
}

void gpulock_hold_free(struct hold *hold)
{
	/* In a child the descriptors are closed already, and their numbers may be in use again. */
	if (gpulock_hold_is_ours(hold))
		gpulock_directory_close(&hold->dir);
	free(hold->token);
	free(hold);
}

int gpulock_hold_grant(struct hold *hold, struct buffer *token)
{
	struct token_entry entry = { .grant = gpulock_random() };
	int ret = check_ours(hold);

	gpulock_buffer_printf(token, "%s", hold->token ? hold->token : "");
	for (struct claim *claim = hold->claims; !ret && claim < hold->claims + hold->count;
	     claim++) {
		if (!claim->stamped)
			continue;
		entry.scope = claim->scope;
		gpulock_claim_path(claim, &entry.scope.within);
		gpulock_token_add(token, &entry);
		ret = gpulock_mark_grant(&hold->dir, &entry.scope, entry.grant);
	}
	if (ret)
		return ret;
	return token->failed ? failure_memory() : check_length(token->length);
}

static int restamp(struct hold *hold, struct record *record)
{
	int ret = 0;

	/* One file may have no room while another has. */
	for (size_t i = 0; (!ret || is_out_of_space(ret)) && i < hold->count; i++) {
		int stamped = hold->claims[i].stamped
				      ? gpulock_claim_restamp(&hold->claims[i], record)
				      : 0;

		ret = stamped ? stamped : ret;
	}
	return ret;
}

/* Until a child has called exec its command line is ours, and the record is left as it is. */
static void adopt_command(struct record *record)
{
	char ours[COMMAND_SIZE] = "", theirs[COMMAND_SIZE] = "";

	gpulock_proc_command(0, 0, ours);
	gpulock_proc_command(record->process.pid, 0, theirs);
	if (strcmp(ours, theirs))
		gpulock_program_of_pid(record->process.pid, record->command);
}

/* The uptime now. Unlike gpulock_moment_now(), this does not need the global lock. */
static int64_t uptime_of(const struct hold *hold)
{
	return hold->record.began.uptime + (gpulock_clock_now() - hold->taken) / MILLISECOND;
}

int gpulock_hold_restamp(struct hold *hold)
{
	hold->record.until = uptime_of(hold) + SIGHTING_MS;
	return restamp(hold, &hold->record);
}

int gpulock_hold_set_pid(struct hold *hold, pid_t pid, bool with_command)
{
	struct process process;
	int ret = check_ours(hold);

	if (ret)
		return ret;
	if (pid <= 0)
		return failure(EINVAL, "%d is not a process id", pid);
	if (!gpulock_process_identify(pid, &process))
		return failure(ESRCH, "there is no process %d", pid);
	hold->record.process = process;
	hold->record.keeper = getpid();
	hold->record.skip = 0;
	if (with_command && pid != hold->record.keeper)
		adopt_command(&hold->record);
	return gpulock_hold_restamp(hold);
}

bool gpulock_hold_has_descriptor(const void *data, int fd)
{
	const struct hold *hold = data;
	bool found = fd == hold->dir.fd;

	for (size_t i = 0; i < hold->dir.driver_count; i++)
		found |= fd == hold->dir.driver_fds[i];

	for (const struct claim *claim = hold->claims; claim < hold->claims + hold->count;
	     claim++) {
		found |= fd == claim->file.fd;
		for (unsigned int i = 0; i <= claim->scope.within.depth; i++)
			found |= fd == claim->bells[i];
	}
	return found;
}

static pid_t fork_keeping(const struct hold *hold)
{
	pid_t pid = gpulock_fd_fork(gpulock_hold_has_descriptor, hold);

	return pid < 0 ? failure_errno("cannot fork") : pid;
}

pid_t gpulock_hold_fork_sharing(struct hold *hold)
{
	struct record nobody = hold->record;
	pid_t pid = check_ours(hold);

	if (pid)
		return pid;
	/* A child killed before it has stamped must not leave the lock in our name. */
	nobody.process.pid_ns = 0;
	if (hold->record.process.pid_ns)
		pid = restamp(hold, &nobody);
	if (!pid || is_out_of_space(pid))
		pid = fork_keeping(hold);
	if (pid < 0) {
		restamp(hold, &hold->record);
		return pid;
	}
	if (!pid) {
		gpulock_owned_remove(&hold->owned);
		hold->owned.epoch = gpulock_fd_epoch();
		gpulock_hold_remember(hold, hold->owned.thread);
	}
	return pid;
}

pid_t gpulock_hold_fork(struct hold *hold)
{
	pid_t pid = gpulock_hold_fork_sharing(hold);

	if (pid <= 0)
		return pid;
	gpulock_owned_remove(&hold->owned);
	for (size_t i = 0; i < hold->count; i++)
		gpulock_claim_forget(&hold->claims[i]);
	gpulock_directory_close(&hold->dir);
	hold->owned.epoch = 0;
	return pid;
}

/* A program that never releases may have closed the descriptor, and reused its number. */
static bool is_still_open(const struct file *file)
{
	struct stat now;

	return !fstat(file->fd, &now) && now.st_dev == file->stat.st_dev &&
	       now.st_ino == file->stat.st_ino;
}

static void set_until(const struct hold *hold, int64_t until)
{
	for_each_held (claim, hold)
		if (is_still_open(&claim->file))
			gpulock_slot_set_until(&claim->file, claim->slot, until);
}

void gpulock_hold_witness(const struct hold *hold, int64_t more_ms)
{
	set_until(hold, uptime_of(hold) + more_ms);
}

void gpulock_hold_set_charged(const struct hold *hold)
{
	set_until(hold, 0);
}

/*
 * A program that exits without releasing holds on until it has closed the GPU, so this only notes
 * the time. exit() may come from a signal handler that interrupted us, so it must not wait.
 */
__attribute__((destructor)) static void witness_exit(void)
{
	DEFER_CANCELLATION;

	if (!gpulock_global_trylock())
		return;
	for (const struct owned *at = holds; at; at = at->next) {
		const struct hold *hold = (const struct hold *)at;

		/* One that went to a keeper may have been released there. */
		if (gpulock_hold_is_ours(hold) && !is_in_transit(&hold->record))
			gpulock_hold_witness(hold, 0);
	}
	gpulock_global_unlock();
}

static bool same_directory(const struct directory *a, const struct directory *b)
{
	return gpulock_file_id(a->fd) == gpulock_file_id(b->fd);
}

/* Does `test` hold for any lock of this process's? */
static bool any_hold(bool (*test)(const struct hold *hold, const void *data), const void *data)
{
	bool any = false;

	gpulock_global_lock();
	for (const struct owned *at = holds; at && !any; at = at->next)
		any = gpulock_owned_by_process(at) && test((const struct hold *)at, data);
	gpulock_global_unlock();
	return any;
}

static bool is_outside(const struct hold *hold, const void *dir)
{
	return !dir || !same_directory(&hold->dir, dir);
}

static bool is_in_thread(const struct hold *hold, const void *unused)
{
	(void)unused;
	return gpulock_owned_by_thread(&hold->owned);
}

static bool is_out_of_turn(const struct hold *hold, const void *unused)
{
	(void)unused;
	return hold->out_of_turn;
}

bool gpulock_hold_encloses(const struct hold *hold, uint64_t inside)
{
	for_each_held (claim, hold) {
		struct path path;

		gpulock_claim_path(claim, &path);
		if (gpulock_scope_id_at(claim->scope.key, &path, path.depth) == inside)
			return true;
	}
	return false;
}

static bool is_other_threads(const struct hold *hold, const void *inside)
{
	return gpulock_hold_encloses(hold, *(const uint64_t *)inside) &&
	       !gpulock_owned_by_thread(&hold->owned);
}

bool gpulock_hold_any(void)
{
	return any_hold(is_outside, NULL);
}

bool gpulock_hold_any_in_thread(void)
{
	return any_hold(is_in_thread, NULL);
}

bool gpulock_hold_any_out_of_turn(void)
{
	return any_hold(is_out_of_turn, NULL);
}

bool gpulock_hold_is_other_threads(uint64_t inside)
{
	return any_hold(is_other_threads, &inside);
}

int64_t gpulock_hold_longest(void)
{
	return longest;
}

bool gpulock_hold_any_outside(const struct directory *dir)
{
	return any_hold(is_outside, dir);
}

static void add_own_share(const struct hold *hold, const struct claim *wanted,
			  struct occupancy *occupancy)
{
	for_each_held (claim, hold) {
		const struct step *step;
		struct path path;

		if (strcmp(claim->scope.key, wanted->scope.key))
			continue;
		gpulock_claim_path(claim, &path);
		step = gpulock_path_step_in(&path, &wanted->scope.within);
		if (step && ((hold->dir.driver_count && wanted->file.dir->driver_count) ||
			     same_directory(&hold->dir, wanted->file.dir)))
			gpulock_occupancy_add(occupancy, *step);
	}
}

bool gpulock_hold_blocks(const struct claim *claim)
{
	struct occupancy occupancy = { 0 };

	gpulock_global_lock();
	for (const struct owned *at = holds; at; at = at->next)
		if (gpulock_owned_by_thread(at))
			add_own_share((const struct hold *)at, claim, &occupancy);
	gpulock_global_unlock();
	return !fill_admits(occupancy.fill, claim->weight);
}
