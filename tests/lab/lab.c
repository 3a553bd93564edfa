// SPDX-License-Identifier: MIT
#include "lab/lab.h"

#include "store/history.h"

void as_user_a(void)
{
	become_user(USER_A);
}

void as_user_b(void)
{
	become_user(USER_B);
}

const char *output_as(void (*prepare)(void), const char *const argv[], int status)
{
	static char both[2 * sizeof(((struct stream *)0)->text)];
	static struct command command;

	command_start(&command, argv, prepare);
	command_close_input(&command);
	command_expect_end(&command);
	assert_finishes(&command, status);
	snprintf(both, sizeof(both), "%s%s", command.out.text, command.err.text);
	return both;
}

const char *output_of(const char *const argv[], int status)
{
	return output_as(NULL, argv, status);
}

pid_t start_job(struct command *run, const char *const argv[])
{
	command_start(run, argv, NULL);
	return expect_witness(run);
}

void queue_job(struct command *run, const char *const argv[])
{
	command_start(run, argv, NULL);
	await_queued(run->pid);
}

void add_history(uid_t uid, int64_t length_ms, const char *label)
{
	struct moment end = gpulock_moment_now();
	int64_t now = end.date;
	struct history_entry entry = { now - length_ms - 60000,
				       now - length_ms,
				       now,
				       WEIGHT_EXCLUSIVE,
				       WEIGHT_WHOLE,
				       ENDED_EXITED,
				       .keys = "a",
				       .program = "train",
				       .label = label,
				       .end = end };
	struct directory dir;
	pid_t writer;

	lock_path("");
	writer = sandbox_fork();
	if (!writer) {
		if (uid != geteuid())
			become_user(uid);
		require(!gpulock_directory_open(&dir, false));
		gpulock_history_add(&dir, &entry);
		_exit(0);
	}
	require(!sandbox_wait(writer));
}

double use_of_user(uid_t uid)
{
	struct directory dir;
	double use;

	require(!gpulock_directory_open(&dir, false));
	use = gpulock_history_use(&dir, uid, gpulock_clock_wall() / MILLISECOND);
	gpulock_directory_close(&dir);
	return use;
}
