/* SPDX-License-Identifier: MIT */
/* Keeps the lock directory's headers out. windows/lib/hold.h has this type. */
struct hold;
