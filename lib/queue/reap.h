/* SPDX-License-Identifier: MIT */
/* Clearing out what dead processes left. No lock depends on it. */
#ifndef GPULOCK_QUEUE_REAP_H
#define GPULOCK_QUEUE_REAP_H

/*
 * Removes the dead's lock files and tickets, where the caller may, telling `report` each name,
 * and their bells. A missing directory is not an error; files that are not ours are left alone.
 */
int gpulock_reap(void (*report)(void *data, const char *name), void *data);

#endif
