// SPDX-License-Identifier: MIT
/* The probe, in C and as a command. */
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/expect.h"
#include "device/nvidia/cuda.h"
#include "support/command.h"

static struct command command;

#define assert_probes(count, error, expected, words)                        \
	do {                                                                \
		enum gpulock_state state;                                   \
                                                                            \
		assert_refused(gpulock_probe(count, &state), error, words); \
		assert_int_equal(state, expected);                          \
	} while (0)

/* Only a real AMD GPU could show through the doubles. */
static void with_cuda(const char *description)
{
	if (!access("/dev/kfd", F_OK))
		machine_enter();
	machine_with_drivers(description);
}

static int start_cuda(void)
{
	return ((int (*)(unsigned int))dlsym(dlopen(CUDA_LIBRARY, RTLD_NOW), "cuInit"))(0);
}

static void test_usable(void)
{
	with_cuda("gpu; gpu");
	assert_probes(2, 0, GPULOCK_USABLE, "2 NVIDIA GPUs");
	assert_int_equal(gpulock_probe(GPULOCK_ALL, NULL), 0);
	assert_probes(3, ENODEV, GPULOCK_NO_DEVICE, "needs 3");
	assert_refused(gpulock_probe(0, NULL), EINVAL, "1 or more");
	set_mask("");
	assert_probes(1, ENODEV, GPULOCK_NO_DEVICE, "CUDA_VISIBLE_DEVICES is ''");
}

static void test_no_driver(void)
{
	machine_without(CUDA_LIBRARY);
	machine_enter();
	assert_probes(1, ENODEV, GPULOCK_NO_DRIVER, "no NVIDIA driver");
	require(!strstr(gpulock_message(), "kernel"));
}

static void test_card_without_its_library(void)
{
	static const char words[] = "the kernel shows an NVIDIA GPU, but libcuda.so.1 is missing";

	machine_without(CUDA_LIBRARY);
	machine_add_nvidia(0, NULL);
	machine_enter();
	assert_runs(&command, GPULOCK("run", "--skip-no-gpu", "false"), 125);
	assert_contains(command.err.text, words);
	/* A container that was given no GPU still sees the host's in /proc. */
	machine_remove("/dev/nvidia0");
	assert_probes(1, ENODEV, GPULOCK_NO_DRIVER, words);
}

static void test_node_without_its_library(void)
{
	machine_without(CUDA_LIBRARY);
	machine_write("/dev/nvidia3", "");
	machine_enter();
	assert_probes(1, EIO, GPULOCK_BROKEN_HOST, "cannot identify");
}

static void test_stubs_old_and_new(void)
{
	with_cuda("stub");
	assert_probes(1, ENODEV, GPULOCK_STUB, "/lib/libcuda.so.1");
	machine_describe("fail cu -1");
	assert_probes(1, ENODEV, GPULOCK_STUB, "stub");
	require(gpulock_is_stub(34) == 1 && gpulock_is_stub(-1) == 1);
	require(!gpulock_is_stub(0) && !gpulock_is_stub(35) && !gpulock_is_stub(100));
}

static void test_broken_host_never_skips(void)
{
	static const char *const codes[] = { "3",   "4",   "36",  "46",	 "101", "102",
					     "304", "802", "803", "804", "805", "999" };
	char text[64];

	with_cuda("");
	for (size_t i = 0; i < COUNT_OF(codes); i++) {
		snprintf(text, sizeof(text), "gpu; fail cuInit %s", codes[i]);
		machine_describe(text);
		assert_probes(1, EIO, GPULOCK_BROKEN_HOST, codes[i]);
	}
	machine_describe("gpu; fail cuDeviceGetUuid 999");
	assert_probes(1, EIO, GPULOCK_BROKEN_HOST, "999");
}

static void enter_with_two_cards(void)
{
	machine_with_drivers("gpu; gpu");
	machine_add_nvidia(0, NULL);
	machine_add_nvidia(1, NULL);
	machine_enter();
}

static void test_sick_card_never_skips(void)
{
	static const char *const cases[][2] = {
		{ "gpu error=999; gpu", "does not answer" },
		{ "gpu error=15; gpu", "off the bus" },
		{ "gpu recovery=7; gpu", "needs a reset" },
		{ "gpu mode=2; gpu", "prohibited" },
		{ "gpu mig=0; gpu", "MIG mode" },
	};

	enter_with_two_cards();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		machine_describe(cases[i][0]);
		unsetenv("CUDA_VISIBLE_DEVICES");
		assert_probes(1, 0, GPULOCK_USABLE, "1 NVIDIA GPU");
		assert_probes(2, EIO, GPULOCK_BROKEN_HOST, cases[i][1]);
		set_mask(GPU_ID(0));
		assert_runs(&command, GPULOCK("run", "--skip-no-gpu", "true"), 125);
		assert_contains(command.err.text, cases[i][1]);
		set_mask(GPU_ID(1));
		assert_probes(2, ENODEV, GPULOCK_NO_DEVICE, "needs 2");
		set_mask("-1");
		assert_probes(1, ENODEV, GPULOCK_NO_DEVICE, "no GPU");
	}
	unsetenv("CUDA_VISIBLE_DEVICES");
	machine_describe("gpu; gpu; fail cuInit 100");
	assert_probes(1, EIO, GPULOCK_BROKEN_HOST, "CUDA cannot use");
	machine_describe("stub");
	assert_probes(1, ENODEV, GPULOCK_STUB, "stub");
	machine_describe("gpu error=999; gpu");
	assert_int_equal(start_cuda(), 0);
	assert_probes(2, EIO, GPULOCK_BROKEN_HOST, "does not answer");
}

static void test_sick_card_that_only_nvml_shows(void)
{
	with_cuda("gpu error=999");
	assert_probes(1, EIO, GPULOCK_BROKEN_HOST, "does not answer");
	machine_describe("gpu mig=3");
	assert_probes(2, ENODEV, GPULOCK_NO_DEVICE, "needs 2");
}

/* As when a container loses its device cgroup. */
static void test_node_that_refuses_to_open(void)
{
	enter_with_two_cards();
	machine_describe("gpu error=4; gpu");
	require(!chmod("/dev/nvidia0", 0) && !chmod("/dev/nvidia1", 0666));
	if (!geteuid())
		become_user(60001);
	assert_probes(1, 0, GPULOCK_USABLE, "1 NVIDIA GPU");
	assert_probes(2, EIO, GPULOCK_BROKEN_HOST, "may not open");
	assert_runs(&command, GPULOCK("run", "--skip-no-gpu", "-g2", "true"), 125);
	assert_contains(command.err.text, "may not open");
	/* As Slurm confines a job to the card that it asked for. */
	set_mask("0");
	assert_runs(&command, GPULOCK("run", "--skip-no-gpu", "-g2", "true"), 77);
	assert_contains(command.err.text, "2 GPUs were asked for");
}

static void test_sick_amd_card(void)
{
	machine_with_drivers("");
	machine_add_amd(0, 7);
	machine_plug(0, 1, -1);
	machine_unplug(0);
	machine_enter();
	assert_probes(1, EIO, GPULOCK_BROKEN_HOST, "off the bus");
	require(!chmod("/dev/kfd", 0));
	if (!geteuid())
		become_user(60001);
	assert_probes(1, EIO, GPULOCK_BROKEN_HOST, "render or video group");
	setenv("HIP_VISIBLE_DEVICES", "", 1);
	assert_probes(1, ENODEV, GPULOCK_NO_DEVICE, "no GPU can be used");
}

static void test_require_gpu_fails_a_skip(void)
{
	setenv("GPULOCK_REQUIRE_GPU", "1", 1);
	with_cuda("stub");
	assert_probes(1, ENXIO, GPULOCK_STUB, "GPULOCK_REQUIRE_GPU");
	machine_describe("gpu");
	assert_probes(1, 0, GPULOCK_USABLE, "1 NVIDIA GPU");
	assert_probes(2, ENXIO, GPULOCK_NO_DEVICE, "GPULOCK_REQUIRE_GPU");
}

static void test_declared_devices_are_usable(void)
{
	with_cuda("stub");
	setenv("GPULOCK_DEVICES", "a,b", 1);
	assert_probes(2, 0, GPULOCK_USABLE, "2 declared devices");
	set_mask("1");
	assert_probes(2, ENODEV, GPULOCK_NO_DEVICE, "needs 2");
	setenv("GPULOCK_DEVICES", "a,a", 1);
	assert_probes(1, EINVAL, GPULOCK_BROKEN_HOST, "GPULOCK_DEVICES");
	assert_int_equal(machine_calls(""), 0);
}

static void test_amd(void)
{
	machine_with_drivers("");
	machine_add_amd(0, 7);
	machine_enter();
	assert_probes(1, 0, GPULOCK_USABLE, "1 AMD GPU");
	setenv("ROCR_VISIBLE_DEVICES", "", 1);
	assert_probes(1, ENODEV, GPULOCK_NO_DEVICE, "ROCR_VISIBLE_DEVICES");
	machine_describe("stub");
	assert_probes(1, ENODEV, GPULOCK_STUB, "stub");
}

static void test_caller_with_cuda_running(void)
{
	pid_t pid;

	with_cuda("gpu; gpu");
	assert_int_equal(start_cuda(), 0);
	set_mask("");
	assert_probes(2, 0, GPULOCK_USABLE, "2 NVIDIA GPUs");
	assert_int_equal(machine_calls("cuInit"), 1);
	pid = sandbox_fork();
	if (!pid) {
		assert_probes(1, EIO, GPULOCK_BROKEN_HOST, "forked after cuInit");
		_exit(0);
	}
	assert_int_equal(sandbox_wait(pid), 0);
}

static void test_command(void)
{
	with_cuda("gpu");
	assert_runs(&command, GPULOCK("probe"), 0);
	assert_string_equal(command.out.text, "usable: this process can use 1 NVIDIA GPU\n");
	assert_runs(&command, GPULOCK("probe", "--json", "-g", " 2"), 77);
	assert_string_equal(
		command.out.text,
		"{\"version\": 1, \"state\": \"no_device\", \"message\": \"this process "
		"can use 1 NVIDIA GPU, but needs 2\"}\n");
	machine_describe("gpu; fail cuInit 803");
	assert_runs(&command, GPULOCK("probe", "--gpus=ALL"), 125);
	assert_contains(command.out.text, "broken host: ");
	assert_runs(&command, GPULOCK("probe", "--help"), 0);
	assert_contains(command.out.text, "Exit status");
}

static void test_command_refuses_bad_input(void)
{
	static const char *const bad[] = { "-g0", "-g-1", "-gx", "-g", "--nope", "extra" };

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		assert_runs(&command, GPULOCK("probe", bad[i]), 125);
		assert_string_equal(command.out.text, "");
		assert_contains(command.err.text, "gpulock: ");
	}
	setenv("GPULOCK_REQUIRE_GPU", "maybe", 1);
	assert_runs(&command, GPULOCK("probe"), 125);
	assert_contains(command.err.text, "'maybe'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_usable),
		machine_test(test_no_driver),
		machine_test(test_card_without_its_library),
		machine_test(test_node_without_its_library),
		machine_test(test_stubs_old_and_new),
		machine_test(test_broken_host_never_skips),
		machine_test(test_sick_card_never_skips),
		machine_test(test_sick_card_that_only_nvml_shows),
		machine_test(test_node_that_refuses_to_open),
		machine_test(test_sick_amd_card),
		machine_test(test_require_gpu_fails_a_skip),
		machine_test(test_declared_devices_are_usable),
		machine_test(test_amd),
		machine_test(test_caller_with_cuda_running),
		machine_test(test_command),
		machine_test(test_command_refuses_bad_input),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
