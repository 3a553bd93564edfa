/* SPDX-License-Identifier: MIT */
/*
 * Whose turn it is: lib/queue, lib/policy and lib/wait. Three processes ask for two devices, which an
 * outsider holds at first. Taking and dropping are one step each, as claim.pml allows. The tick has
 * a sleeper attempt again once anything has changed, unless that is futile.
 *
 *   A, B, C     what each asks for
 *   HOLDING     A holds the first device until its request is over
 *   AGAIN       A asks again as soon as it has released
 *   KILLS       how many may be killed, or give up
 *   STOPS       how often a ticket may go unrefreshed, perhaps for good
 *   DELETIONS   how often a ticket may be deleted
 *   NO_QUEUE    pay no heed to earlier waiters
 *   NO_EXPIRY   wait behind a silent ticket
 *   NO_PASSING  never let a holder go out of turn
 *   NO_RETRY    after joining again, trust what was seen from the old place
 */
#include "common.pml"

#define FIRST 1
#define SECOND 2
#define BOTH 3
#define EITHER 7
#define request(p) (p == 0 -> A : (p == 1 -> B : C))
#define wants(p) (request(p) & BOTH)
#define first_want (wants(me) & FIRST -> FIRST : SECOND)

/* Process p sits in seat N + p at first, and may move to seat p. */
#define SEATS (2 * N)

mtype = {
	IDLE, FIND, READ_TICKET, FIND_TWIN, LOOK, TAKE, DRAW, WRITE, MARK, SLEEP, QUIT, INSIDE,
	STOPPED, DONE
};
mtype next[N] = IDLE;

/* The kernel */

byte held[N + 1]; /* the devices that each process has, and the outsider */
byte place[N] = NONE; /* number * SEATS + seat */
byte marked[N]; /* the queues in which it has marked that place */
bool ticket[N]; /* is there one? */
bool silent[N];

#define is_free(devices) !((held[0] | held[1] | held[2] | held[N]) & (devices))
#define lies(p, from, to) (p != me && (marked[p] & device) && place[p] >= from && place[p] < to)
#define any_lies(from, to) (lies(0, from, to) || lies(1, from, to) || lies(2, from, to))
#define is_fresh(where) \
	(where != NONE && place[where % N] == where && ticket[where % N] && \
	 (NO_EXPIRY || !silent[where % N]))

/* The place that each process last found itself behind, for each device. */
byte behind[N * 2] = NONE;

#define behind_for(p, device) behind[p * 2 + device - 1]
#define deferrals(p) (is_fresh(behind_for(p, FIRST)) + is_fresh(behind_for(p, SECOND)))
#define is_futile(p) (!held[p] && deferrals(p) > (request(p) == EITHER))
#define has_news(p) (has(changed, p) && !is_futile(p))

/* The checks, whose sets have a bit for each process */

byte waiting; /* those who have joined, and are not yet served */
byte earlier[N]; /* those who were waiting when each request began, and still are */
byte excused[N]; /* those who have been silent during its present attempt */
byte changed; /* those for whom something has changed since their attempt began */
bool passing; /* A has found that everyone is stuck, and so may go out of turn */
bool repeated;
byte kills, stops, deletions;

hidden byte i, overtaken, deadlocked;

#define is_finished(p) (next[p] == DONE || next[p] == STOPPED)
#define is_stuck(p) (is_finished(p) || next[p] == SLEEP && ticket[p] && !silent[p] && !has_news(p))

inline stop_waiting()
{
	waiting = waiting & ~bit_of(me);
	for (i : 0 .. N - 1) { earlier[i] = earlier[i] & ~bit_of(me) }
	changed = EVERYONE
}

inline check_order(devices)
{
	overtaken = false;
	for (i : 0 .. N - 1) {
		overtaken = overtaken || has(earlier[me] & ~excused[me], i) && (wants(i) & devices)
	}
	overtaken = overtaken && !(me == 0 && passing);
	assert(!overtaken)
}

/* The protocol */

inline start_device()
{
	limit = (NO_QUEUE -> 0 : place[me]); ahead = 0; go(FIND)
}

inline forget_behind()
{
	behind_for(me, FIRST) = NONE; behind_for(me, SECOND) = NONE
}

inline attempt()
{
	forget_behind();
	changed = changed & ~bit_of(me);
	excused[me] = earlier[me] & (silent[0] | silent[1] << 1 | silent[2] << 2);
	device = first_want; free = 0;
	start_device()
}

#define is_last_device (device == SECOND || !(wants(me) & SECOND))

inline next_device()
{
	if
	:: is_last_device -> device = 0; limit = 0; ahead = 0; go(TAKE)
	:: else -> device = SECOND; start_device()
	fi
}

/* The kernel may report any mark in a range. */
inline find(p)
{
	(at(FIND) || at(FIND_TWIN)) && lies(p, ahead, limit);
	ahead = place[p]; go(READ_TICKET)
}

inline read_ticket()
{
	if
	:: !is_fresh(ahead) -> ahead++; go(FIND_TWIN)
	:: is_fresh(ahead) && me == 0 && passing -> go(LOOK)
	:: else -> behind_for(me, device) = ahead; next_device()
	fi
}

#define would_do(devices) (request(me) == EITHER -> devices != BOTH : devices == wants(me))
#define may_take(devices) (would_do(devices) && (free & devices) == devices && is_free(devices))

inline take(devices)
{
	at(TAKE) && may_take(devices);
	check_order(devices);
	held[me] = held[me] | devices;
	stop_waiting(); forget_behind();
	free = 0; earlier[me] = 0; excused[me] = 0;
	next[me] = (marked[me] -> QUIT : INSIDE)
}

inline draw()
{
	for (i : 0 .. N - 1) {
		limit = (lies(i, limit * SEATS, NONE) -> place[i] / SEATS + 1 : limit)
	}
	if
	:: is_last_device -> place[me] = limit * SEATS + N + me; limit = 0; go(WRITE)
	:: else -> device = SECOND
	fi
}

inline mark()
{
	marked[me] = marked[me] | device;
	if
	:: is_last_device ->
		waiting = waiting | bit_of(me);
		if
		:: NO_RETRY && is_futile(me) -> go(SLEEP)
		:: else -> attempt()
		fi
	:: else -> device = SECOND
	fi
}

inline rejoin(seat)
{
	at(SLEEP) && !ticket[me];
	marked[me] = 0; changed = EVERYONE;
	place[me] = place[me] / SEATS * SEATS + seat;
	go(WRITE)
}

inline leave()
{
	stop_waiting(); forget_behind();
	held[me] = 0; marked[me] = 0; place[me] = NONE; ticket[me] = false; silent[me] = false;
	earlier[me] = 0; excused[me] = 0;
	device = 0; limit = 0; ahead = 0; free = 0
}

proctype process(byte me)
{
	byte device; /* the one that a loop over them has reached */
	byte ahead, limit; /* the places between which the next question is asked */
	byte free; /* the devices that looked free, and ours to take */

end:	do
	:: d_step { at(IDLE); earlier[me] = waiting; attempt() }

	/* Look at all: is it our turn, and is the device free? */
	:: d_step { find(0) }
	:: d_step { find(1) }
	:: d_step { find(2) }
	:: d_step { at(FIND) && !any_lies(0, limit); limit = 0; go(LOOK) }
	:: d_step { at(READ_TICKET); read_ticket() }
	:: d_step {
		at(FIND_TWIN) && !any_lies(ahead, limit);
		limit = ahead - 1; ahead = 0; go(FIND)
	}
	:: d_step { at(LOOK); free = free | (is_free(device) -> device : 0); next_device() }

	/* Take all or nothing. */
	:: d_step { take(FIRST) }
	:: d_step { take(SECOND) }
	:: d_step { take(BOTH) }
	:: d_step {
		at(TAKE) && !may_take(FIRST) && !may_take(SECOND) && !may_take(BOTH);
		free = 0; excused[me] = 0; device = first_want;
		if
		:: marked[me] -> go(SLEEP)
		:: else -> forget_behind(); go(DRAW)
		fi
	}

	/* Join, with one number for every queue. */
	:: d_step { at(DRAW); draw() }
	:: d_step { at(WRITE); ticket[me] = true; silent[me] = false; device = first_want; go(MARK) }
	:: d_step { at(MARK); mark() }

	/* Wake, and refresh the ticket or join again with the same number. */
	:: d_step { at(SLEEP) && ticket[me] && !silent[me] && has_news(me); attempt() }
	:: d_step { at(SLEEP) && ticket[me] && silent[me]; silent[me] = false }
	:: d_step { rejoin(me) }
	:: d_step { rejoin(N + me) }

	:: d_step { at(QUIT); marked[me] = 0; ticket[me] = false; changed = EVERYONE; go(INSIDE) }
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
	:: d_step { held[N]; held[N] = 0; changed = EVERYONE }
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
