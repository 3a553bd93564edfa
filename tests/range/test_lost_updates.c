// SPDX-License-Identifier: MIT
/* Writers that each count in their own bytes of one block, by rewriting the whole block. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpulock.h"
#include "support/sandbox.h"

enum {
	PROCESSES = 2,
	THREADS = 3,
	WRITERS = PROCESSES * THREADS,
	ROUNDS = 50
};

struct block {
	uint32_t counts[1024];
};

struct writer {
	int fd;
	size_t index;
	bool locks;
	pthread_barrier_t *together;
};

static void add_one(const struct writer *writer)
{
	struct gpulock_range *range = NULL;
	struct block block;

	/* Without the lock, all read before any writes. With it, they only start together. */
	if (writer->locks) {
		pthread_barrier_wait(writer->together);
		require(!gpulock_range_lock(writer->fd, GPULOCK_WRITE,
					    writer->index * sizeof(uint32_t), sizeof(uint32_t), 0,
					    writer->index % 2 ? PATIENCE_MS : -1, &range));
	}
	require(pread(writer->fd, &block, sizeof(block), 0) == sizeof(block));
	block.counts[writer->index]++;
	if (writer->locks)
		usleep(50);
	else
		pthread_barrier_wait(writer->together);
	require(pwrite(writer->fd, &block, sizeof(block), 0) == sizeof(block));
	require(!gpulock_range_unlock(range));
}

static void *count(void *writer)
{
	for (int round = 0; round < ROUNDS; round++)
		add_one(writer);
	return NULL;
}

static _Noreturn void run_threads(struct writer first)
{
	struct writer writers[THREADS];
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++) {
		writers[i] = first;
		writers[i].index += i;
		require(!pthread_create(&threads[i], NULL, count, &writers[i]));
	}
	for (size_t i = 0; i < THREADS; i++)
		require(!pthread_join(threads[i], NULL));
	_exit(0);
}

static pthread_barrier_t *shared_barrier(void)
{
	pthread_barrier_t *barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t attributes;

	require(barrier != MAP_FAILED && !pthread_barrierattr_init(&attributes));
	require(!pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED));
	require(!pthread_barrier_init(barrier, &attributes, WRITERS));
	return barrier;
}

/* Every thread of every process uses the one descriptor. */
static uint32_t updates_kept(bool locks)
{
	int fd = open(scratch_path("data"), O_RDWR | O_CREAT, 0600);
	pthread_barrier_t *together = shared_barrier();
	pid_t children[PROCESSES];
	struct block block;
	uint32_t total = 0;

	require(fd >= 0 && !ftruncate(fd, sizeof(block)));
	for (size_t i = 0; i < PROCESSES; i++) {
		children[i] = sandbox_fork();
		if (!children[i])
			run_threads((struct writer){ fd, i * THREADS, locks, together });
	}
	for (size_t i = 0; i < PROCESSES; i++)
		assert_int_equal(sandbox_wait(children[i]), 0);
	require(pread(fd, &block, sizeof(block), 0) == sizeof(block) && !close(fd));
	for (size_t i = 0; i < WRITERS; i++)
		total += block.counts[i];
	return total;
}

static void updates_are_lost_without_the_lock(void **state)
{
	(void)state;
	assert_in_range(updates_kept(false), 1, WRITERS * ROUNDS - 1);
}

static void none_is_lost_with_it(void **state)
{
	(void)state;
	assert_int_equal(updates_kept(true), WRITERS * ROUNDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(updates_are_lost_without_the_lock),
		sandbox_test(none_is_lost_with_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
