/* SPDX-License-Identifier: MIT */
/*
 * Taking keys and giving them up, which one thread must do. Two named objects say that a key is
 * held. Programs of every release meet at these names, so they can never change.
 *
 *   Global\gpulock.KEY        A mutex, which the holder owns.
 *   Global\gpulock.KEY+mark   Exists for as long as the holder, or its command, has it open. A
 * dying process loses its mutexes first, and its handles and the GPU later.
 */
#ifndef GPULOCK_WINDOWS_CLAIM_H
#define GPULOCK_WINDOWS_CLAIM_H

#include <stdbool.h>

#include "format/v1.h"
#include "system.h"

#define OBJECT_PREFIX "Global\\gpulock."

struct claim {
	char key[KEY_SIZE];
	HANDLE mutex;
	HANDLE mark; /* NULL unless the key is held */
	bool owned; /* the mutex */
	bool missed; /* it was last found in someone else's hands */
};

/* Opens or creates the mutex OBJECT_PREFIX `key` `suffix`, for every user. 1 if it was there. */
int gpulock_object_open(const char *key, const char *suffix, HANDLE *object);

/* Takes `needed` of the claims, the earliest that it can, or none. -EBUSY at the deadline. */
int gpulock_claims_take(struct claim *claims, size_t count, size_t needed, int64_t deadline);
void gpulock_claims_drop(struct claim *claims, size_t count);

#endif
