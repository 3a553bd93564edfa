// SPDX-License-Identifier: MIT
#include "show/table.h"

#include <stdio.h>
#include <string.h>

#include "base/units.h"

#define ROLE_WIDTH 9
#define USER_WIDTH 8
#define STATE_COLUMN 48
#define SHORT_UUID (sizeof("GPU-0a1b2c3d") - 1)

struct line {
	enum style style;
	const char *role, *user, *text;
	char pid[16], share[16], age[UNITS_SIZE], memory[UNITS_SIZE], load[16], remarks[96];
	bool stopped;
};

static const char *or_dash(const char *text)
{
	return *text ? text : "-";
}

static void draw_row(struct view *view, const struct line *row)
{
	enum style rest = row->style == STYLE_FAINT ? STYLE_FAINT : STYLE_PLAIN;

	view_put(view, STYLE_PLAIN, "  ");
	view_cell(view, row->style, ROLE_WIDTH, row->role);
	view_cell(view, rest, USER_WIDTH + MIN(MAX(view->width - 80, 0) / 4, 8),
		  or_dash(row->user));
	view_put(view, rest, " %7s %5s %6s %5s %4s  ", or_dash(row->pid), row->share, row->age,
		 row->memory, row->load);
	view_put(view, row->stopped ? STYLE_ALERT : STYLE_FAINT, "%s", row->remarks);
	view_put(view, rest, "%s", or_dash(row->text));
	view_end_line(view);
}

#define remark(row, ...) gpulock_text_append((row)->remarks, sizeof((row)->remarks), __VA_ARGS__)

static void set_usage(struct line *row, int64_t memory, int64_t load)
{
	if (memory != UNKNOWN)
		gpulock_format_size(row->memory, (uint64_t)memory);
	if (load != UNKNOWN)
		snprintf(row->load, sizeof(row->load), "%d%%", (int)MIN(load, 100));
}

static void set_share(struct line *row, uint32_t weight)
{
	const size_t size = sizeof(row->share);
	unsigned int parts = 1;

	while (parts <= 16 && weight * parts % WEIGHT_WHOLE)
		parts++;
	if (!weight || weight > WEIGHT_WHOLE)
		snprintf(row->share, size, weight ? "excl" : "share");
	else if (parts <= 16)
		snprintf(row->share, size, "%u/%u", weight * parts / WEIGHT_WHOLE, parts);
	else
		snprintf(row->share, size, "%u%%",
			 (weight * 100 + WEIGHT_WHOLE - 1) / WEIGHT_WHOLE);
}

static struct line row_of_entry(const struct snapshot *snapshot, const struct roster_entry *entry)
{
	const struct record *record = &snapshot->roster.records[entry->record];
	const struct party *party = &snapshot->parties[entry->record];
	struct line row = { .user = party->user,
			    .text = record->label[0] ? record->label : record->command };

	if (party->pid)
		snprintf(row.pid, sizeof(row.pid), "%d", party->pid);
	else if (party->foreign)
		remark(&row, "[foreign] ");
	set_share(&row, entry->weight);
	if (record->since)
		gpulock_format_age(row.age, snapshot->time / SECOND - record->since);
	row.stopped = entry->stopped || party->stopped;
	if (row.stopped)
		remark(&row, "[stopped] ");
	if (entry->keeper_stopped || party->keeper_stopped) {
		row.stopped = true;
		remark(&row, "[keeper %d stopped] ", party->keeper);
	}
	return row;
}

static void draw_omitted(const struct sheet *table, size_t count, const char *what)
{
	if (count <= table->most_rows)
		return;
	view_put(table->view, STYLE_FAINT, "  and %zu more %s", count - table->most_rows, what);
	view_end_line(table->view);
}

static void draw_process(struct view *view, const struct use *use, enum style style,
			 const char *role)
{
	struct line row = { .style = style, .role = role, .user = use->user, .text = use->command };
	char node[NODE_PATH_SIZE];

	snprintf(row.pid, sizeof(row.pid), "%d", use->pid);
	set_usage(&row, use->memory, use->load);
	if (use->device == NO_DEVICE) {
		gpulock_node_path(use->node, node);
		row.role = strrchr(node, '/') + 1;
		if (use->node.kind == NODE_RENDER)
			row.role += strlen("render");
	}
	draw_row(view, &row);
}

/* The holder's own row has the totals of its job. */
static void draw_holder(const struct sheet *table, const struct resource *resource,
			const struct roster_entry *holder)
{
	const struct party *party = &table->snapshot->parties[holder->record];
	struct line row = row_of_entry(table->snapshot, holder);
	int64_t memory = UNKNOWN, load = UNKNOWN;
	size_t workers = 0;

	for (size_t i = 0; i < resource->occupant_count; i++) {
		if (resource->occupants[i].holder != holder)
			continue;
		memory = gpulock_amount_add(memory, resource->occupants[i].use->memory);
		load = gpulock_amount_add(load, resource->occupants[i].use->load);
	}
	set_usage(&row, memory, load);
	row.style = STYLE_HELD;
	row.role = holder->depth ? "nested" : "holder";
	draw_row(table->view, &row);
	for (size_t i = 0; i < resource->occupant_count; i++) {
		const struct use *use = resource->occupants[i].use;

		if (resource->occupants[i].holder == holder && use->pid != party->pid &&
		    workers++ < table->most_rows)
			draw_process(table->view, use, STYLE_FAINT, " worker");
	}
	draw_omitted(table, workers, "workers");
}

static void draw_locks(const struct sheet *table, const struct resource *resource)
{
	char place[32];

	for (size_t i = 0; i < resource->holder_count; i++)
		draw_holder(table, resource, &resource->holders[i]);
	for (size_t i = 0; i < MIN(resource->waiter_count, table->most_rows); i++) {
		struct line row = row_of_entry(table->snapshot, &resource->waiters[i]);

		snprintf(place, sizeof(place), "queue %zu", i + 1);
		row.style = STYLE_WAITING;
		row.role = place;
		if (resource->waiters[i].needed > 1)
			remark(&row, "[needs %u] ", resource->waiters[i].needed);
		draw_row(table->view, &row);
	}
	draw_omitted(table, resource->waiter_count, "in the queue");
}

static size_t count_outsiders(const struct resource *resource, int active)
{
	size_t count = 0;

	for (size_t i = 0; i < resource->occupant_count; i++)
		count += !resource->occupants[i].holder &&
			 resource->occupants[i].use->active == active;
	return count;
}

/* CUDA opens every card, so those known only to have this one open get no row each. */
static void draw_outsiders(const struct sheet *table, const struct resource *resource)
{
	size_t shown = 0, idle = count_outsiders(resource, 0);

	for (size_t i = 0; i < resource->occupant_count; i++) {
		const struct use *use = resource->occupants[i].use;
		bool using = use->active == 1 && use->device != NO_DEVICE;

		if (!resource->occupants[i].holder && use->active && shown++ < table->most_rows)
			draw_process(table->view, use, using ? STYLE_ALERT : STYLE_PLAIN,
				     using ? "outsider" : "has open");
	}
	draw_omitted(table, shown, "without a lock");
	if (idle) {
		view_put(table->view, STYLE_FAINT, "  open but unused in %zu process%s", idle,
			 idle == 1 ? "" : "es");
		view_end_line(table->view);
	}
}

char *table_format_memory(char text[MEMORY_TEXT_SIZE], const struct meter *meter)
{
	char size[UNITS_SIZE];

	text[0] = '\0';
	if (meter->memory_total == UNKNOWN)
		return text;
	if (meter->memory_used != UNKNOWN)
		gpulock_text_append(text, MEMORY_TEXT_SIZE, "%s/",
				    gpulock_format_size(size, (uint64_t)meter->memory_used));
	gpulock_text_append(text, MEMORY_TEXT_SIZE, "%s",
			    gpulock_format_size(size, (uint64_t)meter->memory_total));
	return text;
}

static void draw_state(const struct sheet *table, const struct resource *resource)
{
	struct view *view = table->view;

	if (table->snapshot->sources[SOURCE_LOCKS].error)
		view_put(view, STYLE_ALERT, "unknown");
	else if (resource->holder_count)
		view_put(view, STYLE_HELD,
			 resource->holders->weight > WEIGHT_WHOLE ? "held" : "shared");
	else if (count_outsiders(resource, 1))
		view_put(view, STYLE_ALERT, "no lock");
	else
		view_put(view, STYLE_FREE, "free");
}

/* People pass ids and names to `run`, so only a UUID is shortened. */
static void draw_heading(const struct sheet *table, const struct resource *resource,
			 const char *kind)
{
	const struct device *device = resource->device;
	const char *id = gpulock_key_name(resource->key);
	bool uuid = device && table->snapshot->inventory.kind == DEVICE_NVIDIA;
	struct view *view = table->view;
	int room;

	view_put(view, STYLE_TITLE, "%s  %.*s  ", kind, uuid ? (int)SHORT_UUID : NAME_SIZE, id);
	room = MAX(STATE_COLUMN, MIN(view->width - 32, 64)) - view->column;
	if (room > 0)
		view_cell(view, STYLE_PLAIN, room, device ? device->name : "");
	view_put(view, STYLE_PLAIN, " ");
	draw_state(table, resource);
}

static void draw_device(const struct sheet *table, size_t index)
{
	const struct resource *resource = &table->snapshot->resources[index];
	const struct device *device = resource->device;
	char kind[32], memory[MEMORY_TEXT_SIZE];
	struct view *view = table->view;

	if (device && device->ordinal >= 0)
		snprintf(kind, sizeof(kind), "GPU %d", device->ordinal);
	else
		snprintf(kind, sizeof(kind), "GPU -");
	draw_heading(table, resource, kind);
	if (device && table->draw_meter && has_driver(&table->snapshot->inventory)) {
		view_end_line(view);
		table->draw_meter(view, index, &resource->meter);
	} else {
		if (*table_format_memory(memory, &resource->meter))
			view_put(view, STYLE_PLAIN, "  %s", memory);
		if (resource->meter.load != UNKNOWN)
			view_put(view, STYLE_PLAIN, "  %d%% load", resource->meter.load);
		view_end_line(view);
	}
	draw_locks(table, resource);
	draw_outsiders(table, resource);
}

static void draw_notes(struct view *view, const struct snapshot *snapshot)
{
	const struct inventory *inventory = &snapshot->inventory;

	for (enum source source = 0; source < SOURCE_COUNT; source++) {
		if (!snapshot->sources[source].error)
			continue;
		view_put(view, STYLE_ALERT, "%s: ", gpulock_source_name(source));
		view_wrap(view, STYLE_PLAIN, 2, snapshot->sources[source].message);
	}
	if (inventory->shut_out)
		view_wrap(view, STYLE_FAINT, 2, inventory->shut_out);
	if (inventory->kind == DEVICE_PLACEHOLDER && inventory->count)
		view_wrap(view, STYLE_FAINT, 0, "No GPU was found, so locks are on placeholders.");
	if (has_driver(inventory) && snapshot->partial)
		view_wrap(view, STYLE_FAINT, 0,
			  "Partial view: other users' or containers' processes may be missing.");
}

static void draw_legend(struct view *view, const struct snapshot *snapshot)
{
	static const struct line legend = {
		.style = STYLE_FAINT,
		.role = "",
		.user = "USER",
		.pid = "PID",
		.share = "SHARE",
		.age = "AGE",
		.memory = "MEM",
		.load = "LOAD",
		.text = "LABEL OR COMMAND",
	};

	if (snapshot->roster.count || snapshot->use_count)
		draw_row(view, &legend);
}

static void draw_name(const struct sheet *table, const struct resource *resource)
{
	draw_heading(table, resource, "Name ");
	view_end_line(table->view);
	draw_locks(table, resource);
}

static bool has_rows(const struct resource *resource)
{
	return resource->holder_count || resource->waiter_count || resource->occupant_count;
}

void table_draw(const struct sheet *table)
{
	const struct snapshot *snapshot = table->snapshot;

	draw_legend(table->view, snapshot);
	for (size_t i = 0; i < snapshot->resource_count; i++) {
		if (i && has_rows(&snapshot->resources[i - 1]))
			view_end_line(table->view);
		if (i < snapshot->device_count)
			draw_device(table, i);
		else
			draw_name(table, &snapshot->resources[i]);
	}
	if (snapshot->unplaced.occupant_count) {
		view_wrap(table->view, STYLE_TITLE, 0, "Other device nodes");
		draw_outsiders(table, &snapshot->unplaced);
	}
	draw_notes(table->view, snapshot);
}
