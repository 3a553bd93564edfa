// SPDX-License-Identifier: MIT
/* How the devices are connected, by each source. */
#include "device/expect.h"

#define IO_LINK(node, link) \
	"/sys/class/kfd/kfd/topology/nodes/" #node "/io_links/" #link "/properties"

/* A row of levels for each device, with "-" for itself. */
static const char *links(unsigned int needs)
{
	static char text[256];

	require(!find(needs));
	text[0] = '\0';
	for (size_t a = 0; a < inventory.count; a++)
		for (size_t b = 0; b < inventory.count; b++)
			gpulock_text_append(text, sizeof(text), "%s%c", a && !b ? " " : "",
					    a == b ? '-' : '0' + inventory.devices[a].links[b]);
	return text;
}

static void add_four(const char *description)
{
	static const int root_ports[] = { 1, 1, 2, 3 }, numa_nodes[] = { 0, 0, 0, 1 };

	machine_with_drivers(description);
	for (int i = 0; i < 4; i++) {
		machine_add_nvidia(i, NULL);
		machine_plug(i, root_ports[i], numa_nodes[i]);
	}
}

static void switches_and_nodes_come_from_sysfs(void)
{
	add_four("gpu; gpu; gpu; gpu");
	assert_string_equal(links(0), "-000 0-00 00-0 000-");
	assert_string_equal(links(NEED_LINKS), "-210 2-10 11-0 000-");
	assert_int_equal(inventory.devices[3].numa_node, 1);
	assert_int_equal(machine_calls("nvml"), 0);
}

static void unknown_places_are_not_alike(void)
{
	machine_with_drivers("gpu; gpu; gpu; gpu");
	machine_plug(0, 1, -1);
	machine_plug(1, 2, -1);
	assert_string_equal(links(NEED_LINKS), "-000 0-00 00-0 000-");
	assert_int_equal(inventory.devices[0].numa_node, -1);
	assert_int_equal(inventory.devices[3].numa_node, -1);
}

static void nvlinks_come_from_the_driver(void)
{
	add_four("gpu nvlink=1; gpu nvlink=2; gpu nvlink=2; gpu nvlink=1");
	assert_string_equal(links(NEED_HEALTH), "-000 0-00 00-0 000-");
	assert_string_equal(links(NEED_LINKS | NEED_HEALTH), "-213 2-30 13-0 300-");
	assert_string_equal(links(NEED_LINKS | NEED_MEMORY), "-213 2-30 13-0 300-");
	machine_describe("gpu nvlink=1; gpu nvlink=2 curt=1; gpu nvlink=2; gpu nvlink=1");
	assert_string_equal(links(NEED_LINKS | NEED_HEALTH), "-213 2-10 11-0 300-");
	machine_describe("gpu nvlink=1; gpu; gpu; gpu nvlink=1; hang nvmlDeviceGetP2P");
	assert_string_equal(links(NEED_LINKS | NEED_MEMORY), "-210 2-10 11-0 000-");
}

static void mig_instances_have_no_nvlink(void)
{
	machine_with_drivers("gpu nvlink=1; gpu nvlink=1 mig=1");
	assert_string_equal(links(NEED_LINKS), "-0 0-");
}

static void xgmi_comes_from_kfd(void)
{
	machine_with_drivers("stub");
	for (int i = 0; i < 3; i++)
		machine_add_amd(i, 0xa0 + i);
	machine_write(IO_LINK(1, 0), "type 11\nnode_from 1\nnode_to 0\n");
	machine_write(IO_LINK(1, 1), "type 2\nnode_from 1\nnode_to 2\n");
	/* Reading a folder fails, as a link to a GPU that is closed to us does. */
	machine_write(IO_LINK(1, 2) "/unreadable", "");
	machine_write(IO_LINK(1, 3), "type 11\nnode_from 1\nnode_to 3\n");
	assert_string_equal(links(NEED_LINKS), "-03 0-0 30-");
}

static void groups_can_be_declared(void)
{
	setenv("GPULOCK_DEVICES", "a:1G,b / c/d,e:2G/\r", 1);
	assert_string_equal(links(0), "-3000 3-000 00-00 000-3 0003-");
	assert_ids(choose("c,1"), "c,b");
	setenv("GPULOCK_DEVICES", "a,b", 1);
	assert_string_equal(links(0), "-0 0-");
	setenv("GPULOCK_DEVICES", "a//b", 1);
	assert_refused(find(0), EINVAL, "GPULOCK_DEVICES");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(switches_and_nodes_come_from_sysfs),
		machine_test(unknown_places_are_not_alike),
		machine_test(nvlinks_come_from_the_driver),
		machine_test(mig_instances_have_no_nvlink),
		machine_test(xgmi_comes_from_kfd),
		machine_test(groups_can_be_declared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
