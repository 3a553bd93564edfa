/* SPDX-License-Identifier: MIT */
/* What to call a user. */
#ifndef GPULOCK_BASE_USER_H
#define GPULOCK_BASE_USER_H

#include <sys/types.h>

#define USER_SIZE 33

/* A printable name, else the number. */
void gpulock_user_name(uid_t uid, char name[USER_SIZE]);

/*
 * Sets `name` if it knows the user. The library reads /etc/passwd alone: NSS can wait on the
 * network for longer than any timeout, and cannot be linked statically. The command replaces this.
 */
extern void (*gpulock_user_lookup)(uid_t uid, char name[USER_SIZE]);

#endif
