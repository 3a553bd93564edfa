// SPDX-License-Identifier: MIT
#include "monitor/scan.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/error.h"
#include "base/listing.h"
#include "monitor/fdinfo.h"

#define FDINFO_SIZE 8192

#define HOST_PID_NAMESPACE 0xeffffffcU /* a constant of the kernel's */

/* A DRM client, and who is charged for it. */
struct sample {
	struct client client;
	struct use use;
};

struct pass {
	const struct inventory *inventory;
	struct buffer *buffer;
	int proc;
	pid_t pid;
	bool on_host, partial;
	struct sample *samples;
	size_t sample_count;
};

static bool is_on_host(int at, const char *path)
{
	struct stat namespace;

	return !fstatat(at, path, &namespace, 0) && namespace.st_ino == HOST_PID_NAMESPACE;
}

/* These keep nodes open on others' behalf. In a container, PID 1 may well be the job. */
static bool is_service(const struct pass *pass)
{
	static const char *const names[] = { "init\n",	       "systemd\n", "systemd-logind\n",
					     "elogind\n",      "seatd\n",   "nvidia-persiste\n",
					     (CHILD_NAME "\n") };
	char name[32];

	gpulock_read_path(pass->proc, name, sizeof(name), "%d/comm", pass->pid);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return pass->pid == 1 && pass->on_host;
}

/* Only newer kernels give a DRM node's PCI address in fdinfo. */
static void find_pci(struct node node, struct client *client)
{
	char name[NODE_PATH_SIZE], path[64], target[PATH_MAX];
	const char *slash;
	ssize_t length;

	gpulock_node_path(node, name);
	snprintf(path, sizeof(path), "/sys/class/drm/%s/device", strrchr(name, '/') + 1);
	length = readlink(path, target, sizeof(target) - 1);
	target[MAX(length, 0)] = '\0';
	slash = strrchr(target, '/');
	if (slash)
		gpulock_text_append(client->pci, sizeof(client->pci), "%s", slash + 1);
}

static bool serves(struct node node, const char *pci, enum device_kind kind,
		   const struct device *device)
{
	switch (node.kind) {
	case NODE_NVIDIA:
		return kind == DEVICE_NVIDIA && node.minor == device->minor;
	case NODE_DXG:
		return kind == DEVICE_NVIDIA;
	case NODE_RENDER:
		/* The partitions of one AMD card may share its address, but not a render node. */
		if (kind == DEVICE_AMD)
			return node.minor == device->minor;
		/* fall through */
	case NODE_CARD:
		return pci[0] && !strcmp(pci, device->pci);
	default:
		return false;
	}
}

/* Several MIG instances are behind one node. The client, if any, is charged to the last. */
static bool add_opening(struct pass *pass, struct sample *sample)
{
	const struct inventory *inventory = pass->inventory;
	bool wanted = !has_driver(inventory);

	if (wanted)
		gpulock_reading_add(pass->buffer, &sample->use);
	for (size_t i = 0; i < inventory->count; i++) {
		if (!serves(sample->use.node, sample->client.pci, inventory->kind,
			    &inventory->devices[i]))
			continue;
		sample->use.device = i;
		gpulock_reading_add(pass->buffer, &sample->use);
		wanted = true;
	}
	return wanted;
}

static int visit_node(void *data, struct node node, const char *fdinfo)
{
	struct pass *pass = data;
	struct sample sample = { .use = { NO_DEVICE, node, pass->pid, .active = UNKNOWN,
					  .load = UNKNOWN, .memory = UNKNOWN } };
	bool drm = node.kind == NODE_CARD || node.kind == NODE_RENDER, client = false;

	if (is_service(pass))
		return 1;
	if (drm || node.kind == NODE_ACCEL) {
		static char text[FDINFO_SIZE];

		gpulock_read_file(pass->proc, fdinfo, text, sizeof(text));
		client = gpulock_fdinfo_parse(text, gpulock_clock_now(), &sample.client);
	}
	if (drm && !sample.client.pci[0])
		find_pci(node, &sample.client);
	if (!add_opening(pass, &sample) || !client)
		return 0;
	return gpulock_array_append(&pass->samples, &pass->sample_count, &sample, sizeof(sample));
}

static int visit_processes(struct pass *pass, const char *proc)
{
	struct listing processes;
	char self[16] = "";
	bool saw_init = false;
	int result = gpulock_listing_open(&processes, AT_FDCWD, "%s", proc);

	if (result)
		return failure(-result, "cannot list %s: %s", proc, strerror(-result));
	pass->proc = processes.fd;
	pass->on_host = is_on_host(pass->proc, "self/ns/pid");
	(void)!readlinkat(pass->proc, "self", self, sizeof(self) - 1);
	while (result != -ENOMEM && gpulock_listing_next(&processes)) {
		pass->pid = processes.number;
		saw_init |= pass->pid == 1;
		/* This is a child that has its caller's devices open, and uses none. */
		if (!strcmp(processes.name, self))
			continue;
		result = gpulock_nodes_walk(pass->proc, pass->pid, visit_node, pass);
		pass->partial |= result < 0 && result != -ENOENT;
	}
	gpulock_listing_close(&processes);
	/* Under hidepid, other users' processes are not even listed. */
	pass->partial |= !saw_init || !pass->on_host;
	return result == -ENOMEM ? failure_memory() : 0;
}

static int by_client(const void *left, const void *right)
{
	const struct client *a = left, *b = right;

	return a->id != b->id ? COMPARE(a->id, b->id) : strcmp(a->pci, b->pci);
}

static int by_client_then_process(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return by_client(a, b) ? by_client(a, b) : COMPARE(a->use.pid, b->use.pid);
}

static void charge(const struct scanner *scanner, struct sample *sample, struct buffer *buffer)
{
	const struct sample *before = NULL;
	struct use *use = &sample->use;

	if (scanner->samples)
		before = bsearch(sample, scanner->samples, scanner->sample_count, sizeof(*sample),
				 by_client);
	use->load = before ? gpulock_fdinfo_load(&before->client, &sample->client) : UNKNOWN;
	use->memory = sample->client.memory;
	use->active = (int)MIN(MAX(use->memory, use->load), 1);
	gpulock_reading_add(buffer, use);
}

int gpulock_scan(struct scanner *scanner, struct buffer *buffer)
{
	struct pass pass = { .inventory = scanner->inventory, .buffer = buffer };
	size_t kept = 0;
	int error;

	gpulock_reading_start(buffer);
	error = visit_processes(&pass, scanner->proc);
	if (pass.sample_count)
		qsort(pass.samples, pass.sample_count, sizeof(struct sample),
		      by_client_then_process);
	/* Duplicated, inherited and passed descriptors repeat a client. The lowest PID is charged.
	 */
	for (size_t i = 0; i < pass.sample_count; i++) {
		if (kept && !by_client(&pass.samples[kept - 1], &pass.samples[i]))
			continue;
		pass.samples[kept] = pass.samples[i];
		charge(scanner, &pass.samples[kept++], buffer);
	}
	free(scanner->samples);
	scanner->samples = pass.samples;
	scanner->sample_count = kept;
	return error ? error : gpulock_reading_finish(buffer, pass.partial);
}

static int stop_at_first(void *data, struct node node, const char *fdinfo)
{
	(void)data, (void)node, (void)fdinfo;
	return 1;
}

int gpulock_scan_has_gpu(pid_t pid)
{
	int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC), result;

	if (proc < 0)
		return negative_errno();
	result = gpulock_nodes_walk(proc, pid, stop_at_first, NULL);
	close(proc);
	return result == -ENOENT ? 0 : result;
}

bool gpulock_scan_is_on_host(void)
{
	return is_on_host(AT_FDCWD, "/proc/self/ns/pid");
}
