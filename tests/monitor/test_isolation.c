// SPDX-License-Identifier: MIT
/* Telling a private lock directory from a shared one, by the mount table. */
#include "support/sandbox.h"

#include "monitor/isolation.h"

#define DISK "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
#define OVERLAY "500 400 0:50 / / rw - overlay overlay rw,lowerdir=/a\n"
#define PRIVATE_TMP "90 22 8:1 /var/tmp/systemd-private-1-a.service-x/tmp /var/tmp rw - ext4 d rw\n"
#define BOUND "91 90 8:1 /var/tmp/gpulock /var/tmp/gpulock rw master:1 shared:2 - ext4 d rw\n"

static void the_nearest_mount_decides(void **state)
{
	static const struct {
		const char *mountinfo;
		bool in_container;
		enum isolation expected;
	} cases[] = {
		{ DISK, false, ISOLATION_NONE },
		{ OVERLAY, false, ISOLATION_NONE },
		{ OVERLAY, true, ISOLATION_CONTAINER },
		{ OVERLAY BOUND, true, ISOLATION_NONE },
		{ OVERLAY "9 1 8:1 /var/tmp /var/tmp rw - xfs d rw", true, ISOLATION_NONE },
		{ OVERLAY "9 1 8:1 /x /var/tmp/gpu rw - xfs d rw\n", true, ISOLATION_CONTAINER },
		{ OVERLAY "9 1 0:9 / /var/tmp rw - tmpfs tmpfs rw\n", true, ISOLATION_CONTAINER },
		{ OVERLAY "9 1 0:9 /gpulock /var/tmp/gpulock rw - tmpfs t rw", true,
		  ISOLATION_NONE },
		{ DISK "9 1 0:9 / /var/tmp rw - tmpfs tmpfs rw\n", false, ISOLATION_NONE },
		{ DISK PRIVATE_TMP, false, ISOLATION_PRIVATE_TMP },
		{ DISK PRIVATE_TMP BOUND, false, ISOLATION_NONE },
		{ "", true, ISOLATION_NONE },
		{ "\n\n1 2\n - - -\n1 2 3 4", true, ISOLATION_NONE },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		if (gpulock_isolation_parse(cases[i].mountinfo, "/var/tmp/gpulock",
					    cases[i].in_container) != cases[i].expected)
			fail_msg("wrong about %s", cases[i].mountinfo);
}

static void a_chosen_directory_is_not_questioned(void **state)
{
	(void)state;
	setenv("container", "podman", 1);
	assert_null(gpulock_isolation_warning(gpulock_isolation_detect()));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_nearest_mount_decides),
		sandbox_test(a_chosen_directory_is_not_questioned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
