// SPDX-License-Identifier: MIT
/* Puts an installed library to work with nothing but libc, so that it runs on musl too. */
#include <errno.h>
#include <gpulock.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define ROUNDS 25

static volatile int *total;

static void require(int condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "%s: %s\n", what, gpulock_message());
	exit(1);
}
#define REQUIRE(condition) require(condition, #condition)

static void *count_up(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct gpulock_lock *lock;
		int seen;

		REQUIRE(!device_lock(0, &lock));
		seen = *total;
		sched_yield();
		*total = seen + 1;
		REQUIRE(!device_unlock(lock));
	}
	return unused;
}

/* On a thread's stack, which is small in musl. */
static void *look_around(void *unused)
{
	struct gpulock_lock *lock, *again;
	struct gpulock_range *range;
	FILE *file = tmpfile();
	char *json;

	REQUIRE(!gpulock_probe(1, NULL));
	REQUIRE(!device_lock(0, &lock));
	REQUIRE(device_timedlock(0, 10, &again) == -ETIMEDOUT);
	REQUIRE(!gpulock_status_json(&json) && strstr(json, "exercise"));
	free(json);
	REQUIRE(!device_unlock(lock));
	REQUIRE(file && !gpulock_range_lock(fileno(file), GPULOCK_WRITE, 1, 1, 0, 0, &range));
	REQUIRE(!gpulock_range_unlock(range));
	fclose(file);
	return unused;
}

static void in_threads(void *(*work)(void *), int count)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < count; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, work, NULL));
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

int main(void)
{
	int status;
	pid_t child;

	REQUIRE(!strcmp(gpulock_version(), GPULOCK_VERSION));
	in_threads(look_around, 1);
	total = mmap(NULL, sizeof(*total), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	REQUIRE(total != MAP_FAILED);
	child = fork();
	in_threads(count_up, THREADS);
	if (!child)
		return 0;
	REQUIRE(waitpid(child, &status, 0) == child && !status);
	REQUIRE(*total == 2 * THREADS * ROUNDS);
	return 0;
}
