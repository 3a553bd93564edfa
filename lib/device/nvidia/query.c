// SPDX-License-Identifier: MIT
/* Asks NVML in a child process: first for the list of cards, then for their health and links. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "device/mask.h"
#include "device/nvidia/nvidia.h"
#include "gpulock.h"

#define EXTRA_SECONDS 1 /* for what the caller can do without */

/* In shared memory, so that the parent still gets the list if the child hangs after it. */
struct nvml_query {
	const struct inventory *from_kernel;
	unsigned int needs;
	bool relist, answered;
	nvml_device cards[MAX_DEVICES];
	struct inventory inventory;
};

/* From here on, the child may be cut short. */
static void accept_answer(struct nvml_query *query)
{
	sigset_t alarm_clock;

	query->answered = true;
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
	if (!(query->needs & NEED_HEALTH))
		accept_answer(query);
	while (all.count < inventory->count)
		gpulock_selection_add(&all, all.count);
	gpulock_nvml_examine(&nvml, inventory, &all, query->cards);
	for (size_t i = 0; !query->relist && i < inventory->count; i++)
		if (query->cards[i])
			inventory->devices[i].memory =
				gpulock_nvml_read_memory(&nvml, query->cards[i]);
	accept_answer(query);
	if (query->needs & NEED_LINKS)
		gpulock_nvml_find_links(&nvml, inventory, &all, query->cards);
	return 0;
}

static int ask(const struct search *search, bool relist, struct inventory *inventory)
{
	int64_t limit = gpulock_clock_now() + DRIVER_PATIENCE;
	struct nvml_query *query = mmap(NULL, sizeof(*query), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int error;

	if (query == MAP_FAILED)
		return failure_memory();
	query->from_kernel = inventory;
	query->relist = relist;
	query->needs = search->needs;
	query->inventory = *inventory;
	error = gpulock_child_run("the NVIDIA driver (NVML)", run_query, &query,
				  sizeof(struct nvml_query *), MIN(search->deadline, limit),
				  search->cancel_fd);
	if (query->answered && error != -ECANCELED) {
		*inventory = query->inventory;
		error = 0;
	}
	if (error == -ETIMEDOUT)
		gpulock_say("%s; " PERSISTENCE_ADVICE, gpulock_message());
	munmap(query, sizeof(*query));
	return error;
}

struct nvml gpulock_nvml_in_place;

static int list_in_place(struct inventory *inventory)
{
	static struct inventory from_kernel;
	nvml_device cards[MAX_DEVICES];
	struct nvml nvml;
	int error = gpulock_nvml_open(&nvml);

	if (error)
		return error;
	gpulock_nvml_in_place = nvml;
	from_kernel = *inventory;
	error = gpulock_nvml_list(&nvml, &from_kernel, inventory, cards);
	inventory->known &= ~NEED_HEALTH;
	return error;
}

int gpulock_nvidia_list_nvml(const struct search *search, struct inventory *inventory)
{
	if (search->needs & WITHOUT_DRIVER)
		return failure(EAGAIN, "only the driver can tell");
	if (search->needs & NVML_IN_PLACE)
		return list_in_place(inventory);
	return ask(search, true, inventory);
}

int gpulock_nvidia_examine(const struct search *search, struct inventory *inventory)
{
	int error = ask(search, false, inventory);

	return error == -ECANCELED || error == -ETIMEDOUT ? error : 0;
}
