// SPDX-License-Identifier: MIT
#include "doctor/doctor.h"

#include <stdio.h>

#include "command.h"
#include "gpulock.h"

static const char help[] =
	"Usage: gpulock doctor\n"
	"Check the lock directory, the driver and the masks, and print the fix for each "
	"finding.\n\n"
	"  -h, --help  show this help\n\n"
	"Exit status: 0 if there is no problem, though there may be warnings; otherwise 125.\n";

/* Waiters fall back on the order of arrival in silence, so nothing else would tell. */
static void check_policy(struct doctor *doctor)
{
	struct directory dir;
	struct policy policy;

	if (!gpulock_directory_open(&dir, false) && gpulock_settings_read_policy(&dir, &policy)) {
		doctor_finds(doctor, VERDICT_WARNING, "%s, so the order is that of arrival",
			     gpulock_message());
		doctor_prescribes(doctor, "run 'gpulock policy fair' or 'gpulock policy arrival', "
					  "as root or the directory's owner");
	}
	gpulock_directory_close(&dir);
}

int command_doctor(int argc, char **argv)
{
	struct doctor doctor = { .view = view_of_stdout(), .started = gpulock_clock_wall() };
	struct snapshot *snapshot;
	unsigned int problems, warnings;

	next_setting(argc, argv, help, "h", NULL);
	if (gpulock_snapshot_take(&snapshot))
		return trouble();
	doctor.snapshot = snapshot;
	doctor_check_directory(&doctor);
	check_policy(&doctor);
	doctor_check_devices(&doctor);
	gpulock_snapshot_free(snapshot);
	problems = doctor.counts[VERDICT_PROBLEM];
	warnings = doctor.counts[VERDICT_WARNING];
	printf("\n%u problem%s, %u warning%s\n", problems, problems == 1 ? "" : "s", warnings,
	       warnings == 1 ? "" : "s");
	return problems ? EXIT_TROUBLE : 0;
}
