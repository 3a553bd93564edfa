/* SPDX-License-Identifier: MIT */
/*
 * Safety: lib/lock and `disable`. Three processes take and drop one key, again and again. The look
 * that precedes a claim is only advice, so here a claim may try any slot at any time.
 *
 *   A, B, C            each process's weight
 *   SLOTS              how many slots the lock file has
 *   CHILDREN           how many processes (B, then C) inherit the token of one of A's holds
 *   KILLS              how many may be killed
 *   DELETIONS          how often an outsider may delete the lock file
 *   FOREIGN            C is in another PID namespace
 *   ELSEWHERE          who uses a second directory, a bit for each; then all mark the driver too
 *   DISABLING          someone runs `disable --wait`
 *   STRICT             demand more than is promised; see is_covered
 *   NO_RECHECK         skip the third step
 *   NO_MARK            set no mark on the directory
 *   NO_DRIVER_MARK     set none on the driver's file
 *   NO_LINGERING       take a record whose kernel lock is free for stale
 *   NO_REAPING         never take a record for stale
 *   NO_SLOT_CHECK      enter a slot that a mark or a lingering record names
 *   NO_PIN             leave the ancestor's slot unpinned
 *   NO_GRANT_CHECK     assume that the ancestor is still there once it is pinned
 *   ANY_GRANT          accept a grant on the directory when the driver's file has none
 *   NO_TIDY_RECHECK    unlink whatever the name now leads to
 *   NO_TIDY_LINGERING  unlink a file in which a record lingers
 *   NO_DISABLED_CHECK  do not look for the disabled marker
 *   EARLY_CHECK        look for it before setting the mark
 *   RECORDS_FIRST      `disable --wait` reads the records before the marks
 */
#include "common.pml"

#define SHARED 0
#define HALF 1
#define WHOLE 2
#define EXCLUSIVE 3
#define fits(holders, sum) (holders <= 1 || sum <= WHOLE)

/* The files that take marks. One that every claimant reads is COMMON. */
#define DIRECTORY 1
#define DRIVER 2
#define COMMON (ELSEWHERE && !NO_DRIVER_MARK -> DRIVER : DIRECTORY)
#define home(p) has(ELSEWHERE, p)
#define shared_with(p) (home(p) == home(me) -> DIRECTORY | DRIVER : DRIVER)

#if ELSEWHERE
#define INODES (N + 1)
#else
#define INODES N
#endif
#define ALL_SLOTS ((1 << SLOTS) - 1)

mtype = {
	IDLE, LOCK, RECHECK, MARK, MARK_WITHIN, CHECK_GRANT, CHECK_DISABLED, SURVEY, READ, REAP,
	UNLOCK_REAPED, INSIDE, LEAVE, UNMARK, BLANK, LOCK_ALL, CHECK_ALL, UNLINK, CLOSE, KILLED,
	GONE
};
mtype next[N] = IDLE;

/* The kernel */

byte names[2] = NONE; /* the inode that KEY.lock leads to in each directory */
byte records[INODES * SLOTS] = NONE; /* who wrote each */
byte file[N] = NONE; /* the inode that each process has open */
byte locked[N]; /* the slots that it has locked there */
bool disabled; /* the marker */
/* Each of these is a set of files. */
byte outer_mark[N]; /* among the key's holders; a nested claim's is its pin */
byte inner_mark[N]; /* among those within A's holding */
byte granted; /* A's grant mark */

#define named names[home(me)]
#define record(s) records[file[me] * SLOTS + s]
#define refuses(p, slots) (p != me && file[p] == file[me] && (locked[p] & (slots)))
#define is_refused(slots) (refuses(0, slots) || refuses(1, slots) || refuses(2, slots))
#define is_unused(n) \
	(names[0] != n && names[1] != n && file[0] != n && file[1] != n && file[2] != n)

/* Paths, as marks and records spell them out */

byte slot[N];
bool nested[N];
byte token = NONE; /* the slot that A's token names */

#define weight(p) (p == 0 -> A : (p == 1 -> B : C))
#define is_child (me >= 1 && me <= CHILDREN)
/* The step by which p's path takes up room in our scope. */
#define is_in_scope(p) (nested[p] || !nested[me])
#define step_slot(p) (nested[p] && !nested[me] -> token : slot[p])
#define step_weight(p) (nested[p] && !nested[me] -> A : weight(p))
#define is_marked(p) \
	(p != me && ((nested[me] -> inner_mark[p] : outer_mark[p]) & on & shared_with(p)))
#define is_granted (granted & (ANY_GRANT -> shared_with(0) : COMMON))

#define can_see(p) (!FOREIGN || (p != 2 && me != 2))
#define lingers(p) (p != NONE && (NO_REAPING || !NO_LINGERING && can_see(p) && next[p] != GONE))

/* The checks */

bool using[N]; /* the GPU, which a killed process may close after everything else */
bool lent; /* A is in the hold that the token names */
byte alone = NONE; /* who has met nobody since its claim began, and so must succeed */
byte drained; /* how many of its two looks `disable --wait` has found empty */
byte kills, deletions;

hidden byte i, j, holders, sum, inner_holders, inner_sum, family;
hidden byte living_holders_overlap, killed_holder_overlaps, wedged, used_after_drain;

/* Where its record may not be read or understood, a killed holder counts only by its mark. */
#define is_covered(p) (STRICT || (outer_mark[p] & COMMON) || !deletions && !FOREIGN && !ELSEWHERE)
#define counts(p, with_killed) (using[p] && (next[p] != KILLED || with_killed && is_covered(p)))
#define is_quiet(p) (next[p] == IDLE || next[p] == GONE)

/* A and those nested within it count once outside, and those within must fit each other. */
inline find_overlap(with_killed, overlap)
{
	holders = 0; sum = 0; inner_holders = 0; inner_sum = 0; family = false;
	for (i : 0 .. N - 1) {
		if
		:: !counts(i, with_killed)
		:: counts(i, with_killed) && nested[i] ->
			family = true; inner_holders++; inner_sum = inner_sum + weight(i)
		:: counts(i, with_killed) && i == 0 && lent -> family = true
		:: else -> holders++; sum = sum + weight(i)
		fi
	}
	overlap = !fits(holders + family, sum + family * A) || !fits(inner_holders, inner_sum)
}

inline check_drained()
{
	used_after_drain = drained == 2 && (counts(0, true) || counts(1, true) || counts(2, true));
	assert(!used_after_drain)
}

inline enter()
{
	using[me] = true; alone = NONE;
	find_overlap(false, living_holders_overlap);
	assert(!living_holders_overlap);
	find_overlap(true, killed_holder_overlaps);
	assert(!killed_holder_overlaps);
	check_drained()
}

/* The protocol */

/* Frees an inode that has no name and no descriptor. Later ones move down: numbers are reused. */
inline free_inode()
{
	for (i : 0 .. INODES - 1) {
		if
		:: is_unused(i) -> break
		:: else
		fi
	}
	for (j : i * SLOTS .. INODES * SLOTS - 1) {
		records[j] = (j < (INODES - 1) * SLOTS -> records[j + SLOTS] : NONE)
	}
	for (j : 0 .. N - 1) { file[j] = file[j] - (file[j] != NONE && file[j] > i) }
	for (j : 0 .. 1) { names[j] = names[j] - (names[j] != NONE && names[j] > i) }
	skip
}

inline unlink()
{
	named = NONE; free_inode()
}

inline close()
{
	file[me] = NONE; locked[me] = 0; free_inode()
}

inline clear_marks(files)
{
	outer_mark[me] = outer_mark[me] & ~(files); inner_mark[me] = inner_mark[me] & ~(files);
	granted = (me == 0 -> granted & ~(files) : granted)
}

#define has_marks_on(files) ((outer_mark[me] | inner_mark[me]) & (files))
#define may_try(n) \
	(n < SLOTS && (!is_child || token != NONE) && \
	 (is_child && is_granted -> n > token : n == 0 || weight(me) != EXCLUSIVE))

/* A create that meets a file, and an open that then misses it, change nothing: so one step. */
inline create(n)
{
	at(IDLE) && may_try(n);
	alone = (is_quiet(0) && is_quiet(1) && is_quiet(2) && !disabled -> me : NONE);
	slot[me] = n; nested[me] = is_child && is_granted;
	for (i : 0 .. INODES - 1) { named = (named == NONE && is_unused(i) -> i : named) }
	file[me] = named;
	go(LOCK)
}

inline forget_load()
{
	for (i : 0 .. SLOTS - 1) { occupancy[i] = 0 }
	s = 0; on = DIRECTORY
}

inline withdraw()
{
	wedged = alone == me;
	assert(!wedged);
	forget_load();
	next[me] = (outer_mark[me] || inner_mark[me] -> UNMARK : LOCK_ALL)
}

#define is_kept_out (disabled && !nested[me] && !NO_DISABLED_CHECK)
#define go_on_if(condition, step) if :: condition -> go(step) :: else -> withdraw() fi

inline mark_next_or(step)
{
	next[me] = (on == COMMON -> step : MARK);
	on = (on == COMMON -> DIRECTORY : COMMON)
}

inline count(p)
{
	if
	:: is_in_scope(p) && occupancy[step_slot(p)] <= step_weight(p) ->
		occupancy[step_slot(p)] = step_weight(p) + 1
	:: else
	fi
}

/* One question to the kernel: it finds the next slot that is marked, or that there is none. */
inline survey()
{
	j = NONE;
	do
	:: s < SLOTS && j == NONE ->
		for (i : 0 .. N - 1) {
			if
			:: is_marked(i) && step_slot(i) == s -> count(i); j = i
			:: else
			fi
		}
		s++
	:: else -> break
	od;
	if
	:: s == SLOTS && on != COMMON -> s = 0; on = COMMON
	:: s == SLOTS && on == COMMON -> s = 0; on = DIRECTORY; go(READ)
	:: else
	fi
}

/* Is there room, and is the slot ours alone? Two holders in one slot would be counted as one. */
inline stamp_if_room()
{
	holders = 1; sum = weight(me);
	for (i : 0 .. SLOTS - 1) {
		holders = holders + (occupancy[i] > 0);
		sum = sum + (occupancy[i] -> occupancy[i] - 1 : 0)
	}
	if
	:: fits(holders, sum) && (NO_SLOT_CHECK || !occupancy[slot[me]]) ->
		forget_load(); record(slot[me]) = me; go(INSIDE); enter()
	:: else -> withdraw()
	fi
}

/* Reads up to the next record, and tries for its lock. */
inline read_record()
{
	do
	:: s < SLOTS && record(s) == NONE -> s++
	:: else -> break
	od;
	j = (s < SLOTS -> record(s) : NONE);
	if
	:: j == NONE -> stamp_if_room()
	:: j != NONE && s == slot[me] && lingers(j) -> withdraw()
	:: j != NONE && s == slot[me] && !lingers(j) -> s++
	:: j != NONE && s != slot[me] && is_refused(1 << s) -> count(j); s++
	:: else -> locked[me] = locked[me] | 1 << s; go(REAP)
	fi
}

inline reap()
{
	j = record(s);
	if
	:: lingers(j) -> count(j)
	:: else -> record(s) = NONE
	fi
}

inline check_all()
{
	j = NO_TIDY_RECHECK || named == file[me];
	for (i : 0 .. SLOTS - 1) { j = j && (NO_TIDY_LINGERING || !lingers(record(i))) }
	next[me] = (j -> UNLINK : CLOSE)
}

proctype process(byte me)
{
	byte occupancy[SLOTS]; /* a holder's weight plus one */
	byte s; /* the slot that the survey or the reaping has reached */
	byte on = DIRECTORY; /* the file that the marking or the survey has reached */

end:	do
	/* 1. Create. 2. Lock. 3. Re-check. */
	:: d_step { create(0) }
	:: d_step { create(1) }
	:: d_step { create(2) }
	:: d_step {
		at(LOCK);
		if
		:: is_refused(1 << slot[me]) -> withdraw()
		:: else -> locked[me] = 1 << slot[me]; go(RECHECK)
		fi
	}
	:: d_step {
		at(RECHECK);
		go_on_if((NO_RECHECK || named == file[me]) && !(EARLY_CHECK && is_kept_out), MARK)
	}

	/* Mark first, and look second. */
	:: d_step {
		at(MARK);
		outer_mark[me] = outer_mark[me] | ((nested[me] -> NO_PIN : NO_MARK) -> 0 : on);
		if
		:: nested[me] -> go(MARK_WITHIN)
		:: else -> mark_next_or((DISABLING -> CHECK_DISABLED : SURVEY))
		fi
	}
	:: d_step {
		at(MARK_WITHIN);
		inner_mark[me] = inner_mark[me] | on; mark_next_or(CHECK_GRANT)
	}
	:: d_step { at(CHECK_GRANT); go_on_if(NO_GRANT_CHECK || is_granted, SURVEY) }
	:: d_step { at(CHECK_DISABLED); go_on_if(EARLY_CHECK || !is_kept_out, SURVEY) }
	:: d_step { at(SURVEY); survey() }

	/* 4. Reap. 5. Stamp. */
	:: d_step { at(READ); read_record() }
	:: d_step { at(REAP); reap(); go(UNLOCK_REAPED) }
	:: d_step { at(UNLOCK_REAPED); locked[me] = 1 << slot[me]; s++; go(READ) }

	/* Hold, and perhaps grant. */
	:: d_step {
		at(INSIDE) && CHILDREN && me == 0 && token == NONE && slot[me] < SLOTS - 1;
		token = slot[me]; granted = DIRECTORY | COMMON; lent = true
	}

	/* Drop. */
	:: d_step {
		at(INSIDE);
		using[me] = false; lent = lent && me != 0;
		clear_marks(COMMON); next[me] = (COMMON == DRIVER -> LEAVE : BLANK)
	}
	:: d_step { at(LEAVE); clear_marks(DIRECTORY); go(BLANK) }
	:: d_step { at(BLANK); record(slot[me]) = NONE; go(LOCK_ALL) }
	:: d_step { at(UNMARK); clear_marks(DIRECTORY | DRIVER); go(LOCK_ALL) }

	/* Remove the file, unless it is in use or another user's. Closing it unlocks it. */
	:: d_step {
		at(LOCK_ALL) && !is_refused(ALL_SLOTS);
		locked[me] = ALL_SLOTS; go(CHECK_ALL)
	}
	:: d_step { at(CHECK_ALL); check_all() }
	:: d_step { at(UNLINK); unlink(); go(CLOSE) }
	:: d_step {
		at(LOCK_ALL) || at(UNLINK) || at(CLOSE);
		close(); slot[me] = 0; nested[me] = false; go(IDLE)
	}

	/* A killed process closes its descriptors one at a time, and is gone only after that. */
	:: d_step {
		kills < KILLS && !is_quiet(me) && !at(KILLED);
		kills++; alone = NONE; forget_load(); go(KILLED)
	}
	:: d_step { at(KILLED) && has_marks_on(DIRECTORY); clear_marks(DIRECTORY) }
	:: d_step { at(KILLED) && has_marks_on(DRIVER); clear_marks(DRIVER) }
	:: d_step { at(KILLED) && file[me] != NONE; close() }
	:: d_step {
		at(KILLED) && !outer_mark[me] && !inner_mark[me] && file[me] == NONE;
		using[me] = false; go(GONE)
	}
	od
}

#define is_recorded(s) (s < SLOTS && named != NONE && lingers(records[named * SLOTS + s]))
#define has_records (is_recorded(0) || is_recorded(1) || is_recorded(2))
#define has_marks (outer_mark[0] || outer_mark[1] || outer_mark[2])

init
{
	byte me; /* in A's directory and PID namespace */

	atomic { run process(0); run process(1); run process(2) }
end:	do
	:: d_step { deletions < DELETIONS && named != NONE; deletions++; alone = NONE; unlink() }

	/* `disable --wait` */
	:: d_step { DISABLING && !disabled; disabled = true; alone = NONE }
	:: d_step {
		disabled && drained < 2 && !(drained == RECORDS_FIRST -> has_marks : has_records);
		drained++; check_drained()
	}
	od
}
