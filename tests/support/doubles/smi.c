// SPDX-License-Identifier: MIT
/* nvidia-smi, as far as check-gpu asks it: see state.h. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "state.h"

static void print_field(const char *field, int index)
{
	static const char *const modes[] = { "Default", "Exclusive_Thread", "Prohibited",
					     "Exclusive_Process" };
	const struct gpu *gpu = &state.gpus[index];

	if (!strcmp(field, "uuid"))
		printf(DOUBLE_GPU_UUID, index);
	else if (!strcmp(field, "name"))
		printf("%s", gpu->name);
	else if (!strcmp(field, "pci.bus_id"))
		printf("00000000:%02X:00.0", gpu->bus);
	else if (!strcmp(field, "memory.total") && gpu->memory != UINT64_MAX)
		printf("%" PRIu64, gpu->memory >> 20);
	else if (!strcmp(field, "compute_mode"))
		printf("%s", modes[gpu->mode]);
	else
		printf("[N/A]");
}

static void query(const char *fields)
{
	for (int index = 0; index < state.gpu_count; index++) {
		char copy[256], *rest = copy;

		snprintf(copy, sizeof(copy), "%s", fields);
		while (rest) {
			print_field(strsep(&rest, ","), index);
			printf(rest ? ", " : "\n");
		}
	}
}

static void print_topology(void)
{
	printf("\t\033[4m");
	for (int a = 0; a < state.gpu_count; a++)
		printf("GPU%d\t", a);
	printf("CPU Affinity\033[0m\n");
	for (int a = 0; a < state.gpu_count; a++) {
		int group = state.gpus[a].nvlink;

		printf("GPU%d\t", a);
		for (int b = 0; b < state.gpu_count; b++)
			printf("%s\t", a == b					? " X "
				       : group && group == state.gpus[b].nvlink ? "NV18"
										: "SYS");
		printf("0-15\n");
	}
}

int main(int argc, char **argv)
{
	static const char option[] = "--query-gpu=";

	if (argc < 2 || double_enter("nvidia-smi"))
		return 1;
	if (!strncmp(argv[1], option, strlen(option)))
		query(argv[1] + strlen(option));
	else if (!strcmp(argv[1], "topo"))
		print_topology();
	else
		return 1;
	return 0;
}
