// SPDX-License-Identifier: MIT
/*
 * Without persistence mode a card is shut down when its last user leaves, and takes seconds to
 * start. One check meets it in that state, and the rest are spared.
 */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/check.h"

static void start_at_once(const char *option)
{
	int64_t start = gpulock_clock_now();
	const char *text;

	if (program_run(GPULOCK("run", "-d0", "-w15", option, "true"), &text))
		fail("run %s did not start", option);
	if (strstr(text, "without a lock"))
		fail("run %s waited for an outsider", option);
	printf("run %s took %.1fs\n", option, (double)(gpulock_clock_now() - start) / SECOND);
}

static void use_unused_card(const char *unused)
{
	const struct resource *card = first_card(take_snapshot());

	(void)unused;
	printf("status has load %d%% and %lld MiB in use, of which nobody is listed for %lld\n",
	       card->meter.load, (long long)card->meter.memory_used >> 20,
	       (long long)card->unlisted >> 20);
	printf("nvidia-smi has persistence mode and load: %s\n",
	       smi_cell("persistence_mode,utilization.gpu", 0));
	if (card->holder_count)
		fail("the card is locked, so the checks that follow will fail too");
	for (size_t i = 0; i < card->occupant_count; i++)
		if (card->occupants[i].use->listed && !is_desktop(card->occupants[i].use))
			skip("the card is in use, which may spoil the checks that follow");
	if (card->state != STATE_FREE)
		fail("status calls it %s", gpulock_state_name(card->state));
	start_at_once("-g1");
	start_at_once("--idle");
	start_at_once("--fraction=1");
}

void check_unused_card(void)
{
	run_check("an unused card blocks nobody", use_unused_card, NULL);
}

/* Either should be enough, and neither changes a setting. */
static void open_cards(void)
{
	struct nvml nvml;
	nvml_device card;
	glob_t nodes;

	if (!glob("/dev/nvidia[0-9]*", 0, NULL, &nodes))
		for (size_t i = 0; i < nodes.gl_pathc; i++)
			open(nodes.gl_pathv[i], O_RDONLY | O_CLOEXEC);
	if (!gpulock_nvml_open(&nvml))
		for (unsigned int i = 0; !nvml.by_index(i, &card); i++)
			;
}

/* The child writes to this once the cards are open, and closes it once the frameworks are read. */
static int progress = -1;

static void await_step(int seconds)
{
	int64_t left = MIN(seconds * SECOND, settings.deadline - gpulock_clock_now());
	char byte;

	if (poll(&(struct pollfd){ .fd = progress, .events = POLLIN }, 1,
		 (int)(MAX(left, 0) / MILLISECOND)) > 0)
		must(read(progress, &byte, 1) < 0);
}

static _Noreturn void stay_warm(int fd)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	open_cards();
	must(write(fd, "", 1) != 1);
	setenv("CUDA_VISIBLE_DEVICES", "", 1);
	program_run(PYTHON("frameworks.py", "preload", "torch", "jax", "cupy", "tensorflow"), NULL);
	close(fd);
	for (;;)
		pause();
}

/* The child is no ancestor of the checks, which would excuse it where a monitor is not. */
void keep_warm(void)
{
	int ends[2];

	must(pipe2(ends, O_CLOEXEC));
	settings.bystander = spawn();
	if (!settings.bystander)
		stay_warm(ends[1]);
	close(ends[1]);
	progress = ends[0];
	await_step(30);
}

void await_frameworks(void)
{
	await_step(60);
}
