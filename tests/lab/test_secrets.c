// SPDX-License-Identifier: MIT
/* A job's arguments are never stored. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/program.h"
#include "lab/lab.h"

#define WORDS(...) ((char *const[]){ __VA_ARGS__, NULL })

static void a_job_goes_by_its_program_or_script(void **state)
{
	const struct {
		char *const *argv;
		const char *name;
	} cases[] = {
		{ WORDS("/opt/bin/train", "--token=secret"), "train" },
		{ WORDS("worker --token=a/secret"), "worker" },
		{ WORDS("my tools/a b", "secret"), "a b" },
		{ WORDS("/usr/bin/python3.11", "-u", "-W", "ignore", "src/train.py", "secret"),
		  "train.py" },
		{ WORDS("python", "torchrun", "secret"), "torchrun" },
		{ WORDS("python", "-m", "torch.distributed.run", "x.py"), "torch.distributed.run" },
		{ WORDS("python", "-c", "print('secret')", "secret.py"), "python" },
		{ WORDS("python", "missing", "secret.py"), "python" },
		{ WORDS("bash", "-e", "ci.sh", "secret"), "ci.sh" },
		{ WORDS("sh", "-ec", "TOKEN=secret x.sh"), "sh" },
		{ WORDS("node", "--token", "secret", "a.js"), "a.js" },
		{ WORDS("python"), "python" },
		{ WORDS("cat", "secret.py"), "cat" },
		{ WORDS("a\033b"), "a\\x1bb" },
		{ WORDS(""), "" },
	};
	char name[COMMAND_SIZE];

	write_file(scratch_path("torchrun"), "");
	write_file(scratch_path("my tools/a b"), "");
	require(!chdir(scratch_path(".")));
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		gpulock_program_of(cases[i].argv, name);
		assert_string_equal(name, cases[i].name);
	}
	require(!chdir("/"));
}

static void hide_others_processes(void)
{
	require(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	require(!mount("proc", "/proc", "proc", 0, "hidepid=2"));
	as_user_a();
}

static void start_two_jobs(void)
{
	static struct command holder, waiter;

	start_job(&holder, RUN("-d", "a", "witness", "--token=secret"));
	queue_job(&waiter, RUN("-d", "a", "-q", "--", "echo", "--key=secret"));
}

static void arguments_are_read_from_the_process_and_not_stored(void **state)
{
	const char *status;

	start_two_jobs();
	assert_contains(read_file(lock_path("a.lock")), "command=witness\n");
	assert_contains(read_file(lock_path("+0.ticket")), "command=echo\n");
	assert_null(strstr(read_file(lock_path("a.lock")), "secret"));
	assert_null(strstr(read_file(lock_path("+0.ticket")), "secret"));
	status = output_of(GPULOCK("status", "--json"), 0);
	assert_contains(status, "witness --token=secret\"");
	assert_contains(status, "\"command\": \"echo --key=secret\"");
}

static void those_who_cannot_see_a_process_get_only_its_name(void **state)
{
	const char *status;

	need_containers();
	start_two_jobs();
	status = output_as(hide_others_processes, GPULOCK("status", "--json"), 0);
	assert_contains(status, "\"command\": \"witness\"");
	assert_null(strstr(status, "secret"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(a_job_goes_by_its_program_or_script),
		wrapper_test(arguments_are_read_from_the_process_and_not_stored),
		wrapper_test(those_who_cannot_see_a_process_get_only_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
