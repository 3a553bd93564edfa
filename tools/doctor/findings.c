// SPDX-License-Identifier: MIT
/* Printing what the checks find. */
#include <stdarg.h>
#include <stdio.h>

#include "doctor/doctor.h"

#define MARGIN 9
#define TEXT_SIZE 2000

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
