// SPDX-License-Identifier: MIT
/*
 * gcov writes its counters out in exit(), but the suites' children end by _exit() or SIGKILL, and
 * often as another user. So forked children count in their parent's memory, and it writes for all.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern char counters_start[], counters_end[];

static pid_t owner;

static void replace_counters(int sharing)
{
	if (mmap(counters_start, (size_t)(counters_end - counters_start), PROT_READ | PROT_WRITE,
		 sharing | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		abort();
}

void share_counters(void);

__attribute__((constructor)) void share_counters(void)
{
	owner = getpid();
	replace_counters(MAP_SHARED);
}

/* The linker sends _exit() here, since that is how `gpulock run` ends. */
void write_counters(void) __asm__("__gcov_dump");
_Noreturn void plain_exit(int status) __asm__("__real__exit");
_Noreturn void counted_exit(int status) __asm__("__wrap__exit");

void counted_exit(int status)
{
	if (getpid() == owner)
		write_counters();
	plain_exit(status);
}

/* Runs before gcov's own destructor, so that a child that does call exit() counts nothing twice. */
__attribute__((destructor)) static void leave_counters(void)
{
	if (getpid() != owner)
		replace_counters(MAP_PRIVATE);
}
