// SPDX-License-Identifier: MIT
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/text.h"

#define FIRST_TIME_NS 0xeffffffaU /* the kernel fixes its inode number */

struct self {
	uint64_t epoch;
	struct process process;
	int64_t clock_offset;
	bool proc_is_ours;
};

/* Guarded by the global lock. */
static struct self cached;
static char own_program[COMMAND_SIZE];
static unsigned int own_words;

/* The link reads "pid:[4026531836]". gVisor's stat() gives each process a different number. */
static uint64_t inode_of(const char *path)
{
	char link[48] = "";
	const char *at = readlink(path, link, sizeof(link) - 1) > 0 ? strchr(link, '[') : NULL;

	return at ? strtoull(at + 1, NULL, 10) : 0;
}

/* Reads the serial number; true if the process has exited. */
static bool ask_pidfd(pid_t pid, uint64_t *serial)
{
	struct pollfd pidfd = { .fd = gpulock_proc_pidfd(pid), .events = POLLIN };
	struct stat st;
	bool exited;

	*serial = 0;
	if (pidfd.fd < 0)
		return pidfd.fd == -ESRCH;
	if (!fstat(pidfd.fd, &st))
		*serial = st.st_ino;
	exited = poll(&pidfd, 1, 0) > 0;
	close(pidfd.fd);
	return exited;
}

/* The first line reads "monotonic SECONDS NANOSECONDS". */
static int64_t read_clock_offset(void)
{
	char text[128], *at;
	int64_t seconds;

	gpulock_read_file(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text));
	seconds = strtoll(text + strcspn(text, " "), &at, 10);
	return seconds * SECOND + strtoll(at, NULL, 10);
}

static void read_namespaces(struct self *self)
{
	struct process *process = &self->process;
	/* A child that can see its parent shares its PID namespace. */
	bool inherits = process->pid_ns && process->pid == getppid();
	char link[16] = "";
	const char *at = link;
	uint64_t pid;

	self->epoch = gpulock_fd_epoch();
	process->pid = getpid();
	process->start = 0;
	self->proc_is_ours = readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
			     gpulock_text_number(&at, 10, INT32_MAX, &pid) &&
			     (pid_t)pid == process->pid;
	process->time_ns = inode_of("/proc/self/ns/time");
	self->clock_offset =
		process->time_ns && process->time_ns != FIRST_TIME_NS ? read_clock_offset() : 0;
	if (inherits)
		return;
	process->pid_ns = inode_of("/proc/self/ns/pid");
	process->boot[0] = '\0';
}

static void read_birth(struct process *process)
{
	struct proc_stat stat;
	char text[1024];

	gpulock_read_file(AT_FDCWD, "/proc/self/stat", text, sizeof(text));
	process->start = gpulock_proc_parse_stat(text, &stat) ? stat.start : 0;
	ask_pidfd(process->pid, &process->serial);
}

/* To tell who another process is, we need not know when this one was born. */
static void get_self(struct self *self, bool with_birth)
{
	struct process *process = &cached.process;

	gpulock_global_lock();
	if (cached.epoch != gpulock_fd_epoch() || !process->pid_ns)
		read_namespaces(&cached);
	/* A reading that failed, as when descriptors ran out, is tried again. */
	if (!process->start && !process->boot[0])
		gpulock_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", process->boot,
				  BOOT_ID_SIZE);
	if (!process->start && with_birth)
		read_birth(process);
	*self = cached;
	gpulock_global_unlock();
}

void gpulock_process_self(struct process *process)
{
	struct self self;

	get_self(&self, true);
	*process = self.process;
}

unsigned int gpulock_process_program(char name[COMMAND_SIZE])
{
	unsigned int skipped;

	gpulock_global_lock();
	if (!own_program[0])
		gpulock_program_of_pid(0, own_program);
	memcpy(name, own_program, COMMAND_SIZE);
	skipped = own_words;
	gpulock_global_unlock();
	return skipped;
}

void gpulock_process_set_program(char *const *argv, unsigned int skipped)
{
	gpulock_global_lock();
	gpulock_program_of(argv, own_program);
	own_words = skipped;
	gpulock_global_unlock();
}

int64_t gpulock_process_clock_offset(uint32_t *boot)
{
	struct self self;

	get_self(&self, false);
	*boot = (uint32_t)strtoul(self.process.boot, NULL, 16);
	return self.clock_offset;
}

bool gpulock_proc_is_outer(void)
{
	struct self self;

	get_self(&self, false);
	return !self.proc_is_ours;
}

bool gpulock_process_identify(pid_t pid, struct process *process)
{
	struct proc_stat stat;
	struct self self;

	get_self(&self, pid == getpid());
	*process = self.process;
	if (pid == process->pid)
		return true;
	process->pid = pid;
	process->start = self.proc_is_ours && !gpulock_proc_stat(pid, &stat) ? stat.start : 0;
	return !ask_pidfd(pid, &process->serial) && (!kill(pid, 0) || errno != ESRCH);
}

static bool differ(uint64_t a, uint64_t b)
{
	return a && b && a != b;
}

enum liveness gpulock_process_liveness(const struct process *process)
{
	struct proc_stat stat;
	struct self self;
	uint64_t serial;

	get_self(&self, false);
	if (process->boot[0] && self.process.boot[0] && strcmp(process->boot, self.process.boot))
		return PROCESS_GONE;
	if (!process->pid_ns || process->pid_ns != self.process.pid_ns)
		return PROCESS_ELSEWHERE;
	if (ask_pidfd(process->pid, &serial) || differ(serial, process->serial))
		return PROCESS_GONE;
	/* hidepid hides /proc/<pid> from other users, so kill() has the last word. */
	if (!self.proc_is_ours || gpulock_proc_stat(process->pid, &stat))
		return kill(process->pid, 0) && errno == ESRCH ? PROCESS_GONE : PROCESS_RUNNING;
	if (process->time_ns == self.process.time_ns && differ(stat.start, process->start))
		return PROCESS_GONE;
	/* A leader is a zombie while its other threads still have the GPU open. */
	if (stat.state == 'X' || (stat.state == 'Z' && stat.threads <= 1))
		return PROCESS_GONE;
	return stat.state == 'T' ? PROCESS_STOPPED : PROCESS_RUNNING;
}

bool gpulock_process_is_stopped(pid_t pid, const struct process *beside)
{
	struct process process = { .pid = pid, .pid_ns = beside->pid_ns };

	return pid > 0 && gpulock_process_liveness(&process) == PROCESS_STOPPED;
}

bool gpulock_process_started_after(pid_t pid, int64_t wall)
{
	const int64_t slack = 50 * MILLISECOND; /* both times are rounded to clock ticks */
	struct timespec uptime = { 0 };
	struct process process;
	int64_t age;

	gpulock_process_identify(pid, &process);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	age = uptime.tv_sec * SECOND + uptime.tv_nsec -
	      (int64_t)process.start * (SECOND / sysconf(_SC_CLK_TCK));
	return gpulock_clock_wall() - age - slack > wall;
}
