// SPDX-License-Identifier: MIT
/* A test that knows nothing about locks. */
#include "../workload.h"

int main(void)
{
	return fill_device(0) != CUDA_SUCCESS;
}
