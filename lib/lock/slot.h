/* SPDX-License-Identifier: MIT */
/*
 * What a lock file holds: a PID on the first line, then one record for each slot. A holder has a
 * write lock on the bytes of its record, and nobody changes a record without that lock.
 */
#ifndef GPULOCK_LOCK_SLOT_H
#define GPULOCK_LOCK_SLOT_H

#include "format/record.h"
#include "lock/bytes.h"
#include "lock/file.h"

/* Our own files are never this short, so one that is was written by a script. */
#define BARE_SIZE 32

struct byte_range gpulock_slot_bytes(uint32_t slot);

/* A holder that has no room for its record locks this slot too, which is beyond the real ones. */
#define IN_LIEU_OF(slot) (MAX_HOLDERS + (slot))

/* Returns 1 with the record, junk counting as an unknown holder's; 0 if there is none; an error. */
int gpulock_slot_read(const struct file *file, uint32_t slot, struct record *record);
/* The same for the first record at or after *slot, which it updates. */
int gpulock_slot_next(const struct file *file, uint32_t *slot, struct record *record);

/* Writes a holder's record, and its PID on the first line. */
int gpulock_slot_stamp(const struct file *file, uint32_t slot, const struct record *record);
int gpulock_slot_blank(const struct file *file, uint32_t slot);
/* This one line needs no lock: it says nothing about who holds, and a blank record stays blank. */
void gpulock_slot_set_until(const struct file *file, uint32_t slot, int64_t until);
/* Rewrites another line that has a fixed place in a record, if its holder had room for one. */
void gpulock_slot_amend(const struct file *file, uint32_t slot, off_t offset, const char *line,
			size_t size);
/* Blanks a record, and gives the first line to the latest holder that is left. */
int gpulock_slot_erase(const struct file *file, uint32_t slot);

/*
 * Does a record whose kernel lock is free still count? A killed process loses its locks before it
 * has closed the GPU, and one that calls exec, or whose keeper was killed, runs on without them.
 */
bool gpulock_slot_lingers(const struct record *record);

enum slot_verdict {
	SLOT_FREE,
	SLOT_REAPED, /* its record was stale, and is now blank */
	SLOT_LOCKED,
	SLOT_LINGERS,
};

/* Reads a record under its slot's lock, and blanks it if it is stale. A verdict, or an error. */
int gpulock_slot_reap(const struct file *file, uint32_t slot, struct record *record);
/* The same for a caller that has the lock, and has read the record since. */
int gpulock_slot_reap_locked(const struct file *file, uint32_t slot, const struct record *record);

#endif
