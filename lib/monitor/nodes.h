/* SPDX-License-Identifier: MIT */
/* Which GPU device nodes a process has open. That is not yet use: CUDA opens every card's. */
#ifndef GPULOCK_MONITOR_NODES_H
#define GPULOCK_MONITOR_NODES_H

#include <stdbool.h>
#include <sys/types.h>

enum node_kind {
	NODE_NVIDIA,
	NODE_CARD,
	NODE_RENDER,
	NODE_ACCEL,
	NODE_KFD,
	NODE_DXG, /* WSL's one node for all cards */
};

struct node {
	enum node_kind kind;
	int minor; /* -1 for a node that serves all cards */
};

#define NODE_PATH_SIZE 32

/* Recognises the target of a /proc/<pid>/fd link. */
bool gpulock_node_parse(const char *path, struct node *node);
void gpulock_node_path(struct node node, char path[NODE_PATH_SIZE]);

/* `fdinfo` is relative to `proc`. A result other than 0 ends the walk, which returns it. */
typedef int node_visitor(void *data, struct node node, const char *fdinfo);
/* `proc` is an open /proc. -EACCES if the process is not ours to read, -ENOENT if it has gone. */
int gpulock_nodes_walk(int proc, pid_t pid, node_visitor *visit, void *data);

#endif
