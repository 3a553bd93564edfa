// SPDX-License-Identifier: MIT
/* What the order of arrival offers with nothing set up: backfill, --nice, packing and forecasts. */
#include <errno.h>
#include <sys/stat.h>

#include "lab/lab.h"

static void a_short_job_gets_a_card_that_is_kept_for_another(void **state)
{
	struct actor *notebook = start_holder(NULL, "device=a"),
		     *all = start_waiter(NULL, "gpus=all label=big");
	const char *refusal = output_of(RUN("-n", "true"), 75);

	assert_in_order(refusal, "GPU 1 (b) is kept for", text_of("(pid %d, big", all->pid),
			"--time 9m", "would start now");
	assert_null(strstr(refusal, "should start"));
	output_of(RUN("-n", "-t", "9m", "true"), 0);
	output_of(RUN("-n", "-t", "9m", "--fraction", "1/2", "-g", "3", "true"), 0);
	output_of(RUN("-n", "-t", "9m", "--kill-after", "2m", "true"), 75);
	output_of(RUN("-n", "-t", "11m", "true"), 75);
	output_of(RUN("-n", "-t", "1m", "-d", "a", "true"), 75);
	assert_int_equal(try_words("wait=0"), -EBUSY);
	assert_in_order(scene_json(), "\"state\": \"held\"", "\"state\": \"promised\"",
			"\"queue\": [{", "big", "\"reason\": \"held\", \"expected_start\": null}]");
	actor_release(notebook);
	assert_int_equal(actor_result(all), 0);
}

static void a_holders_limit_sets_the_window_and_the_forecast(void **state)
{
	struct command holder, both;
	long expected;

	start_job(&holder, RUN("-d", "a", "-t", "2h", "witness"));
	queue_job(&both, RUN("-d", "a,b", "-t", "1h", "true"));
	assert_in_order(output_of(RUN("-n", "-d", "b", "true"), 75), "--time 1h59m would",
			"should start in 3h00m");
	output_of(RUN("-n", "-d", "b", "-t", "1h59m", "true"), 0);
	output_of(RUN("-n", "-d", "b", "-t", "2h1m", "true"), 75);
	expected =
		atol(strstr(scene_json(), "\"expected_start\": ") + strlen("\"expected_start\": "));
	assert_in_range(expected - gpulock_clock_wall() / SECOND, 7100, 7211);
	assert_finishes(&holder, 0);
	assert_finishes(&both, 0);
}

static void one_far_back_in_the_queue_is_woken_to_backfill(void **state)
{
	struct actor *first = start_holder(NULL, "device=a"),
		     *rest = start_holder(NULL, "device=b,c,d");
	struct actor *all = start_waiter(NULL, "gpus=all");
	struct command quick[2];

	for (int i = 0; i < 10; i++)
		start_waiter(NULL, "gpus=1");
	for (size_t i = 0; i < COUNT_OF(quick); i++)
		queue_job(&quick[i], RUN("-t", "1m", "witness"));
	actor_release(rest);
	for (size_t i = 0; i < COUNT_OF(quick); i++)
		expect_witness(&quick[i]);
	actor_release(first);
	actor_still_waits(all);
	for (size_t i = 0; i < COUNT_OF(quick); i++)
		assert_finishes(&quick[i], 0);
	assert_int_equal(actor_result(all), 0);
}

static void a_share_fills_the_room_beside_another(void **state)
{
	start_holder(NULL, "device=a fraction=1/2");
	start_waiter(NULL, "device=a");
	output_of(RUN("-n", "-d", "a", "--fraction", "1/2", "true"), 75);
	output_of(RUN("-n", "-d", "a", "--fraction", "1/2", "-t", "1m", "true"), 0);
	output_of(RUN("-n", "-d", "a", "--fraction", "2/3", "-t", "1m", "true"), 75);
}

static void nice_goes_after_those_who_came_later(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *first = start_waiter(NULL, "device=a label=first" WORD_NICE);
	struct actor *second = start_waiter(NULL, "device=a label=second" WORD_NICE);
	struct actor *later = start_waiter(NULL, "device=a label=later");

	assert_int_equal(later->last.ahead, 0);
	assert_in_order(strstr(scene_json(), "\"queue\""), "later", "first", "\"nice\": true",
			"second");
	actor_release(holder);
	assert_int_equal(actor_result(later), 0);
	actor_still_waits(first);
	actor_release(later);
	assert_int_equal(actor_result(first), 0);
	actor_release(first);
	assert_int_equal(actor_result(second), 0);
}

static void nice_neither_keeps_a_card_nor_backfills(void **state)
{
	start_holder(NULL, "device=a");
	start_waiter(NULL, "device=a,b" WORD_NICE);
	assert_int_equal(try_words("device=b wait=0"), 0);
	start_waiter(NULL, "device=a,c");
	output_of(RUN("-n", "--nice", "-d", "c", "-t", "1s", "true"), 75);
	output_of(RUN("-n", "--nice", "-d", "d", "true"), 0);
}

static void shares_are_packed_or_spread(void **state)
{
	struct gpulock_request *request = request_from("");

	start_holder(NULL, "device=b fraction=1/2");
	start_holder(NULL, "device=c fraction=3/4");
	assert_string_equal(start_holder(NULL, "fraction=1/2" WORD_PACK)->last.text, "b");
	assert_string_equal(output_of(RUN("--pack", "--mem", "4G", "printenv", "GPULOCK_IDS"), 0),
			    "c\n");
	assert_string_equal(output_of(RUN("--mem", "4G", "printenv", "GPULOCK_IDS"), 0), "a\n");
	output_of(GPULOCK("policy", "fair"), 0);
	assert_string_equal(output_of(RUN("--mem", "4G", "printenv", "GPULOCK_IDS"), 0), "c\n");
	assert_string_equal(start_holder(NULL, "mem=4G" WORD_SPREAD)->last.text, "a");
	assert_contains(output_of(RUN("--pack", "--spread", "true"), 125), "together");
	assert_int_equal(gpulock_request_set_flags(request, GPULOCK_PACK | GPULOCK_SPREAD),
			 -EINVAL);
	gpulock_request_free(request);
}

static void whoever_is_listed_has_its_place(void **state)
{
	for (int round = 0; round < 20; round++) {
		struct actor *holder = start_holder(NULL, "gpus=all");
		struct actor *listed = actor_start(NULL, "gpus=all label=listed"), *later;

		while (!strstr(scene_json(), "listed"))
			continue;
		later = actor_start(NULL, "device=d");
		actor_release(holder);
		assert_int_equal(actor_result(listed), 0);
		assert_false(actor_answered(later));
		actor_release(listed);
		actor_release(later);
	}
}

static int count_marks(void)
{
	FILE *locks = fopen("/proc/locks", "re");
	struct stat dir;
	char line[256], seen[16384] = "";
	int count = 0;

	require(locks && !stat(scratch_path("locks"), &dir));
	while (fgets(line, sizeof(line), locks)) {
		const char *range = strstr(line, text_of(":%ju ", (uintmax_t)dir.st_ino));

		/* The list shifts under a reader as other programs lock, so lines can repeat. */
		if (!range || !strstr(line, "READ") || strstr(seen, range))
			continue;
		gpulock_text_append(seen, sizeof(seen), "%s", range);
		count++;
	}
	fclose(locks);
	return count;
}

static void a_long_queue_has_few_marks_and_keeps_its_order(void **state)
{
	struct actor *actors[61] = { start_holder(NULL, "gpus=all") };

	for (size_t i = 1; i < COUNT_OF(actors); i++) {
		actors[i] = start_waiter(NULL, i % 2 ? "gpus=all" : "gpus=3");
		assert_int_equal(actors[i]->last.ahead, i - 1);
	}
	assert_in_range(count_marks(), 1, 140);
	for (size_t i = 0; i + 1 < COUNT_OF(actors); i++) {
		assert_false(actor_answered(actors[i + 1]));
		actor_release(actors[i]);
		assert_int_equal(actor_result(actors[i + 1]), 0);
	}
}

static void a_table_that_is_junk_is_mended(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *first = start_waiter(NULL, "device=a"),
		     *second = start_waiter(NULL, "device=a");
	char junk[4096] = "";

	memset(junk, '\1', sizeof(junk) - 1);
	write_file(lock_path("queue"), junk);
	await(try_words("device=a wait=0") && strstr(gpulock_message(), "2 ahead"));
	actor_release(holder);
	assert_int_equal(actor_result(first), 0);
	actor_release(first);
	assert_int_equal(actor_result(second), 0);
}

static void a_limit_does_not_let_a_nice_job_pass(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a"), *later;
	struct command nice;

	queue_job(&nice, RUN("-d", "a", "--nice", "--time", "1m", "true"));
	later = start_waiter(NULL, "device=a");
	actor_release(holder);
	assert_int_equal(actor_result(later), 0);
	assert_true(gpulock_process_identify(nice.pid, &(struct process){ 0 }));
	actor_release(later);
	assert_finishes(&nice, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(a_short_job_gets_a_card_that_is_kept_for_another),
		wrapper_test(a_holders_limit_sets_the_window_and_the_forecast),
		wrapper_test(one_far_back_in_the_queue_is_woken_to_backfill),
		wrapper_test(a_share_fills_the_room_beside_another),
		wrapper_test(nice_goes_after_those_who_came_later),
		wrapper_test(nice_neither_keeps_a_card_nor_backfills),
		wrapper_test(shares_are_packed_or_spread),
		wrapper_test(whoever_is_listed_has_its_place),
		wrapper_test(a_long_queue_has_few_marks_and_keeps_its_order),
		wrapper_test(a_table_that_is_junk_is_mended),
		wrapper_test(a_limit_does_not_let_a_nice_job_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
