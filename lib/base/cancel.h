/* SPDX-License-Identifier: MIT */
/* A thread cancelled halfway through a call would leave a lock, a ticket or a child for good. */
#ifndef GPULOCK_BASE_CANCEL_H
#define GPULOCK_BASE_CANCEL_H

#include <pthread.h>

static inline int cancellation_disable(void)
{
	int before;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
	return before;
}

static inline void cancellation_restore(const int *before)
{
	pthread_setcancelstate(*before, NULL);
}

/* Holds off pthread_cancel() until the end of the enclosing block. */
#define DEFER_CANCELLATION                                                        \
	__attribute__((cleanup(cancellation_restore), unused)) int cancel_state = \
		cancellation_disable()

#endif
