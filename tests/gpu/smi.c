// SPDX-License-Identifier: MIT
/* Asking nvidia-smi, for a second opinion. */
#include <string.h>

#include "gpu/check.h"

#define CELL_SIZE 128

/* Row N is about nvidia-smi's GPU N. */
struct column {
	size_t count;
	char cells[MAX_DEVICES][CELL_SIZE];
};

/* False if this nvidia-smi does not know the field. */
static bool query(const char *field, struct column *column)
{
	char option[64];
	const char *text;
	int status;

	snprintf(option, sizeof(option), "--query-gpu=%s", field);
	status = program_run(ARGV("nvidia-smi", option, "--format=csv,noheader,nounits"), &text);
	for (column->count = 0; !status && *text && column->count < MAX_DEVICES; column->count++) {
		size_t length = strcspn(text, "\n");

		snprintf(column->cells[column->count], CELL_SIZE, "%.*s", (int)length, text);
		text += length + !!text[length];
	}
	return !status;
}

const char *smi_cell(const char *field, size_t row)
{
	static struct column column;
	static const char *asked;

	if (asked != field && !query(field, &column))
		column.count = 0;
	asked = field;
	return row < column.count ? column.cells[row] : "[N/A]";
}

size_t smi_row(const struct device *device)
{
	static struct column uuids;
	const char *id = device->parent[0] ? device->parent : device->id;

	if (!uuids.count && !query("uuid", &uuids)) {
		if (program_run(ARGV("nvidia-smi"), NULL) == 127)
			skip("there is no nvidia-smi");
		fail("nvidia-smi fails");
	}
	for (size_t row = 0; row < uuids.count; row++)
		if (!strcmp(uuids.cells[row], id))
			return row;
	fail("nvidia-smi does not have %s", id);
}
