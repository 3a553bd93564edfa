/* SPDX-License-Identifier: MIT */
/*
 * A fake machine in the sandbox: driver doubles, and trees that stand for /proc, /sys and /dev.
 * Internal calls see the trees through machine_root(), and everything after machine_enter().
 */
#ifndef TESTS_SUPPORT_MACHINE_H
#define TESTS_SUPPORT_MACHINE_H

#include "support/sandbox.h"

/* The UUIDs of GPU n and of its instance i, for single digits. */
#define GPU_ID(n) "GPU-aaaa000" #n "-1111-2222-3333-444455556666"
#define MIG_ID(n, i) "MIG-bbbb0" #n "0" #i "-1111-2222-3333-444455556666"

/*
 * Runs a test in a process of its own, since libraries, CUDA and namespaces cannot be undone. It
 * starts on a machine with nothing: no declared devices, and empty trees.
 */
void machine_run_test(void **body);
#define machine_test(test)                                                               \
	{                                                                                \
#test, machine_run_test, sandbox_setup, sandbox_teardown, (void *)(test) \
	}
/* Skips it if a mount on that folder, which ends in a slash, would hide the build. */
void machine_will_cover(const char *folder);

const char *machine_root(void);
/* Writes a file below the root. */
void machine_write(const char *path, const char *text);
void machine_remove(const char *path);

/* What the doubles say from now on, also to processes that are running: see doubles/state.h. */
void machine_describe(const char *description);
/* Makes "libcuda.so.1" or "libnvidia-ml.so.1" the double, here and in programs started later. */
void *machine_install(const char *library);
/* Describes the machine and installs both. */
void machine_with_drivers(const char *description);
/* Skips the test if this machine has a real one, which would be found. */
void machine_without(const char *library);
/* How many calls the doubles have had to functions that start with `prefix`. */
int machine_calls(const char *prefix);

/* Shows GPU n of the doubles in /proc and /dev. NULL is their default model. */
void machine_add_nvidia(int n, const char *model);
/* Shows an AMD GPU with 16G: KFD node n + 1, gpu_id 1000 + n, renderD(128 + n), PCI bus n + 1. */
void machine_add_amd(int n, uint64_t unique_id);
/* Puts either vendor's GPU n on the PCI bus, behind a root port. -1 is no NUMA node. */
void machine_plug(int n, int root_port, int numa_node);
/* Makes a plugged GPU read as one that has fallen off the bus. */
void machine_unplug(int n);

/* Mounts the trees over the real ones, in a namespace of this process's own, or skips the test. */
void machine_enter(void);

#endif
