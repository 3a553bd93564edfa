// SPDX-License-Identifier: MIT
/* `gpulock disable` and `gpulock enable`. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "command.h"
#include "gpulock.h"
#include "show/cells.h"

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

struct arguments {
	bool enabling, wait;
	char reason[LABEL_SIZE];
	struct directory dir;
	struct target {
		char key[KEY_SIZE], title[TITLE_SIZE + 32];
	} * targets;
	size_t count;
};

static int add_target(struct arguments *args, struct title title, int card)
{
	struct target target;

	for (size_t i = 0; i < args->count; i++)
		if (!strcmp(args->targets[i].key, title.key))
			return 0;
	snprintf(target.key, KEY_SIZE, "%s", title.key);
	gpulock_title_write(title, target.title);
	if (card >= 0)
		gpulock_text_append(target.title, sizeof(target.title), " [card %d of the machine]",
				    card);
	return array_append(args->targets, args->count, target);
}

/* Those in a list or, for NULL, all that are visible. */
static int add_devices(struct arguments *args, const char *list)
{
	static struct inventory inventory;
	struct selection selection;
	int error = gpulock_inventory_select(&inventory, list, NEED_ORDINALS | KEEP_ORDINALS, NEVER,
					     &selection);

	for (size_t i = 0; !error && i < selection.count; i++) {
		const struct device *device = &inventory.devices[selection.indices[i]];

		error = add_target(args, gpulock_title_of(&inventory, device),
				   renumbered_card(&inventory, device));
	}
	return error;
}

/* A card that has been taken out of the machine is still known by its marker. */
static int add_if_disabled(struct arguments *args, const char *key)
{
	if (!gpulock_text_is_name(key) || !gpulock_is_disabled(&args->dir, key))
		return 0;
	return add_target(args, (struct title){ .key = key, .ordinal = -1 }, -1);
}

static int add_marker(void *args, const char *name)
{
	const char *suffix = strrchr(name, '.');
	char key[KEY_SIZE];

	if (!suffix || strcmp(suffix, DISABLED_SUFFIX))
		return 0;
	snprintf(key, sizeof(key), "%.*s", (int)(suffix - name), name);
	return add_if_disabled(args, key);
}

static int add_operand(struct arguments *args, char *word)
{
	size_t before = args->count;
	int error;

	word = gpulock_text_trim(word);
	if (!strcasecmp(word, "all"))
		return args->enabling ? gpulock_directory_list(&args->dir, add_marker, args)
				      : add_devices(args, NULL);
	error = add_devices(args, word);
	if (error && args->enabling && !add_if_disabled(args, word) && args->count > before)
		return 0;
	return error;
}

static int disable(const struct arguments *args, const struct target *target)
{
	int error = private_disable(&args->dir, target->key, args->reason);
	struct disabling earlier;
	char user[USER_SIZE];

	if (error > 0)
		complain("%s", gpulock_message());
	if (error < 0 && !gpulock_disabling_read(&args->dir, target->key, &earlier))
		return error;
	if (error < 0) {
		gpulock_user_name(earlier.uid, user);
		printf("%s was already disabled by %s%s%s\n", target->title, user,
		       earlier.reason[0] ? ": " : "", earlier.reason);
	} else {
		printf("disabled %s\n", target->title);
	}
	return 0;
}

static int enable(const struct arguments *args, const struct target *target)
{
	struct disabling disabling;
	int error;

	if (!gpulock_disabling_read(&args->dir, target->key, &disabling)) {
		printf("%s was not disabled\n", target->title);
		return 0;
	}
	error = private_enable(&args->dir, target->key, &disabling, target->title);
	if (!error)
		printf("enabled %s\n", target->title);
	return error;
}

static int drain(const struct directory *dir, const struct target *target)
{
	for (; gpulock_is_disabled(dir, target->key); poll(NULL, 0, DRAIN_PAUSE_MS)) {
		int held = private_is_held(dir, target->key);

		if (held <= 0)
			return held;
	}
	return failure(ECANCELED, "%s was enabled again before it had drained", target->title);
}

static int apply(struct arguments *args, char **words, int word_count)
{
	int status = 0;

	for (int i = 0; i < word_count; i++)
		if (add_operand(args, words[i]))
			return trouble();
	for (size_t i = 0; i < args->count; i++)
		if ((args->enabling ? enable : disable)(args, &args->targets[i]))
			status = trouble();
	private_wake_waiters(&args->dir);
	fflush(stdout);
	for (size_t i = 0; !status && args->wait && i < args->count; i++)
		if (drain(&args->dir, &args->targets[i]))
			status = trouble();
	return status;
}

/*
 * A number after an option is easily meant for that option, as in "0 --wait 1" or "0 --reason fan
 * 2", and would disable a second card. `previous` is the option before `word`.
 */
static void refuse_ambiguous(const char *word, int previous, int devices_so_far, bool more_follow)
{
	int64_t time;

	if (previous == 'w' && (devices_so_far || more_follow) && !gpulock_parse_time(word, &time))
		die("'--wait %s' is ambiguous: --wait takes no time; put the devices before it",
		    word);
	if (previous != OPERAND && devices_so_far)
		die("'%s' is ambiguous: put the devices together, and a reason in quotes", word);
}

static int command(int argc, char **argv, struct arguments args)
{
	static const struct option options[] = {
		{ "reason", required_argument, NULL, 'r' },
		{ "wait", no_argument, NULL, 'w' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *help = args.enabling ? enable_help : disable_help;
	int option, previous = OPERAND, words = 0, status;

	while ((option = next_argument(argc, argv, help, "h", options + 2 * args.enabling)) != -1) {
		if (option == 'r' &&
		    !gpulock_text_clean(args.reason, LABEL_SIZE, gpulock_text_trim(optarg)))
			die("--reason can be at most %d bytes", LABEL_SIZE - 1);
		if (option == OPERAND) {
			refuse_ambiguous(optarg, previous, words,
					 optind < argc && argv[optind][0] != '-');
			argv[++words] = optarg;
		}
		previous = option;
		args.wait |= option == 'w';
	}
	if (!words)
		die("name a device, or 'all'; see 'gpulock %s --help'", argv[0]);
	if (gpulock_directory_open(&args.dir, true) ||
	    (args.wait && gpulock_directory_add_driver(&args.dir)))
		return trouble();
	status = apply(&args, argv + 1, words);
	gpulock_directory_close(&args.dir);
	free(args.targets);
	return status;
}

int command_disable(int argc, char **argv)
{
	return command(argc, argv, (struct arguments){ .enabling = false });
}

int command_enable(int argc, char **argv)
{
	return command(argc, argv, (struct arguments){ .enabling = true });
}
