/* SPDX-License-Identifier: MIT */
/*
 * Turns between two directories, whose waiters see each other only by what they show on the
 * driver's file. Three processes ask for up to two devices, which a fourth holds at first. A
 * sleeper polls, so it looks again whenever anything has changed. Time passes as in passing.pml.
 *
 *   A, B, C      the requests that each may choose from, added up, and NICE if it may be that
 *   ELSEWHERE    who uses the second directory, a bit for each
 *   AGAIN        A and B ask again and again, for ever
 *   BOUND        the most units that anyone may wait; otherwise no time passes
 *   REORDERING   a policy may put a newcomer anywhere in its own directory's order
 *   HOLDING      A holds the first device until its request is over
 *   HALVES       A holds half of the first and B half of the second, and each asks for a half
 *   NAMES        A and B hold something that nobody wants
 *   NO_SHOWING   nobody shows
 *   ALL_SHOW     show even behind a waiter of the same directory
 *   TOO_FEW      show on fewer devices than are needed
 *   STALE_SHOW   go on showing after the right to a device is lost
 *   NICE_SHOWS   a nice waiter shows
 *   NO_PASSING   never let a holder go out of turn
 *   OWN_FIRST    out of turn, pass only the waiters of the other directory
 *   SAME_DEVICE  go out of turn only on a device on which the other directory shows
 *   ONLY_UNUSED  go out of turn only on a device that has no holder at all
 */
#include "common.pml"

#define FIRST 1
#define SECOND 2
#define BOTH 4
#define EITHER 8
#define ANY_REQUEST 15
#define NICE 16
#define PAIR 32 /* the third device and either other */

#define WHOLE 2
#define SPAN 2 /* every job is gone in fewer units */

#define choices(p) (p == 0 -> (A) : (p == 1 -> (B) : (C)))
#define count(devices) (has(devices, 0) + has(devices, 1) + has(devices, 2))
#define home(p) has(ELSEWHERE, p)
#define weight(p) (HALVES && p < 2 -> 1 : WHOLE)

mtype = { IDLE, DECIDE, TAKE, JOIN, SHOW, SLEEP, INSIDE, DONE };
mtype next[N] = IDLE;

/* Sets of devices have a bit for each, as sets of processes do. */

byte wants[N], needed[N];
bool nice[N];
byte kept[N + 1]; /* the devices that each had before it asked */
byte held[N + 1], left[N + 1]; /* those that it was granted, and the units until it is gone */
byte arrived_before[N]; /* what the times say */
byte queued;
byte ranked_before[N]; /* what each directory's policy says */
byte shows[N];
byte stale; /* those for whom something has changed since they last looked */
byte impatient; /* holders that have seen room for two ticks */
byte age[N];

hidden byte i, room, clear, shown, deadlocked, starved;

#define share(sets, p, d) (has(sets[p], d) -> weight(p) : 0)
#define fill(sets, d) \
	(share(sets, 0, d) + share(sets, 1, d) + share(sets, 2, d) + share(sets, N, d))
#define fits(p, d) (fill(kept, d) + fill(held, d) + weight(p) <= WHOLE)
#define room_for(p) ((fits(p, 0) | fits(p, 1) << 1 | fits(p, 2) << 2) & wants[p])
#define unused (!(fill(kept, 0) + fill(held, 0)) | !(fill(kept, 1) + fill(held, 1)) << 1)
#define is_holder(p) (kept[p] || NAMES && p < 2)

/* Within a directory, a holder passes one who cannot be served until it has left. */
#define waits_for_me(p) (count(wants[p] & ~kept[me]) < needed[p] && weight(p) == WHOLE)
#define has_better_right(p) \
	(has(queued, p) && p != me && home(p) == home(me) && !waits_for_me(p) && \
	 (nice[p] != nice[me] -> nice[me] : !has(queued, me) || has(ranked_before[me], p)))
#define is_deferred_to(p) (home(p) != home(me) && (nice[me] || has(arrived_before[me], p)))

#define is_at_rest(p) \
	(next[p] == IDLE || next[p] == INSIDE || next[p] == DONE || \
	 next[p] == SLEEP && !has(stale, p))
#define all_at_rest (is_at_rest(0) && is_at_rest(1) && is_at_rest(2))

inline change()
{
	stale = queued
}

inline ask(request, devices, how_many, is_nice)
{
	at(IDLE) && (choices(me) & request) && (!is_nice || (choices(me) & NICE));
	for (i : 0 .. N - 1) { arrived_before[me] = arrived_before[me] | (needed[i] > 0) << i }
	wants[me] = devices; needed[me] = how_many; nice[me] = is_nice;
	go(DECIDE)
}

inline decide()
{
	stale = stale & ~bit_of(me);
	open = wants[me]; clear = wants[me]; shown = 0;
	for (i : 0 .. N - 1) {
		open = open & ~(has_better_right(i) -> wants[i] : 0);
		clear = clear & ~(is_deferred_to(i) -> shows[i] : 0);
		shown = shown | (home(i) != home(me) -> shows[i] : 0)
	}
	clear = clear & open;
	if
	:: has(impatient, me) && shown ->
		clear = clear | (OWN_FIRST -> open : wants[me]) & (SAME_DEVICE -> shown : 7)
	:: else
	fi;
	room = clear & room_for(me);
	if
	:: count(room) >= needed[me] -> open = room; go(TAKE)
	:: count(room) < needed[me] && has(queued, me) -> go(SHOW)
	:: else -> open = 0; go(JOIN)
	fi
}

inline show_or_hide()
{
	open = (ALL_SHOW -> wants[me] : open);
	if
	:: NO_SHOWING || nice[me] && !NICE_SHOWS || count(open) < needed[me] && !TOO_FEW -> open = 0
	:: else
	fi;
	open = open | (STALE_SHOW -> shows[me] : 0);
	stale = stale | (open != shows[me] -> queued & ~bit_of(me) : 0);
	shows[me] = open; open = 0;
	go(SLEEP)
}

/* It ranks after these of its directory's waiters, and before the rest. */
#define neighbours (queued & (home(me) -> ELSEWHERE : ~ELSEWHERE))
#define is_a_front(set, p) (!has(set, p) || !(ranked_before[p] & ~set))

inline join(after)
{
	at(JOIN) && (REORDERING -> !(after & ~neighbours) : after == neighbours) &&
		is_a_front(after, 0) && is_a_front(after, 1) && is_a_front(after, 2);
	ranked_before[me] = after;
	for (i : 0 .. N - 1) {
		ranked_before[i] = ranked_before[i] | has(neighbours & ~after, i) << me
	}
	queued = queued | bit_of(me);
	go(DECIDE); change()
}

#define may_take(devices) \
	(count(devices) == needed[me] && (open & room_for(me) & devices) == devices)

inline take(devices)
{
	at(TAKE) && may_take(devices);
	for (i : 0 .. N - 1) {
		arrived_before[i] = arrived_before[i] & ~bit_of(me);
		ranked_before[i] = ranked_before[i] & ~bit_of(me)
	}
	held[me] = devices; left[me] = SPAN;
	queued = queued & ~bit_of(me); impatient = impatient & ~bit_of(me);
	wants[me] = 0; needed[me] = 0; nice[me] = false; open = 0; shows[me] = 0; age[me] = 0;
	arrived_before[me] = 0; ranked_before[me] = 0;
	go(INSIDE); change()
}

proctype process(byte me)
{
	byte open; /* the devices that it is first for in its directory, or may take */

end:	do
	:: d_step { ask(FIRST, 1, 1, false) }
	:: d_step { ask(SECOND, 2, 1, false) }
	:: d_step { ask(BOTH, 3, 2, false) }
	:: d_step { ask(EITHER, 3, 1, false) }
	:: d_step { ask(PAIR, 5, 2, false) }
	:: d_step { ask(PAIR, 6, 2, false) }
	:: d_step { ask(FIRST, 1, 1, true) }
	:: d_step { ask(BOTH, 3, 2, true) }

	:: d_step { at(DECIDE) || at(SLEEP) && has(stale, me); decide() }
	:: d_step { at(SHOW); show_or_hide() }

	:: d_step { join(0) }
	:: d_step { join(1) }
	:: d_step { join(2) }
	:: d_step { join(4) }

	:: d_step { take(1) }
	:: d_step { take(2) }
	:: d_step { take(3) }
	:: d_step { take(5) }
	:: d_step { take(6) }
	:: d_step { at(TAKE) && count(open & room_for(me)) < needed[me]; open = 0; go(DECIDE) }

	:: d_step {
		at(INSIDE);
		kept[me] = 0; held[me] = 0; left[me] = 0;
		next[me] = (AGAIN && me < 2 -> IDLE : DONE); change()
	}
	od
}

#define sees_room(p) \
	(has(queued & ~impatient, p) && is_holder(p) && !NO_PASSING && \
	 count(room_for(p) & (ONLY_UNUSED -> unused : 7)) >= needed[p])
#define seeing_room (sees_room(0) | sees_room(1) << 1 | sees_room(2) << 2)
#define is_settled (all_at_rest && !seeing_room)
#define busy (held[0] | held[1] | held[2] | held[N])
#define has_yet_to_ask(p) (kept[p] && next[p] == IDLE)
#define may_stay(p) (!held[p] || left[p] > 1)
#define all_may_stay (may_stay(0) && may_stay(1) && may_stay(2) && may_stay(N))

init
{
	atomic {
		kept[0] = (HOLDING || HALVES -> 1 : 0); kept[1] = (HALVES -> 2 : 0);
		held[N] = 3 & ~kept[0] & ~kept[1]; left[N] = SPAN;
		run process(0); run process(1); run process(2)
	}
end:	do
	:: d_step { held[N]; held[N] = 0; left[N] = 0; change() }
	:: d_step { all_at_rest && seeing_room; impatient = impatient | seeing_room; change() }
	:: d_step {
		is_settled && !busy && !has_yet_to_ask(0) && !has_yet_to_ask(1);
		deadlocked = queued;
		assert(!deadlocked)
	}
	:: d_step {
		BOUND && is_settled && busy && all_may_stay;
		for (i : 0 .. N) { left[i] = left[i] - (held[i] != 0) }
		for (i : 0 .. N - 1) {
			age[i] = age[i] + has(queued, i);
			starved = age[i] > BOUND;
			assert(!starved)
		}
		skip
	}
	od
}
