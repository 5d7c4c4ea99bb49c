/*
 * The threads of a run's target as /proc has them, without ptrace or perf events. New threads and
 * child processes are found by looking again at the processes that have run.
 */
#ifndef SOURCE_WALL_CENSUS_H
#define SOURCE_WALL_CENSUS_H

#include "process/maps.h"
#include "process/snapshot.h"
#include "target/setup.h"

struct counted_thread {
    pid_t tid;
    int schedule_file; /* its schedstat, or -1 */
    uint64_t schedule; /* a hash of what that last said */
    bool has_run;      /* since the round before, as far as is known */
    bool is_gone;      /* it goes at the next round, unless `visited` is set */
    /* The rest is the sampler's, and starts as zero. */
    bool is_settled; /* it was asleep when last seen, and its snapshot has been passed on */
    uint64_t sampled_at;
    struct snapshot *visited; /* while it is being stopped */
};

struct counted_process {
    pid_t pid;
    bool is_whole; /* otherwise only the threads of -t are wanted */
    bool is_new;   /* a child that was born since the last round; the sampler clears it */
    VECTOR(struct counted_thread) threads;
    /* The rest is the sampler's, and starts as zero. */
    struct process_maps maps;
    uint64_t code_size, maps_read_at;
};

/* Set `setup`; the rest starts as zero. */
struct census {
    const struct run_setup *setup;
    VECTOR(struct counted_process *) processes;
    pid_list ended;     /* processes, for the caller to take */
    struct map known;   /* the ids of processes that are counted, or are not to be */
    struct map threads; /* the ids of those that are counted */
};

struct sonde_error *census_begin(struct census *census);

/* Sets each thread's `has_run`, drops those that are gone, and adds the new ones. */
void census_update(struct census *census);

/* Whether the processes that the run was aimed at have all ended. */
bool census_target_is_gone(const struct census *census);

void census_free(struct census *census);

#endif
