// SPDX-License-Identifier: MIT
/* By default a request waits for outsiders, for nothing harmless, and holds up nobody meanwhile. */
#include "monitor/scene.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "support/locks.h"

#define SHOW_MASK "printenv", "CUDA_VISIBLE_DEVICES"
#define HOLD "sh", "-c", "echo in; cat"
#define AWAIT " flags=256"
#define IGNORE " flags=512"

static struct command command, other;

#define assert_starts(...) assert_runs(&other, GPULOCK("run", "-n", __VA_ARGS__, "true"), 0)
#define assert_refused(...) assert_runs(&other, GPULOCK("run", "-n", __VA_ARGS__, "true"), 75)

static void enter_with_outsider(void)
{
	scene_enter();
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", scene_start(NULL, NULL));
}

static void start_blocked(struct command *waiter, const char *const argv[])
{
	command_start(waiter, argv, NULL);
	command_expect_error(waiter, "without a lock");
}

static void it_says_who_is_there_and_takes_the_card_that_frees_first(void)
{
	scene_enter();
	scene_describe("gpu used=20G; gpu used=9G; process pid=1 memory=20G");
	assert_in_order(scene_json(), "\"state\": \"occupied\"", "\"state\": \"occupied\"");
	command_start(&command, GPULOCK("run", SHOW_MASK), NULL);
	command_expect_error(&command, "--ignore-outsiders");
	assert_in_order(command.err.text, "(pid 1,", "with 20G");
	scene_describe("gpu used=20G; gpu; process pid=1 memory=20G");
	assert_finishes(&command, 0);
	assert_string_equal(command.out.text, "1\n");
	assert_int_equal(machine_calls("nvmlInit"), 2);
}

static void a_share_waits_for_its_memory_beyond_what_was_promised(void)
{
	scene_enter();
	scene_describe("gpu memory=48G used=21G; gpu; process pid=1 memory=21G");
	assert_refused("-d0", "--mem=40G");
	assert_refused("-d0", "--fraction=2/3");
	assert_starts("-d0", "--mem=27G");
	assert_starts("-d0", "--shared");
	assert_starts("-d0", "--mem=40G", "--ignore-outsiders");
	start_holder(NULL, "device=0 mem=20G");
	assert_starts("-d0", "--mem=7G");
	start_blocked(&command, GPULOCK("run", "-d0", "--mem=8G", "true"));
	scene_describe("gpu memory=48G used=2G; gpu; process pid=1 memory=2G");
	assert_finishes(&command, 0);
}

static void a_sharer_counts_for_what_it_uses_if_that_is_more(void)
{
	struct actor *sharer;

	scene_enter();
	sharer = start_holder(NULL, "device=0 mem=12G");
	scene_describe("gpu used=13G; gpu; process pid=%d memory=12800M", sharer->pid);
	assert_starts("-d0", "--mem=12G");
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", sharer->pid);
	assert_refused("-d0", "--mem=12G");
	assert_contains(other.err.text, "more than they asked for");
	assert_starts("-d0", "--mem=3G");
	/* Memory that no process explains is the sharer's only as far as its share goes. */
	scene_describe("gpu used=12G; gpu");
	assert_starts("-d0", "--mem=12G");
	scene_describe("gpu used=22G; gpu");
	assert_refused("-d0", "--mem=12G");
}

/* That read would last as long as the holder was stuck in the driver, past any timeout. */
static void a_request_does_not_read_a_holders_arguments(void)
{
	int events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC), pin;
	struct inotify_event event;
	char path[32];

	scene_enter();
	snprintf(path, sizeof(path), "/proc/%d/cmdline",
		 start_holder(NULL, "device=0 mem=12G")->pid);
	/* A file in /proc keeps its inode only while it is open. */
	pin = open(path, O_RDONLY | O_CLOEXEC);
	assert_true(inotify_add_watch(events, path, IN_OPEN) >= 0);
	assert_starts("-d0", "--mem=12G");
	assert_int_equal(read(events, &event, sizeof(event)), -1);
	scene_json();
	assert_int_equal(read(events, &event, sizeof(event)), sizeof(event));
	close(pin);
	close(events);
}

static void a_sharer_in_another_directory_is_no_outsider(void)
{
	struct actor *sharer;

	scene_enter();
	sharer = start_holder(&(struct role){ .prepare = use_other_directory }, "device=0 mem=12G");
	scene_describe("gpu used=12G; gpu; process pid=%d memory=12G load=90", sharer->pid);
	assert_starts("-d0", "--mem=12G");
	assert_starts("-d0", "--mem=12G", "--idle");
	assert_false(scene_occupant(&scene_snapshot()->resources[0], sharer->pid)->outsider);
	scene_describe("gpu used=20G; gpu; process pid=%d memory=12G; process pid=1 memory=8G",
		       sharer->pid);
	assert_refused("-d0", "--mem=12G");
}

static void the_library_waits_only_for_a_budget_or_when_asked(void)
{
	scene_enter();
	scene_describe("gpu used=20G; gpu; process pid=1 memory=20G");
	assert_int_equal(try_words("device=0 wait=0"), 0);
	assert_int_equal(machine_calls("nvmlInit"), 0);
	assert_int_equal(try_words("device=0 mem=8G wait=0"), -EBUSY);
	assert_int_equal(machine_calls("nvmlInit"), 1);
	assert_int_equal(try_words("device=0 mem=8G wait=0" IGNORE), 0);
	assert_int_equal(try_words("device=0 fraction=1/2 wait=0"), 0);
	assert_int_equal(try_words("device=0 fraction=1/2 wait=0" AWAIT), -EBUSY);
	assert_int_equal(try_words("device=0 shared wait=0" AWAIT), 0);
	assert_int_equal(try_words("device=0 wait=0.2" AWAIT), -ETIMEDOUT);
	assert_contains(gpulock_message(), "(pid 1,");
}

static void nothing_harmless_blocks(void)
{
	static const char *const machines[] = {
		"gpu used=20G load=95; gpu; process pid=1 memory=20G load=95 graphics=1",
		"gpu used=8G load=12; gpu; process pid=1 memory=? graphics=1",
		"gpu used=900M load=12; gpu; process pid=1 memory=300M graphics=1; process pid=2 "
		"memory=1M; fail nvmlDeviceGetProcessUtil 3",
		"gpu used=3G load=12 display=1; gpu",
		"gpu load=70; gpu",
		"gpu used=1500M; gpu; process pid=1 memory=700M; process pid=2 memory=700M",
	};

	scene_enter();
	for (size_t i = 0; i < COUNT_OF(machines); i++) {
		scene_describe("%s", machines[i]);
		assert_starts("-d0");
		assert_starts("-d0", "--idle");
		assert_starts("-d0", "--mem=24G");
		assert_int_equal(scene_snapshot()->resources[0].state, STATE_FREE);
	}
	/* Given a choice, a large desktop is still avoided. */
	scene_describe("%s", machines[0]);
	assert_runs(&command, GPULOCK("run", SHOW_MASK), 0);
	assert_string_equal(command.out.text, "1\n");
	/* One that also computes is no desktop. */
	scene_describe("%s; process pid=1 memory=20G", machines[0]);
	assert_refused("-d0");
	scene_describe("gpu used=20G display=1; gpu");
	assert_refused("-d0");
}

static void without_the_drivers_word_an_open_card_blocks_only_on_request(void)
{
	scene_enter();
	scene_start(scene_open, "/dev/nvidia0");
	scene_describe("gpu; gpu; fail nvmlInit 9");
	assert_starts("-d0");
	assert_refused("-d0", "--idle");
}

static void an_amd_desktop_does_not_block(void)
{
	machine_without("libnvidia-ml.so.1");
	machine_add_amd(0, 0xa1);
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1000", "0\n");
	machine_write("/sys/class/drm/renderD128/device/mem_info_vram_used", "8589934592\n");
	machine_write("/sys/class/drm/renderD128/device/gpu_busy_percent", "40\n");
	machine_enter();
	assert_starts("-d0");
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1000", "4294967296\n");
	assert_refused("-d0");
}

static void the_callers_own_job_does_not_block(void)
{
	scene_enter();
	scene_open("/dev/nvidia0");
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G load=99", getpid());
	assert_int_equal(try_words("device=0 mem=20G wait=0"), 0);
	/* A parent that would wait for the command. */
	assert_starts("-d0");
	assert_runs(&command, GPULOCK("run", SHOW_MASK), 0);
	assert_string_equal(command.out.text, "1\n");
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", scene_start(NULL, NULL));
	assert_int_equal(try_words("device=0 wait=0" AWAIT), 0);
	/* Within a lock, the matter has been settled. */
	assert_starts("-d0", "--ignore-outsiders", "gpulock", "run", "-n");
}

static void nor_if_the_driver_knows_it_by_another_pid(void)
{
	pid_t pid;

	scene_enter();
	need_root();
	pid = fork_container();
	if (pid)
		_exit(!!sandbox_wait(pid));
	scene_describe("gpu used=20G; gpu; process pid=4711 memory=12G load=90");
	assert_int_equal(try_words("device=0 wait=0" AWAIT), -EBUSY);
	scene_open("/dev/nvidia0");
	assert_int_equal(try_words("device=0 wait=0" AWAIT), 0);
	assert_starts("-d0");
}

static void load_library(const char *path)
{
	require(dlopen(path, RTLD_LAZY));
}

static void a_program_that_takes_turns_does_not_block_unless_it_fills_the_card(void)
{
	pid_t pid;

	scene_enter();
	pid = scene_start(load_library, build_path("libgpulock.so.1"));
	scene_describe("gpu used=4G; gpu; process pid=%d memory=4G", pid);
	assert_starts("-d0");
	assert_refused("-d0", "--idle");
	assert_refused("-d0", "--mem=22G");
	scene_describe("gpu used=4G; gpu; process pid=%d memory=4G load=90", pid);
	assert_refused("-d0");
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", pid);
	assert_refused("-d0");
}

static void the_previous_holder_blocks_only_while_it_fills_the_card(void)
{
	struct actor *holder, *later;

	scene_enter();
	holder = start_holder(NULL, "device=0");
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", holder->pid);
	command_start(&command, GPULOCK("run", "-d0", HOLD), NULL);
	command_expect_error(&command, "held by");
	later = start_waiter(NULL, "device=0");
	actor_release(holder);
	/* For a moment, the waiter keeps its turn too. */
	assert_int_equal(try_words("device=0 wait=0.3"), -ETIMEDOUT);
	scene_describe("gpu used=4G; gpu; process pid=%d memory=4G", holder->pid);
	command_expect(&command, "in");
	assert_false(actor_answered(later));
	actor_kill(later);
	assert_finishes(&command, 0);
}

static void two_waiters_do_not_wait_for_each_other(void)
{
	struct actor *first, *second;

	scene_enter();
	scene_describe("gpu used=20G; gpu; process pid=1 memory=20G");
	first = start_waiter(NULL, "device=0" AWAIT);
	second = start_waiter(NULL, "device=0" AWAIT);
	scene_describe("gpu used=8G; gpu; process pid=%d memory=4G; process pid=%d memory=4G",
		       first->pid, second->pid);
	assert_int_equal(actor_result(first), 0);
	actor_still_waits(second);
	actor_release(first);
	assert_int_equal(actor_result(second), 0);
}

static void holds_up_nobody_under(const char *policy)
{
	struct command early;

	enter_with_outsider();
	assert_runs(&command, GPULOCK("policy", policy), 0);
	command_start(&early, GPULOCK("run", "-g2", "true"), NULL);
	command_expect_error(&early, "without a lock");
	assert_contains(scene_json(), "\"reason\": \"outsiders\"");
	assert_int_equal(try_words("device=0 wait=0"), 0);
	assert_starts("-d0", "--shared");
	assert_starts("-d0", "--mem=2G");
	assert_starts("-d0", "--ignore-outsiders");
	command_start(&command, GPULOCK("run", HOLD), NULL);
	command_expect(&command, "in");
	assert_starts("-d0", "--shared");
	scene_describe("gpu; gpu");
	await(try_words("device=0 wait=0") == -EBUSY || !strcmp(policy, "fair"));
	assert_finishes(&command, 0);
	assert_finishes(&early, 0);
}

static void a_blocked_waiter_holds_up_nobody(void)
{
	holds_up_nobody_under("arrival");
}

static void nor_under_the_fair_policy(void)
{
	holds_up_nobody_under("fair");
}

static void it_keeps_its_turn_for_a_card_that_is_merely_held(void)
{
	struct actor *holder, *later;

	enter_with_outsider();
	holder = start_holder(NULL, "device=1");
	start_blocked(&command, GPULOCK("run", HOLD));
	assert_int_equal(try_words("device=0 wait=0"), 0);
	later = start_waiter(NULL, "device=1");
	actor_release(holder);
	command_expect(&command, "in");
	actor_still_waits(later);
	actor_kill(later);
	assert_finishes(&command, 0);
}

static void those_who_queued_before_the_outsider_was_seen_pass_too(void)
{
	struct actor *holder, *later;

	enter_with_outsider();
	holder = start_holder(NULL, "device=0");
	command_start(&command, GPULOCK("run", "-d0", "true"), NULL);
	command_expect_error(&command, "held by");
	later = start_waiter(NULL, "device=0");
	actor_release(holder);
	assert_int_equal(actor_result(later), 0);
	actor_release(later);
	scene_describe("gpu; gpu");
	assert_finishes(&command, 0);
}

static void when_outsiders_leave_the_order_is_that_of_arrival(void)
{
	static const char *const options[] = { "-d0", "-d0", "--mem=20G", "-d0", "-g1" };
	static struct command waiters[COUNT_OF(options)];

	scene_enter();
	scene_describe("gpu used=20G; gpu used=20G");
	for (size_t i = 0; i < COUNT_OF(options); i++)
		start_blocked(&waiters[i], GPULOCK("run", options[i], "sh", "-c",
						   text_of("printf %zu >>order", i)));
	/* One of each kind watches the driver. */
	await(scene_count_drivers() == 3);
	scene_describe("gpu; gpu used=20G");
	for (size_t i = 0; i < COUNT_OF(options); i++)
		assert_finishes(&waiters[i], 0);
	assert_runs(&command, SHELL("cat order"), 0);
	assert_string_equal(command.out.text, "01234");
}

static void status_sees_no_outsider_while_jobs_hand_over(void)
{
	const char *script =
		"for i in $(seq 25); do gpulock run -q -d0 sh -c '"
		"echo \"gpu used=20G; gpu; process pid=$$ memory=20G\" >$DOUBLE_MACHINE.$$;"
		"exec 3</dev/nvidia0; mv $DOUBLE_MACHINE.$$ $DOUBLE_MACHINE; sleep 0.03;"
		"echo \"gpu; gpu\" >$DOUBLE_MACHINE.$$; mv $DOUBLE_MACHINE.$$ $DOUBLE_MACHINE' & "
		"done; wait; touch done";

	scene_enter();
	command_start(&command, SHELL(script), NULL);
	while (access(scratch_path("done"), F_OK)) {
		const struct resource *card = &scene_snapshot()->resources[0];

		assert_int_not_equal(card->state, STATE_OCCUPIED);
		for (size_t i = 0; i < card->occupant_count; i++)
			assert_false(card->occupants[i].outsider && card->occupants[i].use->listed);
	}
	assert_finishes(&command, 0);
}

static void an_outsider_counts_on_a_card_of_unknown_size(void)
{
	scene_enter();
	scene_describe("gpu memory=?; gpu; process pid=1 memory=20G");
	assert_refused("-d0");
}

static void it_outlasts_an_outsider_while_another_card_is_disabled(void)
{
	struct actor *waiter;

	enter_with_outsider();
	assert_runs(&other, GPULOCK("disable", "1"), 0);
	waiter = start_waiter(NULL, "device=0" AWAIT);
	actor_still_waits(waiter);
	actor_next_report(waiter);
	scene_describe("gpu; gpu");
	assert_int_equal(actor_result(waiter), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(it_says_who_is_there_and_takes_the_card_that_frees_first),
		machine_test(a_share_waits_for_its_memory_beyond_what_was_promised),
		machine_test(a_sharer_counts_for_what_it_uses_if_that_is_more),
		machine_test(a_request_does_not_read_a_holders_arguments),
		machine_test(a_sharer_in_another_directory_is_no_outsider),
		machine_test(the_library_waits_only_for_a_budget_or_when_asked),
		machine_test(nothing_harmless_blocks),
		machine_test(without_the_drivers_word_an_open_card_blocks_only_on_request),
		machine_test(an_amd_desktop_does_not_block),
		machine_test(the_callers_own_job_does_not_block),
		machine_test(nor_if_the_driver_knows_it_by_another_pid),
		machine_test(a_program_that_takes_turns_does_not_block_unless_it_fills_the_card),
		machine_test(the_previous_holder_blocks_only_while_it_fills_the_card),
		machine_test(two_waiters_do_not_wait_for_each_other),
		machine_test(a_blocked_waiter_holds_up_nobody),
		machine_test(nor_under_the_fair_policy),
		machine_test(it_keeps_its_turn_for_a_card_that_is_merely_held),
		machine_test(those_who_queued_before_the_outsider_was_seen_pass_too),
		machine_test(when_outsiders_leave_the_order_is_that_of_arrival),
		machine_test(status_sees_no_outsider_while_jobs_hand_over),
		machine_test(an_outsider_counts_on_a_card_of_unknown_size),
		machine_test(it_outlasts_an_outsider_while_another_card_is_disabled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
