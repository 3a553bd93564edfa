/* SPDX-License-Identifier: MIT */
/*
 * Accounting for holders that end without releasing. Nothing tells when such a holder ended, so
 * whoever sees it alive moves its record's `until` on, and whoever clears the record away charges
 * it up to then. Nothing here can fail.
 */
#ifndef GPULOCK_STORE_UNRELEASED_H
#define GPULOCK_STORE_UNRELEASED_H

#include "lock/claim.h"

/* For the record of a holder that is there `now`. */
void gpulock_unreleased_witness(const struct file *lock, uint32_t slot, const struct record *record,
				struct moment now);
/* For a stale record that the caller has just blanked, which only one process can do. */
stale_record_fn gpulock_unreleased_charge;
/* Blanks and charges a slot's record, if it is stale. */
void gpulock_unreleased_settle(const struct file *lock, const char *key, uint32_t slot);

#endif
