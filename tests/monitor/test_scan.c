// SPDX-License-Identifier: MIT
/* The scan, on real processes that hold real descriptors. */
#include "monitor/scene.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static void a_process_has_a_gpu_until_it_ends(void)
{
	pid_t user, bystander;

	scene_enter();
	machine_write("/dev/nvidiactl", "");
	user = scene_start(scene_open, "/dev/nvidia1");
	bystander = scene_start(scene_open, "/dev/nvidiactl");
	assert_int_equal(gpulock_scan_has_gpu(user), 1);
	assert_int_equal(gpulock_scan_has_gpu(bystander), 0);
	scene_kill(user);
	assert_int_equal(gpulock_scan_has_gpu(user), 0);
}

static void one_pass_places_each_process(void)
{
	const struct snapshot *snapshot;
	const struct use *use;
	pid_t first, second;

	scene_enter();
	first = scene_start(scene_open, "/dev/nvidia0");
	second = scene_start(scene_open, "/dev/nvidia1");
	snapshot = scene_snapshot();
	scene_occupant(&snapshot->resources[0], first);
	use = scene_occupant(&snapshot->resources[1], second)->use;
	assert_int_equal(use->uid, getuid());
	assert_contains(use->command, "test_scan");
	assert_int_equal(use->active, 0);
	assert_int_equal(use->memory, UNKNOWN);
}

static void an_older_kernels_card_is_placed_through_sysfs(void)
{
	pid_t pid;

	machine_without(NVML_LIBRARY);
	machine_add_amd(0, 0xa1);
	machine_add_amd(1, 0xa2);
	machine_write("/dev/dri/card0", "");
	machine_write("/sys/class/drm/card0/dev", "226:0\n");
	machine_enter();
	require(!symlink("../../../0000:02:00.0", "/sys/class/drm/card0/device"));
	pid = scene_start(scene_open, "/dev/dri/card0");
	scene_occupant(&scene_snapshot()->resources[1], pid);
}

static void *stay(void *unused)
{
	while (pause())
		;
	return unused;
}

static void the_first_thread_may_have_exited(void)
{
	pthread_t thread;
	pid_t pid;

	scene_enter();
	pid = sandbox_fork();
	if (!pid) {
		scene_open("/dev/nvidia0");
		require(!pthread_create(&thread, NULL, stay, NULL));
		syscall(SYS_exit, 0);
	}
	scene_await_state(pid, 'Z');
	assert_int_equal(gpulock_scan_has_gpu(pid), 1);
	scene_kill(pid);
}

static void a_renamed_node_is_known_by_its_numbers(void **state)
{
	const char *path = scratch_path("jail/dev/nvidia0");
	pid_t pid;

	(void)state;
	write_file(path, "");
	assert_int_equal(gpulock_scan_has_gpu(scene_start(scene_open, path)), 0);
	if (unlink(path) || mknod(path, S_IFCHR | 0600, makedev(195, 200)))
		skip_because("needs to make a device node");
	pid = scene_start(scene_open, path);
	assert_int_equal(scene_occupant(&scene_snapshot()->unplaced, pid)->use->node.minor, 200);
}

static void hide(const char *unused)
{
	(void)unused;
	require(!prctl(PR_SET_DUMPABLE, 0));
}

static void an_unreadable_process_makes_the_view_partial(void)
{
	if (!geteuid())
		become_user(1001);
	setenv("GPULOCK_DEVICES", "a", 1);
	assert_int_equal(gpulock_scan_has_gpu(scene_start(hide, NULL)), -EACCES);
	assert_contains(scene_json(), "\"partial\": true");
}

static _Noreturn void come_and_go(void)
{
	scene_open("/dev/nvidia0");
	for (;;) {
		pid_t pid = sandbox_fork();

		if (!pid)
			_exit(0);
		sandbox_wait(pid);
	}
}

static void processes_may_vanish_during_a_pass(void)
{
	pid_t steady;

	scene_enter();
	steady = scene_start(scene_open, "/dev/nvidia0");
	if (!sandbox_fork())
		come_and_go();
	for (int i = 0; i < 10; i++) {
		const struct snapshot *snapshot = scene_snapshot();

		assert_int_equal(snapshot->sources[SOURCE_SCAN].error, 0);
		scene_occupant(&snapshot->resources[0], steady);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_process_has_a_gpu_until_it_ends),
		machine_test(one_pass_places_each_process),
		machine_test(an_older_kernels_card_is_placed_through_sysfs),
		machine_test(the_first_thread_may_have_exited),
		sandbox_test(a_renamed_node_is_known_by_its_numbers),
		machine_test(an_unreadable_process_makes_the_view_partial),
		machine_test(processes_may_vanish_during_a_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
