// SPDX-License-Identifier: MIT
/* Asking NVML in a child: first what a lock needs, then what it can do without. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "device/mask.h"
#include "device/nvidia/condition.h"
#include "device/nvidia/nvidia.h"

#define EXTRA_SECONDS 1 /* for the facts that a lock can do without */

/* In shared memory, so that what was learnt outlives a child that gets stuck on the rest. */
struct errand {
	const struct inventory *given; /* the kernel's list */
	bool relist, with_links, answered;
	nvml_device cards[MAX_DEVICES];
	struct inventory inventory;
};

static void die_soon(void)
{
	sigset_t alarm_clock;

	sigemptyset(&alarm_clock);
	sigaddset(&alarm_clock, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm_clock, NULL);
	alarm(EXTRA_SECONDS);
}

static int run_errand(void *data)
{
	struct errand *errand = *(struct errand **)data;
	struct inventory *inventory = &errand->inventory;
	struct selection all = { 0 };
	struct nvml nvml;
	int error = gpulock_nvml_open(&nvml);

	if (!error && errand->relist)
		error = gpulock_nvml_list(&nvml, errand->given, inventory, errand->cards);
	else if (!error)
		gpulock_nvml_find_cards(&nvml, inventory, errand->cards);
	if (error)
		return error;
	errand->answered = true;
	die_soon();
	while (all.count < inventory->count)
		gpulock_selection_add(&all, all.count);
	gpulock_nvml_examine(&nvml, inventory, &all, errand->cards);
	if (errand->with_links)
		gpulock_nvml_find_links(&nvml, inventory, &all, errand->cards);
	return 0;
}

static int ask(const struct search *search, bool relist, struct inventory *inventory)
{
	int64_t limit = gpulock_clock_now() + (relist ? DRIVER_PATIENCE : OPTIONAL_PATIENCE);
	struct errand *errand = mmap(NULL, sizeof(*errand), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int error;

	if (errand == MAP_FAILED)
		return failure_memory();
	errand->given = inventory;
	errand->relist = relist;
	errand->with_links = search->needs & NEED_LINKS;
	errand->inventory = *inventory;
	error = gpulock_child_run("the NVIDIA driver (NVML)", run_errand, &errand,
				  sizeof(struct errand *), MIN(search->deadline, limit),
				  search->cancel_fd);
	if (errand->answered && error != -ECANCELED) {
		*inventory = errand->inventory;
		error = 0;
	}
	munmap(errand, sizeof(*errand));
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
