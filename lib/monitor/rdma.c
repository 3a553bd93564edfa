// SPDX-License-Identifier: MIT
#include "monitor/rdma.h"

#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/listing.h"

#define WORD 4 /* InfiniBand counts data in these */

/* It may say "N/A (no PMA)". */
static bool read_count(int ports, unsigned int port, const char *name, uint64_t *count)
{
	char text[32];
	const char *at = text;

	gpulock_read_path(ports, text, sizeof(text), "%u/%s", port, name);
	return gpulock_text_number(&at, 10, UINT64_MAX, count);
}

/* Some adapters, such as EFA, have only counters of their own. */
static void read_bytes(int ports, unsigned int port, const char *in_words, const char *in_bytes,
		       struct counter *counter)
{
	uint64_t count = 0;
	bool words = read_count(ports, port, in_words, &count);
	bool known = words || read_count(ports, port, in_bytes, &count);

	gpulock_counter_update(counter, known, count, words ? WORD : 1, gpulock_clock_now());
}

static void read_counters(int ports, struct rdma_port *port)
{
	static const char *const errors[] = {
		"counters/symbol_error",
		"counters/link_error_recovery",
		"counters/link_downed",
		"counters/port_rcv_errors",
		"counters/port_rcv_remote_physical_errors",
		"counters/port_xmit_discards",
		"counters/local_link_integrity_errors",
		"counters/excessive_buffer_overrun_errors",
	};
	uint64_t sum = 0, count;
	bool known = false;

	read_bytes(ports, port->number, "counters/port_xmit_data", "hw_counters/tx_bytes",
		   &port->traffic.sent);
	read_bytes(ports, port->number, "counters/port_rcv_data", "hw_counters/rx_bytes",
		   &port->traffic.received);
	for (size_t i = 0; i < COUNT_OF(errors); i++) {
		if (!read_count(ports, port->number, errors[i], &count))
			continue;
		sum += count;
		known = true;
	}
	gpulock_counter_update(&port->errors, known, sum, 1, gpulock_clock_now());
}

static int by_name(const void *left, const void *right)
{
	const struct rdma_port *a = left, *b = right;
	int order = strverscmp(a->adapter, b->adapter);

	return order ? order : COMPARE(a->number, b->number);
}

static int add_ports(int class, const char *adapter, const struct rdma *before, struct rdma *now)
{
	struct listing ports;
	int error = 0;

	if (!gpulock_text_is_name(adapter) ||
	    gpulock_listing_open(&ports, class, "%s/ports", adapter))
		return 0;
	while (!error && gpulock_listing_next(&ports)) {
		struct rdma_port port = { .number = (unsigned int)ports.number,
					  .traffic = gpulock_meter_unknown.traffic,
					  .errors.total = UNKNOWN };
		const struct rdma_port *old = NULL;

		memcpy(port.adapter, adapter, strlen(adapter));
		if (before->count)
			old = bsearch(&port, before->ports, before->count, sizeof(port), by_name);
		if (old)
			port = *old;
		read_counters(ports.fd, &port);
		error = gpulock_array_append(&now->ports, &now->count, &port, sizeof(port));
	}
	gpulock_listing_close(&ports);
	return error;
}

static int read_once(const char *root, struct rdma *rdma)
{
	const struct dirent *entry;
	struct rdma now = { 0 };
	char path[PATH_MAX];
	int error = 0;
	DIR *class;

	snprintf(path, sizeof(path), "%s" RDMA_CLASS, root);
	class = opendir(path);
	if (!class && errno != ENOENT)
		return failure_errno("cannot list %s", path);
	while (class && !error && (entry = readdir(class)))
		if (entry->d_name[0] != '.')
			error = add_ports(dirfd(class), entry->d_name, rdma, &now);
	if (class)
		closedir(class);
	if (now.count)
		qsort(now.ports, now.count, sizeof(*now.ports), by_name);
	free(rdma->ports);
	*rdma = now;
	return error;
}

int gpulock_rdma_read(const char *root, struct rdma *rdma)
{
	bool first = !rdma->count;
	int error = read_once(root, rdma);

	if (error || !first || !rdma->count)
		return error;
	poll(NULL, 0, FIRST_RATE_SPAN / MILLISECOND);
	return read_once(root, rdma);
}
