// SPDX-License-Identifier: MIT
/* Runs the checks, those that tell most first, and prints each result as it comes. */
#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "gpu/check.h"
#include "monitor/isolation.h"

#define USAGE                                                                                 \
	"usage: path/to/check-gpu [-t SECONDS] [-e SECONDS] [-l LOG] [-1|-2] GPULOCK SOURCE " \
	"[WORD]...\n"                                                                         \
	"-t limits the whole run, and -e each check. LOG gets all that the programs print.\n" \
	"With WORDs, only the checks whose titles have one of them are run.\n"                \
	"-1 runs every other check, and -2 the rest."

struct paths paths;

char *text_of(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	must(vasprintf(&text, format, args) < 0);
	va_end(args);
	return text;
}

static void resolve(const char *path, char resolved[PATH_MAX])
{
	if (!realpath(path, resolved))
		fail("%s: %s", path, strerror(errno));
}

static int64_t seconds(const char *text)
{
	uint64_t value;

	if (!gpulock_text_number(&text, 10, INT32_MAX, &value) || *text)
		fail(USAGE);
	return (int64_t)value * SECOND;
}

static void read_arguments(int argc, char **argv)
{
	static char gpulock[PATH_MAX];
	int64_t time_for_all = 470 * SECOND;

	settings.time_for_each = 45 * SECOND;
	for (int option; (option = getopt(argc, argv, "+t:e:l:12")) != -1;) {
		if (option == 't')
			time_for_all = seconds(optarg);
		else if (option == 'e')
			settings.time_for_each = seconds(optarg);
		else if (option == '1' || option == '2')
			settings.half = option == '1' ? ODD_HALF : EVEN_HALF;
		else if (option != 'l')
			fail(USAGE);
		else if (!(settings.log = fopen(optarg, "we")))
			fail("%s: %s", optarg, strerror(errno));
	}
	if (argc - optind < 2)
		fail(USAGE);
	settings.deadline = gpulock_clock_now() + time_for_all;
	settings.words = argv + optind + 2;
	resolve(argv[0], paths.self);
	resolve(argv[optind], gpulock);
	paths.gpulock = gpulock;
	must(snprintf(paths.scripts, PATH_MAX, "%s/tests/gpu", argv[optind + 1]) >= PATH_MAX);
	resolve(strdupa(paths.scripts), paths.scripts);
	/* This program is BUILD/tests/gpu/check-gpu. */
	memcpy(paths.build, paths.self, PATH_MAX);
	for (int i = 0; i < 3 && strrchr(paths.build, '/'); i++)
		*strrchr(paths.build, '/') = '\0';
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st, (void)type, (void)ftw;
	return remove(path);
}

/* False, after saying why, if there is nothing to check. */
static bool has_nvidia_gpu(void)
{
	static struct inventory inventory;
	bool amd = !gpulock_inventory_read(&inventory, 0, gpulock_clock_now() + 30 * SECOND) &&
		   inventory.kind == DEVICE_AMD;
	int error = gpulock_probe(1, NULL);

	/* Every check is to find the cards for itself. */
	gpulock_inventory_forget();
	if (error == -ENODEV || (!error && amd && !gpulock_gpu_required())) {
		printf("skip: %s\n", error ? gpulock_message() : "these checks need an NVIDIA GPU");
		puts("Nothing was checked. Exit status 77, which make calls an error, means a "
		     "skip.");
		return false;
	}
	/* If there is a card, the checks will show whether it or the probe is at fault. */
	if (error && inventory.kind != DEVICE_NVIDIA)
		fail("%s", gpulock_message());
	return true;
}

static void print_heading(void)
{
	struct utsname system;

	must(uname(&system));
	printf("libgpulock %s on Linux %s %s%s, %s, as user %u\n", gpulock_version(),
	       system.release, system.machine, gpulock_isolation_is_gvisor() ? " (gVisor)" : "",
	       gpulock_scan_is_on_host() ? "with the host's PIDs" : "in a PID namespace",
	       geteuid());
}

static void run_all(void)
{
	check_unused_card();
	keep_warm();
	check_cards();
	check_identity();
	check_contention();
	check_outsiders();
	check_lazy();
	check_marks();
	await_frameworks();
	check_python();
	check_watching();
	check_reservations();
	check_budgets();
	check_endings();
	check_bare_python();
	check_masks();
	check_links();
	check_cost();
}

int main(int argc, char **argv)
{
	char scratch[] = "/tmp/gpulock-check-XXXXXX";

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc == 4 && !strcmp(argv[1], "--job"))
		return job_main(argv[2], argv[3]);
	read_arguments(argc, argv);
	unsetenv("GPULOCK_DEVICES");
	unsetenv("GPULOCK_TOKEN");
	setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
	setenv("PYTHONUNBUFFERED", "1", 1);
	if (!has_nvidia_gpu())
		return SKIPPED;
	settings.scratch = mkdtemp(scratch);
	if (!settings.scratch)
		fail("cannot make %s", scratch);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	share_knowledge();
	print_heading();
	run_all();
	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	return !sum_up();
}
