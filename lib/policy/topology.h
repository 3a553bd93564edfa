/* SPDX-License-Identifier: MIT */
/* Choosing among free devices by how they are connected. */
#ifndef GPULOCK_POLICY_TOPOLOGY_H
#define GPULOCK_POLICY_TOPOLOGY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_SITES 128

/* The best way from one device to another, and the same both ways. */
enum link {
	LINK_NONE, /* or none that is known */
	LINK_NUMA, /* they are on one NUMA node */
	LINK_SWITCH, /* behind one PCIe switch */
	LINK_DIRECT, /* NVLink, xGMI, or a declared group */
};

/* Where a device is. */
struct site {
	size_t position;
	const uint8_t *links; /* an enum link for each other position */
};

/*
 * Marks `needed` of the sites as taken: the first `settled`, which are better than the rest in
 * other ways, and those that make the best set with them. That is the set with the fewest of the
 * worst links within it; then the one that cuts the fewest of the best links to the sites that are
 * left; then the first. Above 16 sites the set is a good one, but may not be the best.
 */
void gpulock_topology_choose(const struct site *sites, size_t count, size_t settled, size_t needed,
			     bool *taken);

#endif
