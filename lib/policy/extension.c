// SPDX-License-Identifier: MIT
/* How far a limit may be moved. A job that passed a waiter promised not to delay it. */
#include "policy/queue.h"

static bool is_job(const struct holder *holder, const struct extension *job)
{
	return holder->keeper == job->keeper && holder->pid_ns == job->pid_ns;
}

/* Did the waiter have the better right to the holder's scope when that started? */
static bool was_passed(const struct queue *queue, const struct waiter *waiter,
		       const struct holder *holder, int64_t queued)
{
	bool wanted = false;

	for_each_want (want, queue, waiter)
		wanted |= want->scope == holder->scope;
	if (!wanted || waiter->nice)
		return false;
	if (waiter->rank.band != BAND_BY_USE)
		return waiter->since < queued;
	return waiter->front_since && waiter->front_since + queue->policy.patience <= holder->since;
}

static void forecast_with(struct queue *queue, const struct extension *job, int64_t more)
{
	for (size_t i = 0; i < queue->holder_count; i++)
		queue->holders[i].gone += is_job(&queue->holders[i], job) ? more : 0;
	gpulock_forecast_hopefully(queue);
	for (size_t i = 0; i < queue->holder_count; i++)
		queue->holders[i].gone -= is_job(&queue->holders[i], job) ? more : 0;
}

static const struct waiter *first_delayed(struct queue *queue, const struct extension *job,
					  int64_t more)
{
	forecast_with(queue, job, more);
	for (size_t i = 0; i < queue->waiter_count; i++) {
		const struct waiter *waiter = &queue->waiters[i];

		for (size_t j = 0; waiter->start > waiter->promised && j < queue->holder_count; j++)
			if (is_job(&queue->holders[j], job) &&
			    was_passed(queue, waiter, &queue->holders[j], job->queued))
				return waiter;
	}
	return NULL;
}

const struct waiter *gpulock_extension_judge(struct queue *queue, struct extension *job)
{
	int64_t fits = 0, too_much = job->more;

	gpulock_plan(queue, NULL);
	forecast_with(queue, job, 0);
	for (size_t i = 0; i < queue->waiter_count; i++)
		queue->waiters[i].promised = queue->waiters[i].start;
	if (!first_delayed(queue, job, too_much))
		return NULL;
	while (too_much - fits > 1) {
		int64_t middle = (fits + too_much) / 2;

		*(first_delayed(queue, job, middle) ? &too_much : &fits) = middle;
	}
	job->more = fits;
	return first_delayed(queue, job, too_much);
}
