/* SPDX-License-Identifier: MIT */
/* A process that changes the policy and takes cards out of service, and what others may expect. */
#ifndef TESTS_SOAK_ADMIN_H
#define TESTS_SOAK_ADMIN_H

#include "soak/plan.h"

/* How things stood just before a request was made. */
struct outset {
	int64_t time;
	unsigned int phases[DEVICES];
};

void admin_open(void);
/* One deed, and a pause. */
void admin_act(int member);

struct outset admin_outset(void);
/* The cards for which `disable` has returned, and `enable` has not. */
unsigned int admin_disabled(void);
/* Ends the process if `held` is too few or too many keys. `all` may leave out disabled cards. */
void admin_check_count(const struct outset *outset, const struct plan *plan, unsigned int held);
/* Ends the process if a card was disabled all through the request. */
void admin_check_grant(const struct outset *outset, const struct visit *visit);
/* Stays a while on a card that is draining, and ends the process if it has drained. */
void admin_check_stay(const struct visit *visit);

#endif
