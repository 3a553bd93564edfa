// SPDX-License-Identifier: MIT
/* How the cards are connected, and what goes over their links. */
#include <string.h>
#include <unistd.h>

#include "device/pci.h"
#include "gpu/check.h"

/* From the matrix that `nvidia-smi topo -m` prints. */
static enum link their_link(const char *matrix, size_t row, size_t column)
{
	char start[32];
	const char *at;

	snprintf(start, sizeof(start), "\nGPU%zu\t", row);
	at = strstr(matrix, start);
	for (size_t i = 0; at && i <= column; i++)
		at = strchr(at + 1, '\t');
	if (!at)
		fail("nvidia-smi's matrix lacks GPU%zu", row);
	if (!strncmp(at, "\tNV", 3))
		return LINK_DIRECT;
	return !strncmp(at, "\tPIX", 4) || !strncmp(at, "\tPXB", 4) ? LINK_SWITCH : LINK_NONE;
}

static void compare_links(const char *unused)
{
	const struct inventory *inventory = &take_snapshot()->inventory;
	const struct device *devices = inventory->devices;
	const char *matrix;
	char path[PATH_MAX];

	(void)unused;
	if (smi_row(&devices[0]) == smi_row(&devices[inventory->count - 1]))
		skip("it takes two cards");
	expect_in_time(STEP_LINKS);
	must(program_run(ARGV("nvidia-smi", "topo", "-m"), &matrix));
	for (size_t a = 0; a < inventory->count; a++) {
		for (size_t b = 0; b < a && !devices[a].parent[0]; b++) {
			enum link theirs =
				their_link(matrix, smi_row(&devices[a]), smi_row(&devices[b]));
			enum link ours =
				devices[a].links[b] == LINK_NUMA ? LINK_NONE : devices[a].links[b];

			/* Only sysfs shows us switches. */
			if (theirs == LINK_SWITCH &&
			    access(gpulock_pci_path("", &devices[a], "", path), F_OK))
				theirs = LINK_NONE;
			if (!devices[b].parent[0] && ours != theirs)
				fail("%s and %s have link level %d to us, and %d to nvidia-smi",
				     devices[a].id, devices[b].id, ours, theirs);
		}
	}
}

static void take_best_pair(const char *unused)
{
	const struct inventory *inventory = &take_snapshot()->inventory;
	int best = -1, taken = -1;
	const char *ids;

	(void)unused;
	if (program_run(GPULOCK("run", "-q", "--skip-no-gpu", "-g2", "printenv", "GPULOCK_IDS"),
			&ids) == SKIPPED)
		skip("it takes two visible devices");
	for (const struct device *a = inventory->devices; a < inventory->devices + inventory->count;
	     a++) {
		for (const struct device *b = inventory->devices; b < a; b++) {
			int link = a->links[b - inventory->devices];

			if (a->ordinal >= 0 && b->ordinal >= 0 && !a->health && !b->health)
				best = MAX(best, link);
			if (strstr(ids, a->id) && strstr(ids, b->id))
				taken = link;
		}
	}
	if (taken != best)
		fail("it got a pair with link level %d, where the best is %d", taken, best);
}

static void read_counters(const char *unused)
{
	const struct snapshot *snapshot = take_snapshot();
	const struct resource *card = first_card(snapshot);
	bool linked = false;

	(void)unused;
	expect_in_time(STEP_TRAFFIC);
	if (snapshot->sources[SOURCE_RDMA].error)
		fail("RDMA: %s", snapshot->sources[SOURCE_RDMA].message);
	printf("NUMA node %d; %zu RDMA ports\n", card->device->numa_node, snapshot->rdma.count);
	for (size_t i = 0; i < snapshot->inventory.count; i++)
		linked |= card->device->links[i] == LINK_DIRECT;
	if (card->meter.traffic.sent.total == UNKNOWN && !linked)
		skip("the card has no NVLink");
	if (card->meter.traffic.sent.rate == UNKNOWN ||
	    card->meter.traffic.received.rate == UNKNOWN)
		fail("there is no rate");
	printf("%lld bytes sent, %lld received\n", (long long)card->meter.traffic.sent.total,
	       (long long)card->meter.traffic.received.total);
}

void check_links(void)
{
	run_check("the cards' links are nvidia-smi's", compare_links, NULL);
	run_check("run -g 2 takes the best connected pair", take_best_pair, NULL);
	run_check("NVLink's counters can be read", read_counters, NULL);
}
