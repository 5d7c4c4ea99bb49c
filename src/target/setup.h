/* What a run tells its sources: the target, what is asked of it, and where events are described. */
#ifndef TARGET_SETUP_H
#define TARGET_SETUP_H

#include "process/command.h"
#include "process/proc.h"
#include "stream/tally.h"

#include <sonde/run.h>

struct inner_source;
struct probe_list;
struct run_setup;
struct selection;
struct stop_desk;
struct stub_log;

/* A consumer that takes part in its run, as a script does. */
struct run_guest {
    const struct probe_list *probes; /* beside those of the options */
    struct inner_source *source;     /* that runs them; NULL if it needs no engine */
    /* Called once there is a target, before anything attaches to it. */
    struct sonde_error *(*has_target)(void *data, const struct run_setup *setup);
    /* Called once, from any thread, just before the target's own code goes on with its probes. */
    void (*is_armed)(void *data);
    void *data;
    bool ends_command; /* with SIGTERM, if the run ends first */
    uint64_t rest_ns;  /* for which a run that has no source may sleep now */
};

/* Lives as long as the sources. */
struct run_setup {
    struct sonde_run_options options;
    const struct probe_list *probes;   /* from options.probes and options.probe_files */
    const struct selection *selection; /* the same, with what -e names */
    const struct tally_request *tallies;
    const struct run_guest *guest; /* or NULL */
    struct catalog *catalog;
    struct stub_log *stubs;
    struct stop_desk *stops;
    struct late_names *late_names;
    /* For any thread to set when a traced process crashes. */
    _Atomic uint64_t *latest_crash_ns;
    /* Held before its exec until every source is attached; NULL without a command. */
    struct command *command;
    /* The command is what is traced, rather than a bound on the run. */
    bool command_is_target;
    uint64_t start_ns; /* final when the window opens */
};

/* Whatever runs on some CPUs is traced, rather than some tasks. */
static inline bool run_is_system_wide(const struct run_setup *setup)
{
    return setup->options.all_cpus || setup->options.cpus || setup->options.cgroup;
}

#endif
