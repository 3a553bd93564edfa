// SPDX-License-Identifier: MIT
/* Traffic between cards and over RDMA ports, for those that are in use. */
#include <stdio.h>

#include "show/cells.h"
#include "show/table.h"

#define TITLE_WIDTH 15

static void draw_rate(struct view *view, const struct counter *counter)
{
	char size[UNITS_SIZE];

	view_put(view, STYLE_PLAIN, "%11s",
		 counter->rate == UNKNOWN ? "-"
					  : gpulock_format_size(size, (uint64_t)counter->rate));
}

/* Leaves the line open. */
static void draw_link(struct view *view, bool *headed, const char *title,
		      const struct traffic *traffic)
{
	if (!*headed) {
		view_end_line(view);
		view_put(view, STYLE_FAINT, "%-*s%11s%11s%8s  %s", TITLE_WIDTH, "LINK", "SENT/S",
			 "RECEIVED/S", "ERRORS", "PIDS");
		view_end_line(view);
	}
	*headed = true;
	view_cell(view, STYLE_TITLE, TITLE_WIDTH, title);
	draw_rate(view, &traffic->sent);
	draw_rate(view, &traffic->received);
}

static bool is_moving(const struct traffic *traffic)
{
	return traffic->sent.rate > 0 || traffic->received.rate > 0;
}

static void draw_port(struct view *view, bool *headed, const struct rdma_port *port)
{
	char title[2 * NAME_SIZE];

	snprintf(title, sizeof(title), "%s/%u", port->adapter, port->number);
	draw_link(view, headed, title, &port->traffic);
	view_put(view, port->errors.rate > 0 ? STYLE_ALERT : STYLE_PLAIN,
		 port->errors.total == UNKNOWN ? "       - " : "%8lld ",
		 (long long)port->errors.total);
	for (size_t i = 0; i < port->owner_count; i++)
		view_put(view, STYLE_PLAIN, " %d", port->owners[i].pid);
	view_end_line(view);
}

void table_draw_links(const struct status_table *table)
{
	const struct snapshot *snapshot = table->snapshot;
	const struct rdma *rdma = &snapshot->rdma;
	char title[CELL_SIZE];
	bool headed = false;

	for (size_t i = 0; i < snapshot->inventory.count; i++) {
		const struct resource *card = &snapshot->resources[i];

		/* A held card is shown even with no traffic, since that may be the fault being
		 * sought. */
		if (card->meter.traffic.sent.total == UNKNOWN ||
		    !(table->all || card->holder_count || is_moving(&card->meter.traffic)))
			continue;
		snprintf(title, sizeof(title), "GPU %d", card->device->ordinal);
		draw_link(table->view, &headed, card->device->ordinal < 0 ? card->key : title,
			  &card->meter.traffic);
		view_end_line(table->view);
	}
	for (size_t i = 0; i < rdma->count; i++) {
		const struct rdma_port *port = &rdma->ports[i];

		if (table->all || port->owner_count || port->errors.rate > 0 ||
		    is_moving(&port->traffic))
			draw_port(table->view, &headed, port);
	}
}
