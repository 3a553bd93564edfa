/* SPDX-License-Identifier: MIT */
/*
 * Who may pass whom, who tells them, and which filler gives way: lib/queue/turn.c, lib/wait/act.c,
 * lib/policy/{decide,order,plan,yield}.c and tools/private/yield.c. Three processes ask for two
 * devices, which a fourth holds at first. Looking and joining are one step each; order.pml has the
 * races within them. A unit of time is about as long as a job, so one passes only when nobody has a
 * step to take. Filler may run for ever, and may take a whole unit to leave.
 *
 *   A, B, C           the requests and the manners that each may choose from, added up
 *   AGAIN             A and B ask again and again, for ever
 *   FAIR              the policy at first
 *   CHANGES           the policy may change at any moment, any number of times
 *   ANY_USE           any user may have used least; otherwise it is A's, then B's
 *   DISAGREE          each believes that its own user has used most
 *   OVERRUN           a job may still be there when its limit is up
 *   PATIENCE          the fair policy's, in units; otherwise it never runs out
 *   OVERDUE           after how many as the oldest a waiter is overdue; otherwise never
 *   BOUND             the most units that anyone but the nice may wait; otherwise any number
 *   STRICT            count all passing as a fault
 *   NO_WINDOW         let any job with a limit backfill
 *   NO_PATIENCE       never keep devices for the waiter at the front
 *   NO_OUTRANKING     let smaller jobs go before one that devices are kept for
 *   NO_OVERDUE        order by use, however long the wait
 *   NO_NUDGE          do not wake those whom the plan lets go
 *   NO_TIE_BREAK      keep devices even for a later arrival that could start, and has not
 *   NO_DYING          plan a job whose time is just up as having no limit
 *   NO_IMPATIENCE     wait for a starter for as long as it takes
 *   NO_NICE_LAST      a nice waiter keeps its place of arrival
 *   NO_FILLING        filler leaves alone the devices that are kept for others
 *   NO_PASSERS        a watcher does not plan for the sake of filler
 *   NO_BAR            filler passes a nice waiter too, although it would never give way to it
 *   NO_YIELDING       filler's keeper never looks
 *   NO_DOUBT          it counts on a starter for as long as that takes
 *   NO_CLEARING       a waiter counts as blocked until the filler in its way has left
 *   ANY_WAITER        filler gives way as soon as an ordinary waiter wants its device
 *   NICE_CLEARS       filler gives way to nice waiters too
 *   NO_SPARING        all the filler gives way that is on devices which the waiter could use
 *   OLDEST_FIRST      the older filler gives way
 */
#include "common.pml"

/* Requests */
#define FIRST 1
#define SECOND 2
#define BOTH 4
#define EITHER 8
#define ANY_REQUEST 15

/* Manners */
#define PLAIN 16
#define TIMED 32
#define NICE 64
#define ANY_MANNER 112 /* of those three */
#define FILLER 128

#define SPAN 2 /* every job but filler is gone in less, but only one that is TIMED says so */
#define HORIZON 2 /* how much longer the others are planned to last */

#define choices(p) (p == 0 -> (A) : (p == 1 -> (B) : (C)))
#define max(a, b) (a > b -> a : b)
#define count(devices) (((devices) & 1) + ((devices) >> 1))

mtype = { IDLE, CHOOSE_MANNER, CHOOSE_USE, DECIDE, TAKE, JOIN, SLEEP, INSIDE, DONE };
mtype next[N] = IDLE;

/* The directory. Sets of devices have a bit for each, as sets of processes do. */

bool fair = FAIR;
byte wants[N], needed[N], manner[N + 1], own_use[N];
byte held[N + 1], left[N + 1]; /* the devices that each has, and the units until it is gone */
byte place[N] = N; /* from 0 up, with no gaps; N if it is not queued */
byte age[N], oldest_for[N];
byte front[N]; /* one more than the units since it came to the front, or 0 */
byte told; /* the filler that has had TERM */
byte youngest = NONE; /* the filler that started last, while it runs */

#define busy (held[0] | held[1] | held[2] | held[N])
#define is_queued(p) (place[p] < N)
#define is_nice(p) (manner[p] >= NICE)
#define would_yield(p) (held[p] && manner[p] == FILLER && !has(told, p))
#define held_by(set) (held[0] * has(set, 0) | held[1] * has(set, 1) | held[2] * has(set, 2))
#define yielders (would_yield(0) | would_yield(1) << 1 | would_yield(2) << 2)
#define order_of(p) (place[p] + (is_nice(p) && !NO_NICE_LAST -> N + 1 : 0))

/* Sleepers. One that watches no holders and awaits no starter looks no further than those ahead. */

byte stale; /* those for whom something has changed since they, or their keepers, last looked */
byte watchers; /* those who are first for some device */
byte rung; /* those who have been nudged, or whose waiter ahead has left */
byte ahead[N]; /* whose bells each has open */
byte awaited[N] = NONE;
byte impatient;
bool calm; /* nothing has changed for the life of a ticket */

#define is_woken(p) (has(stale, p) && (has(watchers | rung, p) || awaited[p] != NONE))
#define is_at_rest(p) \
	(next[p] == IDLE || next[p] == INSIDE && !has(stale, p) || next[p] == DONE || \
	 next[p] == SLEEP && !is_woken(p))
#define all_at_rest (is_at_rest(0) && is_at_rest(1) && is_at_rest(2))

inline change()
{
	stale = is_queued(0) | is_queued(1) << 1 | is_queued(2) << 2 | yielders;
	calm = false
}

/* One decision */

hidden byte i, j, d, w, rivals, passers, first_for, room, clear, nearest;
hidden byte lineup, todo, by_use[N], use[N], keeps[N], start[N], least, opening, taken;
hidden byte filled, blocked, goes, unopposed, starter[2], kept_for[2], free_at[2], soonest;
hidden byte filler, leaving, chosen, clearing, barred, trial;
hidden byte overtaken, deadlocked, starved, unused, needless;
hidden int key[N];

/* gpulock_queue_find_turn(). */
inline find_turn()
{
	rivals = false; passers = false; first_for = 0; ahead[me] = 0;
	for (i : 0 .. N - 1) {
		rivals = rivals || i != me && is_queued(i);
		passers = passers || i != me && is_queued(i) &&
			  (manner[i] == TIMED || manner[i] == FILLER && !NO_PASSERS)
	}
	for (d : 0 .. 1) {
		nearest = NONE;
		for (i : 0 .. N - 1) {
			nearest = (is_queued(i) && order_of(i) < order_of(me) &&
				   (nearest == NONE || order_of(i) > order_of(nearest)) &&
				   has(wants[i] & wants[me], d) -> i : nearest)
		}
		if
		:: nearest == NONE -> first_for = first_for | 1 << d & wants[me]
		:: else -> ahead[me] = ahead[me] | bit_of(nearest)
		fi
	}
	clear = first_for;
	room = wants[me] & ~busy
}

#define lineup_matters \
	(rivals && manner[me] != NICE && \
	 (fair && !is_nice(me) -> \
	  count(room) >= needed[me] || first_for & room || first_for && is_queued(me) : \
	  count(clear & room) < needed[me] && \
	  (manner[me] != PLAIN && count(room) >= needed[me] || first_for & room && passers)))

/* gpulock_seat_gather() */
inline gather()
{
	lineup = is_queued(0) | is_queued(1) << 1 | is_queued(2) << 2 | !held[me] << me
}

#define is_overdue(p) (OVERDUE && !NO_OVERDUE && oldest_for[p] >= OVERDUE)
#define seen_use(p) (DISAGREE && p == me -> N + 1 : own_use[p])

/* gpulock_rank() and gpulock_compare_waiters() */
inline rank()
{
	for (i : 0 .. N - 1) {
		by_use[i] = fair && !is_nice(i) && !is_overdue(i);
		use[i] = (by_use[i] -> seen_use(i) : 0);
		keeps[i] = !by_use[i] || PATIENCE && !NO_PATIENCE && front[i] > PATIENCE
	}
	for (i : 0 .. N - 1) {
		least = use[i];
		for (j : 0 .. N - 1) {
			if
			:: keeps[i] && has(lineup, j) && by_use[j] && use[j] < use[i] ->
				least = (needed[j] >= needed[i] || NO_OUTRANKING -> 0 :
					 (use[j] < least -> use[j] : least))
			:: else
			fi
		}
		least = (least -> least : use[i]);
		key[i] = (is_nice(i) << 17 | by_use[i] << 16 | least << 12 |
			  (least == use[i]) << 8 | use[i] << 4 | place[i])
	}
	skip
}

#define end_of(p) (manner[p] == TIMED -> start[p] + SPAN : max(start[p], HORIZON))
#define may_pass(p, d) \
	(is_nice(p) -> !has((manner[p] == FILLER && !NO_FILLING -> barred : blocked), d) : \
	 kept_for[d] == NONE || manner[p] == TIMED && (NO_WINDOW || SPAN <= start[kept_for[d]]))

/* gpulock_room_for(): the open devices that have room now, and those that will have. */
#define open_now (opening & ~filler & ~leaving)
#define open_soon (opening & ~filler)

inline spare(which)
{
	for (i : 0 .. N - 1) {
		if
		:: has(trial, i) && which && !NO_SPARING &&
		   count(open_soon & ~held[i]) >= needed[w] ->
			trial = trial & ~bit_of(i); filler = filler | held[i]
		:: else
		fi
	}
	skip
}

/* gpulock_make_room(). On two devices each of two jobs frees as much, so only their age counts. */
inline make_room()
{
	trial = 0;
	for (i : 0 .. N - 1) {
		trial = trial | (count(open_soon) < needed[w] && held[i] & filler & opening) << i
	}
	filler = filler & ~held_by(trial);
	spare((i == youngest) == OLDEST_FIRST);
	spare((i == youngest) != OLDEST_FIRST);
	leaving = leaving | held_by(trial); chosen = chosen | trial
}

inline occupy(devices)
{
	for (d : 0 .. 1) {
		if
		:: has(devices, d) && taken < needed[w] ->
			taken++; filled = filled | 1 << d;
			free_at[d] = max(free_at[d], (kept_for[d] == NONE -> end_of(w) : 0))
		:: else
		fi
	}
	skip
}

inline start_waiter()
{
	start[w] = 0; taken = 0; unopposed = 0;
	clearing = clearing | (count(open_now) < needed[w]) << w;
	make_room();
	for (d : 0 .. 1) {
		unopposed = unopposed + (has(open_now, d) && starter[d] == NONE);
		starter[d] = (has(opening, d) && starter[d] == NONE &&
			      !(NO_CLEARING && has(clearing, w)) -> w : starter[d])
	}
	occupy(open_now * !(NO_CLEARING && has(clearing, w)));
	occupy(open_soon & leaving);
	goes = goes | (unopposed >= needed[w]) << w
}

/* block() and schedule(). The first is for one that could start, and has not. */
inline block_waiter(is_held_up)
{
	keeps[w] = keeps[w] && !(is_held_up && place[w] > place[me] && !NO_TIE_BREAK);
	soonest = (count(wants[w]) == needed[w] -> wants[w] : (free_at[1] < free_at[0] -> 2 : 1));
	start[w] = (is_held_up -> HORIZON : 0);
	for (d : 0 .. 1) { start[w] = (has(soonest, d) -> max(start[w], free_at[d]) : start[w]) }
	for (d : 0 .. 1) {
		if
		:: keeps[w] && has(wants[w], d) ->
			free_at[d] = (has(soonest, d) -> end_of(w) : max(free_at[d], start[w]));
			kept_for[d] = (kept_for[d] == NONE -> w : kept_for[d])
		:: else
		fi
	}
	/* start_patience(), which a keeper does not call. */
	front[w] = front[w] + (PATIENCE && fair && !held[me] && is_queued(w) && !is_nice(w) &&
			       !front[w] && wants[w] & ~blocked);
	barred = barred | (manner[w] == NICE && !NO_BAR -> wants[w] & ~blocked : 0);
	blocked = blocked | wants[w]
}

/* look_around() and follow_plan(). `nearest` is the starter that we wait for. */
inline look_around()
{
	clear = 0;
	for (d : 0 .. 1) {
		clear = clear | (starter[d] == NONE && may_pass(me, d)) << d & wants[me];
		nearest = (has(wants[me], d) && starter[d] != NONE &&
			   !has(clearing, starter[d]) -> starter[d] : nearest)
	}
	skip
}

/* gpulock_plan(), with 0 for now. */
inline plan()
{
	filler = held_by(yielders); leaving = held_by(told);
	filled = busy & ~filler & ~leaving;
	blocked = 0; barred = 0; clearing = 0; chosen = 0; goes = 0; todo = lineup;
	for (d : 0 .. 1) {
		starter[d] = NONE; kept_for[d] = NONE; free_at[d] = 0;
		for (i : 0 .. N) {
			free_at[d] = (!has(held[i] & filled, d) -> free_at[d] :
				      (manner[i] == TIMED && (left[i] || !NO_DYING) -> left[i] :
				       HORIZON))
		}
	}
	do
	:: todo ->
		w = NONE;
		for (i : 0 .. N - 1) {
			w = (has(todo, i) && (w == NONE || key[i] < key[w]) -> i : w)
		}
		todo = todo & ~bit_of(w);
		if
		:: w == me -> look_around()
		:: else
		fi;
		opening = wants[w] & ~filled & (may_pass(w, 0) | may_pass(w, 1) << 1);
		opening = (manner[w] >= (NICE_CLEARS -> FILLER : NICE) -> open_now : opening);
		if
		:: count(opening) >= needed[w] && !has(impatient & todo, me) -> start_waiter()
		:: else -> block_waiter(count(opening) >= needed[w])
		fi
	:: else -> break
	od;
	skip
}

#define is_before(p, q) \
	(is_queued(p) && (is_nice(p) == is_nice(q) -> place[p] < place[q] : is_nice(q)))
#define backfills_or_ranks(p) (manner[p] == TIMED || manner[p] == PLAIN && fair)
/* Filler passes a nice waiter only where that is behind someone else. */
#define has_right_to_pass(p) \
	(backfills_or_ranks(me) || manner[me] == FILLER && \
	 (manner[p] != NICE || is_before((p + 1) % N, p) || is_before((p + 2) % N, p)))

inline check_order()
{
	overtaken = false;
	for (i : 0 .. N - 1) {
		overtaken = overtaken || is_before(i, me) && wants[i] & open &&
			    (STRICT || !has_right_to_pass(i))
	}
	assert(!overtaken)
}

inline await_starter()
{
	nearest = (fair -> nearest : NONE);
	impatient = impatient & ~((nearest != awaited[me]) << me);
	awaited[me] = nearest
}

/* gpulock_act_wait() */
inline wait()
{
	await_starter();
	for (i : 0 .. N - 1) {
		rung = rung | (!NO_NUDGE && i != me && is_queued(i) && has(goes & stale, i)) << i
	}
	if
	:: is_queued(me) -> watchers = watchers | (first_for != 0) << me; go(SLEEP)
	:: else -> ahead[me] = 0; awaited[me] = NONE; go(JOIN)
	fi
}

inline decide()
{
	stale = stale & ~bit_of(me); rung = rung & ~bit_of(me); watchers = watchers & ~bit_of(me);
	find_turn();
	goes = 0;
	if
	:: lineup_matters -> gather(); rank(); nearest = NONE; plan()
	:: else -> nearest = NONE
	fi;
	if
	:: count(clear & room) >= needed[me] ->
		open = clear & room; check_order(); ahead[me] = 0; go(TAKE)
	:: else -> wait()
	fi
}

/*
 * A check that owes nothing to the plan. Some ordinary waiters whose turn it is must fit with our
 * devices and not without them, even if any younger filler leaves.
 */
#define one ((me + 1) % N)
#define other ((me + 2) % N)
#define is_ordinary(p) (is_queued(p) && !is_nice(p))
#define wants_ours(p) (is_ordinary(p) && wants[p] & held[me])
#define has_turn(p, rival) \
	(backfills_or_ranks(p) || !is_before(rival, p) || !(wants[p] & wants[rival]))
#define fits(p, devices) (count(wants[p] & (devices)) >= needed[p])
#define needs_ours(p, rival, devices) \
	(is_ordinary(p) && has_turn(p, rival) && fits(p, devices | held[me]) && !fits(p, devices))
#define both_need_ours(devices) \
	(is_ordinary(one) && is_ordinary(other) && needed[one] + needed[other] == 2 && \
	 (wants[one] | wants[other]) == 3 && (devices | held[me]) == 3)

inline check_need()
{
	needless = true;
	for (i : 0 .. 1) {
		room = 3 & ~busy | held_by(told) |
		       held_by(yielders & ~bit_of(me)) * (i || me != youngest);
		needless = needless && !needs_ours(one, other, room) &&
			   !needs_ours(other, one, room) && !both_need_ours(room)
	}
	assert(!needless)
}

/* private_filler_demand() and private_filler_leave() */
inline look_as_keeper()
{
	stale = stale & ~bit_of(me);
	gather(); rank(); plan();
	nearest = NONE;
	for (i : 0 .. N - 1) {
		nearest = (has(goes, i) && (nearest == NONE || key[i] < key[nearest]) -> i :
			   nearest)
	}
	await_starter();
	if
	:: has(impatient, me) && !NO_DOUBT -> lineup = lineup & ~bit_of(nearest); plan()
	:: else
	fi;
	if
	:: has(chosen, me) && !NO_YIELDING ||
	   ANY_WAITER && (wants_ours(one) || wants_ours(other)) ->
		check_need(); told = told | bit_of(me); left[me] = SPAN; change()
	:: else
	fi
}

/* The protocol */

#define may_take(devices) (count(devices) == needed[me] && (open & ~busy & devices) == devices)

inline take(devices)
{
	at(TAKE) && may_take(devices);
	for (i : 0 .. N - 1) {
		place[i] = place[i] - (is_queued(i) && place[i] > place[me]);
		rung = rung | has(ahead[i], me) << i
	}
	held[me] = devices; left[me] = (manner[me] == FILLER -> 0 : SPAN); open = 0;
	youngest = (manner[me] == FILLER -> me : youngest);
	place[me] = N; age[me] = 0; oldest_for[me] = 0; front[me] = 0; own_use[me] = 0;
	awaited[me] = NONE;
	stale = stale & ~bit_of(me); rung = rung & ~bit_of(me);
	impatient = impatient & ~bit_of(me);
	go(INSIDE); change()
}

/* A number is above the others in its own queues, and has no relation to the rest. */
#define may_precede(p, where) (!is_queued(p) || !(wants[p] & wants[me]) || place[p] < where)

inline join(where)
{
	at(JOIN) && where <= is_queued(0) + is_queued(1) + is_queued(2) &&
		may_precede(0, where) && may_precede(1, where) && may_precede(2, where);
	for (i : 0 .. N - 1) { place[i] = place[i] + (is_queued(i) && place[i] >= where) }
	place[me] = where;
	go(DECIDE); change()
}

inline ask(request, devices, how_many)
{
	at(IDLE) && choices(me) & request;
	wants[me] = devices; needed[me] = how_many; go(CHOOSE_MANNER)
}

inline behave(how)
{
	at(CHOOSE_MANNER) && choices(me) & how;
	manner[me] = how; go(CHOOSE_USE)
}

inline project(amount)
{
	at(CHOOSE_USE) && (ANY_USE || amount == 1 + me);
	own_use[me] = (is_nice(me) -> 0 : amount); go(DECIDE)
}

proctype process(byte me)
{
	byte open; /* the devices that it has decided it may take */

end:	do
	:: atomic {
		if
		:: d_step { ask(FIRST, 1, 1) }
		:: d_step { ask(SECOND, 2, 1) }
		:: d_step { ask(BOTH, 3, 2) }
		:: d_step { ask(EITHER, 3, 1) }
		fi;
		if
		:: d_step { behave(PLAIN) }
		:: d_step { behave(TIMED) }
		:: d_step { behave(NICE) }
		:: d_step { behave(FILLER) }
		fi;
		if
		:: d_step { project(1) }
		:: d_step { project(2) }
		:: d_step { project(3) }
		fi
	}
	:: d_step { at(DECIDE) || at(SLEEP) && is_woken(me); decide() }

	:: d_step { take(1) }
	:: d_step { take(2) }
	:: d_step { take(3) }
	:: d_step { at(TAKE) && !may_take(1) && !may_take(2) && !may_take(3); open = 0; go(DECIDE) }

	:: d_step { join(0) }
	:: d_step { join(1) }
	:: d_step { join(2) }

	:: d_step { at(INSIDE) && has(stale, me); look_as_keeper() }
	:: d_step {
		at(INSIDE);
		awaited[me] = NONE; impatient = impatient & ~bit_of(me);
		told = told & ~bit_of(me); youngest = (youngest == me -> NONE : youngest);
		held[me] = 0; left[me] = 0; wants[me] = 0; needed[me] = 0; manner[me] = 0;
		next[me] = (AGAIN && me < 2 -> IDLE : DONE); change()
	}
	od
}

#define may_stay(p) (!held[p] || would_yield(p) || left[p] > !OVERRUN)
#define all_may_stay (may_stay(0) && may_stay(1) && may_stay(2) && may_stay(N))

inline let_a_unit_pass()
{
	for (i : 0 .. N) { left[i] = left[i] - (left[i] != 0) }
	for (i : 0 .. N - 1) {
		front[i] = front[i] + (front[i] && front[i] <= PATIENCE);
		oldest_for[i] = oldest_for[i] + (!is_nice(i) && oldest_for[i] < OVERDUE &&
						 (oldest_for[i] || has(watchers, i)));
		age[i] = age[i] + (BOUND && is_ordinary(i));
		starved = BOUND && age[i] > BOUND;
		assert(!starved)
	}
	change()
}

init
{
	atomic { held[N] = 3; left[N] = SPAN; run process(0); run process(1); run process(2) }
end:	do
	:: d_step { held[N]; held[N] = 0; left[N] = 0; change() }
	:: d_step { CHANGES; fair = !fair; change() }
	:: d_step {
		all_at_rest && !calm;
		for (i : 0 .. N - 1) {
			impatient = impatient | (!NO_IMPATIENCE && awaited[i] != NONE) << i
		}
		change(); calm = true
	}
	/* Idle devices must not have to wait for a newcomer, a new policy or the patience. */
	:: d_step {
		all_at_rest && calm && !busy;
		deadlocked = is_queued(0) || is_queued(1) || is_queued(2);
		assert(!deadlocked)
	}
	/* Nor must devices that only filler has. And filler must get the idle ones. */
	:: d_step {
		all_at_rest && calm && busy && !told;
		deadlocked = false; unused = false;
		for (i : 0 .. N - 1) {
			deadlocked = deadlocked || is_ordinary(i) && busy == held_by(yielders);
			unused = unused || is_queued(i) && manner[i] == FILLER && fits(i, ~busy)
		}
		for (i : 0 .. N - 1) { unused = unused && !(is_queued(i) && manner[i] == NICE) }
		assert(!deadlocked); assert(!unused)
	}
	:: d_step {
		all_at_rest && calm && busy && all_may_stay;
		let_a_unit_pass()
	}
	od
}
