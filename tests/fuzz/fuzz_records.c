// SPDX-License-Identifier: MIT
/* The input is a lock file. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "lock/slot.h"

static bool same_process(const struct process *a, const struct process *b)
{
	return a->pid == b->pid && a->start == b->start && a->serial == b->serial &&
	       a->pid_ns == b->pid_ns && a->time_ns == b->time_ns && !strcmp(a->boot, b->boot);
}

static void ensure_stamp_survives(const struct file *file, uint32_t slot, const struct record *was)
{
	struct record now;

	ensure(!gpulock_slot_stamp(file, slot, was) && gpulock_slot_read(file, slot, &now) == 1);
	ensure(same_process(&was->process, &now.process) && same_path(&was->path, &now.path));
	ensure(was->keeper == now.keeper && was->uid == now.uid && was->since == now.since);
	ensure(was->ends_ms == now.ends_ms && was->kill_after_ms == now.kill_after_ms);
	ensure(!strcmp(was->label, now.label));
	/* The command comes last, so that it is what gets cut. */
	ensure(!strncmp(was->command, now.command, MIN(strlen(was->command), 128)));
}

static void read_file(const char *text, size_t size)
{
	static struct directory dir;
	struct file file = { .fd = memfd_create("lock", 0), .dir = &dir };
	struct record record;
	uint32_t slot = 0;
	int found;

	ensure(write(file.fd, text, size) == (ssize_t)size);
	for (; (found = gpulock_slot_next(&file, &slot, &record)) > 0; slot++) {
		ensure_sound_record(&record);
		ensure(record.process.pid || !gpulock_slot_lingers(&record));
		if (record.process.pid)
			ensure_stamp_survives(&file, slot, &record);
		ensure(!gpulock_slot_erase(&file, slot));
	}
	/* Whatever it held, reaping leaves nothing. */
	ensure(!found && !gpulock_slot_next(&file, &(uint32_t){ 0 }, &record));
	close(file.fd);
}

/* No label can add a line to a record, and so change whose it is or what it holds. */
static void write_label(const char *label)
{
	struct record written, read;
	char text[RECORD_SIZE];

	gpulock_record_unknown(&written);
	gpulock_process_self(&written.process);
	gpulock_text_clean(written.label, LABEL_SIZE, label);
	gpulock_record_format(&written, text);
	ensure(gpulock_record_parse(text, &read));
	ensure(same_process(&written.process, &read.process));
	ensure(same_path(&written.path, &read.path) && !strcmp(written.command, read.command));
	ensure(!strcmp(written.label + strspn(written.label, " "), read.label));
}

void fuzz(char *text, size_t size)
{
	read_file(text, size);
	write_label(text);
}
