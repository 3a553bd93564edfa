// SPDX-License-Identifier: MIT
#include "api/lazy.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOKEN "GPULOCK_TOKEN"
#define WAITING "the enclosing job is waiting for its GPUs"

socklen_t gpulock_lazy_address(const char *job, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "gpulock-%.*s",
			LAZY_HALF, job);
}

static int keeper_is_gone(void)
{
	return failure(EIO,
		       "the lazy job's keeper is gone, or this process is outside that job or its "
		       "network namespace; outside it, unset " LAZY_VARIABLE " and " HOOK_VARIABLE);
}

static int ask(int fd, const char *job)
{
	char *ids = secure_getenv("GPULOCK_IDS"), *mask = secure_getenv("CUDA_VISIBLE_DEVICES");
	struct iovec parts[] = { { ids ? ids : "", ids ? strlen(ids) + 1 : 1 },
				 { mask, mask ? strlen(mask) + 1 : 0 } };
	struct sockaddr_un address;
	socklen_t length = gpulock_lazy_address(job, &address);

	while (connect(fd, (struct sockaddr *)&address, length))
		if (errno != EINTR)
			return keeper_is_gone();
	if (sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_NOSIGNAL) < 0)
		return errno == EMSGSIZE ? failure(E2BIG, "the mask is too long")
					 : keeper_is_gone();
	return 0;
}

/*
 * Returns the length of the last answer's text. That answer is only peeked at: it carries copies of
 * the lock's descriptors, which then last as long as the socket, even if the keeper is killed.
 */
static int await_answer(int fd, const char *job, const struct gpulock_request *request,
			int64_t deadline, struct lazy_answer *answer)
{
	struct pollfd events[] = { { fd, POLLIN, 0 }, { request->cancel_fd, POLLIN, 0 } };
	int64_t since = gpulock_clock_now();

	for (bool queued = false;;) {
		int64_t now = gpulock_clock_now();
		struct timespec left = gpulock_clock_until(MIN(deadline, now + SECOND));
		ssize_t length;

		if (queued && !request->timeout_ms)
			return failure(EBUSY, WAITING);
		if (now >= deadline)
			return failure(ETIMEDOUT, "timed out: " WAITING);
		if (events[1].revents ||
		    (queued && request->progress &&
		     request->progress(request->progress_data, (now - since) / MILLISECOND, 0,
				       WAITING)))
			return failure(ECANCELED, "cancelled: " WAITING);
		if (ppoll(events, COUNT_OF(events), &left, NULL) < 0 && request->interruptible)
			return failure(EINTR, "interrupted: " WAITING);
		if (!events[0].revents)
			continue;
		events[0].revents = 0;
		length = recv(fd, answer, sizeof(*answer) - 1, MSG_PEEK) -
			 (ssize_t)offsetof(struct lazy_answer, text);
		if (length < 0 || memcmp(answer->proof, job + LAZY_HALF, LAZY_HALF))
			return keeper_is_gone();
		answer->text[length] = '\0';
		if (answer->error != -EINPROGRESS)
			return answer->error ? failure(-answer->error, "%s", answer->text)
					     : (int)length;
		queued = recv(fd, answer, sizeof(*answer), 0) > 0;
	}
}

/* Other threads may be reading the environment, so it is left alone unless it has to change. */
static int set(const char *name, const char *value)
{
	const char *old = secure_getenv(name);
	bool adds = old && *old && !strcmp(name, TOKEN);
	char *whole;
	int ret;

	if (old && (adds ? strstr(old, value) != NULL : !strcmp(old, value)))
		return 0;
	if (asprintf(&whole, "%s%s%s", adds ? old : "", adds ? "," : "", value) < 0)
		return failure_memory();
	ret = setenv(name, whole, 1) ? failure_memory() : 0;
	free(whole);
	return ret;
}

static int set_all(char *text, int length)
{
	int ret = 0;

	for (char *value = text; !ret && value < text + length; value = strchr(value, '\0') + 1) {
		const char *name = strsep(&value, "=");

		if (!value)
			return keeper_is_gone();
		ret = set(name, value);
	}
	return ret;
}

/* Never 0 to 2, which a program may redirect. */
static int open_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), low = fd;

	if (low >= 0 && low <= STDERR_FILENO) {
		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(low);
	}
	return fd < 0 ? failure_errno("cannot make a socket") : fd;
}

int gpulock_lazy_join(const struct gpulock_request *request, int64_t deadline)
{
	static _Atomic pid_t joined;
	const char *job = secure_getenv(LAZY_VARIABLE);
	struct lazy_answer *answer;
	int fd, ret;

	if (!job || !*job)
		return 0;
	if (strlen(job) != LAZY_HALF + LAZY_HALF)
		return failure(EINVAL, LAZY_VARIABLE " is malformed; only gpulock may set it");
	fd = open_socket();
	if (fd < 0)
		return fd;
	answer = malloc(sizeof(*answer));
	ret = answer ? ask(fd, job) : failure_memory();
	if (!ret)
		ret = await_answer(fd, job, request, deadline, answer);
	/* One connection stays open for each process that has been given cards. */
	if (ret <= 0 || strncmp(answer->text, TOKEN, strlen(TOKEN)) ||
	    atomic_exchange(&joined, getpid()) == getpid())
		close(fd);
	if (ret > 0)
		ret = set_all(answer->text, ret);
	free(answer);
	return ret;
}
