// SPDX-License-Identifier: MIT
/* AMD's GPUs through KFD, and ROCm's stack of masks. */
#include <sys/stat.h>
#include <unistd.h>

#include "device/expect.h"

#define A "GPU-00000000000000a0"
#define B "GPU-00000000000000b1"
#define C "GPU-ffffffffffffffc2"
#define SECOND_NODE "/sys/class/kfd/kfd/topology/nodes/2/properties"

static void add_cards(void)
{
	machine_with_drivers("stub");
	machine_add_amd(0, 0xa0);
	machine_add_amd(1, 0xb1);
	machine_add_amd(2, 0xffffffffffffffc2);
}

static void test_inventory(void)
{
	add_cards();
	assert_ids(choose(NULL), A "," B "," C);
	assert_int_equal(inventory.kind, DEVICE_AMD);
	assert_string_equal(inventory.devices[1].pci, "0000:02:00.0");
	assert_string_equal(inventory.devices[1].name, "aldebaran");
	assert_int_equal(inventory.devices[1].minor, 129);
	assert_int_equal(inventory.devices[1].kfd_id, 1001);
	assert_int_equal(inventory.devices[1].memory, UINT64_C(16) << 30);
	machine_add_nvidia(0, NULL);
	assert_ids(choose(NULL), GPU_ID(0));
}

static void test_masks_stack(void)
{
	static const char *const cases[][4] = {
		/* ROCR, HIP, CUDA */
		{ "2, gpu-FFFF,0", NULL, NULL, C },
		{ "gpu-FFFF, 0", NULL, NULL, C "," A },
		{ "1,x,0", NULL, NULL, B },
		{ "2,1", "1", "0", B },
		{ "2,1", NULL, "0", C },
		{ NULL, "1,1,0", NULL, B "," A },
		{ "0,1", B "," C ",0", NULL, B },
		{ "1", NULL, "1", NULL },
		{ "", NULL, NULL, NULL },
		{ NULL, "", NULL, NULL },
	};
	static const char *const names[] = { "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
					     "CUDA_VISIBLE_DEVICES" };

	add_cards();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		for (size_t j = 0; j < COUNT_OF(names); j++)
			require(!(cases[i][j] ? setenv(names[j], cases[i][j], 1)
					      : unsetenv(names[j])));
		if (cases[i][3])
			assert_ids(choose(NULL), cases[i][3]);
		else
			assert_refused(choose(NULL), ENODEV, "_VISIBLE_DEVICES is");
	}
}

static void test_exported_masks(void)
{
	add_cards();
	setenv("HIP_VISIBLE_DEVICES", "2,1", 1);
	assert_ids(choose("0,1"), C "," B);
	assert_string_equal(exported(false), "ROCR_VISIBLE_DEVICES=2,1 HIP_VISIBLE_DEVICES=0,1 "
					     "GPU_DEVICE_ORDINAL CUDA_VISIBLE_DEVICES");
	assert_contains(exported(true), "ROCR_VISIBLE_DEVICES=" C "," B " ");
}

static void test_hip_mask_alone(void)
{
	add_cards();
	setenv("GPULOCK_AMD_MASK", " HIP\r", 1);
	setenv("ROCR_VISIBLE_DEVICES", "2,1", 1);
	assert_ids(choose("0"), C);
	assert_string_equal(exported(false), "HIP_VISIBLE_DEVICES=2 GPU_DEVICE_ORDINAL=2 "
					     "ROCR_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES");
	assert_refused(choose(A), ENODEV, "hidden");
	setenv("GPULOCK_AMD_MASK", "both", 1);
	assert_ids(choose("0"), C);
	assert_contains(exported(false), "ROCR_VISIBLE_DEVICES=2 HIP_VISIBLE_DEVICES=0 ");
	setenv("GPULOCK_AMD_MASK", "rocm", 1);
	assert_refused(choose("0"), EINVAL, "set it to hip or both");
	setenv("GPULOCK_AMD_MASK", "'hip'", 1);
	assert_refused(choose("0"), EINVAL, "GPULOCK_AMD_MASK has quotes");
}

static void test_partitions_and_cards_without_a_uuid(void)
{
	add_cards();
	machine_write(SECOND_NODE,
		      "simd_count 4\nlocation_id 257\ndrm_render_minor 129\nunique_id 160\n");
	machine_add_amd(2, 0);
	assert_ids(choose(NULL), A "," A ".1,PCI-0000-03-00.0");
	assert_contains(exported(true), "ROCR_VISIBLE_DEVICES=0,1,2 ");
	assert_ids(choose(A), A);
	/* A container with one partition calls it what the host does. */
	machine_remove("/dev/dri/renderD128");
	assert_ids(choose("0"), A ".1");
	machine_write(SECOND_NODE, "simd_count 4\ndrm_render_minor 129\n");
	assert_refused(choose("0"), EIO, "cannot identify");
}

static void test_cards_that_cannot_be_opened(void)
{
	add_cards();
	require(!chmod(scratch_path("root/dev/kfd"), 0666));
	require(!chmod(scratch_path("root/dev/dri/renderD128"), 0));
	require(!chmod(scratch_path("root" SECOND_NODE), 0));
	if (!geteuid()) {
		require(!chown(scratch_path("root/dev/dri/renderD130"), 60001, 60001));
		unsetenv("DOUBLE_LOG");
		become_user(60001);
	}
	assert_ids(choose(NULL), C);
	require(!chmod(scratch_path("root/dev/dri/renderD130"), 0));
	assert_refused(choose("0"), ENODEV, "render or video group");
}

static void test_container_without_gpus(void)
{
	add_cards();
	machine_remove("/dev/kfd");
	assert_ids(choose(NULL), "index-0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_inventory),
		machine_test(test_masks_stack),
		machine_test(test_exported_masks),
		machine_test(test_hip_mask_alone),
		machine_test(test_partitions_and_cards_without_a_uuid),
		machine_test(test_cards_that_cannot_be_opened),
		machine_test(test_container_without_gpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
