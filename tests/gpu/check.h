/* SPDX-License-Identifier: MIT */
/* What only a real driver can confirm. CUDA is started in children alone, each time afresh. */
#ifndef TESTS_GPU_CHECK_H
#define TESTS_GPU_CHECK_H

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "gpulock.h"
#include "monitor/snapshot.h"
#include "support/doubles/compute.h"

#define NOT_OBTAINED 75
#define SKIPPED 77
#define ENDED 124

/* main.c */

extern struct paths {
	char self[PATH_MAX], build[PATH_MAX], scripts[PATH_MAX];
	const char *gpulock;
} paths;

/* Never freed, since a check is a process. */
char *text_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* runner.c */

extern struct settings {
	int64_t deadline, time_for_each;
	char **words; /* unless the list is empty, only titles that have one of these are run */
	enum half {
		BOTH_HALVES,
		ODD_HALF,
		EVEN_HALF
	} half; /* of those */
	FILE *log; /* gets every check's stderr, unless NULL */
	const char *scratch; /* has a folder for each check */
	pid_t bystander; /* the one child that outlasts checks, or 0 */
} settings;

/*
 * Runs one check in a child, in an empty folder, and prints and counts the result. The argument
 * ends the title. The check's stdout follows as notes, and the end of its stderr if it fails.
 */
void run_check(const char *title, void (*check)(const char *argument), const char *argument);
/* True if some check was run, and none failed or was left out. */
bool sum_up(void);

/* These end the check, saying why. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void skip(const char *reason);
/* Fails unless a call, to us or to CUDA, returns 0. */
void check_call(int result, const char *call);
#define must(call) check_call(call, #call)

/* process.c */

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define GPULOCK(...) ARGV(paths.gpulock, __VA_ARGS__)
/* The words that follow are the script's "$@". */
#define SHELL(script) "sh", "-c", script, "sh"

struct program {
	pid_t pid;
	int input;
	FILE *output; /* stdout and stderr */
};

/* Forks a child that dies with its parent. */
pid_t spawn(void);
/* Did it exit with 0? */
bool succeeds(pid_t pid);

struct program program_start(const char *const argv[]);
/* Sends it a line, which is what every job and script here waits for. */
void program_resume(struct program *program);
/*
 * Reads up to a line that has `part`, and returns what follows that, valid until the next call.
 * A line that begins "ready " fails the check, and one that begins "skip: " skips it.
 */
const char *program_expect(struct program *program, const char *part);
/* The same, but a line that has `wrong` fails it too. */
const char *program_expect_before(struct program *program, const char *part, const char *wrong);
/* Waits for the process alone. Returns its exit code, or 128 and its signal. */
int program_wait(struct program *program);
/* Closes its input, reads until nobody has its output open, and waits unless that has been done. */
int program_finish(struct program *program);
/* Starts and finishes it. `output`, unless NULL, gets what it printed until the next call. */
int program_run(const char *const argv[], const char **output);
/* Fails unless that is the exit status. */
void check_status(int status, int expected, const char *call);
#define must_give(call, expected) check_status(call, expected, #call)

/* driver.c */

struct driver {
#define X(member, symbol, parameters) int(*member) parameters; /* NOLINT(*-macro-parentheses) */
	CUDA_FUNCTIONS(X)
	COMPUTE_FUNCTIONS(X)
#undef X
};

extern struct driver cuda;

/* Loads the driver into `cuda`, and returns what cuInit() does. */
int start_cuda(void);
/* Starts CUDA and makes a context on ordinal 0. */
void start_context(void);
/* Allocates, then runs a kernel there and checks its results. False if the memory is not there. */
bool occupy(size_t size, unsigned long long *memory);
/* Runs that kernel again, for about 50 ms. */
void work(void);

/* machine.c */

/* What one check learns here, the later ones know. */
void share_knowledge(void);
/* 70% of what is free, which leaves room for a second context but not for a second helping. */
size_t most_of_the_card(void);
/* A limit in milliseconds that a job has ample time to start in, and `more`. */
int time_to_start(int more);

/* Fails if the locks, the processes or the driver could not be read. */
const struct snapshot *take_snapshot(void);
/* A snapshot goes without a step that is slow, and does not say so. This fails instead. */
void expect_in_time(enum telemetry_step step);
/* Ordinal 0, which is where the jobs run. */
const struct resource *first_card(const struct snapshot *snapshot);
/* Returns once the card has load, and says how much. Skips the check if nothing measures that. */
void await_load(void);

/* Each skips the check on a machine that lacks it. */
void need_two_contexts(void);
void need_large_card(void);
void need_lazy(void);
void need_true_pids(void);

/* smi.c */

/* What nvidia-smi says of its GPU `row`, valid until the next call. "[N/A]" if nothing. */
const char *smi_cell(const char *field, size_t row);
/* The row of the device, or of its card. Skips the check if there is no nvidia-smi. */
size_t smi_row(const struct device *device);

/* job.c */

/*
 * A CUDA program: `check-gpu --job KIND BYTES`. It occupies the memory, prints "ready PID", and
 * stays until it has read a line or its input ends. That is all for a "plain" one.
 *
 *   stubborn  ignores SIGTERM
 *   parent    leaves it all to a child, and exits
 *   silent    prints nothing, since it may be ended before it is ready
 *   onlooker  starts CUDA, but makes no context
 *   busy      runs kernels until a first line, then prints "resting"
 *   saver     runs kernels, prints "saved" after one more at SIGUSR1 and SIGTERM, and then exits
 */
int job_main(const char *kind, const char *bytes);
#define JOB(kind) paths.self, "--job", kind, job_size()
#define SMALL_JOB(kind) paths.self, "--job", kind, "1048576"
/* most_of_the_card() as text. */
const char *job_size(void);
/* Returns the PID. */
pid_t job_expect_ready(struct program *program);

/* These are plain jobs under `run -d 0`. One that holds the card, and one that has had to wait. */
struct program job_hold(void);
struct program job_queue(void);
/* Sees that it gets its memory, and ends well. */
void job_see_through(struct program *job);
/* The card is not to be had, even by one who would not mind outsiders. */
void expect_locked(void);

/* cold.c */

/* Until the checks end, a child keeps the cards started and the frameworks' files cached. */
void keep_warm(void);
/* Gives it up to a minute to finish with those files, which no check should be charged for. */
void await_frameworks(void);

/* python.c */

const char *python(void);
#define SCRIPT(name) text_of("%s/%s", paths.scripts, name)
#define PYTHON(name, ...) ARGV(python(), SCRIPT(name), __VA_ARGS__)
/* Skips the check unless it is installed. Scripts then find the package and the library too. */
void need_module(const char *name);

/* watching.c */

/* Sees that a silent job is named as a stray, and ended. */
void expect_stray_ended(struct program *stray);

/* The checks, in the order in which they are run. */
void check_unused_card(void);
void check_cards(void);
void check_identity(void);
void check_contention(void);
void check_outsiders(void);
void check_lazy(void);
void check_marks(void);
void check_python(void);
void check_watching(void);
void check_reservations(void);
void check_budgets(void);
void check_endings(void);
void check_bare_python(void);
void check_masks(void);
void check_links(void);
void check_cost(void);

#endif
