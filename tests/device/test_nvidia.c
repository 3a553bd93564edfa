// SPDX-License-Identifier: MIT
/* Naming and numbering NVIDIA's cards from procfs, NVML and CUDA. */
#include <dlfcn.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/expect.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvml.h"

#define FIRST_CARD "/proc/driver/nvidia/gpus/0000:01:00.0/information"

static void add_cards(int count)
{
	for (int i = 0; i < count; i++)
		machine_add_nvidia(i, NULL);
}

/* CUDA's own order is 1, 0. */
static void add_mixed_cards(void)
{
	machine_describe("gpu name=Slow; gpu name=Fast speed=9");
	machine_add_nvidia(0, "Slow");
	machine_add_nvidia(1, "Fast");
}

static void add_mig_cards(void)
{
	machine_with_drivers("gpu; gpu mig=3 memory=30G");
	add_cards(2);
	machine_write("/proc/driver/nvidia/capabilities/gpu1/mig/gi1/access", "");
}

static int start_cuda(void *library)
{
	return ((int (*)(unsigned int))dlsym(library, "cuInit"))(0);
}

static void without_libraries(void)
{
	machine_without(CUDA_LIBRARY);
	machine_without(NVML_LIBRARY);
}

static void test_procfs_is_enough_for_identical_cards(void)
{
	machine_with_drivers("gpu; gpu; gpu");
	add_cards(3);
	set_mask("2,1");
	assert_ids(choose("1,0"), GPU_ID(1) "," GPU_ID(2));
	assert_contains(exported(false), "CUDA_VISIBLE_DEVICES=1,2 ");
	assert_string_equal(inventory.devices[2].pci, "0000:03:00.0");
	assert_string_equal(inventory.devices[2].name, "NVIDIA Double");
	assert_int_equal(machine_calls("cuInit") + machine_calls("nvml"), 0);
}

static void test_uuids_in_any_case_and_length(void)
{
	add_cards(2);
	assert_ids(choose("gpu-AAAA0001-1111-2222-3333-444455556666"), GPU_ID(1));
	assert_ids(choose("GPU-aaaa0001,AAAA0000-1111"), GPU_ID(1) "," GPU_ID(0));
	assert_refused(choose("GPU-aaaa"), EINVAL, "several");
	assert_refused(choose(GPU_ID(1) "6"), ENODEV, "no device");
	assert_refused(choose("0,GPU-aaaa0000"), EINVAL, "twice");
}

static void test_order_is_by_address_not_minor(void)
{
	add_cards(2);
	require(!rename(scratch_path("root/proc/driver/nvidia/gpus/0000:01:00.0"),
			scratch_path("root/proc/driver/nvidia/gpus/10000:01:00.0")));
	require(!rename(scratch_path("root/proc/driver/nvidia/gpus/0000:02:00.0"),
			scratch_path("root/proc/driver/nvidia/gpus/ffff:02:00.0")));
	assert_ids(choose(NULL), GPU_ID(1) "," GPU_ID(0));
}

static void test_container_numbers_only_its_own_cards(void)
{
	add_cards(4);
	machine_remove("/dev/nvidia1");
	machine_remove("/dev/nvidia2");
	machine_write(FIRST_CARD, "Device Minor: 0\nGPU Excluded:\t Yes\n");
	assert_ids(choose("0"), GPU_ID(3));
	assert_contains(exported(false), "CUDA_VISIBLE_DEVICES=0 ");
	assert_int_equal(inventory.devices[0].minor, 3);
	without_libraries();
	machine_remove("/dev/nvidia3");
	assert_ids(choose("0"), "index-0");
}

static void test_forbidden_card_is_no_placeholder(void)
{
	add_cards(1);
	require(!chmod(scratch_path("root/dev/nvidia0"), 0));
	if (!geteuid())
		become_user(60001);
	assert_refused(choose("0"), ENODEV, "may not open");
}

static void test_nodes_that_the_driver_has_yet_to_make(void)
{
	machine_with_drivers("gpu; gpu");
	add_cards(2);
	machine_remove("/dev/nvidia0");
	machine_write("/usr/bin/nvidia-modprobe", "");
	assert_ids(choose("0"), GPU_ID(0));
}

static void test_uuid_that_the_kernel_has_yet_to_learn(void)
{
	static const char *const texts[] = {
		"GPU UUID: \t GPU-???????\?-???\?-???\?-???\?-????????????\nDevice Minor: \t 0\n",
		"Model: \t\t NVIDIA Double\nDevice Minor: \t 0\n",
		"GPU UUID: " GPU_ID(0) "f\nDevice Minor: 0\n",
		"",
	};

	machine_with_drivers("gpu");
	add_cards(1);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		machine_write(FIRST_CARD, texts[i]);
		machine_describe("gpu");
		assert_ids(choose("0"), GPU_ID(0));
		machine_describe("gpu; fail nvmlInit 18");
		assert_refused(choose("0"), EIO, "reboot");
		machine_describe("");
		assert_refused(choose("0"), EIO, "NVML finds none");
		machine_describe("stub");
		assert_refused(choose("0"), EIO, "cannot identify");
	}
}

static void test_signs_of_a_gpu_forbid_the_placeholder(void)
{
	machine_with_drivers("stub");
	assert_ids(choose("0"), "index-0");
	machine_describe("");
	assert_ids(choose("0"), "index-0");
	machine_describe("fail nvmlInit 28");
	assert_ids(choose("0"), "index-0");
	machine_describe("fail nvmlInit 18");
	assert_refused(choose("0"), EIO, "differ in version");
	machine_describe("stub");
	machine_write("/dev/nvidia3", "");
	assert_refused(choose("0"), EIO, "cannot identify");
	machine_remove("/dev/nvidia3");
	machine_write("/etc/nv_tegra_release", "");
	assert_refused(choose("0"), EIO, "cannot identify");
}

static void test_nvml_alone_as_under_wsl(void)
{
	machine_with_drivers("gpu memory=8G; gpu; fail nvmlDeviceGetMinor 3");
	assert_ids(choose("1"), GPU_ID(1));
	assert_int_equal(inventory.devices[0].memory, UINT64_C(8) << 30);
	assert_int_equal(inventory.devices[1].minor, -1);
	assert_string_equal(inventory.devices[1].pci, "0000:02:00.0");
	assert_int_equal(machine_calls("nvmlInit"), 1);
	assert_int_equal(machine_calls("cuInit"), 0);
}

static void test_nvml_out_of_pci_order(void)
{
	machine_with_drivers("gpu bus=9; gpu bus=3");
	assert_ids(choose("0"), GPU_ID(1));
	assert_contains(exported(false), "=" GPU_ID(1));
}

static void test_untagged_uuid_as_on_jetson(void)
{
	machine_with_drivers("gpu; untagged");
	machine_write("/etc/nv_tegra_release", "");
	assert_ids(choose("0"), GPU_ID(0));
	assert_contains(exported(false), "CUDA_VISIBLE_DEVICES=0 ");
}

static void test_cuda_alone_as_on_older_jetson(void)
{
	machine_with_drivers("gpu; gpu speed=1; fail nvmlInit 9");
	set_mask("0");
	assert_ids(choose(NULL), GPU_ID(1));
	assert_int_equal(inventory.count, 2);
	assert_contains(exported(false), "=" GPU_ID(1));
}

static void test_sick_and_forbidden_cards(void)
{
	machine_with_drivers("gpu error=4; gpu");
	assert_ids(choose("0"), GPU_ID(1));
	assert_contains(exported(false), "CUDA_VISIBLE_DEVICES=0 ");
	machine_describe("gpu error=15; gpu");
	assert_ids(choose("0"), GPU_ID(1));
	assert_contains(exported(false), "=" GPU_ID(1));
	assert_refused(choose(GPU_ID(0)), EIO, "fallen off the bus");
	machine_describe("gpu error=10; gpu");
	assert_ids(choose("0"), GPU_ID(1));
	assert_contains(exported(false), "=" GPU_ID(1));
	assert_refused(choose(GPU_ID(0)), ENODEV, "cannot identify one");
	machine_describe("gpu error=15");
	assert_ids(choose("0"), "unknown-0");
	assert_int_equal(inventory.devices[0].health, HEALTH_LOST);
	machine_describe("gpu error=17");
	assert_refused(choose("0"), ENODEV, "may not open");
}

static void test_memory_is_asked_for_only_when_needed(void)
{
	machine_with_drivers("gpu memory=80G");
	add_cards(1);
	assert_int_equal(find(NEED_MEMORY), 0);
	assert_int_equal(inventory.devices[0].memory, UINT64_C(80) << 30);
	machine_describe("gpu; fail nvml 18");
	assert_int_equal(find(NEED_MEMORY), 0);
	assert_string_equal(inventory.devices[0].id, GPU_ID(0));
	assert_int_equal(inventory.devices[0].memory, 0);
}

static void test_mixed_models_are_numbered_by_cuda(void)
{
	add_mixed_cards();
	machine_install(CUDA_LIBRARY);
	assert_int_equal(find(NEED_VISIBILITY), 0);
	assert_int_equal(machine_calls("cuInit"), 0);
	assert_ids(choose("0"), GPU_ID(1));
	assert_string_equal(exported(false), "CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID");
	set_mask("1");
	assert_ids(choose(NULL), GPU_ID(0));
	set_mask("7");
	assert_refused(choose(NULL), ENODEV, "no GPU is visible");
	set_mask("1,1");
	assert_refused(choose(NULL), ENODEV, "no GPU is visible");
}

static void test_mixed_models_without_cuda(void)
{
	without_libraries();
	add_mixed_cards();
	assert_refused(choose("0"), EIO, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
	set_mask(GPU_ID(1));
	assert_ids(choose("0"), GPU_ID(1));
	set_mask("0");
	setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
	assert_ids(choose("0"), GPU_ID(0));
}

static void test_running_cuda_has_latched_its_mask(void)
{
	machine_describe("gpu; gpu");
	add_cards(2);
	set_mask("1");
	assert_int_equal(start_cuda(machine_install(CUDA_LIBRARY)), 0);
	set_mask("0");
	assert_ids(choose(NULL), GPU_ID(1));
	assert_int_equal(machine_calls("cuInit"), 1);
}

static void test_card_that_only_cuda_knows(void)
{
	machine_describe("gpu; gpu");
	add_cards(1);
	set_mask("1");
	assert_int_equal(start_cuda(machine_install(CUDA_LIBRARY)), 0);
	assert_refused(choose("0"), EIO, GPU_ID(1));
	/* Jetson's one GPU may have a UUID for each library. */
	machine_write("/etc/nv_tegra_release", "");
	unsetenv("CUDA_VISIBLE_DEVICES");
	assert_ids(choose("0"), GPU_ID(0));
}

static void test_mps_exports_uuids(void)
{
	machine_with_drivers("gpu error=4; gpu");
	add_cards(2);
	machine_write("/tmp/nvidia-mps/control", "");
	assert_ids(choose(NULL), GPU_ID(1));
	assert_contains(exported(false), "=" GPU_ID(1));
	machine_remove("/tmp/nvidia-mps/control");
	setenv("CUDA_MPS_PIPE_DIRECTORY", "/somewhere", 1);
	assert_ids(choose("0"), GPU_ID(0));
	assert_contains(exported(false), "CUDA_VISIBLE_DEVICES=0 ");
	machine_write("/somewhere/control", "");
	assert_ids(choose(NULL), GPU_ID(1));
}

static void test_mig_instances_are_devices(void)
{
	add_mig_cards();
	assert_ids(choose(NULL), MIG_ID(1, 0) "," GPU_ID(0) "," MIG_ID(1, 1) "," MIG_ID(1, 2));
	assert_ids(choose("gpu-aaaa0001"), MIG_ID(1, 0) "," MIG_ID(1, 1) "," MIG_ID(1, 2));
	assert_int_equal(inventory.devices[1].memory, UINT64_C(10) << 30);
	assert_ids(choose(GPU_ID(0)), GPU_ID(0));
	assert_contains(exported(false), "=" GPU_ID(0));
	assert_refused(choose(GPU_ID(1) "," MIG_ID(1, 2)), EINVAL, "twice");
}

static void test_mig_masks(void)
{
	add_mig_cards();
	set_mask(MIG_ID(1, 2));
	assert_ids(choose("0"), MIG_ID(1, 2));
	assert_refused(choose(GPU_ID(1)), ENODEV, "hidden");
	set_mask("MIG-" GPU_ID(1) "/2/0");
	assert_ids(choose("0"), MIG_ID(1, 1));
	assert_int_equal(machine_calls("cuInit"), 0);
	set_mask(MIG_ID(1, 2) "," MIG_ID(1, 1));
	assert_ids(choose(NULL), MIG_ID(1, 2) "," MIG_ID(1, 1));
	set_mask(GPU_ID(1));
	assert_ids(choose(NULL), MIG_ID(1, 0));
	set_mask("1");
	assert_ids(choose(NULL), MIG_ID(1, 0));
}

static void test_old_mig_names(void)
{
	add_mig_cards();
	machine_describe("gpu; gpu mig=2; old_mig");
	set_mask("MIG-" GPU_ID(1) "/2/0");
	assert_ids(choose("0"), "MIG-" GPU_ID(1) ".2.0");
	assert_contains(exported(false), "=MIG-" GPU_ID(1) "/2/0 ");
}

static void test_mig_card_never_goes_by_its_own_name(void)
{
	machine_with_drivers("gpu mig=2");
	add_cards(1);
	/* A container that hides the kernel's word on instances. */
	machine_remove("/proc/driver/nvidia/capabilities/mig/config");
	machine_remove("/proc/driver/nvidia/capabilities/mig");
	assert_ids(choose("0"), MIG_ID(0, 0));
	machine_describe("gpu mig=2; fail nvmlInit 12");
	assert_ids(choose("0"), MIG_ID(0, 0));
	machine_describe("gpu mig=2; fail nvmlDeviceGetMigDeviceHandle 4");
	assert_refused(choose("0"), ENODEV, "MIG mode");
	machine_describe("gpu mig=2; fail nvmlDeviceGetMigMode 999");
	assert_refused(choose("0"), EIO, "cannot identify");
	machine_describe("stub");
	assert_ids(choose("0"), GPU_ID(0));
	machine_write("/proc/driver/nvidia/capabilities/gpu0/mig/gi1/access", "");
	assert_refused(choose("0"), EIO, "cannot identify");
}

static void test_hung_driver(void)
{
	struct search search = { machine_root(), NEED_ORDINALS, 0, -1 };

	machine_with_drivers("gpu; hang nvmlInit");
	search.deadline = gpulock_clock_deadline(50);
	assert_refused(gpulock_inventory_find(&search, &inventory), ETIMEDOUT,
		       "(NVML) did not answer");
	add_mixed_cards();
	machine_describe("gpu; gpu; hang cuInit");
	search.deadline = gpulock_clock_deadline(50);
	assert_refused(gpulock_inventory_find(&search, &inventory), ETIMEDOUT,
		       "(CUDA) did not answer");
	search.deadline = NEVER;
	search.cancel_fd = eventfd(1, 0);
	assert_refused(gpulock_inventory_find(&search, &inventory), ECANCELED, "cancelled");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_procfs_is_enough_for_identical_cards),
		machine_test(test_uuids_in_any_case_and_length),
		machine_test(test_order_is_by_address_not_minor),
		machine_test(test_container_numbers_only_its_own_cards),
		machine_test(test_forbidden_card_is_no_placeholder),
		machine_test(test_nodes_that_the_driver_has_yet_to_make),
		machine_test(test_uuid_that_the_kernel_has_yet_to_learn),
		machine_test(test_signs_of_a_gpu_forbid_the_placeholder),
		machine_test(test_nvml_alone_as_under_wsl),
		machine_test(test_nvml_out_of_pci_order),
		machine_test(test_untagged_uuid_as_on_jetson),
		machine_test(test_cuda_alone_as_on_older_jetson),
		machine_test(test_sick_and_forbidden_cards),
		machine_test(test_memory_is_asked_for_only_when_needed),
		machine_test(test_mixed_models_are_numbered_by_cuda),
		machine_test(test_mixed_models_without_cuda),
		machine_test(test_running_cuda_has_latched_its_mask),
		machine_test(test_card_that_only_cuda_knows),
		machine_test(test_mps_exports_uuids),
		machine_test(test_mig_instances_are_devices),
		machine_test(test_mig_masks),
		machine_test(test_old_mig_names),
		machine_test(test_mig_card_never_goes_by_its_own_name),
		machine_test(test_hung_driver),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
