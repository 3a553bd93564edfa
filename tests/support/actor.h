/* SPDX-License-Identifier: MIT */
/* Actors: real processes that make one request each, and report what happens to it. */
#ifndef TESTS_SUPPORT_ACTOR_H
#define TESTS_SUPPORT_ACTOR_H

#include "support/library.h"
#include "support/sandbox.h"

#define USER_A 61001
#define USER_B 61002

/* Who an actor is. Users and namespaces need root. */
struct role {
	uid_t uid; /* 0: the suite's own */
	bool container; /* PID 1 of a new PID namespace, with its own /proc */
	const char *token; /* GPULOCK_TOKEN */
	const char *library; /* the path of a shared library to lock through */
	void (*prepare)(void); /* runs in the actor before it asks */
	void (*holding)(struct gpulock_lock *lock); /* runs in it once it has the lock */
};

struct actor_event {
	enum {
		ACTOR_WAITING,
		ACTOR_ANSWERED,
		ACTOR_RELEASED
	} kind;
	int result; /* of gpulock_acquire() or gpulock_release() */
	int ahead;
	char text[1024]; /* the progress line, the message, or the ids that it got */
	char token[2048];
};

struct actor {
	pid_t pid; /* as the suite sees it */
	pid_t child; /* the suite's own child: the actor, or its container's parent */
	int socket;
	struct actor_event last;
};

/*
 * A request from words such as "device=a,b fraction=1/4 wait=0": the options of
 * gpulock_request_parse(), "shared", and for this build's library one of the three below.
 */
#define WORD_NICE " flags=32"
#define WORD_PACK " flags=64"
#define WORD_SPREAD " flags=128"
struct gpulock_request *request_from(const char *words);
/* Makes such a request in this process. */
int acquire_words(const char *words, struct gpulock_lock **lock);
/* The result of such a request, after giving back whatever it got. */
int try_words(const char *words);
/* The value of GPULOCK_TOKEN for a lock's children. */
const char *token_of(struct gpulock_lock *lock);

/* `role` may be NULL. The sandbox's teardown disposes of actors. */
struct actor *actor_start(const struct role *role, const char *words);
/* Starts one, and requires that it gets the lock, or that it has to queue. */
struct actor *start_holder(const struct role *role, const char *words);
struct actor *start_waiter(const struct role *role, const char *words);

/* Waits for the result of its request. */
int actor_result(struct actor *actor);
/* Waits for its next report, which comes once a second, and requires that it still waits. */
void actor_next_report(struct actor *actor);
/* Requires that it looks again from now on, and still has to wait. */
void actor_still_waits(struct actor *actor);
/* Has it been answered by now? */
bool actor_answered(struct actor *actor);

/* Each returns once it has taken effect. */
void actor_release(struct actor *actor);
void actor_kill(struct actor *actor);
void actor_stop(struct actor *actor);
void actor_continue(struct actor *actor);

/* Forks into a new PID namespace with its own /proc. Returns 0 in its PID 1. */
pid_t fork_container(void);
/* Skips the test unless it can have users and containers. */
void need_containers(void);

#endif
