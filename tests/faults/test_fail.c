// SPDX-License-Identifier: MIT
#include "faults/sweep.h"

int main(void)
{
	return sweep(scenes, FAIL_ONCE) + sweep(scenes, FAIL_CALL) + sweep(scenes, FAIL_ALL);
}
