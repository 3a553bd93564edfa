// SPDX-License-Identifier: MIT
/* The programs that a check starts. All that they print is copied to its stderr. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu/check.h"

static struct buffer printed;

pid_t spawn(void)
{
	pid_t pid = fork();

	if (pid < 0)
		fail("cannot fork");
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

bool succeeds(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid && !status;
}

struct program program_start(const char *const argv[])
{
	struct program program;
	int input[2], output[2];

	must(pipe2(input, O_CLOEXEC));
	must(pipe2(output, O_CLOEXEC));
	fprintf(stderr, "$ %s", basename(argv[0]));
	for (size_t i = 1; argv[i]; i++)
		fprintf(stderr, " %s", *argv[i] == '/' ? basename(argv[i]) : argv[i]);
	fputc('\n', stderr);
	program.pid = spawn();
	if (!program.pid) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		dup2(output[1], STDERR_FILENO);
		execvp(argv[0], (char *const *)argv);
		perror(argv[0]);
		_exit(127);
	}
	close(input[0]);
	close(output[1]);
	program.input = input[1];
	program.output = fdopen(output[0], "r");
	must(!program.output);
	return program;
}

static const char *read_line(struct program *program)
{
	static char line[4096];

	if (!fgets(line, sizeof(line), program->output))
		return NULL;
	fputs(line, stderr);
	gpulock_buffer_printf(&printed, "%s", line);
	return line;
}

/* If it has ended, what it said or returned tells why. */
void program_resume(struct program *program)
{
	must(write(program->input, "\n", 1) != 1 && errno != EPIPE);
}

const char *program_expect_before(struct program *program, const char *part, const char *wrong)
{
	for (const char *line; (line = read_line(program));) {
		if (strstr(line, part))
			return strstr(line, part) + strlen(part);
		if (!strncmp(line, "skip: ", strlen("skip: ")))
			skip(gpulock_text_trim(text_of("%s", line + strlen("skip: "))));
		if (!strncmp(line, "ready ", strlen("ready ")))
			fail("a job started where '%s' was expected", part);
		if (wrong && strstr(line, wrong))
			fail("'%s' came where '%s' was expected", wrong, part);
	}
	fail("a program ended without saying '%s'", part);
}

const char *program_expect(struct program *program, const char *part)
{
	return program_expect_before(program, part, NULL);
}

int program_wait(struct program *program)
{
	int status;

	must(waitpid(program->pid, &status, 0) != program->pid);
	program->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int program_finish(struct program *program)
{
	close(program->input);
	while (read_line(program))
		;
	fclose(program->output);
	return program->pid ? program_wait(program) : 0;
}

int program_run(const char *const argv[], const char **output)
{
	struct program program = program_start(argv);
	int status;

	printed.length = 0;
	status = program_finish(&program);
	if (output)
		*output = printed.length ? printed.data : "";
	return status;
}

void check_status(int status, int expected, const char *call)
{
	if (status != expected)
		fail("%s gave %d, not %d", call, status, expected);
}
