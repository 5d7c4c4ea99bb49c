/* Which calls -e syscalls shows: by their names, --filter and --failed. */
#ifndef SOURCE_SYSTEM_CALLS_CHOICES_H
#define SOURCE_SYSTEM_CALLS_CHOICES_H

#include "engine/reader/calls.h"
#include "fetch/compile/value_condition.h"
#include "source/system_calls/calls.h"
#include "target/setup.h"

enum call_showing {
    SHOW_NEVER,
    SHOW_ALWAYS,
    SHOW_BY_ENTRY, /* if its arguments pass a filter */
    SHOW_BY_EXIT,  /* only its end can tell */
};

/* All zero until call_choices_read. */
struct call_choices {
    uint8_t showing[CALL_NUMBERS];
    uint32_t types[CALL_NUMBERS];     /* in the catalog, for those that may be shown */
    VECTOR(struct call_choice *) all; /* one for each name in an -e */
    bool failed_only;
    struct catalog *catalog;
    struct pool pool;
};

/* Also adds the types of those calls to the catalog. */
struct sonde_error *call_choices_read(struct call_choices *choices, const struct run_setup *setup,
                                      const struct call_kinds *kinds);
void call_choices_free(struct call_choices *choices);

/* For the enter or the exit that decides, whose payload is `fields`. */
bool call_is_chosen(struct call_choices *choices, const struct made_call *call, uint32_t point,
                    struct cursor fields, uint64_t duration, struct undecided *undecided);

#endif
