// SPDX-License-Identifier: MIT
/* Who counts as being in the way of a device. */
#include "monitor/scene.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/actor.h"

static struct outsiders found[MAX_DEVICES];
static int cancel_fd = -1;

static int find_by(const char *list, uint64_t idle_memory, int64_t deadline)
{
	static struct inventory inventory;
	struct selection selection;
	struct inquiry inquiry = { .inventory = &inventory,
				   .selection = &selection,
				   .requester.strict = true,
				   .idle_memory = idle_memory,
				   .deadline = deadline,
				   .cancel_fd = cancel_fd };

	require(!gpulock_inventory_select(&inventory, list, 0, NEVER, &selection));
	return scene_look(&inquiry, found);
}

static bool is_busy(void)
{
	require(!find_by("0", DEFAULT_IDLE_MEMORY, NEVER));
	return found[0].busy;
}

static void a_large_process_is_named(void)
{
	pid_t pid;

	scene_enter();
	pid = scene_start(NULL, NULL);
	scene_describe("gpu; gpu used=22G; process gpu=1 pid=%d memory=20G;"
		       "process gpu=1 pid=1 memory=2G mps=1",
		       pid);
	require(!find_by("1,0", DEFAULT_IDLE_MEMORY, NEVER));
	assert_true(found[0].busy);
	assert_int_equal(found[0].memory, 22 * GIB);
	assert_contains(found[0].who, text_of("(pid %d, ", pid));
	assert_contains(found[0].who, "with 20G and 1 more");
	assert_false(found[1].busy);
	assert_int_equal(machine_calls("nvmlInit"), 1);
}

static void a_small_process_counts_only_if_it_computes(void)
{
	scene_enter();
	scene_describe("gpu used=700M load=2; gpu; process pid=1 memory=300M load=2");
	assert_false(is_busy());
	require(!find_by("0", 300 << 20, NEVER));
	assert_true(found[0].busy);
	scene_describe("gpu load=80; gpu; process pid=1 memory=300M load=80");
	assert_true(is_busy());
	assert_contains(found[0].who, "at 80% load");
}

static void the_whole_card_stands_in_for_unknown_figures(void)
{
	scene_enter();
	scene_describe(
		"gpu load=80; gpu; process pid=1 memory=1M; fail nvmlDeviceGetProcessUtil 3");
	assert_true(is_busy());
	assert_contains(found[0].who, "pid 1");
	scene_describe("gpu used=8G; gpu; process pid=1 memory=?");
	assert_true(is_busy());
	assert_contains(found[0].who, "pid 1");
	scene_describe("gpu used=8G; gpu");
	assert_true(is_busy());
	assert_contains(found[0].who, "out of sight with 8G");
}

static void the_caller_is_no_outsider(void)
{
	scene_enter();
	scene_open("/dev/nvidia0");
	scene_describe("gpu used=20G load=99; gpu; process pid=%d memory=20G load=99", getpid());
	assert_false(is_busy());
}

static void a_job_is_inside_only_where_and_while_it_holds(void)
{
	struct actor *holder;

	scene_enter();
	holder = start_holder(NULL, "device=0");
	scene_describe("gpu used=9G; gpu; process pid=%d memory=8G; process pid=%d gpu=1 memory=8G",
		       holder->pid, holder->pid);
	require(!find_by("0,1", DEFAULT_IDLE_MEMORY, NEVER));
	assert_false(found[0].busy);
	assert_true(found[1].busy);
	actor_kill(holder);
	assert_true(is_busy());
	assert_contains(found[0].who, text_of("(pid %d, says the driver) with 8G", holder->pid));
}

static void an_open_node_counts_only_without_the_drivers_word(void)
{
	pid_t pid;

	scene_enter();
	scene_start(scene_open, "/dev/nvidia0");
	assert_false(is_busy());
	/* No suite that runs alongside has this card's node open. */
	scene_describe("gpu; fail nvmlDeviceGetHandle 10");
	machine_add_nvidia(77, NULL);
	machine_remove("/dev/nvidia0");
	machine_remove("/dev/nvidia1");
	pid = scene_start(scene_open, "/dev/nvidia77");
	setenv("CUDA_VISIBLE_DEVICES", "GPU-aaaa004d", 1);
	assert_true(is_busy());
	assert_contains(found[0].who, text_of("pid %d", pid));
	assert_contains(found[0].who, "has it open");
}

/* Goes on in a container, or skips. */
static void enter_container(void)
{
	pid_t pid;

	need_root();
	pid = fork_container();
	if (pid)
		_exit(!!sandbox_wait(pid));
}

static void a_hosts_pid_within_the_shares_is_no_outsider(void)
{
	const struct occupant *occupant;
	struct actor *sharer;

	scene_enter();
	enter_container();
	scene_describe("gpu used=12G load=90; gpu; process pid=4711 memory=12G load=90");
	assert_true(is_busy());
	sharer = start_holder(NULL, "device=0 fraction=1/2");
	assert_false(is_busy());
	occupant = scene_occupant(&scene_snapshot()->resources[0], 4711);
	assert_true(!occupant->outsider && occupant->holder);
	/* More than the share. */
	scene_describe(
		"gpu used=20G; gpu; process pid=4711 memory=10G; process pid=4712 memory=10G");
	assert_true(is_busy());
	start_holder(NULL, "device=0 shared");
	assert_false(is_busy());
	occupant = scene_occupant(&scene_snapshot()->resources[0], 4711);
	assert_true(!occupant->outsider && !occupant->holder);
	/* The host's PID is a holder's here, by chance. */
	scene_describe("gpu used=20G; gpu; process pid=%d memory=20G", sharer->pid);
	assert_string_equal(
		scene_occupant(&scene_snapshot()->resources[0], sharer->pid)->use->command, "");
}

static void open_card(void)
{
	scene_open("/dev/nvidia0");
}

static void a_driver_that_knows_the_holder_is_believed_about_the_rest(void)
{
	struct actor *sharer;

	scene_enter();
	sharer = start_holder(&(struct role){ .prepare = open_card }, "device=0 fraction=1/2");
	scene_describe("gpu used=6G; gpu; process pid=%d memory=2G; process pid=4194000 memory=4G",
		       sharer->pid);
	assert_true(is_busy());
	assert_contains(found[0].who, "pid 4194000");
}

static void kfds_pids_name_nobody_in_a_container(void)
{
	const struct use *use;

	machine_without(NVML_LIBRARY);
	machine_add_amd(0, 0xa1);
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1000", "4294967296\n");
	machine_enter();
	enter_container();
	use = scene_occupant(&scene_snapshot()->resources[0], 1)->use;
	assert_string_equal(use->command, "");
	assert_int_equal(use->memory, 4 * GIB);
	assert_true(is_busy());
}

static void pages_that_a_numa_node_keeps_are_nobodys(void)
{
	scene_enter();
	scene_describe("gpu used=3G own_node=1; gpu");
	assert_false(is_busy());
	scene_describe("gpu used=5G own_node=1; gpu; process pid=1 memory=2G");
	assert_true(is_busy());
}

static void be_called(const char *name)
{
	scene_open("/dev/nvidia0");
	require(!prctl(PR_SET_NAME, name));
}

static void the_mps_server_works_for_its_clients(void)
{
	pid_t server;

	scene_enter();
	server = scene_start(be_called, "nvidia-cuda-mps-server");
	scene_describe("gpu used=500M load=90; gpu; process pid=%d memory=30M load=90", server);
	assert_true(is_busy());
	start_holder(NULL, "device=0 fraction=1/2");
	assert_false(is_busy());
}

static void a_hung_driver_yields_to_deadline_and_cancellation(void)
{
	scene_enter();
	scene_describe("gpu; gpu; hang nvml");
	assert_int_equal(find_by("0", 0, gpulock_clock_deadline(50)), -ETIMEDOUT);
	assert_contains(gpulock_message(), "the driver is not answering");
	cancel_fd = eventfd(1, EFD_CLOEXEC);
	assert_int_equal(find_by("0", 0, NEVER), -ECANCELED);
}

static void amd_users_come_from_kfd(void)
{
	machine_without(NVML_LIBRARY);
	machine_add_amd(0, 0xa1);
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1000", "4096\n");
	machine_enter();
	assert_false(is_busy());
	machine_write("/sys/class/kfd/kfd/proc/1/vram_1000", "4294967296\n");
	assert_true(is_busy());
	assert_contains(found[0].who, "with 4G");
}

static void declared_devices_cost_no_question(void)
{
	machine_with_drivers("gpu; process pid=1 memory=20G");
	setenv("GPULOCK_DEVICES", "a", 1);
	assert_int_equal(try_words("flags=8 wait=0"), 0);
	assert_int_equal(machine_calls("nvml"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_large_process_is_named),
		machine_test(a_small_process_counts_only_if_it_computes),
		machine_test(the_whole_card_stands_in_for_unknown_figures),
		machine_test(the_caller_is_no_outsider),
		machine_test(a_job_is_inside_only_where_and_while_it_holds),
		machine_test(an_open_node_counts_only_without_the_drivers_word),
		machine_test(a_hosts_pid_within_the_shares_is_no_outsider),
		machine_test(a_driver_that_knows_the_holder_is_believed_about_the_rest),
		machine_test(kfds_pids_name_nobody_in_a_container),
		machine_test(pages_that_a_numa_node_keeps_are_nobodys),
		machine_test(the_mps_server_works_for_its_clients),
		machine_test(a_hung_driver_yields_to_deadline_and_cancellation),
		machine_test(amd_users_come_from_kfd),
		machine_test(declared_devices_cost_no_question),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
