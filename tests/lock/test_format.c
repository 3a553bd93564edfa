// SPDX-License-Identifier: MIT
/*
 * Version 1 of the directory, as gpulock(5) gives it. The samples stand for what released
 * programs have stored: they must never change, and these tests must pass in every later release.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "format/offsets.h"
#include "lock/disabled.h"
#include "lock/slot.h"
#include "private.h"
#include "queue/build.h"
#include "queue/roster.h"
#include "store/history.h"
#include "store/settings.h"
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

static struct byte_range mark_named(const char *name)
{
	const char *at = gpulock_text_field(sample("marks"), name);
	int64_t start, length;

	require(at && sscanf(at, "%" SCNd64 " %" SCNd64, &start, &length) == 2);
	return (struct byte_range){ start, start + length };
}

static void set_mark(const char *name)
{
	require(!gpulock_bytes_lock(open_for_test("", O_RDONLY), F_RDLCK, mark_named(name)));
}

static void hold_sample(const char *name, struct byte_range bytes)
{
	const char *path = lock_path(name);

	write_file(path, sample(name));
	require(!gpulock_bytes_lock(open_for_test(name, O_RDWR), F_WRLCK, bytes));
}

static void old_files_are_read_whole(void **state)
{
	const struct record *record;
	struct roster roster;

	hold_sample("a.lock", (struct byte_range){ 16, 2064 });
	hold_sample("+3.ticket", WHOLE_FILE);
	require(!gpulock_roster_read(NULL, 0, &roster) && roster.holder_count == 2 &&
		roster.waiter_count == 1);
	for (uint32_t slot = 0; slot < 2; slot++) {
		char text[RECORD_SIZE];

		gpulock_record_format(&roster.holders[slot].record, text);
		assert_memory_equal(text, sample("a.lock") + 16 + slot * 1024, 1024);
	}
	assert_int_equal(roster.holders[1].depth, 1);
	assert_int_equal(roster.holders[1].weight, WEIGHT_WHOLE / 2);
	record = &roster.waiters->record;
	assert_string_equal(roster.queue.scopes[roster.queue.wants->scope].key, "b");
	assert_int_equal(roster.waiters->order, 5 * 8192 + 3);
	assert_int_equal(record->process.pid, 4300);
	assert_string_equal(record->label, "bench");
	gpulock_roster_free(&roster);
}

static void old_records_are_counted(void **state)
{
	hold_sample("a.lock", (struct byte_range){ 16, 2064 });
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

static void old_programs_see_a_new_holder(void **state)
{
	struct byte_range found, expected = mark_named("holder");

	start_holder(NULL, "device=a fraction=3/4");
	require(gpulock_bytes_find(open_for_test("", O_RDONLY),
				   (struct byte_range){ 0, INT64_C(1) << 62 }, &found) == 1);
	assert_memory_equal(&found, &expected, sizeof(found));
	require(gpulock_bytes_find(open_for_test("a.lock", O_RDONLY), WHOLE_FILE, &found) == 1);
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

struct bytes {
	size_t size;
	char data[4096];
};

static struct bytes bytes_of(const char *path)
{
	struct bytes bytes = { 0 };
	FILE *file = fopen(path, "re");

	require(file);
	bytes.size = fread(bytes.data, 1, sizeof(bytes.data) - 1, file);
	fclose(file);
	return bytes;
}

static struct bytes later_sample(const char *name)
{
	return bytes_of(source_path("tests/lock/samples/v1.1/%s", name));
}

/* Returns a descriptor for the copy. */
static int copy_later_sample(const char *name, const char *as)
{
	struct bytes bytes = later_sample(name);
	int fd;

	write_file(lock_path(as), "");
	fd = open_for_test(as, O_RDWR);
	require(!fchmod(fd, 0644) && write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size);
	return fd;
}

static void hold_later_sample(const char *name, struct byte_range bytes)
{
	require(!gpulock_bytes_lock(copy_later_sample(name, name), F_WRLCK, bytes));
}

static void assert_is_sample(const char *name, const char *data, size_t size)
{
	struct bytes expected = later_sample(name);

	assert_int_equal(size, expected.size);
	assert_memory_equal(data, expected.data, size);
}

static const struct directory *directory(void)
{
	static struct directory dir;

	require(!gpulock_directory_open(&dir, true));
	sandbox_defer(close_later, (void *)(intptr_t)dir.fd);
	return &dir;
}

static void the_policy_is_read_and_written_alike(void **state)
{
	struct policy policy;
	struct bytes written;

	copy_later_sample("policy", "policy");
	assert_int_equal(gpulock_settings_read_policy(directory(), &policy), 0);
	assert_true(policy.fair);
	assert_int_equal(policy.patience, 90 * 60 * 1000);
	require(!unlink(lock_path("policy")) && !private_write_policy(directory(), policy));
	written = bytes_of(lock_path("policy"));
	assert_is_sample("policy", written.data, written.size);
}

static void so_is_history_with_its_running_sum(void **state)
{
	static const struct history_entry expected[] = {
		{ 1798100000000, 1798100060000, 1798103660000, WEIGHT_EXCLUSIVE, 2 * WEIGHT_WHOLE,
		  ENDED_EXITED, 1 << 8, .keys = "a,b", .program = "python", .label = "nightly" },
		{ 1798190000000, 1798190000000, 1798190600000, WEIGHT_WHOLE / 4, WEIGHT_WHOLE / 4,
		  ENDED_OUT_OF_TIME, 15, .keys = "b", .program = "ctest", .label = "" },
	};
	const int64_t week_later = expected[1].ended + INT64_C(7) * 86400 * 1000;
	struct bytes text = later_sample("history");
	struct buffer again = { 0 };
	struct history_entry entry;
	char name[32], *rest = text.data;

	for (size_t i = 0; i < COUNT_OF(expected); i++) {
		require(gpulock_history_parse(strsep(&rest, "\n"), &entry));
		gpulock_history_format(&entry, &again);
		entry = expected[i];
		gpulock_history_add(directory(), &entry);
	}
	assert_is_sample("history", again.data, again.length);
	free(again.data);
	snprintf(name, sizeof(name), "history.%u", geteuid());
	text = bytes_of(lock_path(name));
	assert_is_sample("history", text.data, text.size);

	require(!unlink(lock_path(name)));
	gpulock_text_append(name, sizeof(name), ".old");
	copy_later_sample("history", name);
	assert_int_equal(2 * gpulock_history_use(directory(), geteuid(), week_later), 6653698);
}

static void a_holders_limit_is_read(void **state)
{
	char text[RECORD_SIZE];
	struct roster roster;

	hold_later_sample("a.lock", (struct byte_range){ 16, 1040 });
	require(!gpulock_roster_read(NULL, 0, &roster) && roster.holder_count == 1);
	assert_int_equal(roster.holders->record.ends_ms, 1798197510000);
	assert_int_equal(roster.queue.holders->gone, 1798197520000);
	gpulock_record_format(&roster.holders->record, text);
	assert_memory_equal(text, later_sample("a.lock").data + 16, 1024);
	gpulock_roster_free(&roster);
}

static void a_marker_disables_and_its_guard_is_no_holder(void **state)
{
	struct disabling disabling;
	struct roster roster;

	copy_later_sample("c.disabled", "c.disabled");
	copy_later_sample("c.lock", "c.lock");
	assert_true(gpulock_disabling_read(directory(), "c", &disabling));
	assert_string_equal(disabling.reason, "fan is loud");
	assert_int_equal(try_words("device=c wait=0"), -EBUSY);
	require(!gpulock_roster_read(NULL, 0, &roster));
	assert_int_equal(roster.holder_count, 0);
	gpulock_roster_free(&roster);
	require(!unlink(lock_path("c.disabled")));
	assert_int_equal(try_words("device=c wait=0"), 0);
}

static struct ticket later_ticket(const char *name)
{
	struct buffer again = { 0 };
	struct ticket ticket;

	require(gpulock_ticket_parse(later_sample(name).data, &ticket));
	gpulock_ticket_format(&ticket, &again);
	assert_is_sample(name, again.data, again.length);
	free(again.data);
	return ticket;
}

static void the_later_lines_of_tickets_are_read(void **state)
{
	struct ticket ticket = later_ticket("+0.ticket");

	assert_int_equal(ticket.duration, 70000);
	assert_true(ticket.all && !ticket.nice && !ticket.force && ticket.ancestry.known);
	assert_int_equal(ticket.ancestry.parent_count, 3);
	assert_int_equal(ticket.ancestry.parents[1], 812);
	ticket = later_ticket("+1.ticket");
	assert_true(!ticket.duration && !ticket.all && ticket.nice && ticket.force);
	assert_int_equal(ticket.wants[1].scope_id, gpulock_hash("a/0"));
	assert_int_equal(ticket.ancestry.within[0], gpulock_hash("a/0"));
}

static void the_table_is_read_and_its_rows_keep_their_places(void **state)
{
	const struct waiter *first, *second;
	struct roster roster;

	if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		skip_because("the sample of the table is little-endian");
	hold_later_sample("+0.ticket", WHOLE_FILE);
	hold_later_sample("+1.ticket", WHOLE_FILE);
	copy_later_sample("queue", "queue");
	require(!gpulock_roster_read(NULL, 0, &roster));
	first = gpulock_queue_find_waiter(&roster.queue, 5 * 8192 + 0);
	second = gpulock_queue_find_waiter(&roster.queue, 6 * 8192 + 1);
	require(first && second);
	assert_int_equal(first->duration, 70000);
	assert_int_equal(first->since, 1798193910000);
	assert_int_equal(first->front_since, 1798193913000);
	assert_true(first->held_up && !first->looking && !first->nice);
	assert_int_equal(second->uid, 1001);
	assert_true(!second->held_up && second->looking && second->nice && !second->front_since);
	gpulock_roster_free(&roster);

	/* Only a row whose kind matches its ticket can do this. */
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	assert_int_equal(try_words("device=c wait=0" WORD_NICE), -EBUSY);
	assert_int_equal(try_words("device=c wait=0"), 0);
}

static void refuse_report(void *data, const char *name)
{
	fail_msg("%s was reported", name);
}

static void a_spare_lock_file_is_reaped_in_silence(void **state)
{
	copy_later_sample("spare", "a.1000.spare");
	assert_int_equal(private_reap(refuse_report, NULL), 0);
	assert_int_equal(count_lock_files("a."), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(old_files_are_read_whole),
		sandbox_test(old_records_are_counted),
		sandbox_test(old_marks_and_tokens_are_honoured),
		sandbox_test(old_programs_see_a_new_holder),
		sandbox_test(later_versions_count_as_exclusive_and_new_keys_are_ignored),
		sandbox_test(the_policy_is_read_and_written_alike),
		sandbox_test(so_is_history_with_its_running_sum),
		sandbox_test(a_holders_limit_is_read),
		sandbox_test(a_marker_disables_and_its_guard_is_no_holder),
		sandbox_test(the_later_lines_of_tickets_are_read),
		sandbox_test(the_table_is_read_and_its_rows_keep_their_places),
		sandbox_test(a_spare_lock_file_is_reaped_in_silence),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
