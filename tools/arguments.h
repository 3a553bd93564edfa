/* The command line of a subcommand that takes no operands, and at most --json. */
#ifndef GPULOCK_TOOLS_ARGUMENTS_H
#define GPULOCK_TOOLS_ARGUMENTS_H

#include <stdbool.h>

#define CARRY_ON (-1)

/* Returns CARRY_ON, or an exit status after the help or a complaint. `json` may be NULL. */
int arguments_parse(int argc, char **argv, const char *help, bool *json);
/* The same, for what is left after the options. */
int arguments_end(int argc, char **argv);

#endif
