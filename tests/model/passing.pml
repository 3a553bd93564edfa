/* SPDX-License-Identifier: MIT */
/*
 * Who may pass whom, and who tells them: lib/policy/{decide,order,plan}.c, lib/queue/turn.c and
 * lib/wait/act.c. Three processes ask for two devices, which a fourth holds at first. Looking and
 * joining are one step each; order.pml has the races within them. A unit of time is about as long
 * as a job, so one passes only when nobody has a step to take.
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
#define ANY_MANNER 112

#define SPAN 2 /* every job is gone in less, but only one that is TIMED says so */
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

#define busy (held[0] | held[1] | held[2] | held[N])
#define is_queued(p) (place[p] < N)
#define order_of(p) (place[p] + (manner[p] == NICE && !NO_NICE_LAST -> N + 1 : 0))

/* Sleepers. One that watches no holders and awaits no starter looks no further than those ahead. */

byte stale; /* those for whom something has changed since they last looked */
byte watchers; /* those who are first for some device */
byte rung; /* those who have been nudged, or whose waiter ahead has left */
byte ahead[N]; /* whose bells each has open */
byte awaited[N] = NONE;
byte impatient;
bool calm; /* nothing has changed for the life of a ticket */

#define is_woken(p) (has(stale, p) && (has(watchers | rung, p) || awaited[p] != NONE))
#define is_at_rest(p) \
	(next[p] == IDLE || next[p] == INSIDE || next[p] == DONE || \
	 next[p] == SLEEP && !is_woken(p))
#define all_at_rest (is_at_rest(0) && is_at_rest(1) && is_at_rest(2))

inline change()
{
	stale = is_queued(0) | is_queued(1) << 1 | is_queued(2) << 2;
	calm = false
}

/* One decision */

hidden byte i, j, d, w, rivals, passers, first_for, room, clear, nearest;
hidden byte lineup, todo, by_use[N], use[N], keeps[N], start[N], least, opening, taken;
hidden byte filled, blocked, goes, unopposed, starter[2], kept_for[2], free_at[2], soonest;
hidden byte overtaken, deadlocked, starved;
hidden int key[N];

/* gpulock_queue_find_turn(). */
inline find_turn()
{
	rivals = false; passers = false; first_for = 0; ahead[me] = 0;
	for (i : 0 .. N - 1) {
		rivals = rivals || i != me && is_queued(i);
		passers = passers || i != me && is_queued(i) && manner[i] == TIMED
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
	 (fair -> count(room) >= needed[me] || first_for & room || first_for && is_queued(me) : \
	  count(clear & room) < needed[me] && \
	  (manner[me] == TIMED && count(room) >= needed[me] || first_for & room && passers)))

/* gpulock_queue_gather(). The nice come last in a plan, where they change nothing. */
inline gather()
{
	lineup = 0;
	for (i : 0 .. N - 1) {
		lineup = lineup | ((i == me || is_queued(i)) && manner[i] != NICE) << i
	}
	skip
}

#define is_overdue(p) (OVERDUE && !NO_OVERDUE && oldest_for[p] >= OVERDUE)
#define seen_use(p) (DISAGREE && p == me -> N + 1 : own_use[p])

/* gpulock_rank() and gpulock_compare_waiters() */
inline rank()
{
	for (i : 0 .. N - 1) {
		by_use[i] = fair && !is_overdue(i);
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
		key[i] = (by_use[i] << 16 | least << 12 | (least == use[i]) << 8 | use[i] << 4 |
			  place[i])
	}
	skip
}

#define end_of(p) (manner[p] == TIMED -> start[p] + SPAN : max(start[p], HORIZON))
#define may_pass(p, d) \
	(kept_for[d] == NONE || manner[p] == TIMED && (NO_WINDOW || SPAN <= start[kept_for[d]]))

inline start_waiter()
{
	start[w] = 0; taken = 0; unopposed = 0;
	for (d : 0 .. 1) {
		if
		:: has(opening, d) ->
			unopposed = unopposed + (starter[d] == NONE);
			starter[d] = (starter[d] == NONE -> w : starter[d]);
			if
			:: taken < needed[w] ->
				filled = filled | 1 << d;
				free_at[d] = (kept_for[d] == NONE -> max(free_at[d], end_of(w)) :
					      free_at[d])
			:: else
			fi;
			taken++
		:: else
		fi
	}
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
	/* dispatch() starts its patience. */
	front[w] = front[w] +
		   (PATIENCE && fair && is_queued(w) && !front[w] && wants[w] & ~blocked);
	blocked = blocked | wants[w]
}

/* look_around() and follow_plan(). `nearest` is the starter that we wait for. */
inline look_around()
{
	clear = 0;
	for (d : 0 .. 1) {
		clear = clear | (starter[d] == NONE && may_pass(me, d)) << d & wants[me];
		nearest = (has(wants[me], d) && starter[d] != NONE -> starter[d] : nearest)
	}
	skip
}

/* gpulock_plan(), with 0 for now. */
inline plan()
{
	filled = busy; blocked = 0; todo = lineup;
	for (d : 0 .. 1) {
		starter[d] = NONE; kept_for[d] = NONE; free_at[d] = 0;
		for (i : 0 .. N) {
			free_at[d] = (!has(held[i], d) -> free_at[d] :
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
		if
		:: count(opening) >= needed[w] && !has(impatient & todo, me) -> start_waiter()
		:: else -> block_waiter(count(opening) >= needed[w])
		fi
	:: else -> break
	od;
	skip
}

#define is_before(p) (manner[me] == NICE && manner[p] != NICE || \
		      place[p] < place[me] && (manner[me] == NICE || manner[p] != NICE))
#define has_right_to_pass (!STRICT && (manner[me] == TIMED || manner[me] == PLAIN && fair))

inline check_order()
{
	overtaken = false;
	for (i : 0 .. N - 1) {
		overtaken = overtaken || is_queued(i) && is_before(i) && wants[i] & open
	}
	overtaken = overtaken && !has_right_to_pass;
	assert(!overtaken)
}

/* gpulock_act_wait() */
inline wait()
{
	nearest = (fair -> nearest : NONE);
	impatient = impatient & ~((nearest != awaited[me]) << me);
	awaited[me] = nearest;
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

/* The protocol */

#define may_take(devices) (count(devices) == needed[me] && (open & ~busy & devices) == devices)

inline take(devices)
{
	at(TAKE) && may_take(devices);
	for (i : 0 .. N - 1) {
		place[i] = place[i] - (is_queued(i) && place[i] > place[me]);
		rung = rung | has(ahead[i], me) << i
	}
	held[me] = devices; left[me] = SPAN; open = 0;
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
	own_use[me] = (manner[me] == NICE -> 0 : amount); go(DECIDE)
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

	:: d_step {
		at(INSIDE);
		held[me] = 0; left[me] = 0; wants[me] = 0; needed[me] = 0; manner[me] = 0;
		next[me] = (AGAIN && me < 2 -> IDLE : DONE); change()
	}
	od
}

#define may_stay(p) (!held[p] || left[p] > !OVERRUN)
#define all_may_stay (may_stay(0) && may_stay(1) && may_stay(2) && may_stay(N))

inline let_a_unit_pass()
{
	for (i : 0 .. N) { left[i] = left[i] - (held[i] != 0) }
	for (i : 0 .. N - 1) {
		front[i] = front[i] + (front[i] && front[i] <= PATIENCE);
		oldest_for[i] = oldest_for[i] + (manner[i] != NICE && oldest_for[i] < OVERDUE &&
						 (oldest_for[i] || has(watchers, i)));
		age[i] = age[i] + (BOUND && is_queued(i) && manner[i] != NICE);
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
	:: d_step {
		all_at_rest && calm && busy && all_may_stay;
		let_a_unit_pass()
	}
	od
}
