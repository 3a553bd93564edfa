/* SPDX-License-Identifier: MIT */
/*
 * FROZEN. These numbers are version 1 of the lock directory, which gpulock(5) describes. Programs
 * of every release meet in one directory, so changing any of them can double-book a device. The
 * rest of this folder is just as frozen: it may learn new keys and names, but never alter one.
 */
#ifndef GPULOCK_FORMAT_V1_H
#define GPULOCK_FORMAT_V1_H

#include <stdint.h>

#include "base/clock.h"
#include "base/text.h"

#define FORMAT_VERSION 1

#define DEFAULT_DIRECTORY "/var/tmp/gpulock"
#define DIRECTORY_MODE 01777
#define PRIVATE_FILE_MODE 01644 /* for what counts only if its owner wrote it */
#define FILE_MODE 01666 /* the sticky bit keeps systemd-tmpfiles from ageing a file out */

/* A key is a device's id, or KEY_NAMED and a mutex's name. */
#define KEY_NAMED '@'
#define KEY_SIZE (NAME_SIZE + 1)

#define MAX_KEYS 128 /* in one request */
#define MAX_HOLDERS 1024 /* of one key, nested ones included */
#define MAX_WAITERS 8192 /* in one directory */
#define MAX_DEPTH 16 /* holders within holders, the outermost included */
#define MAX_NUMBER (UINT32_C(1) << 20) /* waiters draw numbers below this */
#define MAX_TOKEN_LENGTH 65536

/* Sharers' weights add up to at most the whole, which every number up to 16 divides. */
#define WEIGHT_WHOLE 720720U
#define WEIGHT_EXCLUSIVE (WEIGHT_WHOLE + 1)

/* A lock file is a line with a PID, then one record for each slot. */
#define HEADER_SIZE 16
#define RECORD_SIZE 1024
#define LABEL_SIZE 256
#define MAX_LIMIT_MS (INT64_C(1000) * 86400 * 1000) /* on a run, and on its time to end */

/* A waiter touches its ticket every tick. After three misses it is passed over. */
#define TICK SECOND
#define TICKET_LIFE (3 * TICK)

/* Lower places go first. The seat names a waiter's files, and breaks a tie between numbers. */
#define PLACE(number, seat) ((int64_t)(number)*MAX_WAITERS + (seat))
#define NUMBER_OF(place) ((uint32_t)((place) / MAX_WAITERS))
#define SEAT_OF(place) ((uint32_t)((place) % MAX_WAITERS))
#define LAST_PLACE PLACE(MAX_NUMBER, 0) /* behind every waiter */

/*
 * The 63 bits of a mark's offset:
 *
 *   holder   0 | scope:32 | slot:10 | 0:20        weight + 1 bytes long
 *   grant   10 | grant, key and path:61           one byte
 *   turn    11 | scope and period:16 | directory:13 | arrival:32, one byte on the driver's files
 */
#define SLOT_WIDTH (INT64_C(1) << 20)
#define HOLDERS_WIDTH (MAX_HOLDERS * SLOT_WIDTH)
#define GRANT_MARKS (INT64_C(2) << 61)
#define TURN_MARKS (INT64_C(3) << 61)
#define TURNS_WIDTH (INT64_C(1) << 45)
#define TURN_PERIOD (2 * TICK)

_Static_assert(WEIGHT_EXCLUSIVE + 1 < SLOT_WIDTH, "neighbouring marks must not touch");
_Static_assert(HOLDERS_WIDTH == INT64_C(1) << 30, "see above");

#endif
