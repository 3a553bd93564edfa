// SPDX-License-Identifier: MIT
/* Long queues, the limits, and directories and files of absurd size. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lock/slot.h"
#include "private.h"
#include "queue/roster.h"
#include "support/locks.h"

#define WAITERS 1000

static int announce(void *fd, int64_t waited_ms, int ahead, const char *text)
{
	int *once = fd;

	require(*once < 0 || write(*once, &ahead, sizeof(ahead)) == sizeof(ahead));
	*once = -1;
	return 0;
}

static void a_thousand_waiters_are_served_in_order(void **state)
{
	struct gpulock_request *request = request_from("device=a");
	int *served = shared_memory(sizeof(*served));
	int inherited, queued[2], ahead;
	struct gpulock_lock *lock;
	pid_t pids[WAITERS];

	require(!pipe(queued));
	inherited = count_descriptors(0) - 1;
	require(!gpulock_acquire(request, &lock));
	gpulock_request_set_progress(request, announce, &queued[1]);
	for (int i = 0; i < WAITERS; i++) {
		pids[i] = sandbox_fork();
		if (!pids[i]) {
			bool in_turn = !gpulock_acquire(request, &lock) && (*served)++ == i;

			_exit(gpulock_release(lock) || !in_turn);
		}
		require(read(queued[0], &ahead, sizeof(ahead)) == sizeof(ahead));
		assert_int_equal(ahead, i);
	}
	assert_in_range(count_descriptors(pids[WAITERS - 1]) - inherited, 1, 8);
	gpulock_release(lock);
	for (int i = 0; i < WAITERS; i++)
		assert_int_equal(sandbox_wait(pids[i]), 0);
	assert_int_equal(count_lock_files("+"), 0);
	gpulock_request_free(request);
	close(queued[0]);
	close(queued[1]);
}

static void holders_are_limited(void **state)
{
	int fd = open(lock_path("a.lock"), O_RDWR | O_CREAT, 0666);
	struct byte_range all_but_last = { HEADER_SIZE, gpulock_slot_bytes(MAX_HOLDERS - 1).start };
	struct gpulock_lock *last;

	/* To a newcomer, this is 1,023 sharers on their way in. */
	require(fd >= 0 && !gpulock_bytes_lock(fd, F_WRLCK, all_but_last));
	assert_int_equal(acquire_words("device=a shared", &last), 0);
	assert_int_equal(try_words("device=a shared"), -EUSERS);
	assert_contains(gpulock_message(), "1024 holders");
	gpulock_release(last);
	close(fd);
}

static void many_sharers_are_all_counted(void **state)
{
	struct gpulock_lock *locks[200];
	struct actor *waiter;

	for (size_t i = 0; i < COUNT_OF(locks); i++)
		assert_int_equal(acquire_words("device=a fraction=1/200 wait=0", &locks[i]), 0);
	waiter = start_waiter(NULL, "device=a fraction=1/200");
	assert_contains(waiter->last.text, "and 199 others");
	gpulock_release(locks[199]);
	assert_int_equal(actor_result(waiter), 0);
	for (size_t i = 0; i < 199; i++)
		gpulock_release(locks[i]);
}

static void make_names(const char *prefix, const char *suffix, int count)
{
	int dir = open(lock_path(""), O_RDONLY);
	char name[32], original[32];

	/* Links are far cheaper to make than files, but one file can have only so many. */
	for (int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%s%d%s", prefix, i, suffix);
		if (i % 20000)
			require(!linkat(dir, original, dir, name, 0));
		else
			write_file(lock_path(memcpy(original, name, sizeof(name))), "junk");
	}
	close(dir);
}

static void waiters_are_limited(void **state)
{
	struct actor *waiter;

	start_holder(NULL, "device=a");
	make_names("+", ".ticket", MAX_WAITERS);
	assert_int_equal(try_words("device=a"), -EUSERS);
	assert_contains(gpulock_message(), "8192");
	require(!unlink(lock_path("+5000.ticket")));
	waiter = start_waiter(NULL, "device=a");
	/* To make its files again, it has no seat to move to but its own. */
	require(!unlink(lock_path("+5000.fifo")));
	await(!access(lock_path("+5000.fifo"), F_OK));
	actor_still_waits(waiter);
}

static void every_device_can_be_taken_at_once(void **state)
{
	char devices[MAX_KEYS * 8] = "";
	struct actor *holder, *waiter;

	for (int i = 0; i < MAX_KEYS; i++)
		gpulock_text_append(devices, sizeof(devices), "%sd%d", i ? "," : "", i);
	setenv("GPULOCK_DEVICES", devices, 1);
	holder = start_holder(NULL, "gpus=all");
	waiter = start_waiter(NULL, "gpus=128");
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
	assert_string_equal(waiter->last.text, devices);
}

static void ignore_name(void *data, const char *name)
{
}

/* Locks, queues, lists and reaps, and says by how many KiB that grew the process. */
static long growth_from_use(void)
{
	struct rusage before, after;
	struct gpulock_lock *lock;
	struct roster roster;

	getrusage(RUSAGE_SELF, &before);
	require(!acquire_words("device=a", &lock));
	require(try_words("device=a wait=10ms") == -ETIMEDOUT);
	require(!gpulock_roster_read(NULL, 0, &roster) && roster.holder_count == 1);
	gpulock_roster_free(&roster);
	require(!private_reap(ignore_name, NULL) && !gpulock_release(lock));
	getrusage(RUSAGE_SELF, &after);
	return after.ru_maxrss - before.ru_maxrss;
}

static void huge_lock_file_is_not_read_whole(void **state)
{
	write_file(lock_path("a.lock"), "junk, and then a hole of a terabyte");
	require(!truncate(lock_path("a.lock"), INT64_C(1) << 40));
	assert_in_range(growth_from_use(), 0, 8192);
	assert_int_equal(count_lock_files("a.lock"), 0);
}

static void junk_entries_are_not_kept_in_memory(void **state)
{
	make_names("junk-", ".tmp", 100000);
	assert_in_range(growth_from_use(), 0, 4096);
	assert_int_equal(count_lock_files("junk"), 100000);
}

static void a_crowd_of_stopped_waiters_is_passed_over(void **state)
{
	struct gpulock_request *request = request_from("device=a");
	struct actor *holder = start_holder(NULL, "device=a");
	pid_t pids[100];
	int queued[2], ahead;

	require(!pipe(queued));
	gpulock_request_set_progress(request, announce, &queued[1]);
	for (size_t i = 0; i < COUNT_OF(pids); i++) {
		struct gpulock_lock *lock;

		pids[i] = sandbox_fork();
		if (!pids[i])
			_exit(gpulock_acquire(request, &lock) || gpulock_release(lock));
		require(read(queued[0], &ahead, sizeof(ahead)) == sizeof(ahead));
	}
	for (size_t i = 0; i < COUNT_OF(pids); i++)
		require(!kill(pids[i], SIGSTOP) &&
			!waitid(P_PID, (id_t)pids[i], &(siginfo_t){ 0 }, WSTOPPED));
	actor_release(holder);
	assert_int_equal(try_words("device=a"), 0);
	for (size_t i = 0; i < COUNT_OF(pids); i++)
		require(!kill(pids[i], SIGCONT));
	for (size_t i = 0; i < COUNT_OF(pids); i++)
		assert_int_equal(sandbox_wait(pids[i]), 0);
	gpulock_request_free(request);
	close(queued[0]);
	close(queued[1]);
}

static void the_last_of_many_devices_is_kept_for_its_waiter(void **state)
{
	char devices[MAX_KEYS * 8] = "";

	for (int i = 0; i < MAX_KEYS; i++)
		gpulock_text_append(devices, sizeof(devices), "%sd%d", i ? "," : "", i);
	setenv("GPULOCK_DEVICES", devices, 1);
	start_holder(NULL, "device=d126");
	start_waiter(NULL, "device=d126,d127");
	assert_int_equal(try_words("gpus=127 wait=0"), -EBUSY);
	assert_int_equal(try_words("gpus=126 wait=0"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(huge_lock_file_is_not_read_whole),
		sandbox_test(junk_entries_are_not_kept_in_memory),
		sandbox_test(a_thousand_waiters_are_served_in_order),
		sandbox_test(holders_are_limited),
		sandbox_test(many_sharers_are_all_counted),
		sandbox_test(waiters_are_limited),
		sandbox_test(every_device_can_be_taken_at_once),
		sandbox_test(a_crowd_of_stopped_waiters_is_passed_over),
		sandbox_test(the_last_of_many_devices_is_kept_for_its_waiter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
