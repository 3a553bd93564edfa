// SPDX-License-Identifier: MIT
/* What `gpulock status` and gpulock_status_json() say about real holders and waiters. */
#include "monitor/scene.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/actor.h"
#include "support/terminal.h"

static struct command command;

static const char *status(void)
{
	assert_runs(&command, GPULOCK("status"), 0);
	for (const char *line = command.out.text; *line; line += strcspn(line, "\n") + 1)
		assert_in_range(strcspn(line, "\n"), 0, 80);
	assert_null(strchr(command.out.text, '\033'));
	return command.out.text;
}

static void unknown_is_null_and_looking_creates_nothing(void **state)
{
	(void)state;
	setenv("GPULOCK_DEVICES", "a:1G,b", 1);
	setenv("CUDA_VISIBLE_DEVICES", "1", 1);
	assert_runs(&command, GPULOCK("status", "--json"), 0);
	assert_in_order(command.out.text,
			text_of("{\"version\": 1, \"directory\": \"%s\", ", scratch_path("locks")),
			"\"devices\": [{\"index\": null, \"id\": \"a\", \"name\": null, ",
			"\"kind\": \"declared\", \"state\": \"free\", \"fault\": null, ",
			"\"disabled\": null, \"numa_node\": null, ",
			"\"links\": {\"direct\": [], \"switch\": [], \"numa\": []}, ",
			"\"sent\": null, \"received\": null, \"memory_total\": 1073741824, ",
			"\"memory_used\": null, \"load\": null, ",
			"\"holders\": [], \"waiters\": [], \"processes\": []}, ",
			"{\"index\": 0, \"id\": \"b\", ", "\"memory_total\": null, ",
			"\"names\": [], \"queue\": [], \"rdma\": []");
	assert_in_order(status(), "\n- a          free", " 1G", "\n0 b [card 1] free");
	assert_int_equal(access(scratch_path("locks"), F_OK), -1);
}

static void holders_come_before_the_queue_in_order(void **state)
{
	struct actor *holder = start_holder(NULL, "device=b fraction=1/4 label=first");

	(void)state;
	start_waiter(NULL, "device=a,b label=second");
	start_waiter(NULL, "device=b shared label=third");
	start_holder(NULL, "name=build label=fourth");
	assert_in_order(scene_json(), "\"id\": \"b\"",
			text_of("\"holders\": [{\"pid\": %d, \"foreign_pid\": null", holder->pid),
			text_of("\"uid\": %u, \"label\": \"first\"", getuid()),
			"\"shared\": true, \"fraction\": 0.250000, \"depth\": 0", "\"waiters\": [{",
			"second", "\"shared\": false, \"fraction\": null", "\"count\": 2", "third",
			"\"shared\": true, \"fraction\": null", "\"names\": [{\"name\": \"build\"",
			"fourth");
	assert_in_order(status(), "0 a    promised", "1 b    shared",
			text_of(" %d   1/4", holder->pid), "first", "3 d    free", "@build held",
			"fourth", "   1  ", "GPU 0,1 ", "held", "second\n   2  ", "share GPU 1 ",
			"queued", "third");
}

static void a_stopped_or_nested_holder_is_marked(void **state)
{
	struct actor *outer = start_holder(NULL, "device=a label=outer");

	(void)state;
	start_holder(&(struct role){ .token = outer->last.token }, "device=a label=inner");
	actor_stop(outer);
	assert_in_order(status(), "held", "[stopped] outer\n     nested", "  inner");
	assert_in_order(scene_json(), "\"depth\": 0, \"stopped\": true",
			"\"depth\": 1, \"stopped\": false");
}

static void a_device_known_only_by_its_lock_is_shown(void **state)
{
	(void)state;
	start_holder(NULL, "device=d label=elsewhere");
	setenv("GPULOCK_DEVICES", "a", 1);
	assert_contains(scene_json(),
			"{\"index\": null, \"id\": \"d\", \"name\": null, \"kind\": null");
	assert_in_order(status(), "0 a free", "- d held", "elsewhere");
}

static void a_holder_whose_file_was_deleted_is_shown(void **state)
{
	(void)state;
	start_holder(NULL, "device=a");
	require(!unlink(scratch_path("locks/a.lock")));
	assert_contains(scene_json(), "\"holders\": [{\"pid\": null");
	assert_in_order(status(), "0 a held", "  -  ");
}

static void a_label_stays_text_and_fits(void **state)
{
	struct gpulock_request *request = request_from("device=a");
	struct gpulock_lock *lock;

	(void)state;
	require(!gpulock_request_set_label(request, "\"%s\033[2J and then a great deal more text"));
	require(!gpulock_acquire(request, &lock));
	assert_contains(scene_json(), "\"label\": \"\\\"%s\\\\x1b[2J and then");
	assert_in_order(status(), "\"%s\\x1b[2J", "...\n");
	gpulock_release(lock);
	gpulock_request_free(request);
}

static void a_busy_machine_fits_a_screen(void **state)
{
	int lines = 0;

	setenv("GPULOCK_DEVICES", "a,b,c,d,e,f,g,h", 1);
	for (int i = 0; i < 24; i++)
		start_holder(NULL, "fraction=1/3");
	for (int i = 0; i < 50; i++)
		start_waiter(NULL, text_of("gpus=%d label=job%d", i < 20 ? 1 : 2 + i % 2, i));
	for (const char *at = status(); *at; at++)
		lines += *at == '\n';
	assert_in_range(lines, 12, 24);
	assert_in_order(command.out.text, "0 a shared", "[+2]", "7 h shared", "20 x 1 GPU",
			"job0\n  21  ", "2 GPUs", " more; ");
	assert_runs(&command, GPULOCK("status", "--all"), 0);
	assert_in_order(command.out.text, " holder", "job1\n", "  50  ", "job49\n");
}

static void the_askers_next_job_always_shows(void **state)
{
	need_root();
	start_holder(&(struct role){ .uid = USER_A }, "gpus=all label=theirs");
	for (int i = 0; i < 30; i++)
		start_waiter(&(struct role){ .uid = USER_A + i % 2 }, "label=theirs");
	start_waiter(NULL, "label=own");
	assert_in_order(status(), "theirs\n  31  root", "own\n", " more; ");
	assert_runs(&command, GPULOCK("status", "--mine"), 0);
	assert_contains(command.out.text, "  31  root");
	assert_null(strstr(command.out.text, "theirs"));
}

static void colour_is_for_a_terminal_that_wants_it(void **state)
{
	(void)state;
	unsetenv("NO_COLOR");
	terminal_start(&command, GPULOCK("status"));
	command_expect(&command, "\033[32mfree");
	assert_finishes(&command, 0);
	setenv("NO_COLOR", "1", 1);
	terminal_start(&command, GPULOCK("status"));
	command_expect(&command, "3 d free");
	assert_finishes(&command, 0);
	assert_null(strchr(command.out.text, '\033'));
}

static void bad_input_is_refused(void **state)
{
	char *json;

	(void)state;
	assert_int_equal(gpulock_status_json(NULL), -EINVAL);
	assert_runs(&command, GPULOCK("status", "--jsno"), 125);
	assert_contains(command.err.text, "--jsno");
	assert_runs(&command, GPULOCK("status", "a"), 125);
	assert_runs(&command, GPULOCK("status", "--mine", "--json"), 125);
	assert_runs(&command, GPULOCK("reap", "--json"), 125);
	write_file(scratch_path("locks"), "");
	assert_int_equal(gpulock_status_json(&json), -ENOTDIR);
	assert_null(json);
	require(!unlink(scratch_path("locks")));
	setenv("GPULOCK_DEVICES", "a:lots", 1);
	assert_runs(&command, GPULOCK("status"), 125);
	assert_contains(command.err.text, "GPULOCK_DEVICES");
}

static void telemetry_is_joined_to_jobs(void)
{
	struct actor *holder;

	scene_enter();
	holder = start_holder(NULL, "device=0 label=mine");
	scene_describe("gpu used=9G load=90; gpu used=2G; process pid=%d memory=8G load=85;"
		       "process gpu=1 pid=%d memory=? mps=1",
		       holder->pid, holder->pid);
	assert_in_order(scene_json(), "\"memory_used\": 9663676416, \"load\": 90",
			"\"using\": true, \"memory\": 8589934592, \"load\": 85, \"outsider\": "
			"false, \"holder\": 0",
			GPU_ID(1),
			"\"using\": true, \"memory\": null, \"load\": 0, \"outsider\": true, "
			"\"holder\": null");
	assert_in_order(status(), "0   held", "9G/24G  90%", "mine", "1   no lock", "2G/24G",
			text_of(" %d ", holder->pid));
}

static void a_lost_card_or_library_fails_alone(void)
{
	scene_enter();
	scene_describe("gpu error=15; gpu load=7");
	assert_in_order(scene_json(), "\"load\": null", GPU_ID(1), "\"load\": 7");
	scene_describe("gpu; gpu; fail nvmlInit 18");
	assert_in_order(status(), "1   free", "telemetry: NVML error 18");
}

static void only_the_driver_numbers_mixed_models(void)
{
	scene_enter();
	machine_add_nvidia(1, "Faster");
	scene_describe("gpu; gpu name=Faster speed=1");
	assert_in_order(status(), "\n1 ", "NVIDIA Double", "\n0 ", "Faster");
	scene_describe("gpu; gpu name=Faster; fail cuInit 999");
	assert_in_order(status(), "- GPU-aaaa0000", " 0%", "- GPU-aaaa0001", "inventory: ");
}

static int count_entries(const char *path)
{
	DIR *dir = opendir(path);
	int count = 0;

	require(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static void a_hung_driver_leaves_the_locks_and_the_caller_whole(void)
{
	struct gpulock_lock *lock;
	int descriptors;

	scene_enter();
	require(!acquire_words("device=0 label=mine", &lock));
	scene_describe("gpu; gpu; hang nvml");
	descriptors = count_entries("/proc/self/fd");
	assert_in_order(
		scene_json(), "\"load\": null", "mine", "\"state\": \"unknown\"",
		"\"telemetry\": {\"time\": null, \"error\": \"the driver is not answering\"}");
	assert_int_equal(count_entries("/proc/self/fd"), descriptors);
	assert_int_equal(count_entries("/proc/self/task"), 3);
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
	assert_int_equal(actor_result(actor_start(NULL, "device=0 wait=0")), -EBUSY);
}

static void reap_takes_only_what_is_stale(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a"), *waiter;

	(void)state;
	waiter = start_waiter(NULL, "device=a");
	actor_kill(start_holder(NULL, "device=b"));
	write_file(scratch_path("locks/notes"), "");
	assert_runs(&command, GPULOCK("reap"), 0);
	assert_contains(command.out.text, "removed b.");
	assert_int_equal(access(scratch_path("locks/b.lock"), F_OK), -1);
	assert_int_equal(access(scratch_path("locks/a.lock"), F_OK), 0);
	assert_int_equal(access(scratch_path("locks/notes"), F_OK), 0);
	assert_runs(&command, GPULOCK("reap"), 0);
	assert_string_equal(command.out.text, "");
	assert_false(actor_answered(waiter));
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void users_are_named_by_the_system_unless_it_hangs(void)
{
	struct command asker;

	if (geteuid() || access("/etc/nsswitch.conf", F_OK))
		skip_because("needs root, and a libc with NSS");
	scene_enter();
	write_file(scratch_path("nsswitch.conf"), "passwd: files double\n");
	require(!mount(scratch_path("nsswitch.conf"), "/etc/nsswitch.conf", NULL, MS_BIND, NULL));
	machine_install("libnss_double.so.2");
	setenv("GPULOCK_DEVICES", "a,b", 1);
	start_holder(&(struct role){ .uid = USER_A }, "device=a");
	start_holder(&(struct role){ .uid = USER_B }, "device=b");
	assert_runs(&asker, GPULOCK("status"), 0);
	assert_in_order(asker.out.text, "remote", "61002");
	assert_runs(&asker, GPULOCK("run", "-n", "-da", "true"), 75);
	assert_contains(asker.err.text, "held by remote");
	assert_runs(&asker, GPULOCK("run", "-n", "-db", "true"), 75);
	assert_contains(asker.err.text, "held by 61002");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(unknown_is_null_and_looking_creates_nothing),
		sandbox_test(holders_come_before_the_queue_in_order),
		sandbox_test(a_stopped_or_nested_holder_is_marked),
		sandbox_test(a_device_known_only_by_its_lock_is_shown),
		sandbox_test(a_holder_whose_file_was_deleted_is_shown),
		sandbox_test(a_label_stays_text_and_fits),
		sandbox_test(a_busy_machine_fits_a_screen),
		sandbox_test(the_askers_next_job_always_shows),
		sandbox_test(colour_is_for_a_terminal_that_wants_it),
		sandbox_test(bad_input_is_refused),
		machine_test(telemetry_is_joined_to_jobs),
		machine_test(a_lost_card_or_library_fails_alone),
		machine_test(only_the_driver_numbers_mixed_models),
		machine_test(a_hung_driver_leaves_the_locks_and_the_caller_whole),
		sandbox_test(reap_takes_only_what_is_stale),
		machine_test(users_are_named_by_the_system_unless_it_hangs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
