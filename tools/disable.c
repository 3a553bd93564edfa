// SPDX-License-Identifier: MIT
/* `gpulock disable` and `gpulock enable`. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "command.h"
#include "gpulock.h"
#include "lock/disabled.h"
#include "lock/mark.h"
#include "queue/roster.h"
#include "queue/ticket.h"
#include "store/settings.h"
#include "wait/report.h"

#define DRAIN_PAUSE_MS 100

static const char disable_help[] =
	"Usage: gpulock disable DEVICE...|all [--reason TEXT] [--wait]\n"
	"Let GPUs finish their jobs and take no more, until 'gpulock enable'.\n"
	"A DEVICE is an index or an id, as 'gpulock status' prints them.\n\n"
	"      --reason TEXT  what waiters and 'gpulock status' are told\n"
	"      --wait         return only when their jobs have ended\n"
	"  -h, --help         show this help\n";

static const char enable_help[] =
	"Usage: gpulock enable DEVICE...|all\n"
	"Put disabled GPUs back in service. Whoever disabled one may do so, and so may\n"
	"root and the owner of the lock directory.\n\n"
	"  -h, --help  show this help\n";

struct order {
	bool enabling, wait;
	char reason[LABEL_SIZE];
	struct directory dir;
	struct target {
		char key[KEY_SIZE], title[TITLE_SIZE];
	} * targets;
	size_t count;
};

static int add_target(struct order *order, struct title title)
{
	struct target target;

	for (size_t i = 0; i < order->count; i++)
		if (!strcmp(order->targets[i].key, title.key))
			return 0;
	snprintf(target.key, KEY_SIZE, "%s", title.key);
	gpulock_title_write(title, target.title);
	return array_append(order->targets, order->count, target);
}

/* Those in a list or, for NULL, all that are visible. */
static int add_devices(struct order *order, const char *list)
{
	static struct inventory inventory;
	struct selection selection;
	int error = gpulock_inventory_select(&inventory, list, NEED_ORDINALS | KEEP_ORDINALS, NEVER,
					     &selection);

	for (size_t i = 0; !error && i < selection.count; i++)
		error = add_target(
			order,
			gpulock_title_of(&inventory, &inventory.devices[selection.indices[i]]));
	return error;
}

/* A card that has been taken out of the machine is still known by its marker. */
static int add_if_disabled(struct order *order, const char *key)
{
	if (!gpulock_text_is_name(key) || !gpulock_is_disabled(&order->dir, key))
		return 0;
	return add_target(order, (struct title){ .key = key, .ordinal = -1 });
}

static int add_marker(void *order, const char *name)
{
	const char *suffix = strrchr(name, '.');
	char key[KEY_SIZE];

	if (!suffix || strcmp(suffix, DISABLED_SUFFIX))
		return 0;
	snprintf(key, sizeof(key), "%.*s", (int)(suffix - name), name);
	return add_if_disabled(order, key);
}

static int add_operand(struct order *order, char *word)
{
	size_t before = order->count;
	int error;

	word = gpulock_text_trim(word);
	if (!strcasecmp(word, "all"))
		return order->enabling ? gpulock_directory_list(&order->dir, add_marker, order)
				       : add_devices(order, NULL);
	error = add_devices(order, word);
	if (error && order->enabling && !add_if_disabled(order, word) && order->count > before)
		return 0;
	return error;
}

static bool is_junk(struct file *marker, const char *key)
{
	return !fstatat(marker->dir->fd, marker->name, &marker->stat, AT_SYMLINK_NOFOLLOW) &&
	       !gpulock_is_disabled(marker->dir, key);
}

static int write_marker(const struct order *order, const struct target *target)
{
	char text[sizeof(REASON_PREFIX) + LABEL_SIZE];
	struct file marker;
	int error;

	gpulock_file_init(&marker, &order->dir, FILE_DISABLED, target->key, 0);
	/* What has the name but is no marker must not keep a device in service. */
	if (is_junk(&marker, target->key) && !gpulock_file_unlink(&marker))
		unlinkat(order->dir.fd, marker.name, AT_REMOVEDIR);
	error = gpulock_file_create_private(&marker, O_WRONLY);
	/* Or whoever came first could put back what root has taken out. */
	if (error && !geteuid() && !gpulock_file_open(&marker, S_IFREG, O_WRONLY)) {
		if (marker.stat.st_uid && !fchown(marker.fd, 0, 0) &&
		    !fchmod(marker.fd, PRIVATE_FILE_MODE))
			error = ftruncate(marker.fd, 0) ? error : 0;
		if (error)
			gpulock_file_close(&marker);
	}
	if (error)
		return error;
	/* On a full disk the reason is lost, but the device is disabled all the same. */
	snprintf(text, sizeof(text), REASON_PREFIX "%s\n", order->reason);
	if (gpulock_file_write(&marker, text, strlen(text), 0))
		complain("%s", gpulock_message());
	fsync(marker.fd);
	fsync(order->dir.fd);
	gpulock_file_close(&marker);
	return 0;
}

static int disable(const struct order *order, const struct target *target)
{
	int error = write_marker(order, target);
	struct disabling earlier;
	char user[USER_SIZE];

	if (error && !gpulock_disabling_read(&order->dir, target->key, &earlier))
		return error;
	if (error) {
		gpulock_user_name(earlier.uid, user);
		printf("%s was already disabled by %s%s%s\n", target->title, user,
		       earlier.reason[0] ? ": " : "", earlier.reason);
	} else {
		printf("disabled %s\n", target->title);
	}
	return 0;
}

static int enable(const struct order *order, const struct target *target)
{
	struct disabling disabling;
	char user[USER_SIZE];
	struct file marker;
	int allowed;

	if (!gpulock_disabling_read(&order->dir, target->key, &disabling)) {
		printf("%s was not disabled\n", target->title);
		return 0;
	}
	gpulock_user_name(disabling.uid, user);
	allowed =
		disabling.uid == geteuid() ? 1 : gpulock_settings_is_admin(&order->dir, geteuid());
	if (allowed < 0)
		return allowed;
	if (!allowed)
		return failure(EPERM,
			       "only %s, who disabled it, root or the owner of %s may enable %s",
			       user, order->dir.path, target->title);
	gpulock_file_init(&marker, &order->dir, FILE_DISABLED, target->key, 0);
	if (!gpulock_file_unlink(&marker) && errno != ENOENT)
		return failure_errno("cannot remove %s/%s", order->dir.path, marker.name);
	printf("enabled %s\n", target->title);
	return 0;
}

/* Those far back in the queue would not look for themselves. */
static void tell_waiters(const struct directory *dir)
{
	const struct row *row;
	struct table table;

	gpulock_table_init(&table, dir);
	gpulock_table_scan(&table, O_RDONLY);
	while ((row = gpulock_table_next(&table)))
		if (!row->family)
			gpulock_ticket_nudge(dir, PLACE(row->number, table.seat));
	gpulock_table_free(&table);
}

/* Marks show one who is on the way in, and records one who is on the way out. */
static int drain(const struct directory *dir, const struct target *target)
{
	for (; gpulock_is_disabled(dir, target->key); poll(NULL, 0, DRAIN_PAUSE_MS)) {
		int held = gpulock_mark_is_held(dir, gpulock_hash(target->key)), error;
		struct roster recorded = { 0 };
		size_t count;

		if (held < 0)
			return held;
		error = gpulock_roster_add_holders(&recorded, dir, target->key);
		count = (size_t)held + recorded.holder_count;
		gpulock_roster_free(&recorded);
		if (error || !count)
			return error;
	}
	return failure(ECANCELED, "%s was enabled again before it had drained", target->title);
}

static int carry_out(struct order *order, char **words, int word_count)
{
	int status = 0;

	for (int i = 0; i < word_count; i++)
		if (add_operand(order, words[i]))
			return trouble();
	for (size_t i = 0; i < order->count; i++)
		if ((order->enabling ? enable : disable)(order, &order->targets[i]))
			status = trouble();
	tell_waiters(&order->dir);
	fflush(stdout);
	for (size_t i = 0; !status && order->wait && i < order->count; i++)
		if (drain(&order->dir, &order->targets[i]))
			status = trouble();
	return status;
}

static int command(int argc, char **argv, struct order order)
{
	static const struct option options[] = {
		{ "reason", required_argument, NULL, 'r' },
		{ "wait", no_argument, NULL, 'w' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option, words = 0, status;

	while ((option = next_argument(argc, argv, "h", options + 2 * order.enabling)) != -1) {
		if (option == 'h')
			return fputs(order.enabling ? enable_help : disable_help, stdout) < 0;
		if (option == 'r' &&
		    !gpulock_text_clean(order.reason, LABEL_SIZE, gpulock_text_trim(optarg))) {
			complain("--reason can be at most %d bytes", LABEL_SIZE - 1);
			return EXIT_TROUBLE;
		}
		if (option == '?')
			return EXIT_TROUBLE;
		if (option == OPERAND)
			argv[++words] = optarg;
		order.wait |= option == 'w';
	}
	if (!words) {
		complain("name a device, or 'all'; see 'gpulock %s --help'", argv[0]);
		return EXIT_TROUBLE;
	}
	if (gpulock_directory_open(&order.dir, true))
		return trouble();
	status = carry_out(&order, argv + 1, words);
	gpulock_directory_close(&order.dir);
	free(order.targets);
	return status;
}

int command_disable(int argc, char **argv)
{
	return command(argc, argv, (struct order){ .enabling = false });
}

int command_enable(int argc, char **argv)
{
	return command(argc, argv, (struct order){ .enabling = true });
}
