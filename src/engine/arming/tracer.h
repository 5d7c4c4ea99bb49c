/* What the arming policy knows: what is to be probed, in which files, and in which processes. */
#ifndef ENGINE_ARMING_TRACER_H
#define ENGINE_ARMING_TRACER_H

#include "engine/plan/kept_plans.h"
#include "engine/ptrace/tracees.h"

struct tracer {
    const struct run_setup *setup;
    struct definitions definitions;
    struct binaries binaries;
    struct kept_plans kept_plans;
    struct map program_verdicts; /* for arming/bare.h, by a hash of the file's identity */
    struct tracees tracees;
    struct milestones milestones;
    struct handover *handover;
    /* See serve_bystanders, which this is once the event loop runs. */
    bool (*serve_bystanders)(struct tracer *tracer, const struct process *busy);
    bool has_many_programs; /* at the start, so that a name which one lacks is no mistake yet */
};

/* Takes an error or NULL. While the run's first program starts, it is the run's; else a warning. */
void tracer_report_error(struct tracer *tracer, const struct process *process,
                         struct sonde_error *error);

/* An empty round of planning for a process. */
struct round process_round(struct tracer *tracer, const struct process *process);

#endif
