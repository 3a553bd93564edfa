// SPDX-License-Identifier: MIT
/*
 * Version 1 of the directory, as gpulock(5) gives it. The samples stand for programs built against
 * the first release: they must never change, and these tests must pass in every later one.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "lock/slot.h"
#include "queue/roster.h"
#include "support/locks.h"

static const char *sample(const char *name)
{
	return read_file(source_path("tests/lock/samples/v1/%s", name));
}

static void close_later(void *fd)
{
	close((int)(intptr_t)fd);
}

static int open_for_test(const char *name, int flags)
{
	int fd = open(lock_path(name), flags);

	require(fd >= 0);
	sandbox_defer(close_later, (void *)(intptr_t)fd);
	return fd;
}

static struct span mark_named(const char *name)
{
	const char *at = gpulock_text_field(sample("marks"), name);
	int64_t start, length;

	require(at && sscanf(at, "%" SCNd64 " %" SCNd64, &start, &length) == 2);
	return (struct span){ start, start + length };
}

static void set_mark(const char *name)
{
	require(!gpulock_bytes_lock(open_for_test("", O_RDONLY), F_RDLCK, mark_named(name)));
}

static void hold_sample(const char *name, struct span span)
{
	const char *path = lock_path(name);

	write_file(path, sample(name));
	require(!gpulock_bytes_lock(open_for_test(name, O_RDWR), F_WRLCK, span));
}

static void old_files_are_read_whole(void **state)
{
	const struct record *record;
	struct roster roster;

	hold_sample("a.lock", (struct span){ 16, 2064 });
	hold_sample("+3.ticket", SPAN_ALL);
	require(!gpulock_roster_read(NULL, 0, &roster) && roster.count == 3);
	for (uint32_t slot = 0; slot < 2; slot++) {
		char text[RECORD_SIZE];

		gpulock_record_format(&roster.records[roster.entries[slot].record], text);
		assert_memory_equal(text, sample("a.lock") + 16 + slot * 1024, 1024);
	}
	assert_int_equal(roster.entries[1].depth, 1);
	assert_int_equal(roster.entries[1].weight, WEIGHT_WHOLE / 2);
	record = &roster.records[roster.entries[2].record];
	assert_string_equal(roster.entries[2].key, "b");
	assert_true(roster.entries[2].waiting);
	assert_int_equal(roster.entries[2].order, 5 * 8192 + 3);
	assert_int_equal(record->process.pid, 4300);
	assert_string_equal(record->label, "bench");
	gpulock_roster_free(&roster);
}

static void old_records_are_counted(void **state)
{
	hold_sample("a.lock", (struct span){ 16, 2064 });
	assert_int_equal(try_words("device=a fraction=1/3 wait=0"), -EBUSY);
	assert_int_equal(try_words("device=a fraction=1/4 wait=0"), 0);
	assert_memory_equal(read_file(lock_path("a.lock")), "4250\n", 5);
}

static void old_marks_and_tokens_are_honoured(void **state)
{
	set_mark("holder");
	set_mark("named");
	assert_int_equal(try_words("name=build shared wait=0"), -EBUSY);
	assert_int_equal(try_words("device=a fraction=1/3 wait=0"), -EBUSY);
	assert_int_equal(try_words("device=a fraction=1/4 wait=0"), 0);
	set_mark("grant");
	set_mark("nested");
	setenv("GPULOCK_TOKEN", sample("token"), 1);
	assert_int_equal(try_words("device=a fraction=2/3 wait=0"), -EBUSY);
	assert_int_equal(try_words("device=a fraction=1/2 wait=0"), 0);
}

static void old_waiter_keeps_its_place(void **state)
{
	set_mark("waiter");
	hold_sample("+3.ticket", SPAN_ALL);
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	assert_contains(gpulock_message(), "1 ahead");
}

static void old_programs_see_a_new_holder(void **state)
{
	struct span found, expected = mark_named("holder");

	start_holder(NULL, "device=a fraction=3/4");
	require(gpulock_bytes_find(open_for_test("", O_RDONLY),
				   (struct span){ 0, INT64_C(1) << 62 }, &found) == 1);
	assert_memory_equal(&found, &expected, sizeof(found));
	require(gpulock_bytes_find(open_for_test("a.lock", O_RDONLY), SPAN_ALL, &found) == 1);
	assert_int_equal(found.start, 16);
	assert_int_equal(found.end, 1040);
	assert_int_equal(count_lock_files("a.0.fifo"), 1);
}

static void later_versions_count_as_exclusive_and_new_keys_are_ignored(void **state)
{
	char text[RECORD_SIZE] = "version=2\nfuture=1\npid=7\nslots=0=1\n";
	struct record record;

	assert_true(gpulock_record_parse(text, &record));
	assert_int_equal(record.path.steps[0].weight, WEIGHT_EXCLUSIVE);
	text[strlen("version=")] = '1';
	assert_true(gpulock_record_parse(text, &record));
	assert_int_equal(record.path.steps[0].weight, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(old_files_are_read_whole),
		sandbox_test(old_records_are_counted),
		sandbox_test(old_marks_and_tokens_are_honoured),
		sandbox_test(old_waiter_keeps_its_place),
		sandbox_test(old_programs_see_a_new_holder),
		sandbox_test(later_versions_count_as_exclusive_and_new_keys_are_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
