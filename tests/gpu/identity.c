// SPDX-License-Identifier: MIT
/* Our ids against the driver's, under masks that we read and masks that we write. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static void compare_all(const char *unused)
{
	int ours, theirs;

	(void)unused;
	ours = read_ids();
	theirs = driver_count();
	/* CUDA shows one process only some MIG instances. */
	if (ours < theirs || (ours > theirs && strncmp(ids[0], "MIG-", TAG_LENGTH)))
		fail("we see %d devices, and CUDA sees %d", ours, theirs);
	for (int i = 0; i < theirs; i++)
		compare(i, ids[i]);
}

/* In a mask, UUID is the first device's id, LAST the last one's, UPPER and SHORT forms of that. */
static const char *spell_out(const char *word, int count)
{
	char *id = text_of("%s", ids[count - 1]);

	if (!strcmp(word, "UUID"))
		return ids[0];
	if (!strcmp(word, "SHORT"))
		return text_of("%.12s", id);
	for (char *c = id; !strcmp(word, "UPPER") && *c; c++)
		*c = (char)toupper(*c);
	return !strcmp(word, "LAST") || !strcmp(word, "UPPER") ? id : word;
}

static int need_ids(void)
{
	int count = read_ids();

	if (!count)
		fail("CUDA has a GPU, but we see none: %s", gpulock_message());
	gpulock_inventory_forget();
	return count;
}

/* The mask comes in quotes, which show its blanks. */
static void under_mask(const char *quoted)
{
	char *rest = text_of("%.*s", (int)strlen(quoted) - 2, quoted + 1), mask[3 * NAME_SIZE] = "";
	int count = need_ids();

	while (rest) {
		const char *entry = spell_out(strsep(&rest, ","), count);

		gpulock_text_append(mask, sizeof(mask), "%s%s", entry, rest ? "," : "");
	}
	setenv("CUDA_VISIBLE_DEVICES", mask, 1);
	compare_all(NULL);
}

static void in_pci_order(const char *quoted)
{
	setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
	if (quoted)
		under_mask(quoted);
	else
		compare_all(NULL);
}

static void after_mask_is_latched(const char *unused)
{
	struct gpulock_lock *lock;

	(void)unused;
	setenv("CUDA_VISIBLE_DEVICES", ids[need_ids() - 1], 1);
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

static void probe(const char *unused)
{
	(void)unused;
	must(gpulock_probe(1, NULL));
}

static void under_each_exported_mask(const char *unused)
{
	(void)unused;
	for (int i = need_ids() - 1; i >= 0; i--) {
		pid_t pid = spawn();

		if (!pid) {
			under_exported_mask(ids[i]);
			_exit(0);
		}
		if (!succeeds(pid))
			fail("that was for %s", ids[i]);
	}
}

void check_identity(void)
{
	run_check("a probe finds the card usable", probe, NULL);
	run_check("ids are the driver's", compare_all, NULL);
	run_check("an exported mask shows only its card", under_each_exported_mask, NULL);
	run_check("ids stay the driver's if the mask changes after cuInit", after_mask_is_latched,
		  NULL);
}

void check_masks(void)
{
	/* With one card, the last three mean none however they are parsed. */
	static const char *const masks[] = {
		"'0gpu'",   "' 0'",	"'+0'",	   "'-0'",	  "'UPPER'",	 "'UUID,UUID'",
		"'UUID,0'", "'0,UUID'", "'SHORT'", "'LAST,none'", "'LAST,UUID'", "''",
		"'0'",	    "'0,-1,1'", "'0,0'",   "'0,99'",	  "'0, 1'",	 "'none'",
		"'1'",	    "'1,0'",	"'1gpu'",
	};

	for (size_t i = 0; i < COUNT_OF(masks); i++)
		run_check("ids match under the mask ", under_mask, masks[i]);
	run_check("ids match in PCI order", in_pci_order, NULL);
	run_check("ids match in PCI order under the mask ", in_pci_order, "'1,0'");
}
