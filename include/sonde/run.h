/* Running sources on a target. */
#ifndef SONDE_RUN_H
#define SONDE_RUN_H

#include <sonde/source.h>
#include <sonde/stream.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One -e, with the --filter that followed it or NULL. */
struct sonde_event_selection {
    const char *names;
    const char *filter;
};

#define SONDE_HIGHEST_FREQUENCY UINT64_MAX /* that the kernel allows */

/* Zero is the default of every member. Everything pointed to must outlive the stream. */
struct sonde_run_options {
    size_t size; /* set to sizeof(struct sonde_run_options) */

    const char *const *probes; /* definitions, ended by NULL */
    const char *const *probe_files;
    const char *const *excludes;
    const struct sonde_event_selection *events; /* ended by one whose names are NULL */
    const struct sonde_source *source;          /* one's own, beside those */
    const char *vmlinux;
    uint64_t frequency;
    uint64_t period;
    uint64_t stack_bytes; /* how much of a stack the kernel copies for each sample */
    bool no_inlines;
    bool stacks;
    bool lossy;
    bool switches;   /* adds each departure of a thread from its CPU, and each return */
    bool uretprobes; /* allows %return and %call in programs under a system-wide run */
    /* The consumer wants only a count for each point, so sources may add up by themselves. */
    bool counts_suffice;
    bool probes_may_change; /* so that any probe can be added while the run goes on */
    /* How often counters are read, from the start of the run; else only at its end. */
    uint64_t totals_interval_ns;

    char *const *command; /* ended by NULL */
    const pid_t *pids;    /* ended by 0 */
    const pid_t *tids;
    const char *cpus;
    const char *cgroup;
    bool all_cpus;
    bool no_inherit;
    uint64_t duration_ns;

    /* Told of long work, from any thread; then with NULL when that work is over. */
    void (*progress)(void *progress_data, const char *text);
    void *progress_data;

    /* For the heap event. */
    const char *const *allocators; /* the program's own, as in "pool_get(_,size)" */
    uint64_t heap_sample_bytes;    /* keeps one allocation in about this many bytes */
    /* The consumer does no accounting, so it gets no stacks and no frees beyond those asked for. */
    bool events_stand_alone;

    bool cache_counters; /* beside the default ones */
    uint8_t unused[6];   /* was padding, which older programs may not have cleared */

    bool descendants; /* with `pids`, also the processes below them that already run */

    const char *const *spans; /* each 'START .. END'; ended by NULL */
    /* The name of a span or of a %call. Only the events inside one are kept, with its fields. */
    const char *within;

    /* For sonde_report_start_run: allows eBPF. Only that report can then read the stream. */
    bool adds_up_in_kernel;
    /* Told, as the run starts, how each of the kernel's events is collected, and why. */
    void (*tell_way)(void *tell_way_data, const char *event, const char *way);
    void *tell_way_data;

    /* For the syscalls event. */
    uint64_t buffer_bytes; /* at which the buffers of system calls are cut; 64 by default */
    bool failed_only;      /* keeps only those that fail, each with both its events at its end */

    uint64_t frames; /* an enum sonde_frames */
};

/*
 * Starts the target with its sources armed. On failure none of the command's own code has run,
 * and an attached process is as it was.
 */
SONDE_API struct sonde_error *sonde_run_start(const struct sonde_run_options *options,
                                              struct sonde_stream **out);

struct sonde_self;

/*
 * The same on the calling program, from a helper process that this forks. The options name no
 * target but perhaps `tids`. Events gather in memory, compressed, until sonde_self_finish.
 */
SONDE_API struct sonde_error *sonde_self_start(const struct sonde_run_options *options,
                                               struct sonde_self **out);

/* Removes the probes, and gives what they saw. Frees `self`, also on failure. */
SONDE_API struct sonde_error *sonde_self_finish(struct sonde_self *self, struct sonde_stream **out);

/* These change the probes of a run that is going. Call them from the thread that reads it. */
SONDE_API struct sonde_error *sonde_run_add_probe(struct sonde_stream *stream,
                                                  const char *definition);
/* Removes the points whose events have this name, or one that it matches as a glob. */
SONDE_API struct sonde_error *sonde_run_remove_probe(struct sonde_stream *stream,
                                                     const char *event);

#ifdef __cplusplus
}
#endif

#endif
