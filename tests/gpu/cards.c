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

static void compare_card(const struct device *device, int64_t memory)
{
	size_t row = smi_row(device);
	const char *theirs = smi_cell("pci.bus_id", row), *bus = strchr(device->pci, ':');
	char size[UNITS_SIZE];

	if (!bus || !strchr(theirs, ':') || strcasecmp(bus, strchr(theirs, ':')))
		fail("%s is at '%s' to us, and at %s to nvidia-smi", device->id, device->pci,
		     theirs);
	if (memory == UNKNOWN)
		fail("the memory of %s is unknown", device->id);
	printf("%.12s: %s, %s, at %s, driver %s\n", device->id, device->name,
	       gpulock_format_size(size, (uint64_t)memory), device->pci,
	       smi_cell("driver_version", row));
	theirs = smi_cell("memory.total", row);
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
		cards += !i || smi_row(device) != smi_row(device - 1);
	}
	if (*smi_cell("uuid", cards) != '[')
		fail("we have %zu cards, and nvidia-smi has more", cards);
}

static void compare_condition(const struct device *device, bool mps)
{
	size_t row = smi_row(device);
	const char *mode = text_of("%s", smi_cell("compute_mode", row));
	const char *action = smi_cell("gpu_recovery_action", row);
	char path[PATH_MAX];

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
	expect_in_time(STEP_HEALTH);
	for (size_t i = 0; i < inventory->count; i++) {
		compare_condition(&inventory->devices[i], inventory->mps);
		sound &= !inventory->devices[i].health;
	}
	if (sound && program_run(GPULOCK("doctor"), NULL))
		fail("doctor finds a problem");
	ask_nvml_directly();
}

void check_cards(void)
{
	run_check("the cards are nvidia-smi's", compare_identity, NULL);
	run_check("their health and modes are nvidia-smi's", compare_health, NULL);
}
