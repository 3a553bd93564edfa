// SPDX-License-Identifier: MIT
/* Which processes carry a reservation's token. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/token.h"
#include "monitor/occupants.h"

#define TOKEN_IS "GPULOCK_TOKEN="

static bool has_grant(const char *variable, uint64_t digest)
{
	const char *token = strchr(variable, '=') + 1;
	struct token_entry entry;

	if (strncmp(variable, TOKEN_IS, strlen(TOKEN_IS)))
		return false;
	while (gpulock_token_next(&token, &entry) > 0)
		if (gpulock_token_digest(entry.grant) == digest)
			return true;
	return false;
}

/* -ENODATA if the process has written its title over its environment, as Ray's workers do. */
static int read_grant(pid_t pid, uint64_t digest)
{
	char path[32], *variable = NULL;
	size_t size = 0;
	FILE *environment;
	int found = 0;

	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	environment = fopen(path, "re");
	if (!environment)
		return -errno;
	while (!found && getdelim(&variable, &size, '\0', environment) > 0)
		found = strchr(variable, '=') ? has_grant(variable, digest) : -ENODATA;
	free(variable);
	fclose(environment);
	return found;
}

int gpulock_job_carries(pid_t pid, uint64_t digest)
{
	struct proc_stat stat = { .parent = pid };
	int found = read_grant(pid, digest);

	for (int step = 0; found == -ENODATA && step < 8 && !gpulock_proc_stat(stat.parent, &stat);
	     step++)
		found = read_grant(stat.parent, digest);
	return found;
}
