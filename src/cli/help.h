#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

void help_overview(FILE *file);
void help_for_command(const struct cli_command *command);

/* Finds a command by its name or alias. */
struct sonde_error *command_find(const char *name, const struct cli_command **out);

#endif
