// SPDX-License-Identifier: MIT
#include "faults/sweep.h"

int main(void)
{
	return sweep(scenes, KILL) + sweep(scenes, KILL_FOR_ANOTHER);
}
