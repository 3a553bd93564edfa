// SPDX-License-Identifier: MIT
/* What the setters accept and refuse. */
#include <errno.h>
#include <stdio.h>

#include "support/locks.h"

static void bad_values_are_refused_and_change_nothing(void **state)
{
	static const char *const bad[][3] = {
		{ "gpus", "0", "from 1 to 128" },   { "gpus", "129", "from 1 to 128" },
		{ "gpus", "-1", "'-1'" },	    { "gpus", "2 x", "'2 x'" },
		{ "name", "", "not a name" },	    { "name", "a/b", "'a/b'" },
		{ "fraction", "0", "more than 0" }, { "fraction", "5/4", "at most 1" },
		{ "fraction", "half", "'half'" },   { "mem", "0", "more than 0" },
		{ "mem", "8", "needs a unit" },	    { "idle-mem", "lots", "'lots'" },
		{ "wait", "soon", "'soon'" },	    { "colour", "red", "'colour'" },
	};
	struct gpulock_request *request = request_from("device=b");
	char label[LABEL_SIZE + 1] = "";
	struct gpulock_lock *lock;

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		assert_int_equal(gpulock_request_parse(request, bad[i][0], bad[i][1]), -EINVAL);
		assert_contains(gpulock_message(), bad[i][2]);
	}
	memset(label, 'x', LABEL_SIZE);
	assert_int_equal(gpulock_request_set_label(request, label), -EINVAL);
	assert_int_equal(gpulock_request_set_name(request, label + LABEL_SIZE - 65), -EINVAL);
	assert_int_equal(gpulock_request_set_fraction(request, 1, 0), -EINVAL);
	assert_int_equal(gpulock_request_set_flags(request, 0x400), -EINVAL);
	assert_int_equal(
		gpulock_request_set_flags(request, GPULOCK_REQUIRE_IDLE | GPULOCK_IGNORE_OUTSIDERS),
		-EINVAL);
	assert_int_equal(gpulock_request_set_cancel_fd(request, -2), -EBADF);
	assert_int_equal(gpulock_request_parse(request, "idle-mem", "0"), 0);
	assert_int_equal(gpulock_acquire(request, &lock), 0);
	assert_contains(read_file(lock_path("b.lock")), "\nslots=0=720721\n");
	gpulock_release(lock);
	gpulock_request_free(request);
}

static void null_pointers_are_errors(void **state)
{
	struct gpulock_request *request = request_from("");
	const char *const *changes;
	struct gpulock_lock *lock;
	const int results[] = {
		gpulock_request_new(NULL),
		gpulock_request_set_devices(NULL, "0"),
		gpulock_request_set_devices(request, NULL),
		gpulock_request_set_count(NULL, 1),
		gpulock_request_set_name(NULL, "x"),
		gpulock_request_set_name(request, NULL),
		gpulock_request_set_shared(NULL),
		gpulock_request_set_timeout(NULL, 1),
		gpulock_request_set_label(NULL, "x"),
		gpulock_request_set_label(request, NULL),
		gpulock_request_set_cancel_fd(NULL, 0),
		gpulock_request_set_progress(NULL, NULL, NULL),
		gpulock_request_set_flags(NULL, 0),
		gpulock_request_set_idle_memory(NULL, 0),
		gpulock_request_parse(request, NULL, "x"),
		gpulock_request_parse(request, "name", NULL),
		gpulock_acquire(NULL, &lock),
		gpulock_lock_count(NULL),
		gpulock_lock_ordinal(NULL, 0),
		gpulock_lock_environment(NULL, &changes),
		gpulock_lock_set_pid(NULL, 1),
		gpulock_lock_fork(NULL),
	};

	for (size_t i = 0; i < COUNT_OF(results); i++)
		assert_int_equal(results[i], -EINVAL);
	assert_null(gpulock_lock_id(NULL, 0));
	gpulock_request_free(request);
	gpulock_request_free(NULL);
}

static void label_cannot_forge_a_record_or_reach_the_terminal(void **state)
{
	start_holder(NULL, "device=a label=x\nslots=0=0\x1b[2J\xc3\xa9");
	assert_contains(read_file(lock_path("a.lock")),
			"\nlabel=x\\x0aslots=0=0\\x1b[2J\xc3\xa9\n");
	assert_int_equal(try_words("device=a shared wait=0"), -EBUSY);
	assert_null(strpbrk(gpulock_message(), "\n\x1b"));
}

static void environment_shows_a_child_its_devices(void **state)
{
	const char *const *changes, *const *again;
	struct gpulock_lock *lock;
	char all[1024] = "";

	require(!acquire_words("device=d,b", &lock) && !gpulock_lock_environment(lock, &changes));
	for (size_t i = 0; changes[i]; i++)
		gpulock_text_append(all, sizeof(all), " %s ", changes[i]);
	assert_contains(all, " CUDA_VISIBLE_DEVICES=3,1 ");
	assert_contains(all, " GPULOCK_IDS=d,b ");
	assert_contains(all, " GPULOCK_COUNT=2 ");
	assert_int_equal(gpulock_lock_ordinal(lock, 0), 3);
	assert_int_equal(gpulock_lock_environment(lock, &again), 0);
	assert_ptr_equal(again, changes);
	gpulock_release(lock);
}

/* `pattern` has %s for the path. */
static void spell_directory(const char *pattern)
{
	const char *gap = strstr(pattern, "%s");
	char value[256];

	snprintf(value, sizeof(value), "%.*s%s%s", (int)(gap - pattern), pattern,
		 scratch_path("locks"), gap + 2);
	setenv("GPULOCK_DIR", value, 1);
}

static void a_directory_from_an_env_file_is_the_same_or_refused(void **state)
{
	static const char *const same[] = { "%s\r", "%s ", " \t%s/ \r\n" };
	static const char *const refused[][2] = {
		{ "\"%s\"", "quotes" },	      { "'%s'\r", "quotes" },
		{ "%s\"", "quotes" },	      { "~%s", "~" },
		{ "$HOME%s", "variable" },    { "%s/${USER}", "variable" },
		{ "%s # shared", "comment" }, { "%s\t#shared", "comment" },
		{ "%s\nX=1", "line break" },
	};
	const char *const *change;
	struct gpulock_lock *lock;

	start_holder(NULL, "device=a");
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		spell_directory(refused[i][0]);
		assert_int_equal(try_words("device=a wait=0"), -EINVAL);
		assert_contains(gpulock_message(), refused[i][1]);
	}
	for (size_t i = 0; i < COUNT_OF(same); i++) {
		spell_directory(same[i]);
		assert_int_equal(try_words("device=a wait=0"), -EBUSY);
	}
	require(!acquire_words("device=b", &lock) && !gpulock_lock_environment(lock, &change));
	while (change[1])
		change++;
	assert_string_equal(*change + strlen("GPULOCK_DIR="), scratch_path("locks"));
	gpulock_release(lock);
}

static void a_directory_with_no_room_for_a_name_is_refused(void **state)
{
	char path[PATH_MAX] = "/";

	memset(path + 1, 'x', sizeof(path) - 2);
	setenv("GPULOCK_DIR", path, 1);
	assert_int_equal(try_words("device=a"), -ENAMETOOLONG);
	assert_contains(gpulock_message(), "GPULOCK_DIR is too long");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(bad_values_are_refused_and_change_nothing),
		sandbox_test(null_pointers_are_errors),
		sandbox_test(label_cannot_forge_a_record_or_reach_the_terminal),
		sandbox_test(environment_shows_a_child_its_devices),
		sandbox_test(a_directory_from_an_env_file_is_the_same_or_refused),
		sandbox_test(a_directory_with_no_room_for_a_name_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
