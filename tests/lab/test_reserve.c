// SPDX-License-Identifier: MIT
/* `reserve` and `release`: whose a reservation is, and how it ends. */
#include <errno.h>
#include <sys/stat.h>

#include "lab/lab.h"

/* Each is in a shell of its own, as an editor would run it. */
#define WITHIN(script) ARGV("sh", "-c", ". ./variables; " script)
#define RELEASE WITHIN("eval \"$(gpulock release)\"")

static struct command work, editor, other;

/* Keeps the variables in a file, and returns the PID that `status` gives. */
static pid_t reserve_as(void (*prepare)(void), const char *const argv[])
{
	command_start(&other, argv, prepare);
	command_expect_end(&other);
	assert_finishes(&other, 0);
	write_file(scratch_path("variables"), other.out.text);
	return (pid_t)atoi(strstr(strstr(scene_json(), "\"holders\": [{"), "\"pid\": ") + 7);
}

#define reserve(...) reserve_as(NULL, GPULOCK("reserve", __VA_ARGS__))

static bool is_running(pid_t pid)
{
	struct proc_stat stat;

	return !gpulock_proc_stat(pid, &stat) && stat.state != 'Z';
}

static void it_outlives_its_shell_and_nests(void **state)
{
	pid_t keeper = reserve("-d", "b", "-t", "2m", "--label", "it's mine");

	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
	assert_string_equal(output_of(WITHIN("echo $GPULOCK_IDS $CUDA_VISIBLE_DEVICES"), 0),
			    "b 1\n");
	assert_string_equal(output_of(WITHIN("gpulock run -n printenv GPULOCK_IDS"), 0), "b\n");
	assert_contains(output_of(GPULOCK("status"), 0), "it's mine");
	delete_lock_files();
	output_of(WITHIN("gpulock extend 1m"), 0);
	output_of(RELEASE, 0);
	assert_false(is_running(keeper));
	assert_int_equal(try_words("device=b wait=0"), 0);
	assert_contains(output_of(RELEASE, 0), "already ended");
	assert_contains(output_of(GPULOCK("release"), 125), "no reservation");
}

static void release_refuses_while_a_job_is_nested_in_it(void **state)
{
	pid_t keeper = reserve("-d", "a", "-t", "2m");

	start_job(&work, WITHIN("exec gpulock run witness"));
	assert_in_order(output_of(RELEASE, 125), "still at work", text_of("cancel %d", keeper));
	assert_finishes(&work, 0);
	assert_false(device_is_free());
	output_of(GPULOCK("release", text_of("%d", keeper)), 0);
	assert_true(device_is_free());
}

static void cancel_gives_a_nested_job_one_term_and_then_kill(void **state)
{
	pid_t keeper = reserve("-d", "a", "-t", "2m", "--kill-after", "1");

	start_job(&editor, WITHIN("exec witness"));
	start_job(&work, WITHIN("exec gpulock run witness"));
	assert_contains(output_of(GPULOCK("cancel", text_of("%d", keeper)), 0), "cancelled holder");
	command_expect_end(&work);
	assert_int_equal(count_text(work.out.text, "[signal 15]"), 1);
	assert_contains(work.err.text, "cancelled by");
	assert_true(device_is_free());
	assert_finishes(&editor, 0);
	assert_null(strstr(editor.out.text, "signal"));
	assert_contains(output_of(GPULOCK("history", "--json"), 0), "\"outcome\": \"cancelled\"");
}

static void at_the_limit_only_its_work_on_the_card_is_ended(void)
{
	pid_t worker, drawing, outsider, keeper;

	use_witness();
	scene_enter();
	keeper = reserve("-d0", "-t", "4s", "--kill-after", "0.5");
	worker = start_job(&work, WITHIN("exec witness"));
	drawing = start_job(&editor, WITHIN("exec witness 3</dev/nvidia0"));
	outsider = start_job(&other, WITHIN("exec env -u GPULOCK_TOKEN witness"));
	scene_describe("gpu; gpu; process pid=%d; process pid=%d graphics=1; process pid=%d",
		       worker, drawing, outsider);
	expect_signal(&work, SIGTERM);
	assert_int_equal(command_wait(&work), KILLED_BY(SIGKILL));
	command_expect_error(&work, "reservation is over");
	await_end(keeper);
	assert_finishes(&editor, 0);
	assert_finishes(&other, 0);
	assert_null(strstr(editor.out.text, "signal"));
	assert_null(strstr(other.out.text, "signal"));
	assert_contains(output_of(GPULOCK("history", "--json"), 0), "\"outcome\": \"out_of_time");
}

/* As in a container, where the driver's PIDs are the host's. */
static void without_the_drivers_list_cuda_is_told_from_a_monitor(void)
{
	use_witness();
	scene_enter();
	machine_write("/dev/nvidia-uvm", "");
	reserve("-d0", "-t", "2m");
	scene_describe("gpu used=2G; gpu");
	start_job(&editor, WITHIN("exec witness 3</dev/nvidia0"));
	assert_contains(
		output_of(RELEASE, 125),
		text_of("pid %d (witness)",
			start_job(&work, WITHIN("exec witness 3</dev/nvidia0 4</dev/nvidia-uvm"))));
	assert_finishes(&work, 0);
	output_of(RELEASE, 0);
}

static void its_processes_are_no_outsiders_to_anyone(void)
{
	pid_t worker, outsider;

	need_root();
	use_witness();
	scene_enter();
	reserve("-d0", "-t", "2m", "--fraction", "1/2");
	worker = start_job(&work, WITHIN("exec witness"));
	outsider = scene_start(NULL, NULL);
	scene_describe("gpu used=2G; gpu; process pid=%d memory=1G; process pid=%d memory=1G",
		       worker, outsider);
	assert_false(scene_occupant(scene_snapshot()->resources, worker)->outsider);
	assert_true(scene_occupant(scene_snapshot()->resources, outsider)->outsider);
	scene_describe("gpu used=11G; gpu; process pid=%d memory=11G", worker);
	require(!chmod("/dev/nvidia0", 0666) && !chmod("/dev/nvidia1", 0666));
	output_as(as_user_a, RUN("-n", "-d0", "--fraction", "1/2", "true"), 0);
	assert_contains(output_of(RELEASE, 125), text_of("pid %d (witness)", worker));
	kill_child(worker);
	output_of(RELEASE, 0);
}

static void a_worker_that_has_set_its_title_is_known_by_its_parent(void)
{
	scene_enter();
	reserve("-d0", "-t", "2m");
	command_start(&work,
		      WITHIN("exec sh -c \"perl -e '\\$0 = q(x) x 99; \\$| = 1; print qq(\\$\\$ "
			     "up\\n); <STDIN>'; :\""),
		      NULL);
	command_expect(&work, " up\n");
	scene_describe("gpu; gpu; process pid=%d", atoi(work.out.text));
	assert_contains(output_of(RELEASE, 125), "still at work");
	assert_finishes(&work, 0);
	output_of(RELEASE, 0);
}

static void an_idle_one_gives_way_and_a_stray_is_ended(void)
{
	pid_t keeper, stray;

	use_witness();
	scene_enter();
	start_holder(NULL, "device=1");
	keeper = reserve("-d0", "-t", "2m", "--max-idle", "1ms");
	stray = start_job(&work, WITHIN("exec witness"));
	scene_describe("gpu; gpu; process pid=%d gpu=1", stray);
	command_expect_error(&work, "is using GPU 1, which is someone else's");
	expect_signal(&work, SIGTERM);
	assert_true(is_running(keeper));
	output_of(RUN("-d0", "true"), 0);
	assert_contains(output_of(GPULOCK("history", "--json"), 0), "\"outcome\": \"idle\"");
}

static void it_lasts_as_long_as_a_process(void **state)
{
	pid_t owner = start_sleeper();

	assert_int_equal(reserve("--pid", text_of("%d", owner)), owner);
	assert_contains(other.err.text, "is using no GPU");
	assert_false(device_is_free());
	start_job(&work, WITHIN("exec gpulock run witness"));
	kill_child(owner);
	assert_finishes(&work, 0);
	await_free_device();

	owner = start_sleeper();
	reserve("--pid", text_of("%d", owner), "-d", "a");
	output_of(GPULOCK("cancel", text_of("%d", owner)), 0);
	assert_true(device_is_free() && is_running(owner));
}

static void a_running_job_is_adopted_ahead_of_the_queue(void)
{
	struct actor *holder, *waiter;
	pid_t job;

	use_witness();
	scene_enter();
	job = start_job(&work, ARGV("witness"));
	scene_describe("gpu; gpu used=8G; process pid=%d gpu=1 memory=8G", job);
	holder = start_holder(NULL, "device=1");
	assert_in_order(output_of(GPULOCK("reserve", "--pid", text_of("%d", job)), 75), "(exit 75)",
			text_of("pid %d", holder->pid));
	actor_release(holder);

	holder = start_holder(NULL, "device=0");
	waiter = start_waiter(NULL, "device=0,1");
	reserve("--pid", text_of("%d", job));
	assert_contains(other.out.text, "GPULOCK_IDS='" GPU_ID(1) "'");
	assert_false(scene_occupant(&scene_snapshot()->resources[1], job)->outsider);
	actor_release(holder);
	actor_still_waits(waiter);
	kill_child(job);
	assert_int_equal(actor_result(waiter), 0);
}

static void a_named_card_does_not_wait_for_the_process_itself(void)
{
	pid_t job;

	use_witness();
	scene_enter();
	machine_write("/dev/nvidia-uvm", "");
	job = start_job(&work, SHELL("exec witness 4</dev/nvidia-uvm"));
	assert_contains(output_of(GPULOCK("reserve", "--pid", text_of("%d", job)), 125), "with -d");
	start_holder(NULL, "device=0");
	/* It was on another's card before, which is no reason to end it now. */
	scene_describe("gpu; gpu used=8G; process pid=%d gpu=1 memory=8G; process pid=%d", job,
		       job);
	output_of(GPULOCK("reserve", "-n", "-d1", "--pid", text_of("%d", job)), 0);
	command_expect_error(&work, "GPU 0 without its lock");
	assert_int_equal(count_signal(&work, job, SIGTERM), 0);
}

static void a_worker_keeps_it_after_its_launcher_and_another_job_is_spared(void)
{
	pid_t worker, others;

	use_witness();
	scene_enter();
	worker = start_job(
		&work,
		SHELL("exec 3<&0; witness <&3 & read x; gpulock run -d1 witness <&3 & wait"));
	kill(worker, SIGSTOP);
	await_stopped(worker, true);
	command_send(&work, "go\n");
	command_expect(&work, " ready]");
	others = atoi(strrchr(work.out.text, '[') + 1);
	scene_describe("gpu; gpu; process pid=%d; process pid=%d gpu=1", worker, others);
	reserve("--pid", text_of("%d", work.pid));
	assert_contains(other.out.text, "GPULOCK_IDS='" GPU_ID(0) "'");
	/* By its answer, the keeper has looked at the family. */
	output_of(RELEASE, 125);
	kill_child(work.pid);
	assert_contains(output_of(RELEASE, 125), text_of("pid %d (witness)", worker));
	kill(worker, SIGKILL);
	assert_int_equal(try_words("device=0"), 0);
	assert_true(is_running(others));
}

static void one_within_another_gives_one_term_and_no_more_time(void)
{
	use_witness();
	scene_enter();
	reserve("-d0", "-t", "2m", "--kill-after", "1");
	scene_describe("gpu; gpu; process pid=%d",
		       start_job(&work, WITHIN("eval \"$(gpulock reserve -t 1m --kill-after 1)\"; "
					       "gpulock extend 2m; exec witness")));
	command_expect_error(&work, "within another reservation");
	command_expect_error(&work, "extend that first");
	output_of(GPULOCK("cancel", "--mine"), 0);
	command_expect_end(&work);
	assert_int_equal(count_text(work.out.text, "[signal 15]"), 1);
}

static void it_is_its_users_own(void **state)
{
	pid_t keeper;

	need_root();
	keeper = reserve_as(as_user_a, GPULOCK("reserve", "-t", "2m"));
	assert_contains(output_as(as_user_b, GPULOCK("release", text_of("%d", keeper)), 125),
			"another user");
	assert_contains(
		output_as(as_user_b, GPULOCK("reserve", "--pid", text_of("%d", keeper)), 125),
		"another user");
	output_as(as_user_a, GPULOCK("release", text_of("%d", keeper)), 0);
	assert_true(device_is_free());
}

static void a_wait_that_is_killed_fails_the_eval(void **state)
{
	static const int signals[] = { SIGTERM, SIGKILL };

	start_holder(NULL, "device=a");
	for (size_t i = 0; i < COUNT_OF(signals); i++) {
		queue_job(&other, GPULOCK("reserve", "-d", "a", "-t", "2m"));
		kill(other.pid, signals[i]);
		command_expect_end(&other);
		assert_finishes(&other, KILLED_BY(signals[i]));
		write_file(scratch_path("variables"), other.out.text);
		output_of(SHELL("eval \"$(cat variables)\" && exit 0"),
			  signals[i] == SIGTERM ? 143 : 2);
	}
}

static void nothing_is_held_if_the_variables_cannot_be_given(void **state)
{
	assert_contains(output_of(SHELL("gpulock reserve -d a -t 2m >/dev/full"), 125),
			"nothing is reserved");
	assert_true(device_is_free());
}

static void bad_input_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "reserve", "--time or --pid" },
		{ "reserve -t 1h true", "'true' is no option" },
		{ "reserve -t 0", "more than 0" },
		{ "reserve --pid x", "not a PID" },
		{ "reserve --pid 2147483647", "no process" },
		{ "reserve -t 1h --orphans kill", "only for 'gpulock run'" },
		{ "reserve -t 1h --yield", "only for 'gpulock run'" },
		{ "reserve -t 1h -d e", "no device" },
		{ "release 1 2", "only one" },
		{ "release x", "not a PID" },
		{ "release 1", "no reservation" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_contains(
			output_of(SHELL(text_of("eval \"$(gpulock %s)\"", cases[i][0])), 125),
			cases[i][1]);
	assert_contains(output_of(RUN("--pid", "1", "true"), 125), "only for 'gpulock reserve'");
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		wrapper_test(it_outlives_its_shell_and_nests),
		wrapper_test(release_refuses_while_a_job_is_nested_in_it),
		wrapper_test(cancel_gives_a_nested_job_one_term_and_then_kill),
		machine_test(at_the_limit_only_its_work_on_the_card_is_ended),
		machine_test(without_the_drivers_list_cuda_is_told_from_a_monitor),
		machine_test(its_processes_are_no_outsiders_to_anyone),
		machine_test(a_worker_that_has_set_its_title_is_known_by_its_parent),
		machine_test(an_idle_one_gives_way_and_a_stray_is_ended),
		wrapper_test(it_lasts_as_long_as_a_process),
		machine_test(a_running_job_is_adopted_ahead_of_the_queue),
		machine_test(a_named_card_does_not_wait_for_the_process_itself),
		machine_test(a_worker_keeps_it_after_its_launcher_and_another_job_is_spared),
		machine_test(one_within_another_gives_one_term_and_no_more_time),
		wrapper_test(it_is_its_users_own),
		wrapper_test(a_wait_that_is_killed_fails_the_eval),
		wrapper_test(nothing_is_held_if_the_variables_cannot_be_given),
		wrapper_test(bad_input_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
