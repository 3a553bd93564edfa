// SPDX-License-Identifier: MIT
#include "run_command/common.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/listing.h"
#include "base/procfs.h"
#include "base/text.h"

void use_witness(void)
{
	static char *path;

	if (!path)
		require(asprintf(&path, "%s:%s", build_path("tests/run_command"), getenv("PATH")) >
			0);
	require(!setenv("PATH", path, 1));
}

int run_setup(void **state)
{
	use_witness();
	return sandbox_setup(state);
}

pid_t expect_witness(struct command *command)
{
	const char *end = command_expect(command, " ready]");
	const char *start = memrchr(command->out.text, '[', (size_t)(end - command->out.text));

	require(start);
	return atoi(start + 1);
}

pid_t start_witness(struct command *holder)
{
	command_start(holder, RUN("-d", "a", "witness"), NULL);
	return expect_witness(holder);
}

static const char *signal_report(int number)
{
	static char report[32];

	snprintf(report, sizeof(report), "[signal %d]", number);
	return report;
}

void expect_signal(struct command *command, int number)
{
	command_expect(command, signal_report(number));
}

int count_signal(struct command *command, pid_t wrapper, int number)
{
	/* Lower numbers are delivered first, so this one brings up the rear. */
	require(!kill(wrapper, SIGRTMIN + 1));
	expect_signal(command, SIGRTMIN + 1);
	return count_text(command->out.text, signal_report(number));
}

bool device_is_free(void)
{
	struct command attempt;
	int status = command_complete(&attempt, RUN("-d", "a", "-n", "true"));

	require(status == 0 || status == 75);
	return !status;
}

void await_free_device(void)
{
	struct command next;

	assert_runs(&next, RUN("-d", "a", "true"), 0);
}

pid_t stamped_pid(void)
{
	return atoi(read_file(scratch_path("locks/a.lock")));
}

static struct proc_stat stat_of(pid_t pid)
{
	struct proc_stat stat;

	require(!gpulock_proc_stat(pid, &stat));
	return stat;
}

pid_t parent_of(pid_t pid)
{
	return stat_of(pid).parent;
}

pid_t sentry_of(pid_t command)
{
	pid_t keeper = parent_of(command), sentry = 0;
	struct listing processes;
	struct proc_stat stat;

	require(!gpulock_listing_open(&processes, AT_FDCWD, "/proc"));
	while (gpulock_listing_next(&processes))
		if (processes.number != command && !gpulock_proc_stat(processes.number, &stat) &&
		    stat.parent == keeper)
			sentry = processes.number;
	gpulock_listing_close(&processes);
	require(sentry > 0);
	return sentry;
}

void kill_keeper_of(pid_t command)
{
	pid_t keeper = parent_of(command);

	require(!kill(keeper, SIGKILL));
	await_end(keeper);
}

void kill_all_but(pid_t command)
{
	pid_t keeper = parent_of(command);
	const pid_t ours[] = { parent_of(keeper), sentry_of(command), keeper };

	for (size_t i = 0; i < COUNT_OF(ours); i++) {
		require(!kill(ours[i], SIGKILL));
		await_end(ours[i]);
	}
}

void with_few_files(void)
{
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 24, 24 }));
}

static void refuse_call(unsigned int number)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(filter), filter };

	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

void without_pidfds(void)
{
	refuse_call(SYS_pidfd_send_signal);
	refuse_call(SYS_pidfd_open);
}

void await_stopped(pid_t pid, bool stopped)
{
	await((stat_of(pid).state == 'T') == stopped);
}

void await_end(pid_t pid)
{
	struct pollfd ended = { .fd = gpulock_proc_pidfd(pid), .events = POLLIN };

	if (ended.fd != -ESRCH)
		require(poll(&ended, 1, PATIENCE_MS) == 1 && !close(ended.fd));
}

static bool blocks_sigterm(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return strtoull(gpulock_text_field(read_file(path), "SigBlk:"), NULL, 16) >> (SIGTERM - 1) &
	       1;
}

void await_queued(pid_t wrapper)
{
	/* It does so as soon as it has a ticket, a second before it says anything. */
	await(blocks_sigterm(wrapper));
}

int count_text(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

/* The node is /dev/null's. The scan goes by its name. */
void make_gpu_node(void)
{
	const char *node = scratch_path("dev/nvidia0");
	int fd;

	need_root();
	require(!mkdir(scratch_path("dev"), 0755));
	if (mknod(node, S_IFCHR | 0666, makedev(1, 3)) || (fd = open(node, O_RDONLY)) < 0)
		skip_because("cannot make a device node");
	close(fd);
}
