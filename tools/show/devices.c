// SPDX-License-Identifier: MIT
/* A line for each device and named lock, with its first holder. The rest follow, as room allows. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "private.h"
#include "show/cells.h"
#include "show/table.h"

#define SHORT_UUID (int)(sizeof("GPU-0a1b2c3d") - 1)
#define WIDE 100 /* from so many columns on, there is room for UUIDs */
#define STATE_WIDTH 10

struct line {
	enum style style;
	const char *state, *user, *text;
	char title[CELL_SIZE], memory[CELL_SIZE], load[16];
	char pid[16], share[CELL_SIZE], age[UNITS_SIZE], left[UNITS_SIZE], remarks[128];
	bool alarming; /* draw the remarks as an alert */
};

struct drawing {
	const struct status_table *table;
	int title_width;
	bool meters, limits; /* there are columns for memory and load, and for the time left */

	/* For one resource. Its heading is drawn along with the first line that follows. */
	const struct resource *resource;
	struct line heading;
	size_t count, total; /* lines so far, and in all */
	bool counting;
};

#define remark(line, ...) gpulock_text_append((line)->remarks, sizeof((line)->remarks), __VA_ARGS__)

static void draw_line(const struct drawing *drawing, const struct line *line)
{
	enum style rest = line->style == STYLE_FAINT ? STYLE_FAINT : STYLE_PLAIN;
	struct view *view = drawing->table->view;
	bool below;

	view_cell(view, line->style == STYLE_FAINT ? STYLE_FAINT : STYLE_TITLE,
		  drawing->title_width, line->title);
	view_cell(view, line->style, STATE_WIDTH, line->state);
	if (drawing->meters)
		view_put(view, rest, "%9s %4s  ", line->memory, line->load);
	if (line->user) {
		view_cell(view, rest, user_width(view), *line->user ? line->user : "-");
		view_put(view, rest, "%7s %5s %6s ", line->pid, line->share, line->age);
		view_put(view, rest, drawing->limits ? "%6s  " : " ", line->left);
	}
	/* A job's name may be cut short, but not an alarm. */
	below = line->alarming && view->column + (int)strlen(line->remarks) + 3 > view->width;
	view_put(view, line->alarming ? STYLE_ALERT : STYLE_FAINT, "%s",
		 below ? "" : line->remarks);
	view_put(view, line->user ? rest : STYLE_FAINT, "%s", line->text ? line->text : "");
	view_end_line(view);
	if (below) {
		view_put(view, STYLE_ALERT, "%*s%s", drawing->title_width + 1, "", line->remarks);
		view_end_line(view);
	}
}

static void draw_heading(struct drawing *drawing, struct line first)
{
	const struct status_table *table = drawing->table;
	const struct resource *resource = drawing->resource;
	struct line *line = &drawing->heading;

	if (drawing->total > 1 + table->most_details)
		remark(line, "[+%zu] ", drawing->total - 1 - table->most_details);
	remark(line, "%s", first.remarks);
	memcpy(first.remarks, line->remarks, sizeof(first.remarks));
	memcpy(first.title, line->title, CELL_SIZE);
	memcpy(first.memory, line->memory, CELL_SIZE);
	memcpy(first.load, line->load, sizeof(first.load));
	first.alarming |= line->alarming;
	first.state = line->state;
	first.style = line->style;
	draw_line(drawing, &first);
	if (table->draw_meter && resource->device && has_driver(&table->snapshot->inventory))
		table->draw_meter(table->view, (size_t)(resource - table->snapshot->resources),
				  &resource->meter);
}

static void add_line(struct drawing *drawing, struct line line)
{
	if (drawing->counting)
		drawing->total++;
	else if (!drawing->count++)
		draw_heading(drawing, line);
	else if (drawing->count - 1 <= drawing->table->most_details)
		draw_line(drawing, &line);
}

static void set_usage(struct line *line, int64_t memory, int64_t load)
{
	if (memory != UNKNOWN)
		gpulock_format_size(line->memory, (uint64_t)memory);
	if (load != UNKNOWN)
		snprintf(line->load, sizeof(line->load), "%d%%", (int)MIN(load, 100));
}

static void add_process(struct drawing *drawing, const struct use *use, enum style style,
			const char *role)
{
	struct line line = {
		.style = style, .state = role, .user = use->user, .text = use->command
	};
	char node[NODE_PATH_SIZE];

	snprintf(line.pid, sizeof(line.pid), "%d", use->pid);
	set_usage(&line, use->memory, use->load);
	if (use->device == NO_DEVICE) {
		gpulock_node_path(use->node, node);
		remark(&line, "[%s] ", strrchr(node, '/') + 1);
	}
	add_line(drawing, line);
}

/* A holder's line shows the memory and load of all of its job's processes. */
static void add_holder(struct drawing *drawing, const struct roster_entry *holder)
{
	const struct snapshot *snapshot = drawing->table->snapshot;
	const struct record *record = &holder->record;
	struct line line = { STYLE_HELD, holder->depth ? " nested" : " holder", holder->user,
			     job_name(record), .pid = "-" };
	int64_t memory = UNKNOWN, load = UNKNOWN, now = snapshot->time / SECOND;

	for (size_t i = 0; i < drawing->resource->occupant_count; i++) {
		if (drawing->resource->occupants[i].holder != holder)
			continue;
		memory = gpulock_amount_add(memory, drawing->resource->occupants[i].use->memory);
		load = gpulock_amount_add(load, drawing->resource->occupants[i].use->load);
	}
	set_usage(&line, memory, load);
	cell_share(line.share, holder->weight);
	if (holder->pid)
		snprintf(line.pid, sizeof(line.pid), "%d", holder->pid);
	else if (holder->foreign)
		remark(&line, "[foreign] ");
	else if (holder->elsewhere)
		remark(&line, "[elsewhere] ");
	if (record->yield)
		remark(&line, "[yields] ");
	if (record->since)
		gpulock_format_age(line.age, now - record->began.date / 1000);
	line.alarming = holder->stopped || holder->keeper_stopped;
	if (holder->stopped)
		remark(&line, "[stopped] ");
	if (holder->keeper_stopped)
		remark(&line, "[keeper %d stopped] ", holder->keeper);
	if (record->ends_ms / 1000 >= now)
		gpulock_format_age(line.left, record->ends_ms / 1000 - now);
	add_line(drawing, line);
}

static bool is_shown(const struct status_table *table, uid_t uid)
{
	return !table->mine || uid == gpulock_user_self();
}

/* CUDA opens every card, so those known only to have one open matter least. */
static void add_others(struct drawing *drawing, int active)
{
	const struct resource *resource = drawing->resource;

	for (size_t i = 0; i < resource->occupant_count; i++) {
		const struct occupant *occupant = &resource->occupants[i];
		const struct use *use = occupant->use;
		bool using = active == 1 && use->device != NO_DEVICE;

		if (occupant->holder || use->active != active ||
		    !is_shown(drawing->table, use->uid))
			continue;
		if (!using || occupant->outsider)
			add_process(drawing, use, using ? STYLE_ALERT : STYLE_PLAIN,
				    using ? " outsider" : " has open");
		else if (drawing->table->all)
			add_process(drawing, use, STYLE_FAINT, "  worker");
	}
}

static void add_workers(struct drawing *drawing, const struct roster_entry *holder)
{
	for (size_t i = 0; i < drawing->resource->occupant_count; i++) {
		const struct occupant *occupant = &drawing->resource->occupants[i];

		if (occupant->holder == holder && occupant->use->pid != holder->pid)
			add_process(drawing, occupant->use, STYLE_FAINT, "  worker");
	}
}

/* A device's first line, when that is not a holder: its model, or why it cannot be had. */
static void add_notice(struct drawing *drawing)
{
	const struct snapshot *snapshot = drawing->table->snapshot;
	const struct resource *resource = drawing->resource;
	const struct disabling *disabling = &resource->disabling;
	struct line line = { .text = resource->device ? resource->device->name : "" };
	char user[USER_SIZE], age[UNITS_SIZE], notice[MESSAGE_SIZE];

	if (resource->device && resource->device->health) {
		snprintf(notice, sizeof(notice), "%s%s",
			 gpulock_fault_of(resource->device->health)->cause,
			 disabling->since ? ", and is disabled" : "");
		line.text = notice;
	} else if (disabling->since) {
		gpulock_user_name(disabling->uid, user);
		snprintf(notice, sizeof(notice), "by %s, %s ago%s%s", user,
			 gpulock_format_age(age, snapshot->time / SECOND - disabling->since),
			 *disabling->reason ? ": " : "", disabling->reason);
		line.text = notice;
	} else if (resource->state == STATE_PROMISED) {
		snprintf(notice, sizeof(notice), "to %s, number %td in the queue",
			 entry_of(&snapshot->roster, resource->promised_to)->user,
			 resource->promised_to - snapshot->roster.queue.waiters + 1);
		line.text = notice;
	}
	add_line(drawing, line);
}

static bool has_outsider(const struct resource *resource)
{
	for (size_t i = 0; i < resource->occupant_count; i++)
		if (resource->occupants[i].outsider && resource->occupants[i].use->active == 1 &&
		    !is_desktop(resource->occupants[i].use))
			return true;
	return false;
}

static void add_lines(struct drawing *drawing)
{
	const struct resource *resource = drawing->resource;
	const struct status_table *table = drawing->table;

	if (!table->mine && resource->key &&
	    (resource->state >= STATE_DISABLED ||
	     (!resource->holder_count &&
	      (resource->state == STATE_PROMISED || !has_outsider(resource)))))
		add_notice(drawing);
	for (const struct roster_entry *holder = resource->holders;
	     holder < resource->holders + resource->holder_count; holder++) {
		if (!is_shown(table, holder->record.uid))
			continue;
		add_holder(drawing, holder);
		if (table->all)
			add_workers(drawing, holder);
	}
	add_others(drawing, 1);
	add_others(drawing, UNKNOWN);
	if (table->all)
		add_others(drawing, 0);
}

/* People pass ids and names to `run`, so only a UUID is shortened, or left out. */
static char *write_title(const struct status_table *table, const struct resource *resource,
			 char title[CELL_SIZE])
{
	const struct device *device = resource->device;
	bool uuid = device && has_driver(&table->snapshot->inventory);
	int shown = uuid ? SHORT_UUID : KEY_SIZE;
	int card = device ? renumbered_card(&table->snapshot->inventory, device) : -1;

	if (resource->key[0] == KEY_NAMED)
		snprintf(title, CELL_SIZE, "%s", resource->key);
	else if (!device || device->ordinal < 0)
		snprintf(title, CELL_SIZE, "- %.*s", shown, resource->key);
	else if (uuid && !table->all && table->view->width < WIDE)
		snprintf(title, CELL_SIZE, "%d", device->ordinal);
	else
		snprintf(title, CELL_SIZE, "%d %.*s", device->ordinal, shown, resource->key);
	if (card >= 0)
		gpulock_text_append(title, CELL_SIZE, " [card %d]", card);
	return title;
}

static struct line heading_of(const struct status_table *table, const struct resource *resource)
{
	static const enum style styles[] = {
		[STATE_FREE] = STYLE_FREE,	  [STATE_FILLER] = STYLE_FREE,
		[STATE_SHARED] = STYLE_HELD,	  [STATE_HELD] = STYLE_HELD,
		[STATE_PROMISED] = STYLE_WAITING, [STATE_DISABLED] = STYLE_ALERT,
		[STATE_UNHEALTHY] = STYLE_ALERT,  [STATE_OCCUPIED] = STYLE_ALERT,
		[STATE_UNKNOWN] = STYLE_ALERT,
	};
	struct line line = { styles[resource->state], gpulock_state_name(resource->state),
			     .user = NULL };
	char age[UNITS_SIZE];

	if (resource->idle > 0)
		remark(&line, "[idle %s] ", gpulock_format_age(age, resource->idle));
	write_title(table, resource, line.title);
	set_usage(&line, UNKNOWN, resource->meter.load);
	cell_memory(line.memory, &resource->meter);
	if (table->snapshot->sources[SOURCE_LOCKS].error || resource->state == STATE_OCCUPIED ||
	    (resource->state == STATE_FREE && has_outsider(resource))) {
		line.style = STYLE_ALERT;
		line.state = table->snapshot->sources[SOURCE_LOCKS].error ? "unknown" : "no lock";
	} else if (has_outsider(resource) &&
		   resource->holder_count + (resource->state > STATE_HELD) > table->most_details) {
		remark(&line, "[outsider] ");
		line.alarming = true;
	}
	return line;
}

static void draw_resource(struct drawing drawing, const struct resource *resource,
			  struct line heading)
{
	drawing.resource = resource;
	drawing.heading = heading;
	drawing.counting = true;
	add_lines(&drawing);
	drawing.counting = false;
	add_lines(&drawing);
}

void table_draw_devices(const struct status_table *table)
{
	static const struct line legend = { STYLE_FAINT, "STATE", "USER", "JOB",   "GPU",
					    "MEMORY",	 "LOAD",  "PID",  "SHARE", "AGE",
					    "LEFT",	 "",	  false };
	const struct snapshot *snapshot = table->snapshot;
	struct drawing drawing = { .table = table, .title_width = (int)strlen(legend.title) };
	char title[CELL_SIZE];

	for (size_t i = 0; i < snapshot->resource_count; i++) {
		const struct resource *resource = &snapshot->resources[i];

		drawing.title_width =
			MAX(drawing.title_width, (int)strlen(write_title(table, resource, title)));
		drawing.meters |=
			resource->meter.memory_total != UNKNOWN || resource->meter.load != UNKNOWN;
	}
	for (size_t i = 0; i < snapshot->roster.holder_count; i++)
		drawing.limits |= !!snapshot->roster.holders[i].record.ends_ms;
	drawing.title_width =
		MIN(drawing.title_width, table->all ? KEY_SIZE : table->view->width / 4) + 1;
	draw_line(&drawing, &legend);
	for (size_t i = 0; i < snapshot->resource_count; i++)
		draw_resource(drawing, &snapshot->resources[i],
			      heading_of(table, &snapshot->resources[i]));
	if (snapshot->unplaced.occupant_count)
		draw_resource(drawing, &snapshot->unplaced,
			      (struct line){ .state = "other", .title = "-" });
}
