// SPDX-License-Identifier: MIT
#include "faults/sweep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "faults/company.h"
#include "faults/errors.h"

#define MAX_CALLS 20000
#define SAMPLING 23

static const char *const fault_names[] = {
	"kill",		 "kill, then another user",
	"stop",		 "stop and delete",
	"stop and pass", "fail once",
	"fail for good", "fail everything for good",
};

static struct run {
	const struct scene *scene;
	enum fault fault;
	unsigned int step, choice; /* where the fault is, and which of that step's errors */
	unsigned int steps; /* so far */
	pid_t subject;
	int descriptors; /* the subject's, when it began */
	bool begun, hit, killed, intruded;
	const struct fallible *failing;
	int error;
	bool unwritable; /* its last write was refused */
} run;

/* Shared with the subject: its first error. */
static struct outcome {
	int result;
	char message[MESSAGE_SIZE];
} * outcome;

static struct gpulock_request *request;
static char whereabouts[256];

static bool sweep_all(enum fault fault)
{
	const char *pattern = getenv("SWEEP_ALL");

	return pattern && !fnmatch(pattern, fault_names[fault], 0);
}

bool report(int result)
{
	if (result && !outcome->result) {
		outcome->result = result;
		snprintf(outcome->message, MESSAGE_SIZE, "%s", gpulock_message());
	}
	return !result;
}

static uid_t if_root(uid_t uid)
{
	return geteuid() ? 0 : uid;
}

static int ignore_progress(void *data, int64_t waited_ms, int ahead, const char *text)
{
	(void)data, (void)waited_ms, (void)ahead, (void)text;
	return 0;
}

static void prepare_subject(void)
{
	if (!geteuid())
		become_user(USER_A);
	umask(077);
	company_use_directory(true);
	request = request_from(strcmp(run.scene->request, RANGE) ? run.scene->request : "");
	gpulock_request_set_timeout(request, run.scene->timeout_ms);
	gpulock_request_set_progress(request, ignore_progress, NULL);
	if (run.scene->prepare)
		run.scene->prepare();
	gpulock_say("nothing was said");
}

static void play_subject(void)
{
	if (run.scene->play)
		run.scene->play(request);
	else
		play_with(request, NULL);
}

static int count_descriptors(void)
{
	char path[32];
	DIR *stream;
	int count = 0;

	snprintf(path, sizeof(path), "/proc/%d/fd", run.subject);
	stream = opendir(path);
	require(stream);
	while (readdir(stream))
		count++;
	closedir(stream);
	return count;
}

static void stop_and_intrude(pid_t pid)
{
	siginfo_t info;

	/* We could not wait for a grandchild's stop, and it stands just as still in its call. */
	if (pid == run.subject)
		require(!kill(pid, SIGSTOP) && !waitid(P_PID, (id_t)pid, &info, WSTOPPED));
	if (run.fault == STOP_AND_DELETE && !run.scene->needs_files)
		company_deletes_files();
	run.intruded = company_intrudes(run.fault != STOP_AND_PASS);
	require(!kill(pid, SIGCONT));
}

static void choose_error(const struct fallible *fallible)
{
	unsigned int count = 1;

	while (fallible->errors[count])
		count++;
	run.failing = fallible;
	run.error = fallible->errors[(sweep_all(run.fault) ? run.choice : run.step) % count];
}

static void strike(const struct call *call, const struct fallible *fallible)
{
	run.hit = true;
	if (run.fault >= FAIL_ONCE)
		choose_error(fallible);
	snprintf(whereabouts, sizeof(whereabouts), "%s: %s at step %u, %s (call %d), error %d\n",
		 run.scene->name, fault_names[run.fault], run.step,
		 fallible ? fallible->name : "infallible", call->number, run.error);
	if (run.fault <= KILL_FOR_ANOTHER) {
		require(!kill(call->pid, SIGKILL));
		run.killed = true;
		company_sees_death();
	} else if (run.fault < FAIL_ONCE) {
		stop_and_intrude(call->pid);
	}
}

/* A call that was interrupted is made again, so that error cannot last. */
static bool still_fails(const struct fallible *fallible)
{
	if (!fallible || !run.error || run.error == EINTR || run.fault == FAIL_ONCE)
		return false;
	return run.fault == FAIL_ALL ? fallible_gives(fallible, run.error)
				     : fallible == run.failing;
}

/* With O_CREAT alone, fs.protected_regular refuses another user's file in a sticky directory. */
static void check_open_flags(uint64_t flags)
{
	expect(!(flags & O_CREAT) || flags & O_EXCL, "O_CREAT without O_EXCL");
	expect(flags & O_CLOEXEC, "an open without O_CLOEXEC");
}

static void observe(const struct call *call)
{
	if (call->number == CALL_ENTER)
		company_sees_entry(run.error == ENOSPC);
	else if (call->number == CALL_LEAVE)
		company_sees_exit();
	else if (call->number == SYS_openat)
		check_open_flags(call->args[2]);
	else if (call->number == SYS_fcntl && call->args[1] == F_OFD_SETLKW)
		company_sees_wait(true);
	else if (call->number == SYS_ppoll || call->number == SYS_clock_nanosleep)
		company_sees_wait(false);
}

static void step(const struct call *call)
{
	const struct fallible *fallible = fallible_find(call);
	bool counts = (call->pid != run.subject) == run.scene->in_child &&
		      (fallible || run.fault < FAIL_ONCE);
	bool struck = counts && ++run.steps == run.step;
	bool fails;

	if (struck)
		strike(call, fallible);
	if (struck && run.killed)
		return;
	fails = struck ? run.error : counts && still_fails(fallible);
	observe(call);
	if (call->number == SYS_pwrite64 || call->number == SYS_fallocate)
		run.unwritable = fails;
	if (fails)
		trace_answer(call, -run.error);
	else
		trace_allow(call);
}

static bool is_clear_error(void)
{
	if (!run.error || run.error == EINTR || outcome->result != -run.error)
		return false;
	return strstr(outcome->message, strerror(run.error)) ||
	       (run.error == ENOMEM && strstr(outcome->message, "out of memory"));
}

static void check_end(const struct call *end)
{
	int result = outcome->result;

	expect(result == run.scene->result || (result == -EBUSY && run.intruded) ||
		       is_clear_error(),
	       "neither the lock nor a clear error: %d, %s", result, outcome->message);
	expect(!end->args[0], "leaked %d allocations", (int)end->args[0]);
	expect(count_descriptors() == run.descriptors, "leaked a descriptor");
	/* A record that cannot be blanked counts until its process ends, and the caller is told. */
	if (run.fault > FAIL_ONCE && run.unwritable && result)
		trace_finish();
}

/* Leaves the subject alive at its end, since dying would free what it had failed to. */
static void play_run(void)
{
	struct call call;

	run.subject = trace_start(prepare_subject, play_subject);
	for (int calls = 0; trace_next(&call); calls++) {
		expect(calls < MAX_CALLS, "the subject spins");
		if (call.number == CALL_END) {
			check_end(&call);
			return;
		}
		if (call.number == CALL_BEGIN)
			run.descriptors = count_descriptors();
		if (run.begun)
			step(&call);
		else
			trace_allow(&call);
		run.begun |= call.number == CALL_BEGIN;
	}
	expect(run.killed, "the subject crashed");
	trace_finish();
}

static void say_whereabouts(void)
{
	require(write(STDERR_FILENO, whereabouts, strlen(whereabouts)) >= 0);
}

static void time_out(int signal)
{
	(void)signal;
	say_whereabouts();
	abort();
}

static int end_run(void **state)
{
	alarm(0);
	say_whereabouts();
	whereabouts[0] = '\0';
	trace_finish();
	company_leaves();
	return sandbox_teardown(state);
}

static void make_run(struct run plan)
{
	require(!end_run(NULL) && !sandbox_setup(NULL));
	run = plan;
	*outcome = (struct outcome){ 0 };
	snprintf(whereabouts, sizeof(whereabouts), "%s: before any fault\n", run.scene->name);
	alarm(PATIENCE_MS / 1000);
	company_gather(run.scene);
	play_run();
	company_hands_on(if_root(run.fault == KILL ? USER_A : USER_B));
	whereabouts[0] = '\0';
}

/* Returns the number of runs that met their fault. */
static unsigned int sweep_scene(const struct scene *scene, enum fault fault)
{
	unsigned int stride = sweep_all(fault) ? 1 : SAMPLING;
	struct run plan = { scene, fault, .step = 1 + fault % stride };
	unsigned int runs = 0;

	if (!outcome)
		outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	require(outcome != MAP_FAILED);
	if (scene->apart) {
		company_install_drivers();
		unsetenv("GPULOCK_DEVICES");
	}
	/* What the library allocates once and keeps is no leak. */
	require(!try_words("device=0"));
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = time_out }, NULL);
	for (make_run(plan); run.hit; make_run(plan)) {
		bool more = sweep_all(fault) && run.failing && run.failing->errors[plan.choice + 1];

		runs++;
		plan.choice = more ? plan.choice + 1 : 0;
		plan.step += more ? 0 : stride;
	}
	return runs;
}

static enum fault fault_to_sweep;
static unsigned int total_steps, total_runs;

static void test_scene(void **state)
{
	unsigned int runs;

	need_tracing();
	if (fault_to_sweep == KILL_FOR_ANOTHER)
		need_root();
	if (((const struct scene *)*state)->apart && !access("/proc/driver/nvidia", F_OK))
		skip_because("a real NVIDIA driver would hide the doubles");
	runs = sweep_scene(*state, fault_to_sweep);
	total_runs += runs;
	total_steps += run.steps;
	/* The shortest scene opens, locks and unlocks, and may end before this fault's turn. */
	expect(run.steps >= 3 && (runs || run.steps < SAMPLING), "only %u steps, and %u faults",
	       run.steps, runs);
}

int sweep(const struct scene *list, enum fault fault)
{
	struct CMUnitTest tests[64];
	size_t count = 0;
	int failed;

	for (const struct scene *scene = list; scene->name; scene++) {
		require(count < COUNT_OF(tests));
		tests[count++] = (struct CMUnitTest){ scene->name, test_scene, sandbox_setup,
						      end_run, (void *)scene };
	}
	fault_to_sweep = fault;
	total_steps = total_runs = 0;
	failed = _cmocka_run_group_tests(fault_names[fault], tests, count, NULL, NULL);
	printf("swept %zu scenes, %u steps, %u runs: %s\n", count, total_steps, total_runs,
	       fault_names[fault]);
	return failed;
}
