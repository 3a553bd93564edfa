// SPDX-License-Identifier: MIT
/* The sweeps must be able to fail. Each subject here locks with one deliberate flaw. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "faults/sweep.h"
#include "faults/trace.h"

static void pass_through(void)
{
	syscall(CALL_ENTER);
	syscall(CALL_LEAVE);
}

/* The flaws of this kind show only after an error, so a run without a fault is sound. */
static bool acquire_fails(const struct gpulock_request *request)
{
	struct gpulock_lock *lock;
	int ret = gpulock_acquire(request, &lock);

	gpulock_release(lock);
	return ret;
}

static void enter_anyway(const struct gpulock_request *request)
{
	if (acquire_fails(request))
		pass_through();
}

static void call_it_busy(const struct gpulock_request *request)
{
	if (acquire_fails(request))
		report(-EBUSY);
}

static void say_nothing_useful(const struct gpulock_request *request)
{
	struct gpulock_lock *lock;
	int ret = gpulock_acquire(request, &lock);

	gpulock_say("something went wrong");
	report(ret);
}

static void leak_memory(const struct gpulock_request *request)
{
	struct gpulock_request *lost;

	if (acquire_fails(request))
		gpulock_request_new(&lost);
}

static void leak_descriptor(const struct gpulock_request *request)
{
	if (acquire_fails(request))
		require(dup(STDERR_FILENO) >= 0);
}

static void retry_for_ever(const struct gpulock_request *request)
{
	while (acquire_fails(request))
		;
}

static void crash(const struct gpulock_request *request)
{
	if (acquire_fails(request))
		_exit(1);
}

/* Leaves the lock in the name of a process that outlives it. */
static void name_the_suite(struct gpulock_lock *lock)
{
	gpulock_lock_set_pid(lock, getppid());
}

static void stamp_another(const struct gpulock_request *request)
{
	play_with(request, name_the_suite);
}

/* Looks first and enters second, with nothing held in between. */
static void look_then_enter(const struct gpulock_request *request)
{
	struct gpulock_lock *lock;

	if (!acquire_fails(request)) {
		gpulock_acquire(request, &lock);
		pass_through();
		gpulock_release(lock);
	}
}

static void create_loosely(const struct gpulock_request *request)
{
	(void)request;
	close(open("/dev/null", O_RDWR | O_CREAT | O_CLOEXEC, 0666));
}

static const struct flaw {
	const char *name;
	void (*play)(const struct gpulock_request *request);
	enum fault fault;
	const char *complaint;
} flaws[] = {
#define FLAW(play, fault, complaint)          \
	{                                     \
#play, play, fault, complaint \
	}
	FLAW(stamp_another, KILL, "wedged"),
	FLAW(look_then_enter, STOP, "overlap"),
	FLAW(look_then_enter, STOP_AND_DELETE, "overlap"),
	FLAW(enter_anyway, FAIL_ONCE, "overlap"),
	FLAW(call_it_busy, FAIL_ONCE, "nor a clear error"),
	FLAW(say_nothing_useful, FAIL_ONCE, "nor a clear error"),
	FLAW(leak_memory, FAIL_ONCE, "leaked 1 allocations"),
	FLAW(leak_descriptor, FAIL_ONCE, "leaked a descriptor"),
	FLAW(crash, FAIL_ONCE, "crashed"),
	FLAW(retry_for_ever, FAIL_CALL, "spins"),
	FLAW(create_loosely, FAIL_ALL, "without O_EXCL"),
};

static void test_flaw(void **state)
{
	const struct flaw *flaw = *state;
	const struct scene list[] = { { flaw->name, "device=a", .play = flaw->play }, { 0 } };
	char output[4096] = "";
	int status, log;
	pid_t pid;

	need_tracing();
	log = memfd_create("log", 0);
	fflush(NULL);
	/* Not sandbox_fork(), since this child has to outlive a failure and clear up after it. */
	pid = fork();
	if (!pid) {
		dup2(log, STDOUT_FILENO);
		dup2(log, STDERR_FILENO);
		setenv("SWEEP_ALL", "*", 1);
		_exit(sweep(list, flaw->fault));
	}
	require(waitpid(pid, &status, 0) == pid && pread(log, output, sizeof(output) - 1, 0) > 0);
	close(log);
	assert_contains(output, flaw->complaint);
	assert_int_not_equal(status, 0);
}

int main(void)
{
	struct CMUnitTest tests[COUNT_OF(flaws)];

	for (size_t i = 0; i < COUNT_OF(flaws); i++)
		tests[i] = (struct CMUnitTest){ flaws[i].name, test_flaw,
						.initial_state = (void *)&flaws[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
