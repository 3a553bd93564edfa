// SPDX-License-Identifier: MIT
#include "base/user.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void read_passwd(uid_t uid, char name[USER_SIZE])
{
	FILE *passwd = fopen("/etc/passwd", "re");
	char line[512];

	if (!passwd)
		return;
	while (fgets(line, sizeof(line), passwd)) {
		char *end = strchr(line, ':');
		const char *at = end ? strchr(end + 1, ':') : NULL;
		uint64_t number;

		if (at && gpulock_text_skip(&at, ':') &&
		    gpulock_text_number(&at, 10, UINT32_MAX, &number) && number == uid) {
			*end = '\0';
			gpulock_text_clean(name, USER_SIZE, line);
			break;
		}
	}
	fclose(passwd);
}

void (*gpulock_user_lookup)(uid_t uid, char name[USER_SIZE]) = read_passwd;

void gpulock_user_name(uid_t uid, char name[USER_SIZE])
{
	snprintf(name, USER_SIZE, "%u", uid);
	gpulock_user_lookup(uid, name);
}
