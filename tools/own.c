// SPDX-License-Identifier: MIT
#include "own.h"

#include <stdlib.h>
#include <string.h>

#include "cancel/proof.h"

int parse_pid(const char *text, pid_t *pid)
{
	char copy[WORD_SIZE];
	const char *at = gpulock_text_word(copy, text);
	uint64_t number;

	if (!gpulock_text_number(&at, 10, INT32_MAX, &number) || *at || !number)
		return failure(EINVAL, "'%s' is not a PID", text);
	*pid = (pid_t)number;
	return 0;
}

static bool is_made_by(const struct token_entry *entry, const struct roster_entry *holder)
{
	const struct path *path = &holder->record.path;

	return gpulock_scope_id_at(holder->key, path, path->depth) ==
	       gpulock_scope_id(&entry->scope);
}

static void find_by_token(struct own *own, bool (*suits)(const struct record *record))
{
	const char *token = getenv("GPULOCK_TOKEN");
	struct token_entry entry;

	while (token && gpulock_token_next(&token, &entry) > 0)
		for (size_t i = 0; i < own->roster.holder_count; i++)
			if (is_made_by(&entry, &own->roster.holders[i]) &&
			    suits(&own->roster.holders[i].record) &&
			    private_encloses_us(&own->dir, &entry))
				own->entry = &own->roster.holders[i];
	/* The command of a lazy job has no token for its grant, but descends from the keeper. */
	for (size_t i = 0; getenv(LAZY_VARIABLE) && i < own->roster.holder_count; i++) {
		const struct roster_entry *holder = &own->roster.holders[i];

		if (suits(&holder->record) && holder->keeper &&
		    gpulock_proc_is_ancestor(holder->keeper) &&
		    (!own->entry || holder->record.path.depth > own->entry->record.path.depth))
			own->entry = holder;
	}
}

/* One process may be a job's command, and also the wrapper of a job within that. */
static void find_by_pid(struct own *own, const struct file_locks *locks, pid_t pid,
			bool (*suits)(const struct record *record))
{
	bool found = false;

	for (size_t i = 0; i < own->roster.holder_count; i++) {
		const struct roster_entry *holder = &own->roster.holders[i];
		struct proof proof;

		if (found &&
		    (!suits(&holder->record) || (suits(&own->entry->record) && holder->pid != pid)))
			continue;
		if ((!proof_find(locks, holder, &proof) && proof_names(&proof, pid)) ||
		    holder->pid == pid || holder->keeper == pid) {
			own->entry = holder;
			found = true;
		}
		family_free(&proof.roots);
	}
}

static int find_keeper(struct own *own, const struct file_locks *locks)
{
	struct proof proof;
	int error = proof_find(locks, own->entry, &proof);

	own->keeper = proof.locker;
	family_free(&proof.roots);
	/* gVisor shows no locks. A keeper is only asked, and judges for itself, so its name will
	 * do. */
	if (error == -ESRCH && !own->entry->lingering && own->entry->keeper &&
	    !relative_identify(&own->keeper, own->entry->keeper) && is_keeper(&own->keeper))
		return 0;
	return error || own->keeper.pid ? error : failure(ESRCH, "its keeper is gone");
}

int own_find(struct own *own, pid_t pid, bool (*suits)(const struct record *record))
{
	struct file_locks locks = { 0 };
	int error;

	*own = (struct own){ 0 };
	error = gpulock_directory_open(&own->dir, false);
	if (!error)
		error = gpulock_roster_read_in(&own->dir, NULL, 0, &own->roster);
	if (!error)
		error = file_locks_find(&own->dir, &locks);
	if (!error)
		error = roster_complete(&own->roster, &locks);
	if (!error) {
		if (pid)
			find_by_pid(own, &locks, pid, suits);
		else
			find_by_token(own, suits);
		error = own->entry ? find_keeper(own, &locks) : -ENOENT;
	}
	free(locks.locks);
	return error;
}

void own_free(struct own *own)
{
	gpulock_roster_free(&own->roster);
	gpulock_directory_close(&own->dir);
}
