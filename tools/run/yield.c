// SPDX-License-Identifier: MIT
/* --yield: the keeper looks for itself whether its job is in the way, as waiters cannot signal it.
 */
#include "run/run.h"

int64_t yield_advance(struct supervisor *supervisor)
{
	struct job *job = supervisor->job;

	if (!job->options->yields || job->ending)
		return NEVER;
	return NEVER;
}
