/* SPDX-License-Identifier: MIT */
/* Windows threads cannot be cancelled. */
#define DEFER_CANCELLATION (void)0
