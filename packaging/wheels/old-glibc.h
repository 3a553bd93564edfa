/* SPDX-License-Identifier: MIT */
/*
 * Included before every source file of a wheel. Zig has today's constants for any glibc, but only
 * the functions of the release that it builds for, so the newer ones that we call are here.
 */
#ifndef GPULOCK_OLD_GLIBC_H
#define GPULOCK_OLD_GLIBC_H

#include <sys/syscall.h>
#include <unistd.h>

#if defined(__GLIBC__) && __GLIBC_MINOR__ < 25
static inline ssize_t getrandom(void *buffer, size_t size, unsigned int flags)
{
	return syscall(SYS_getrandom, buffer, size, flags);
}
#endif

#endif
