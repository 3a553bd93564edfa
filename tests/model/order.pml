/* SPDX-License-Identifier: MIT */
/*
 * Whose turn it is: lib/queue, lib/policy and lib/wait. Three processes ask for two devices, which
 * an outsider holds at first. Taking and dropping are one step each, as claim.pml allows. The tick
 * has a sleeper attempt again once anything has changed, unless that is futile.
 *
 *   A, B, C     what each asks for
 *   HOLDING     A holds the first device until its request is over
 *   AGAIN       A asks again as soon as it has released
 *   KILLS       how many may be killed, or give up
 *   STOPS       how often a ticket may go unrefreshed, perhaps for good
 *   DELETIONS   how often a ticket may be deleted
 *   TABLE       the table may be deleted once, while the outsider holds the devices
 *   TICKETS     and with it the tickets of those who sleep
 *   NO_QUEUE    pay no heed to earlier waiters
 *   NO_EXPIRY   wait behind a silent ticket
 *   NO_PASSING  never let a holder go out of turn
 *   NO_RETRY    after joining again, trust what was seen from the old place
 *   NO_REDRAW   keep a number that was drawn while earlier rows were missing
 *   NO_RELAY    do not flag the row of a number that has been drawn again
 */
#include "common.pml"

#define FIRST 1
#define SECOND 2
#define BOTH 3
#define EITHER 7
#define request(p) (p == 0 -> A : (p == 1 -> B : C))
#define wants(p) (request(p) & BOTH)

/* Process p sits in seat N + p at first, and may move to seat p. */
#define SEATS (2 * N)

mtype = { IDLE, FIND, READ_TICKET, TAKE, DRAW, WRITE, SLEEP, QUIT, INSIDE, STOPPED, DONE };
mtype next[N] = IDLE;

/* The kernel */

byte held[N + 1]; /* the devices that each process has, and the outsider */
byte place[N] = NONE; /* number * SEATS + seat */
bool row[N], ticket[N]; /* is there one? */
bool restored[N]; /* the row's flag */
byte arrived_before[N]; /* what the rows' times say: a bit for each process */
bool silent[N];

#define is_free(devices) !((held[0] | held[1] | held[2] | held[N]) & (devices))
#define is_rival(p, devices) (p != me && row[p] && (wants(p) & (devices)))
#define is_fresh(where) \
	(where != NONE && place[where % N] == where && ticket[where % N] && \
	 (NO_EXPIRY || !silent[where % N]))

/* The place that each process last found itself behind, for each device. */
byte behind[N * 2] = NONE;

#define behind_for(p, device) behind[p * 2 + device - 1]
#define deferrals(p) (is_fresh(behind_for(p, FIRST)) + is_fresh(behind_for(p, SECOND)))
#define is_futile(p) (!held[p] && deferrals(p) > (request(p) == EITHER))
#define has_news(p) (has(changed, p) && !is_futile(p))

/* Has p drawn its number while the row of q was missing? Here p is never too old to ask. */
#define has_jumped(p, q) \
	(row[q] && restored[q] && (wants(p) & wants(q)) && has(arrived_before[p], q) && \
	 place[q] > place[p])
#define must_redraw(p) \
	(!NO_REDRAW && row[p] && (has_jumped(p, 0) || has_jumped(p, 1) || has_jumped(p, 2)))

/* The checks, whose sets have a bit for each process */

byte waiting; /* those who have joined, and are not yet served */
byte earlier[N]; /* those who were waiting when each request began, and still are */
byte excused[N]; /* those who have been silent during its present attempt */
byte changed; /* those for whom something has changed since their attempt began */
bool passing; /* A has found that everyone is stuck, and so may go out of turn */
bool mending; /* the table was deleted, and not every waiter has done its part since */
bool repeated, table_deleted;
byte kills, stops, deletions;

hidden byte i, j, overtaken, misplaced, deadlocked;

#define is_finished(p) (next[p] == DONE || next[p] == STOPPED)
#define is_settled(p) (next[p] == SLEEP && row[p] && ticket[p] && !must_redraw(p))
#define is_calm(p) (is_settled(p) || next[p] == IDLE || next[p] == INSIDE || next[p] == DONE)
#define is_stuck(p) (is_finished(p) || is_settled(p) && !silent[p] && !has_news(p))

inline stop_waiting()
{
	waiting = waiting & ~bit_of(me);
	for (i : 0 .. N - 1) {
		earlier[i] = earlier[i] & ~bit_of(me);
		arrived_before[i] = arrived_before[i] & ~bit_of(me)
	}
	changed = EVERYONE
}

inline check_order(devices)
{
	overtaken = false;
	for (i : 0 .. N - 1) {
		overtaken = overtaken || has(earlier[me] & ~excused[me], i) && (wants(i) & devices)
	}
	overtaken = overtaken && !mending && !(me == 0 && passing);
	assert(!overtaken)
}

inline check_places()
{
	misplaced = false;
	for (i : 0 .. N - 1) {
		for (j : 0 .. N - 1) {
			misplaced = misplaced || has(earlier[i], j) && (wants(i) & wants(j)) &&
						 place[j] > place[i]
		}
	}
	assert(!misplaced)
}

/* The protocol */

inline forget_behind()
{
	behind_for(me, FIRST) = NONE; behind_for(me, SECOND) = NONE
}

inline attempt()
{
	forget_behind();
	changed = changed & ~bit_of(me);
	excused[me] = earlier[me] & (silent[0] | silent[1] << 1 | silent[2] << 2);
	open = wants(me); limit = (NO_QUEUE || me == 0 && passing -> 0 : place[me]); go(FIND)
}

#define is_asking(p) (p != me && next[p] != IDLE && next[p] != INSIDE && next[p] != DONE)

inline arrive()
{
	earlier[me] = waiting;
	arrived_before[me] = (TABLE -> is_asking(0) | is_asking(1) << 1 | is_asking(2) << 2 : 0);
	attempt()
}

/* One scan of the table, for the last row before the limit that wants an open device. */
inline find()
{
	j = NONE;
	for (i : 0 .. N - 1) {
		j = (is_rival(i, open) && place[i] < limit &&
		     (j == NONE || place[i] > place[j]) -> i : j)
	}
	if
	:: j == NONE -> limit = 0; go(TAKE)
	:: else -> limit = place[j]; go(READ_TICKET)
	fi
}

/* A row that has no ticket is cleared. */
inline read_ticket()
{
	j = limit % N;
	if
	:: is_fresh(limit) ->
		for (i : FIRST .. SECOND) {
			behind_for(me, i) = (open & wants(j) & i -> limit : behind_for(me, i))
		}
		open = open & ~wants(j)
	:: else -> row[j] = row[j] && ticket[j]
	fi;
	go(FIND)
}

#define would_do(devices) (request(me) == EITHER -> devices != BOTH : devices == wants(me))
#define may_take(devices) (would_do(devices) && (open & devices) == devices && is_free(devices))

inline take(devices)
{
	at(TAKE) && may_take(devices);
	check_order(devices);
	held[me] = held[me] | devices;
	stop_waiting(); forget_behind();
	open = 0; earlier[me] = 0; excused[me] = 0; arrived_before[me] = 0;
	next[me] = (place[me] == NONE -> INSIDE : QUIT)
}

/* One number for all its queues. */
inline draw()
{
	j = 0;
	for (i : 0 .. N - 1) {
		j = (is_rival(i, wants(me)) && place[i] / SEATS >= j -> place[i] / SEATS + 1 : j)
	}
	place[me] = j * SEATS + N + me; go(WRITE)
}

inline write()
{
	row[me] = true; ticket[me] = true; silent[me] = false;
	waiting = waiting | bit_of(me);
	if
	:: NO_RETRY && is_futile(me) -> go(SLEEP)
	:: else -> attempt()
	fi
}

inline quit()
{
	row[me] = false; restored[me] = false; ticket[me] = false; silent[me] = false;
	place[me] = NONE; changed = EVERYONE
}

inline rejoin(seat, is_tried)
{
	at(SLEEP) && !ticket[me] && is_tried;
	row[me] = false; restored[me] = TABLE; changed = EVERYONE;
	place[me] = place[me] / SEATS * SEATS + seat;
	go(WRITE)
}

inline leave()
{
	stop_waiting(); forget_behind(); quit();
	held[me] = 0; limit = 0; open = 0; earlier[me] = 0; excused[me] = 0; arrived_before[me] = 0
}

proctype process(byte me)
{
	byte open; /* the devices for which it has found nobody ahead */
	byte limit; /* the place before which it looks next */

end:	do
	:: d_step { at(IDLE); arrive() }

	/* Is it our turn? */
	:: d_step { at(FIND); find() }
	:: d_step { at(READ_TICKET); read_ticket() }

	/* Take all or nothing. */
	:: d_step { take(FIRST) }
	:: d_step { take(SECOND) }
	:: d_step { take(BOTH) }
	:: d_step {
		at(TAKE) && !may_take(FIRST) && !may_take(SECOND) && !may_take(BOTH);
		open = 0; excused[me] = 0;
		if
		:: place[me] != NONE -> go(SLEEP)
		:: else -> forget_behind(); go(DRAW)
		fi
	}

	/* Join. */
	:: d_step { at(DRAW); draw() }
	:: d_step { at(WRITE); write() }

	/* Wake, refresh the ticket, and put back what has been deleted. */
	:: d_step { at(SLEEP) && ticket[me] && !silent[me] && has_news(me); attempt() }
	:: d_step { at(SLEEP) && ticket[me] && silent[me]; silent[me] = false }
	:: d_step { rejoin(me, !TABLE) }
	:: d_step { rejoin(N + me, true) }
	:: d_step { at(SLEEP) && ticket[me] && !row[me]; row[me] = true; restored[me] = true }
	:: d_step {
		at(SLEEP) && ticket[me] && must_redraw(me);
		forget_behind(); quit(); restored[me] = !NO_RELAY; mending = true; go(DRAW)
	}

	:: d_step { at(QUIT); quit(); go(INSIDE) }
	:: d_step {
		at(INSIDE);
		leave();
		next[me] = (AGAIN && me == 0 && !repeated -> IDLE : DONE);
		repeated = repeated || me == 0
	}

	/* Mishaps */
	:: d_step { kills < KILLS && !at(IDLE) && !is_finished(me); kills++; leave(); go(DONE) }
	:: d_step {
		stops < STOPS && ticket[me] && !silent[me];
		stops++; silent[me] = true;
		for (i : 0 .. N - 1) { excused[i] = excused[i] | earlier[i] & bit_of(me) }
		changed = EVERYONE
	}
	:: d_step { at(SLEEP) && silent[me] && !held[me]; go(STOPPED) }
	:: d_step {
		deletions < DELETIONS && at(SLEEP) && ticket[me];
		deletions++; ticket[me] = false; stop_waiting()
	}
	od
}

init
{
	atomic {
		held[0] = (HOLDING -> FIRST : 0); held[N] = BOTH & ~held[0];
		run process(0); run process(1); run process(2)
	}
end:	do
	:: d_step {
		TABLE && !table_deleted && held[N];
		table_deleted = true; mending = true;
		for (i : 0 .. N - 1) {
			row[i] = false; ticket[i] = ticket[i] && !(TICKETS && next[i] == SLEEP)
		}
		skip
	}
	:: d_step {
		mending && is_calm(0) && is_calm(1) && is_calm(2);
		mending = false; check_places()
	}
	:: d_step { held[N] && !(TABLE && mending); held[N] = 0; changed = EVERYONE }
	:: d_step {
		!held[N] && is_stuck(0) && is_stuck(1) && is_stuck(2);
		if
		:: held[0] && !passing && !NO_PASSING -> passing = true; changed = EVERYONE
		:: else ->
			deadlocked = !is_finished(0) || !is_finished(1) || !is_finished(2);
			assert(!deadlocked)
		fi
	}
	od
}
