// SPDX-License-Identifier: MIT
/* A job is watched on its cards: strays, budgets, idle holders, and what is reported of it. */
#include "monitor/scene.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "support/locks.h"

#define RUN(...) GPULOCK("run", "--report=report", __VA_ARGS__)
/* Each prints the PID of the process that the test will put on a card. */
#define ITSELF "sh", "-c", "echo $$ up; exec cat"
#define STUBBORN_CHILD "sh", "-c", "trap '' TERM; sleep 600 & echo $! up; wait; echo alone; cat"

static struct command job, neighbour, other;

static pid_t start(struct command *command, const char *const argv[])
{
	command_start(command, argv, NULL);
	command_expect(command, " up\n");
	return (pid_t)strtol(command->out.text, NULL, 10);
}

static bool has_ended(pid_t pid)
{
	struct proc_stat stat;

	return gpulock_proc_stat(pid, &stat) || stat.state == 'Z';
}

static pid_t parent_of(pid_t pid)
{
	struct proc_stat stat;

	require(!gpulock_proc_stat(pid, &stat));
	return stat.parent;
}

static const char *report(void)
{
	return read_file(scratch_path("report"));
}

static const char *output_of(const char *const argv[])
{
	assert_runs(&other, argv, 0);
	return other.out.text;
}

/* How often the watcher of this command's job has asked for a card's load. */
static int count_questions(pid_t command)
{
	FILE *log = fopen(getenv("DOUBLE_LOG"), "re");
	pid_t keeper = parent_of(command);
	struct proc_stat stat;
	char line[128];
	int count = 0;

	while (log && fgets(line, sizeof(line), log))
		count += strstr(line, "UtilizationRates") &&
			 !gpulock_proc_stat((pid_t)strtol(line, NULL, 10), &stat) &&
			 stat.parent == keeper;
	if (log)
		fclose(log);
	return count;
}

/* Until a look at two cards that began after now has been acted on. It may ask twice. */
static void await_look(pid_t command, int readings)
{
	int enough = (count_questions(command) + 1) / 2 * 2 + 2 * readings + 1;

	await(count_questions(command) >= enough);
}

static void a_stray_on_a_colleagues_card_is_ended_and_nothing_else(void)
{
	pid_t colleague, stray, outsider;

	scene_enter();
	outsider = scene_start(NULL, NULL);
	colleague = start(&neighbour, GPULOCK("run", "-d0", ITSELF));
	stray = start(&job, RUN("-q", "-d1", STUBBORN_CHILD));
	scene_describe("gpu; gpu; process pid=%d; process pid=%d; process pid=%d", outsider,
		       colleague, stray);
	command_expect_error(&job, text_of("pid %d (", stray));
	command_expect_error(&job, "with -d 0");
	assert_in_order(job.err.text, "GPU 0", "ended", "CUDA_VISIBLE_DEVICES");
	command_expect(&job, "alone");
	assert_false(has_ended(colleague) || has_ended(outsider));
	assert_finishes(&job, 0);
	assert_in_order(report(), "\"outcome\": \"strayed\", \"exit\": 0", "\"others\": []");
	assert_contains(output_of(GPULOCK("history", "--json")), "\"outcome\": \"strayed\"");
	assert_finishes(&neighbour, 0);
	assert_string_equal(neighbour.err.text, "");
}

static void a_command_that_strays_never_looks_successful(void)
{
	scene_enter();
	start_holder(NULL, "device=0");
	scene_describe(
		"gpu; gpu; process pid=%d",
		start(&job, RUN("-d1", "sh", "-c", "trap 'exit 0' TERM; echo $$ up; read x")));
	assert_in_range(command_wait(&job), KILLED_BY(SIGKILL), KILLED_BY(SIGTERM));
}

static void on_a_free_card_it_is_named_and_stays_when_someone_comes(void)
{
	pid_t stray;

	scene_enter();
	stray = start(&job, RUN("-d1", ITSELF));
	scene_describe("gpu used=2G; gpu; process pid=%d memory=2G", stray);
	command_expect_error(&job, "GPU 0 without its lock");
	assert_runs(&other, GPULOCK("run", "-n", "-d0", "true"), 75);
	start(&neighbour, GPULOCK("run", "-d0", "--ignore-outsiders", ITSELF));
	await_look(stray, 1);
	assert_finishes(&job, 0);
	assert_null(strstr(strstr(job.err.text, "without its lock"), "gpulock:"));
	assert_contains(report(), "\"outcome\": \"exited\"");
}

static void graphics_and_its_own_locks_are_no_strays(void)
{
	pid_t inner;

	machine_with_drivers("gpu; gpu; gpu");
	start_holder(NULL, "device=0");
	inner = start(&job, RUN("-d1", "env", "-u", "CUDA_VISIBLE_DEVICES", "gpulock", "run", "-d2",
				ITSELF));
	scene_describe("gpu; gpu; gpu; process pid=%d graphics=1; process pid=%d gpu=2", inner,
		       inner);
	await_look(parent_of(parent_of(inner)), 3);
	assert_finishes(&job, 0);
	assert_string_equal(job.err.text, "");
}

static void under_mps_nothing_is_ended(void)
{
	pid_t stray;

	scene_enter();
	start_holder(NULL, "device=0");
	stray = start(&job, RUN("-d1", "--mem=1G", "--cap", ITSELF));
	scene_describe("gpu; gpu; process pid=%d mps=1; process pid=%d gpu=1 memory=9G", stray,
		       stray);
	command_expect_error(&job, "GPU 0 without its lock");
	command_expect_error(&job, "over its budget of 1G; ");
	assert_finishes(&job, 0);
}

static void nor_with_a_hosts_pids_in_a_container(void)
{
	int before;
	pid_t inner;

	need_root();
	scene_enter();
	start_holder(NULL, "device=0");
	inner = start(&job, ARGV("unshare", "-pf", "--mount-proc", "gpulock", "run", "-d1",
				 "--mem=1G", "--cap", ITSELF));
	scene_describe("gpu; gpu; process pid=%d; process pid=%d gpu=1 memory=9G", inner, inner);
	before = machine_calls("nvmlDeviceGetUtilizationRates");
	scene_await_call("nvmlDeviceGetUtilizationRates", before + 4);
	assert_finishes(&job, 0);
	assert_null(strstr(job.err.text, "is using"));
}

static void a_hung_driver_delays_neither_signals_nor_the_release(void)
{
	int before;

	scene_enter();
	start(&job, RUN("-d1", "--max-idle=1ms", ITSELF));
	scene_describe("gpu; gpu; hang nvml");
	before = machine_calls("nvml");
	await(machine_calls("nvml") > before || scene_count_drivers());
	kill(job.pid, SIGTERM);
	assert_int_equal(command_wait(&job), KILLED_BY(SIGTERM));
	assert_in_order(report(), "\"outcome\": \"signalled\"", "\"signal\": 15");
	assert_int_equal(scene_count_drivers(), 0);
	scene_describe("gpu; gpu");
	assert_runs(&other, GPULOCK("run", "-n", "-d1", "true"), 0);
}

static void a_leftover_is_watched_by_a_keeper_that_holds_nothing(void)
{
	pid_t leftover, keeper;

	scene_enter();
	leftover = start(&job, RUN("-d0", "sh", "-c", "sleep 600 <&- >log 2>&1 & echo $! up"));
	command_expect_end(&job);
	assert_finishes(&job, 0);
	keeper = parent_of(leftover);
	start(&neighbour, GPULOCK("run", "-d0", ITSELF));
	await_look(leftover, 1);
	scene_describe("gpu; gpu; process pid=%d", leftover);
	await(has_ended(leftover) && has_ended(keeper));
	assert_in_order(read_file(scratch_path("log")), "GPU 0", "ended", "--orphans=wait");
	assert_finishes(&neighbour, 0);
}

static void an_overrun_is_told_and_then_ended_for_promised_memory(void)
{
	pid_t pid;

	scene_enter();
	start_holder(NULL, "device=0 mem=8G");
	pid = start(&job, RUN("-d0", "--mem=4G", ITSELF));
	scene_describe("gpu used=12G; gpu; process pid=%d memory=12G", pid);
	command_expect_error(&job, "using 12G of GPU 0, over its budget of 4G; ");
	assert_runs(&other, GPULOCK("run", "-n", "-d0", "--mem=6G", "true"), 75);
	assert_runs(&other, GPULOCK("run", "-n", "-d0", "--mem=3G", "true"), 0);
	scene_describe("gpu used=18G; gpu; process pid=%d memory=18G", pid);
	assert_int_equal(command_wait(&job), 124);
	command_expect_error(&job, "promised");
	assert_in_order(report(), "\"outcome\": \"over_budget\"", "\"memory_peak\": 19327352832");
	assert_contains(output_of(GPULOCK("history")), "over budget");
}

static void a_cap_ends_a_job_that_goes_over_its_fraction(void)
{
	scene_enter();
	scene_describe("gpu used=8G; gpu; process pid=%d memory=8G",
		       start(&job, RUN("-d0", "--fraction=1/4", "--cap", ITSELF)));
	assert_int_equal(command_wait(&job), 124);
	command_expect_error(&job, "budget of 6G, so it is ended");
}

static void an_idle_holder_is_shown_and_ended_once_someone_waits(void)
{
	scene_enter();
	start(&job, RUN("-d0", "--max-idle=1ms", ITSELF));
	await(scene_snapshot()->resources[0].idle > 0);
	assert_contains(output_of(GPULOCK("status")), "[idle ");
	assert_contains(output_of(GPULOCK("status", "--prometheus")),
			"gpulock_device_idle_seconds{");
	assert_in_order(scene_json(), "\"idle\": ", "\"holders\": [{", "\"idle\": null");
	assert_runs(&other, GPULOCK("run", "-d0", "true"), 0);
	assert_finishes(&job, 124);
	assert_contains(job.err.text, "someone is waiting");
	assert_contains(report(), "\"outcome\": \"idle\"");
}

static void the_policy_ends_every_idle_run_but_no_busy_one(void)
{
	pid_t pid;

	scene_enter();
	scene_describe("gpu load=1; gpu");
	output_of(GPULOCK("policy", "fair", "--patience=1h"));
	output_of(GPULOCK("policy", "--max-idle=1ms"));
	assert_string_equal(output_of(GPULOCK("policy")),
			    "fair --patience 1h00m --max-idle 0.001s\n");
	pid = start(&job, RUN("-d0", "--max-idle=1h", ITSELF));
	command_start(&neighbour, GPULOCK("run", "-d0", "true"), NULL);
	await_look(pid, 2);
	assert_int_equal(scene_snapshot()->resources[0].idle, UNKNOWN);
	assert_false(has_ended(pid));
	scene_describe("gpu; gpu");
	assert_finishes(&neighbour, 0);
	assert_finishes(&job, 124);
}

static void the_report_has_what_it_used_and_who_disturbed_it(void)
{
	pid_t pid, sharer, outsider, desktop;

	scene_enter();
	outsider = scene_start(NULL, NULL);
	desktop = scene_start(NULL, NULL);
	sharer = start(&neighbour, GPULOCK("run", "-d0", "-s", ITSELF));
	pid = start(&job, RUN("-d0", "--fraction=1/2", "--label=bench", "sh", "-c",
			      "echo $$ up; cat; exit 75"));
	scene_describe("gpu load=90; gpu; process pid=%d memory=3G load=40; process pid=%d;"
		       "process pid=%d; process pid=%d graphics=1",
		       pid, sharer, outsider, desktop);
	await_look(pid, 1);
	assert_finishes(&job, 75);
	assert_in_order(report(), "\"label\": \"bench\"", GPU_ID(0), "\"fraction\": 0.5",
			"\"outcome\": \"exited\", \"exit\": 75", "\"memory_peak\": 3221225472");
	assert_in_range(strtol(strstr(report(), "load_mean") + strlen("load_mean\":"), NULL, 10), 1,
			40);
	assert_in_order(report(), text_of("{\"pid\": %d, \"user\": \"", outsider), "true}");
	assert_in_order(report(), text_of("{\"pid\": %d, \"user\": \"", sharer), "false}");
	assert_null(strstr(report(), text_of("\"pid\": %d,", desktop)));
	assert_null(strstr(report(), text_of("\"pid\": %d,", pid)));
	assert_contains(output_of(GPULOCK("history", "--csv")), ",3221225472\n");
	assert_in_order(output_of(GPULOCK("history")), "USED", "%\n", "DEVICE");
}

static void there_is_a_report_however_the_run_ends(void)
{
	scene_enter();
	start_holder(NULL, "device=0");
	assert_runs(&job, RUN("-n", "-d0", "true"), 75);
	assert_contains(report(), "\"started\": null");
	assert_contains(report(), "\"outcome\": \"not_obtained\", \"exit\": null");
	assert_runs(&job, RUN("--skip-no-gpu", "-g3", "true"), 77);
	assert_contains(report(), "\"outcome\": \"skipped\"");
	assert_runs(&job, RUN("--max-idle=0", "true"), 125);
	assert_contains(report(), "\"outcome\": \"failed\"");
	assert_runs(&job, RUN("--name=x", "-t1ms", "sleep", "600"), 124);
	assert_in_order(report(), "\"name\": \"x\"", "\"outcome\": \"out_of_time\"");

	command_start(&job, RUN("-d0", "true"), NULL);
	await(scene_snapshot()->roster.waiter_count);
	kill(job.pid, SIGINT);
	assert_finishes(&job, KILLED_BY(SIGINT));
	assert_contains(report(), "\"outcome\": \"interrupted\"");

	start(&job, RUN("-d1", ITSELF));
	kill(job.pid, SIGKILL);
	command_wait(&job);
	assert_int_equal(access(scratch_path("report"), F_OK), -1);
	command_close_input(&job);
	await(!access(scratch_path("report"), F_OK));
	assert_contains(report(), "\"outcome\": \"exited\", \"exit\": 0");

	require(!symlink("report", scratch_path("link")));
	assert_runs(&other, GPULOCK("run", "--report=link", "-d1", "true"), 125);
	assert_runs(&other, GPULOCK("run", "--report=missing/report", "-d1", "true"), 125);
	assert_contains(other.err.text, "cannot write missing/report");
}

static void an_amd_stray_is_ended_too(void)
{
	pid_t stray;

	if (!gpulock_scan_is_on_host())
		skip_because("KFD's PIDs are the host's");
	machine_without("libnvidia-ml.so.1");
	machine_add_amd(0, 0xa1);
	machine_add_amd(1, 0xa2);
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1000", "0\n");
	machine_enter();
	start_holder(NULL, "device=0");
	stray = start(&job, RUN("-d1", ITSELF));
	machine_write(text_of("/sys/class/kfd/kfd/proc/%d/vram_1000", stray), "4294967296\n");
	assert_int_equal(command_wait(&job), KILLED_BY(SIGTERM));
	command_expect_error(&job, "ROCR_VISIBLE_DEVICES");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_stray_on_a_colleagues_card_is_ended_and_nothing_else),
		machine_test(a_command_that_strays_never_looks_successful),
		machine_test(on_a_free_card_it_is_named_and_stays_when_someone_comes),
		machine_test(graphics_and_its_own_locks_are_no_strays),
		machine_test(under_mps_nothing_is_ended),
		machine_test(nor_with_a_hosts_pids_in_a_container),
		machine_test(a_hung_driver_delays_neither_signals_nor_the_release),
		machine_test(a_leftover_is_watched_by_a_keeper_that_holds_nothing),
		machine_test(an_overrun_is_told_and_then_ended_for_promised_memory),
		machine_test(a_cap_ends_a_job_that_goes_over_its_fraction),
		machine_test(an_idle_holder_is_shown_and_ended_once_someone_waits),
		machine_test(the_policy_ends_every_idle_run_but_no_busy_one),
		machine_test(the_report_has_what_it_used_and_who_disturbed_it),
		machine_test(there_is_a_report_however_the_run_ends),
		machine_test(an_amd_stray_is_ended_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
