/* SPDX-License-Identifier: MIT */
/* What the command line of `gpulock run` or `gpulock reserve` asks for. */
#ifndef GPULOCK_TOOLS_RUN_OPTIONS_H
#define GPULOCK_TOOLS_RUN_OPTIONS_H

#include "private.h"

enum orphans {
	ORPHANS_GPU,
	ORPHANS_WAIT,
	ORPHANS_KILL,
};

struct run_options {
	char **command; /* NULL if only help was asked for; empty for a reservation */
	bool named, quiet, verbose, skip_no_gpu, cap, abort_on_error, yields, lazy;
	struct lazy_plan *plan; /* NULL unless the job is in fact lazy: see lazy.h */
	int conflict_status;
	enum orphans orphans;
	int64_t limit_ms; /* 0 if there is none */
	int64_t kill_after_ms;
	int64_t max_idle_ms; /* 0 if there is none */
	bool has_budget; /* --mem */
	const char *report; /* a path, or NULL */
	int warning; /* the signal to send before the limit, or 0 */
	int64_t warning_ms; /* how long before */
	bool reserves, json; /* for `gpulock reserve` */
	struct process owner; /* likewise, from --pid; its PID is 0 if there is none */
	struct process starter; /* the parent, under ORPHANS_KILL; its PID is 0 if there is none */
};

/* Describes the lock in `request`, for `run` or `reserve`. False after a complaint. */
bool options_parse(int argc, char **argv, struct gpulock_request *request,
		   struct run_options *options);

/* Parses the value of --signal. Returns 0, or a negative errno with a message. */
int warning_parse(const char *text, int *number, int64_t *before_ms);

#endif
