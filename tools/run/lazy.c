// SPDX-License-Identifier: MIT
/* The keeper of a lazy job: whom it answers, and when it takes and releases the lock. */
#include "run/lazy.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "command.h"

/* The lock is kept across a gap this long. */
#define LONGEST_GAP (700 * MILLISECOND)
/* For this long, short processes may pass it on from one to the next. */
#define LONGEST_CHAIN (10 * SECOND)
/* A process closes its connection before the driver has let go of it. */
#define LOOK_AGAIN (100 * MILLISECOND)
#define STOP_CHECK (500 * MILLISECOND)

struct asker {
	int fd; /* -1 once it is closed */
	struct relative process;
	char *ids, *mask; /* its question, while it waits for an answer; one allocation */
	bool knows_of_queue;
	int64_t admitted; /* when, or 0 */
};

static struct {
	int listener;
	struct asker *askers;
	size_t asker_count;
	struct family users; /* who have been admitted, and have yet to end */
	struct lazy_wait wait;
	int64_t idle_since, chain_end; /* or 0 */
	int64_t eldest; /* the earliest admission among those who were last seen connected */
	int64_t load_sum, load_time, memory_peak; /* of earlier grants */
	bool has_memory_peak;
} lazy;

/* The keeper waits for signals alone. */
static int raise_sigio(int fd)
{
	return fcntl(fd, F_SETOWN, getpid()) || fcntl(fd, F_SETFL, O_ASYNC | O_NONBLOCK);
}

int lazy_listen(const struct job *job)
{
	struct sockaddr_un address;
	socklen_t length = gpulock_lazy_address(job->options->plan->job, &address);
	struct rlimit files;

	lazy.wait.options = job->options;
	/* The caller's stderr, if it has one, stays open for the wait line. */
	lazy.wait.may_print =
		!fcntl(STDERR_FILENO, F_GETFD) && !fcntl(STDERR_FILENO, F_SETFD, FD_CLOEXEC);
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	lazy.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (lazy.listener < 0 || raise_sigio(lazy.listener) ||
	    bind(lazy.listener, (struct sockaddr *)&address, length) ||
	    listen(lazy.listener, SOMAXCONN))
		return failure(EIO, "--lazy: cannot make a socket: %s", strerror(errno));
	return 0;
}

/* Or else the keeper would keep the caller's pipe open after the wrapper has gone. */
static void close_stderr(void)
{
	int null = lazy.wait.may_print ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;

	lazy.wait.may_print = false;
	if (null >= 0)
		dup2(null, STDERR_FILENO);
	gpulock_fd_close(&null);
}

/* With copies of the descriptors of `hold`, unless that is NULL. False if it could not be sent. */
static bool answer(const struct asker *asker, int error, const char *text, size_t length,
		   const struct hold *hold)
{
	int fds[1 + DRIVER_FILES + MAX_DEVICES];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fds))] = { 0 };
	struct iovec parts[] = { { lazy.wait.options->plan->job + LAZY_HALF, LAZY_HALF },
				 { &(int32_t){ error }, sizeof(int32_t) },
				 { (char *)text, length } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
	size_t count = 0;

	if (hold) {
		fds[count++] = hold->dir.fd;
		for (size_t i = 0; i < hold->dir.driver_count; i++)
			fds[count++] = hold->dir.driver_fds[i];
		for_each_held (claim, hold)
			fds[count++] = claim->file.fd;
		message.msg_control = control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
		*CMSG_FIRSTHDR(&message) =
			(struct cmsghdr){ .cmsg_len = CMSG_LEN(count * sizeof(int)),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), fds, count * sizeof(int));
	}
	return length < LAZY_TEXT_SIZE && sendmsg(asker->fd, &message, MSG_NOSIGNAL) >= 0;
}

static void forget_question(struct asker *asker)
{
	free(asker->ids);
	asker->ids = asker->mask = NULL;
}

static void hang_up(struct asker *asker)
{
	forget_question(asker);
	gpulock_fd_close(&asker->fd);
}

/* With the thread's message. Unless `job` is NULL, that fails the run. */
static void refuse(struct asker *asker, int error, struct job *job)
{
	if (job)
		job_note_refusal(job, error);
	answer(asker, error, gpulock_message(), strlen(gpulock_message()), NULL);
	hang_up(asker);
}

/* The search fails if a process in between ends meanwhile, as a launcher may. */
static bool is_descendant(pid_t pid, pid_t ancestor)
{
	for (int attempt = 0; pid && attempt < 2; attempt++)
		if (gpulock_proc_descends_from(pid, ancestor))
			return true;
	return false;
}

/* Anyone can connect, but the keeper could neither wait for nor end a process outside its job. */
static bool is_of_job(struct asker *asker, struct job *job)
{
	struct ucred peer;

	if (getsockopt(asker->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    relative_identify(&asker->process, peer.pid) || !is_descendant(peer.pid, getpid()))
		return false;
	if (peer.uid == geteuid() || !peer.uid || !geteuid())
		return true;
	job_note_refusal(job, failure(EPERM, "pid %d runs as another user", peer.pid));
	return false;
}

static void accept_askers(struct job *job)
{
	struct asker asker = { 0 };

	while ((asker.fd = accept4(lazy.listener, NULL, NULL, SOCK_CLOEXEC)) >= 0)
		if (!is_of_job(&asker, job) || raise_sigio(asker.fd) ||
		    array_append(lazy.askers, lazy.asker_count, asker))
			close(asker.fd);
}

/* Reads its question, or finds that it has gone. */
static void hear(struct asker *asker)
{
	ssize_t length = recv(asker->fd, NULL, 0, MSG_PEEK | MSG_TRUNC);

	if (length < 0 && errno == EAGAIN)
		return;
	if (length <= 0 || asker->ids || asker->admitted ||
	    !(asker->ids = calloc(1, (size_t)length + 1)) ||
	    recv(asker->fd, asker->ids, (size_t)length, 0) != length)
		hang_up(asker);
	else if (strlen(asker->ids) + 1 < (size_t)length)
		asker->mask = strchr(asker->ids, '\0') + 1;
}

static void hear_all(struct job *job)
{
	size_t kept = 0;

	accept_askers(job);
	for (size_t i = 0; i < lazy.asker_count; i++) {
		if (lazy.askers[i].fd >= 0)
			hear(&lazy.askers[i]);
		if (lazy.askers[i].fd >= 0)
			lazy.askers[kept++] = lazy.askers[i];
	}
	lazy.asker_count = kept;
}

static int admit(struct asker *asker, struct gpulock_lock *lock, const struct selection *places)
{
	struct buffer changes = { 0 };
	int error = lazy_mask_write(lock, places, &changes);

	if (!error)
		error = family_add(&lazy.users, &asker->process);
	if (!error && !answer(asker, 0, changes.data, changes.length, lock->hold) && errno != EPIPE)
		error = failure_errno("cannot hand the lock to pid %d", asker->process.pid);
	free(changes.data);
	forget_question(asker);
	asker->admitted = gpulock_clock_now();
	lazy.idle_since = 0;
	return error;
}

/* True if it has to wait for the lock. It is told so once the job is known to be `queued`. */
static bool serve(struct asker *asker, struct gpulock_lock *lock, bool queued, struct job *job)
{
	static const char no_cards[] = "CUDA_VISIBLE_DEVICES=";
	size_t count = lock ? lock->selection.count : job->options->plan->count;
	struct selection places;
	int error = lazy_mask_read(asker->mask, asker->ids, lock, count, &places);

	if (!error && !places.count) {
		answer(asker, 0, no_cards, sizeof(no_cards), NULL);
		hang_up(asker);
	} else if (error || (lock && (error = admit(asker, lock, &places)))) {
		refuse(asker, error, job);
	} else if (!lock && job->ending) {
		refuse(asker, failure(ECANCELED, "its job is being ended"), NULL);
	} else if (!lock && queued && !asker->knows_of_queue) {
		asker->knows_of_queue = answer(asker, -EINPROGRESS, "", 0, NULL);
	}
	return asker->ids;
}

static void finish_wait(struct supervisor *supervisor, struct watching *watch)
{
	struct job *job = supervisor->job;
	struct gpulock_lock *lock;
	int error;

	lazy_wait_finish(&lazy.wait);
	lock = lazy.wait.lock;
	if (!lock)
		error = failure(-lazy.wait.error, "%s", lazy.wait.message);
	else /* Once the command has ended, the supervisor names another process. */
		error = job->ended ? 0 : private_lock_set_job(lock, job->command);
	if (!lock || (error && !is_out_of_space(error))) {
		for (size_t i = 0; i < lazy.asker_count; i++)
			if (lazy.askers[i].ids && error != -ECANCELED)
				refuse(&lazy.askers[i], error, job);
		gpulock_release(lock);
		return;
	}
	supervisor->lock = lock;
	supervisor->named.pid = 0;
	supervisor->next_witness = lazy.idle_since = lazy.chain_end = 0;
	if (job->options->limit_ms)
		job_set_deadline(job, gpulock_clock_now() + job->options->limit_ms * MILLISECOND,
				 0);
	report_grant(job, lock);
	watch_follow(watch, lock);
}

/* The history gets what was measured under each grant, and the report the whole. */
static void release(struct supervisor *supervisor, struct watching *watch)
{
	struct job *job = supervisor->job;
	struct conduct *conduct = &job->findings.conduct;

	job->grants.held += gpulock_clock_now() - job->grants.held_since;
	job->grants.held_since = 0;
	supervisor_unlock(supervisor, job->ended ? ending_of(job) : ENDED_RELEASED);
	lazy.load_sum += conduct->load_sum;
	lazy.load_time += conduct->load_time;
	lazy.memory_peak = MAX(lazy.memory_peak, conduct->memory_peak);
	lazy.has_memory_peak |= conduct->has_memory_peak;
	conduct->load_sum = conduct->load_time = conduct->memory_peak = 0;
	conduct->has_memory_peak = false;
	/* The wrapper has yet to say which limit an ended job reached. */
	if (!job->ending)
		job_set_deadline(job, NEVER, 0);
	watch_follow(watch, NULL);
}

/* Of those who are still connected; NEVER if there is none. */
static int64_t first_admission(void)
{
	int64_t first = NEVER;

	for (size_t i = 0; i < lazy.asker_count; i++)
		if (lazy.askers[i].admitted && lazy.askers[i].fd >= 0)
			first = MIN(first, lazy.askers[i].admitted);
	return first;
}

/* Whoever comes late in a chain must still find nearly all of the time limit left. */
static int64_t latest_in_limit(const struct job *job, int64_t start)
{
	return job->options->limit_ms ? start + job->options->limit_ms * MILLISECOND / 10 : NEVER;
}

static bool is_past_chain(const struct job *job, int64_t start)
{
	return gpulock_clock_now() >= MIN(start + LONGEST_CHAIN, latest_in_limit(job, start));
}

/*
 * Short processes that overlap, as under `make -j`, leave no gap. So while someone else waits, new
 * ones are held back until the rest have ended. One that lasts may be waiting for a new one, and
 * then they are let in after all.
 */
static bool is_draining(const struct supervisor *supervisor, const struct watching *watch)
{
	const struct gpulock_lock *lock = supervisor->lock;
	const struct job *job = supervisor->job;

	if (first_admission() != NEVER)
		lazy.eldest = first_admission();
	return lock && !job->ending && !lazy.idle_since && is_past_chain(job, lock->hold->taken) &&
	       !is_past_chain(job, lazy.eldest) &&
	       (private_lock_is_wanted_elsewhere(lock) ||
		(watch->inventory && sample_is_wanted(watch, &lock->hold->dir)));
}

static bool is_part_of_user(pid_t pid)
{
	for_each_member (user, &lazy.users)
		if (pid == user->pid || is_descendant(pid, user->pid))
			return true;
	return false;
}

/* Releases the lock if nobody has used it for long enough, and returns when to look again. */
static int64_t release_if_due(struct supervisor *supervisor, struct watching *watch)
{
	const struct job *job = supervisor->job;
	int64_t now = gpulock_clock_now(), due;

	family_refresh(&lazy.users);
	/* A command that is being ended may yet need the cards, to save its work. */
	if (!supervisor->lock || first_admission() != NEVER || (job->ending && !job->ended))
		return NEVER;
	for_each_member (user, &lazy.users)
		if (!user->has_ended)
			return now + LOOK_AGAIN;
	if (!lazy.idle_since)
		lazy.idle_since = now;
	if (!lazy.chain_end)
		lazy.chain_end = MIN(now + LONGEST_CHAIN,
				     latest_in_limit(job, supervisor->lock->hold->taken));
	/* Filler that kept the lock across a gap could be ended for a card that it is not using. */
	due = job->ended || job->options->yields
		      ? now
		      : MIN(lazy.idle_since + LONGEST_GAP, lazy.chain_end);
	if (now < due)
		return due;
	release(supervisor, watch);
	return NEVER;
}

/* A process that has the cards or waits for them, or that stands in for a forked one; or 0. */
static pid_t find_user(const struct supervisor *supervisor)
{
	for_each_member (user, &lazy.users)
		if (!user->has_ended)
			return user->pid;
	for (size_t i = 0; i < lazy.asker_count; i++)
		if (lazy.askers[i].ids)
			return lazy.askers[i].process.pid;
	if (first_admission() == NEVER)
		return 0;
	return supervisor->named.pid ? supervisor->named.pid : supervisor->job->command;
}

void lazy_begin(struct supervisor *supervisor, struct watching *watch)
{
	if (!supervisor->job->options->plan)
		return;
	watch_follow(watch, supervisor->lock);
	gpulock_release(supervisor->lock);
	supervisor->lock = NULL;
}

int64_t lazy_advance(struct supervisor *supervisor, struct watching *watch)
{
	struct job *job = supervisor->job;
	bool asked = false, wanted = false, draining;
	int64_t wake;

	if (!job->options->plan)
		return NEVER;
	if (job->worker || getppid() != job->wrapper)
		close_stderr();
	hear_all(job);
	/* Before anyone new is admitted, so that the shortest gap is seen. */
	release_if_due(supervisor, watch);
	if (lazy.wait.done)
		finish_wait(supervisor, watch);
	draining = is_draining(supervisor, watch);
	for (size_t i = 0; i < lazy.asker_count; i++) {
		struct asker *asker = &lazy.askers[i];
		bool held_back = asker->ids && draining && !is_part_of_user(asker->process.pid);

		if (!asker->ids || !serve(asker, held_back ? NULL : supervisor->lock,
					  held_back || lazy.wait.queued, job))
			continue;
		asked = true;
		if (held_back)
			lazy.chain_end = gpulock_clock_now();
		/* One that is stopped would get the cards only to sit on them. */
		wanted |= relative_refresh(&asker->process) && asker->process.stat.state != 'T';
	}
	if (!wanted && lazy.wait.running)
		finish_wait(supervisor, watch);
	wake = release_if_due(supervisor, watch);
	if (wanted && !supervisor->lock && !lazy.wait.running)
		lazy_wait_start(&lazy.wait);
	supervisor->user = find_user(supervisor);
	return MIN(wake, asked ? gpulock_clock_now() + STOP_CHECK : NEVER);
}

void lazy_end(struct supervisor *supervisor, struct watching *watch)
{
	struct conduct *conduct = &supervisor->job->findings.conduct;

	if (!supervisor->job->options->plan)
		return;
	gpulock_fd_close(&lazy.listener);
	for (size_t i = 0; i < lazy.asker_count; i++)
		hang_up(&lazy.askers[i]);
	if (lazy.wait.running)
		finish_wait(supervisor, watch);
	if (supervisor->lock)
		release(supervisor, watch);
	conduct->load_sum = lazy.load_sum;
	conduct->load_time = lazy.load_time;
	conduct->memory_peak = lazy.memory_peak;
	conduct->has_memory_peak = lazy.has_memory_peak;
	close_stderr();
}
