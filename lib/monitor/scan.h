/* Finding the processes that have a GPU open. */
#ifndef GPULOCK_MONITOR_SCAN_H
#define GPULOCK_MONITOR_SCAN_H

#include <sys/types.h>

/*
 * 1 if the process has any GPU's node open; 0 if it has none, or has gone. A negative errno, such
 * as -EACCES for a setuid program, means that there is no telling. Asks no driver.
 */
int gpulock_scan_has_gpu(pid_t pid);

#endif
