// SPDX-License-Identifier: MIT
/* No exported function is a cancellation point. Each is called with a cancellation pending. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "support/locks.h"
#include "support/machine.h"

static char called[4096];
static const char *current;
static bool finished;
static pid_t sleeper, children[2];
static int file;

static void note(const char *function)
{
	current = function;
	strcat(strcat(strcat(called, "\t"), function), ";"); /* NOLINT(*insecureAPI.strcpy) */
}

#define call(function, ...) (note(#function), function(__VA_ARGS__))

static void describe(struct gpulock_request *request)
{
	call(gpulock_request_set_name, request, "not a name");
	call(gpulock_request_set_devices, request, GPU_ID(1));
	call(gpulock_request_set_count, request, 1);
	call(gpulock_request_set_shared, request);
	call(gpulock_request_set_fraction, request, 1, 2);
	call(gpulock_request_set_memory, request, 1 << 30);
	call(gpulock_request_set_timeout, request, 10000);
	call(gpulock_request_set_label, request, "label");
	call(gpulock_request_set_cancel_fd, request, -1);
	call(gpulock_request_set_progress, request, NULL, NULL);
	call(gpulock_request_set_flags, request, GPULOCK_REQUIRE_IDLE);
	call(gpulock_request_set_idle_memory, request, 1 << 30);
	call(gpulock_request_parse, request, "wait", "junk");
}

static void use(struct gpulock_lock *lock)
{
	const char *const *changes;

	require(call(gpulock_lock_count, lock) == 1 && call(gpulock_lock_id, lock, 0));
	/* With mixed models, this has to ask the driver. */
	require(call(gpulock_lock_ordinal, lock, 0) == 0);
	require(!call(gpulock_lock_environment, lock, &changes));
	require(!call(gpulock_lock_set_pid, lock, sleeper));
	/* Nor are the handlers that run in a forked child. */
	children[0] = fork();
	if (!children[0])
		_exit(7);
	children[1] = call(gpulock_lock_fork, lock);
	require(!call(gpulock_release, lock));
	if (!children[1])
		_exit(7);
}

/* Not in the frame that is unwound, whose variables AddressSanitizer would leave poisoned. */
__attribute__((noinline)) static void call_all(void)
{
	struct gpulock_request *request;
	struct gpulock_lock *lock, *again;
	struct gpulock_range *range;
	char *json;

	pthread_cancel(pthread_self());
	require(call(gpulock_version, ) && call(gpulock_message, ) && call(gpulock_is_stub, 34));
	require(!call(gpulock_request_new, &request));
	describe(request);
	require(!call(gpulock_acquire, request, &lock));
	call(gpulock_request_free, request);
	use(lock);
	require(!call(gpulock_probe, 1, NULL));
	require(!call(device_lock, 1, &lock));
	require(call(device_trylock, 1, &again) == -EBUSY);
	require(call(device_timedlock, 1, 5, &again) == -ETIMEDOUT);
	require(!call(gpulock_status_json, &json));
	free(json);
	require(!call(device_unlock, lock));
	require(!call(gpulock_range_lock, file, GPULOCK_WRITE, 0, 1, 0, 0, &range));
	require(!call(gpulock_range_unlock, range));
}

static void *call_all_and_stop(void *unused)
{
	call_all();
	finished = true;
	pthread_testcancel();
	return unused;
}

static void every_export_runs_to_its_end(void)
{
	const char *exports;
	pthread_t thread;
	void *status;

	machine_with_drivers("gpu name=Slow; gpu name=Fast speed=1");
	sleeper = start_sleeper();
	file = open(scratch_path("data"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	require(!pthread_create(&thread, NULL, call_all_and_stop, NULL) &&
		!pthread_join(thread, &status));
	if (!finished)
		give_up(__FILE__, __LINE__, "cancelled in %s", current);
	assert_ptr_equal(status, PTHREAD_CANCELED);
	for (size_t i = 0; i < COUNT_OF(children); i++)
		assert_int_equal(sandbox_wait(children[i]), 7 << 8);
	assert_int_equal(try_words("gpus=all wait=0"), 0);

	exports = read_file(source_path("lib/libgpulock.map"));
	for (char line[64]; (exports = strchr(exports + 1, '\t')) && exports[1] != '*';) {
		snprintf(line, sizeof(line), "%.*s", (int)strcspn(exports, "\n"), exports);
		assert_contains(called, line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(every_export_runs_to_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
