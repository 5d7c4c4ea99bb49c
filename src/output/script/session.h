/* The inside of a sonde_script. */
#ifndef OUTPUT_SCRIPT_SESSION_H
#define OUTPUT_SCRIPT_SESSION_H

#include "output/script/bindings.h"
#include "output/script/perform.h"
#include "source/bpf/tracer.h"

#include <sonde/script.h>

/* BEGIN, END or an interval. */
struct timed_clause {
    struct compiled_clause compiled;
    uint64_t due; /* of an interval */
};

struct sonde_script {
    struct sonde_script_options options;
    struct script *script;
    struct script_points points;
    VECTOR(struct timed_clause) timed;

    struct machine machine;
    struct script_source_state source;
    struct naming naming;
    struct performer performer;
    struct bindings bindings;

    /* Of a live run. */
    struct run_guest guest;
    struct ebpf_tracer *kernel; /* or NULL */
    struct sonde_run_options run;
    VECTOR(struct sonde_event_selection) events;
    struct command *command; /* or NULL */
    bool command_is_target;
    bool has_announced;

    uint64_t next_tick; /* the earliest `due` */
    uint64_t missed_ticks;
    uint64_t chores_due;
    uint64_t lost_lines; /* that have been told */
    uint32_t next_skip;
    size_t warnings_told;
    struct pool pool;
};

/* Makes the stores and runs BEGIN, whose output waits for session_announce. */
struct sonde_error *session_begin(struct sonde_script *session, const struct run_setup *setup,
                                  uint64_t shared_size);
/* Says how many probes there are, and does what BEGIN has asked for. Only the first call does. */
void session_announce(struct sonde_script *session);
void session_print_to(struct sonde_script *session, FILE *file);

#endif
