// SPDX-License-Identifier: MIT
/* The wrapper hands each signal to the keeper as the value of a queued real-time signal. */
#include "run/run.h"

/* A signal's number fits in 7 bits, and a PID in 22. */
void relay_send(pid_t keeper, struct relay relay)
{
	sigqueue(keeper, SIGNAL_RELAY,
		 (union sigval){ .sival_int =
					 relay.sender << 8 | relay.forward << 7 | relay.number });
}

bool relay_receive(const struct job *job, const siginfo_t *info, struct relay *relay)
{
	int value = info->si_value.sival_int;

	*relay = (struct relay){ value & 0x7f, value >> 8, value & 0x80 };
	return info->si_signo == SIGNAL_RELAY && info->si_code == SI_QUEUE &&
	       info->si_pid == job->wrapper;
}
