// SPDX-License-Identifier: MIT
/* Filesystems that cannot carry the lock are refused at once, and by name. */
#include <errno.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "support/actor.h"

static uint32_t pretended_type;

/* The library is linked statically, so this takes the place of libc's. */
int fstatfs(int fildes, struct statfs *buf)
{
	(void)fildes;
	*buf = (struct statfs){ .f_type = pretended_type };
	return 0;
}

static void test_network_filesystems_are_refused(void **state)
{
	static const struct {
		uint32_t type;
		const char *name;
	} remote[] = { { 0x6969, "NFS" }, { 0xff534d42, "CIFS" }, { 0x0bd00bd0, "Lustre" } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(remote); i++) {
		pretended_type = remote[i].type;
		assert_int_equal(try_words("device=a"), -EREMOTE);
		assert_contains(gpulock_message(), remote[i].name);
		assert_contains(gpulock_message(), scratch_path("locks"));
		assert_contains(gpulock_message(), "GPULOCK_DIR");
	}
	/* Only an empty directory can be removed. */
	assert_int_equal(rmdir(scratch_path("locks")), 0);
}

static void test_an_unknown_filesystem_is_used(void **state)
{
	(void)state;
	pretended_type = 0x12345678;
	assert_int_equal(try_words("device=a"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(test_network_filesystems_are_refused),
		sandbox_test(test_an_unknown_filesystem_is_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
