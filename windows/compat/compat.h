/* SPDX-License-Identifier: MIT */
/*
 * Read before every source, so that those shared with Linux compile as they are. The other headers
 * in this folder stand in for Linux's, and come first on the include path.
 */
#ifndef GPULOCK_WINDOWS_COMPAT_H
#define GPULOCK_WINDOWS_COMPAT_H

#define WIN32_LEAN_AND_MEAN
#define _CRT_NONSTDC_NO_WARNINGS
#define _CRT_SECURE_NO_WARNINGS

#ifdef _MSC_VER
#define __attribute__(attributes)
#define _Thread_local __declspec(thread)
#define PATH_MAX 260
typedef int pid_t;
typedef long long ssize_t;
#elif !defined(__clang__)
/* MinGW has a printf() that knows C99, but GCC checks formats against an older one. */
#define format(kind, string, first) format(gnu_printf, string, first)
#endif

#define ENOTUNIQ 1000 /* never reaches a caller */
#define EDQUOT 1001 /* nor does this */
typedef unsigned int uid_t;

char *gpulock_getenv(const char *name);
#define secure_getenv gpulock_getenv

/*
 * Linux lifts the mask in a child, to have CUDA list every card. Here the child is a thread, and
 * the caller's mask has to stay. CUDA then lists fewer cards, as on Linux once it is running.
 */
#define setenv(name, value, overwrite) 0
#define unsetenv(name) 0

#endif
