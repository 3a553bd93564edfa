// SPDX-License-Identifier: MIT
#include "support/actor.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

struct gpulock_request *request_from(const char *words)
{
	struct gpulock_request *request;
	char copy[1024], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", words);
	require(!library.request_new(&request));
	for (char *word; (word = strtok_r(rest, " ", &rest));) {
		const char *option = strsep(&word, "=");

		if (!strcmp(option, "flags"))
			require(!library.request_set_flags(request, (unsigned int)atoi(word)));
		else if (word ? library.request_parse(request, option, word)
			      : strcmp(option, "shared") || library.request_set_shared(request))
			give_up(__FILE__, __LINE__, "%s: %s", words, library.message());
	}
	return request;
}

int acquire_words(const char *words, struct gpulock_lock **lock)
{
	struct gpulock_request *request = request_from(words);
	int result = library.acquire(request, lock);

	library.request_free(request);
	return result;
}

int try_words(const char *words)
{
	struct gpulock_lock *lock;
	int result = acquire_words(words, &lock);

	require(!library.release(lock));
	return result;
}

const char *token_of(struct gpulock_lock *lock)
{
	const char *const *change;

	require(!library.lock_environment(lock, &change));
	while (*change && !gpulock_text_field(*change, "GPULOCK_TOKEN="))
		change++;
	require(*change);
	return strchr(*change, '=') + 1;
}

pid_t fork_container(void)
{
	pid_t pid;

	require(!unshare(CLONE_NEWPID | CLONE_NEWNS));
	pid = sandbox_fork();
	if (!pid) {
		require(!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
		require(!mount("proc", "/proc", "proc", 0, NULL));
	}
	return pid;
}

void need_containers(void)
{
	pid_t pid;

	need_root();
	pid = sandbox_fork();
	if (!pid)
		_exit(unshare(CLONE_NEWPID | CLONE_NEWNS) != 0);
	if (sandbox_wait(pid))
		skip_because("cannot make PID namespaces here");
}

static int tell_progress(void *data, int64_t waited_ms, int ahead, const char *text)
{
	struct actor_event event = { .kind = ACTOR_WAITING, .ahead = ahead };

	(void)waited_ms;
	snprintf(event.text, sizeof(event.text), "%s", text);
	/* Nobody may be listening, and a waiter that blocked here would lose its turn. */
	send(*(int *)data, &event, sizeof(event), MSG_DONTWAIT | MSG_NOSIGNAL);
	return 0;
}

static void tell(int socket, const struct actor_event *event)
{
	require(TEMP_FAILURE_RETRY(send(socket, event, sizeof(*event), 0)) == sizeof(*event));
}

static void do_nothing(int signal)
{
	(void)signal;
}

static _Noreturn void act(const struct role *role, const char *words, int socket)
{
	struct actor_event event = { .kind = ACTOR_ANSWERED };
	struct gpulock_request *request;
	struct gpulock_lock *lock;
	char order;

	/* A signal makes a waiter look again and report, without waiting for the next second. */
	signal(SIGURG, do_nothing);
	if (role->library)
		library_load(role->library);
	request = request_from(words);
	if (role->uid)
		become_user(role->uid);
	if (role->token)
		setenv("GPULOCK_TOKEN", role->token, 1);
	if (role->prepare)
		role->prepare();
	library.request_set_progress(request, tell_progress, &socket);
	event.result = library.acquire(request, &lock);
	if (event.result)
		snprintf(event.text, sizeof(event.text), "%s", library.message());
	else
		snprintf(event.token, sizeof(event.token), "%s", token_of(lock));
	for (int i = 0; library.lock_id(lock, i); i++)
		gpulock_text_append(event.text, sizeof(event.text), "%s%s", i ? "," : "",
				    library.lock_id(lock, i));
	if (lock && role->holding)
		role->holding(lock);
	tell(socket, &event);
	if (TEMP_FAILURE_RETRY(recv(socket, &order, 1, 0)) == 1)
		tell(socket, &(struct actor_event){ .kind = ACTOR_RELEASED,
						    .result = library.release(lock) });
	/* It lives on, so that a test sees what the release did and not what an exit would. */
	for (;;)
		pause();
}

static _Noreturn void mind_container(const struct role *role, const char *words, int socket)
{
	pid_t pid = fork_container();

	if (!pid) {
		char go;

		require(recv(socket, &go, 1, 0) == 1);
		act(role, words, socket);
	}
	require(send(socket, &pid, sizeof(pid), 0) == sizeof(pid));
	sandbox_wait(pid);
	_exit(0);
}

static void dispose(void *data)
{
	struct actor *actor = data;

	close(actor->socket);
	free(actor);
}

struct actor *actor_start(const struct role *role, const char *words)
{
	static const struct role plain;
	struct actor *actor;
	int sockets[2];
	pid_t pid;

	role = role ? role : &plain;
	require(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	pid = sandbox_fork();
	if (!pid && role->container)
		mind_container(role, words, sockets[1]);
	if (!pid)
		act(role, words, sockets[1]);
	close(sockets[1]);
	actor = malloc(sizeof(*actor));
	require(actor);
	*actor = (struct actor){ .pid = pid, .child = pid, .socket = sockets[0] };
	sandbox_defer(dispose, actor);
	if (role->container) {
		require(recv(actor->socket, &actor->pid, sizeof(pid), 0) == sizeof(pid));
		require(send(actor->socket, "", 1, 0) == 1);
	}
	return actor;
}

static bool listen_for(struct actor *actor, int timeout_ms)
{
	struct pollfd ready = { .fd = actor->socket, .events = POLLIN };

	if (TEMP_FAILURE_RETRY(poll(&ready, 1, timeout_ms)) != 1)
		return false;
	require(recv(actor->socket, &actor->last, sizeof(actor->last), 0) == sizeof(actor->last));
	return true;
}

int actor_result(struct actor *actor)
{
	time_t started = time(NULL);

	while (actor->last.kind == ACTOR_WAITING) {
		if (time(NULL) - started > PATIENCE_MS / 1000)
			give_up(__FILE__, __LINE__, "still waiting: %s", actor->last.text);
		require(listen_for(actor, PATIENCE_MS));
	}
	return actor->last.result;
}

bool actor_answered(struct actor *actor)
{
	while (actor->last.kind == ACTOR_WAITING && listen_for(actor, 0))
		;
	return actor->last.kind != ACTOR_WAITING;
}

static void require_waiting(const struct actor *actor)
{
	if (actor->last.kind != ACTOR_WAITING)
		give_up(__FILE__, __LINE__, "did not wait: %d, %s", actor->last.result,
			actor->last.text);
}

void actor_next_report(struct actor *actor)
{
	require_waiting(actor);
	require(listen_for(actor, PATIENCE_MS));
	require_waiting(actor);
}

void actor_still_waits(struct actor *actor)
{
	actor_answered(actor);
	/* The first report may be about a look that began earlier. */
	for (int i = 0; i < 2; i++) {
		require_waiting(actor);
		/* A signal that comes while it is awake is lost, so keep nudging. */
		for (int nudges = 0; !kill(actor->pid, SIGURG) && !listen_for(actor, 1); nudges++)
			require(nudges < PATIENCE_MS);
	}
	require_waiting(actor);
}

struct actor *start_holder(const struct role *role, const char *words)
{
	struct actor *actor = actor_start(role, words);

	if (actor_result(actor))
		give_up(__FILE__, __LINE__, "%s: %s", words, actor->last.text);
	return actor;
}

struct actor *start_waiter(const struct role *role, const char *words)
{
	struct actor *actor = actor_start(role, words);

	actor_next_report(actor);
	return actor;
}

void actor_release(struct actor *actor)
{
	require(!actor_result(actor) && send(actor->socket, "", 1, 0) == 1);
	require(listen_for(actor, PATIENCE_MS) && actor->last.kind == ACTOR_RELEASED);
	require(!actor->last.result);
}

void actor_kill(struct actor *actor)
{
	require(!kill(actor->pid, SIGKILL));
	sandbox_wait(actor->child);
}

void actor_stop(struct actor *actor)
{
	siginfo_t info;

	require(actor->pid == actor->child && !kill(actor->pid, SIGSTOP));
	require(!waitid(P_PID, (id_t)actor->pid, &info, WSTOPPED));
}

void actor_continue(struct actor *actor)
{
	require(!kill(actor->pid, SIGCONT));
}
