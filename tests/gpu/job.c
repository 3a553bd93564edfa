// SPDX-License-Identifier: MIT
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

int job_main(const char *kind, const char *bytes)
{
	int parent = strcmp(kind, "parent") ? -1 : leave_it_to_a_child();
	unsigned long long memory;
	char byte;

	if (!strcmp(kind, "stubborn"))
		signal(SIGTERM, SIG_IGN);
	start_context();
	if (!occupy(strtoull(bytes, NULL, 10), &memory))
		fail("the job ran out of memory");
	printf("ready %d\n", getpid());
	must(parent >= 0 && write(parent, "", 1) != 1);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	return 0;
}

const char *job_size(void)
{
	static char text[32];

	if (!text[0])
		snprintf(text, sizeof(text), "%zu", most_of_the_card());
	return text;
}

pid_t job_expect_ready(struct program *program)
{
	return (pid_t)strtol(program_expect(program, "ready "), NULL, 10);
}
