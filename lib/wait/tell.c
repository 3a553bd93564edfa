// SPDX-License-Identifier: MIT
/* Calling a request's progress function. */
#include "wait/wait.h"

int gpulock_tell(const struct gpulock_request *request, int64_t since, const struct report *report)
{
	int64_t waited = (gpulock_clock_now() - since) / MILLISECOND;
	char text[MESSAGE_SIZE];

	if (request->on_report)
		return request->on_report(request->progress_data, waited, report);
	gpulock_report_write(report, MESSAGE_SIZE, text);
	return request->progress &&
	       request->progress(request->progress_data, waited, report_ahead(report), text);
}

int gpulock_tell_of_driver(const struct gpulock_request *request, int64_t since,
			   enum device_kind kind)
{
	struct report report = { .driver = kind == DEVICE_NVIDIA
						   ? "the driver is slow; " PERSISTENCE_ADVICE
						   : "the driver is slow" };

	return gpulock_tell(request, since, &report)
		       ? failure(ECANCELED, "cancelled while waiting for the driver")
		       : 0;
}
