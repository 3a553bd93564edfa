// SPDX-License-Identifier: MIT
/* `gpulock policy`, and the fair policy among real users. */
#include <errno.h>
#include <sys/stat.h>

#include "lab/lab.h"

#define FAIR(patience) output_of(GPULOCK("policy", "fair", "--patience", patience), 0)

static void it_is_shown_set_and_checked(void **state)
{
	assert_string_equal(output_of(GPULOCK("policy"), 0), "arrival\n");
	assert_int_equal(access(scratch_path("locks"), F_OK), -1);
	assert_string_equal(output_of(GPULOCK("policy", " Fair"), 0), "fair --patience 4h00m\n");
	output_of(GPULOCK("policy", "--patience=1h 30m", "fair"), 0);
	assert_contains(output_of(GPULOCK("policy", "fifo"), 125), "'fifo' is not a policy");
	assert_contains(output_of(GPULOCK("policy", "arrival", "--patience", "1h"), 125),
			"goes with");
	assert_contains(output_of(GPULOCK("policy", "fair", "--patience", "0"), 125),
			"more than 0");
	assert_string_equal(output_of(GPULOCK("policy"), 0), "fair --patience 1h30m\n");
	write_file(lock_path("policy"), "\xef\xbb\xbf\r\nOrder = FAIR\r\npatience= 2 h\r\n");
	assert_string_equal(output_of(GPULOCK("policy"), 0), "fair --patience 2h00m\n");
	write_file(lock_path("policy"), "order=lottery\n");
	assert_in_order(output_of(GPULOCK("policy"), 0), "arrival\n", "ignored");
}

static void only_root_or_the_owner_counts(void **state)
{
	need_root();
	start_holder(NULL, "device=a");
	start_waiter(NULL, "device=a,b");
	assert_contains(output_as(as_user_a, GPULOCK("policy", "fair"), 125),
			"only root and the owner");
	FAIR("1h");
	assert_int_equal(try_words("device=b wait=0"), 0);
	require(!chown(lock_path("policy"), USER_A, USER_A));
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	require(!chown(scratch_path("locks"), USER_A, USER_A));
	assert_int_equal(try_words("device=b wait=0"), 0);
	require(!chmod(lock_path("policy"), 0666));
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	output_as(as_user_a, GPULOCK("policy", "fair"), 0);
	assert_int_equal(try_words("device=b wait=0"), 0);
}

static void the_lighter_user_goes_first_from_when_it_is_set(void **state)
{
	struct actor *holder, *sweep[3], *colleague;

	need_root();
	add_history(USER_A, 10 * HOUR_MS, "");
	add_history(USER_B, HOUR_MS, "");
	holder = start_holder(NULL, "device=a");
	for (size_t i = 0; i < COUNT_OF(sweep); i++)
		sweep[i] = start_waiter(AS(USER_A), "device=a label=sweep");
	colleague = start_waiter(AS(USER_B), "device=a label=colleague");
	FAIR("4h");
	assert_in_order(strstr(scene_json(), "\"queue\""), "colleague", "sweep");
	actor_release(holder);
	assert_int_equal(actor_result(colleague), 0);
	holder = start_waiter(AS(USER_B), "device=a");
	output_of(GPULOCK("policy", "arrival"), 0);
	actor_release(colleague);
	for (size_t i = 0; i < COUNT_OF(sweep); i++)
		actor_release(sweep[i]);
	assert_int_equal(actor_result(holder), 0);
}

/* In a long queue, a decision looks only at the first of each user's like requests. */
static void long_sweeps_keep_their_order_past_the_dead_and_the_stopped(void **state)
{
	struct actor *holder, *heavy[40], *light[40];

	need_root();
	FAIR("4h");
	add_history(USER_A, 10 * HOUR_MS, "");
	holder = start_holder(NULL, "device=a");
	for (size_t i = 0; i < COUNT_OF(heavy); i++) {
		heavy[i] = start_waiter(AS(USER_A), "device=a");
		light[i] = start_waiter(AS(USER_B), "device=a");
	}
	actor_stop(light[0]);
	actor_kill(light[5]);
	await(strstr(scene_json(), "\"reason\": \"stopped\""));
	actor_release(holder);
	for (size_t i = 1; i < COUNT_OF(light); i++) {
		if (i != 5)
			actor_release(light[i]);
	}
	for (size_t i = 0; i < COUNT_OF(heavy); i++)
		actor_release(heavy[i]);
}

/* More sorts of request than a decision keeps leaders for, on more devices than a word has bits. */
static void the_smallest_of_many_unlike_requests_goes_first(void **state)
{
	struct actor *holder, *smallest;
	char devices[512] = "";

	for (int i = 0; i < 70; i++)
		gpulock_text_append(devices, sizeof(devices), "d%d,", i);
	setenv("GPULOCK_DEVICES", devices, 1);
	FAIR("4h");
	holder = start_holder(NULL, "gpus=all");
	for (int count = 70; count > 0; count--)
		start_waiter(NULL, text_of("gpus=all fraction=%d/140", 70 + count));
	smallest = start_waiter(NULL, "device=69");
	actor_release(holder);
	assert_int_equal(actor_result(smallest), 0);
}

/* Requests that differ only in how many they ask for are told apart without their tickets. */
static void a_long_queue_of_mixed_sizes_is_served_smallest_first(void **state)
{
	struct actor *holder, *waiters[80];

	FAIR("4h");
	holder = start_holder(NULL, "gpus=all");
	for (size_t i = 0; i < COUNT_OF(waiters); i++)
		waiters[i] = start_waiter(NULL, i % 2 ? "gpus=3" : "gpus=4");
	actor_release(holder);
	for (size_t i = 1; i < COUNT_OF(waiters); i += 2)
		actor_release(waiters[i]);
	for (size_t i = 0; i < COUNT_OF(waiters); i += 2)
		actor_release(waiters[i]);
}

static void running_jobs_and_the_request_itself_count(void **state)
{
	struct actor *holder, *busy, *idle;
	struct command quick;

	need_root();
	FAIR("4h");
	holder = start_holder(NULL, "device=a");
	start_holder(AS(USER_A), "device=b");
	busy = start_waiter(AS(USER_A), "device=a");
	idle = start_waiter(AS(USER_B), "device=a");
	queue_job(&quick, RUN("-d", "a", "-t", "5m", "witness"));
	actor_release(holder);
	expect_witness(&quick);
	assert_finishes(&quick, 0);
	actor_release(idle);
	assert_int_equal(actor_result(busy), 0);
}

static void whatever_fits_passes_until_the_patience_is_over(void **state)
{
	struct actor *holder, *all;

	FAIR("1h");
	holder = start_holder(NULL, "device=a");
	all = start_waiter(NULL, "gpus=all");
	assert_int_equal(try_words("wait=0"), 0);
	assert_contains(scene_json(), "\"state\": \"free\"");
	/* At sixty times this it would be overdue anyway, but the test does not wait so long. */
	FAIR("2s");
	await(try_words("wait=0") == -EBUSY);
	assert_contains(scene_json(), "\"state\": \"promised\"");
	output_of(RUN("-n", "-t", "0.5", "--kill-after", "0.1", "true"), 0);
	output_of(RUN("-n", "-t", "3", "--kill-after", "0.1", "true"), 75);
	actor_release(holder);
	assert_int_equal(actor_result(all), 0);
}

static bool is_first_in_queue(const char *label)
{
	const char *first = strstr(strstr(scene_json(), "\"queue\""), "\"label\": \"");

	return !strncmp(first + strlen("\"label\": \""), label, strlen(label));
}

/* Both of the heavy user's requests have waited as long, but only the older is overdue. */
static void the_oldest_waiter_is_overdue_in_the_end(void **state)
{
	struct actor *holder, *oldest, *next, *light;

	need_root();
	FAIR("0.03s");
	add_history(USER_A, 10 * HOUR_MS, "");
	holder = start_holder(NULL, "device=a");
	oldest = start_waiter(AS(USER_A), "device=a label=oldest");
	next = start_waiter(AS(USER_A), "device=a label=next");
	light = start_waiter(AS(USER_B), "device=a label=light");
	await(is_first_in_queue("oldest"));
	assert_in_order(strstr(scene_json(), "\"queue\""), "light", "next");
	FAIR("1h");
	await(is_first_in_queue("light"));
	FAIR("0.03s");
	await(is_first_in_queue("oldest"));
	actor_release(holder);
	actor_release(oldest);
	actor_release(light);
	assert_int_equal(actor_result(next), 0);
}

static void those_already_waiting_pass_once_it_is_set(void **state)
{
	struct actor *small;

	start_holder(NULL, "device=a");
	start_waiter(NULL, "gpus=all");
	small = start_waiter(NULL, "gpus=1");
	FAIR("1h");
	assert_int_equal(actor_result(small), 0);
}

static void a_dead_or_stopped_favourite_holds_nobody_up(void **state)
{
	need_root();
	FAIR("4h");
	add_history(USER_A, 10 * HOUR_MS, "");
	for (int stopped = 0; stopped < 2; stopped++) {
		struct actor *holder = start_holder(NULL, "device=a");
		struct actor *heavy = start_waiter(AS(USER_A), "device=a");

		(stopped ? actor_stop : actor_kill)(start_waiter(AS(USER_B), "device=a"));
		actor_release(holder);
		actor_release(heavy);
	}
}

static void history_that_is_junk_or_forged_counts_for_nothing(void **state)
{
	struct actor *holder, *first;
	char theirs[PATH_MAX];

	need_root();
	FAIR("4h");
	add_history(USER_B, 10 * HOUR_MS, "");
	snprintf(theirs, sizeof(theirs), "%s", lock_path(text_of("history.%d", USER_B)));
	require(!rename(theirs, lock_path(text_of("history.%d", USER_A))) && !mkfifo(theirs, 0666));
	holder = start_holder(NULL, "device=a");
	first = start_waiter(AS(USER_A), "device=a");
	start_waiter(AS(USER_B), "device=a");
	actor_release(holder);
	assert_int_equal(actor_result(first), 0);
}

static void names_stay_in_the_order_of_arrival(void **state)
{
	FAIR("1h");
	start_holder(NULL, "name=x shared");
	start_waiter(NULL, "name=x");
	assert_int_equal(try_words("name=x shared wait=0"), -EBUSY);
}

/* Of like requests only the first is ranked, so one with a limit must not pass for like. */
static void a_short_job_is_found_behind_its_users_sweep(void **state)
{
	static struct command quick, sweep[70];
	struct actor *holder = start_holder(NULL, "device=a");

	FAIR("4h");
	for (size_t i = 0; i < COUNT_OF(sweep); i++)
		queue_job(&sweep[i], RUN("-d", "a", "test", "-e", "quick"));
	queue_job(&quick, RUN("-d", "a", "--time", "10m", "touch", "quick"));
	actor_release(holder);
	assert_finishes(&quick, 0);
	for (size_t i = 0; i < COUNT_OF(sweep); i++)
		assert_finishes(&sweep[i], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(it_is_shown_set_and_checked),
		wrapper_test(only_root_or_the_owner_counts),
		wrapper_test(the_lighter_user_goes_first_from_when_it_is_set),
		wrapper_test(long_sweeps_keep_their_order_past_the_dead_and_the_stopped),
		wrapper_test(the_smallest_of_many_unlike_requests_goes_first),
		wrapper_test(a_long_queue_of_mixed_sizes_is_served_smallest_first),
		wrapper_test(running_jobs_and_the_request_itself_count),
		wrapper_test(whatever_fits_passes_until_the_patience_is_over),
		wrapper_test(the_oldest_waiter_is_overdue_in_the_end),
		wrapper_test(those_already_waiting_pass_once_it_is_set),
		wrapper_test(a_dead_or_stopped_favourite_holds_nobody_up),
		wrapper_test(history_that_is_junk_or_forged_counts_for_nothing),
		wrapper_test(names_stay_in_the_order_of_arrival),
		wrapper_test(a_short_job_is_found_behind_its_users_sweep),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
