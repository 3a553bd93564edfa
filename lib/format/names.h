/* SPDX-License-Identifier: MIT */
/* What the files in the lock directory are called. */
#ifndef GPULOCK_FORMAT_NAMES_H
#define GPULOCK_FORMAT_NAMES_H

#include "format/share.h"

#define FILE_NAME_SIZE (KEY_SIZE + sizeof(".4294967295.spare"))

#define HISTORY_PREFIX "history."
#define DISABLED_SUFFIX ".disabled"

enum file_kind {
	FILE_LOCK, /* KEY.lock */
	FILE_SLOT_BELL, /* KEY.SLOT.fifo */
	FILE_TICKET, /* +SEAT.ticket */
	FILE_SEAT_BELL, /* +SEAT.fifo */
	FILE_SPARE, /* KEY.UID.spare, which release 1.1 left behind and `reap` removes */
	FILE_DISABLED, /* KEY.disabled */
	FILE_TABLE, /* queue */
	FILE_POLICY, /* policy */
	FILE_HISTORY, /* history.UID */
	FILE_OLD_HISTORY, /* history.UID.old */
	FILE_FOUND_HISTORY, /* history.UID.foundN, where N is given as the key */
};

/* `key` and `number` are ignored where the kind has none. */
void gpulock_name_format(char name[FILE_NAME_SIZE], enum file_kind kind, const char *key,
			 uint32_t number);
/* False unless gpulock_name_format() could have made `name`, as one of the first five kinds. */
bool gpulock_name_parse(const char *name, enum file_kind *kind, char key[KEY_SIZE],
			uint32_t *number);

#endif
