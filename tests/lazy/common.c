// SPDX-License-Identifier: MIT
#include "lazy/common.h"

void use_machine(const char *description)
{
	char *path;

	machine_with_drivers(description);
	require(asprintf(&path, "%s:%s", build_path("tests/lazy"), getenv("PATH")) > 0);
	setenv("PATH", path, 1);
	setenv("DOUBLE_MEMORY", scratch_path("memory"), 1);
	free(path);
}

void type(struct command *job, const char *line)
{
	command_send(job, line);
	command_send(job, "\n");
}

/* The number after the last "[" before the next `text`. */
static pid_t expect_pid_before(struct command *job, const char *text)
{
	const char *at = command_expect(job, text);

	while (*--at != '[')
		continue;
	return atoi(at + 1);
}

pid_t start_shell(struct command *job, const char *const argv[])
{
	command_start(job, argv, NULL);
	type(job, "echo [$$ started]");
	return expect_pid_before(job, " started]");
}

pid_t expect_cards(struct command *job, const char *cards)
{
	pid_t pid = expect_pid_before(job, " on ");
	const char *said = job->out.text + job->out.seen;
	size_t length = (size_t)(command_expect(job, "]") - 1 - said);

	if (length != strlen(cards) || strncmp(said, cards, length))
		give_up(__FILE__, __LINE__, "not on %s: %s", cards, job->out.text);
	return pid;
}

pid_t type_for_cards(struct command *job, const char *line, const char *cards)
{
	type(job, line);
	return expect_cards(job, cards);
}

pid_t expect_awaiting(struct command *job)
{
	return expect_pid_before(job, " awaits]");
}

void hold_card(struct command *holder, const char *card)
{
	command_start(holder, RUN("-d", card, "sh", "-c", "echo held; cat"), NULL);
	command_expect(holder, "held");
}

bool card_is_free(const char *card)
{
	static struct command attempt;
	int status = command_complete(&attempt, RUN("-d", card, "-n", "true"));

	require(status == 0 || status == 75);
	return !status;
}

void await_free_card(const char *card)
{
	static struct command next;

	assert_runs(&next, RUN("-d", card, "true"), 0);
}

void await_waiters(int count)
{
	await(count_lock_files(".ticket") == count);
}

const char *history(void)
{
	static struct command command;

	assert_runs(&command, GPULOCK("history", "--json"), 0);
	return command.out.text;
}

double json_value(const char **text, const char *key)
{
	char quoted[64];

	snprintf(quoted, sizeof(quoted), "\"%s\":", key);
	assert_contains(*text, quoted);
	*text = strstr(*text, quoted) + strlen(quoted);
	return strtod(*text, NULL);
}
