// SPDX-License-Identifier: MIT
/* A source of users for nsswitch.conf, as LDAP is. It knows 61001, and hangs on 61002. */
#include <pwd.h>
#include <unistd.h>

enum {
	NOT_FOUND,
	SUCCESS
};

int _nss_double_getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, int *error);

int _nss_double_getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, int *error)
{
	(void)buffer, (void)size, (void)error;
	if (uid == 61002)
		pause();
	*entry = (struct passwd){ "remote", "x", uid, uid, "", "/", "/bin/sh" };
	return uid == 61001 ? SUCCESS : NOT_FOUND;
}
