// SPDX-License-Identifier: MIT
/* A hook that only sets the mask, to ask the driver itself what `run --lazy` relies on. */
#include <stdlib.h>

int InitializeInjection(void);

int InitializeInjection(void)
{
	return !setenv("CUDA_VISIBLE_DEVICES", "0", 1);
}
