// SPDX-License-Identifier: MIT
/* What we know of the cards, against what nvidia-smi says. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/units.h"
#include "device/nvidia/nvidia.h"
#include "device/pci.h"
#include "gpu/check.h"
#include "monitor/isolation.h"

#define CELL_SIZE 128

/* Row N is about nvidia-smi's GPU N. */
struct column {
	size_t count;
	char cells[MAX_DEVICES][CELL_SIZE];
};

/* False if this nvidia-smi does not know the field. */
static bool query(const char *field, struct column *column)
{
	char option[64];
	const char *text;
	int status;

	snprintf(option, sizeof(option), "--query-gpu=%s", field);
	status = program_run(ARGV("nvidia-smi", option, "--format=csv,noheader,nounits"), &text);
	if (status == 127)
		skip("there is no nvidia-smi");
	for (column->count = 0; !status && *text && column->count < MAX_DEVICES; column->count++) {
		size_t length = strcspn(text, "\n");

		snprintf(column->cells[column->count], CELL_SIZE, "%.*s", (int)length, text);
		text += length + !!text[length];
	}
	return !status;
}

static const char *cell(const char *field, size_t row)
{
	static struct column column;
	static const char *asked;

	if (asked != field && !query(field, &column))
		column.count = 0;
	asked = field;
	return row < column.count ? column.cells[row] : "[N/A]";
}

static size_t row_of(const struct device *device)
{
	static struct column uuids;
	const char *id = device->parent[0] ? device->parent : device->id;

	if (!uuids.count && !query("uuid", &uuids))
		fail("nvidia-smi fails");
	for (size_t row = 0; row < uuids.count; row++)
		if (!strcmp(uuids.cells[row], id))
			return row;
	fail("nvidia-smi does not have %s", id);
}

static void compare_card(const struct device *device, int64_t memory)
{
	size_t row = row_of(device);
	const char *theirs = cell("pci.bus_id", row), *bus = strchr(device->pci, ':');
	char size[UNITS_SIZE];

	if (!bus || !strchr(theirs, ':') || strcasecmp(bus, strchr(theirs, ':')))
		fail("%s is at '%s' to us, and at %s to nvidia-smi", device->id, device->pci,
		     theirs);
	if (memory == UNKNOWN)
		fail("the memory of %s is unknown", device->id);
	printf("%.12s: %s, %s, at %s, driver %s\n", device->id, device->name,
	       gpulock_format_size(size, (uint64_t)memory), device->pci,
	       cell("driver_version", row));
	theirs = cell("memory.total", row);
	if (!device->parent[0] && *theirs != '[' &&
	    llabs(strtoll(theirs, NULL, 10) - (memory >> 20)) > 1)
		fail("nvidia-smi gives it %s MiB", theirs);
}

static void compare_identity(const char *unused)
{
	static struct inventory kernels;
	const struct search search = { "", 0, NEVER, -1 };
	const struct snapshot *snapshot = take_snapshot();
	const struct inventory *inventory = &snapshot->inventory;
	size_t cards = 0;

	(void)unused;
	printf("named by %s\n", gpulock_nvidia_list_proc(&search, &kernels) ? "NVML" : "/proc");
	for (size_t i = 0; i < inventory->count; i++) {
		const struct device *device = &inventory->devices[i];

		compare_card(device, snapshot->resources[i].meter.memory_total);
		cards += !i || row_of(device) != row_of(device - 1);
	}
	if (*cell("uuid", cards) != '[')
		fail("we have %zu cards, and nvidia-smi has more", cards);
}

static void compare_condition(const struct device *device, bool mps)
{
	size_t row = row_of(device);
	char mode[CELL_SIZE], path[PATH_MAX];
	const char *action;

	snprintf(mode, sizeof(mode), "%s", cell("compute_mode", row));
	action = cell("gpu_recovery_action", row);
	printf("%.12s: %s; nvidia-smi has mode %s, recovery %s; its PCI space is %s\n", device->id,
	       device->health ? gpulock_fault_of(device->health)->cause : "healthy", mode, action,
	       access(gpulock_pci_path("", device, "/config", path), R_OK) ? "hidden" : "readable");
	if (is_gone(device))
		fail("nvidia-smi has it, so it is not gone");
	if (*action != '[' && strcmp(action, "N/A") &&
	    (strstr(action, "Reset") || strstr(action, "Reboot") || strstr(action, "Drain")) !=
		    (device->health == HEALTH_NEEDS_RESET))
		fail("we disagree about its recovery");
	if (device->parent[0] || device->health == HEALTH_NEEDS_RESET)
		return;
	if (!strcmp(mode, "Prohibited") != (device->health == HEALTH_PROHIBITED) ||
	    (!strncmp(mode, "Exclusive", strlen("Exclusive")) && !mps) != device->exclusive)
		fail("we disagree about its mode");
}

/* A card is taken for healthy unless NVML says otherwise, so see that it says anything. */
static void ask_nvml_directly(void)
{
	struct nvml_field field = { .id = NVML_RECOVERY_ACTION };
	enum nvml_compute_mode mode;
	unsigned long long action;
	nvml_device card;
	struct nvml nvml;

	must(gpulock_nvml_open(&nvml));
	must(nvml.by_index(0, &card));
	must(!nvml.compute_mode || nvml.compute_mode(card, &mode));
	if (!gpulock_nvml_read_fields(&nvml, card, &field, 1, &action))
		puts("this driver does not say whether a card needs a reset");
}

static void compare_health(const char *unused)
{
	const struct inventory *inventory = &take_snapshot()->inventory;
	bool sound = !gpulock_isolation_detect();

	(void)unused;
	for (size_t i = 0; i < inventory->count; i++) {
		compare_condition(&inventory->devices[i], inventory->mps);
		sound &= !inventory->devices[i].health;
	}
	if (sound && program_run(GPULOCK("doctor"), NULL))
		fail("doctor finds a problem");
	ask_nvml_directly();
}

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
	if (row_of(&devices[0]) == row_of(&devices[inventory->count - 1]))
		skip("it takes two cards");
	must(program_run(ARGV("nvidia-smi", "topo", "-m"), &matrix));
	for (size_t a = 0; a < inventory->count; a++) {
		for (size_t b = 0; b < a && !devices[a].parent[0]; b++) {
			enum link theirs =
				their_link(matrix, row_of(&devices[a]), row_of(&devices[b]));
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

void check_cards(void)
{
	run_check("the cards are nvidia-smi's", compare_identity, NULL);
	run_check("so are their health and modes", compare_health, NULL);
	run_check("so are their links", compare_links, NULL);
	run_check("run -g 2 takes the best connected pair", take_best_pair, NULL);
	run_check("NVLink's counters can be read", read_counters, NULL);
}
