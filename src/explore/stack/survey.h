/* What `sonde stack` finds out. Each file of this folder fills in a part, or prints it. */
#ifndef EXPLORE_STACK_SURVEY_H
#define EXPLORE_STACK_SURVEY_H

#include "languages/language.h"
#include "output/printer.h"
#include "process/memory.h"
#include "unwind/snapshot_stack.h"

#include <sonde/stack.h>

enum awaited_kind {
    AWAITS_NO_LOCK,
    AWAITS_MUTEX,
    AWAITS_RWLOCK,
    AWAITS_THREAD, /* its end, in pthread_join */
    AWAITS_CONDITION,
    AWAITS_SEMAPHORE,
    AWAITS_FUTEX, /* that is none of the above, as far as can be told */
};

/* What a thread in the futex call waits for. */
struct awaited {
    enum awaited_kind kind;
    struct live_address address;
    const char *name;  /* of its variable, or NULL */
    pid_t inner_owner; /* as the lock has it, so in the process's PID namespace; 0 if unknown */
    uint32_t readers;  /* that hold a rwlock, which does not say who they are */
    bool is_shared;    /* its owner may be of another process */
    bool has_timeout;
    struct surveyed_thread *owner; /* NULL unless it is among the threads that were seen */
};

struct local {
    const char *name;
    struct cursor value; /* as in stream/value.h */
    uint32_t frame;      /* counted from the innermost of the thread's stack in the catalog */
    bool is_parameter;
};

/* A thread; or a task, whose snapshot has the id of the thread that runs it, if any. */
struct surveyed_thread {
    struct surveyed_process *process;
    struct snapshot snapshot;
    char comm[COMM_SIZE];
    struct snapshot_stack stack;
    struct awaited awaited;
    const char *file; /* what `fd` refers to, or NULL if the thread is in no call on a descriptor */
    int fd;
    VECTOR(struct local) locals; /* by frame */
    bool is_deadlocked;
    struct task task; /* without a state for a thread */
    uint32_t creator; /* the frame that started a task, or 0 */
};

struct surveyed_process {
    pid_t pid;
    struct memory memory;
    struct process_maps maps;
    struct live_code code;
    VECTOR(struct surveyed_thread) threads;
    VECTOR(struct surveyed_thread) tasks; /* by id */
    const char *task_noun;
};

/* Each thread waits for the next, and the last for the first. */
typedef VECTOR(struct surveyed_thread *) thread_cycle;

struct survey {
    struct sonde_stack_options options;
    struct catalog *catalog;
    struct namer *namer;
    struct python_reader *python_reader;
    struct pool pool;
    VECTOR(struct surveyed_process *) processes;
    VECTOR(thread_cycle) deadlocks;
};

/* Takes and unwinds the snapshots of all threads of the processes, and finds what they await. */
struct sonde_error *survey_take_threads(struct survey *survey);

/* Once a process's threads are unwound. */
void survey_take_tasks(struct survey *survey, struct surveyed_process *process);

/* Fills a thread's `awaited`, all but the owner's thread. */
void survey_find_awaited(struct survey *survey, struct surveyed_thread *thread);
/* Once all threads are known: finds the owners, and the cycles among them. */
void survey_find_deadlocks(struct survey *survey);

void survey_find_file(struct survey *survey, struct surveyed_thread *thread);
void survey_read_locals(struct survey *survey, struct surveyed_thread *thread);

/* Whether a frame is among those by which locals are numbered. */
bool survey_frame_is_native(const struct catalog *catalog, uint32_t frame);

void survey_print_json(const struct survey *survey, struct printer *printer);
void survey_print_text(const struct survey *survey, struct printer *printer);

/* "mutex", "rwlock", "thread", "condition", "semaphore" or "futex". */
const char *awaited_kind_name(enum awaited_kind kind);

#endif
