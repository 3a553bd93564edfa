// SPDX-License-Identifier: MIT
/* Callers with a small stack, or a limit on the size of files. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/locks.h"
#include "support/machine.h"

#define SMALL_STACK (48 << 10)

static int count_report(void *reports, int64_t waited_ms, int ahead, const char *text)
{
	return ++*(int *)reports > 2;
}

/* With a lock in hand, it goes on to look for a deadlock, which is the deepest that a wait gets. */
static void wait_behind_the_queue(void)
{
	struct gpulock_request *request = request_from("device=0,1 gpus=1");
	struct gpulock_lock *lock;
	int reports = 0;

	gpulock_request_set_progress(request, count_report, &reports);
	gpulock_request_set_flags(request, GPULOCK_REQUIRE_IDLE);
	require(gpulock_acquire(request, &lock) == -ECANCELED);
	gpulock_request_free(request);
}

static void *call_everything(void *unused)
{
	int fd = open(scratch_path("data"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct gpulock_lock *lock, *named;
	const char *const *changes;
	struct gpulock_range *range;
	char *json;
	pid_t pid;

	require(!gpulock_probe(1, NULL) && !gpulock_status_json(&json));
	free(json);
	require(device_trylock(0, &lock) == -EBUSY && device_timedlock(0, 50, &lock) == -ETIMEDOUT);
	require(!acquire_words("name=n", &named));
	wait_behind_the_queue();
	require(!acquire_words("device=2 mem=1G flags=8", &lock));
	require(gpulock_lock_ordinal(lock, 0) == 2 && !gpulock_lock_environment(lock, &changes));
	require(!gpulock_lock_set_pid(lock, getpid()));
	pid = gpulock_lock_fork(lock);
	require(pid >= 0 && !gpulock_release(lock));
	if (!pid)
		_exit(0);
	require(!sandbox_wait(pid) && !gpulock_release(named));
	require(!gpulock_range_lock(fd, GPULOCK_WRITE, 0, 1, 0, -1, &range));
	require(!gpulock_range_unlock(range));
	return NULL;
}

static void every_call_fits_a_small_stack_behind_a_queue(void)
{
	pthread_attr_t small;
	pthread_t thread;
	pid_t caller;

	machine_with_drivers("gpu; gpu; gpu");
	write_file(lock_path("policy"), "order=fair\n");
	start_holder(NULL, "device=0");
	start_waiter(NULL, "device=0,1");
	start_waiter(NULL, "device=0 fraction=1/2");
	caller = sandbox_fork();
	if (!caller) {
		pthread_attr_init(&small);
		require(!pthread_attr_setstacksize(&small, SMALL_STACK));
		require(!pthread_create(&thread, &small, call_everything, NULL));
		_exit(pthread_join(thread, NULL));
	}
	assert_int_equal(sandbox_wait(caller), 0);
}

static rlim_t file_limit;

static void limit_files(void)
{
	require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ file_limit, file_limit }));
}

static void a_limit_on_file_sizes_kills_nobody_and_frees_nothing(void **state)
{
	const struct role limited = { .prepare = limit_files };

	/* Too small for anything, for a ticket, and for a second record. */
	for (file_limit = 0; file_limit <= 2048; file_limit += 1024) {
		struct actor *holder = start_holder(NULL, "device=a"), *waiter, *sharer;

		actor_kill(start_waiter(NULL, "device=a"));
		waiter = start_waiter(&limited, "device=a fraction=1/2");
		actor_kill(holder);
		assert_int_equal(actor_result(waiter), 0);
		sharer = start_holder(&limited, "device=a fraction=1/2");
		assert_int_equal(try_words("device=a fraction=1/4 wait=0"), -EBUSY);
		actor_release(sharer);
		actor_release(waiter);
		assert_int_equal(try_words("device=a wait=0"), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(every_call_fits_a_small_stack_behind_a_queue),
		sandbox_test(a_limit_on_file_sizes_kills_nobody_and_frees_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
