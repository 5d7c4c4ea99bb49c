/* A run's target as perf_event_open sees it: some tasks, or some CPUs. */
#ifndef SOURCE_KERNEL_COLLECT_TARGET_H
#define SOURCE_KERNEL_COLLECT_TARGET_H

#include "source/kernel/system/settings.h"
#include "source/source.h"

enum following {
    FOLLOW_NOTHING,
    FOLLOW_THREADS,
    FOLLOW_ALL,
};

struct target_task {
    pid_t pid;
    pid_t tid; /* -1 for every task, or the descriptor of a control group */
    enum following following;
};

struct target {
    const struct run_setup *setup;
    VECTOR(struct target_task) tasks;
    struct cpu_list cpus;
    int cgroup; /* or -1 */
    bool system_wide;
};

/* Fills a target that must be freed even after a failure. */
struct sonde_error *target_find(const struct run_setup *setup, struct target *out);
void target_free(struct target *target);

/* Lists the tasks again, and says whether there is a new one. */
bool target_refresh(struct target *target);

/* The process of a thread; 0 if it is gone. */
pid_t target_process_of(pid_t tid);

/* Whether every process and thread that was named has ended. */
bool target_is_gone(const struct target *target);

#endif
