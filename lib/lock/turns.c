// SPDX-License-Identifier: MIT
#include "lock/turns.h"

#include <fcntl.h>

#include "format/offsets.h"
#include "lock/bytes.h"

static int64_t directory_bits(const struct directory *dir)
{
	return (int64_t)(gpulock_file_id(dir->fd) * UINT64_C(0x9e3779b97f4a7c15) >> 51) << 32;
}

void gpulock_turn_show(const struct directory *dir, uint64_t scope, int64_t arrival)
{
	/* For this period and the next. */
	for (size_t i = 0; i < 2 * dir->driver_count; i++) {
		int64_t period = gpulock_clock_now() / TURN_PERIOD + (int64_t)i % 2;
		int64_t offset = gpulock_offset_of_turns(scope, period) + directory_bits(dir) +
				 (uint32_t)(arrival / MILLISECOND);

		gpulock_bytes_lock(dir->driver_fds[i / 2], F_RDLCK,
				   (struct byte_range){ offset, offset + 1 });
	}
}

void gpulock_turn_hide(const struct directory *dir)
{
	for (size_t i = 0; i < dir->driver_count; i++)
		gpulock_bytes_lock(dir->driver_fds[i], F_UNLCK,
				   (struct byte_range){ TURN_MARKS, INT64_MAX });
}

/* Arrivals are stored modulo 49 days, so it is ages that can be compared. */
static bool came_before(int64_t mark, int64_t arrival)
{
	int64_t now = gpulock_clock_now() / MILLISECOND;

	return arrival == NEVER || (uint32_t)(now - mark) > (uint32_t)(now - arrival / MILLISECOND);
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
		int64_t start = gpulock_offset_of_turns(scope, gpulock_clock_now() / TURN_PERIOD);

		ret = find_earlier(dir->driver_fds[i],
				   (struct byte_range){ start, start + TURNS_WIDTH },
				   directory_bits(dir), arrival);
	}
	return ret;
}
