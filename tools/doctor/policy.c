// SPDX-License-Identifier: MIT
#include "doctor/doctor.h"

#include "gpulock.h"

/* Waiters fall back on the order of arrival in silence, so nothing else would tell. */
void doctor_check_policy(struct doctor *doctor)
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
