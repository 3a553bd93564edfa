// SPDX-License-Identifier: MIT
/* The input is amdgpu's table of metrics, and a datagram of RDMA netlink. */
#include "fuzz/fuzz.h"
#include "monitor/rdma.h"
#include "monitor/traffic.h"

static void read_datagram(const void *bytes, size_t size)
{
	struct rdma_port ports[] = { { .adapter = "mlx5_0", .number = 1 },
				     { .adapter = "mlx5_0", .number = 2 } };
	struct rdma rdma = { ports, COUNT_OF(ports) };
	struct rdma_adapters adapters = { 0 };
	size_t pairs = 0;

	ensure(abs(gpulock_rdma_parse_reply(bytes, size, &adapters, &rdma)) <= 1);
	ensure(adapters.count <= COUNT_OF(adapters.indices));
	for (const struct rdma_port *port = ports; port < ports + rdma.count; port++) {
		ensure(port->owner_count <= MAX_PORT_OWNERS &&
		       (port->listed || !port->owner_count));
		for (size_t i = 0; i < port->owner_count; i++) {
			ensure(port->owners[i].pid > 0 && port->owners[i].pairs);
			for (size_t j = 0; j < i; j++)
				ensure(port->owners[j].pid != port->owners[i].pid);
			pairs += port->owners[i].pairs;
		}
	}
	/* Each takes a header, a port and a PID. */
	ensure(pairs * 20 <= size);
}

void fuzz(char *text, size_t size)
{
	/* Without the NUL after it, so that reading one byte too many is caught. */
	char *bytes = malloc(size);
	uint64_t sent, received;

	memcpy(bytes, text, size);
	ensure(!gpulock_traffic_parse_metrics(bytes, size, &sent, &received) || bytes[2] == 1);
	read_datagram(bytes, size);
	free(bytes);
}
