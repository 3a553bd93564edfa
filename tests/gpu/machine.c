// SPDX-License-Identifier: MIT
/* Looking at the first card, and learning what this machine can show. */
#include <sys/mman.h>
#include <unistd.h>

#include "gpu/check.h"
#include "monitor/isolation.h"

#define TIME_FOR_LOAD (5 * SECOND)

static struct {
	size_t free_memory;
	int64_t start_time; /* of a job */
	bool pids_known, pids_true;
} * known;

void share_knowledge(void)
{
	known = mmap(NULL, sizeof(*known), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	must(known == MAP_FAILED);
}

static size_t helping(void)
{
	return known->free_memory / 10 * 7 >> 20 << 20;
}

static void measure(void)
{
	int64_t start = gpulock_clock_now();
	unsigned long long memory;
	size_t total;
	pid_t pid;

	if (known->start_time)
		return;
	pid = spawn();
	if (!pid) {
		start_context();
		must(cuda.memory_left(&known->free_memory, &total));
		must(!occupy(helping(), &memory));
		_exit(0);
	}
	if (!succeeds(pid))
		fail("cannot measure the card's memory");
	known->start_time = gpulock_clock_now() - start;
}

size_t most_of_the_card(void)
{
	measure();
	return helping();
}

int time_to_start(int more)
{
	measure();
	return 3000 + (int)(3 * known->start_time / MILLISECOND) + more;
}

const struct snapshot *take_snapshot(void)
{
	static struct snapshot *snapshot;

	gpulock_snapshot_free(snapshot);
	must(gpulock_snapshot_take(&snapshot));
	/* Only one check needs RDMA, and that looks for itself. */
	for (enum source source = 0; source < SOURCE_COUNT; source++)
		if (source != SOURCE_RDMA && snapshot->sources[source].error)
			fail("%s: %s", gpulock_source_name(source),
			     snapshot->sources[source].message);
	return snapshot;
}

void expect_in_time(enum telemetry_step step)
{
	struct survey *survey;

	must(gpulock_snapshot_survey(&survey));
	gpulock_survey_ask(survey, NEVER);
	gpulock_survey_wait(survey, NEVER, -1);
	if (survey->reporters[SOURCE_TELEMETRY].slow_steps & (2 * step - 1))
		fail("the driver is too slow for this to be read");
	gpulock_survey_free(survey);
}

const struct resource *first_card(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->inventory.count; i++)
		if (!snapshot->inventory.devices[i].ordinal)
			return &snapshot->resources[i];
	fail("status has no device 0");
}

void await_load(void)
{
	int64_t deadline = gpulock_clock_now() + TIME_FOR_LOAD;
	int load;

	while ((load = first_card(take_snapshot())->meter.load) < BUSY_LOAD) {
		if (load == UNKNOWN)
			skip("the driver does not measure this device's load");
		if (gpulock_clock_now() > deadline)
			fail("a busy job shows as %d%% load", load);
		usleep(200000);
	}
	printf("a busy job shows as %d%% load\n", load);
}

void need_two_contexts(void)
{
	if (first_card(take_snapshot())->device->exclusive)
		skip("the card admits only one process");
}

void need_large_card(void)
{
	if (most_of_the_card() < 2 * DEFAULT_IDLE_MEMORY)
		skip("the card is too small for a job's memory to count");
}

void need_lazy(void)
{
	if (gpulock_isolation_is_gvisor())
		skip("under gVisor --lazy holds the lock throughout");
}

/* This goes by the driver's number alone, so a true PID that we take for foreign skips nothing. */
static bool driver_lists_job(void)
{
	struct program job = program_start(ARGV(SMALL_JOB("plain")));
	pid_t pid = job_expect_ready(&job);
	const struct snapshot *snapshot = take_snapshot();
	bool listed = false;

	for (const struct use *use = snapshot->uses; use < snapshot->uses + snapshot->use_count;
	     use++)
		listed |= use->listed && use->pid == pid && !use->mps;
	must(program_finish(&job));
	return listed && !snapshot->inventory.mps;
}

void need_true_pids(void)
{
	if (!known->pids_known)
		known->pids_true = driver_lists_job();
	known->pids_known = true;
	if (!known->pids_true)
		skip("the driver does not list processes by their PIDs here, or MPS is on");
}
