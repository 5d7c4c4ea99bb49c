/* The option parser, and the kinds of member that it fills. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/command.h"

option_parser option_flag;         /* bool */
option_parser option_ignored;      /* nothing */
option_parser option_text;         /* const char * */
option_parser option_list;         /* const char *const *, ended by NULL; each use adds one */
option_parser option_comma_list;   /* the same; each use adds the words between its commas */
option_parser option_ids;          /* const pid_t *, ended by 0, from words between commas */
option_parser option_number;       /* uint64_t */
option_parser option_positive;     /* uint64_t */
option_parser option_bytes;        /* uint64_t, from 4096, 64K, 8M or 1G */
option_parser option_seconds;      /* uint64_t ns, from 1.5, or with a unit as in 20us */
option_parser option_milliseconds; /* the same, where a bare number is in ms */
option_parser option_nanoseconds;  /* the same, where a bare number is in ns */

/*
 * Fills the invocation's settings and operands from `words`, which it reorders. The operands are
 * set even on failure, since the exit status depends on them.
 */
struct sonde_error *options_parse(const struct cli_command *command, char **words,
                                  struct invocation *invocation, bool *wants_help);

// clang-format off
/* Two entries of a table of options. */
#define WRAPPER_OPTIONS(wrappers_offset, no_fold_offset)                                    \
    {0, "wrapper", "GLOB", option_list, wrappers_offset,                                     \
     "charge the allocations of these functions to their callers, as with xmalloc"},         \
    {0, "no-fold", NULL, option_flag, no_fold_offset, "charge no allocations to callers"}
// clang-format on

#endif
