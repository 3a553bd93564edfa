// SPDX-License-Identifier: MIT
#include "soak/crew.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/harness.h"
#include "soak/admin.h"
#include "soak/board.h"
#include "soak/runner.h"
#include "soak/worker.h"
#include "support/library.h"

#define FIRST_UID 60001

static const char *old_library;
static pid_t pids[MEMBERS];
static uint64_t seeds;
static int own_namespace = -1; /* open if we can make others */

static bool mount_own_proc(void)
{
	return !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	       !mount("proc", "/proc", "proc", 0, NULL);
}

static bool can_make_namespaces(void)
{
	pid_t pid = spawn();
	int status;

	if (!pid) {
		if (unshare(CLONE_NEWPID))
			_exit(1);
		if (!spawn())
			_exit(!mount_own_proc());
		_exit(wait(&status) < 0 || status);
	}
	return waitpid(pid, &status, 0) == pid && !status;
}

/* The child is PID 1, as in a container. */
static pid_t spawn_contained(void)
{
	pid_t pid;

	must(!unshare(CLONE_NEWPID));
	pid = spawn();
	must(pid ? !setns(own_namespace, CLONE_NEWPID) : mount_own_proc());
	return pid;
}

static void become(uid_t uid)
{
	pid_t parent = getppid();

	must(!setgroups(0, NULL) && !setgid(uid) && !setuid(uid));
	/* Changing user clears both of these. */
	must(!prctl(PR_SET_DUMPABLE, 1) && !prctl(PR_SET_PDEATHSIG, SIGKILL));
	must(getppid() == parent);
}

static void start(int worker)
{
	uint64_t seed = draw(&seeds, UINT32_MAX);
	/* Each replacement draws anew, so the two releases meet in every proportion. */
	bool is_old = old_library && !(seed % 3);

	pids[worker] = own_namespace >= 0 && worker % 4 == 3 ? spawn_contained() : spawn();
	if (pids[worker])
		return;
	umask(077);
	board_use_directory(board_directory_of(worker));
	pick_seed(seed);
	if (is_old)
		library_load(old_library);
	if (!geteuid() && worker % 3)
		become(FIRST_UID + worker % 2);
	work(worker, is_old);
}

/* These are never killed, since they judge what becomes of the commands that they start. */
static void start_for_good(int member)
{
	uint64_t seed = draw(&seeds, UINT32_MAX);

	pids[member] = spawn();
	if (pids[member])
		return;
	pick_seed(seed);
	board_use_directory(board_directory_of(member));
	board_repeat(member, member == ADMIN ? admin_act : runner_act);
}

static void do_nothing(int number)
{
	(void)number;
}

const char *crew_start(uint64_t seed, const char *release)
{
	old_library = release;
	seeds = seed;
	must(!sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
	if (can_make_namespaces())
		own_namespace = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
	for (int worker = 0; worker < WORKERS; worker++)
		start(worker);
	for (int member = WORKERS; member < MEMBERS; member++)
		start_for_good(member);
	if (geteuid())
		return "one user in one PID namespace";
	return own_namespace < 0 ? "three users in one PID namespace"
				 : "three users in four PID namespaces";
}

static void check_status(int status)
{
	if (!WIFSTOPPED(status) && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
		die("a member failed, with wait status %#x", status);
}

void crew_end(void)
{
	int status;

	for (int member = 0; member < MEMBERS; member++)
		kill(pids[member], SIGKILL);
	while (wait(&status) > 0)
		check_status(status);
}

void crew_stop(int worker)
{
	int status;

	must(!kill(pids[worker], SIGSTOP) && waitpid(pids[worker], &status, WUNTRACED) > 0);
	check_status(status);
}

void crew_continue(int worker)
{
	must(!kill(pids[worker], SIGCONT));
}

void crew_interrupt(int worker)
{
	must(!kill(pids[worker], SIGUSR1));
}

void crew_replace(int worker)
{
	/* Stopped, it cannot write itself back in before it dies and its lock passes on. */
	crew_stop(worker);
	ledger_leave(worker);
	must(!kill(pids[worker], SIGKILL));
	start(worker);
}

void crew_check(void)
{
	int status;

	while (waitpid(-1, &status, WNOHANG) > 0)
		check_status(status);
}
