// SPDX-License-Identifier: MIT
/* Refusals, signals, limits, kills and strays in a lazy job. */
#include <sys/wait.h>

#include "api/lazy.h"
#include "lazy/common.h"

static struct command job, holder, other;

static void expect_refusal(const char *why, const char *status)
{
	command_expect_error(&job, "(cuda) gets no GPU, so it is ended: ");
	command_expect_error(&job, why);
	command_expect(&job, status);
}

static void a_wait_that_times_out_ends_the_process_and_fails_the_run(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	start_shell(&job, LAZY("-w", "0.2", "--report", "report", "sh"));
	type(&job, "cuda init; echo status $?");
	expect_refusal("timed out", "status 75");
	assert_null(strstr(job.out.text, " on "));
	assert_finishes(&holder, 0);
	type_for_cards(&job, "cuda init", "0");
	assert_finishes(&job, 75);
	assert_contains(job.err.text, "could not have a GPU");
	assert_contains(read_file(scratch_path("report")), "\"not_obtained\"");
}

static void the_conflict_status_is_the_runs_alone(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	assert_runs(&job, LAZY("-n", "-E", "0", "sh", "-c", "cuda init; echo status $?; exit 9"),
		    0);
	assert_string_equal(job.out.text, "status 75\n");
	assert_runs(&job,
		    LAZY("-n", "-E", "0", "sh", "-c", "cuda init; cuda mask=1 init; cuda init"),
		    125);
	assert_contains(job.err.text, "whenever it needed one: CUDA_VISIBLE_DEVICES is '1'");
	assert_runs(&job, LAZY("-n", "--abort-on-error", "cuda", "init"), KILLED_BY(SIGABRT));
}

static void a_wait_that_fails_does_the_same(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("sh"));
	machine_describe("gpu mode=2");
	type(&job, "cuda init; echo status $?");
	expect_refusal("prohibited", "status 125");
	assert_finishes(&job, 125);
}

static void signals_are_passed_on_while_the_keeper_queues(void)
{
	use_machine("gpu");
	use_witness();
	hold_card(&holder, "0");
	command_start(&job, LAZY("sh", "-c", "cuda init & exec witness"), NULL);
	expect_witness(&job);
	await_waiters(1);
	command_start(&other, RUN("sh", "-c", "echo behind; cat"), NULL);
	await_waiters(2);
	require(!kill(job.pid, SIGUSR1));
	assert_int_equal(count_signal(&job, job.pid, SIGUSR1), 1);
	assert_finishes(&holder, 0);
	expect_cards(&job, "0");
	command_expect(&other, "behind");
	assert_finishes(&job, 0);
}

static void the_keeper_leaves_the_queue_when_nobody_is_asking(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	start_shell(&job, LAZY("sh"));
	type(&job, "cuda init &");
	await_waiters(1);
	type(&job, "kill $!");
	await_waiters(0);
	assert_finishes(&job, 0);
}

static void a_process_that_is_stopped_is_not_given_the_card(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	start_shell(&job, LAZY("sh"));
	type(&job, "cuda init &");
	await_waiters(1);
	type(&job, "kill -STOP $!");
	await_waiters(0);
	assert_finishes(&holder, 0);
	assert_true(card_is_free("0"));
	type_for_cards(&job, "kill -CONT $!; wait", "0");
	assert_finishes(&job, 0);
}

static void ctrl_c_ends_a_wait_that_a_handler_would_not(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	command_start(&job, LAZY("cuda", "trap", "init"), NULL);
	command_expect_error(&job, "waiting: ");
	require(!kill(-job.pid, SIGINT));
	assert_finishes(&job, KILLED_BY(SIGINT));
	assert_int_equal(count_lock_files(".ticket"), 0);

	command_start(&job, LAZY("cuda", "trap", "init", "run=kill -INT $PPID", "init"), NULL);
	command_expect_error(&job, "waiting: ");
	assert_finishes(&holder, 0);
	assert_finishes(&job, 0);
	assert_int_equal(count_text(job.out.text, " on 0]"), 2);
}

static void cancel_job(void)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", job.pid);
	assert_runs(&other, GPULOCK("cancel", pid), 0);
	assert_int_equal(command_wait(&job), KILLED_BY(SIGTERM));
	command_expect_end(&job);
	assert_contains(job.err.text, "the job was cancelled by");
	command_finish(&job);
}

static void cancel_ends_the_whole_job_whether_it_waits_or_holds(void)
{
	use_machine("gpu");
	hold_card(&holder, "0");
	start_shell(&job, LAZY("sh"));
	type(&job, "cuda init &");
	await_waiters(1);
	cancel_job();
	assert_finishes(&holder, 0);

	start_shell(&job, LAZY("sh"));
	type_for_cards(&job, "cuda init await=never &", "0");
	cancel_job();
	assert_true(card_is_free("0"));
	assert_contains(history(), "\"cancelled\"");
}

static void the_time_limit_counts_from_each_grant(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("-t", "2", "--signal", "USR1@1", "sh"));
	type(&job, "trap 'echo warned' USR1");
	type_for_cards(&job, "cuda init; sleep 2.2; echo rested", "0");
	command_expect(&job, "rested");
	assert_null(strstr(job.out.text, "warned"));
	type_for_cards(&job, "cuda init await=never & wait; wait", "0");
	command_expect(&job, "warned");
	assert_int_equal(command_wait(&job), 124);
	command_expect_end(&job);
	assert_true(card_is_free("0"));
	assert_contains(history(), "\"out_of_time\"");
}

static void a_job_that_is_being_ended_keeps_its_cards_to_save_its_work(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("-t", "0.5", "sh"));
	type(&job, "trap 'kill $!; wait; cuda init; exit' TERM");
	type_for_cards(&job, "cuda init await=never & wait", "0");
	expect_cards(&job, "0");
	assert_finishes(&job, 124);
	assert_contains(history(), "\"out_of_time\"");
}

static void a_keeper_that_is_killed_while_waiting_ends_those_who_ask(void)
{
	pid_t shell;

	use_machine("gpu");
	hold_card(&holder, "0");
	shell = start_shell(&job, LAZY("sh"));
	type(&job, "cuda init; echo status $?");
	await_waiters(1);
	kill_keeper_of(shell);
	expect_refusal("is gone", "status 125");
	assert_finishes(&holder, 0);
	type(&job, "cuda init; echo status $?");
	expect_refusal("is gone", "status 125");
	assert_finishes(&job, 125);
	assert_null(strstr(job.out.text, " on "));
}

static void no_kill_frees_the_card_under_a_process_that_has_it(void)
{
	pid_t shell;

	use_machine("gpu");
	shell = start_shell(&job, LAZY("sh"));
	type_for_cards(&job, "cuda init await=go &", "0");
	kill_keeper_of(shell);
	type(&job, "cuda init; echo status $?");
	expect_refusal("is gone", "status 125");
	assert_finishes(&job, 125);
	assert_false(card_is_free("0"));
	use_other_directory();
	assert_false(card_is_free("0"));
	create("go");
	await_free_card("0");
}

static void a_job_goes_on_without_its_wrapper(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("sh"));
	require(!kill(job.pid, SIGKILL));
	assert_int_equal(command_wait(&job), KILLED_BY(SIGKILL));
	type_for_cards(&job, "cuda init await=go", "0");
	assert_false(card_is_free("0"));
	create("go");
	await_free_card("0");
	command_close_input(&job);
	command_expect_end(&job);
}

/* Gives this process the variables of a running job. */
static void borrow_variables(void)
{
	type(&job, "printf %s $GPULOCK_LAZY >lazy; echo written");
	command_expect(&job, "written");
	setenv(LAZY_VARIABLE, read_file(scratch_path("lazy")), 1);
	setenv(HOOK_VARIABLE, build_path("libgpulock-hook.so"), 1);
}

static void a_process_outside_the_job_gets_nothing_from_its_keeper(void)
{
	struct gpulock_lock *lock;
	pid_t pid;

	use_machine("gpu");
	start_shell(&job, LAZY("--report", "report", "sh"));
	borrow_variables();
	assert_runs(&other, ARGV("cuda", "init"), 125);
	assert_string_equal(other.out.text, "");
	pid = sandbox_fork();
	if (!pid) {
		if (!geteuid())
			become_user(4242);
		_exit(device_lock(0, &lock) != -EIO ||
		      !strstr(gpulock_message(), "outside that job"));
	}
	assert_int_equal(sandbox_wait(pid), 0);
	assert_finishes(&job, 0);
	assert_contains(read_file(scratch_path("report")), "\"grants\": 0");
}

static void a_process_of_another_user_is_refused_and_fails_the_run(void)
{
	need_root();
	use_machine("gpu");
	setenv("BUILT", build_path("."), 1);
	assert_runs(&job,
		    SHELL("(cd \"$BUILT\" && cp gpulock libgpulock-hook.so tests/lazy/cuda "
			  "\"$OLDPWD\") && "
			  "chmod -R a+rwX . && setpriv --reuid 4242 --inh-caps +setuid "
			  "--ambient-caps +setuid "
			  "./gpulock run --lazy sh -c 'setpriv --reuid 4243 ./cuda init; echo "
			  "status $?'"),
		    125);
	assert_string_equal(job.out.text, "status 125\n");
	assert_contains(job.err.text, "runs as another user");
}

static void only_the_keeper_is_believed(void)
{
	static const struct lazy_answer forged = { .text = "CUDA_VISIBLE_DEVICES=0" };
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), asker;
	struct sockaddr_un address;
	char question[256];

	use_machine("gpu");
	start_shell(&job, LAZY("sh"));
	borrow_variables();
	assert_finishes(&job, 0);
	require(!bind(listener, (struct sockaddr *)&address,
		      gpulock_lazy_address(getenv(LAZY_VARIABLE), &address)) &&
		!listen(listener, 1));
	command_start(&other, ARGV("cuda", "init"), NULL);
	asker = accept(listener, NULL, NULL);
	require(recv(asker, question, sizeof(question), 0) > 0 && send(asker, &forged, 64, 0) > 0);
	assert_finishes(&other, 125);
	assert_string_equal(other.out.text, "");
}

static void a_process_that_has_the_hook_but_not_the_keeper_is_ended(void)
{
	use_machine("gpu");
	assert_runs(&job, LAZY("env", "-u", "GPULOCK_LAZY", "cuda", "init"), 125);
	assert_contains(job.err.text, "has lost GPULOCK_LAZY");
	assert_string_equal(job.out.text, "");
}

static void a_process_that_loses_the_hook_is_a_stray(void)
{
	use_machine("gpu; gpu");
	hold_card(&holder, "0");
	start_shell(&job, LAZY("sh"));
	type(&job, "unset CUDA_INJECTION64_PATH");
	type_for_cards(&job, "cuda mask=1 init allocate await=go &", "1");
	command_expect_error(&job, "is using GPU 1 without its lock. --lazy needs");
	type_for_cards(&job, "cuda init allocate await=never; echo status $?", "0");
	command_expect_error(&job, "is using GPU 0, which is someone else's, so it is ended");
	command_expect(&job, "status 143");
	type(&job, "touch go; wait");
	assert_finishes(&job, 0);
}

static void the_watcher_follows_each_grant(void)
{
	use_machine("gpu; gpu");
	start_shell(&job, LAZY("--mem", "512M", "--cap", "sh"));
	type_for_cards(&job, "cuda init", "0");
	hold_card(&holder, "0");
	type_for_cards(&job, "cuda init allocate await=never", "1");
	assert_int_equal(command_wait(&job), 124);
	command_expect_end(&job);
	assert_contains(job.err.text, "of GPU 1, over its budget");
	assert_null(strstr(job.err.text, "--lazy needs"));
}

static void an_idle_grant_is_ended_when_someone_waits(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("--max-idle", "0.5", "sh"));
	type_for_cards(&job, "cuda init allocate await=never", "0");
	await_free_card("0");
	assert_int_equal(command_wait(&job), 124);
	command_expect_error(&job, "have been idle");
}

static void extend_moves_the_limit_of_one_grant(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("-t", "2.5", "sh"));
	type_for_cards(&job, "cuda init 'run=gpulock extend 1h; sleep 2.7'; echo status $?", "0");
	command_expect(&job, "now has a limit of 1h");
	command_expect(&job, "status 0");
	await_free_card("0");
	type_for_cards(&job, "cuda init await=never", "0");
	assert_int_equal(command_wait(&job), 124);
	command_expect_error(&job, "time limit of 2.5s");
}

static void the_command_can_extend_though_it_has_no_token(void)
{
	use_machine("gpu");
	start_shell(&job, RUN("-t", "5h", "gpulock", "run", "--lazy", "-t", "1h", "sh"));
	type_for_cards(&job, "cuda init await=go &", "0");
	type(&job, "gpulock extend 1h; touch go; wait");
	assert_finishes(&job, 0);
	assert_contains(job.out.text, "now has a limit of 2h");
}

static void filler_is_ended_only_while_it_uses_the_card(void)
{
	use_machine("gpu");
	start_shell(&job, LAZY("--yield", "sh"));
	await_end(type_for_cards(&job, "cuda init", "0"));
	await_free_card("0");
	type_for_cards(&job, "cuda init await=never", "0");
	await_free_card("0");
	assert_int_equal(command_wait(&job), 75);
	command_expect_error(&job, "to make way for another");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_wait_that_times_out_ends_the_process_and_fails_the_run),
		machine_test(the_conflict_status_is_the_runs_alone),
		machine_test(a_wait_that_fails_does_the_same),
		machine_test(signals_are_passed_on_while_the_keeper_queues),
		machine_test(the_keeper_leaves_the_queue_when_nobody_is_asking),
		machine_test(a_process_that_is_stopped_is_not_given_the_card),
		machine_test(ctrl_c_ends_a_wait_that_a_handler_would_not),
		machine_test(cancel_ends_the_whole_job_whether_it_waits_or_holds),
		machine_test(the_time_limit_counts_from_each_grant),
		machine_test(a_job_that_is_being_ended_keeps_its_cards_to_save_its_work),
		machine_test(a_keeper_that_is_killed_while_waiting_ends_those_who_ask),
		machine_test(no_kill_frees_the_card_under_a_process_that_has_it),
		machine_test(a_job_goes_on_without_its_wrapper),
		machine_test(a_process_outside_the_job_gets_nothing_from_its_keeper),
		machine_test(a_process_of_another_user_is_refused_and_fails_the_run),
		machine_test(only_the_keeper_is_believed),
		machine_test(a_process_that_has_the_hook_but_not_the_keeper_is_ended),
		machine_test(a_process_that_loses_the_hook_is_a_stray),
		machine_test(the_watcher_follows_each_grant),
		machine_test(an_idle_grant_is_ended_when_someone_waits),
		machine_test(extend_moves_the_limit_of_one_grant),
		machine_test(the_command_can_extend_though_it_has_no_token),
		machine_test(filler_is_ended_only_while_it_uses_the_card),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
