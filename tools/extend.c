// SPDX-License-Identifier: MIT
/* `gpulock extend`: checks that a longer limit is fair, and asks the keeper for it. */
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "own.h"
#include "run/run.h"

#define TIME_TO_ANSWER (10 * SECOND)

static const char help[] =
	"Usage: gpulock extend [PID] TIME\n"
	"Add TIME, such as 30m or 1h30m, to the limit of a job or reservation of yours.\n"
	"Inside one, PID may be left out. It is refused where that job went ahead of a\n"
	"waiter and would now delay it.\n\n"
	"  -h, --help  show this help\n";

static bool has_limit(const struct record *record)
{
	return record->ends_ms;
}

static int64_t limit_of(const struct record *record)
{
	return record->ends_ms - record->began.date;
}

/* More time than an enclosing job has would be a false promise. */
static int check_enclosing(const struct own *own, int64_t more)
{
	const struct record *record = &own->entry->record;

	for (size_t i = 0; i < own->roster.holder_count; i++) {
		const struct roster_entry *outer = &own->roster.holders[i];

		if (has_limit(&outer->record) && outer->record.ends_ms < record->ends_ms + more &&
		    !strcmp(outer->key, own->entry->key) &&
		    gpulock_path_step_in(&record->path, &outer->record.path))
			return failure(EBUSY,
				       "it is within the lock of pid %d, which ends sooner; extend "
				       "that first",
				       outer->pid);
	}
	return 0;
}

static int check_fairness(struct own *own, int64_t more)
{
	const struct record *record = &own->entry->record;
	struct extension job = { .keeper = record->keeper,
				 .pid_ns = record->process.pid_ns,
				 .queued = record->began.date - record->waited_ms,
				 .more = more };
	struct queue *queue = &own->roster.queue;
	const struct roster_entry *entry;
	const struct waiter *delayed;
	char most[UNITS_SIZE];

	/* The table has only whole seconds, which cannot tell who came first. */
	for (size_t i = 0; i < queue->waiter_count; i++)
		queue->waiters[i].since =
			entry_of(&own->roster, &queue->waiters[i])->record.began.date;
	delayed = gpulock_extension_judge(queue, &job);
	if (!delayed)
		return 0;
	entry = entry_of(&own->roster, delayed);
	/* Rounded down as far as it is printed, so that asking for it works. */
	job.more -= job.more % (job.more < 3600000 ? 1000 : job.more < 86400000 ? 60000 : 3600000);
	return failure(EBUSY,
		       "it started ahead of %s (pid %d), and would delay that job; the most that "
		       "is possible is %s",
		       entry->user, entry->record.process.pid, gpulock_format_time(most, job.more));
}

/* The keeper answers by rewriting its record. Returns the time that is left then, or an error. */
static int64_t await_limit(const struct own *own, int64_t limit)
{
	int64_t deadline = gpulock_clock_now() + TIME_TO_ANSWER, left = -1;

	while (left < 0 && gpulock_clock_now() < deadline && !relative_is_gone(&own->keeper)) {
		struct own now;

		poll(NULL, 0, 10);
		if (!own_find(&now, own->keeper.pid, has_limit) &&
		    limit_of(&now.entry->record) >= limit)
			left = MAX(now.entry->record.began.uptime + limit -
					   gpulock_moment_now().uptime,
				   0);
		own_free(&now);
	}
	return left >= 0 ? left
			 : failure(ETIMEDOUT,
				   "it is being ended already, or its keeper does not answer");
}

static int extend(struct own *own, int64_t more)
{
	const struct record *record = &own->entry->record;
	int64_t limit = roundup(limit_of(record) + more, EXTEND_UNIT_MS), left;
	char total[UNITS_SIZE], rest[UNITS_SIZE];
	int error;

	if (!has_limit(record))
		return failure(EINVAL, "it has no time limit");
	if (limit > MAX_LIMIT_MS)
		return failure(ERANGE, "a limit can be at most %d days",
			       (int)(MAX_LIMIT_MS / 86400000));
	if (record->ends_ms <= own->roster.queue.now)
		return failure(ETIME, "it has reached its limit, and is being ended");
	error = check_enclosing(own, more);
	if (!error && gpulock_user_self())
		error = check_fairness(own, more);
	if (error)
		return error;
	error = relative_send(&own->keeper, SIGNAL_EXTEND, (int)(limit / EXTEND_UNIT_MS));
	if (error)
		return failure(-error, "cannot ask its keeper: %s", strerror(-error));
	left = await_limit(own, limit);
	if (left >= 0)
		printf("pid %d now has a limit of %s, with %s left\n", own->entry->pid,
		       gpulock_format_time(total, limit),
		       gpulock_format_age(rest, (left + 500) / 1000));
	return (int)MIN(left, 0);
}

static int64_t parse_time(const char *text, bool has_pid)
{
	int64_t more;

	if (gpulock_parse_time(text, &more))
		die("%s", gpulock_message());
	if (!more || more > MAX_LIMIT_MS)
		die("the time must be more than 0, and at most %d days",
		    (int)(MAX_LIMIT_MS / 86400000));
	if (!has_pid && !text[strspn(text, DIGITS SPACES)])
		die("'%s' could be a PID or a time; give both, or a unit as in %ss", text, text);
	return more;
}

int command_extend(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	const char *words[2];
	size_t count = 0;
	struct own own;
	int64_t more;
	pid_t pid = 0;
	int error;

	while (next_argument(argc, argv, help, "h", options) == OPERAND)
		words[count++ % 2] = optarg;
	if (count < 1 || count > 2)
		die("give a PID and a time, as in 'gpulock extend 1234 30m'");
	if (count == 2 && parse_pid(words[0], &pid))
		return trouble();
	more = parse_time(words[count - 1], pid);
	error = own_find(&own, pid, has_limit);
	if (!error)
		error = extend(&own, more);
	if (error == -ENOENT && pid)
		complain("pid %d is not holding a lock", pid);
	else if (error == -ENOENT)
		complain("this process is in no job or reservation with a time limit; give a PID");
	else if (error)
		complain("cannot extend the job: %s", gpulock_message());
	own_free(&own);
	return error ? EXIT_TROUBLE : 0;
}
