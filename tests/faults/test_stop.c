// SPDX-License-Identifier: MIT
#include "faults/sweep.h"

int main(void)
{
	return sweep(scenes, STOP) + sweep(scenes, STOP_AND_DELETE) + sweep(scenes, STOP_AND_PASS);
}
