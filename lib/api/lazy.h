/* SPDX-License-Identifier: MIT */
/*
 * How a process of `gpulock run --lazy` asks its job's keeper for the cards.
 *
 * LAZY_VARIABLE has two random halves. The first names the keeper's socket, which is abstract and
 * takes packets. The second begins each answer, so that nobody else who binds that name is
 * believed. The question is the process's GPULOCK_IDS, a NUL, and its mask if it has one, with
 * another NUL. The process has the cards until it has ended and every copy of its connection is
 * closed.
 */
#ifndef GPULOCK_API_LAZY_H
#define GPULOCK_API_LAZY_H

#include <sys/socket.h>
#include <sys/un.h>

#include "wait/wait.h"

#define LAZY_VARIABLE "GPULOCK_LAZY"
#define HOOK_VARIABLE "CUDA_INJECTION64_PATH"
#define LAZY_HALF 16
#define LAZY_TEXT_SIZE 32768

struct lazy_answer {
	char proof[LAZY_HALF];
	int32_t error; /* -EINPROGRESS if the job has to wait, and another answer will follow */
	/* A message; or variables to set, each with its NUL. With cards, the first is a token to
	 * add. */
	char text[LAZY_TEXT_SIZE];
};

/* Returns the address's length. */
socklen_t gpulock_lazy_address(const char *job, struct sockaddr_un *address);

/*
 * Within a lazy job, waits until that holds its cards, and sets the masks and the token. Elsewhere
 * it does nothing. Of the request, it uses only the timeout, `cancel_fd`, `interruptible` and
 * `progress`.
 */
int gpulock_lazy_join(const struct gpulock_request *request, int64_t deadline);

#endif
