// SPDX-License-Identifier: MIT
/* Our ids against the driver's, under masks that we read and masks that we write. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/check.h"

#define TAG_LENGTH 4

static char ids[MAX_DEVICES][NAME_SIZE];

/* What each ordinal locks, before CUDA has started. Returns how many there are. */
static int read_ids(void)
{
	for (int count = 0; count < MAX_DEVICES; count++) {
		struct gpulock_lock *lock;
		int error = device_lock(count, &lock);

		if (error == -ENODEV)
			return count;
		check_call(error, "device_lock");
		snprintf(ids[count], NAME_SIZE, "%s", gpulock_lock_id(lock, 0));
		device_unlock(lock);
		if (!strncmp(ids[count], "index-", strlen("index-")))
			fail("CUDA has a GPU, but we found none");
	}
	return MAX_DEVICES;
}

static int driver_count(void)
{
	int code = start_cuda(), count = 0;

	if (code == CUDA_NO_DEVICE || code == CUDA_BAD_DEVICE)
		return 0;
	must(code);
	must(cuda.count(&count));
	return count;
}

static void compare(int ordinal, const char *id)
{
	char theirs[NAME_SIZE] = "";
	struct cuda_uuid uuid;
	int device;

	must(cuda.get(&device, ordinal));
	must(cuda.uuid(&uuid, device));
	for (size_t i = 0; i < sizeof(uuid.bytes); i++)
		gpulock_text_append(theirs, sizeof(theirs), "%02x%s", uuid.bytes[i],
				    i >= 3 && i <= 9 && i % 2 ? "-" : "");
	if (strcmp(id + TAG_LENGTH, theirs))
		fail("ordinal %d is %s to us, and %s to CUDA", ordinal, id, theirs);
}

static void under_mask(const char *mask)
{
	int ours, theirs;

	if (mask)
		setenv("CUDA_VISIBLE_DEVICES", mask, 1);
	ours = read_ids();
	theirs = driver_count();
	/* CUDA shows one process only some MIG instances. */
	if (ours < theirs || (ours > theirs && strncmp(ids[0], "MIG-", TAG_LENGTH)))
		fail("we see %d devices, and CUDA sees %d", ours, theirs);
	for (int i = 0; i < theirs; i++)
		compare(i, ids[i]);
}

static void in_pci_order(const char *mask)
{
	setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
	under_mask(mask);
}

static void after_mask_is_latched(const char *id)
{
	struct gpulock_lock *lock;

	setenv("CUDA_VISIBLE_DEVICES", id, 1);
	must(start_cuda());
	setenv("CUDA_VISIBLE_DEVICES", "", 1);
	must(device_lock(0, &lock));
	compare(0, gpulock_lock_id(lock, 0));
}

static void under_exported_mask(const char *id)
{
	struct gpulock_request *request;
	const char *const *changes;
	struct gpulock_lock *lock;

	must(gpulock_request_new(&request));
	must(gpulock_request_set_devices(request, id));
	must(gpulock_acquire(request, &lock));
	must(gpulock_lock_environment(lock, &changes));
	for (; *changes; changes++)
		must(strchr(*changes, '=') ? putenv((char *)*changes) : unsetenv(*changes));
	if (driver_count() != 1)
		fail("CUDA does not see exactly one device");
	compare(0, id);
}

void check_identity(void)
{
	static const char *const masks[] = { "",    "0",    "1",    "1,0",  "0,-1,1",
					     "0,0", "0,99", "0, 1", "1gpu", "none" };
	int count = read_ids();
	char mask[2 * NAME_SIZE];
	const char *last;

	if (!count)
		fail("CUDA has a GPU, but we see none: %s", gpulock_message());
	last = strdupa(ids[count - 1]);
	run_check("ids are the driver's", under_mask, NULL);
	run_check("ids are the driver's in PCI order", in_pci_order, NULL);
	run_check("ids are the driver's in PCI order under the mask ", in_pci_order, "1,0");
	for (size_t i = 0; i < COUNT_OF(masks); i++)
		run_check("ids are the driver's under the mask ", under_mask, masks[i]);
	snprintf(mask, sizeof(mask), "%.12s", last);
	run_check("ids are the driver's under the mask ", under_mask, mask);
	snprintf(mask, sizeof(mask), "%s,%s", last, count > 1 ? ids[0] : "none");
	run_check("ids are the driver's under the mask ", under_mask, mask);
	run_check("the mask changes after cuInit, which saw ", after_mask_is_latched, last);
	for (int i = 0; i < count; i++)
		run_check("the exported mask shows only ", under_exported_mask, ids[i]);
}
