// SPDX-License-Identifier: MIT
#include "lock/turns.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/moment.h"
#include "format/offsets.h"
#include "lock/bytes.h"

static int64_t directory_bits(const struct directory *dir)
{
	return (int64_t)(gpulock_file_id(dir->fd) * UINT64_C(0x9e3779b97f4a7c15) >> 51) << 32;
}

static int64_t present_period(void)
{
	return gpulock_moment_now().uptime / (TURN_PERIOD / MILLISECOND);
}

static int by_offset(const void *first, const void *second)
{
	const int64_t *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

/* A mark that stays must not be gone even for a moment, so only what lies between is cleared. */
static void leave_only(int fd, const int64_t *marks, size_t count)
{
	int64_t start = TURN_MARKS;

	for (const int64_t *mark = marks; mark < marks + count; start = *mark++ + 1) {
		gpulock_bytes_lock(fd, F_RDLCK, (struct byte_range){ *mark, *mark + 1 });
		if (start < *mark)
			gpulock_bytes_lock(fd, F_UNLCK, (struct byte_range){ start, *mark });
	}
	gpulock_bytes_lock(fd, F_UNLCK, (struct byte_range){ start, INT64_MAX });
}

void gpulock_turn_show(const struct directory *dir, const uint64_t *scopes, size_t count,
		       int64_t arrival)
{
	int64_t marks[2 * MAX_KEYS], period, own;

	if (!dir->driver_count)
		return;
	period = present_period();
	own = count ? directory_bits(dir) + (uint32_t)arrival : 0;
	/* For this period and the next. */
	for (size_t i = 0; i < 2 * count; i++)
		marks[i] = gpulock_offset_of_turns(scopes[i / 2], period + (int64_t)i % 2) + own;
	qsort(marks, 2 * count, sizeof(*marks), by_offset);
	for (size_t i = 0; i < dir->driver_count; i++)
		leave_only(dir->driver_fds[i], marks, 2 * count);
}

void gpulock_turn_hide(const struct directory *dir)
{
	gpulock_turn_show(dir, NULL, 0, 0);
}

/* Arrivals are stored modulo 49 days, so it is ages that can be compared. */
static bool came_before(int64_t mark, int64_t arrival)
{
	int64_t now = gpulock_moment_now().uptime;

	return arrival == NEVER || (uint32_t)(now - mark) > (uint32_t)(now - arrival);
}

/* The kernel reports any one mark in a range, so this narrows down to the first, and so on. */
static int find_earlier(int fd, struct byte_range rest, int64_t own_directory, int64_t arrival)
{
	struct byte_range mark;
	int ret;

	while ((ret = gpulock_bytes_find(fd, rest, &mark)) > 0) {
		while ((ret = gpulock_bytes_find(fd, (struct byte_range){ rest.start, mark.start },
						 &mark)) > 0)
			continue;
		if (ret < 0)
			break;
		if (mark.start % TURNS_WIDTH >> 32 << 32 != own_directory &&
		    came_before(mark.start, arrival))
			return 1;
		rest.start = mark.end;
	}
	return ret;
}

int gpulock_turn_is_elsewhere(const struct directory *dir, uint64_t scope, int64_t arrival)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < dir->driver_count; i++) {
		int64_t start = gpulock_offset_of_turns(scope, present_period());

		ret = find_earlier(dir->driver_fds[i],
				   (struct byte_range){ start, start + TURNS_WIDTH },
				   directory_bits(dir), arrival);
	}
	return ret;
}
