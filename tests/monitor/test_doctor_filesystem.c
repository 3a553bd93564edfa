// SPDX-License-Identifier: MIT
/* What the doctor, linked in here, says of filesystems and kernels that a test cannot have. */
#include "monitor/scene.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "command.h"
#include "monitor/isolation.h"

static uint32_t pretended_type;
static struct utsname pretended_kernel = { .release = "4.4.0", .version = "#1 SMP" };

/* These three take the place of libc's. */
int uname(struct utsname *name)
{
	*name = pretended_kernel;
	return 0;
}

int statfs(const char *file, struct statfs *buf)
{
	*buf = (struct statfs){ .f_type = pretended_type };
	return 0;
}

int fstatfs(int fildes, struct statfs *buf)
{
	return statfs("", buf);
}

static void be_the_doctor(void)
{
	int status = command_doctor(1, (char *[]){ "doctor", NULL });

	fflush(stdout);
	_exit(status);
}

static const char *doctor_on(uint32_t type, int expected)
{
	static struct command command;

	pretended_type = type;
	command_start(&command, GPULOCK("doctor"), be_the_doctor);
	assert_finishes(&command, expected);
	return command.out.text;
}

static void fuse_and_9p_get_a_warning(void **state)
{
	assert_in_order(doctor_on(0x65735546, 0), "first use", "warning", "FUSE",
			"fix: set GPULOCK_DIR");
	require(!mkdir(scratch_path("locks"), 0700));
	assert_in_order(doctor_on(0x01021997, 0), "on a 9p", "fix: set GPULOCK_DIR");
	assert_null(strstr(doctor_on(0xef53, 0), "fix: set GPULOCK_DIR"));
}

static void a_network_filesystem_is_a_problem(void **state)
{
	assert_in_order(doctor_on(0x6969, 125), "problem", "NFS", "fix: ", "1 problem");
	require(!mkdir(scratch_path("locks"), 0700));
	assert_in_order(doctor_on(0x6969, 125), "problem", "NFS", "fix: ", "1 problem");
}

static void under_gvisor_a_shared_directory_is_a_problem(void **state)
{
	static const struct utsname kernels[] = {
		{ .release = "4.4.0", .version = "#1 SMP Sun Jan 10 15:06:54 PST 2016" },
		{ .release = "4.19.0-gvisor", .version = "#1 SMP" },
	};

	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		pretended_kernel = kernels[i];
		assert_in_order(doctor_on(PLAN_9_MAGIC, 125), "problem", "gVisor",
				"fix: lock on the host", "1 problem, 0 warnings");
		assert_contains(gpulock_isolation_warning(gpulock_isolation_detect()), "gVisor");
	}
	/* A directory that is plainly the sandbox's own is a choice, unless it is the default. */
	assert_null(strstr(doctor_on(0x01021994, 0), "gVisor"));
	unsetenv("GPULOCK_DIR");
	assert_int_equal(gpulock_isolation_detect(), ISOLATION_GVISOR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(fuse_and_9p_get_a_warning),
		sandbox_test(a_network_filesystem_is_a_problem),
		sandbox_test(under_gvisor_a_shared_directory_is_a_problem),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
