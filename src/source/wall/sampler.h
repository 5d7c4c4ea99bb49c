/*
 * A thread that looks at every thread of the target, round after round. It only copies, so that it
 * keeps time while whoever takes its sightings loads debug information.
 */
#ifndef SOURCE_WALL_SAMPLER_H
#define SOURCE_WALL_SAMPLER_H

#include "process/maps.h"
#include "process/snapshot.h"
#include "target/setup.h"

enum sighting_kind {
    SIGHTING_THREAD,
    SIGHTING_MAPS, /* of a process, before the first snapshot that needs them */
    SIGHTING_THREAD_END,
    SIGHTING_PROCESS_END,
    SIGHTING_ROUND, /* every sighting before `time` has come */
};

struct sighting {
    enum sighting_kind kind;
    pid_t pid, tid;
    uint64_t time;
    uint64_t period;           /* since the thread's sample before */
    struct snapshot *snapshot; /* NULL if the thread has not run since its last */
    char comm[COMM_SIZE];      /* with a snapshot */
    struct process_maps *maps;
};

typedef VECTOR(struct sighting) sighting_list;

enum sampling {
    SAMPLE_ALL,
    SAMPLE_NEW_SLEEPS, /* stops no thread, and tells of each sleep once */
};

struct sampler;

struct sonde_error *sampler_new(const struct run_setup *setup, enum sampling what,
                                uint64_t period_ns, struct sampler **out);
struct sonde_error *sampler_start(struct sampler *sampler);
/* Waits for its thread, which lets go of the target. It may be called again. */
void sampler_stop(struct sampler *sampler);
/* Accepts NULL. */
void sampler_free(struct sampler *sampler);

/*
 * For any one thread: the sightings of the rounds that have ended, and how many had to be dropped.
 * Returns true once there will be no more.
 */
bool sampler_take(struct sampler *sampler, sighting_list *out, uint64_t *lost);
void sightings_free(sighting_list *sightings);

/* Once it has stopped: appends the processes that were still there. */
void sampler_list_processes(const struct sampler *sampler, pid_list *out);

#endif
