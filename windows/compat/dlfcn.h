/* SPDX-License-Identifier: MIT */
#ifndef GPULOCK_WINDOWS_DLFCN_H
#define GPULOCK_WINDOWS_DLFCN_H

#define RTLD_LAZY 0x1
#define RTLD_NOLOAD 0x4

/* Takes the Linux name of one of NVIDIA's libraries. */
void *gpulock_dlopen(const char *soname, int flags);
void *gpulock_dlsym(void *library, const char *name);

#define dlopen gpulock_dlopen
#define dlsym gpulock_dlsym
#define dlerror gpulock_message
#define dlclose(library) ((void)(library)) /* a driver may have threads running */

#include "gpulock.h"

#endif
