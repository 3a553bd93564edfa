// SPDX-License-Identifier: MIT
/* Asks NVML in a child process: first for the list of cards, then for their health and links. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "device/mask.h"
#include "device/nvidia/condition.h"
#include "device/nvidia/nvidia.h"

#define EXTRA_SECONDS 1 /* for health and links, once the list is known */

/* In shared memory, so that the parent still gets the list if the child hangs after it. */
struct nvml_query {
	const struct inventory *from_kernel;
	bool relist, with_links, answered;
	nvml_device cards[MAX_DEVICES];
	struct inventory inventory;
};

static void set_alarm(void)
{
	sigset_t alarm_clock;

	sigemptyset(&alarm_clock);
	sigaddset(&alarm_clock, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm_clock, NULL);
	alarm(EXTRA_SECONDS);
}

static int run_query(void *data)
{
	struct nvml_query *query = *(struct nvml_query **)data;
	struct inventory *inventory = &query->inventory;
	struct selection all = { 0 };
	struct nvml nvml;
	int error = gpulock_nvml_open(&nvml);

	if (!error && query->relist)
		error = gpulock_nvml_list(&nvml, query->from_kernel, inventory, query->cards);
	else if (!error)
		gpulock_nvml_find_cards(&nvml, inventory, query->cards);
	if (error)
		return error;
	query->answered = true;
	set_alarm();
	while (all.count < inventory->count)
		gpulock_selection_add(&all, all.count);
	gpulock_nvml_examine(&nvml, inventory, &all, query->cards);
	if (query->with_links)
		gpulock_nvml_find_links(&nvml, inventory, &all, query->cards);
	return 0;
}

static int ask(const struct search *search, bool relist, struct inventory *inventory)
{
	int64_t limit = gpulock_clock_now() + (relist ? DRIVER_PATIENCE : OPTIONAL_PATIENCE);
	struct nvml_query *query = mmap(NULL, sizeof(*query), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int error;

	if (query == MAP_FAILED)
		return failure_memory();
	query->from_kernel = inventory;
	query->relist = relist;
	query->with_links = search->needs & NEED_LINKS;
	query->inventory = *inventory;
	error = gpulock_child_run("the NVIDIA driver (NVML)", run_query, &query,
				  sizeof(struct nvml_query *), MIN(search->deadline, limit),
				  search->cancel_fd);
	if (query->answered && error != -ECANCELED) {
		*inventory = query->inventory;
		error = 0;
	}
	munmap(query, sizeof(*query));
	return error;
}

int gpulock_nvidia_list_nvml(const struct search *search, struct inventory *inventory)
{
	return ask(search, true, inventory);
}

int gpulock_nvidia_examine(const struct search *search, struct inventory *inventory)
{
	return ask(search, false, inventory) == -ECANCELED ? -ECANCELED : 0;
}
