// SPDX-License-Identifier: MIT
/* The sampler's thread. This suite is also run under ThreadSanitizer. */
#include "monitor/scene.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "gpulock.h"
#include "top/sampler.h"

#define QUICKLY (10 * MILLISECOND)
#define AN_HOUR (3600 * SECOND)

static int news;
static struct snapshot *snapshot;

static int take(void)
{
	struct pollfd ready = { .fd = news, .events = POLLIN };

	gpulock_snapshot_free(snapshot);
	require(poll(&ready, 1, PATIENCE_MS) == 1);
	return sampler_take(&snapshot);
}

#define take_until(condition)                                        \
	for (int64_t deadline = gpulock_clock_deadline(PATIENCE_MS); \
	     require(!take() && snapshot && gpulock_clock_now() < deadline), !(condition);)

#define load_is(percent) (snapshot->device_count && snapshot->resources[0].meter.load == (percent))

static void start(int64_t interval)
{
	scene_enter();
	news = sampler_start(interval);
	require(news >= 0);
	take_until(load_is(0) && snapshot->sources[SOURCE_SCAN].time);
}

static void the_driver_is_started_once(void)
{
	start(QUICKLY);
	scene_describe("gpu load=30; gpu");
	take_until(load_is(30));
	scene_describe("gpu load=60; gpu");
	take_until(load_is(60));
	assert_int_equal(machine_calls("nvmlInit"), 1);
}

static void a_stalled_reader_gets_only_the_newest(void)
{
	int64_t stalled;

	start(QUICKLY);
	scene_await_call("nvmlDeviceGetUtil", machine_calls("nvmlDeviceGetUtil") + 10);
	stalled = gpulock_clock_wall();
	/* A second round has asked about both cards, so the first has been published. */
	scene_await_call("nvmlDeviceGetUtil", machine_calls("nvmlDeviceGetUtil") + 6);
	require(!take() && snapshot);
	assert_true(snapshot->time >= stalled);
}

static void a_new_interval_cuts_the_wait_short(void)
{
	start(AN_HOUR);
	scene_describe("gpu load=30; gpu");
	sampler_set_interval(QUICKLY);
	take_until(load_is(30));
}

static void a_hung_driver_fails_alone_and_recovers(void)
{
	const struct outcome *sources;

	start(10 * QUICKLY);
	scene_describe("gpu; gpu; hang nvml");
	take_until(snapshot->sources[SOURCE_TELEMETRY].error == -ETIMEDOUT);
	sources = snapshot->sources;
	assert_true(load_is(UNKNOWN));
	assert_int_equal(sources[SOURCE_SCAN].error, 0);
	assert_true(sources[SOURCE_SCAN].time > sources[SOURCE_TELEMETRY].time);
	assert_true(sources[SOURCE_LOCKS].time > sources[SOURCE_TELEMETRY].time);
	scene_describe("gpu load=30; gpu");
	take_until(load_is(30));
}

static void start_sampler(const char *unused)
{
	(void)unused;
	require(sampler_start(AN_HOUR) >= 0);
}

static void a_hung_driver_does_not_outlive_the_process(void)
{
	pid_t top;

	scene_enter();
	scene_describe("gpu; gpu; hang nvml");
	top = scene_start(start_sampler, NULL);
	scene_await_call("nvmlInit", 0);
	assert_int_equal(scene_count_drivers(), 1);
	scene_kill(top);
	await(!scene_count_drivers());
}

/* From the doubles' log, whose lines are "PID FUNCTION". */
static pid_t caller_of(const char *function)
{
	const char *log = read_file(scratch_path("calls")), *at = strstr(log, function);

	require(at);
	while (at > log && at[-1] != '\n')
		at--;
	return (pid_t)strtol(at, NULL, 10);
}

static void a_crash_in_the_driver_fails_alone(void)
{
	start(QUICKLY);
	require(!kill(caller_of("nvmlInit"), SIGKILL));
	take_until(snapshot->sources[SOURCE_TELEMETRY].error);
	assert_contains(snapshot->sources[SOURCE_TELEMETRY].message, "died");
	assert_int_equal(snapshot->sources[SOURCE_SCAN].error, 0);
}

/* poll() refuses more descriptors than the limit allows, so the thread cannot wait. */
static void the_reader_learns_why_the_thread_died(void)
{
	struct rlimit usual;
	int error;

	start(QUICKLY);
	require(!getrlimit(RLIMIT_NOFILE, &usual));
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max }));
	for (int64_t deadline = gpulock_clock_deadline(PATIENCE_MS);; poll(NULL, 0, 1)) {
		gpulock_snapshot_free(snapshot);
		error = sampler_take(&snapshot);
		if (error || gpulock_clock_now() > deadline)
			break;
	}
	require(!setrlimit(RLIMIT_NOFILE, &usual));
	assert_int_equal(error, -EINVAL);
	assert_int_equal(take(), -EINVAL);
	assert_contains(gpulock_message(), "the sampler has stopped: cannot wait");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(the_driver_is_started_once),
		machine_test(a_stalled_reader_gets_only_the_newest),
		machine_test(a_new_interval_cuts_the_wait_short),
		machine_test(a_hung_driver_fails_alone_and_recovers),
		machine_test(a_hung_driver_does_not_outlive_the_process),
		machine_test(a_crash_in_the_driver_fails_alone),
		machine_test(the_reader_learns_why_the_thread_died),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
