// SPDX-License-Identifier: MIT
/*
 * Who came just before. Reading the table and a ticket for each kind of request is enough to tell,
 * so this costs little more in a long queue than in a short one.
 */
#include <fcntl.h>

#include "queue/marked.h"
#include "queue/seat.h"

#define PASSED_REGARDLESS 64
#define MOST_COUNTED 100

static bool covers(struct candidate_set cover, size_t index)
{
	return cover.bits[index / 64] >> index % 64 & 1;
}

static void add_to(struct candidate_set *cover, size_t index)
{
	cover->bits[index / 64] |= UINT64_C(1) << index % 64;
}

static bool overlap(struct candidate_set a, struct candidate_set b)
{
	return (a.bits[0] & b.bits[0]) || (a.bits[1] & b.bits[1]);
}

static struct candidate_set own_cover(const struct facts *facts, bool usable_only)
{
	struct candidate_set cover = { 0 };

	for (size_t i = 0; i < facts->candidate_count; i++)
		if (usable_only ? is_usable(&facts->candidates[i]) : !facts->candidates[i].unfit)
			add_to(&cover, i);
	return cover;
}

static struct candidate_set cover_of(const struct facts *facts, const struct ticket *text)
{
	struct candidate_set cover = { 0 };

	for (size_t i = 0; i < facts->candidate_count; i++)
		for (size_t j = 0; j < text->want_count && !covers(cover, i); j++)
			if (text->wants[j].scope_id == facts->candidates[i].scope_id)
				add_to(&cover, i);
	return cover;
}

/* If the seat is taken after all, as by one who is just joining, the row stays. */
static void drop_row(struct table *table, uint32_t seat)
{
	gpulock_ticket_clear_seat(table->file.dir, seat, table);
}

int gpulock_seat_read_kind(struct position *position, const struct row *row, uint32_t seat,
			   struct ticket *text)
{
	uint32_t kind = 0;
	bool fresh;
	int ret = gpulock_ticket_read(position->table.file.dir, seat, text, &fresh);

	if (ret < 0)
		return ret;
	for (size_t i = 0; ret && i < text->want_count; i++)
		kind = kind_with(i ? kind : kind_start(text->needed, text->all, text->force),
				 text->wants[i].scope_id, text->wants[i].weight);
	if (ret && text->number == row->number && kind == row->kind)
		return 1;
	drop_row(&position->table, seat);
	return 0;
}

int gpulock_seat_verify(struct position *position, int64_t place)
{
	int state = gpulock_ticket_state(position->table.file.dir, place, true);
	struct row row;

	if (state == TICKET_MISSING && gpulock_table_find(&position->table, place, &row))
		drop_row(&position->table, SEAT_OF(place));
	return state < 0 ? state : gpulock_ticket_defers(&position->ticket, state);
}

static int learn_kind(struct position *position, const struct row *row, uint32_t seat)
{
	const struct facts *facts = position->facts;
	struct known_kind known = { row->kind, own_cover(facts, false), own_cover(facts, true) };
	struct ticket text;
	int ret;

	if (row->kind != position->row.kind) {
		ret = gpulock_seat_read_kind(position, row, seat, &text);
		if (ret <= 0)
			return ret;
		known.listed = cover_of(facts, &text);
		gpulock_ticket_drop_disabled(position->table.file.dir, &text);
		known.cover = cover_of(facts, &text);
	}
	ret = array_append(position->kinds, position->kind_count, known);
	return ret ? ret : 1;
}

/* Makes the row's kind the last one: 1, 0 if the row is junk, or an error. */
static inline int find_kind(struct position *position, const struct row *row, uint32_t seat)
{
	size_t *at = &position->last_kind;

	if (*at < position->kind_count && position->kinds[*at].kind == row->kind)
		return 1;
	for (*at = 0; *at < position->kind_count; ++*at)
		if (position->kinds[*at].kind == row->kind)
			return 1;
	return learn_kind(position, row, seat);
}

/* Can the row use any of these? 1, 0 or an error. */
static inline int wants_any(struct position *position, const struct row *row, uint32_t seat,
			    struct candidate_set cover)
{
	int ret = find_kind(position, row, seat);

	return ret <= 0 ? ret : overlap(position->kinds[position->last_kind].cover, cover);
}

/* Nice waiters come after all the others. */
static int64_t order_of(const struct row *row, int64_t place)
{
	return row->flags & ROW_NICE ? LAST_PLACE + place : place;
}

struct neighbour {
	int64_t place, order;
	struct candidate_set cover;
};

/*
 * Finds the last row before `below` that wants any of these: 1, 0 or an error. On the way it sees
 * whether the facts has rivals and passers.
 */
static int find_nearest(struct position *position, int64_t below, struct candidate_set cover,
			struct neighbour *nearest)
{
	struct facts *facts = position->facts;
	struct table_scan scan;
	const struct row *row;

	*nearest = (struct neighbour){ .order = -1 };
	gpulock_table_scan(&position->table, O_RDWR, &scan);
	/* Later arrivals tend to have higher seats, so few rows need a second look. */
	while ((row = table_next(&scan))) {
		int64_t place = PLACE(row->number, scan.seat), order = order_of(row, place);
		int ret;

		if (!is_rival(position, row, scan.seat))
			continue;
		facts->rivals = true;
		position->has_twin |= row->kind == position->row.kind && !row->marks;
		facts->passers |= row->duration && !(row->flags & ROW_NICE);
		ret = order > nearest->order && order < below
			      ? wants_any(position, row, scan.seat, cover)
			      : 0;
		if (ret < 0)
			return ret;
		if (ret)
			*nearest = (struct neighbour){ place, order,
						       position->kinds[position->last_kind].cover };
	}
	return scan.error ? scan.error : nearest->order >= 0;
}

static void watch_row(const struct position *position, int64_t place, struct watch *watch)
{
	struct file bell;
	struct row row;

	gpulock_file_init(&bell, position->table.file.dir, FILE_SEAT_BELL, NULL, SEAT_OF(place));
	gpulock_watch_bell(watch, &bell);
	/* If it left before we opened the bell, a later waiter may have its seat and bell now. */
	watch->blind |= !gpulock_table_find(&position->table, place, &row);
}

static int follow_rows(struct position *position, int64_t deadline, struct watch *watch)
{
	struct candidate_set open = own_cover(position->facts, true);
	int64_t below = order_of(&position->row, place_of(position));
	struct neighbour nearest;
	int passed = 0, ret = 0;

	while (overlap(open, open) && (ret = find_nearest(position, below, open, &nearest)) > 0) {
		struct candidate_set cover = nearest.cover;
		int64_t place = nearest.place;

		below = nearest.order;
		/* Passing thousands of stopped waiters must not outlast the timeout. */
		ret = passed++ >= PASSED_REGARDLESS && gpulock_clock_now() >= deadline
			      ? 1
			      : gpulock_seat_verify(position, place);
		if (ret < 0)
			break;
		if (!ret)
			continue;
		watch_row(position, place, watch);
		for (size_t i = 0; i < position->facts->candidate_count; i++)
			if (covers(open, i) && covers(cover, i))
				position->facts->candidates[i].ahead = place;
		for (size_t i = 0; i < COUNT_OF(open.bits); i++)
			open.bits[i] &= ~cover.bits[i];
	}
	return MIN(ret, 0);
}

/* With no row before it, only waiters of release 1.0.0 can be ahead. */
static int follow_marks(struct position *position, struct candidate *candidate, int64_t deadline,
			struct watch *watch)
{
	const struct directory *dir = position->table.file.dir;
	int64_t to = position->row.flags & ROW_NICE ? LAST_PLACE : place_of(position);
	int ret;

	/* Each question costs the kernel a walk over every mark, and one may do for two facts. */
	if (position->facts->candidate_count == 1 &&
	    gpulock_mark_all_clear(dir, candidate->scope_id, to)) {
		candidate->fill = (struct fill){ 0 };
		candidate->known |= FACT_FILL;
		return 0;
	}
	ret = gpulock_marked_check_turn(&position->ticket,
					gpulock_mark_queue(dir, candidate->scope_id), to, deadline,
					watch, &candidate->ahead);
	position->facts->rivals |= ret == -EBUSY;
	if (ret != -EBUSY)
		candidate->ahead = NOBODY;
	return ret == -EBUSY ? 0 : ret;
}

int gpulock_seat_find_turn(struct position *position, int64_t deadline, struct watch *watch)
{
	struct facts *facts = position->facts;
	int ret;

	facts->rivals = facts->passers = position->has_twin = false;
	for_each_candidate (candidate, facts)
		candidate->ahead = NOBODY;
	ret = follow_rows(position, deadline, watch);
	for_each_candidate (candidate, facts) {
		candidate->known |= FACT_TURN;
		candidate->watches = is_usable(candidate) && candidate->ahead == NOBODY;
		if (!ret && candidate->watches)
			ret = follow_marks(position, candidate, deadline, watch);
	}
	return ret;
}

int gpulock_seat_next_number(struct position *position, uint32_t *number)
{
	struct candidate_set own = own_cover(position->facts, false);
	struct table_scan scan;
	const struct row *row;
	int ret = 0;

	*number = 0;
	gpulock_table_scan(&position->table, O_RDWR, &scan);
	while (ret >= 0 && (row = table_next(&scan)))
		if (row->number >= *number && is_rival(position, row, scan.seat) &&
		    (ret = find_kind(position, row, scan.seat)) > 0 &&
		    overlap(position->kinds[position->last_kind].listed, own))
			*number = row->number + 1;
	return ret < 0 ? ret : scan.error;
}

int gpulock_seat_count_ahead(struct position *position, const struct candidate *candidate)
{
	int64_t own = order_of(&position->row, place_of(position));
	struct candidate_set cover = { 0 };
	int rows = 0, unmarked = 0;
	struct table_scan scan;
	const struct row *row;

	add_to(&cover, (size_t)(candidate - position->facts->candidates));
	gpulock_table_scan(&position->table, O_RDWR, &scan);
	while ((row = table_next(&scan))) {
		if (order_of(row, PLACE(row->number, scan.seat)) < own &&
		    is_rival(position, row, scan.seat) &&
		    wants_any(position, row, scan.seat, cover) > 0) {
			rows++;
			unmarked += !row->marks;
		}
	}
	/* Marks are the better count, since they include release 1.0.0 and leave out the dead. */
	if (unmarked > MOST_COUNTED)
		return rows;
	return unmarked + gpulock_marked_count(
				  gpulock_mark_queue(position->table.file.dir, candidate->scope_id),
				  MIN(own, LAST_PLACE));
}
