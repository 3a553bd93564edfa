// SPDX-License-Identifier: MIT
#include "doctor/doctor.h"

#include <stdlib.h>
#include <string.h>

#include "gpulock.h"

static const char *remedy_for(int error)
{
	if (error == -ETIMEDOUT)
		return "if the driver is NVIDIA's, " PERSISTENCE_ADVICE
		       "; else see the kernel's log";
	if (error == -EINVAL)
		return "correct or unset that variable";
	if (error == -ENOENT)
		return "install the driver's libraries; in a container, set "
		       "NVIDIA_DRIVER_CAPABILITIES=compute,utility";
	return "see what nvidia-smi or rocm-smi says, and the kernel's log";
}

/* False if the driver hangs. */
static bool check_sources(struct doctor *doctor)
{
	bool answers = true;

	for (enum source source = 0; source < REPORTER_COUNT; source++) {
		const struct outcome *outcome = &doctor->snapshot->sources[source];

		if (!outcome->error || source == SOURCE_RDMA)
			continue;
		answers &= outcome->error != -ETIMEDOUT;
		if (source == SOURCE_INVENTORY)
			doctor_finds(doctor, VERDICT_PROBLEM, "%s", outcome->message);
		else
			doctor_finds(doctor, VERDICT_WARNING,
				     "status and run cannot see all that uses the GPUs: %s",
				     outcome->message);
		doctor_prescribes(doctor, "%s", remedy_for(outcome->error));
	}
	return answers;
}

static void check_speed(struct doctor *doctor)
{
	const struct snapshot *snapshot = doctor->snapshot;
	int64_t took = snapshot->sources[SOURCE_TELEMETRY].time - doctor->started;
	char time[UNITS_SIZE];

	if (snapshot->inventory.kind != DEVICE_NVIDIA || took < SECOND)
		return;
	doctor_finds(doctor, VERDICT_WARNING,
		     "the driver took %s to answer, and each run waits for that",
		     gpulock_format_time(time, took / (100 * MILLISECOND) * 100));
	doctor_prescribes(doctor, PERSISTENCE_ADVICE);
}

static int probe(void *state)
{
	return gpulock_probe(1, state);
}

static void check_driver(struct doctor *doctor)
{
	static const char *const remedies[] = {
		[GPULOCK_NO_DRIVER] =
			"if this machine has a GPU, install its driver; in a container, "
			"pass the GPU in (docker run --gpus all)",
		[GPULOCK_STUB] = "take the toolkit's stubs folder out of LD_LIBRARY_PATH and "
				 "/etc/ld.so.conf.d",
		[GPULOCK_NO_DEVICE] =
			"check the masks, and that you may open the GPU's nodes in /dev",
	};
	enum gpulock_state state = GPULOCK_BROKEN_HOST;
	int error = gpulock_child_run("the driver", probe, &state, sizeof(state),
				      gpulock_clock_now() + DRIVER_PATIENCE, -1);

	if (!error) {
		doctor_finds(doctor, VERDICT_OK, "the driver works");
		return;
	}
	doctor_finds(doctor, error == -ENODEV ? VERDICT_WARNING : VERDICT_PROBLEM, "%s",
		     gpulock_message());
	doctor_prescribes(doctor, "%s",
			  state == GPULOCK_BROKEN_HOST ? remedy_for(error) : remedies[state]);
}

static void check_declared(struct doctor *doctor)
{
	static struct inventory real;
	const struct search search = { "", 0, gpulock_clock_now() + SURVEY_PATIENCE, -1 };

	for (enum device_kind kind = DEVICE_NVIDIA; kind <= DEVICE_AMD; kind++) {
		if (gpulock_vendor_find(kind, &search, &real) || !real.count)
			continue;
		doctor_finds(doctor, VERDICT_WARNING,
			     "GPULOCK_DEVICES hides real GPUs, which others lock by other names");
		doctor_prescribes(doctor, "unset GPULOCK_DEVICES, or set it for every user alike");
		return;
	}
}

static size_t count_entries(const char *list)
{
	char entry[ENTRY_SIZE];
	size_t count = 0;

	while (gpulock_entry_next(&list, entry))
		count += !!entry[0];
	return count;
}

/* CUDA reads "0 1", "0;1" and "0-3" as 0. */
static bool runs_numbers_together(const struct inventory *inventory, const char *mask)
{
	char entry[ENTRY_SIZE];
	bool whole_card;

	while (gpulock_entry_next(&mask, entry)) {
		size_t digits = strspn(entry, DIGITS);

		if (digits && strpbrk(entry + digits, DIGITS) &&
		    gpulock_entry_find(inventory, entry, &whole_card) < 0)
			return true;
	}
	return false;
}

/* False after a finding. */
static bool check_spelling(struct doctor *doctor, const char *name, const char *mask)
{
	if (gpulock_entry_has_quotes(mask)) {
		doctor_finds(doctor, VERDICT_PROBLEM, "%s has quotes left in", name);
		doctor_prescribes(doctor, "remove them where it is set, such as a .env file");
		return false;
	}
	if (runs_numbers_together(&doctor->snapshot->inventory, mask)) {
		doctor_finds(doctor, VERDICT_PROBLEM,
			     "%s is '%s', but only a comma separates devices, so some are left out",
			     name, mask);
		doctor_prescribes(doctor, "list each device, as in %s=0,1", name);
		return false;
	}
	return true;
}

static void check_masks(struct doctor *doctor, const struct inventory *inventory, size_t visible)
{
	/* In the order in which they apply. Only the last is NVIDIA's too. */
	static const char *const names[] = { "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
					     "CUDA_VISIBLE_DEVICES", NULL };
	const char *const *name = inventory->kind == DEVICE_AMD ? names : names + 2;
	size_t least = SIZE_MAX;
	char masks[512] = "";

	for (; *name; name++) {
		const char *mask = getenv(*name);

		if (!mask)
			continue;
		if (!check_spelling(doctor, *name, mask))
			return;
		gpulock_text_append(masks, sizeof(masks), "%s%s='%s'", masks[0] ? " " : "", *name,
				    mask);
		least = MIN(least, count_entries(mask));
		/* CUDA's mask only stands in for this one. */
		if (!strcmp(*name, "HIP_VISIBLE_DEVICES"))
			break;
	}
	if (!masks[0])
		return;
	if (!visible)
		doctor_finds(doctor, VERDICT_PROBLEM, "%s hides every device", masks);
	else
		doctor_finds(doctor, visible < least ? VERDICT_WARNING : VERDICT_OK,
			     "%s shows %zu of %zu devices%s", masks, visible, inventory->count,
			     visible < least ? ", fewer than it lists" : "");
	if (!visible || visible < least)
		doctor_prescribes(doctor, "unset it, or list each device once, from 0 to %zu%s",
				  inventory->count - 1,
				  inventory->kind == DEVICE_AMD
					  ? "; a later mask counts within an earlier one"
					  : "");
}

static void check_order(struct doctor *doctor, const struct inventory *inventory)
{
	const char *order = getenv("CUDA_DEVICE_ORDER"), *model = NULL;

	if (inventory->kind != DEVICE_NVIDIA ||
	    (order &&
	     (!strcmp(order, "PCI_BUS_ID") || !check_spelling(doctor, "CUDA_DEVICE_ORDER", order))))
		return;
	for (size_t i = 0; i < inventory->count; i++) {
		if (is_gone(&inventory->devices[i]))
			continue;
		model = model ? model : inventory->devices[i].name;
		if (!strcmp(inventory->devices[i].name, model))
			continue;
		doctor_finds(
			doctor, VERDICT_WARNING,
			"the GPUs differ, so CUDA may number them unlike nvidia-smi, and locking "
			"by number has to start the driver");
		doctor_prescribes(doctor, "export CUDA_DEVICE_ORDER=PCI_BUS_ID");
		return;
	}
}

/* Keeping a card in prohibited mode is a choice, and harms nobody who has masked it. */
static void check_health(struct doctor *doctor, const struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const struct device *device = &inventory->devices[i];
		const struct fault *fault = gpulock_fault_of(device->health);
		bool harmless = device->health == HEALTH_PROHIBITED && device->ordinal < 0;

		if (device->health) {
			doctor_finds(doctor, harmless ? VERDICT_WARNING : VERDICT_PROBLEM,
				     "device %s %s, so no job is given it", device->id,
				     fault->cause);
			doctor_prescribes(doctor, "%s", fault->remedy);
		} else if (device->exclusive) {
			doctor_finds(doctor, VERDICT_OK,
				     "device %s admits one process, so a share takes all of it",
				     device->id);
		}
	}
}

static void check_inventory(struct doctor *doctor, const struct inventory *inventory)
{
	struct selection visible;

	if (inventory->kind == DEVICE_PLACEHOLDER) {
		doctor_finds(doctor, VERDICT_OK, "no GPU was found, so locks are on placeholders");
		return;
	}
	if (inventory->shut_out) {
		doctor_finds(doctor, inventory->count ? VERDICT_WARNING : VERDICT_PROBLEM,
			     "a GPU cannot be used: %s", inventory->shut_out);
		doctor_prescribes(doctor,
				  "if it should be yours, ask for access to its nodes in /dev");
	}
	if (!inventory->count)
		return;
	doctor_finds(doctor, VERDICT_OK, "%zu %s%s", inventory->count,
		     inventory->kind == DEVICE_DECLARED ? "declared device"
		     : inventory->kind == DEVICE_AMD	? "AMD GPU"
							: "NVIDIA GPU",
		     inventory->count == 1 ? "" : "s");
	check_health(doctor, inventory);
	gpulock_mask_visible(inventory, &visible);
	check_masks(doctor, inventory, visible.count);
}

void doctor_check_devices(struct doctor *doctor)
{
	const struct inventory *inventory = &doctor->snapshot->inventory;
	int error = doctor->snapshot->sources[SOURCE_INVENTORY].error;
	bool answers = check_sources(doctor);

	if (!error)
		check_inventory(doctor, inventory);
	check_order(doctor, inventory);
	check_speed(doctor);
	if (inventory->kind == DEVICE_DECLARED)
		check_declared(doctor);
	else if (answers && error != -EINVAL)
		check_driver(doctor);
}
