/* SPDX-License-Identifier: MIT */
/* Values as the tables show them. Each function that is given `text` returns it. */
#ifndef GPULOCK_TOOLS_SHOW_CELLS_H
#define GPULOCK_TOOLS_SHOW_CELLS_H

#include "private.h"

#define CELL_SIZE 80

/* "excl", "share", "1/4" or "33%". */
char *cell_share(char text[CELL_SIZE], uint32_t weight);
/* "2 GPUs", "1/4 GPU" or "2 shared". */
char *cell_amount(char text[CELL_SIZE], unsigned int count, uint32_t weight);
/* "20G/80G", "80G" if only the total is known, or empty. */
char *cell_memory(char text[CELL_SIZE], const struct meter *meter);
/* "2026-12-26 09:30", in local time. */
char *cell_date(char text[CELL_SIZE], int64_t milliseconds);

/*
 * The machine's own number for the card that a device is or is part of, if this process calls the
 * device by another number, as it does under a mask. Otherwise -1.
 */
int renumbered_card(const struct inventory *inventory, const struct device *device);

/* Can the locale show block characters? */
bool cells_have_blocks(void);
/* One character for a level from 0 to 1. */
const char *cell_level(double level);

#endif
