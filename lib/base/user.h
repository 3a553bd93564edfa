/* SPDX-License-Identifier: MIT */
/* Who a user is, and what to call them. */
#ifndef GPULOCK_BASE_USER_H
#define GPULOCK_BASE_USER_H

#include <stdbool.h>
#include <sys/types.h>

#define USER_SIZE 33

/*
 * A rootless container calls its user root. What is stored has the uid from outside it, and these
 * give that: for a uid that the kernel gave this process, and for the caller's effective one.
 */
uid_t gpulock_user_outside(uid_t uid);
uid_t gpulock_user_self(void);
/* Could a file with this st_uid be that user's? Such a container cannot tell other users apart. */
bool gpulock_user_may_own(uid_t user, uid_t st_uid);

/* A printable name, else the number. */
void gpulock_user_name(uid_t uid, char name[USER_SIZE]);

/*
 * Sets `name` if it knows the user. The library reads /etc/passwd alone: NSS can wait on the
 * network for longer than any timeout, and cannot be linked statically. The command replaces this.
 */
extern void (*gpulock_user_lookup)(uid_t uid, char name[USER_SIZE]);

#endif
