// SPDX-License-Identifier: MIT
#include "show/cells.h"

#include <langinfo.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

char *cell_share(char text[CELL_SIZE], uint32_t weight)
{
	unsigned int parts = 1;

	while (parts <= 16 && weight * parts % WEIGHT_WHOLE)
		parts++;
	if (!weight || weight > WEIGHT_WHOLE)
		snprintf(text, CELL_SIZE, weight ? "excl" : "share");
	else if (parts <= 16)
		snprintf(text, CELL_SIZE, "%u/%u", weight * parts / WEIGHT_WHOLE, parts);
	else
		snprintf(text, CELL_SIZE, "%u%%", (weight * 100 + WEIGHT_WHOLE - 1) / WEIGHT_WHOLE);
	return text;
}

char *cell_amount(char text[CELL_SIZE], unsigned int count, uint32_t weight)
{
	char share[CELL_SIZE];

	if (weight > WEIGHT_WHOLE)
		snprintf(text, CELL_SIZE, "%u GPU%s", count, count == 1 ? "" : "s");
	else if (!weight)
		snprintf(text, CELL_SIZE, "%u shared", count);
	else if (count == 1)
		snprintf(text, CELL_SIZE, "%.8s GPU", cell_share(share, weight));
	else
		snprintf(text, CELL_SIZE, "%.8s of %u", cell_share(share, weight), count);
	return text;
}

char *cell_memory(char text[CELL_SIZE], const struct meter *meter)
{
	char size[UNITS_SIZE];

	text[0] = '\0';
	if (meter->memory_total == UNKNOWN)
		return text;
	if (meter->memory_used != UNKNOWN)
		gpulock_text_append(text, CELL_SIZE, "%s/",
				    gpulock_format_size(size, (uint64_t)meter->memory_used));
	gpulock_text_append(text, CELL_SIZE, "%s",
			    gpulock_format_size(size, (uint64_t)meter->memory_total));
	return text;
}

char *cell_date(char text[CELL_SIZE], int64_t milliseconds)
{
	time_t seconds = (time_t)(milliseconds / 1000);
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	text[strftime(text, CELL_SIZE, "%Y-%m-%d %H:%M", &local)] = '\0';
	return text;
}

int renumbered_card(const struct inventory *inventory, const struct device *device)
{
	int card = 0;

	if (inventory->kind == DEVICE_PLACEHOLDER || device->ordinal < 0)
		return -1;
	/* A card's MIG instances are listed together. */
	for (const struct device *each = inventory->devices; each < device; each++)
		card += !each->parent[0] || strcmp(each->parent, each[1].parent);
	return card == device->ordinal ? -1 : card;
}

bool cells_have_blocks(void)
{
	return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

const char *cell_level(double level)
{
	static const char *const glyphs[2][8] = { { "_", ".", ":", "-", "=", "+", "*", "#" },
						  { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } };

	return glyphs[cells_have_blocks()][(int)(MIN(MAX(level, 0), 1) * 7 + 0.5)];
}
