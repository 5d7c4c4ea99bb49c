/* What a run needs from each of its sources. Every call comes from the thread that reads. */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H

#include "process/command.h"
#include "process/proc.h"
#include "stream/catalog.h"
#include "stream/event.h"

#include <sonde/run.h>

struct probe_list;
struct selection;
struct stub_log;

/* Lives as long as the sources. */
struct run_setup {
    struct sonde_run_options options;
    const struct probe_list *probes;   /* from options.probes and options.probe_files */
    const struct selection *selection; /* the same, with what -e names */
    struct catalog *catalog;
    struct stub_log *stubs;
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

struct source {
    const struct source_operations *operations;
    /* It cannot tell when the target is gone, so the run stops it once the others have ended. */
    bool blind_to_target;
    bool is_attached;
};

struct source_operations {
    struct sonde_error *(*attach)(struct source *source);
    /*
     * Optional, both. Attaching and letting go take time, so all sources are told at one moment to
     * begin reporting, and at another to end. `stop` follows the second, with no read between.
     */
    void (*open_window)(struct source *source);
    void (*close_window)(struct source *source);
    /* Optional. Once the command is released: waits until its own code is about to run. */
    struct sonde_error *(*await_start)(struct source *source);
    /*
     * Fills a zeroed batch without waiting. The watermark must advance while nothing happens.
     * The batch is marked last when the target is gone, or after `stop`, once all is delivered.
     */
    struct sonde_error *(*read)(struct source *source, struct batch *out);
    /* Lets the target go. Called once. */
    void (*stop)(struct source *source);
    /* Optional. After the last batch: appends the processes that it followed to the end. */
    void (*list_processes)(struct source *source, pid_list *out);
    void (*destroy)(struct source *source);

    /* Optional, both: change the probes between two reads. The definition is only borrowed. */
    struct sonde_error *(*add_probe)(struct source *source, const char *definition);
    /* Returns how many of the points, which are in order, were its own and still armed. */
    size_t (*remove_points)(struct source *source, const uint32_t *points, size_t count);
};

/* Checks what it can before there is a target. Leaves `*out` NULL if nothing asks for it. */
typedef struct sonde_error *source_factory(const struct run_setup *setup, struct source **out);

#endif
