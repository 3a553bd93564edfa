// SPDX-License-Identifier: MIT
/* The library's contract, through the DLL, against other threads and processes. */
#include <aclapi.h>
#include <sddl.h>
#include <stdlib.h>

#include "support.h"

static void in_thread(LPTHREAD_START_ROUTINE run, void *data)
{
	HANDLE thread = CreateThread(NULL, 0, run, data, 0, NULL);

	check(thread && WaitForSingleObject(thread, INFINITE) == WAIT_OBJECT_0);
	CloseHandle(thread);
}

static void hold_elsewhere(struct child *holder, const char *devices)
{
	wchar_t line[128];

	swprintf(line, ARRAYSIZE(line), L"actor hold device=%s", devices);
	child_start(holder, line);
	check_line(holder, devices);
}

static void another_process_is_excluded(void)
{
	struct gpulock_lock *lock;
	struct child holder;

	hold_elsewhere(&holder, "a");
	check(device_trylock(0, &lock) == -EBUSY && !lock && said("device a is held"));
	check(device_timedlock(0, 0, &lock) == -ETIMEDOUT);
	check(device_timedlock(0, 30, &lock) == -ETIMEDOUT && said("timed out: device a"));
	check(is_free("b,c"));
	check(!child_finish(&holder));
	check(!device_lock(0, &lock) && !strcmp(gpulock_lock_id(lock, 0), "a"));
	check(!device_unlock(lock) && !device_unlock(NULL));
}

static void a_dead_holder_frees_its_devices(void)
{
	/* Kept open, so that the mutexes are abandoned and not just made again. */
	HANDLE a = CreateMutexA(NULL, FALSE, "Global\\gpulock.a");
	HANDLE b = CreateMutexA(NULL, FALSE, "Global\\gpulock.b");
	struct gpulock_lock *lock;
	struct child holder;

	hold_elsewhere(&holder, "a,b");
	check(WaitForSingleObject(a, 0) == WAIT_TIMEOUT &&
	      WaitForSingleObject(b, 0) == WAIT_TIMEOUT);
	child_kill(&holder);
	check(!take("device=a,b", &lock) && !gpulock_release(lock));
	child_start(&holder, L"actor abandon device=a,b");
	check_line(&holder, "a,b");
	check(!child_finish(&holder));
	check(!take("device=b,a gpus=1", &lock) && !strcmp(gpulock_lock_id(lock, 0), "b"));
	gpulock_release(lock);
	CloseHandle(a);
	CloseHandle(b);
}

/* The handle stands for a holder that has lost its mutex, but is still closing the GPU. */
static void a_dying_holder_is_waited_for(void)
{
	struct gpulock_lock *lock;
	struct child holder, next;
	HANDLE mark;

	hold_elsewhere(&holder, "a");
	mark = OpenMutexA(SYNCHRONIZE, FALSE, "Global\\gpulock.a+mark");
	check(mark);
	child_kill(&holder);
	check(device_timedlock(0, 30, &lock) == -ETIMEDOUT);
	check(!take("gpus=1", &lock) && !strcmp(gpulock_lock_id(lock, 0), "b"));
	gpulock_release(lock);
	child_start(&next, L"gpulock run -d a actor words in");
	check_line(&next, "gpulock: waiting for the lock");
	CloseHandle(mark);
	check_line(&next, "<in>");
	check(!child_finish(&next));
}

static DWORD WINAPI lock_first(void *lock)
{
	check(!device_lock(0, lock));
	return 0;
}

static DWORD WINAPI unlock(void *lock)
{
	check(!device_unlock(lock));
	return 0;
}

static void a_lock_belongs_to_no_thread(void)
{
	struct gpulock_lock *lock;
	struct child other;

	in_thread(lock_first, &lock);
	child_start(&other, L"gpulock run -n -d a actor words in");
	check(child_finish(&other) == 75 && !is_free("a"));
	check(!device_unlock(lock));
	check(!device_trylock(0, &lock));
	in_thread(unlock, lock);
	check(!device_lock(0, &lock) && !device_unlock(lock));
}

static void a_thread_does_not_wait_for_itself(void)
{
	struct gpulock_lock *first, *second, *third;

	check(!device_lock(0, &first));
	check(device_lock(0, &second) == -EDEADLK && !second && said("its own lock: device a"));
	check(device_trylock(0, &second) == -EBUSY);
	check(device_timedlock(0, 10, &second) == -ETIMEDOUT);
	check(take("gpus=all", &second) == -EDEADLK);
	check(!take("gpus=2", &second));
	check(take("gpus=1", &third) == -EDEADLK);
	gpulock_release(first);
	gpulock_release(second);
}

static void a_pool_thread_waits_for_what_it_took(void)
{
	struct gpulock_request *request;
	struct gpulock_lock *first, *second, *spare;
	HANDLE thread;

	check(!gpulock_request_new(&request) && !gpulock_request_set_devices(request, "a"));
	check(!gpulock_request_set_flags(request, GPULOCK_ANY_THREAD));
	check(!gpulock_acquire(request, &first) && !device_lock(1, &spare));
	/* If a counted as this thread's, it would be the one to be blamed. */
	check(take("gpus=3", &second) == -EDEADLK && said("device b"));
	thread = CreateThread(NULL, 0, unlock, first, 0, NULL);
	check(thread && !device_lock(0, &second));
	WaitForSingleObject(thread, INFINITE);
	CloseHandle(thread);
	gpulock_release(second);
	gpulock_release(spare);
	gpulock_request_free(request);
}

static void several_are_all_or_nothing(void)
{
	struct child holder, listed, any;
	struct gpulock_lock *lock, *spare;

	hold_elsewhere(&holder, "b");
	check(take("device=a,b,c wait=0", &lock) == -EBUSY && is_free("a,c"));
	check(!take("gpus=2", &lock) && gpulock_lock_count(lock) == 2);
	check(gpulock_lock_ordinal(lock, 0) == 0 && gpulock_lock_ordinal(lock, 1) == 2);
	check(!gpulock_lock_id(lock, 2) && gpulock_lock_ordinal(lock, 2) == -EINVAL);
	gpulock_release(lock);

	check(!device_lock(2, &lock));
	child_start(&listed, L"gpulock run -d b,a actor print GPULOCK_IDS");
	child_start(&any, L"gpulock run -g 2 actor print GPULOCK_IDS");
	check_line(&listed, "gpulock: waiting for the lock");
	check_line(&any, "gpulock: waiting for the lock");
	check(!device_lock(0, &spare) && !device_unlock(spare));
	child_kill(&holder);
	check_line(&listed, "GPULOCK_IDS=b,a;");
	check_line(&any, "GPULOCK_IDS=a,b;");
	check(!child_finish(&listed) && !child_finish(&any));
	gpulock_release(lock);
}

/* One call can wait for 64 mutexes. */
static void a_request_can_span_128_devices(void)
{
	struct gpulock_lock *most, *last;
	char devices[1024] = "d0";
	struct child waiter;

	for (int i = 1; i < 128; i++)
		sprintf(strchr(devices, '\0'), ",d%d", i);
	SetEnvironmentVariableA("GPULOCK_DEVICES", devices);
	check(!device_lock(127, &last));
	check(take("gpus=all wait=10ms", &most) == -ETIMEDOUT);
	check(!take("gpus=127", &most));
	child_start(&waiter, L"gpulock run actor print GPULOCK_IDS");
	check_line(&waiter, "gpulock: waiting for the lock");
	gpulock_release(last);
	check_line(&waiter, "GPULOCK_IDS=d127;");
	check(!child_finish(&waiter));
	gpulock_release(most);
	check(!take("gpus=all", &most) && gpulock_lock_count(most) == 128);
	gpulock_release(most);
}

static void names_differ_by_case_and_from_devices(void)
{
	struct gpulock_lock *lock;
	struct child holder;

	child_start(&holder, L"actor hold name=a");
	check_line(&holder, "a");
	check(take("name=a wait=0", &lock) == -EBUSY && said("the lock a is held"));
	check(is_free("a"));
	check(!take("name=A wait=0", &lock) && gpulock_lock_count(lock) == 1);
	check(gpulock_lock_ordinal(lock, 0) == -EINVAL);
	gpulock_release(lock);
	check(take("name=b gpus=1", &lock) == -EINVAL);
	check(!child_finish(&holder));
}

static void masks_are_read_as_they_change(void)
{
	struct gpulock_lock *lock;

	SetEnvironmentVariableA("CUDA_VISIBLE_DEVICES", "2,0");
	check(!device_lock(0, &lock) && !strcmp(gpulock_lock_id(lock, 0), "c"));
	gpulock_release(lock);
	check(device_lock(2, &lock) == -ENODEV && said("CUDA_VISIBLE_DEVICES is '2,0'"));
	check(take("device=b", &lock) == -ENODEV && said("hidden"));
	check(!_putenv("CUDA_VISIBLE_DEVICES=b"));
	check(!device_lock(0, &lock) && !strcmp(gpulock_lock_id(lock, 0), "b"));
	gpulock_release(lock);
	SetEnvironmentVariableA("CUDA_VISIBLE_DEVICES", "");
	check(take("gpus=1", &lock) == -ENODEV);
	check(device_lock(-1, &lock) == -EINVAL && device_lock(0, NULL) == -EINVAL);
}

static void a_token_counts_only_while_its_lock_lasts(void)
{
	struct gpulock_lock *outer, *inner;
	const char *const *change;
	struct child holder;

	check(!device_lock(0, &outer) && !gpulock_lock_environment(outer, &change));
	while (strncmp(*change, "GPULOCK_TOKEN=", strlen("GPULOCK_TOKEN=")))
		change++;
	SetEnvironmentVariableA("GPULOCK_TOKEN", strchr(*change, '=') + 1);
	check(device_lock(0, &inner) == -ENOTSUP && said("do not nest"));
	check(!take("gpus=2", &inner) && !gpulock_release(inner));
	gpulock_release(outer);
	hold_elsewhere(&holder, "a");
	check(device_trylock(0, &inner) == -EBUSY);
	check(!child_finish(&holder));
}

static int on_progress(void *data, int64_t waited_ms, int ahead, const char *text)
{
	return 0;
}

/* Yields a new request in place of one that has to be refused. */
static struct gpulock_request *refused(struct gpulock_request *request)
{
	struct gpulock_lock *lock;

	check(gpulock_acquire(request, &lock) == -ENOTSUP && !lock && said("Windows"));
	gpulock_request_free(request);
	check(!gpulock_request_new(&request));
	return request;
}

static void what_is_not_ported_says_so(void)
{
	struct gpulock_request *request;
	struct gpulock_range *range;
	struct gpulock_lock *lock;
	char *json;

	check(take("fraction=1/2", &lock) == -ENOTSUP && said("cannot be shared"));
	check(take("fraction=1", &lock) == -ENOTSUP && take("mem=1G", &lock) == -ENOTSUP);
	check(!gpulock_request_new(&request) && !gpulock_request_set_shared(request));
	request = refused(request);
	gpulock_request_set_cancel_fd(request, 0);
	request = refused(request);
	gpulock_request_set_progress(request, on_progress, NULL);
	request = refused(request);
	/* Every flag that the library knows, now or later. */
	for (unsigned int flag = 1; flag; flag <<= 1)
		if (!(flag & (GPULOCK_UUID_MASK | GPULOCK_ANY_THREAD)) &&
		    !gpulock_request_set_flags(request, flag))
			request = refused(request);
	gpulock_request_free(request);

	check(!take("label=mine", &lock));
	check(gpulock_lock_set_pid(lock, 1) == -ENOTSUP && gpulock_lock_fork(lock) == -ENOTSUP);
	gpulock_release(lock);
	check(gpulock_status_json(&json) == -ENOTSUP && !json && said("gpulock_status_json"));
	check(gpulock_range_lock(0, GPULOCK_READ, 0, 1, 0, 0, &range) == -ENOTSUP && !range);
	check(!strcmp(gpulock_version(), GPULOCK_VERSION));
	check(gpulock_is_stub(34) && !gpulock_is_stub(100));
}

/* Makes device a's mutex as if a guest had been first, which Wine allows. */
static HANDLE create_with(const char *permissions)
{
	SECURITY_ATTRIBUTES security = { .nLength = sizeof(security) };
	char text[128];
	HANDLE mutex;

	snprintf(text, sizeof(text), "O:BG%s", permissions);
	check(ConvertStringSecurityDescriptorToSecurityDescriptorA(
		text, SDDL_REVISION_1, &security.lpSecurityDescriptor, NULL));
	mutex = CreateMutexA(&security, FALSE, "Global\\gpulock.a");
	LocalFree(security.lpSecurityDescriptor);
	check(mutex);
	return mutex;
}

/* Wine has one user. So this shows what others are given, and that a locker needs no more. */
static void every_user_can_lock(void)
{
	PSECURITY_DESCRIPTOR descriptor;
	struct gpulock_lock *lock;
	char *permissions;
	HANDLE mutex;

	check(!device_lock(0, &lock));
	mutex = OpenMutexA(READ_CONTROL, FALSE, "Global\\gpulock.a");
	check(!GetSecurityInfo(mutex, SE_KERNEL_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, NULL,
			       NULL, &descriptor));
	check(ConvertSecurityDescriptorToStringSecurityDescriptorA(
		descriptor, SDDL_REVISION_1, DACL_SECURITY_INFORMATION, &permissions, NULL));
	check(!strcmp(permissions, "D:(A;;0x120001;;;WD)"));
	CloseHandle(mutex);
	gpulock_release(lock);

	mutex = create_with(permissions);
	check(!OpenMutexA(MUTEX_ALL_ACCESS, FALSE, "Global\\gpulock.a") && is_free("a"));
	CloseHandle(mutex);
	mutex = create_with("D:");
	check(device_lock(0, &lock) == -EACCES && said("Global\\gpulock.a"));
	CloseHandle(mutex);
	LocalFree(permissions);
	LocalFree(descriptor);
}

int main(void)
{
	run_test(another_process_is_excluded);
	run_test(a_dead_holder_frees_its_devices);
	run_test(a_dying_holder_is_waited_for);
	run_test(a_lock_belongs_to_no_thread);
	run_test(a_thread_does_not_wait_for_itself);
	run_test(a_pool_thread_waits_for_what_it_took);
	run_test(several_are_all_or_nothing);
	run_test(a_request_can_span_128_devices);
	run_test(names_differ_by_case_and_from_devices);
	run_test(masks_are_read_as_they_change);
	run_test(a_token_counts_only_while_its_lock_lasts);
	run_test(what_is_not_ported_says_so);
	run_test(every_user_can_lock);
	return 0;
}
