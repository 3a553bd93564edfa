// SPDX-License-Identifier: MIT
#include "monitor/scan.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "monitor/nodes.h"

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
