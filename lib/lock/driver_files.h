/* SPDX-License-Identifier: MIT */
/*
 * The files of NVIDIA's driver libraries. Container runtimes bind-mount the host's, so a lock on
 * one is seen by everyone who can use a card, whatever lock directory they have.
 */
#ifndef GPULOCK_LOCK_DRIVER_FILES_H
#define GPULOCK_LOCK_DRIVER_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* libnvidia-ml.so.1 and libcuda.so.1, since a container may lack either, or bring its own. */
#define DRIVER_FILES 2

/* Gives the path that the loader would find, or NULL. It is looked for once, and not loaded. */
int gpulock_driver_file(size_t index, const char **path);

/* Calls `visit` with each path that the bytes of /etc/ld.so.cache give for a name, until true. */
bool gpulock_ld_cache_find(const char *cache, size_t size, const char *name,
			   bool (*visit)(const char *path, void *data), void *data);

#endif
