/* SPDX-License-Identifier: MIT */
/* A scene: what one process, the subject, asks for, and who else is about. */
#ifndef TESTS_FAULTS_SCENE_H
#define TESTS_FAULTS_SCENE_H

#include "support/actor.h"

/* Requests are in the words of request_from(), or this, for the first block of a scratch file. */
#define RANGE "range"

struct scene {
	const char *name;
	const char *request; /* the subject's */
	int timeout_ms; /* its clock runs fast, so any limit is cheap */
	int result; /* what it gets when nothing goes wrong */
	const char *rival; /* what nobody can have while it is inside; NULL: the same request */
	const char *partner; /* held from the start, alongside the subject */

	void (*set)(void); /* brings about the rest */
	void (*unblock)(void); /* takes that out of the way, once the subject has slept a while */
	void (*prepare)(void); /* runs in the subject, before the first step */
	void (*play)(const struct gpulock_request *request); /* NULL: play_with(request, NULL) */

	bool stays_blocked; /* `unblock` waits for the end */
	bool harmless; /* what `set` brought about is not in the subject's own way */
	bool nested; /* the subject and its rivals have the partner's token */
	bool orphaned; /* the partner leaves at the first chance */
	bool follower; /* a rival queues up behind the subject */
	bool apart; /* the cards are the driver's, and all others use a second directory */
	bool no_directory;
	bool needs_files; /* nothing is promised of it if they are deleted */
	bool in_child; /* the steps are those of the subject's child */
};

/* Up to one with no name. */
extern const struct scene scenes[];

/* Opens the file that RANGE is in. */
int range_file(void);

/* For plays: tells the sweep a library call's result. True for success. */
bool report(int result);
/* Acquires, calls `inside` if there is one, and releases. */
void play_with(const struct gpulock_request *request, void (*inside)(struct gpulock_lock *lock));

#endif
