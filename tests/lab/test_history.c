// SPDX-License-Identifier: MIT
/* What is recorded of ended jobs, and `gpulock history`. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lab/lab.h"
#include "store/history.h"

#define HISTORY(...) output_of(GPULOCK("history", __VA_ARGS__), 0)

static const char *own_file(const char *suffix)
{
	return lock_path(text_of("history.%u%s", geteuid(), suffix));
}

static void append(const char *text)
{
	int fd = open(own_file(""), O_WRONLY | O_APPEND | O_CLOEXEC);

	require(write(fd, text, strlen(text)) > 0 && !close(fd));
}

static double hours_used(void)
{
	return use_of_user(geteuid()) / HOUR_MS;
}

static void with_nothing_recorded(void **state)
{
	assert_string_equal(HISTORY("--json"), "{\"version\": 1, \"jobs\": []}\n");
	assert_contains(output_of(GPULOCK("history"), 0), "No job");
	assert_contains(output_of(GPULOCK("history", "--since", "2026-01-01"), 125),
			"how long ago");
	output_of(GPULOCK("history", "--json", "--csv"), 125);
	assert_int_equal(access(scratch_path("locks"), F_OK), -1);
}

static void every_run_is_there_with_its_outcome(void **state)
{
	output_of(RUN("-d", "b,a", "--label", "two", "/bin/sh", "-c", "exit 3", "secret"), 3);
	output_of(RUN("--fraction", "1/4", "sh", "-c", "kill -USR1 $$"), KILLED_BY(SIGUSR1));
	output_of(RUN("--name", "build", "-t", "0.05", "sleep", "600"), 124);
	assert_in_order(HISTORY("--json"),
			"\"label\": \"two\", \"program\": \"sh\", \"devices\": [\"b\", \"a\"]",
			"\"queued\": 1", "\"exited\", \"exit\": 3, \"signal\": null",
			"\"fraction\": 0.250000",
			text_of("\"signalled\", \"exit\": null, \"signal\": %d", SIGUSR1),
			"\"devices\": [], \"name\": \"build\"", "out_of_time");
	assert_null(strstr(read_file(own_file("")), "secret"));
	assert_in_order(output_of(GPULOCK("history"), 0), "2 GPUs", "exit 3", "1/4 GPU", "@build",
			"out of time");
}

static void a_library_lock_is_there_only_if_it_lasted(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a label=long"),
		     *waiter = start_waiter(NULL, "device=a");

	actor_still_waits(waiter);
	actor_next_report(waiter);
	actor_kill(waiter);
	/* A machine that stalls can make any one of them last. */
	for (int i = 0; i < 20; i++)
		try_words("device=b");
	actor_release(holder);
	assert_in_order(HISTORY("--json"), "long", "\"released\", \"exit\": null");
	assert_in_range(count_text(HISTORY("--json"), "released"), 1, 10);
}

static void the_summary_has_hours_waits_and_strips(void **state)
{
	add_history(geteuid(), 10 * HOUR_MS, "long");
	add_history(geteuid(), 2 * HOUR_MS, "short");
	setenv("LC_ALL", "C", 1);
	assert_in_order(output_of(GPULOCK("history"), 0), "  2       12.0        1m00s",
			"GPU 0        ####", "100%\nGPU 1    ", "  0%\n");
	assert_contains(HISTORY("--since", "1 h"), "  2       2.00");
	assert_contains(HISTORY("--user", text_of(" %u ", geteuid())), "short");
	assert_contains(HISTORY("--user", "nobody-at-all"), "No job");
	append("1\t1000\t2000\t3000\t720721\t720720\t1\t0\t0\t0\ta\tancient\t\t.\n");
	assert_in_order(HISTORY("--csv"), "ancient", "1970-01-01T00:00:02.000Z", "long");
	assert_null(strstr(HISTORY("--csv", "--since", "30d"), "ancient"));
}

static void a_label_stays_text(void **state)
{
	static const char *const labels[][2] = {
		{ "=1+1", ",\"'=1+1\"," },	  { " @x", ",\"' @x\"," },
		{ "1e5", ",\"'1e5\"," },	  { "a,\"b\"", ",\"a,\"\"b\"\"\"," },
		{ "7b-model", ",\"7b-model\"," }, { "a\033b", ",\"a\\x1bb\"," },
	};
	static const char *const values[] = { "TRUE",	   "false ", "Mar-1",	 "SEPT2",
					      "1 June 26", "$5",     "5 \u20ac", "R$5",
					      "(5)",	   "#N/A",   "9:30 pm",	 "2026-01-02T03:04",
					      "007",	   "1/2" };
	static const char *const words[] = {
		"true-run", "march", "marker-1", "a1", "run 5", "1_2"
	};

	for (size_t i = 0; i < COUNT_OF(labels); i++) {
		add_history(geteuid(), 1000, labels[i][0]);
		assert_contains(HISTORY("--csv"), labels[i][1]);
	}
	for (size_t i = 0; i < COUNT_OF(values); i++) {
		add_history(geteuid(), 1000, values[i]);
		assert_contains(HISTORY("--csv"), text_of(",\"'%s\",", values[i]));
	}
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		add_history(geteuid(), 1000, words[i]);
		assert_contains(HISTORY("--csv"), text_of(",\"%s\",", words[i]));
	}
	assert_null(strchr(output_of(GPULOCK("history"), 0), '\033'));
	assert_contains(HISTORY("--json"), "\"a,\\\"b\\\"\"");
}

static void a_torn_or_junk_line_costs_only_itself(void **state)
{
	add_history(geteuid(), HOUR_MS, "before");
	append("junk\n\n1\t1\t2\t3\t720721\t720720\t1\t0\t9999999999\t0\ta\ttorn");
	add_history(geteuid(), HOUR_MS, "after");
	assert_int_equal(count_text(HISTORY("--json"), "\"user\""), 2);
	assert_in_range(hours_used() * 100, 199, 200);
}

/* None of them has seen another's line, so the last has only its own hour in its sum. */
static void jobs_that_end_at_once_all_count(void **state)
{
	char line[256] = "";

	add_history(geteuid(), HOUR_MS, "");
	gpulock_text_append(line, sizeof(line), "%s", read_file(own_file("")));
	for (int jobs = 2; jobs <= 40; jobs++) {
		append(line);
		assert_in_range(hours_used() * 100, jobs * 99, jobs * 100);
	}
}

static void use_halves_in_a_week(void **state)
{
	add_history(geteuid(), 7 * 24 * HOUR_MS, "");
	assert_in_range(hours_used(), 121, 121);
	assert_in_range(decayed(1000000, 3 * HALF_LIFE_MS / 2), 353553, 353553);
}

static void the_oldest_go_at_the_cap_but_their_use_stays(void **state)
{
	for (int round = 0; round < 2; round++) {
		add_history(geteuid(), HOUR_MS, round ? "kept" : "oldest");
		/* Junk before the lines that are there, up to the limit. */
		const char *lines = text_of("\n%s", read_file(own_file("")));

		require(!truncate(own_file(""), 0) &&
			!truncate(own_file(""), HISTORY_FILE_SIZE - 1));
		append(lines);
		add_history(geteuid(), HOUR_MS, "");
		assert_int_equal(access(own_file(""), F_OK), -1);
	}
	assert_contains(HISTORY("--csv"), "kept");
	assert_null(strstr(HISTORY("--csv"), "oldest"));
	assert_in_range(hours_used() * 100, 398, 400);
}

static void limit_file_size(void)
{
	require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4096, 4096 }));
}

static void a_failure_to_record_fails_no_job(void **state)
{
	require(!mkdir(own_file(""), 0755));
	assert_string_equal(output_of(RUN("true"), 0), "");
	require(!rmdir(own_file("")) && !symlink(scratch_path("elsewhere"), own_file("")));
	write_file(scratch_path("elsewhere"), "");
	output_of(RUN("true"), 0);
	assert_string_equal(read_file(scratch_path("elsewhere")), "");
	require(!truncate(own_file(""), 8192));
	assert_string_equal(output_as(limit_file_size, RUN("true"), 0), "");
}

static void each_user_has_their_own(void **state)
{
	need_root();
	add_history(USER_A, HOUR_MS, "first");
	output_as(as_user_b, RUN("--label", "second", "true"), 0);
	assert_in_order(output_as(as_user_b, GPULOCK("history"), 0), "61001 ", "61002 ", "(all)");
	assert_null(strstr(HISTORY("--json", "--user", "61002"), "first"));
	require(!chown(lock_path("history.61001"), USER_B, USER_B));
	assert_null(strstr(HISTORY("--json"), "first"));
}

static void a_long_name_keeps_clear_of_the_next_column(void **state)
{
	need_root();
	add_history(1234567890, HOUR_MS, "");
	assert_contains(output_of(GPULOCK("history"), 0), " 12345... 1 GPU");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(with_nothing_recorded),
		wrapper_test(every_run_is_there_with_its_outcome),
		wrapper_test(a_library_lock_is_there_only_if_it_lasted),
		wrapper_test(the_summary_has_hours_waits_and_strips),
		wrapper_test(a_label_stays_text),
		wrapper_test(a_torn_or_junk_line_costs_only_itself),
		wrapper_test(jobs_that_end_at_once_all_count),
		wrapper_test(use_halves_in_a_week),
		wrapper_test(the_oldest_go_at_the_cap_but_their_use_stays),
		wrapper_test(a_failure_to_record_fails_no_job),
		wrapper_test(each_user_has_their_own),
		wrapper_test(a_long_name_keeps_clear_of_the_next_column),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
