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
	bool alarming; /* its remarks are */
};

struct pen {
	const struct sheet *sheet;
	int title_width;
	bool meters, limits; /* there are columns for memory and load, and for the time left */

	/* For one resource. Its heading is drawn along with the first line that follows. */
	const struct resource *resource;
	struct line heading;
	size_t count, total; /* lines so far, and in all */
	bool counting;
};

#define remark(line, ...) gpulock_text_append((line)->remarks, sizeof((line)->remarks), __VA_ARGS__)

static void draw_line(const struct pen *pen, const struct line *line)
{
	enum style rest = line->style == STYLE_FAINT ? STYLE_FAINT : STYLE_PLAIN;
	struct view *view = pen->sheet->view;
	bool below;

	view_cell(view, line->style == STYLE_FAINT ? STYLE_FAINT : STYLE_TITLE, pen->title_width,
		  line->title);
	view_cell(view, line->style, STATE_WIDTH, line->state);
	if (pen->meters)
		view_put(view, rest, "%9s %4s  ", line->memory, line->load);
	if (line->user) {
		view_cell(view, rest, user_width(view), *line->user ? line->user : "-");
		view_put(view, rest, "%7s %5s %6s ", line->pid, line->share, line->age);
		view_put(view, rest, pen->limits ? "%6s  " : " ", line->left);
	}
	/* A job's name may be cut short, but not an alarm. */
	below = line->alarming && view->column + (int)strlen(line->remarks) + 3 > view->width;
	view_put(view, line->alarming ? STYLE_ALERT : STYLE_FAINT, "%s",
		 below ? "" : line->remarks);
	view_put(view, line->user ? rest : STYLE_FAINT, "%s", line->text ? line->text : "");
	view_end_line(view);
	if (below) {
		view_put(view, STYLE_ALERT, "%*s%s", pen->title_width + 1, "", line->remarks);
		view_end_line(view);
	}
}

static void draw_heading(struct pen *pen, struct line first)
{
	const struct sheet *sheet = pen->sheet;
	const struct resource *resource = pen->resource;
	struct line *line = &pen->heading;

	if (pen->total > 1 + sheet->most_details)
		remark(line, "[+%zu] ", pen->total - 1 - sheet->most_details);
	remark(line, "%s", first.remarks);
	memcpy(first.remarks, line->remarks, sizeof(first.remarks));
	memcpy(first.title, line->title, CELL_SIZE);
	memcpy(first.memory, line->memory, CELL_SIZE);
	memcpy(first.load, line->load, sizeof(first.load));
	first.alarming |= line->alarming;
	first.state = line->state;
	first.style = line->style;
	draw_line(pen, &first);
	if (sheet->draw_meter && resource->device && has_driver(&sheet->snapshot->inventory))
		sheet->draw_meter(sheet->view, (size_t)(resource - sheet->snapshot->resources),
				  &resource->meter);
}

static void add_line(struct pen *pen, struct line line)
{
	if (pen->counting)
		pen->total++;
	else if (!pen->count++)
		draw_heading(pen, line);
	else if (pen->count - 1 <= pen->sheet->most_details)
		draw_line(pen, &line);
}

static void set_usage(struct line *line, int64_t memory, int64_t load)
{
	if (memory != UNKNOWN)
		gpulock_format_size(line->memory, (uint64_t)memory);
	if (load != UNKNOWN)
		snprintf(line->load, sizeof(line->load), "%d%%", (int)MIN(load, 100));
}

static void add_process(struct pen *pen, const struct use *use, enum style style, const char *role)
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
	add_line(pen, line);
}

/* Its own line has the totals of its job. */
static void add_holder(struct pen *pen, const struct roster_entry *holder)
{
	const struct snapshot *snapshot = pen->sheet->snapshot;
	const struct record *record = &holder->record;
	struct line line = { STYLE_HELD, holder->depth ? " nested" : " holder", holder->user,
			     job_name(record), .pid = "-" };
	int64_t memory = UNKNOWN, load = UNKNOWN, now = snapshot->time / SECOND;

	for (size_t i = 0; i < pen->resource->occupant_count; i++) {
		if (pen->resource->occupants[i].holder != holder)
			continue;
		memory = gpulock_amount_add(memory, pen->resource->occupants[i].use->memory);
		load = gpulock_amount_add(load, pen->resource->occupants[i].use->load);
	}
	set_usage(&line, memory, load);
	cell_share(line.share, holder->weight);
	if (holder->pid)
		snprintf(line.pid, sizeof(line.pid), "%d", holder->pid);
	else if (holder->foreign)
		remark(&line, "[foreign] ");
	if (record->since)
		gpulock_format_age(line.age, now - record->since);
	line.alarming = holder->stopped || holder->keeper_stopped;
	if (holder->stopped)
		remark(&line, "[stopped] ");
	if (holder->keeper_stopped)
		remark(&line, "[keeper %d stopped] ", holder->keeper);
	if (record->ends_ms / 1000 >= now)
		gpulock_format_age(line.left, record->ends_ms / 1000 - now);
	add_line(pen, line);
}

static bool is_shown(const struct sheet *sheet, uid_t uid)
{
	return !sheet->mine || uid == geteuid();
}

/* CUDA opens every card, so those known only to have one open matter least. */
static void add_others(struct pen *pen, int active)
{
	const struct resource *resource = pen->resource;

	for (size_t i = 0; i < resource->occupant_count; i++) {
		const struct occupant *occupant = &resource->occupants[i];
		const struct use *use = occupant->use;
		bool using = active == 1 && use->device != NO_DEVICE;

		if (occupant->holder || use->active != active || !is_shown(pen->sheet, use->uid))
			continue;
		if (!using || occupant->outsider)
			add_process(pen, use, using ? STYLE_ALERT : STYLE_PLAIN,
				    using ? " outsider" : " has open");
		else if (pen->sheet->all)
			add_process(pen, use, STYLE_FAINT, "  worker");
	}
}

static void add_workers(struct pen *pen, const struct roster_entry *holder)
{
	for (size_t i = 0; i < pen->resource->occupant_count; i++) {
		const struct occupant *occupant = &pen->resource->occupants[i];

		if (occupant->holder == holder && occupant->use->pid != holder->pid)
			add_process(pen, occupant->use, STYLE_FAINT, "  worker");
	}
}

/* What heads a device that nobody here is using. */
static void add_notice(struct pen *pen)
{
	const struct snapshot *snapshot = pen->sheet->snapshot;
	const struct resource *resource = pen->resource;
	const struct disabling *disabling = &resource->disabling;
	struct line line = { .text = resource->device ? resource->device->name : "" };
	char user[USER_SIZE], age[UNITS_SIZE], notice[MESSAGE_SIZE];

	if (resource->device && resource->device->health) {
		snprintf(notice, sizeof(notice), "%s%s",
			 gpulock_ailment(resource->device->health)->cause,
			 disabling->since ? ", and is disabled" : "");
		line.text = notice;
	} else if (disabling->since) {
		gpulock_user_name(disabling->uid, user);
		snprintf(notice, sizeof(notice), "by %s, %s ago%s%s", user,
			 gpulock_format_age(age, snapshot->time / SECOND - disabling->since),
			 *disabling->reason ? ": " : "", disabling->reason);
		line.text = notice;
	} else if (resource->promised_to) {
		snprintf(notice, sizeof(notice), "to %s, number %td in the queue",
			 entry_of(&snapshot->roster, resource->promised_to)->user,
			 resource->promised_to - snapshot->roster.queue.waiters + 1);
		line.text = notice;
	}
	add_line(pen, line);
}

static bool has_outsider(const struct resource *resource)
{
	for (size_t i = 0; i < resource->occupant_count; i++)
		if (resource->occupants[i].outsider && resource->occupants[i].use->active == 1)
			return true;
	return false;
}

static void add_lines(struct pen *pen)
{
	const struct resource *resource = pen->resource;
	const struct sheet *sheet = pen->sheet;

	if (!sheet->mine && resource->key &&
	    (resource->state >= STATE_DISABLED ||
	     (!resource->holder_count && (resource->promised_to || !has_outsider(resource)))))
		add_notice(pen);
	for (const struct roster_entry *holder = resource->holders;
	     holder < resource->holders + resource->holder_count; holder++) {
		if (!is_shown(sheet, holder->record.uid))
			continue;
		add_holder(pen, holder);
		if (sheet->all)
			add_workers(pen, holder);
	}
	add_others(pen, 1);
	add_others(pen, UNKNOWN);
	if (sheet->all)
		add_others(pen, 0);
}

/* People pass ids and names to `run`, so only a UUID is shortened, or left out. */
static char *write_title(const struct sheet *sheet, const struct resource *resource,
			 char title[CELL_SIZE])
{
	const struct device *device = resource->device;
	bool uuid = device && has_driver(&sheet->snapshot->inventory);
	int shown = uuid ? SHORT_UUID : KEY_SIZE;
	int card = device ? renumbered_card(&sheet->snapshot->inventory, device) : -1;

	if (resource->key[0] == KEY_NAMED)
		snprintf(title, CELL_SIZE, "%s", resource->key);
	else if (!device || device->ordinal < 0)
		snprintf(title, CELL_SIZE, "- %.*s", shown, resource->key);
	else if (uuid && !sheet->all && sheet->view->width < WIDE)
		snprintf(title, CELL_SIZE, "%d", device->ordinal);
	else
		snprintf(title, CELL_SIZE, "%d %.*s", device->ordinal, shown, resource->key);
	if (card >= 0)
		gpulock_text_append(title, CELL_SIZE, " [card %d]", card);
	return title;
}

static struct line heading_of(const struct sheet *sheet, const struct resource *resource)
{
	static const enum style styles[] = {
		[STATE_FREE] = STYLE_FREE,	[STATE_SHARED] = STYLE_HELD,
		[STATE_HELD] = STYLE_HELD,	[STATE_PROMISED] = STYLE_WAITING,
		[STATE_DISABLED] = STYLE_ALERT, [STATE_UNHEALTHY] = STYLE_ALERT
	};
	struct line line = { styles[resource->state], gpulock_state_name(resource->state),
			     .user = NULL };

	write_title(sheet, resource, line.title);
	set_usage(&line, UNKNOWN, resource->meter.load);
	cell_memory(line.memory, &resource->meter);
	if (sheet->snapshot->sources[SOURCE_LOCKS].error ||
	    (resource->state == STATE_FREE && has_outsider(resource))) {
		line.style = STYLE_ALERT;
		line.state = sheet->snapshot->sources[SOURCE_LOCKS].error ? "unknown" : "no lock";
	} else if (has_outsider(resource) &&
		   resource->holder_count + (resource->state > STATE_HELD) > sheet->most_details) {
		remark(&line, "[outsider] ");
		line.alarming = true;
	}
	return line;
}

static void draw_resource(struct pen pen, const struct resource *resource, struct line heading)
{
	pen.resource = resource;
	pen.heading = heading;
	pen.counting = true;
	add_lines(&pen);
	pen.counting = false;
	add_lines(&pen);
}

void table_draw_devices(const struct sheet *sheet)
{
	static const struct line legend = { STYLE_FAINT, "STATE", "USER", "JOB",   "GPU",
					    "MEMORY",	 "LOAD",  "PID",  "SHARE", "AGE",
					    "LEFT",	 "",	  false };
	const struct snapshot *snapshot = sheet->snapshot;
	struct pen pen = { .sheet = sheet, .title_width = (int)strlen(legend.title) };
	char title[CELL_SIZE];

	for (size_t i = 0; i < snapshot->resource_count; i++) {
		const struct resource *resource = &snapshot->resources[i];

		pen.title_width =
			MAX(pen.title_width, (int)strlen(write_title(sheet, resource, title)));
		pen.meters |=
			resource->meter.memory_total != UNKNOWN || resource->meter.load != UNKNOWN;
	}
	for (size_t i = 0; i < snapshot->roster.holder_count; i++)
		pen.limits |= !!snapshot->roster.holders[i].record.ends_ms;
	pen.title_width = MIN(pen.title_width, sheet->all ? KEY_SIZE : sheet->view->width / 4) + 1;
	draw_line(&pen, &legend);
	for (size_t i = 0; i < snapshot->resource_count; i++)
		draw_resource(pen, &snapshot->resources[i],
			      heading_of(sheet, &snapshot->resources[i]));
	if (snapshot->unplaced.occupant_count)
		draw_resource(pen, &snapshot->unplaced,
			      (struct line){ .state = "other", .title = "-" });
}
