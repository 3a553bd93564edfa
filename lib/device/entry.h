/* SPDX-License-Identifier: MIT */
/* The entries of a list of devices or of a mask, and the devices that they name. */
#ifndef GPULOCK_DEVICE_ENTRY_H
#define GPULOCK_DEVICE_ENTRY_H

#include "device/device.h"

#define ENTRY_SIZE 128 /* longer than any valid entry */

/*
 * Copies the text before the next comma, trimmed. *list is NULL after the last, then false. The
 * last may have a comma after it.
 */
bool gpulock_entry_next(const char **list, char entry[ENTRY_SIZE]);
/* The same, where any of `separators` does for a comma. */
bool gpulock_entry_next_before(const char **list, const char *separators, char entry[ENTRY_SIZE]);

/* Is it NULL, or only white space? */
bool gpulock_entry_is_blank(const char *text);

/* A .env file passes on quotes that a shell would have removed. No device's name has any. */
bool gpulock_entry_has_quotes(const char *text);

/* The value of an entry that is only digits, INT_MAX at most; else -1. */
int gpulock_entry_number(const char *entry);

/* Does it start with "GPU-" or "MIG-", in any case? */
bool gpulock_entry_is_uuid(const char *entry);

/*
 * The position of the device with this id, where a UUID may be in any case or cut short. For a MIG
 * parent it is that of the first instance, and *whole_card is set. Returns -ENODEV, or -ENOTUNIQ
 * for a prefix of several, without a message.
 */
int gpulock_entry_find(const struct inventory *inventory, const char *entry, bool *whole_card);

/* Gives a UUID its one spelling, which is also fit to name a file. Other ids stay as they are. */
void gpulock_id_normalise(char *id);

/* Is this "GPU-" or "MIG-" and a whole 8-4-4-4-12 UUID, in the normal spelling? */
bool gpulock_id_is_nvidia(const char *id);

#endif
