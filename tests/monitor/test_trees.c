// SPDX-License-Identifier: MIT
/* The scan and AMD's telemetry, on made-up /proc and /sys trees. */
#include "support/sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "monitor/scan.h"
#include "monitor/telemetry.h"

#define MIB (INT64_C(1) << 20)
#define CLIENT(pci, id) "drm-driver: amdgpu\ndrm-pdev: 0000:" pci ":00.0\ndrm-client-id: " #id "\n"

static const struct inventory amd = {
	.kind = DEVICE_AMD,
	.count = 2,
	.devices = { { .pci = "0000:03:00.0", .minor = 128, .kfd_id = 111 },
		     { .pci = "0000:04:00.0", .minor = 129, .kfd_id = 222 } },
};
static const struct inventory nvidia = {
	.kind = DEVICE_NVIDIA,
	.count = 3,
	.devices = { { .minor = 6 }, { .minor = 2 }, { .minor = 2 } },
};
static const struct inventory declared = { .kind = DEVICE_DECLARED };

static struct scanner scanner;
static struct buffer buffer;
static const struct reading *reading;

static void add_fd(pid_t pid, int fd, const char *target, const char *fdinfo)
{
	write_file(scratch_path("proc/%d/fdinfo/%d", pid, fd), fdinfo);
	write_file(scratch_path("proc/%d/fd/junk", pid), "");
	require(!symlink(target, scratch_path("proc/%d/fd/%d", pid, fd)));
}

static void scan(const struct inventory *inventory)
{
	scanner.proc = scratch_path("proc");
	scanner.inventory = inventory;
	buffer.length = 0;
	require(!gpulock_scan(&scanner, &buffer));
	reading = (const struct reading *)buffer.data;
}

static int teardown(void **state)
{
	free(scanner.samples);
	scanner = (struct scanner){ 0 };
	free(buffer.data);
	buffer = (struct buffer){ 0 };
	return sandbox_teardown(state);
}

static void check_use(size_t index, pid_t pid, size_t device, int64_t memory)
{
	require(index < reading->count);
	assert_int_equal(reading->uses[index].pid, pid);
	assert_int_equal(reading->uses[index].device, device);
	assert_int_equal(reading->uses[index].memory, memory);
}

static void only_gpu_nodes_count(void **state)
{
	static const char *const nodes[] = {
		"/dev/nvidia0",	     "/dev/nvidia247", "/dev/dri/card1", "/dev/dri/renderD128",
		"/dev/accel/accel0", "/dev/kfd",       "/dev/dxg",	 "/dev/nvidia3 (deleted)",
	};
	static const char *const others[] = {
		"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia255",
		"/dev/nvidia0x",  "/dev/kfd0",	     "/dev/dri/card",
		"/dev/null",	  "socket:[7]",	     "/home/dev/nvidia0",
	};
	char path[NODE_PATH_SIZE];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(nodes); i++)
		add_fd(100 + (pid_t)i, 3, nodes[i], "");
	for (size_t i = 0; i < COUNT_OF(others); i++)
		add_fd(200, (int)i, others[i], "");
	scan(&declared);
	require(reading->count == COUNT_OF(nodes));
	for (size_t i = 0; i < COUNT_OF(nodes); i++) {
		check_use(i, 100 + (pid_t)i, NO_DEVICE, UNKNOWN);
		gpulock_node_path(reading->uses[i].node, path);
		assert_contains(nodes[i], path);
	}
}

static void a_node_is_found_by_its_minor_and_says_nothing_of_use(void **state)
{
	(void)state;
	add_fd(10, 3, "/dev/nvidia6", "");
	add_fd(10, 4, "/dev/nvidia6", "");
	add_fd(11, 3, "/dev/nvidia2", "");
	add_fd(12, 3, "/dev/nvidia0", "");
	add_fd(12, 4, "/dev/dri/renderD191", CLIENT("ee", 1));
	scan(&nvidia);
	assert_int_equal(reading->count, 3);
	check_use(0, 10, 0, UNKNOWN);
	check_use(1, 11, 1, UNKNOWN);
	check_use(2, 11, 2, UNKNOWN);
	assert_int_equal(reading->uses[0].active, UNKNOWN);
}

static void each_client_is_counted_once(void **state)
{
	(void)state;
	add_fd(10, 3, "/dev/dri/renderD128", CLIENT("03", 1) "drm-memory-vram: 1 MiB\n");
	add_fd(10, 4, "/dev/dri/renderD128", CLIENT("03", 1) "drm-memory-vram: 1 MiB\n");
	add_fd(10, 5, "/dev/dri/renderD129", CLIENT("04", 1) "drm-memory-vram: 2 MiB\n");
	add_fd(10, 6, "/dev/dri/card0", CLIENT("03", 2) "drm-memory-vram: 4 MiB\n");
	add_fd(11, 3, "/dev/dri/renderD128", CLIENT("03", 1) "drm-memory-vram: 1 MiB\n");
	add_fd(12, 3, "/dev/dri/renderD128", CLIENT("03", 3) "drm-memory-vram: 0 KiB\n");
	scan(&amd);
	assert_int_equal(reading->count, 4);
	check_use(0, 10, 0, 5 * MIB);
	check_use(1, 10, 1, 2 * MIB);
	check_use(2, 11, 0, UNKNOWN);
	check_use(3, 12, 0, 0);
	assert_int_equal(reading->uses[0].active, 1);
	assert_int_equal(reading->uses[3].active, 0);
}

static void load_comes_with_the_second_pass(void **state)
{
	(void)state;
	add_fd(10, 3, "/dev/dri/renderD128",
	       CLIENT("03", 9) "drm-cycles-a: 0\ndrm-total-cycles-a: 1");
	add_fd(11, 3, "/dev/dri/renderD128", CLIENT("03", 1) "drm-engine-gfx: 5 ns");
	scan(&amd);
	assert_int_equal(reading->uses[0].load, UNKNOWN);
	write_file(scratch_path("proc/10/fdinfo/3"),
		   CLIENT("03", 9) "drm-cycles-a: 60\ndrm-total-cycles-a: 101");
	scan(&amd);
	assert_int_equal(reading->uses[0].load, 60);
	assert_int_equal(reading->uses[1].load, 0);
}

static void systemd_is_not_charged_for_its_copy(void **state)
{
	(void)state;
	for (pid_t pid = 1; pid <= 3; pid++)
		add_fd(pid, 3, "/dev/dri/card0", CLIENT("03", 1) "drm-memory-vram: 1 MiB\n");
	write_file(scratch_path("proc/1/comm"), "systemd\n");
	write_file(scratch_path("proc/2/comm"), "systemd-logind\n");
	write_file(scratch_path("proc/3/comm"), "sway\n");
	scan(&amd);
	assert_int_equal(reading->count, 1);
	check_use(0, 3, 0, MIB);
}

static void a_job_may_be_pid_1_of_a_container(void **state)
{
	(void)state;
	add_fd(1, 3, "/dev/nvidia6", "");
	write_file(scratch_path("proc/1/comm"), "python\n");
	write_file(scratch_path("proc/2/comm"), "vanishing\n");
	scan(&nvidia);
	assert_int_equal(reading->count, 1);
	assert_true(reading->partial);
}

static void a_missing_proc_is_an_error(void **state)
{
	(void)state;
	scanner.proc = scratch_path("proc");
	assert_int_equal(gpulock_scan(&scanner, &buffer), -ENOENT);
}

static void measure_amd(void)
{
	struct inventory inventory = amd;
	struct telemetry telemetry = { .root = scratch_path("."),
				       .inventory = &inventory,
				       .selection = &(struct selection){ 2, { 0, 1 } } };

	buffer.length = 0;
	require(!gpulock_telemetry_read(&telemetry, &buffer));
	reading = (const struct reading *)buffer.data;
}

static void amd_meters_are_unknown_unless_well_formed(void **state)
{
	(void)state;
	write_file(scratch_path("sys/class/drm/renderD128/device/mem_info_vram_total"), "4096\n");
	write_file(scratch_path("sys/class/drm/renderD128/device/mem_info_vram_used"), "0\n");
	write_file(scratch_path("sys/class/drm/renderD128/device/gpu_busy_percent"), "42\n");
	write_file(scratch_path("sys/class/drm/renderD129/device/mem_info_vram_total"), "");
	write_file(scratch_path("sys/class/drm/renderD129/device/mem_info_vram_used"), "1x\n");
	write_file(scratch_path("sys/class/drm/renderD129/device/gpu_busy_percent"), "101\n");
	measure_amd();
	assert_int_equal(reading->meters[0].memory_total, 4096);
	assert_int_equal(reading->meters[0].memory_used, 0);
	assert_int_equal(reading->meters[0].load, 42);
	assert_int_equal(reading->meters[1].memory_total, UNKNOWN);
	assert_int_equal(reading->meters[1].memory_used, UNKNOWN);
	assert_int_equal(reading->meters[1].load, UNKNOWN);
	assert_false(reading->meters[0].listed);
}

static void kfd_shows_use_by_memory_or_a_queue(void **state)
{
	(void)state;
	write_file(scratch_path("sys/class/kfd/kfd/proc/10/vram_111"), "0\n");
	write_file(scratch_path("sys/class/kfd/kfd/proc/10/vram_222"), "1048576\n");
	write_file(scratch_path("sys/class/kfd/kfd/proc/11/vram_111"), "0\n");
	write_file(scratch_path("sys/class/kfd/kfd/proc/11/vram_222"), "0\n");
	write_file(scratch_path("sys/class/kfd/kfd/proc/11/queues/0/gpuid"), "111");
	measure_amd();
	assert_true(reading->meters[0].listed);
	assert_int_equal(reading->count, 2);
	check_use(0, 10, 1, MIB);
	check_use(1, 11, 0, 0);
}

#define tree_test(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(only_gpu_nodes_count),
		tree_test(a_node_is_found_by_its_minor_and_says_nothing_of_use),
		tree_test(each_client_is_counted_once),
		tree_test(load_comes_with_the_second_pass),
		tree_test(systemd_is_not_charged_for_its_copy),
		tree_test(a_job_may_be_pid_1_of_a_container),
		tree_test(a_missing_proc_is_an_error),
		tree_test(amd_meters_are_unknown_unless_well_formed),
		tree_test(kfd_shows_use_by_memory_or_a_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
