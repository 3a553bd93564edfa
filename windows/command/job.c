// SPDX-License-Identifier: MIT
/* The command runs in a job object, which Windows empties if this process is killed. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../lib/hold.h"
#include "api/request.h"
#include "command.h"
#include "words.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* The console tells the command too, and it is for the command to decide what Ctrl-C means. */
static BOOL WINAPI outlast_command(DWORD event)
{
	return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
}

/* The command inherits our environment, and the marks, which keep others out while it dies. */
static int bequeath(struct gpulock_lock *lock)
{
	const struct hold *hold = lock->hold;
	const char *const *change;
	int error = gpulock_lock_environment(lock, &change);

	for (; !error && *change; change++) {
		const char *equals = strchr(*change, '=');
		char name[64];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(*change, "="), *change);
		if (!SetEnvironmentVariableA(name, equals ? equals + 1 : NULL))
			error = gpulock_failure_system("cannot set %s", name);
	}
	for (const struct claim *c = hold->claims; !error && c < hold->claims + hold->count; c++)
		if (c->mark &&
		    !SetHandleInformation(c->mark, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))
			error = gpulock_failure_system("cannot pass the lock on");
	return error;
}

/* Makes a job, and a list that starts a process inside it: later, a kill could come in between. */
static int create_job(HANDLE *job, LPPROC_THREAD_ATTRIBUTE_LIST *list)
{
	JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {
		.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
	};
	SIZE_T size = 0;

	InitializeProcThreadAttributeList(NULL, 1, 0, &size);
	*list = malloc(size);
	if (!*list)
		return failure_memory();
	*job = CreateJobObjectW(NULL, NULL);
	if (!*job ||
	    !SetInformationJobObject(*job, JobObjectExtendedLimitInformation, &limits,
				     sizeof(limits)) ||
	    !InitializeProcThreadAttributeList(*list, 1, 0, &size) ||
	    !UpdateProcThreadAttribute(*list, 0, PROC_THREAD_ATTRIBUTE_JOB_LIST, job, sizeof(*job),
				       NULL, NULL))
		return gpulock_failure_system("cannot create a job object");
	return 0;
}

/*
 * Left to itself, CreateProcessW() tries our own folder, the current one and System32 before PATH,
 * so "bash" could be WSL's, whose programs are outside the job. NULL leaves the search to it.
 */
static const wchar_t *find_in_path(const char *name, wchar_t found[MAX_PATH])
{
	const wchar_t *path = _wgetenv(L"PATH");
	wchar_t wide[MAX_PATH];
	DWORD length;

	if (!path || strpbrk(name, "\\/:") ||
	    !MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, MAX_PATH))
		return NULL;
	length = SearchPathW(path, wide, L".exe", MAX_PATH, found, NULL);
	return length && length < MAX_PATH ? found : NULL;
}

static int execute(char *const *command, STARTUPINFOEXW *startup)
{
	DWORD status = EXIT_TROUBLE;
	PROCESS_INFORMATION process;
	wchar_t program[MAX_PATH];

	SetConsoleCtrlHandler(outlast_command, TRUE);
	/* Passed on as it came, since programs differ in how they read quotes. */
	if (!CreateProcessW(find_in_path(*command, program), words_from(command), NULL, NULL, TRUE,
			    EXTENDED_STARTUPINFO_PRESENT, NULL, NULL, &startup->StartupInfo,
			    &process)) {
		int error = gpulock_failure_system("cannot run '%s'", *command);

		complain("%s", gpulock_message());
		return error == -ENOENT || !**command ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	WaitForSingleObject(process.hProcess, INFINITE);
	GetExitCodeProcess(process.hProcess, &status);
	CloseHandle(process.hThread);
	CloseHandle(process.hProcess);
	return (int)status;
}

static void end_job(HANDLE job)
{
	JOBOBJECT_BASIC_ACCOUNTING_INFORMATION tally;

	while (TerminateJobObject(job, EXIT_TROUBLE) &&
	       QueryInformationJobObject(job, JobObjectBasicAccountingInformation, &tally,
					 sizeof(tally), NULL) &&
	       tally.ActiveProcesses)
		Sleep(1);
	CloseHandle(job);
}

int job_run(struct gpulock_lock *lock, char *const *command)
{
	STARTUPINFOEXW startup = { .StartupInfo = {
					   .cb = sizeof(startup),
					   .dwFlags = STARTF_USESTDHANDLES,
					   .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
					   .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
					   .hStdError = GetStdHandle(STD_ERROR_HANDLE),
				   } };
	int status = EXIT_TROUBLE;
	HANDLE job = NULL;

	if (bequeath(lock) || create_job(&job, &startup.lpAttributeList))
		complain("%s", gpulock_message());
	else
		status = execute(command, &startup);
	if (job)
		end_job(job);
	free(startup.lpAttributeList);
	return status;
}
