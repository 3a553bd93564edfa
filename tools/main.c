// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "gpulock.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", command_run, "wait for GPUs or a named lock, then run a command" },
	{ "reserve", command_run, "hold GPUs for a shell or a process, with no command" },
	{ "release", command_release, "give them back" },
	{ "extend", command_extend, "add to the time limit of a job or reservation" },
	{ "status", command_status, "show who holds each GPU, who is next and who else uses it" },
	{ "top", command_top, "show the same, live" },
	{ "cancel", command_cancel, "end waiters and holders" },
	{ "history", command_history, "show who has used what, and how long they waited" },
	{ "disable", command_disable, "let GPUs finish their jobs and take no more" },
	{ "enable", command_enable, "put them back in service" },
	{ "policy", command_policy, "show or set the order in which waiters are served" },
	{ "probe", command_probe, "tell whether there is a usable GPU" },
	{ "reap", command_reap, "remove what dead processes left in the lock directory" },
	{ "doctor", command_doctor, "check the set-up, and say how to fix it" },
};

static void usage(FILE *out)
{
	fputs("Usage: gpulock COMMAND [OPTION...]\n"
	      "Take turns on shared GPUs, with no service to run.\n\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\n  -h, --help     show this help; 'gpulock COMMAND --help' has the options\n"
	      "  -V, --version  show the version\n\n"
	      "Example:\n"
	      "  gpulock run -g 2 -- torchrun --standalone --nproc-per-node 2 train.py\n",
	      out);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1) {
		usage(stderr);
		return EXIT_TROUBLE;
	}
	if (!strcmp(argv[0], "-h") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "help")) {
		usage(stdout);
		return 0;
	}
	if (!strcmp(argv[0], "-V") || !strcmp(argv[0], "--version")) {
		printf("gpulock %s\n", GPULOCK_VERSION);
		return 0;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
	complain("unknown command '%s'; 'gpulock --help' lists them", argv[0]);
	return EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
	gpulock_user_lookup = users_ask_system;
	command_exit(dispatch(argc - 1, argv + 1));
}
