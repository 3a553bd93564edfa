// SPDX-License-Identifier: MIT
/* What `gpulock run` does with its command. */
#include "support.h"

static bool has_ended(HANDLE process)
{
	return WaitForSingleObject(process, 0) == WAIT_OBJECT_0;
}

static void check_output(const wchar_t *command_line, const char *line, DWORD status)
{
	struct child run;

	child_start(&run, command_line);
	check_line(&run, line);
	check(child_finish(&run) == status);
}

static void arguments_arrive_intact(void)
{
	check_output(
		L"gpulock run -q -- actor words \"a b\" \"\" \"say \\\"hi\\\"\" \"c:\\d e\\\\\" "
		L"*  %PATH% -n -- \u00e9\u4e16\U0001f600",
		"<a b><><say \"hi\"><c:\\d e\\><*><%PATH%><-n><--><\u00e9\u4e16\U0001f600>", 0);
	check_output(
		L"\"gpulock\"\trun -q --label \"x \\\" y\\\\\" --label=\"p \"\" q\" \"-d\" \"0\" "
		L"\"actor\" words z",
		"<z>", 0);
	/* cmd has rules of its own, under which a quote that was escaped again would show. */
	check_output(L"gpulock run -q cmd /c echo \"a  b\"c\\\"", "\"a  b\"c\\\"", 0);
	check_output(L"gpulock run -q --name \"\u4e16 \\\"\\\\\" actor",
		     "gpulock: --name: '\u4e16 \"\\' is not a name: use 1 to 64 letters, digits, "
		     "'.', '_' or '-'",
		     125);
}

static void a_program_may_have_any_name(void)
{
	wchar_t actor[MAX_PATH];

	check(SearchPathW(NULL, L"actor.exe", NULL, MAX_PATH, actor, NULL));
	check(CopyFileW(actor, L"my \u4e16.exe", FALSE));
	check_output(L"gpulock run -q \".\\my \u4e16\" words x", "<x>", 0);
}

static void the_lock_lasts_as_long_as_the_command(void)
{
	struct child run;

	child_start(&run, L"gpulock run -q -d 1 actor pause 0xc0000005");
	CloseHandle(child_read_process(&run));
	check(!is_free("b") && is_free("a,c"));
	check(child_finish(&run) == 0xc0000005);
}

static void what_the_command_leaves_is_ended(void)
{
	struct child run;
	HANDLE orphan;

	child_start(&run, L"gpulock run -q actor parent");
	orphan = child_read_process(&run);
	CloseHandle(child_read_process(&run));
	check(!has_ended(orphan));
	check(!child_finish(&run));
	check(WaitForSingleObject(orphan, INFINITE) == WAIT_OBJECT_0);
	CloseHandle(orphan);
}

static void killing_the_wrapper_ends_the_job(void)
{
	struct child run, next;
	HANDLE job[2];

	child_start(&run, L"gpulock run -q -d a actor parent");
	job[0] = child_read_process(&run);
	job[1] = child_read_process(&run);
	child_start(&next, L"gpulock run -d a actor words in");
	check_line(&next, "gpulock: waiting for the lock");
	check(TerminateProcess(run.process, 9));
	check_line(&next, "<in>");
	check(has_ended(job[1]));
	check(WaitForMultipleObjects(2, job, TRUE, INFINITE) == WAIT_OBJECT_0);
	check(!child_finish(&next) && child_finish(&run) == 9);
}

/* A job cannot be made to die slowly, but it does not die at all while we too have it open. */
static void a_job_that_is_still_dying_keeps_others_out(void)
{
	struct gpulock_lock *lock;
	HANDLE command, job = NULL;
	struct child run;
	BOOL inside = FALSE;

	child_start(&run, L"gpulock run -q -d a actor pause");
	command = child_read_process(&run);
	for (uintptr_t handle = 4; !inside; handle += 4) {
		check(handle < 4096);
		if (DuplicateHandle(run.process, (HANDLE)handle, GetCurrentProcess(), &job, 0,
				    FALSE, DUPLICATE_SAME_ACCESS) &&
		    !(IsProcessInJob(command, job, &inside) && inside))
			CloseHandle(job);
	}
	check(TerminateProcess(run.process, 9));
	WaitForSingleObject(run.process, INFINITE);
	check(device_timedlock(0, 30, &lock) == -ETIMEDOUT && !has_ended(command));
	CloseHandle(job);
	check(!device_lock(0, &lock) && !device_unlock(lock));
	check(child_finish(&run) == 9);
}

int main(void)
{
	run_test(arguments_arrive_intact);
	run_test(a_program_may_have_any_name);
	run_test(the_lock_lasts_as_long_as_the_command);
	run_test(what_the_command_leaves_is_ended);
	run_test(killing_the_wrapper_ends_the_job);
	run_test(a_job_that_is_still_dying_keeps_others_out);
	return 0;
}
