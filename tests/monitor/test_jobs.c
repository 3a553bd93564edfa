// SPDX-License-Identifier: MIT
/* Whose job a process is part of, across ancestry, users and PID namespaces. */
#include "monitor/scene.h"

#include <signal.h>
#include <unistd.h>

#include "support/actor.h"

static struct command command, status;

static void descendants_belong_to_the_nearest_holder(void)
{
	const char *script = "exec 3</dev/nvidia0; gpulock run sh -c \"sh -c 'echo $$ \\$\\$ "
			     "ready; read _'; :\"; :";
	const struct resource *device;
	long outer, inner;
	char *rest;

	scene_enter();
	scene_open("/dev/nvidia0");
	command_start(&command, GPULOCK("run", "-d0", "sh", "-c", script), NULL);
	command_expect(&command, "ready");
	outer = strtol(command.out.text, &rest, 10);
	inner = strtol(rest, NULL, 10);
	scene_describe("gpu; gpu; process pid=%ld; process pid=%ld; process pid=%d", outer, inner,
		       getpid());
	device = &scene_snapshot()->resources[0];
	assert_int_equal(scene_occupant(device, outer)->holder->depth, 0);
	assert_int_equal(scene_occupant(device, inner)->holder->depth, 1);
	assert_null(scene_occupant(device, getpid())->holder);
	assert_finishes(&command, 0);
}

static void workers_that_outlive_the_command_are_named(void)
{
	const struct resource *device;
	long first, second;
	char *rest;

	scene_enter();
	/* Memory that the driver puts down to nobody may be theirs. */
	scene_describe("gpu used=2G; gpu");
	command_start(
		&command,
		GPULOCK("run", "-d0", "--ignore-outsiders", "--label=job", "sh", "-c",
			"exec 3</dev/nvidia0 4<&0; cat <&4 & a=$!; cat <&4 & echo $a $! ready"),
		NULL);
	command_expect(&command, "ready");
	assert_int_equal(command_wait(&command), 0);
	first = strtol(command.out.text, &rest, 10);
	second = strtol(rest, NULL, 10);
	device = &scene_snapshot()->resources[0];
	assert_ptr_equal(scene_occupant(device, first)->holder, device->holders);
	assert_ptr_equal(scene_occupant(device, second)->holder, device->holders);
	assert_runs(&status, GPULOCK("status", "--all"), 0);
	assert_in_order(status.out.text, "held", "job\n", "worker");
	assert_contains(status.out.text, text_of(" %ld ", first));
	assert_contains(status.out.text, text_of(" %ld ", second));
	command_close_input(&command);
	assert_int_equal(try_words("device=0"), 0);
}

static void a_containers_pid_is_translated(void **state)
{
	struct actor *holder;

	(void)state;
	need_containers();
	holder = start_holder(&(struct role){ .uid = USER_A, .container = true }, "device=a");
	require(!kill(holder->pid, SIGSTOP));
	scene_await_state(holder->pid, 'T');
	assert_in_order(scene_json(), text_of("{\"pid\": %d, \"foreign_pid\": 1, ", holder->pid),
			"\"stopped\": true");
	/* If we may not read its namespace, a twin born in the same tick makes it unknown. */
	command_start(&command, GPULOCK("status", "--json"), become_another_user);
	assert_finishes(&command, 0);
	if (!strstr(command.out.text, "{\"pid\": null, \"foreign_pid\": 1, "))
		assert_contains(command.out.text, text_of("{\"pid\": %d, ", holder->pid));
}

static void a_foreign_pid_is_never_a_local_one(void)
{
	pid_t viewer;

	need_root();
	scene_enter();
	start_holder(&(struct role){ .container = true }, "device=0");
	scene_describe("gpu; gpu; process pid=1 memory=8G");
	viewer = fork_container();
	if (!viewer) {
		scene_open("/dev/nvidia0");
		assert_in_order(scene_json(), "{\"pid\": null, \"foreign_pid\": 1, ",
				"\"processes\": [{\"pid\": 1, ", "\"outsider\": true");
		assert_runs(&status, GPULOCK("status"), 0);
		assert_contains(status.out.text, "[foreign]");
		_exit(0);
	}
	assert_int_equal(sandbox_wait(viewer), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(descendants_belong_to_the_nearest_holder),
		machine_test(workers_that_outlive_the_command_are_named),
		sandbox_test(a_containers_pid_is_translated),
		machine_test(a_foreign_pid_is_never_a_local_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
