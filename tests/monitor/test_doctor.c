// SPDX-License-Identifier: MIT
/* Each of the doctor's findings, and its fix. */
#include "monitor/scene.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/actor.h"

static struct command command;

static const char *doctor(int expected)
{
	assert_runs(&command, GPULOCK("doctor"), expected);
	return command.out.text;
}

static void a_sound_machine_needs_no_fix(void)
{
	scene_enter();
	assert_in_order(doctor(0), "first use", "2 NVIDIA GPUs", "the driver works",
			"0 problems, 0 warnings");
	assert_int_equal(access(scratch_path("locks"), F_OK), -1);
	require(!try_words("device=0"));
	assert_in_order(doctor(0), "1777", geteuid() ? "sudo chown" : "root owns it", "0 problems");
	assert_null(strstr(command.out.text, "setfacl"));
}

static void a_policy_that_is_ignored_is_named(void)
{
	scene_enter();
	assert_runs(&command, GPULOCK("policy", "fair"), 0);
	assert_null(strstr(doctor(0), "locks/policy"));
	write_file(scratch_path("locks/policy"), "order=fiar\n");
	assert_in_order(doctor(0), "locks/policy", "arrival", "fix: run");
	assert_runs(&command, GPULOCK("policy", "fair"), 0);
	require(!chmod(scratch_path("locks/policy"), 0666));
	assert_in_order(doctor(0), "anyone", "locks/policy", "fix: run");
}

static void a_directory_made_by_hand_is_examined(void **state)
{
	const char *path = scratch_path("it's/locks");

	(void)state;
	setenv("GPULOCK_DIR", path, 1);
	require(!mkdir(scratch_path("it's"), 0700) && !mkdir(path, 0700));
	assert_contains(doctor(0),
			text_of("fix: sudo chmod 1777 '%s'\n", scratch_path("it'\\''s/locks")));
	require(!chmod(scratch_path("it's/locks"), 0777));
	assert_in_order(doctor(0), "777", "fix: sudo chmod", "cannot reach", "no default ACL");
}

static void another_users_directory_is_examined(void **state)
{
	(void)state;
	need_root();
	require(!mkdir(scratch_path("locks"), 0755) && !chown(scratch_path("locks"), USER_A, 0));
	command_start(&command, GPULOCK("doctor"), become_another_user);
	assert_finishes(&command, 125);
	assert_in_order(command.out.text, "problem", "fix: sudo chmod 1777", "or remove it",
			"fix: sudo chown root");
	setenv("GPULOCK_DIR", scratch_path("locks/below"), 1);
	command_start(&command, GPULOCK("doctor"), become_another_user);
	assert_finishes(&command, 125);
	assert_contains(command.out.text, "fix: sudo install -d -m 1777");
}

static void a_mangled_or_relative_directory_is_named(void **state)
{
	setenv("GPULOCK_DIR", "'/tmp/locks'", 1);
	assert_in_order(doctor(125), "problem", "quotes left in", "fix:");
	setenv("GPULOCK_DIR", "locks\r", 1);
	assert_in_order(doctor(0), "warning", "relative", text_of("=%s\n", scratch_path("locks")));
}

static void a_file_in_the_directorys_place_is_a_problem(void **state)
{
	(void)state;
	write_file(scratch_path("locks"), "");
	assert_in_order(doctor(125), "problem", "fix: ", "1 problem");
}

static void a_private_default_directory_gets_the_mount_to_add(void)
{
	const char *private;

	machine_will_cover("/var/tmp/");
	scene_enter();
	private = scratch_path("systemd-private-1-a.service-x");
	require(!mkdir(private, 0777) && !mkdir(scratch_path("shared"), 0777));
	unsetenv("GPULOCK_DIR");
	require(!mount(private, "/var/tmp", NULL, MS_BIND, NULL));
	assert_contains(doctor(125), "BindPaths=/var/tmp/gpulock");
	assert_runs(&command, GPULOCK("run", "true"), 0);
	assert_contains(command.err.text, "PrivateTmp");

	require(!mount("tmpfs", "/var/tmp", "tmpfs", 0, NULL));
	setenv("container", "podman", 1);
	assert_contains(doctor(125), "-v /var/tmp/gpulock:/var/tmp/gpulock");
	require(!mkdir("/var/tmp/gpulock", 0777));
	require(!mount(scratch_path("shared"), "/var/tmp/gpulock", NULL, MS_BIND, NULL));
	assert_null(strstr(doctor(0), "private"));
}

static void masks_that_lose_devices_are_found(void)
{
	scene_enter();
	setenv("CUDA_VISIBLE_DEVICES", "1", 1);
	assert_in_order(doctor(0), "shows 1 of 2", "0 warnings");
	setenv("CUDA_VISIBLE_DEVICES", "0,7", 1);
	assert_in_order(doctor(0), "warning", "fewer than it lists", "from 0 to 1");
	setenv("CUDA_VISIBLE_DEVICES", "0,1,0", 1);
	assert_in_order(doctor(125), "problem", "hides every device", "fix: ");
	unsetenv("CUDA_VISIBLE_DEVICES");
	machine_add_nvidia(1, "Other");
	assert_contains(doctor(0), "fix: export CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

static void masks_that_are_misspelt_are_found(void)
{
	static const char *const run_together[] = { "0 1", "0;1", "0-1", "1,0 1" };

	scene_enter();
	for (size_t i = 0; i < COUNT_OF(run_together); i++) {
		setenv("CUDA_VISIBLE_DEVICES", run_together[i], 1);
		assert_in_order(doctor(125), "problem", "comma", "CUDA_VISIBLE_DEVICES=0,1");
	}
	setenv("CUDA_VISIBLE_DEVICES", "\"0,1\"", 1);
	assert_in_order(doctor(125), "problem", "CUDA_VISIBLE_DEVICES has quotes", ".env");
	setenv("CUDA_VISIBLE_DEVICES", "0, 1,", 1);
	assert_in_order(doctor(0), "shows 2 of 2", "0 warnings");
	setenv("CUDA_DEVICE_ORDER", "'PCI_BUS_ID'", 1);
	assert_contains(doctor(125), "CUDA_DEVICE_ORDER has quotes");
	setenv("GPULOCK_DEVICES", "4x4", 1);
	setenv("CUDA_VISIBLE_DEVICES", "4x4", 1);
	assert_contains(doctor(0), "shows 1 of 1");
}

static void amd_masks_stack(void)
{
	machine_without(NVML_LIBRARY);
	machine_add_amd(0, 0xa1);
	machine_add_amd(1, 0xa2);
	machine_enter();
	setenv("ROCR_VISIBLE_DEVICES", "1", 1);
	setenv("CUDA_VISIBLE_DEVICES", "1", 1);
	assert_in_order(doctor(125), "2 AMD GPUs", "problem", "counts within an earlier one");
	/* HIP reads CUDA's mask only if it has none of its own. */
	setenv("HIP_VISIBLE_DEVICES", "0", 1);
	setenv("CUDA_VISIBLE_DEVICES", "0 1", 1);
	assert_null(strstr(doctor(0), "CUDA_VISIBLE_DEVICES"));
}

static void declared_devices_are_checked(void)
{
	scene_enter();
	setenv("GPULOCK_DEVICES", "a,b", 1);
	assert_in_order(doctor(0), "2 declared devices", "hides real GPUs", "fix: unset");
	setenv("GPULOCK_DEVICES", "a:24", 1);
	assert_in_order(doctor(125), "problem", "needs a unit", "fix: correct");
	setenv("GPULOCK_DEVICES", "a,a", 1);
	assert_in_order(doctor(125), "problem", "GPULOCK_DEVICES", "fix: correct");
}

static void an_unhealthy_card_is_a_problem(void)
{
	scene_enter();
	scene_describe("gpu mode=3; gpu error=15");
	assert_in_order(doctor(125), "ok", GPU_ID(0), "share", "problem", GPU_ID(1) " has fallen",
			"fix: reset", "1 problem, 0 warnings");
	scene_describe("gpu recovery=1; gpu");
	assert_in_order(doctor(125), "problem", "needs a reset", "fix: ");
	scene_describe("gpu; gpu mode=2");
	assert_in_order(doctor(125), "problem", "prohibited", "fix: ");
	setenv("CUDA_VISIBLE_DEVICES", "0", 1);
	assert_in_order(doctor(0), "warning", "prohibited");
}

static void the_drivers_troubles_are_told_apart(void)
{
	machine_with_drivers("stub");
	machine_enter();
	assert_in_order(doctor(0), "warning", "stub", "LD_LIBRARY_PATH");
	machine_add_nvidia(0, NULL);
	machine_describe("gpu; fail cuInit 803; fail nvmlInit 18");
	assert_in_order(doctor(125), "warning", "NVML", "problem", "803", "fix: ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_sound_machine_needs_no_fix),
		machine_test(a_policy_that_is_ignored_is_named),
		sandbox_test(a_directory_made_by_hand_is_examined),
		sandbox_test(another_users_directory_is_examined),
		sandbox_test(a_mangled_or_relative_directory_is_named),
		sandbox_test(a_file_in_the_directorys_place_is_a_problem),
		machine_test(a_private_default_directory_gets_the_mount_to_add),
		machine_test(masks_that_lose_devices_are_found),
		machine_test(masks_that_are_misspelt_are_found),
		machine_test(amd_masks_stack),
		machine_test(declared_devices_are_checked),
		machine_test(an_unhealthy_card_is_a_problem),
		machine_test(the_drivers_troubles_are_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
