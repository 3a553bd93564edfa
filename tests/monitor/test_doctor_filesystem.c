// SPDX-License-Identifier: MIT
/* What the doctor, linked in here, says of filesystems that a test cannot mount. */
#include "monitor/scene.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "command.h"

static uint32_t pretended_type;

/* These two take the place of libc's. */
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(fuse_and_9p_get_a_warning),
		sandbox_test(a_network_filesystem_is_a_problem),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
