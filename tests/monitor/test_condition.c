// SPDX-License-Identifier: MIT
/* Health, links and traffic, as a look for outsiders and a snapshot learn them. */
#include "monitor/scene.h"

#include <poll.h>
#include <stdio.h>

#include "device/nvidia/nvidia.h"
#include "monitor/traffic.h"
#include "top/sampler.h"

static struct inventory inventory;
static struct outsiders found[MAX_DEVICES];
static int news;
static struct snapshot *snapshot;

static void look(const char *list, unsigned int needs)
{
	struct selection selection;
	struct inquiry inquiry = { .inventory = &inventory,
				   .selection = &selection,
				   .idle_memory = DEFAULT_IDLE_MEMORY,
				   .deadline = NEVER,
				   .cancel_fd = -1 };

	require(!gpulock_inventory_select(&inventory, list, needs, NEVER, &selection));
	require(!scene_look(&inquiry, found));
}

static void take(void)
{
	struct pollfd ready = { .fd = news, .events = POLLIN };

	gpulock_snapshot_free(snapshot);
	require(poll(&ready, 1, PATIENCE_MS) == 1);
	require(!sampler_take(&snapshot) && snapshot);
}

#define take_until(condition) await((take(), snapshot->device_count && (condition)))

static void one_look_tells_health_modes_and_links(void)
{
	scene_enter();
	scene_describe("gpu mode=3 nvlink=1; gpu recovery=1 nvlink=1");
	look(NULL, NEED_LINKS);
	assert_true(inventory.devices[0].exclusive);
	assert_int_equal(inventory.devices[0].links[1], LINK_DIRECT);
	assert_int_equal(inventory.devices[0].memory, 24 * GIB);
	assert_int_equal(inventory.devices[1].health, HEALTH_NEEDS_RESET);
	assert_int_equal(machine_calls("nvmlInit"), 1);
	look(NULL, 0);
	assert_int_equal(machine_calls("nvmlDeviceGetP2P"), 1);
}

static void a_lost_card_does_not_hide_an_outsider_on_another(void)
{
	scene_enter();
	scene_describe("gpu error=15; gpu used=20G; process gpu=1 pid=1 memory=20G");
	look("1", 0);
	assert_true(found[0].busy);
	assert_int_equal(inventory.devices[0].health, HEALTH_LOST);
	assert_int_equal(inventory.devices[1].health, HEALTHY);
}

static void nor_on_a_mig_instance(void)
{
	machine_with_drivers("gpu error=15; gpu mig=2; process gpu=1 instance=1 pid=1 memory=8G");
	machine_enter();
	look(MIG_ID(1, 0) "," MIG_ID(1, 1), 0);
	assert_false(found[0].busy);
	assert_true(found[1].busy);
}

static void a_stuck_step_leaves_the_answer_before_it(void)
{
	const struct snapshot *seen;

	scene_enter();
	scene_describe("gpu used=20G mode=3; gpu; process pid=1 memory=20G; hang nvmlDeviceGetP2P");
	look(NULL, NEED_LINKS);
	assert_true(found[0].busy);
	assert_true(inventory.devices[0].exclusive);
	scene_describe("gpu used=20G; gpu; hang nvmlDeviceGetComputeMode");
	seen = scene_snapshot();
	assert_int_equal(seen->sources[SOURCE_TELEMETRY].error, 0);
	assert_int_equal(seen->resources[0].meter.memory_used, 20 * GIB);
}

static void the_sampler_goes_on_without_a_stuck_step(void)
{
	scene_enter();
	scene_describe("gpu nvlink=1; gpu nvlink=1; hang nvmlDeviceGetP2P");
	news = sampler_start(10 * MILLISECOND);
	require(news >= 0);
	take_until(snapshot->resources[0].meter.traffic.sent.total == 0);
	assert_int_equal(machine_calls("nvmlDeviceGetP2P"), 1);
}

static void the_sampler_follows_health_both_ways(void)
{
	const struct device *card;

	scene_enter();
	news = sampler_start(10 * MILLISECOND);
	require(news >= 0);
	take_until(snapshot->resources[0].meter.load == 0);
	scene_describe("gpu error=15; gpu mode=2");
	take_until(snapshot->resources[0].device->health == HEALTH_LOST &&
		   snapshot->resources[1].device->health == HEALTH_PROHIBITED);
	card = snapshot->resources[1].device;
	assert_int_equal(card->ordinal, 1);
	scene_describe("gpu recovery=1; gpu");
	take_until(snapshot->resources[0].device->health == HEALTH_NEEDS_RESET &&
		   !snapshot->resources[1].device->health);
	scene_describe("gpu; gpu");
	take_until(!snapshot->resources[0].device->health);
}

static void a_snapshot_has_links_and_their_traffic(void)
{
	const struct resource *cards;

	machine_plug(0, 1, 3);
	scene_enter();
	scene_describe(
		"gpu nvlink=1 sent=3G received=1G; gpu nvlink=1 nvlink5=1 sent=2G received=5G");
	cards = scene_snapshot()->resources;
	assert_int_equal(cards[0].device->numa_node, 3);
	assert_int_equal(cards[0].device->links[1], LINK_DIRECT);
	assert_int_equal(cards[0].meter.traffic.sent.total, 3 * GIB);
	assert_int_equal(cards[0].meter.traffic.received.total, GIB);
	assert_int_equal(cards[0].meter.traffic.sent.rate, 0);
	assert_int_equal(cards[1].meter.traffic.sent.total, 2 * GIB);
	assert_int_equal(cards[1].meter.traffic.received.total, 5 * GIB);
	assert_int_equal(machine_calls("nvmlInit"), 1);
	scene_describe("gpu memory=?; gpu nvlink=1 curt=1");
	cards = scene_snapshot()->resources;
	assert_int_equal(cards[0].meter.memory_total, gpulock_nvidia_unified_memory());
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(cards[i].meter.traffic.sent.total, UNKNOWN);
		assert_int_equal(cards[i].meter.traffic.sent.rate, UNKNOWN);
	}
}

static void rates_survive_a_wrap_a_reset_and_a_gap(void)
{
	static const struct {
		bool known;
		uint64_t count;
		int64_t rate;
	} steps[] = {
		{ true, UINT64_MAX - 99, UNKNOWN },
		{ true, 100, 400 },
		{ true, 1100, 2000 },
		{ true, 1100, 0 },
		{ true, 7, UNKNOWN },
		{ true, 17, 20 },
		{ false, 0, UNKNOWN },
		{ true, 5000, UNKNOWN },
		{ true, UINT32_MAX, 2 * (INT64_C(0xffffffff) - 5000) },
		{ true, 3, UNKNOWN },
		{ true, UINT64_MAX / 4, UNKNOWN },
	};
	struct counter counter = { .total = UNKNOWN };

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		gpulock_counter_update(&counter, steps[i].known, steps[i].count, 4,
				       (int64_t)i * 2 * SECOND);
		assert_int_equal(counter.rate, steps[i].rate);
		assert_int_equal(counter.total == UNKNOWN, !steps[i].known);
	}
}

/* The start of the kernel's gpu_metrics_v1_5, member by member. */
struct metrics {
	uint16_t size;
	uint8_t format, revision;
	uint16_t temperatures[3], power, activity[2], vcn[4], jpeg[32];
	uint64_t energy, clock;
	uint32_t throttle, lock;
	uint16_t pcie[2], xgmi[2];
	uint32_t accumulated[2];
	uint64_t bandwidth[2], recoveries, replays, rollovers;
	uint32_t naks[2];
	uint64_t read[8], written[8];
};

static void xgmi_traffic_comes_from_the_metrics_table(void)
{
	struct metrics metrics = {
		.format = 1, .revision = 5, .read = { 1, 2, UINT64_MAX }, .written = { [7] = 40 }
	};
	const struct resource *cards;
	uint64_t sent, received;
	FILE *file;

	machine_without(NVML_LIBRARY);
	machine_add_amd(0, 0xa0);
	machine_add_amd(1, 0xa1);
	file = fopen(scratch_path("root/sys/class/drm/renderD128/device/gpu_metrics"), "we");
	require(file && fwrite(&metrics, sizeof(metrics), 1, file) && !fclose(file));
	machine_enter();
	cards = scene_snapshot()->resources;
	assert_int_equal(cards[0].meter.traffic.received.total, 3 << 10);
	assert_int_equal(cards[0].meter.traffic.sent.total, 40 << 10);
	assert_int_equal(cards[1].meter.traffic.sent.total, UNKNOWN);
	assert_false(
		gpulock_traffic_parse_metrics(&metrics, sizeof(metrics) - 1, &sent, &received));
	for (metrics.revision = 3; metrics.revision <= 9; metrics.revision += 6)
		assert_false(
			gpulock_traffic_parse_metrics(&metrics, sizeof(metrics), &sent, &received));
}

static void newer_metrics_are_a_list_of_tagged_values(void)
{
#define TAG(unit, type, id, count) ((unit) << 24 | (type) << 20 | (id) << 10 | (count))
	struct __attribute__((packed)) {
		uint8_t header[4];
		int32_t count;
		uint64_t hotspot_tag;
		uint16_t hotspot;
		uint64_t busy_tag;
		uint32_t busy[3];
		uint64_t read_tag, read[3], written_tag, written[3];
	} metrics = {
		.header = { sizeof(metrics), 0, 1, 9 },
		.count = 4,
		.hotspot_tag = TAG(2, 2, 0, 1),
		.busy_tag = TAG(10, 4, 40, 3),
		.read_tag = TAG(9, 6, 29, 3),
		.read = { 1, UINT64_MAX, 2 },
		.written_tag = TAG(9, 6, 30, 3),
		.written = { 0, 0, 40 },
	};
	uint64_t sent, received;

	assert_true(gpulock_traffic_parse_metrics(&metrics, sizeof(metrics), &sent, &received));
	assert_int_equal(received, 3);
	assert_int_equal(sent, 40);
	for (size_t size = 0; size < sizeof(metrics); size++)
		assert_false(gpulock_traffic_parse_metrics(&metrics, size, &sent, &received));
	metrics.written_tag = TAG(9, 4, 30, 3);
	assert_false(gpulock_traffic_parse_metrics(&metrics, sizeof(metrics), &sent, &received));
}

static void an_apu_has_more_than_the_bios_set_aside(void)
{
	const struct resource *cards;

	machine_without(NVML_LIBRARY);
	machine_add_amd(0, 0xa0);
	machine_add_amd(1, 0xa1);
	machine_write("/sys/class/drm/renderD128/device/mem_info_vram_total", "536870912\n");
	machine_write("/sys/class/drm/renderD128/device/mem_info_vram_used", "1048576\n");
	machine_write("/sys/class/drm/renderD128/device/gpu_busy_percent", "90\n");
	machine_write("/sys/class/kfd/kfd/topology/nodes/1/mem_banks/0/properties",
		      "size_in_bytes 118111600640\n");
	machine_write("/sys/class/kfd/kfd/topology/nodes/2/mem_banks/0/properties",
		      "size_in_bytes 17163091968\n");
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1000", "4294967296\n");
	machine_enter();
	cards = scene_snapshot()->resources;
	assert_int_equal(cards[0].device->memory, 110 * GIB);
	assert_int_equal(cards[0].meter.memory_total, 110 * GIB);
	assert_int_equal(cards[0].meter.memory_used, 4 * GIB);
	assert_int_equal(cards[0].meter.load, 90);
	assert_int_equal(cards[1].device->memory, 16 * GIB);
}

static void each_amd_partition_has_its_own_memory(void)
{
	const struct resource *parts;

	machine_without(NVML_LIBRARY);
	machine_add_amd(0, 0xa0);
	machine_add_amd(1, 0xa0);
	machine_write("/sys/class/kfd/kfd/topology/nodes/2/properties",
		      "simd_count 4\nlocation_id 257\ndrm_render_minor 129\nunique_id 160\n");
	machine_remove("/sys/class/drm/renderD129/device/mem_info_vram_total");
	for (int node = 1; node <= 2; node++)
		machine_write(text_of("/sys/class/kfd/kfd/topology/nodes/%d/mem_banks/0/properties",
				      node),
			      "heap_type 1\nsize_in_bytes 8589934592\n");
	machine_write("/sys/class/drm/renderD128/device/mem_info_vram_used", "4294967296\n");
	machine_write("/sys/class/drm/renderD128/device/gpu_busy_percent", "90\n");
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1001", "4294967296\n");
	machine_enter();
	parts = scene_snapshot()->resources;
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(parts[i].device->memory, 8 * GIB);
		assert_int_equal(parts[i].meter.memory_total, 8 * GIB);
		assert_int_equal(parts[i].meter.memory_used, i * 4 * GIB);
		assert_int_equal(parts[i].meter.load, UNKNOWN);
	}
	look(NULL, 0);
	assert_false(found[0].busy);
	assert_true(found[1].busy);
	/* A container with the first partition alone. */
	machine_remove("/dev/dri/renderD129");
	machine_plug(0, 1, 0);
	machine_write("/sys/bus/pci/devices/0000:01:00.0/current_compute_partition", "DPX\n");
	gpulock_inventory_forget();
	assert_int_equal(scene_snapshot()->resources[0].device->memory, 8 * GIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(one_look_tells_health_modes_and_links),
		machine_test(a_lost_card_does_not_hide_an_outsider_on_another),
		machine_test(nor_on_a_mig_instance),
		machine_test(a_stuck_step_leaves_the_answer_before_it),
		machine_test(the_sampler_goes_on_without_a_stuck_step),
		machine_test(the_sampler_follows_health_both_ways),
		machine_test(a_snapshot_has_links_and_their_traffic),
		machine_test(rates_survive_a_wrap_a_reset_and_a_gap),
		machine_test(xgmi_traffic_comes_from_the_metrics_table),
		machine_test(newer_metrics_are_a_list_of_tagged_values),
		machine_test(an_apu_has_more_than_the_bios_set_aside),
		machine_test(each_amd_partition_has_its_own_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
