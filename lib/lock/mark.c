// SPDX-License-Identifier: MIT
#include "lock/mark.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "lock/bytes.h"

/*
 * The 63 bits of an offset:
 *
 *   holder   0 | scope:32 | slot:10 | 0:20        weight + 1 bytes long
 *   grant   10 | grant, key and path:61           one byte
 *   waiter  11 | scope:28 | number:20 | seat:13   one byte
 */
#define SLOT_WIDTH (INT64_C(1) << 20)
#define HOLDERS_WIDTH (MAX_HOLDERS * SLOT_WIDTH)
#define GRANTS (INT64_C(2) << 61)
#define WAITERS (INT64_C(3) << 61)

_Static_assert(WEIGHT_EXCLUSIVE + 1 < SLOT_WIDTH, "neighbouring marks must not touch");
_Static_assert(HOLDERS_WIDTH == INT64_C(1) << 30 && LAST_PLACE == INT64_C(1) << 33, "see above");

/* Of "KEY/SLOT/SLOT", with the first `depth` slots of the path. */
static uint64_t scope_hash(const char *key, const struct path *path, unsigned int depth)
{
	char text[KEY_SIZE + PATH_TEXT_SIZE];

	memcpy(text, key, strlen(key) + 1);
	for (unsigned int i = 0; i < depth; i++)
		gpulock_text_append(text, sizeof(text), "/%u", path->steps[i].slot);
	return gpulock_hash(text);
}

static int64_t holders_of(const char *key, const struct path *path, unsigned int depth)
{
	return (int64_t)(scope_hash(key, path, depth) >> 32) * HOLDERS_WIDTH;
}

static int set(const struct directory *dir, int64_t start, int64_t length)
{
	return gpulock_bytes_lock(dir->fd, F_RDLCK, (struct span){ start, start + length });
}

int gpulock_mark_holder(const struct directory *dir, const char *key, const struct path *path)
{
	int ret = 0;

	for (unsigned int i = 0; !ret && i < path->depth; i++)
		ret = set(dir, holders_of(key, path, i) + path->steps[i].slot * SLOT_WIDTH,
			  path->steps[i].weight + 1);
	return ret;
}

/*
 * The kernel reports any one lock in a range, so look again on both sides of it. That also finds a
 * longer mark behind a shorter one in the same slot.
 */
static int add_marks(const struct directory *dir, struct span span, struct occupancy *occupancy)
{
	struct span mark;
	int ret;

	while ((ret = gpulock_bytes_find(dir->fd, span, &mark)) > 0) {
		struct span before = { span.start, mark.start }, after = { mark.end, span.end };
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
		span = before_is_shorter ? after : before;
	}
	return ret;
}

int gpulock_mark_read_holders(const struct directory *dir, const struct scope *scope,
			      struct occupancy *occupancy)
{
	int64_t start = holders_of(scope->key, &scope->within, scope->within.depth);

	memset(occupancy, 0, sizeof(*occupancy));
	return add_marks(dir, (struct span){ start, start + HOLDERS_WIDTH }, occupancy);
}

/* The path is hashed in, so a token that was altered grants nothing. */
static int64_t grant_offset(const struct scope *scope, uint64_t grant)
{
	char path[PATH_TEXT_SIZE], text[KEY_SIZE + sizeof(":0123456789abcdef:") + sizeof(path)];

	gpulock_path_format(&scope->within, path);
	snprintf(text, sizeof(text), "%s:%016" PRIx64 ":%s", scope->key, grant, path);
	return GRANTS + (int64_t)(gpulock_hash(text) >> 3);
}

int gpulock_mark_grant(const struct directory *dir, const struct scope *scope, uint64_t grant)
{
	return set(dir, grant_offset(scope, grant), 1);
}

int gpulock_mark_is_granted(const struct directory *dir, const struct scope *scope, uint64_t grant)
{
	int64_t offset = grant_offset(scope, grant);

	return gpulock_bytes_find(dir->fd, (struct span){ offset, offset + 1 }, NULL);
}

int gpulock_mark_clear_holder(const struct directory *dir)
{
	return gpulock_bytes_lock(dir->fd, F_UNLCK, (struct span){ 0, WAITERS });
}

struct queue gpulock_mark_queue(const struct directory *dir, const struct scope *scope)
{
	uint64_t hash = scope_hash(scope->key, &scope->within, scope->within.depth);

	/* The last queue would end past the last offset. */
	return (struct queue){ dir,
			       WAITERS + (int64_t)MIN(hash >> 36, (1U << 28) - 2) * LAST_PLACE };
}

int gpulock_mark_waiter(struct queue queue, int64_t place)
{
	return set(queue.dir, queue.start + place, 1);
}

int gpulock_mark_find_waiter(struct queue queue, int64_t from, int64_t to, int64_t *place)
{
	struct span span = { queue.start + from, queue.start + to };
	int ret = gpulock_bytes_find(queue.dir->fd, span, &span);

	if (ret > 0)
		*place = span.start - queue.start;
	return ret;
}

int gpulock_mark_clear_waiter(const struct directory *dir)
{
	return gpulock_bytes_lock(dir->fd, F_UNLCK, (struct span){ WAITERS, INT64_MAX });
}

bool gpulock_mark_all_clear(const struct directory *dir, const struct scope *scope, int64_t place)
{
	struct span span = { holders_of(scope->key, &scope->within, scope->within.depth),
			     gpulock_mark_queue(dir, scope).start + place };

	return !gpulock_bytes_find(dir->fd, span, NULL);
}
