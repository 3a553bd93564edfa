// SPDX-License-Identifier: MIT
/* What the rules need to know: the driver's reading, set against the job and the locks. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "reserve/reserve.h"
#include "run/watch.h"

static bool is_in_job(const struct watching *watch, pid_t pid)
{
	if (watch->job->reservation)
		return pid && reservation_has(watch->job, pid);
	return pid && gpulock_proc_descends_from(pid, watch->keeper);
}

/* One of the job's seems to be outside it if it, or an ancestor, ends while we look. */
static bool is_outside_job(const struct watching *watch, pid_t pid)
{
	for (int attempt = 0; attempt < 2; attempt++)
		if (is_in_job(watch, pid))
			return false;
	return !kill(pid, 0) || errno != ESRCH;
}

/* Is this holder known to be neither part of the job, nor one that the job is part of? */
static bool is_someone_else(const struct watching *watch, const struct roster_entry *holder)
{
	uid_t uid = holder->record.uid;

	if (!holder->pid)
		return uid != UID_UNKNOWN && uid != gpulock_user_self();
	return is_outside_job(watch, holder->pid) && !gpulock_proc_is_ancestor(holder->pid) &&
	       !(holder->keeper && gpulock_proc_is_ancestor(holder->keeper));
}

/* A start time is rounded down to a clock tick. */
static int64_t age_of(const struct proc_stat *stat)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / MILLISECOND -
	       (int64_t)stat->start * 1000 / sysconf(_SC_CLK_TCK);
}

static void add_visit(const struct watching *watch, const struct roster *holders,
		      const struct use *use, struct job_sample *sample)
{
	struct visit visit = { .pid = use->pid, .device = use->device, .taken = INT64_MAX };
	struct moment now = gpulock_moment_now();
	struct proc_stat stat;

	if (sample->visit_count == MAX_VISITS || gpulock_proc_stat(use->pid, &stat))
		return;
	visit.start = stat.start;
	visit.born = MAX(now.uptime - age_of(&stat), watch->began);
	for (size_t i = 0; i < holders->holder_count; i++) {
		const struct roster_entry *holder = &holders->holders[i];
		const struct moment *began = &holder->record.began;
		/* Without an uptime, the date is in whole seconds. */
		int64_t since = began->uptime ? began->uptime
					      : now.uptime - (now.date - began->date) + 1000;

		visit.locked |= is_in_job(watch, holder->pid);
		/* One that uses the library may have had a share between two looks. */
		if (is_someone_else(watch, holder) &&
		    (holder->weight == WEIGHT_EXCLUSIVE || !gpulock_has_library(use->pid)))
			visit.taken = MIN(visit.taken, since);
	}
	/* What ran before a reservation was made is not ended for it. */
	if (watch->job->reservation && visit.born == watch->began &&
	    gpulock_job_carries(use->pid, watch->job->reservation) <= 0)
		visit.taken = INT64_MAX;
	/* If it is younger than the reading, the driver meant an earlier process with its PID. */
	if (visit.born < sample->time)
		sample->visits[sample->visit_count++] = visit;
}

static int add_visits(const struct watching *watch, const struct directory *dir,
		      const struct reading *reading, size_t device, struct job_sample *sample)
{
	/* ROCm takes a little of each card that it can see. */
	int64_t least = watch->inventory->kind == DEVICE_AMD ? SMALLEST_CONTEXT : UNKNOWN;
	struct roster holders = { .brief = true };
	int error = 0;

	for (const struct use *use = reading->uses; !error && use < reading->uses + reading->count;
	     use++) {
		if (use->device != device || use->foreign || is_desktop(use) ||
		    use->memory < least || !is_in_job(watch, use->pid))
			continue;
		if (!holders.keys_read_count) {
			error = gpulock_roster_add_holders(&holders, dir,
							   watch->inventory->devices[device].id);
			gpulock_roster_locate(&holders);
		}
		add_visit(watch, &holders, use, sample);
	}
	gpulock_roster_free(&holders);
	return error;
}

/* The memory that a path entitles to; 0 for a plain share. */
static int64_t share_of(const struct path *path, int64_t total)
{
	double share = path->steps[path->depth - 1].weight ? (double)MAX(total, 0) : 0;

	for (const struct step *step = path->steps; step < path->steps + path->depth; step++)
		if (step->weight && step->weight < WEIGHT_WHOLE)
			share = share * step->weight / WEIGHT_WHOLE;
	return (int64_t)share;
}

/* Does it compete with the job, or with one that the job is nested in? */
static bool is_rival(const struct path *theirs, const struct path *ours)
{
	unsigned int same = 0;

	while (same < MIN(theirs->depth, ours->depth) &&
	       theirs->steps[same].slot == ours->steps[same].slot)
		same++;
	return same == theirs->depth - 1 && same < ours->depth;
}

static void note_other(const struct watching *watch, const struct occupant *occupant)
{
	struct findings *findings = &watch->job->findings;
	const struct use *use = occupant->use;
	struct other *other = findings->others;

	while (other < findings->others + findings->other_count && other->pid != use->pid)
		other++;
	if (other < findings->others + findings->other_count) {
		other->outsider |= occupant->outsider;
	} else if (findings->other_count < MAX_OTHERS &&
		   (use->foreign ? occupant->outsider && !gpulock_scan_is_on_host()
				 : is_outside_job(watch, use->pid))) {
		*other = (struct other){ use->pid, use->uid, occupant->outsider };
		findings->other_count++;
	}
}

static void measure(const struct watching *watch, const struct occupant *occupants, size_t count,
		    struct card_sample *card)
{
	int64_t load = 0;

	card->memory = card->listed ? 0 : UNKNOWN;
	for (const struct occupant *occupant = occupants; occupant < occupants + count;
	     occupant++) {
		const struct use *use = occupant->use;

		if (!use->foreign && is_in_job(watch, use->pid)) {
			card->memory = gpulock_amount_add(card->processes ? card->memory : UNKNOWN,
							  use->memory);
			load = gpulock_amount_add(card->processes ? load : UNKNOWN, use->load);
			card->processes++;
		} else if (!is_desktop(use)) {
			note_other(watch, occupant);
		}
	}
	/* The card's own figure is the better one, if it can only be the job's. */
	card->own_load = card->processes == count || load == UNKNOWN || !card->listed
				 ? card->load
				 : (int)MIN(load, 100);
}

static int add_own_card(const struct watching *watch, const struct directory *dir,
			const struct reading *reading, size_t device, struct card_sample *card)
{
	const struct run_options *options = watch->job->options;
	const struct path *path = &watch->paths[device];
	struct occupant *occupants = calloc(reading->count + 1, sizeof(*occupants));
	struct roster holders = { .brief = true };
	int error = occupants ? gpulock_roster_add_holders(&holders, dir,
							   watch->inventory->devices[device].id)
			      : failure_memory();
	size_t count = 0;

	card->load = reading->meters[device].load;
	card->total = reading->meters[device].memory_total;
	card->budget = options->cap || options->has_budget ? share_of(path, card->total) : 0;
	for (size_t i = 0; i < holders.holder_count; i++)
		/* An exclusive one can only be a record that is junk. */
		if (holders.holders[i].weight <= WEIGHT_WHOLE &&
		    is_rival(&holders.holders[i].record.path, path))
			card->promised += share_of(&holders.holders[i].record.path, card->total);
	for (size_t i = 0; !error && i < reading->count; i++)
		if (reading->uses[i].device == device)
			occupants[count++].use = &reading->uses[i];
	/* Only the report tells outsiders from other holders. */
	if (count && options->report) {
		gpulock_roster_locate(&holders);
		gpulock_occupants_judge(occupants, count, holders.holders, holders.holder_count,
					card->total);
	}
	measure(watch, occupants, count, card);
	gpulock_roster_free(&holders);
	free(occupants);
	return error;
}

/* A scope that the job takes up room in, itself or through those that it is nested in. */
static bool is_in_the_way(const struct watching *watch, const struct scope_state *scope)
{
	for (size_t i = 0; i < watch->inventory->count; i++)
		if (scope->depth < watch->paths[i].depth &&
		    scope->id == gpulock_scope_id_at(watch->inventory->devices[i].id,
						     &watch->paths[i], scope->depth))
			return true;
	return false;
}

bool sample_is_wanted(const struct watching *watch, const struct directory *dir)
{
	struct roster roster;
	const struct queue *queue = &roster.queue;
	bool wanted = false;

	if (gpulock_roster_read_in(dir, NULL, 0, &roster))
		return false;
	for (size_t i = 0; !wanted && i < roster.waiter_count; i++) {
		const struct waiter *waiter = roster.waiters[i].waiter;

		for (size_t j = 0; !wanted && !stands_aside(waiter) && j < waiter->want_count; j++)
			wanted = is_in_the_way(
				watch, &queue->scopes[queue->wants[waiter->first_want + j].scope]);
		wanted = wanted && !is_in_job(watch, roster.waiters[i].record.process.pid);
	}
	gpulock_roster_free(&roster);
	return wanted;
}

size_t sample_crowd(const struct watching *watch, const struct directory *dir)
{
	size_t most = 0;

	for (size_t i = 0; i < watch->inventory->count; i++) {
		struct roster roster = { .brief = true };

		if (watch->paths[i].depth)
			gpulock_roster_add_holders(&roster, dir, watch->inventory->devices[i].id);
		most = MAX(most, roster.holder_count);
		gpulock_roster_free(&roster);
	}
	return most;
}

int sample_take(const struct watching *watch, const struct directory *dir,
		const struct reading *reading, struct job_sample *sample)
{
	const int64_t own = watch->job->options->max_idle_ms;
	const int64_t machines = gpulock_settings_policy(dir).max_idle;
	const int64_t *idle_since = watch->job->findings.conduct.idle_since;
	bool on_host = gpulock_scan_is_on_host(), our_pids = true, mps = watch->inventory->mps;
	bool may_be_overdue = !watch->released;
	int error = 0;

	for (size_t i = 0; i < reading->count; i++) {
		our_pids &= on_host || !reading->uses[i].foreign;
		mps |= reading->uses[i].mps;
	}
	sample->certain = our_pids && !mps;
	sample->cap = watch->job->options->cap;
	sample->max_idle = own && machines ? MIN(own, machines) : MAX(own, machines);
	sample->card_count = watch->inventory->count;
	for (size_t i = 0; !error && i < sample->card_count; i++) {
		struct card_sample *card = &sample->cards[i];

		card->listed = our_pids && reading->meters[i].listed;
		card->held = watch->paths[i].depth;
		if (card->held) {
			error = add_own_card(watch, dir, reading, i, card);
			sample->certain &= card->listed;
			may_be_overdue &=
				idle_since[i] && sample->time - idle_since[i] >= sample->max_idle;
		} else if (card->listed) {
			error = add_visits(watch, dir, reading, i, sample);
		}
	}
	/* The queue may be long, so it is read only when it could matter. */
	sample->wanted = sample->max_idle && may_be_overdue && sample_is_wanted(watch, dir);
	return error;
}
