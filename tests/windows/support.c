// SPDX-License-Identifier: MIT
#include "support.h"

#include <stdlib.h>

void fail(const char *file, int line, const char *what)
{
	printf("%s:%d: failed: %s (last error %lu, last message '%s')\n", file, line, what,
	       GetLastError(), gpulock_message());
	exit(1);
}

void run_named(const char *name, void (*test)(void))
{
	printf("[ RUN      ] %s\n", name);
	fflush(stdout);
	SetEnvironmentVariableA("GPULOCK_DEVICES", "a,b,c");
	test();
	SetEnvironmentVariableA("GPULOCK_DEVICES", "a,b,c");
	SetEnvironmentVariableA("GPULOCK_TOKEN", NULL);
	SetEnvironmentVariableA("CUDA_VISIBLE_DEVICES", NULL);
	check(is_free("a,b,c"));
	printf("[       OK ] %s\n", name);
}

int take(const char *options, struct gpulock_lock **lock)
{
	struct gpulock_request *request;
	char name[16], value[128];
	int error;

	check(!gpulock_request_new(&request));
	for (int used; sscanf(options, " %15[^=]=%127s%n", name, value, &used) == 2;
	     options += used)
		check(!gpulock_request_parse(request, name, value));
	error = gpulock_acquire(request, lock);
	gpulock_request_free(request);
	return error;
}

bool is_free(const char *devices)
{
	struct gpulock_lock *lock;
	char options[128];
	int error;

	snprintf(options, sizeof(options), "wait=0 device=%s", devices);
	error = take(options, &lock);
	check(!error || error == -EBUSY);
	gpulock_release(lock);
	return !error;
}

bool said(const char *text)
{
	return strstr(gpulock_message(), text);
}

void child_start(struct child *child, const wchar_t *command_line)
{
	STARTUPINFOW startup = { .cb = sizeof(startup), .dwFlags = STARTF_USESTDHANDLES };
	wchar_t *copy = _wcsdup(command_line);
	PROCESS_INFORMATION process;

	check(CreatePipe(&startup.hStdInput, &child->input, NULL, 0));
	check(CreatePipe(&child->output, &startup.hStdOutput, NULL, 0));
	startup.hStdError = startup.hStdOutput;
	SetHandleInformation(startup.hStdInput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
	SetHandleInformation(startup.hStdOutput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
	check(CreateProcessW(NULL, copy, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process));
	child->process = process.hProcess;
	CloseHandle(process.hThread);
	CloseHandle(startup.hStdInput);
	CloseHandle(startup.hStdOutput);
	free(copy);
}

const char *child_read(struct child *child)
{
	size_t length = 0;
	DWORD got;

	for (char c; ReadFile(child->output, &c, 1, &got, NULL) && got && c != '\n';)
		if (c != '\r' && length + 1 < sizeof(child->line))
			child->line[length++] = c;
	child->line[length] = '\0';
	printf("    %s\n", child->line);
	fflush(stdout);
	return child->line;
}

HANDLE child_read_process(struct child *child)
{
	HANDLE process =
		OpenProcess(PROCESS_ALL_ACCESS, FALSE, strtoul(child_read(child), NULL, 10));

	check(process);
	return process;
}

DWORD child_finish(struct child *child)
{
	DWORD status;

	CloseHandle(child->input);
	WaitForSingleObject(child->process, INFINITE);
	check(GetExitCodeProcess(child->process, &status));
	CloseHandle(child->output);
	CloseHandle(child->process);
	return status;
}

void child_kill(struct child *child)
{
	check(TerminateProcess(child->process, 9));
	WaitForSingleObject(child->process, INFINITE);
	check(child_finish(child) == 9);
}
