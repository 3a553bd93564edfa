// SPDX-License-Identifier: MIT
/* Users' names from the system, which may have them from LDAP or SSSD. */
#include <pwd.h>
#include <string.h>

#include "command.h"

/* Well within a tick, so that a directory server that hangs costs no waiter its place. */
#define PATIENCE (500 * MILLISECOND)

struct user {
	uid_t uid;
	char name[USER_SIZE];
};

static int ask(void *data)
{
	struct user *user = data;
	const struct passwd *entry = getpwuid(user->uid);

	if (entry)
		gpulock_text_clean(user->name, USER_SIZE, entry->pw_name);
	return 0;
}

/* Guarded by the global lock. Not per thread, which every start would pay to clear. */
static struct user known[256];

static void copy_locked(struct user *to, const struct user *from)
{
	gpulock_global_lock();
	*to = *from;
	gpulock_global_unlock();
}

void users_ask_system(uid_t uid, char name[USER_SIZE])
{
	static _Atomic int64_t given_up_until;
	struct user *place = &known[uid % COUNT_OF(known)], user;
	int64_t now = gpulock_clock_now();

	copy_locked(&user, place);
	if (user.uid != uid || !user.name[0]) {
		user.uid = uid;
		memcpy(user.name, name, USER_SIZE);
		if (now < given_up_until)
			return;
		if (gpulock_child_run("the user database", ask, &user, sizeof(user), now + PATIENCE,
				      -1)) {
			given_up_until = now + 60 * SECOND;
			return;
		}
		copy_locked(place, &user);
	}
	memcpy(name, user.name, USER_SIZE);
}
