// SPDX-License-Identifier: MIT
/* RDMA ports, from a made-up sysfs and a stand-in for the kernel's end of netlink. */
#include "monitor/scene.h"

#include <errno.h>
#include <sys/socket.h>

#include "monitor/netlink.h"

#define PORT(adapter, number, file) RDMA_CLASS "/" adapter "/ports/" #number "/" file
#define NESTED 0x8000
#define KERNEL_NAME 29

static enum {
	KERNEL_LACKS_IT,
	KERNEL_ANSWERS,
	KERNEL_REFUSES,
	KERNEL_HANGS
} kernel;
static struct rdma rdma;

static void add_attribute(struct buffer *to, uint16_t type, const void *value, size_t size)
{
	struct attribute_header header = { sizeof(header) + size, type };

	gpulock_buffer_add(to, &header, sizeof(header));
	gpulock_buffer_add(to, value, size);
	gpulock_buffer_add(to, "\0\0\0", -size & 3);
}

static void add_number(struct buffer *to, uint16_t type, uint32_t number)
{
	add_attribute(to, type, &number, sizeof(number));
}

static void reply(int fd, uint16_t type, const void *payload, size_t size)
{
	struct message_header header = { .length = sizeof(header) + size, .type = type };
	struct buffer message = { 0 };

	gpulock_buffer_add(&message, &header, sizeof(header));
	gpulock_buffer_add(&message, payload, size);
	require(send(fd, message.data, message.length, 0) > 0);
}

static struct buffer about_adapter(uint32_t index)
{
	const char *name = index == 7 ? "mlx5_2" : "mlx5_10";
	struct buffer message = { 0 };

	add_number(&message, ADAPTER_INDEX, index);
	add_attribute(&message, ADAPTER_NAME, name, strlen(name) + 1);
	return message;
}

static void reply_with_pairs(int fd)
{
	static const uint32_t ports_and_pids[][2] = {
		{ 1, 50 }, { 2, 60 }, { 1, 0 }, { 1, 50 }, { 0, 70 }
	};
	struct buffer message = about_adapter(7), list = { 0 };

	for (size_t i = 0; i < COUNT_OF(ports_and_pids); i++) {
		struct buffer pair = { 0 };

		if (ports_and_pids[i][0])
			add_number(&pair, PORT_NUMBER, ports_and_pids[i][0]);
		if (ports_and_pids[i][1])
			add_number(&pair, PAIR_PID, ports_and_pids[i][1]);
		else
			add_attribute(&pair, KERNEL_NAME, "ib_core", sizeof("ib_core"));
		add_attribute(&list, PAIR | NESTED, pair.data, pair.length);
	}
	add_attribute(&message, PAIR_LIST, list.data, list.length);
	reply(fd, MESSAGE_PAIRS, message.data, message.length);
}

static _Noreturn void play_kernel(int fd)
{
	struct {
		struct message_header header;
		struct attribute_header attribute;
		uint32_t index;
	} request;

	while (recv(fd, &request, sizeof(request), 0) > 0) {
		bool pairs = request.header.type == MESSAGE_PAIRS;

		require(request.header.flags == ASK_FOR_DUMP &&
			(!pairs || request.attribute.type == ADAPTER_INDEX));
		if (kernel == KERNEL_HANGS)
			continue;
		for (uint32_t index = 7; !pairs && index <= 8; index++) {
			struct buffer message = about_adapter(index);

			reply(fd, MESSAGE_ADAPTER, message.data, message.length);
		}
		if (pairs && request.index == 7)
			reply_with_pairs(fd);
		reply(fd, MESSAGE_DONE, &(int){ pairs && kernel == KERNEL_REFUSES ? -EPERM : 0 },
		      sizeof(int));
	}
	_exit(0);
}

/* This takes the place of libc's. */
int socket(int domain, int type, int protocol)
{
	int ends[2];

	errno = EPROTONOSUPPORT;
	if (domain != AF_NETLINK || protocol != RDMA_PROTOCOL || kernel == KERNEL_LACKS_IT)
		return -1;
	require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	if (!fork()) {
		close(ends[0]);
		play_kernel(ends[1]);
	}
	close(ends[1]);
	return ends[0];
}

static void add_ports(void)
{
	machine_write(PORT("mlx5_10", 1, "counters/port_xmit_data"), "N/A (no PMA)\n");
	machine_write(PORT("mlx5_2", 2, "hw_counters/rx_bytes"), "1000\n");
	machine_write(PORT("mlx5_2", 1, "counters/port_xmit_data"), "10\n");
	machine_write(PORT("mlx5_2", 1, "counters/port_rcv_data"), "20\n");
	machine_write(PORT("mlx5_2", 1, "counters/symbol_error"), "2\n");
	machine_write(PORT("mlx5_2", 1, "counters/link_downed"), "1\n");
}

static void counters_are_in_bytes_or_unknown(void)
{
	add_ports();
	require(!gpulock_rdma_read(machine_root(), &rdma) && rdma.count == 3);
	assert_string_equal(rdma.ports[0].adapter, "mlx5_2");
	assert_int_equal(rdma.ports[0].traffic.sent.total, 40);
	assert_int_equal(rdma.ports[0].traffic.received.total, 80);
	assert_int_equal(rdma.ports[0].traffic.sent.rate, 0);
	assert_int_equal(rdma.ports[0].errors.total, 3);
	assert_int_equal(rdma.ports[1].number, 2);
	assert_int_equal(rdma.ports[1].traffic.received.total, 1000);
	assert_int_equal(rdma.ports[1].errors.total, UNKNOWN);
	assert_int_equal(rdma.ports[2].traffic.sent.total, UNKNOWN);
}

static void rates_follow_a_port_whatever_others_come(void)
{
	add_ports();
	require(!gpulock_rdma_read(machine_root(), &rdma));
	machine_write(PORT("efa_0", 1, "hw_counters/tx_bytes"), "5000\n");
	machine_write(PORT("mlx5_2", 1, "counters/port_xmit_data"), "1000000\n");
	machine_write(PORT("mlx5_2", 1, "counters/port_rcv_data"), "0\n");
	require(!gpulock_rdma_read(machine_root(), &rdma) && rdma.count == 4);
	assert_int_equal(rdma.ports[0].traffic.sent.rate, UNKNOWN);
	assert_true(rdma.ports[1].traffic.sent.rate > 0);
	assert_int_equal(rdma.ports[1].traffic.received.rate, UNKNOWN);
}

static void queue_pairs_are_counted_by_port_and_process(void)
{
	const struct rdma_port *ports;

	add_ports();
	scene_enter();
	kernel = KERNEL_ANSWERS;
	ports = scene_snapshot()->rdma.ports;
	require(ports && ports[0].listed && ports[2].listed);
	assert_int_equal(ports[0].owner_count, 1);
	assert_int_equal(ports[0].owners[0].pid, 50);
	assert_int_equal(ports[0].owners[0].pairs, 2);
	assert_int_equal(ports[1].owner_count, 1);
	assert_int_equal(ports[1].owners[0].pid, 60);
	assert_int_equal(ports[2].owner_count, 0);
}

static void the_counters_stand_without_netlink(void)
{
	add_ports();
	scene_enter();
	for (kernel = KERNEL_LACKS_IT; kernel <= KERNEL_HANGS; kernel++) {
		const struct rdma *seen = &scene_snapshot()->rdma;

		require(seen->count == 3);
		assert_int_equal(seen->ports[0].traffic.sent.total, 40);
		assert_int_equal(seen->ports[0].listed, kernel == KERNEL_ANSWERS);
		assert_int_equal(seen->ports[0].owner_count, kernel == KERNEL_ANSWERS);
	}
}

static void rdma_is_absent_or_fails_alone(void)
{
	const struct snapshot *snapshot;

	scene_enter();
	snapshot = scene_snapshot();
	assert_int_equal(snapshot->rdma.count, 0);
	assert_int_equal(snapshot->sources[SOURCE_RDMA].time, 0);
	machine_write(RDMA_CLASS, "not a folder");
	snapshot = scene_snapshot();
	assert_int_equal(snapshot->sources[SOURCE_RDMA].error, -ENOTDIR);
	assert_int_equal(snapshot->resources[0].meter.load, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(counters_are_in_bytes_or_unknown),
		machine_test(rates_follow_a_port_whatever_others_come),
		machine_test(queue_pairs_are_counted_by_port_and_process),
		machine_test(the_counters_stand_without_netlink),
		machine_test(rdma_is_absent_or_fails_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
