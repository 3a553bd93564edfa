// SPDX-License-Identifier: MIT
#include "soak/command.h"

#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "soak/board.h"

static _Noreturn void execute(const char *words)
{
	char *argv[32] = { "gpulock" }, copy[512], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", words);
	for (size_t i = 1; rest; i++) {
		must(i < COUNT_OF(argv) - 1);
		argv[i] = strsep(&rest, " ");
	}
	execv(board->gpulock, argv);
	die("cannot run %s", board->gpulock);
}

void command_start(struct command *command, const char *words)
{
	int in[2], out[2];

	must(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC));
	command->pid = spawn();
	if (!command->pid) {
		must(dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0 &&
		     dup2(out[1], STDERR_FILENO) >= 0);
		execute(words);
	}
	close(in[0]);
	close(out[1]);
	command->input = in[1];
	command->output = fdopen(out[0], "r");
	must(command->output);
}

int command_wait(struct command *command)
{
	size_t length = fread(command->said, 1, sizeof(command->said) - 1, command->output);
	int status;

	command->said[length] = '\0';
	while (getc(command->output) != EOF)
		;
	must(waitpid(command->pid, &status, 0) == command->pid);
	fclose(command->output);
	if (command->input >= 0)
		close(command->input);
	return status;
}

int command_run(struct command *command, const char *format, ...)
{
	char words[256];
	va_list args;

	va_start(args, format);
	vsnprintf(words, sizeof(words), format, args);
	va_end(args);
	command_start(command, words);
	return command_wait(command);
}
