/* SPDX-License-Identifier: MIT */
/* A row of the table, which sums up every ticket in one file. See gpulock(5). */
#ifndef GPULOCK_FORMAT_ROW_H
#define GPULOCK_FORMAT_ROW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROW_TAKEN 0x1U
#define ROW_NICE 0x2U
#define ROW_HELD_UP 0x4U /* outsiders keep it from starting */
#define ROW_LOOKING 0x8U /* it is waiting for the driver */
#define ROW_RESTORED 0x10U /* it had to be written again after a deletion */
#define ROW_USUAL 0x20U /* it judges outsiders by the default rules, and excuses none */
#define ROW_PASSES 0x40U /* it may take what is kept for others: as filler, if it is nice */
#define ROW_CROWDED 0x80U /* its share fits beside filler's, but not beside the memory in use */
#define ROW_OBSTACLES (ROW_HELD_UP | ROW_LOOKING | ROW_CROWDED)
#define ROW_MS_SHIFT 8 /* the rest of the flags are 1 + the milliseconds of `since` / 4, or 0 */
#define ROW_TIME_MS 100 /* the unit of `duration` and `front` */
#define FRONT_OVERDUE UINT32_MAX /* as `front`, which the waiter then sets itself */

/* In the machine's byte order, at 32 times its seat. */
struct row {
	uint16_t flags;
	uint16_t cedes; /* the wants that others may take, since outsiders keep it from them */
	uint32_t number;
	uint32_t family; /* 0 for devices; for a name, the low bits of its key's hash, made odd */
	uint32_t kind; /* the same for those who ask for the same */
	uint32_t uid;
	uint32_t since; /* in seconds since 1970 */
	uint32_t duration;
	uint32_t front; /* others set it: 1 + how long after `since` it came to the front */
};

_Static_assert(sizeof(struct row) == 32, "rows are part of the format");

/* The bit of `cedes` for a ticket's want. The last stands for all the rest. */
static inline uint16_t cede_bit(size_t want)
{
	return (uint16_t)(1U << (want < 15 ? want : 15));
}

static inline int64_t row_since_ms(const struct row *row)
{
	return row->since * INT64_C(1000) + INT64_C(4) * (row->flags >> ROW_MS_SHIFT);
}

static inline uint32_t kind_start(unsigned int needed, bool all, bool force)
{
	return needed | (uint32_t)all << 8 | (uint32_t)force << 9;
}

/* Adds a want to a kind. */
static inline uint32_t kind_with(uint32_t kind, uint64_t scope, uint32_t weight)
{
	return (uint32_t)((kind + (scope ^ weight)) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

#endif
