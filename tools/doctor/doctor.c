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

int command_doctor(int argc, char **argv)
{
	struct doctor doctor = { .view = view_of_stdout(), .started = gpulock_clock_wall() };
	struct snapshot *snapshot;
	int status = arguments_parse(argc, argv, help, NULL);
	unsigned int problems, warnings;

	if (status != CARRY_ON)
		return status;
	if (gpulock_snapshot_take(&snapshot))
		return trouble();
	doctor.snapshot = snapshot;
	doctor_check_directory(&doctor);
	doctor_check_policy(&doctor);
	doctor_check_devices(&doctor);
	gpulock_snapshot_free(snapshot);
	problems = doctor.counts[VERDICT_PROBLEM];
	warnings = doctor.counts[VERDICT_WARNING];
	printf("\n%u problem%s, %u warning%s\n", problems, problems == 1 ? "" : "s", warnings,
	       warnings == 1 ? "" : "s");
	return problems ? EXIT_TROUBLE : 0;
}
