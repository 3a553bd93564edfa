// SPDX-License-Identifier: MIT
/* First come, first served; and what a wait reports. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "format/row.h"
#include "queue/roster.h"
#include "support/locks.h"

static void waiters_are_served_in_order_and_know_their_place(void **state)
{
	struct actor *actors[8];

	actors[0] = start_holder(NULL, "device=a");
	for (size_t i = 1; i < COUNT_OF(actors); i++) {
		actors[i] = start_waiter(NULL, "device=a");
		assert_int_equal(actors[i]->last.ahead, i - 1);
	}
	assert_contains(actors[7]->last.text, "; 6 ahead");
	actor_kill(actors[3]);
	await((actor_still_waits(actors[7]), actors[7]->last.ahead == 5));
	for (size_t i = 0; i < COUNT_OF(actors); i++)
		if (i != 3)
			actor_release(actors[i]);
}

static void relocking_goes_to_the_back(void **state)
{
	struct gpulock_lock *lock;
	struct actor *waiter;

	require(!device_lock(0, &lock));
	waiter = start_waiter(NULL, "device=a");
	actor_stop(waiter);
	device_unlock(lock);
	assert_int_equal(device_trylock(0, &lock), -EBUSY);
	assert_contains(gpulock_message(), "promised to an earlier request; 1 ahead");
	actor_continue(waiter);
	assert_int_equal(actor_result(waiter), 0);
}

static void stopped_waiter_is_passed_over_and_keeps_its_place(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *stopped = start_waiter(NULL, "device=a");
	struct actor *passer = start_waiter(NULL, "device=a");
	struct actor *last = start_waiter(NULL, "device=a");
	struct roster roster;

	actor_stop(stopped);
	actor_release(holder);
	assert_int_equal(actor_result(passer), 0);
	require(!gpulock_roster_read(NULL, 0, &roster) && roster.waiter_count >= 2);
	assert_true(roster.waiters->stopped);
	gpulock_roster_free(&roster);
	actor_continue(stopped);
	actor_still_waits(stopped);
	assert_int_equal(stopped->last.ahead, 0);
	actor_release(passer);
	assert_int_equal(actor_result(stopped), 0);
	actor_still_waits(last);
}

static void stopped_holder_keeps_the_lock_and_is_reported(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a shared");

	start_holder(NULL, "device=a shared");
	actor_stop(holder);
	assert_int_equal(try_words("device=a wait=0"), -EBUSY);
	assert_contains(gpulock_message(), ", stopped) since ");
	assert_contains(gpulock_message(), "and 1 other");
}

static int cancel_by_pipe(void *fd, int64_t waited_ms, int ahead, const char *text)
{
	return write(*(int *)fd, "", 1) != 1;
}

static int cancel_after_a_second(void *calls, int64_t waited_ms, int ahead, const char *text)
{
	++*(int *)calls;
	return waited_ms >= 1000;
}

static void waits_can_be_cancelled(void **state)
{
	struct gpulock_request *request = request_from("device=a,b");
	struct gpulock_lock *lock;
	int cancel[2];

	start_holder(NULL, "device=b");
	require(!pipe(cancel));
	gpulock_request_set_cancel_fd(request, cancel[0]);
	gpulock_request_set_progress(request, cancel_by_pipe, &cancel[1]);
	assert_int_equal(gpulock_acquire(request, &lock), -ECANCELED);
	assert_int_equal(count_lock_files("+"), 0);
	assert_int_equal(try_words("device=a wait=0"), 0);
	close(cancel[0]);
	close(cancel[1]);
	gpulock_request_set_progress(request, NULL, NULL);
	gpulock_request_set_cancel_fd(request, 1000);
	assert_int_equal(gpulock_acquire(request, &lock), -EBADF);
	gpulock_request_free(request);
}

static void waiter_sleeps_between_reports(void **state)
{
	struct gpulock_request *request = request_from("device=a");
	struct rusage before, after;
	struct gpulock_lock *lock;
	int calls = 0;

	start_holder(NULL, "device=a");
	gpulock_request_set_progress(request, cancel_after_a_second, &calls);
	getrusage(RUSAGE_THREAD, &before);
	assert_int_equal(gpulock_acquire(request, &lock), -ECANCELED);
	getrusage(RUSAGE_THREAD, &after);
	assert_in_range(calls, 1, 2);
	/* Backing off would have slept 15 times by now. The rest is for waits on the disk. */
	assert_in_range(after.ru_nvcsw - before.ru_nvcsw, 0, 12);
	gpulock_request_free(request);
}

static void queue_starts_again_when_numbers_run_out(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a"), *waiter;
	struct actor *last = start_waiter(NULL, "device=a");
	const uint32_t number = MAX_NUMBER - 1;
	char line[32];
	int table = open(lock_path("queue"), O_WRONLY | O_CLOEXEC);
	int ticket = open(lock_path("+0.ticket"), O_WRONLY | O_CLOEXEC);

	actor_stop(last);
	require(pwrite(table, &number, 4, offsetof(struct row, number)) == 4);
	require(pwrite(ticket, line, (size_t)sprintf(line, "number=%u", number), RECORD_SIZE) > 0);
	close(table);
	close(ticket);
	waiter = start_waiter(NULL, "device=a");
	assert_int_equal(try_words("device=a wait=0"), -EBUSY);
	assert_contains(gpulock_message(), "1 ahead");
	actor_kill(last);
	actor_still_waits(waiter);
	assert_int_equal(try_words("device=a wait=0"), -EBUSY);
	assert_contains(gpulock_message(), "1 ahead");
	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
}

static void delete_table(void)
{
	require(!unlink(lock_path("queue")));
}

static bool know_their_places(struct actor **waiters, int count)
{
	for (int i = 0; i < count; i++) {
		actor_still_waits(waiters[i]);
		if (waiters[i]->last.ahead != i)
			return false;
	}
	return true;
}

/* Three join before the deletion, and three before any of those can have noticed it. */
static void assert_order_survives(void (*damage)(void))
{
	struct actor *holder = start_holder(NULL, "device=a"), *waiters[6];

	for (size_t i = 0; i < 3; i++)
		waiters[i] = start_waiter(NULL, "device=a");
	for (size_t i = 0; i < 3; i++)
		actor_stop(waiters[i]);
	damage();
	for (size_t i = 3; i < 6; i++) {
		/* Rows tell arrivals apart to 4 ms. */
		usleep(4000);
		waiters[i] = start_waiter(NULL, "device=a");
		assert_int_equal(waiters[i]->last.ahead, i - 3);
	}
	for (size_t i = 0; i < 3; i++)
		actor_continue(waiters[i]);
	await(know_their_places(waiters, 6));
	actor_release(holder);
	for (size_t i = 0; i < 6; i++) {
		assert_int_equal(actor_result(waiters[i]), 0);
		actor_release(waiters[i]);
	}
}

static void order_survives_deleting_the_table(void **state)
{
	assert_order_survives(delete_table);
}

static void order_survives_deleting_every_file(void **state)
{
	assert_order_survives(delete_lock_files);
}

static void waiters_leave_only_the_table_behind(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *waiter = start_waiter(NULL, "device=a");

	actor_release(holder);
	assert_int_equal(actor_result(waiter), 0);
	assert_int_equal(count_lock_files("+"), 0);
	assert_int_equal(count_lock_files("queue"), 1);
}

static void table_that_cannot_be_used_is_named(void **state)
{
	require(!mkdir(lock_path("queue"), 0755));
	assert_int_equal(try_words("device=a"), -EEXIST);
	assert_contains(gpulock_message(), "locks/queue is not a regular file; remove it");
}

static void order_survives_everyone_being_held_up(void **state)
{
	struct actor *holder = start_holder(NULL, "device=a");
	struct actor *first = start_waiter(NULL, "device=a");
	struct actor *second = start_waiter(NULL, "device=a");

	actor_stop(first);
	actor_stop(second);
	actor_release(holder);
	/* Once a newcomer has got past them, both their tickets are silent. */
	assert_int_equal(try_words("device=a"), 0);
	actor_continue(second);
	actor_still_waits(second);
	actor_continue(first);
	assert_int_equal(actor_result(first), 0);
}

static void ticket_from_the_future_does_not_stay_fresh(void **state)
{
	const struct timespec tomorrow = { .tv_sec = time(NULL) + 86400 };
	struct actor *holder = start_holder(NULL, "device=a");

	actor_stop(start_waiter(NULL, "device=a"));
	actor_release(holder);
	require(!utimensat(AT_FDCWD, lock_path("+0.ticket"),
			   (struct timespec[]){ tomorrow, tomorrow }, 0));
	await(!try_words("device=a wait=0"));
}

/* Giving up a seat wakes those behind, who would take a card that was being kept for it. */
static void waiter_that_moves_always_has_a_ticket(void **state)
{
	int events = inotify_init1(IN_CLOEXEC);
	_Alignas(struct inotify_event) char batch[4096];
	bool has_new = false, has_old = true;

	start_holder(NULL, "device=a");
	start_waiter(NULL, "device=a,b");
	require(inotify_add_watch(events, lock_path(""), IN_MODIFY | IN_DELETE) >= 0);
	require(!unlink(lock_path("+0.fifo")));
	while (has_old) {
		const struct inotify_event *event;
		ssize_t length;

		require(poll(&(struct pollfd){ .fd = events, .events = POLLIN }, 1, PATIENCE_MS) ==
			1);
		length = read(events, batch, sizeof(batch));
		for (char *at = batch; has_old && at < batch + length;
		     at += sizeof(*event) + event->len) {
			event = (void *)at;
			if (!strcmp(event->name, "+0.ticket"))
				has_old = event->mask != IN_DELETE;
			else
				has_new |= !!strstr(event->name, ".ticket");
		}
	}
	close(events);
	assert_true(has_new);
	assert_int_equal(try_words("device=b wait=0"), -EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(waiters_are_served_in_order_and_know_their_place),
		sandbox_test(relocking_goes_to_the_back),
		sandbox_test(stopped_waiter_is_passed_over_and_keeps_its_place),
		sandbox_test(stopped_holder_keeps_the_lock_and_is_reported),
		sandbox_test(waits_can_be_cancelled),
		sandbox_test(waiter_sleeps_between_reports),
		sandbox_test(queue_starts_again_when_numbers_run_out),
		sandbox_test(order_survives_deleting_the_table),
		sandbox_test(order_survives_deleting_every_file),
		sandbox_test(waiters_leave_only_the_table_behind),
		sandbox_test(table_that_cannot_be_used_is_named),
		sandbox_test(order_survives_everyone_being_held_up),
		sandbox_test(ticket_from_the_future_does_not_stay_fresh),
		sandbox_test(waiter_that_moves_always_has_a_ticket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
