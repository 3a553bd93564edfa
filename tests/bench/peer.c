// SPDX-License-Identifier: MIT
#include "bench/peer.h"

#include <sys/socket.h>
#include <unistd.h>

#include "bench/locks.h"

static void answer(int fd, const int64_t *times, size_t count)
{
	must(write(fd, times, count * sizeof(*times)) > 0);
}

static void time_cycles(enum subject subject, int64_t times[BATCH])
{
	for (size_t i = 0; i < BATCH; i++) {
		int64_t started = gpulock_clock_now();
		struct held held;

		take(&held, subject, 0);
		give(&held);
		times[i] = gpulock_clock_now() - started;
	}
}

static _Noreturn void serve(enum subject subject, int fd)
{
	int64_t times[BATCH], unlocked = 0;
	struct held held = { 0 };
	char order;

	while (read(fd, &order, 1) == 1) {
		if (order == LOCK) {
			take(&held, subject, 0);
			times[0] = gpulock_clock_now();
			answer(fd, times, 1);
		} else if (order == UNLOCK) {
			unlocked = gpulock_clock_now();
			give(&held);
		} else if (order == WHEN_UNLOCKED) {
			answer(fd, &unlocked, 1);
		} else {
			time_cycles(subject, times);
			answer(fd, times, BATCH);
		}
	}
	_exit(0);
}

bool is_installed(enum subject subject)
{
	return subject != FILELOCK || setting.python;
}

void peer_start(struct peer *peer, enum subject subject)
{
	int ends[2];

	must(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	if (subject == FILELOCK)
		peer->pid = start(ARGV(setting.python, setting.peer), ends[1]);
	else if (!(peer->pid = spawn()))
		serve(subject, ends[1]);
	close(ends[1]);
	peer->fd = ends[0];
	peer_ask(peer, LOCK);
	peer_tell(peer, UNLOCK);
	peer_ask(peer, WHEN_UNLOCKED);
}

void peer_tell(const struct peer *peer, enum order order)
{
	must(write(peer->fd, &(char){ order }, 1) == 1);
}

int64_t peer_answer(const struct peer *peer)
{
	int64_t time;

	must(recv(peer->fd, &time, sizeof(time), MSG_WAITALL) == sizeof(time));
	return time;
}

int64_t peer_ask(const struct peer *peer, enum order order)
{
	peer_tell(peer, order);
	return peer_answer(peer);
}

void peer_kill(struct peer *peer)
{
	destroy(peer->pid);
	close(peer->fd);
}
