// SPDX-License-Identifier: MIT
#include "soak/runner.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "gpulock.h"
#include "soak/admin.h"
#include "soak/board.h"
#include "soak/command.h"
#include "soak/job.h"

/* A job holds its keys a hundred times as long as a worker does. */
#define LONGEST_PAUSE (300 * MILLISECOND)
#define IDS_IN_JSON "\"GPULOCK_IDS\": \""
#define EXITED(code) ((code) << 8)

enum fate {
	FINISHES,
	RUNS_OUT_OF_TIME,
	LOSES_ITS_WRAPPER, /* and then runs out of time */
	IS_CANCELLED_WAITING, /* for keys that the runner holds */
	IS_CANCELLED_EARLY, /* wherever it has got to */
	IS_CANCELLED_INSIDE,
	IS_RESERVED, /* it runs beside a reservation */
	YIELDS, /* to the runner, unless another request comes first */
	FATES,
};

struct run {
	enum fate fate;
	struct plan plan;
	struct outset outset;
	struct visit visit;
	bool may_be_refused, stubborn, lazy, has_limit;
	char words[512];
	struct command wrapper;
};

#define add(run, ...) gpulock_text_append((run)->words, sizeof((run)->words), __VA_ARGS__)

static void add_plan(struct run *run)
{
	const struct plan *plan = &run->plan;

	if (plan->list[0])
		add(run, " --%s %s", plan->is_name ? "name" : "device", plan->list);
	if (plan->all)
		add(run, " --gpus all");
	else if (plan->counted)
		add(run, " --gpus %d", plan->count);
	if (!plan->share)
		add(run, " --shared");
	else if (plan->share != EXCLUSIVE)
		add(run, plan->by_memory ? " --mem %uG" : " --fraction %u/24", plan->share);
	if (plan->nice)
		add(run, " --nice");
}

static void start(struct run *run)
{
	bool is_short = run->fate == RUNS_OUT_OF_TIME || run->fate == LOSES_ITS_WRAPPER;

	run->stubborn = (is_short || run->fate == IS_CANCELLED_INSIDE) && one_in(2);
	add(run, "run --quiet --label job-%" PRIu64, run->visit.id);
	add_plan(run);
	/* The long limit is short enough to backfill behind a holder that has none. */
	if (is_short)
		add(run, " --time %ums", 1 + pick(20));
	else if (run->fate == YIELDS)
		add(run, " --yield --time 3s");
	else if ((run->has_limit = run->stubborn || one_in(2)))
		add(run, " --time 2m");
	if (is_short || run->stubborn)
		add(run, " --kill-after %ums", 1 + pick(5));
	run->may_be_refused = run->fate == FINISHES && one_in(3);
	if (run->may_be_refused)
		add(run, " --wait %ums", pick(3));
	run->lazy = board->directories > 1 && !run->plan.is_name && !run->plan.all &&
		    run->fate == FINISHES && one_in(2);
	if (run->lazy)
		add(run, " --lazy");
	add(run, " -- /proc/%d/exe job %" PRIu64 " %s", getpid(), run->visit.id,
	    run->stubborn ? "stubborn" : "meek");
	run->outset = admin_outset();
	command_start(&run->wrapper, run->words);
}

static void enter_with(struct run *run, char *rest)
{
	struct visit *visit = &run->visit;

	if (run->plan.is_name)
		visit->keys = run->plan.keys;
	while (!run->plan.is_name && rest)
		plan_add_key(&run->plan, strsep(&rest, ","), &visit->keys);
	for_each_key (key, visit->keys)
		visit->chains[key] = (struct chain){ 1, { { visit->id, run->plan.share } } };
	admin_check_count(&run->outset, &run->plan, visit->keys);
	admin_check_grant(&run->outset, visit);
	board_enter(visit, run->plan.nice || run->fate == YIELDS);
	admin_check_stay(visit);
	board->runs++;
	board->lazy += run->lazy;
}

/* Waits for the job to start, and writes it into the ledger. False if it never does. */
static bool enter(struct run *run)
{
	char line[256];
	int first = getc(run->wrapper.output);

	ungetc(first, run->wrapper.output);
	if (first != JOB_GREETING[0])
		return false;
	must(fgets(line, sizeof(line), run->wrapper.output));
	enter_with(run, line + strlen(JOB_GREETING));
	return true;
}

/* It may be refused for a waiter's sake and, if the limit is `short`, for coming too late. */
static void extend(const struct run *run, pid_t pid, bool is_short)
{
	struct command command;
	int status = command_run(&command, "extend %d %s", pid, is_short ? "1ms" : "1m");

	if (status && (status != EXITED(125) || !(is_short || strstr(command.said, "would delay"))))
		die("EXTEND: 'gpulock %s': %s", run->words, command.said);
	board->extensions += !status;
}

static void expect(const struct run *run, bool as_expected, int status)
{
	if (!as_expected)
		die("ENDING: 'gpulock %s' had wait status %#x in fate %d: %s", run->words, status,
		    run->fate, run->wrapper.said);
}

static void finish_job(struct run *run, bool entered)
{
	int status;

	if (entered && run->has_limit && one_in(4))
		extend(run, run->wrapper.pid, false);
	sleep_for(pick(MILLISECOND));
	close(run->wrapper.input);
	run->wrapper.input = -1;
	status = command_wait(&run->wrapper);
	expect(run, entered ? !status : run->may_be_refused && status == EXITED(75), status);
}

static void run_out_of_time(struct run *run)
{
	bool killed = run->fate == LOSES_ITS_WRAPPER, early = killed && one_in(2);
	int status;

	if (early) {
		sleep_for(pick(5 * MILLISECOND));
		must(!kill(run->wrapper.pid, SIGKILL));
	}
	if (enter(run) && one_in(8))
		extend(run, run->wrapper.pid, true);
	if (killed)
		must(!kill(run->wrapper.pid, SIGKILL));
	status = command_wait(&run->wrapper);
	expect(run, status == EXITED(124) || (killed && status == SIGKILL), status);
	board->out_of_time += status != SIGKILL;
	board->killed_wrappers += status == SIGKILL;
}

/* False if `cancel` missed the job, as it may one that has not started or has lost its record. */
static bool cancel(struct run *run, bool entered)
{
	struct command command;
	int status = command_run(&command, "cancel --label job-%" PRIu64, run->visit.id);
	bool waiter = strstr(command.said, "cancelled waiter");
	bool holder = strstr(command.said, "cancelled holder");
	/* Any holder whose file was deleted might be the one that was meant. */
	bool failed = status && !strstr(command.said, "it has no record");

	if (entered && (failed || !holder) &&
	    !board_deleted_since(run->visit.keys, run->outset.time))
		die("CANCEL: it missed 'gpulock %s': %s", run->words, command.said);
	if (!waiter && !holder)
		return false;
	if (ledger_is_alive(run->visit.id))
		die("CANCEL: 'gpulock %s', pid %d, outlived it, %" PRId64 " ms after starting: %s",
		    run->words, run->wrapper.pid,
		    (gpulock_clock_now() - run->outset.time) / MILLISECOND, command.said);
	status = command_wait(&run->wrapper);
	expect(run, status == SIGTERM || (run->stubborn && status == SIGKILL), status);
	board->cancelled_waiters += waiter;
	board->cancelled_holders += holder;
	return true;
}

static struct gpulock_lock *obstruct(const struct plan *plan)
{
	struct gpulock_request *request;
	struct gpulock_lock *lock;

	must(!gpulock_request_new(&request) &&
	     !gpulock_request_parse(request, plan->is_name ? "name" : "device",
				    plan->list[0] ? plan->list : "0,1,2,3") &&
	     !gpulock_acquire(request, &lock));
	gpulock_request_free(request);
	return lock;
}

/* Its limit ends it where the runner waits for something else too, or its record was deleted. */
static void give_way(struct run *run)
{
	struct gpulock_lock *lock = enter(run) ? obstruct(&run->plan) : NULL;
	int status = command_wait(&run->wrapper);

	expect(run, status == EXITED(75) || status == EXITED(124), status);
	board->yielded += status == EXITED(75);
	must(!gpulock_release(lock));
}

static pid_t start_bare_job(uint64_t id)
{
	pid_t pid = spawn();

	if (!pid) {
		ledger_show_life(id);
		pause();
		_exit(0);
	}
	while (!ledger_is_alive(id))
		sleep_for(MILLISECOND / 10);
	return pid;
}

/* The job is in the ledger for as long as it lives, so it is killed before a release or cancel. */
static void reserve(struct run *run)
{
	pid_t job = start_bare_job(run->visit.id), holder;
	bool by_pid = one_in(2);
	char *ids = run->wrapper.said;
	struct command command;
	int status;

	add(run, "reserve --quiet --json --time 2m");
	add_plan(run);
	if (by_pid)
		add(run, " --pid %d", job);
	run->outset = admin_outset();
	status = command_run(&run->wrapper, "%s", run->words);
	expect(run, !status && strstr(ids, "\"pid\": "), status);
	holder = atoi(strstr(ids, "\"pid\": ") + strlen("\"pid\": "));
	if (!run->plan.is_name) {
		must((ids = strstr(ids, IDS_IN_JSON)));
		ids += strlen(IDS_IN_JSON);
		ids[strcspn(ids, "\"")] = '\0';
	}
	enter_with(run, ids);
	if (one_in(3))
		extend(run, holder, false);
	must(!kill(job, SIGKILL) && waitpid(job, NULL, 0) == job);
	if (!by_pid && command_run(&command, "%s %d", one_in(2) ? "release" : "cancel", holder))
		die("RELEASE: 'gpulock %s': %s", run->words, command.said);
	board->reservations++;
}

static void meet_fate(struct run *run)
{
	switch (run->fate) {
	case FINISHES:
		finish_job(run, enter(run));
		break;
	case IS_CANCELLED_WAITING:
		while (!cancel(run, false))
			continue;
		break;
	case IS_CANCELLED_EARLY:
		sleep_for(pick(5 * MILLISECOND));
		if (!cancel(run, false))
			finish_job(run, enter(run));
		break;
	case IS_CANCELLED_INSIDE:
		if (!enter(run))
			finish_job(run, false);
		if (!cancel(run, true))
			finish_job(run, true);
		break;
	case YIELDS:
		give_way(run);
		break;
	default:
		run_out_of_time(run);
	}
}

void runner_act(int member)
{
	struct run run = { .fate = one_in(3) ? FINISHES : pick(FATES),
			   .plan = plan_choose(board_keys_of(member), false),
			   .visit.id = ledger_new_id(member) };
	struct gpulock_lock *obstacle = NULL;

	/* Filler may take a good part of a second to notice, and holds everyone up meanwhile. */
	if (run.fate == YIELDS && !one_in(10))
		run.fate = FINISHES;
	/* So that even a short soak sees one. */
	if (!board->yielded && one_in(2))
		run.fate = YIELDS;
	/* A keeper whose wrapper is killed becomes our child, and must end too. */
	must(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (run.fate == IS_CANCELLED_WAITING)
		obstacle = obstruct(&run.plan);
	if (run.fate == IS_RESERVED) {
		reserve(&run);
	} else {
		start(&run);
		meet_fate(&run);
	}
	must(!gpulock_release(obstacle));
	while (wait(NULL) > 0)
		;
	ledger_leave(member);
	sleep_for(pick(LONGEST_PAUSE));
}
