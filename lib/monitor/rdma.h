/* SPDX-License-Identifier: MIT */
/* RDMA ports: their traffic and errors from sysfs, and who holds their queue pairs. */
#ifndef GPULOCK_MONITOR_RDMA_H
#define GPULOCK_MONITOR_RDMA_H

#include "monitor/reading.h"

#define RDMA_CLASS "/sys/class/infiniband"
#define MAX_PORT_OWNERS 64

struct rdma_port {
	char adapter[NAME_SIZE]; /* "mlx5_0" */
	unsigned int number; /* from 1 */
	struct traffic traffic;
	struct counter errors; /* of all kinds */
	bool listed; /* the kernel has said who holds queue pairs, which is not yet traffic */
	size_t owner_count;
	struct rdma_owner {
		pid_t pid; /* others' containers are left out */
		unsigned int pairs;
	} owners[MAX_PORT_OWNERS];
};

/* Starts zeroed. */
struct rdma {
	struct rdma_port *ports; /* by adapter and number */
	size_t count;
};

/* Replaces the ports, with rates since the last time. `root` is as in a search. It may hang. */
int gpulock_rdma_read(const char *root, struct rdma *rdma);
/* Adds their owners, if the kernel tells. */
void gpulock_rdma_find_owners(struct rdma *rdma);

/* The adapters as the kernel numbers them. */
struct rdma_adapters {
	size_t count;
	uint32_t indices[256];
};

/*
 * Takes in one datagram of the kernel's list of adapters, or of an adapter's queue pairs. Returns
 * 1 if more is to come, 0 at the end, and -1 for an error or junk.
 */
int gpulock_rdma_parse_reply(const void *bytes, size_t size, struct rdma_adapters *adapters,
			     struct rdma *rdma);

#endif
