// SPDX-License-Identifier: MIT
#include "monitor/nodes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/listing.h"
#include "base/procfs.h"
#include "base/text.h"

#define NVIDIA_MAX_MINOR 247 /* the rest are control nodes */

static const struct {
	const char *path;
	unsigned int major; /* 0: the node has no number, and its major varies */
	unsigned int max_minor;
} kinds[] = {
	[NODE_NVIDIA] = { "/dev/nvidia", 195, NVIDIA_MAX_MINOR },
	[NODE_CARD] = { "/dev/dri/card", 226, INT32_MAX },
	[NODE_RENDER] = { "/dev/dri/renderD", 226, INT32_MAX },
	[NODE_ACCEL] = { "/dev/accel/accel", 261, INT32_MAX },
	[NODE_KFD] = { "/dev/kfd", 0, 0 },
	[NODE_DXG] = { "/dev/dxg", 0, 0 },
};

bool gpulock_node_parse(const char *path, struct node *node)
{
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		size_t length = strlen(kinds[kind].path);
		const char *rest;
		uint64_t minor = 0;

		if (strncmp(path, kinds[kind].path, length))
			continue;
		rest = path + length;
		if (kinds[kind].major &&
		    !gpulock_text_number(&rest, 10, kinds[kind].max_minor, &minor))
			return false;
		*node = (struct node){ kind, kinds[kind].major ? (int)minor : -1 };
		return !*rest || !strcmp(rest, " (deleted)");
	}
	return false;
}

void gpulock_node_path(struct node node, char path[NODE_PATH_SIZE])
{
	snprintf(path, NODE_PATH_SIZE, "%s", kinds[node.kind].path);
	if (node.minor >= 0)
		gpulock_text_append(path, NODE_PATH_SIZE, "%d", node.minor);
}

/* The link is read first because stat() on any old file can hang with its filesystem. */
static bool identify(int fds, const char *name, struct node *node)
{
	char target[256];
	ssize_t length = readlinkat(fds, name, target, sizeof(target) - 1);
	const char *dev = NULL;
	struct stat st;

	target[MAX(length, 0)] = '\0';
	for (const char *at = target; (at = strstr(at, "/dev/")); at++)
		dev = at;
	if (!dev || !gpulock_node_parse(dev, node))
		return false;
	/* Outside /dev, as in a chroot, the name alone proves nothing. */
	if (fstatat(fds, name, &st, 0) || !S_ISCHR(st.st_mode))
		return dev == target;
	/* A container may know a node by another number. */
	if (node->minor >= 0 && major(st.st_rdev) == kinds[node->kind].major)
		node->minor = (int)minor(st.st_rdev);
	return true;
}

/* -ENODATA if the task has no descriptors at all. */
static int walk_task(int proc, const char *task, node_visitor *visit, void *data)
{
	struct listing fds;
	char path[64];
	struct node node;
	int result = gpulock_listing_open(&fds, proc, "%s/fd", task);

	if (result)
		return result;
	result = -ENODATA;
	while (gpulock_listing_next(&fds)) {
		result = 0;
		if (!identify(fds.fd, fds.name, &node))
			continue;
		snprintf(path, sizeof(path), "%s/fdinfo/%d", task, fds.number);
		result = visit(data, node, path);
		if (result)
			break;
	}
	gpulock_listing_close(&fds);
	return result;
}

/* Once the first thread has exited, only the others show the descriptors. */
static int walk_survivor(int proc, pid_t pid, node_visitor *visit, void *data)
{
	struct listing tasks;
	char task[40];
	int result = gpulock_listing_open(&tasks, proc, "%d/task", pid);

	if (result)
		return result;
	while (gpulock_listing_next(&tasks)) {
		if (tasks.number == pid)
			continue;
		snprintf(task, sizeof(task), "%d/task/%d", pid, tasks.number);
		result = walk_task(proc, task, visit, data);
		if (result != -ENODATA && result != -ENOENT)
			break;
		result = 0;
	}
	gpulock_listing_close(&tasks);
	return result;
}

static bool is_zombie(int proc, pid_t pid)
{
	char text[1024];
	struct proc_stat stat;

	gpulock_read_path(proc, text, sizeof(text), "%d/stat", pid);
	return gpulock_proc_parse_stat(text, &stat) && stat.state == 'Z';
}

int gpulock_nodes_walk(int proc, pid_t pid, node_visitor *visit, void *data)
{
	char task[16];
	int result;

	snprintf(task, sizeof(task), "%d", pid);
	result = walk_task(proc, task, visit, data);
	if ((result == -ENODATA || result == -EACCES) && is_zombie(proc, pid))
		return walk_survivor(proc, pid, visit, data);
	if (result == -ESRCH)
		return -ENOENT;
	return result == -ENODATA ? 0 : result;
}
