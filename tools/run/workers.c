// SPDX-License-Identifier: MIT
/* Workers: what a command leaves behind at work on a locked device. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "private.h"
#include "run/run.h"

/* Less than any CUDA context takes. */
#define UNEXPLAINED_MEMORY (INT64_C(256) << 20)

static bool has_lost_its_memory(const struct relative *relative)
{
	int folder = relative_open(relative);
	char byte;
	bool lost = folder >= 0 && readlinkat(folder, "exe", &byte, 1) < 0 && errno == ENOENT;

	if (folder >= 0)
		close(folder);
	return lost;
}

/* A process loses its memory, then its descriptors, and only then does the driver clean up. */
static bool is_still_exiting(const struct relative *relative, bool was_worker, int64_t until)
{
	if (relative->has_ended || !has_lost_its_memory(relative))
		return false;
	/* A zombie with threads may also be a daemon whose main thread has left. */
	return !process_await(relative->pid, false, MIN(until, gpulock_clock_now() + SECOND)) &&
	       (was_worker || relative->stat.state != 'Z');
}

/* Does the driver's list account for all that is on the device, by PIDs that we can check? */
static bool list_is_complete(const struct reading *telemetry, size_t device)
{
	for (const struct use *use = telemetry->uses; use < telemetry->uses + telemetry->count;
	     use++)
		if (use->device == device && (use->foreign || !gpulock_scan_has_gpu(use->pid)))
			return false;
	return telemetry->meters[device].listed &&
	       gpulock_reading_unlisted(telemetry, device) < UNEXPLAINED_MEMORY;
}

static bool is_locked(const struct survey *survey, size_t device)
{
	for (size_t i = 0; i < survey->selection.count; i++)
		if (survey->selection.indices[i] == device)
			return true;
	return false;
}

/* CUDA and monitors open every card, so an open card counts only if nothing better is known. */
static bool uses_device(const struct survey *survey, pid_t pid)
{
	const struct reading *telemetry = gpulock_survey_reading(survey, SOURCE_TELEMETRY);
	const struct reading *scan = gpulock_survey_reading(survey, SOURCE_SCAN);

	for (size_t i = 0; telemetry && i < telemetry->count; i++)
		if (telemetry->uses[i].pid == pid && !telemetry->uses[i].foreign)
			return true;
	for (size_t i = 0; scan && i < scan->count; i++) {
		const struct use *use = &scan->uses[i];

		if (use->pid == pid && is_locked(survey, use->device) &&
		    (use->active == 1 || !telemetry || !list_is_complete(telemetry, use->device)))
			return true;
	}
	return !scan;
}

struct survey *driver_ask(const struct inventory *inventory, const struct selection *selection,
			  int64_t until)
{
	struct survey *survey;

	if (!has_driver(inventory) || gpulock_survey_new_of(inventory, selection, &survey))
		return NULL;
	gpulock_survey_ask(survey, until);
	gpulock_survey_wait(survey, until, -1);
	return survey;
}

static struct survey *ask_driver(const struct gpulock_lock *lock, int64_t until)
{
	return driver_ask(&lock->inventory, &lock->selection,
			  MIN(until, gpulock_clock_now() + SURVEY_PATIENCE));
}

/* One that we may not look into, such as ssh-agent, does not count: it might never end. */
pid_t worker_find(const struct gpulock_lock *lock, const struct family *family, pid_t known,
		  int64_t until)
{
	struct survey *survey = NULL;
	pid_t worker = 0;

	for (size_t i = 0; i < family->count && (!worker || worker != known); i++) {
		const struct relative *relative = &family->members[i];
		bool works = gpulock_scan_has_gpu(relative->pid) > 0;

		if (worker && relative->pid != known)
			continue;
		if (works && !survey)
			survey = ask_driver(lock, until);
		if ((works && (!survey || uses_device(survey, relative->pid))) ||
		    is_still_exiting(relative, relative->pid == known, until))
			worker = relative->pid;
	}
	gpulock_survey_free(survey);
	return worker;
}

bool may_compute(const struct relative *process)
{
	static const char *const nodes[] = { "/dev/nvidia-uvm", "/dev/kfd", "/dev/dxg" };
	int folder = relative_open(process);
	struct listing fds;
	bool found = false;

	if (folder >= 0 && !gpulock_listing_open(&fds, folder, "fd")) {
		while (!found && gpulock_listing_next(&fds)) {
			char target[32] = "";

			(void)!readlinkat(fds.fd, fds.name, target, sizeof(target) - 1);
			for (size_t i = 0; i < COUNT_OF(nodes); i++)
				found |= !strcmp(target, nodes[i]);
		}
		gpulock_listing_close(&fds);
	}
	gpulock_fd_close(&folder);
	return found;
}

static bool computes(const struct survey *survey, const struct relative *process)
{
	const struct reading *telemetry =
		survey ? gpulock_survey_reading(survey, SOURCE_TELEMETRY) : NULL;
	bool draws = false;

	for (size_t i = 0; telemetry && i < telemetry->count; i++) {
		const struct use *use = &telemetry->uses[i];

		if (use->pid != process->pid || use->foreign)
			continue;
		if (!is_desktop(use))
			return true;
		draws = true;
	}
	return !draws && may_compute(process) && (!survey || uses_device(survey, process->pid));
}

void workers_add(const struct gpulock_lock *lock, const struct family *family, struct family *work)
{
	struct survey *survey = family->count ? ask_driver(lock, NEVER) : NULL;

	for_each_member (process, family)
		if (computes(survey, process))
			family_add(work, process);
	gpulock_survey_free(survey);
}
