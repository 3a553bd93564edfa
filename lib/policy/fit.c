// SPDX-License-Identifier: MIT
#include "policy/fit.h"

#define GIB (UINT64_C(1) << 30)

/* A display card has at most this much, beside a card that has so many times more. */
#define DISPLAY_MEMORY (6 * GIB)
#define DISPLAY_RATIO 4

uint64_t gpulock_size_as_sold(uint64_t memory)
{
	/* On some cards ECC takes a sixteenth. */
	uint64_t with_ecc = (memory + memory / 15 + GIB - 1) / GIB;

	if (memory < GIB)
		return memory;
	return (with_ecc % 8 ? (memory + GIB - 1) / GIB : with_ecc) * GIB;
}

static bool is_for_display(const struct card *card, uint64_t largest)
{
	if (!largest || !card->memory || card->part)
		return false;
	return card->integrated || (card->memory <= DISPLAY_MEMORY &&
				    card->memory * DISPLAY_RATIO <= gpulock_size_as_sold(largest));
}

size_t gpulock_fit(struct card *cards, size_t count, uint64_t least, size_t wanted)
{
	size_t fitting = 0, others = 0;
	uint64_t largest = 0;

	for (struct card *card = cards; card < cards + count; card++) {
		if (card->memory && card->memory < least)
			card->fits &= gpulock_size_as_sold(card->memory) >= least;
		fitting += card->fits;
		if (!card->integrated && card->memory > largest)
			largest = card->memory;
	}
	for (struct card *card = cards; card < cards + count; card++)
		others += card->fits && !is_for_display(card, largest);
	if (!wanted || others < wanted)
		return fitting;
	for (struct card *card = cards; card < cards + count; card++)
		card->fits &= !is_for_display(card, largest);
	return others;
}
