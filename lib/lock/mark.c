// SPDX-License-Identifier: MIT
#include "lock/mark.h"

#include <stddef.h>
#include <string.h>

#include "lock/bytes.h"

/* The files that carry marks are the directory, if it exists, and then the driver's. */
static size_t list_files(const struct directory *dir, int fds[1 + DRIVER_FILES])
{
	size_t count = 0;

	if (dir->fd >= 0)
		fds[count++] = dir->fd;
	for (size_t i = 0; i < dir->driver_count; i++)
		fds[count++] = dir->driver_fds[i];
	return count;
}

/* To every file, even after a failure, since an unlock must leave as little as it can. */
static int apply(const struct directory *dir, short type, struct byte_range bytes)
{
	int fds[1 + DRIVER_FILES], ret = 0;

	for (size_t i = 0, count = list_files(dir, fds); i < count; i++) {
		int applied = gpulock_bytes_lock(fds[i], type, bytes);

		ret = ret ? ret : applied;
	}
	return ret;
}

/* 1 if any of the files has a mark there, 0 if none has, or an error. */
static int find_on_any(const struct directory *dir, struct byte_range bytes)
{
	int fds[1 + DRIVER_FILES], ret = 0;

	for (size_t i = 0, count = list_files(dir, fds); !ret && i < count; i++)
		ret = gpulock_bytes_find(fds[i], bytes, NULL);
	return ret;
}

static struct byte_range byte_at(int64_t offset)
{
	return (struct byte_range){ offset, offset + 1 };
}

static int set(const struct directory *dir, int64_t start, int64_t length)
{
	return apply(dir, F_RDLCK, (struct byte_range){ start, start + length });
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
static int add_marks(int fd, struct byte_range bytes, struct occupancy *occupancy)
{
	struct byte_range mark;
	int ret;

	while ((ret = gpulock_bytes_find(fd, bytes, &mark)) > 0) {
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
		ret = add_marks(fd, before_is_shorter ? before : after, occupancy);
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
	struct byte_range bytes = { start, start + HOLDERS_WIDTH };
	unsigned int here;
	int ret;

	memset(occupancy, 0, offsetof(struct occupancy, slots));
	ret = dir->fd < 0 ? 0 : add_marks(dir->fd, bytes, occupancy);
	here = occupancy->fill.holders;
	for (size_t i = 0; !ret && i < dir->driver_count; i++)
		ret = add_marks(dir->driver_fds[i], bytes, occupancy);
	occupancy->elsewhere = occupancy->fill.holders > here;
	return ret;
}

int gpulock_mark_is_held(const struct directory *dir, uint64_t scope)
{
	int64_t start = gpulock_offset_of_holders(scope);

	return find_on_any(dir, (struct byte_range){ start, start + HOLDERS_WIDTH });
}

int gpulock_mark_grant(const struct directory *dir, const struct scope *scope, uint64_t grant)
{
	int ret = set(dir, gpulock_offset_of_grant(scope, grant), 1), fds[1 + DRIVER_FILES];

	for (size_t i = 0, count = list_files(dir, fds); !ret && count > 1 && i < count; i++)
		ret = set(dir, gpulock_offset_of_copy(grant, gpulock_file_id(fds[i])), 1);
	return ret;
}

/*
 * An owner leaves its files one at a time, and someone who reads only those that it has left may
 * be inside already. So a grant counts only while it is on each of ours that it was ever on.
 */
int gpulock_mark_is_granted(const struct directory *dir, const struct scope *scope, uint64_t grant)
{
	struct byte_range mark = byte_at(gpulock_offset_of_grant(scope, grant));
	int fds[1 + DRIVER_FILES], expected[1 + DRIVER_FILES] = { 0 }, granted = 0;
	size_t count = list_files(dir, fds);

	for (size_t i = 0; count > 1 && i < count; i++) {
		expected[i] = find_on_any(
			dir, byte_at(gpulock_offset_of_copy(grant, gpulock_file_id(fds[i]))));
		if (expected[i] < 0)
			return expected[i];
	}
	for (size_t i = 0; i < count; i++) {
		int found = gpulock_bytes_find(fds[i], mark, NULL);

		if (found < 0 || (expected[i] && !found))
			return found;
		granted |= found;
	}
	return granted;
}

int gpulock_mark_clear_holder(const struct directory *dir)
{
	return apply(dir, F_UNLCK, (struct byte_range){ 0, TURN_MARKS });
}
