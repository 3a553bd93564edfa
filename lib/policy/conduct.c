// SPDX-License-Identifier: MIT
#include "policy/conduct.h"

static bool is_among(const struct visit *visit, const struct visit *visits, size_t count)
{
	for (const struct visit *other = visits; other < visits + count; other++)
		if (other->pid == visit->pid && other->start == visit->start &&
		    other->device == visit->device)
			return true;
	return false;
}

static void forget_visits(struct conduct *conduct, const struct job_sample *sample)
{
	size_t kept = 0;

	for (size_t i = 0; i < conduct->visit_count; i++) {
		const struct visit *visit = &conduct->visits[i];

		if (!sample->cards[visit->device].listed ||
		    is_among(visit, sample->visits, sample->visit_count))
			conduct->visits[kept++] = *visit;
	}
	conduct->visit_count = kept;
}

/* A visit is judged once. One that came to a free card stays, whoever locks that card later. */
static enum response judge_visit(struct conduct *conduct, const struct visit *visit, bool certain)
{
	if (is_among(visit, conduct->visits, conduct->visit_count) ||
	    conduct->visit_count == MAX_VISITS)
		return RESPONSE_NONE;
	conduct->visits[conduct->visit_count++] = *visit;
	if (visit->locked)
		return RESPONSE_NONE;
	if (certain &&
	    (visit->taken <= visit->born || visit->taken <= conduct->listed[visit->device]))
		return RESPONSE_END;
	return RESPONSE_TELL;
}

static enum response judge_memory(const struct job_sample *sample, const struct card_sample *card)
{
	/* Each process has a context of its own. */
	int64_t allowance = CONTEXT_ALLOWANCE / 2 * (card->processes + 1);

	if (!card->budget || card->memory <= card->budget + allowance)
		return RESPONSE_NONE;
	if (sample->certain &&
	    (sample->cap || (card->promised && card->memory + card->promised > card->total)))
		return RESPONSE_END;
	return RESPONSE_TELL;
}

static void account(struct conduct *conduct, const struct card_sample *card, int64_t elapsed)
{
	if (card->own_load >= 0) {
		conduct->load_sum += card->own_load * elapsed;
		conduct->load_time += elapsed;
	}
	if (card->memory >= conduct->memory_peak) {
		conduct->memory_peak = card->memory;
		conduct->has_memory_peak = true;
	}
}

/* Notes whether the card is idle, and returns for how long it has been. */
static int64_t time_idle(int64_t *since, const struct card_sample *card, int64_t now)
{
	if (!card->held || card->load || card->own_load > 0)
		*since = 0;
	else if (!*since)
		*since = now;
	return *since ? now - *since : 0;
}

void gpulock_conduct_judge(struct conduct *conduct, const struct job_sample *sample,
			   struct ruling *ruling)
{
	bool all_idle = true;

	*ruling = (struct ruling){ 0 };
	forget_visits(conduct, sample);
	for (size_t i = 0; i < sample->visit_count; i++)
		ruling->visits[i] = judge_visit(conduct, &sample->visits[i], sample->certain);
	for (size_t i = 0; i < sample->card_count; i++) {
		const struct card_sample *card = &sample->cards[i];
		int64_t idle = time_idle(&conduct->idle_since[i], card, sample->time);
		enum response memory;

		if (card->listed && conduct->visit_count < MAX_VISITS)
			conduct->listed[i] = sample->time;
		if (!card->held)
			continue;
		all_idle &= idle >= sample->max_idle;
		account(conduct, card, sample->time - conduct->time);
		memory = judge_memory(sample, card);
		if (memory > ruling->memory) {
			ruling->memory = memory;
			ruling->device = i;
		}
	}
	if (ruling->memory == RESPONSE_TELL && conduct->told)
		ruling->memory = RESPONSE_NONE;
	conduct->told |= ruling->memory == RESPONSE_TELL;
	if (sample->max_idle && all_idle && sample->wanted && sample->certain)
		ruling->idleness = RESPONSE_END;
	conduct->time = sample->time;
}
