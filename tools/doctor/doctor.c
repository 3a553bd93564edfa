// SPDX-License-Identifier: MIT
#include "doctor/doctor.h"

#include <stdarg.h>
#include <stdio.h>

#include "command.h"
#include "gpulock.h"

#define MARGIN 9
#define TEXT_SIZE 2000

static const char help[] =
	"Usage: gpulock doctor\n"
	"Check the lock directory, the driver and the masks, and print the fix for each "
	"finding.\n\n"
	"  -h, --help  show this help\n\n"
	"Exit status: 0 if there is no problem, though there may be warnings; otherwise 125.\n";

PRINTF_LIKE(2, 0)
static void format_clean(char text[TEXT_SIZE], const char *format, va_list args)
{
	char raw[TEXT_SIZE];

	vsnprintf(raw, sizeof(raw), format, args);
	gpulock_text_clean(text, TEXT_SIZE, raw);
}

void doctor_finds(struct doctor *doctor, enum verdict verdict, const char *format, ...)
{
	static const struct {
		enum style style;
		const char *word;
	} verdicts[] = {
		[VERDICT_OK] = { STYLE_FREE, "ok" },
		[VERDICT_WARNING] = { STYLE_WAITING, "warning" },
		[VERDICT_PROBLEM] = { STYLE_ALERT, "problem" },
	};
	char text[TEXT_SIZE];
	va_list args;

	va_start(args, format);
	format_clean(text, format, args);
	va_end(args);
	doctor->counts[verdict]++;
	view_cell(&doctor->view, verdicts[verdict].style, MARGIN, verdicts[verdict].word);
	view_wrap(&doctor->view, STYLE_PLAIN, MARGIN, text);
	fflush(stdout); /* the next check may wait for the driver */
}

/* Never wrapped, so that a command can be copied. */
void doctor_prescribes(struct doctor *doctor, const char *format, ...)
{
	char text[TEXT_SIZE];
	va_list args;

	va_start(args, format);
	format_clean(text, format, args);
	va_end(args);
	view_put(&doctor->view, STYLE_TITLE, "%*s", MARGIN, "fix: ");
	doctor->view.write(&doctor->view, STYLE_PLAIN, text);
	view_end_line(&doctor->view);
}

int command_doctor(int argc, char **argv)
{
	struct doctor doctor = { .view = view_of_stdout() };
	struct snapshot *snapshot;
	int status = arguments_parse(argc, argv, help, NULL);
	unsigned int problems, warnings;

	if (status != CARRY_ON)
		return status;
	if (gpulock_snapshot_take(&snapshot))
		return trouble();
	doctor.snapshot = snapshot;
	doctor_check_directory(&doctor);
	doctor_check_devices(&doctor);
	gpulock_snapshot_free(snapshot);
	problems = doctor.counts[VERDICT_PROBLEM];
	warnings = doctor.counts[VERDICT_WARNING];
	printf("\n%u problem%s, %u warning%s\n", problems, problems == 1 ? "" : "s", warnings,
	       warnings == 1 ? "" : "s");
	return problems ? EXIT_TROUBLE : 0;
}
