/* SPDX-License-Identifier: MIT */
/*
 * Sleeping and waking. Three processes want one device exclusively. There is no tick, so a wake-up
 * that is lost leaves a sleeper asleep for good. Drawing a number and writing it down are one step;
 * order.pml takes them apart.
 *
 *   HOLDING            the first process starts as the holder, and then asks like the others
 *   NAMED              it is a name, whose bell is unlinked with its lock file
 *   KILLS              how many may be killed
 *   ASLEEP             but only while they sleep
 *   CANCELS            how many may give up
 *   ANY_SEAT           take a seat that has gained a row since the table was read
 *   NO_END_OF_FILE     sleep on a bell without reading it first
 *   NO_CONFIRM         sleep on a seat's bell without checking whose it is
 *   NO_WATCHED_CHECK   take a seat whose bell is still watched
 *   NO_OWN_BELL_CHECK  watch the bell of the slot that we are about to leave
 */
#include "common.pml"

#define SEATS N
#define SLOT SEATS /* the name of the holder's bell, after those of the seats */
#define FIFOS (SEATS + 1 + 2 * N)

mtype = {
	IDLE, FIND, READ_TICKET, OPEN_BELL, READ_BELL, CONFIRM, LOOK, LOCK, KEEP_SLOT_BELL, MARK,
	REAP, SIT, CHECK_WATCHED, KEEP_SEAT_BELL, JOIN, SLEEP, QUIT, VACATE, RING_SEAT,
	INSIDE, BLANK, UNMARK, UNLOCK, RING_SLOT, KILLED, LINGERING, DONE
};
mtype next[N] = IDLE;

/* The kernel */

byte bell[SEATS + 1] = NONE; /* the FIFO that each name leads to */
byte seat_bell[N] = NONE, slot_bell[N] = NONE; /* those that each process keeps */
byte watched[N] = NONE; /* the one that it watches */
bool armed[N]; /* which has had a writer since it was opened: without one there is no POLLHUP */
byte pidfd[N] = NONE;

byte sitter[SEATS] = NONE; /* who has locked each ticket */
byte ticket[SEATS] = NONE; /* the number in it */
byte row[SEATS] = NONE; /* and in the table */
byte seat[N] = NONE;
bool inherited[N]; /* its seat's files were there before, so they may be another user's */
byte locker = NONE, stamp = NONE; /* who has locked the slot, and whose record is in it */
bool marked[N];

#define number (seat[me] == NONE -> NONE : row[seat[me]])
#define keeps(p, fifo) (seat_bell[p] == fifo || slot_bell[p] == fifo)
#define is_kept(fifo) (keeps(0, fifo) || keeps(1, fifo) || keeps(2, fifo))
#define is_open(f) (is_kept(f) || watched[0] == f || watched[1] == f || watched[2] == f)
#define is_named(f) (bell[0] == f || bell[1] == f || bell[2] == f || bell[SLOT] == f)
#define is_woken(p) \
	(armed[p] && !is_kept(watched[p]) || pidfd[p] != NONE && next[pidfd[p]] == DONE)

/* The checks */

byte changed; /* a bit for each process: has anyone left anything since its attempt began? */
bool holding = HOLDING;
byte kills, cancels;

hidden byte i, last, wake_up_lost, woke_itself;

#define tell_others changed = changed | EVERYONE & ~bit_of(me)
#define is_stuck(p) (next[p] == DONE || next[p] == SLEEP && !is_woken(p))

/* The protocol */

inline keep(name, kept)
{
	for (i : 0 .. FIFOS - 1) {
		bell[name] = (bell[name] == NONE && !is_named(i) && !is_open(i) -> i : bell[name])
	}
	for (i : 0 .. N - 1) { armed[i] = armed[i] || watched[i] == bell[name] }
	kept = bell[name]
}

inline clear_watch()
{
	watched[me] = NONE; armed[me] = false; pidfd[me] = NONE
}

inline attempt()
{
	clear_watch();
	changed = changed & ~bit_of(me);
	ahead = number; name = 0; go(FIND)
}

/* With nothing to watch it looks again after a pause, which here takes no time. */
inline bide(blind)
{
	ahead = 0; name = 0;
	if
	:: number == NONE -> go(SIT)
	:: number != NONE && blind -> attempt()
	:: else -> go(SLEEP)
	fi
}

inline find_last()
{
	last = NONE;
	for (i : 0 .. SEATS - 1) {
		last = (row[i] < ahead && (last == NONE || row[i] > row[last]) -> i : last)
	}
	if
	:: last == NONE -> ahead = 0; name = 0; go(LOOK)
	:: else -> ahead = row[last]; name = last; go(READ_TICKET)
	fi
}

#define is_seated(s, n) (sitter[s] != NONE && ticket[s] == n)
#define is_held (marked[(me + 1) % N] || marked[(me + 2) % N])
#define is_lingering (stamp != NONE && next[stamp] != DONE)

inline reap()
{
	if
	:: is_lingering ->
		pidfd[me] = stamp; after = SLEEP; go(UNMARK);
		armed[me] = NO_OWN_BELL_CHECK; watched[me] = (armed[me] -> bell[SLOT] : NONE)
	:: !is_lingering && is_held -> after = FIND; go(UNMARK)
	:: else -> stamp = me; after = INSIDE; next[me] = (number == NONE -> INSIDE : QUIT)
	fi
}

/* Seats that have no files are all alike, so only the lowest of them is tried. */
#define is_bare(s) (sitter[s] == NONE && bell[s] == NONE && ticket[s] == NONE && row[s] == NONE)
#define has_twin(s) (is_bare(s) && (s > 0 && is_bare(0) || s > 1 && is_bare(1)))

inline sit(s)
{
	at(SIT) && sitter[s] == NONE && (row[s] == NONE || ANY_SEAT) && !has_twin(s);
	inherited[me] = !is_bare(s); sitter[s] = me; seat[me] = s; go(CHECK_WATCHED)
}

inline join()
{
	last = 0;
	for (i : 0 .. SEATS - 1) { last = (row[i] != NONE && row[i] >= last -> row[i] + 1 : last) }
	row[seat[me]] = last; ticket[seat[me]] = last;
	attempt()
}

inline vacate()
{
	sitter[seat[me]] = NONE; seat[me] = NONE; inherited[me] = false; go(RING_SEAT)
}

inline clear_seat(s)
{
	sitter[s] == NONE && !is_bare(s);
	bell[s] = NONE; ticket[s] = NONE; row[s] = NONE
}

inline clear_row(s)
{
	sitter[s] == NONE && row[s] != NONE;
	row[s] = NONE
}

inline close_files()
{
	for (i : 0 .. SEATS - 1) { sitter[i] = (sitter[i] == me -> NONE : sitter[i]) }
	locker = (locker == me -> NONE : locker);
	seat[me] = NONE; inherited[me] = false; seat_bell[me] = NONE; slot_bell[me] = NONE;
	clear_watch()
}

proctype process(byte me)
{
	byte ahead, name; /* the number and the bell of whoever is in the way */
	mtype after = IDLE; /* what follows leaving a seat or the slot */

end:	do
	:: d_step { at(IDLE); attempt() }

	/* Who is in the way? */
	:: d_step { at(FIND); find_last() }
	:: d_step { at(READ_TICKET); next[me] = (is_seated(name, ahead) -> OPEN_BELL : FIND) }
	:: d_step { at(LOOK); name = SLOT; next[me] = (is_held -> OPEN_BELL : LOCK) }

	/* Open first, and then check. */
	:: d_step {
		at(OPEN_BELL);
		if
		:: bell[name] == NONE -> bide(true)
		:: else -> watched[me] = bell[name]; armed[me] = is_kept(bell[name]); go(READ_BELL)
		fi
	}
	:: d_step {
		at(READ_BELL);
		if
		:: !is_kept(watched[me]) && !NO_END_OF_FILE -> clear_watch(); bide(true)
		:: else ->
			if
			:: name == SLOT || NO_CONFIRM -> bide(false)
			:: else -> go(CONFIRM)
			fi
		fi
	}
	:: d_step { at(CONFIRM); last = row[name] != ahead; bide(last) }

	/* Claim. */
	:: d_step {
		at(LOCK);
		if
		:: locker == NONE -> locker = me; go(KEEP_SLOT_BELL)
		:: else -> bide(true)
		fi
	}
	:: d_step { at(KEEP_SLOT_BELL); keep(SLOT, slot_bell[me]); go(MARK) }
	:: d_step { at(MARK); marked[me] = true; go(REAP) }
	:: d_step { at(REAP); reap() }

	/* Drop. */
	:: d_step { at(INSIDE); marked[me] = false; after = DONE; go(BLANK) }
	:: d_step { at(BLANK); stamp = NONE; go(UNLOCK) }
	:: d_step { at(UNMARK); marked[me] = false; go(UNLOCK) }
	:: d_step { at(UNLOCK); locker = NONE; go(RING_SLOT) }
	:: d_step { at(UNLOCK) && NAMED; bell[SLOT] = NONE; locker = NONE; go(RING_SLOT) }
	:: d_step {
		at(RING_SLOT);
		slot_bell[me] = NONE; tell_others;
		if
		:: after == SLEEP -> bide(false)
		:: after == FIND -> bide(true)
		:: after == DONE && me == 0 && holding -> holding = false; go(IDLE)
		:: else -> name = 0; go(DONE)
		fi;
		after = IDLE
	}

	/* Find a seat whose last keeper's ring has been heard, and wait. */
	:: d_step { sit(0) }
	:: d_step { sit(1) }
	:: d_step { sit(2) }
	:: d_step {
		at(CHECK_WATCHED);
		if
		:: bell[seat[me]] != NONE && is_open(bell[seat[me]]) && !NO_WATCHED_CHECK ->
			after = SIT; go(VACATE)
		:: else -> go(KEEP_SEAT_BELL)
		fi
	}
	:: d_step {
		at(KEEP_SEAT_BELL);
		keep(seat[me], seat_bell[me]); ticket[seat[me]] = NONE; go(JOIN)
	}
	:: d_step { at(JOIN); join() }
	:: d_step {
		at(SLEEP) && is_woken(me);
		woke_itself = !has(changed, me);
		assert(!woke_itself);
		attempt()
	}
	:: d_step {
		at(SLEEP) && cancels < CANCELS;
		cancels++; clear_watch(); after = DONE; go(QUIT)
	}

	/* Leave the seat, and remove its files unless they are another user's. */
	:: d_step { at(QUIT); row[seat[me]] = NONE; go(VACATE) }
	:: d_step { at(VACATE); bell[seat[me]] = NONE; ticket[seat[me]] = NONE; vacate() }
	:: d_step { at(VACATE) && inherited[me]; vacate() }
	:: d_step { at(RING_SEAT); seat_bell[me] = NONE; tell_others; go(after); after = IDLE }

	/* A killed process closes its files, then loses its marks, and only then is gone. */
	:: d_step {
		kills < KILLS && (at(SLEEP) || !ASLEEP) &&
			!at(IDLE) && !at(KILLED) && !at(LINGERING) && !at(DONE);
		kills++; ahead = 0; name = 0; after = IDLE;
		close_files(); tell_others; go(KILLED)
	}
	:: d_step { at(KILLED); marked[me] = false; tell_others; go(LINGERING) }
	:: d_step { at(LINGERING); tell_others; go(DONE) }
	od
}

init
{
	atomic {
		if
		:: HOLDING ->
			locker = 0; stamp = 0; marked[0] = true; bell[SLOT] = 0; slot_bell[0] = 0;
			next[0] = INSIDE
		:: else
		fi;
		run process(0); run process(1); run process(2)
	}
end:	do
	/* Whoever finds a waiter dead clears its row, and removes its files if it may. */
	:: d_step { clear_row(0) }
	:: d_step { clear_row(1) }
	:: d_step { clear_row(2) }
	:: d_step { clear_seat(0) }
	:: d_step { clear_seat(1) }
	:: d_step { clear_seat(2) }
	:: d_step {
		is_stuck(0) && is_stuck(1) && is_stuck(2);
		wake_up_lost = next[0] != DONE || next[1] != DONE || next[2] != DONE;
		assert(!wake_up_lost)
	}
	od
}
