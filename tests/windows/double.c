// SPDX-License-Identifier: MIT
/*
 * A double of both nvcuda.dll and nvml.dll.
 *
 *   DOUBLE_MODELS  a letter for each card, in PCI order. Unless CUDA_DEVICE_ORDER is set, CUDA puts
 *                  later letters first. Card N's UUID is GPU-aaaa000N-0000-0000-0000-000000000000
 *   DOUBLE_CUDA    what cuInit() returns, or "hang"
 *   DOUBLE_NVML    the same for nvmlInit_v2()
 *   DOUBLE_LOG     if set, both print their names
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define API(...)                               \
	__declspec(dllexport) int __VA_ARGS__; \
	int __VA_ARGS__
#define MAX_CARDS 9

static char models[MAX_CARDS + 1];
static int visible[MAX_CARDS], visible_count;

static int start(const char *function, const char *variable)
{
	char outcome[16] = "0";

	if (GetEnvironmentVariableA("DOUBLE_LOG", NULL, 0))
		printf("%s\n", function), fflush(stdout);
	GetEnvironmentVariableA("DOUBLE_MODELS", models, sizeof(models));
	GetEnvironmentVariableA(variable, outcome, sizeof(outcome));
	if (!strcmp(outcome, "hang"))
		Sleep(INFINITE);
	return (int)strtol(outcome, NULL, 10);
}

API(cuInit(unsigned int flags))
{
	int code = start(__func__, "DOUBLE_CUDA"), order[MAX_CARDS], count = 0;
	BOOL by_bus = GetEnvironmentVariableA("CUDA_DEVICE_ORDER", NULL, 0) > 0;
	char mask[512] = "0,1,2,3,4,5,6,7,8";

	if (code || visible_count)
		return code;
	for (char model = 'z'; model >= 'a'; model--)
		for (int card = 0; models[card]; card++)
			if (by_bus ? model == 'a' : model == models[card])
				order[count++] = card;
	GetEnvironmentVariableA("CUDA_VISIBLE_DEVICES", mask, sizeof(mask));
	for (char *entry = strtok(mask, ","); entry; entry = strtok(NULL, ",")) {
		BOOL by_uuid = entry[0] == 'G';
		int number = entry[by_uuid ? strlen("GPU-aaaa000") : 0] - '0';

		if (number < 0 || number >= count)
			break;
		visible[visible_count++] = by_uuid ? number : order[number];
	}
	return visible_count ? 0 : 100;
}

API(cuDeviceGetCount(int *count))
{
	*count = visible_count;
	return visible_count ? 0 : 3;
}

API(cuDeviceGet(int *device, int ordinal))
{
	*device = visible[ordinal];
	return 0;
}

API(cuDeviceGetUuid(unsigned char uuid[16], int device))
{
	memcpy(uuid, (unsigned char[16]){ 0xaa, 0xaa, 0, device }, 16);
	return 0;
}

API(nvmlInit_v2(void))
{
	return start(__func__, "DOUBLE_NVML");
}

API(nvmlDeviceGetCount_v2(unsigned int *count))
{
	*count = strlen(models);
	return 0;
}

API(nvmlDeviceGetHandleByIndex_v2(unsigned int index, char **card))
{
	*card = &models[index];
	return 0;
}

API(nvmlDeviceGetUUID(const char *card, char *uuid, unsigned int size))
{
	snprintf(uuid, size, "GPU-aaaa000%d-0000-0000-0000-000000000000", (int)(card - models));
	return 0;
}

API(nvmlDeviceGetName(const char *card, char *name, unsigned int size))
{
	snprintf(name, size, "Model %c", *card);
	return 0;
}

/* The bus follows a 16-byte name and the domain. */
API(nvmlDeviceGetPciInfo_v3(const char *card, unsigned int pci[17]))
{
	memset(pci, 0, 17 * sizeof(*pci));
	pci[5] = 1 + (card - models);
	return 0;
}
