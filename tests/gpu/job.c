// SPDX-License-Identifier: MIT
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/check.h"

/* Returns in a child. The parent exits once the child writes to the descriptor. */
static int leave_it_to_a_child(void)
{
	int ready[2];
	char byte;
	pid_t pid;

	must(pipe(ready));
	pid = fork();
	must(pid < 0);
	if (!pid)
		return ready[1];
	close(ready[1]);
	_exit(read(ready[0], &byte, 1) != 1);
}

static volatile sig_atomic_t warned, told_to_end;

static void note_signal(int number)
{
	*(number == SIGTERM ? &told_to_end : &warned) = true;
}

/* True once a line, or the end of the input, has been read. Reads no more than that. */
static bool is_resumed(int milliseconds)
{
	char byte;

	return poll(&(struct pollfd){ .events = POLLIN }, 1, milliseconds) > 0 &&
	       (read(STDIN_FILENO, &byte, 1) != 1 || byte == '\n');
}

/* What was computed and copied out after a signal stands for a checkpoint. */
static void keep_busy(void)
{
	while (!is_resumed(20)) {
		bool ending = told_to_end, saving = warned;

		work();
		if (saving) {
			warned = false;
			puts("saved at USR1");
		}
		if (ending) {
			puts("saved at TERM");
			exit(0);
		}
	}
	puts("resting");
}

int job_main(const char *kind, const char *bytes)
{
	int parent = strcmp(kind, "parent") ? -1 : leave_it_to_a_child();
	unsigned long long memory;

	if (!strcmp(kind, "stubborn"))
		signal(SIGTERM, SIG_IGN);
	if (!strcmp(kind, "saver")) {
		signal(SIGUSR1, note_signal);
		signal(SIGTERM, note_signal);
	}
	if (!strcmp(kind, "onlooker")) {
		must(start_cuda());
	} else {
		start_context();
		if (!occupy(strtoull(bytes, NULL, 10), &memory))
			fail("the job ran out of memory");
	}
	if (strcmp(kind, "silent"))
		printf("ready %d\n", getpid());
	must(parent >= 0 && write(parent, "", 1) != 1);
	if (!strcmp(kind, "busy") || !strcmp(kind, "saver"))
		keep_busy();
	while (!is_resumed(-1))
		;
	return 0;
}

const char *job_size(void)
{
	return text_of("%zu", most_of_the_card());
}

pid_t job_expect_ready(struct program *program)
{
	return (pid_t)strtol(program_expect(program, "ready "), NULL, 10);
}

struct program job_hold(void)
{
	struct program job = program_start(GPULOCK("run", "-d0", JOB("plain")));

	job_expect_ready(&job);
	return job;
}

/* It would not wait for outsiders, so only the lock stands between it and the holder's memory. */
struct program job_queue(void)
{
	struct program job =
		program_start(GPULOCK("run", "-d0", "--ignore-outsiders", JOB("plain")));

	program_expect(&job, "is held by");
	return job;
}

void job_see_through(struct program *job)
{
	job_expect_ready(job);
	must(program_finish(job));
}

void expect_locked(void)
{
	if (program_run(GPULOCK("run", "-d0", "-n", "--ignore-outsiders", "true"), NULL) !=
	    NOT_OBTAINED)
		fail("the card was not locked");
}
