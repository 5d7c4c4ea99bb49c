/* The threads and processes that the records speak of, as they were at the record in hand. */
#ifndef SOURCE_KERNEL_DECODE_TASKS_H
#define SOURCE_KERNEL_DECODE_TASKS_H

#include "base/vector.h"
#include "process/maps.h"
#include "unwind/space.h"

struct seen_process {
    pid_t pid;
    size_t thread_count;
    struct space *space;
    VECTOR(const struct stub_stretch *) our_code; /* that the probes put there */
};

struct seen_thread {
    struct seen_process *process;
    pid_t tid;
    const char *comm;    /* the catalog's; NULL if not known */
    uint32_t context;    /* 0 until an event needs it */
    int32_t last_cpu;    /* -1 before its first switch */
    uint32_t lent_stack; /* for its next departure */
    bool has_ended;
    bool has_execed;     /* since its records began */
    struct buffer calls; /* those that a kprobe or a uprobe has seen begin */
};

struct tasks {
    struct catalog *catalog;
    struct namer *namer;
    bool live; /* the ids are those of this machine, now */
    struct map threads, processes;
    VECTOR(pid_t) ended;
    int narrow_vdso; /* a copy of the one of 32-bit programs, or -1 */
};

void tasks_init(struct tasks *tasks, struct catalog *catalog, bool live);
void tasks_free(struct tasks *tasks);

/* Made if it is new. Each CPU's idle task is a thread apart, though all have the id 0. */
struct seen_thread *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid, int32_t cpu);
uint32_t tasks_context(struct tasks *tasks, struct seen_thread *thread);

void tasks_fork(struct tasks *tasks, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid);
void tasks_rename(struct tasks *tasks, pid_t pid, pid_t tid, const char *comm);
void tasks_exec(struct tasks *tasks, pid_t pid);
void tasks_exit(struct tasks *tasks, pid_t tid);
/* `fd` is the file, or -1 to look for it. */
void tasks_map(struct tasks *tasks, pid_t pid, const struct code_mapping *mapping, int fd);

/* Learns from /proc what a process had before its records began. */
void tasks_read_names(struct tasks *tasks, pid_t pid);
void tasks_read_mappings(struct tasks *tasks, pid_t pid);

void tasks_add_our_code(struct tasks *tasks, const struct stub_stretch *stretch);

#endif
