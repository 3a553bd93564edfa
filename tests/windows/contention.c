// SPDX-License-Identifier: MIT
/* Threads of several processes make every kind of request, while the processes are killed. */
#include <stdlib.h>

#include "support.h"

#define PROCESSES 4
#define THREADS 2
#define KILLS 12
#define TURNS_BETWEEN_KILLS 100

/* Shared memory that says who is inside, without the library's help. */
static struct ledger {
	LONG inside[3]; /* a worker's number, or 0 */
	LONG killed[1 + PROCESSES + KILLS]; /* by number: it may have died inside */
	LONG turns, overlaps;
} * ledger;

static HANDLE milestone;
static LONG number;

static void use(struct gpulock_lock *lock)
{
	for (int i = 0; i < gpulock_lock_count(lock); i++) {
		LONG *inside = &ledger->inside[gpulock_lock_ordinal(lock, i)];
		LONG before = InterlockedExchange(inside, number);

		if (before && !ledger->killed[before])
			InterlockedIncrement(&ledger->overlaps);
	}
	SwitchToThread();
	for (int i = 0; i < gpulock_lock_count(lock); i++)
		if (InterlockedExchange(&ledger->inside[gpulock_lock_ordinal(lock, i)], 0) !=
		    number)
			InterlockedIncrement(&ledger->overlaps);
}

static DWORD WINAPI work(void *data)
{
	static const char *const requests[] = {
		"device=a", "device=c,a",      "gpus=1",	  "device=a,b,c",
		"gpus=2",   "device=b wait=0", "gpus=2 wait=1ms",
	};

	for (size_t i = (uintptr_t)data;; i++) {
		const char *request = requests[i % ARRAYSIZE(requests)];
		struct gpulock_lock *lock;
		int error = take(request, &lock);

		check(!error ||
		      (strstr(request, "wait") && (error == -EBUSY || error == -ETIMEDOUT)));
		if (error)
			continue;
		use(lock);
		gpulock_release(lock);
		if (InterlockedIncrement(&ledger->turns) % TURNS_BETWEEN_KILLS == 0)
			SetEvent(milestone);
	}
	return 0;
}

static void start_worker(struct child *worker, int its_number)
{
	wchar_t line[32];

	swprintf(line, ARRAYSIZE(line), L"contention %d", its_number);
	child_start(worker, line);
	check_line(worker, "started");
}

static void nobody_overlaps_or_is_wedged(void)
{
	struct child workers[PROCESSES];

	for (int i = 0; i < PROCESSES; i++)
		start_worker(&workers[i], i + 1);
	for (int i = 0; i < KILLS + PROCESSES; i++) {
		ResetEvent(milestone);
		WaitForSingleObject(milestone, INFINITE);
		InterlockedExchange(&ledger->killed[i + 1], 1);
		child_kill(&workers[i % PROCESSES]);
		if (i < KILLS)
			start_worker(&workers[i % PROCESSES], i + 1 + PROCESSES);
	}
	check(!ledger->overlaps);
}

int main(int argc, char **argv)
{
	HANDLE memory = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0,
					   sizeof(*ledger), "ledger");

	ledger = MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, 0);
	milestone = CreateEventA(NULL, FALSE, FALSE, "milestone");
	check(ledger && milestone);
	if (argc < 2) {
		run_test(nobody_overlaps_or_is_wedged);
		return 0;
	}
	number = strtol(argv[1], NULL, 10);
	for (uintptr_t i = 0; i < THREADS; i++)
		check(CreateThread(NULL, 0, work, (void *)(number + i), 0, NULL));
	puts("started");
	fflush(stdout);
	return getchar();
}
