/* The options that stat, report, top and diff share. */
#ifndef CLI_REPORT_OPTIONS_H
#define CLI_REPORT_OPTIONS_H

#include "cli/input.h"

/* Groups over a struct sonde_report_options. */
extern const struct cli_option grouping_options[], table_options[], graph_options[];

// clang-format off
#define MIN_DURATION_OPTION(offset)                                                             \
    {0, "min-duration", "TIME", option_nanoseconds, offset,                                      \
     "only the calls and waits that take at least this long, as in 50us; a bare number is in ns"}
// clang-format on

option_parser option_tree, option_callers, option_callees; /* enum sonde_report_view */
option_parser option_limit; /* uint64_t, where 0 becomes the largest */

/* Completes the options once they are parsed, and checks them. */
struct sonde_error *report_options_settle(struct sonde_report_options *options);

/* Asks of a run what the report will need, and refuses a field that it surely cannot have. */
struct sonde_error *report_prepare_run(const struct sonde_report_options *options,
                                       struct sonde_run_options *run);

#endif
