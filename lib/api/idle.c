// SPDX-License-Identifier: MIT
#include "api/idle.h"

#include <stdlib.h>

#include "base/error.h"
#include "monitor/outsiders.h"

/* Short enough that the ticket is refreshed before anyone passes it over. */
#define LOOK_TIME (1500 * MILLISECOND)
#define LONGEST_GAP (10 * SECOND)

static bool is_required(const struct idle_judge *judge)
{
	return judge->request->flags & GPULOCK_REQUIRE_IDLE;
}

/* Are too few left, going by the last look? */
static bool objections_block(const struct wish *wish)
{
	size_t hopeful = 0;

	for (size_t i = 0; i < wish->count; i++)
		hopeful += wish->candidates[i].free && !wish->candidates[i].objection[0];
	return hopeful < wish->needed;
}

static void rate(const struct idle_judge *judge, struct candidate *candidate,
		 const struct outsiders *outsiders)
{
	candidate->cost = outsiders->busy ? outsiders->memory + 1 : 0;
	candidate->objection[0] = '\0';
	if (outsiders->busy && is_required(judge))
		gpulock_text_append(candidate->objection, sizeof(candidate->objection),
				    "is in use without a lock by %s", outsiders->who);
}

int gpulock_idle_judge(void *data, size_t free_count)
{
	struct idle_judge *judge = data;
	const struct wish *wish = judge->wish;
	int64_t now = gpulock_clock_now();
	struct outsiders *outsiders;
	int ret;

	if (!is_required(judge) && free_count == wish->needed)
		return 0;
	/* Starting NVML is costly, so the longer outsiders stay, the less often we ask. */
	if (objections_block(wish) && now < judge->next_look)
		return 0;
	outsiders = calloc(wish->count, sizeof(*outsiders));
	if (!outsiders)
		return failure_memory();
	ret = gpulock_outsiders_find(
		&judge->lock->inventory, &judge->lock->selection, judge->request->idle_memory,
		MIN(wish->deadline, now + (is_required(judge) ? DRIVER_PATIENCE : LOOK_TIME)),
		judge->request->terms.cancel_fd, outsiders);
	for (size_t i = 0; !ret && i < wish->count; i++)
		rate(judge, &wish->candidates[i], &outsiders[i]);
	free(outsiders);
	if (!judge->first_look)
		judge->first_look = now;
	judge->next_look = now + MIN((now - judge->first_look) / 10, LONGEST_GAP);
	/* If time ran out during the look, the last one says who was in the way. */
	if (ret == -ETIMEDOUT && objections_block(wish))
		return 0;
	/* A preference is not worth failing for. */
	return is_required(judge) || ret == -ECANCELED ? ret : 0;
}
