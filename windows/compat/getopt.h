/* SPDX-License-Identifier: MIT */
/* As much of GNU's getopt_long() as the command uses. MSVC has none. */
#ifndef GPULOCK_WINDOWS_GETOPT_H
#define GPULOCK_WINDOWS_GETOPT_H

enum {
	no_argument,
	required_argument,
};

struct option { /* NOLINT(*.Padding): GNU's order */
	const char *name;
	int has_arg;
	int *flag; /* must be NULL */
	int val;
};

extern char *optarg;
extern int optind, optopt;

/* `letters` must start with "+:". */
int getopt_long(int argc, char **argv, const char *letters, const struct option *options,
		const int *unused);

#endif
