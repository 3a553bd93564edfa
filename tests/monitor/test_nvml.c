// SPDX-License-Identifier: MIT
/* Telemetry from each generation of NVML. */
#include "monitor/scene.h"

#include <dlfcn.h>

#include "monitor/traffic.h"

#define MACHINE                                                     \
	"gpu; process pid=11 memory=1G; process pid=12 memory=2G; " \
	"process pid=13 memory=3G graphics=1; process pid=14 memory=4G mps=1"

static struct inventory one_card = { .kind = DEVICE_NVIDIA,
				     .count = 1,
				     .devices = { { .id = GPU_ID(0) } } };
static struct telemetry telemetry = { .root = "",
				      .inventory = &one_card,
				      .selection = &(struct selection){ .count = 1 } };

static void assert_sees_all(void)
{
	struct buffer buffer = { 0 };
	const struct reading *reading;

	require(!gpulock_telemetry_read(&telemetry, &buffer));
	reading = (const struct reading *)buffer.data;
	assert_int_equal(reading->meters[0].memory_total, 24 * GIB);
	require(reading->count == 4);
	for (int i = 0; i < 4; i++) {
		assert_int_equal(reading->uses[i].pid, 11 + i);
		assert_int_equal(reading->uses[i].memory, (1 + i) * GIB);
	}
	free(buffer.data);
}

static void older_functions_stand_in_for_missing_ones(void)
{
	struct nvml *nvml = &telemetry.nvml;

	machine_with_drivers(MACHINE);
	assert_sees_all();
	nvml->compute_v3 = nvml->graphics_v3 = nvml->mps_v3 = NULL;
	assert_sees_all();
	nvml->compute_v2 = nvml->graphics_v2 = nvml->mps_v2 = NULL;
	nvml->memory_v2 = NULL;
	assert_sees_all();
}

static void missing_functions_cost_only_their_facts(void)
{
	struct nvml *nvml = &telemetry.nvml;
	struct buffer buffer = { 0 };

	machine_with_drivers("gpu mode=2 recovery=1 nvlink=1 used=1G own_node=1");
	telemetry.count_traffic = gpulock_traffic_count;
	require(!gpulock_telemetry_read(&telemetry, &buffer));
	nvml->compute_mode = NULL;
	nvml->fields = NULL;
	nvml->peer_status = NULL;
	nvml->own_numa_node = NULL;
	for (enum telemetry_step step = STEP_HEALTH; step <= STEP_TRAFFIC; step *= 2)
		gpulock_telemetry_refine(&telemetry, step, &buffer);
	assert_int_equal(one_card.devices[0].health, HEALTHY);
	assert_int_equal(telemetry.meters[0].traffic.sent.total, UNKNOWN);
	assert_int_equal(telemetry.meters[0].memory_used, GIB);
	free(buffer.data);
}

static void early_r535_writes_wider_records(void)
{
	machine_describe(MACHINE);
	require(dlopen(build_path("tests/doubles/r535/" NVML_LIBRARY), RTLD_NOW));
	assert_sees_all();
}

static void jetson_knows_its_gpu_without_the_tag(void)
{
	machine_with_drivers(MACHINE "; untagged");
	assert_sees_all();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(older_functions_stand_in_for_missing_ones),
		machine_test(missing_functions_cost_only_their_facts),
		machine_test(early_r535_writes_wider_records),
		machine_test(jetson_knows_its_gpu_without_the_tag),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
