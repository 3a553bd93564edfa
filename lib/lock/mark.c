// SPDX-License-Identifier: MIT
#include "lock/mark.h"

#include <stddef.h>
#include <string.h>

#include "lock/bytes.h"

static int set(const struct directory *dir, int64_t start, int64_t length)
{
	return gpulock_bytes_lock(dir->fd, F_RDLCK, (struct byte_range){ start, start + length });
}

int gpulock_mark_holder(const struct directory *dir, const char *key, const struct path *path)
{
	int ret = 0;

	for (unsigned int i = 0; !ret && i < path->depth; i++)
		ret = set(dir,
			  gpulock_offset_of_holders(gpulock_scope_id_at(key, path, i)) +
				  path->steps[i].slot * SLOT_WIDTH,
			  path->steps[i].weight + 1);
	return ret;
}

/*
 * The kernel reports any one lock in a range, so look again on both sides of it. That also finds a
 * longer mark behind a shorter one in the same slot.
 */
static int add_marks(const struct directory *dir, struct byte_range bytes,
		     struct occupancy *occupancy)
{
	struct byte_range mark;
	int ret;

	while ((ret = gpulock_bytes_find(dir->fd, bytes, &mark)) > 0) {
		struct byte_range before = { bytes.start, mark.start },
				  after = { mark.end, bytes.end };
		int64_t length = mark.start % SLOT_WIDTH + (mark.end - mark.start);
		bool before_is_shorter = before.end - before.start < after.end - after.start;

		gpulock_occupancy_add(occupancy,
				      (struct step){
					      .slot = mark.start % HOLDERS_WIDTH / SLOT_WIDTH,
					      .weight = MIN(length - 1, WEIGHT_EXCLUSIVE),
				      });
		/* Recursing into the shorter side keeps the stack shallow. */
		ret = add_marks(dir, before_is_shorter ? before : after, occupancy);
		if (ret)
			break;
		bytes = before_is_shorter ? after : before;
	}
	return ret;
}

int gpulock_mark_read_holders(const struct directory *dir, uint64_t scope,
			      struct occupancy *occupancy)
{
	int64_t start = gpulock_offset_of_holders(scope);

	memset(occupancy, 0, offsetof(struct occupancy, slots));
	return add_marks(dir, (struct byte_range){ start, start + HOLDERS_WIDTH }, occupancy);
}

int gpulock_mark_is_held(const struct directory *dir, uint64_t scope)
{
	int64_t start = gpulock_offset_of_holders(scope);

	return gpulock_bytes_find(dir->fd, (struct byte_range){ start, start + HOLDERS_WIDTH },
				  NULL);
}

int gpulock_mark_grant(const struct directory *dir, const struct scope *scope, uint64_t grant)
{
	return set(dir, gpulock_offset_of_grant(scope, grant), 1);
}

int gpulock_mark_is_granted(const struct directory *dir, const struct scope *scope, uint64_t grant)
{
	int64_t offset = gpulock_offset_of_grant(scope, grant);

	return gpulock_bytes_find(dir->fd, (struct byte_range){ offset, offset + 1 }, NULL);
}

int gpulock_mark_clear_holder(const struct directory *dir)
{
	return gpulock_bytes_lock(dir->fd, F_UNLCK, (struct byte_range){ 0, END_OF_MARKS });
}
