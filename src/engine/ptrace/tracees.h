/*
 * The threads and processes that are traced. Apart from the milestones, everything in this folder
 * is for the one thread that traces them, since ptrace answers no other.
 */
#ifndef ENGINE_PTRACE_TRACEES_H
#define ENGINE_PTRACE_TRACEES_H

#include "arch/runtime.h"
#include "engine/memory/controls.h"
#include "engine/memory/incidents.h"
#include "engine/memory/lobby.h"
#include "engine/ptrace/milestones.h"
#include "process/seccomp.h"
#include "process/stop.h"
#include "process/waits.h"

enum start_up {
    START_UP_MAPPING,    /* the loader is finding the libraries */
    START_UP_RELOCATING, /* they are armed, and none of the program's own code has run */
    START_UP_OVER,
};

/* An address space: a process, with the children of vfork that borrow it. */
struct process {
    struct image *image; /* the objects that it has loaded, and their patches */
    struct memory memory;
    struct live_address trampoline;
    struct live_address remainder; /* the code of arch/remainder.h, once it has been needed */
    struct live_address detours;   /* likewise, of arch/detours.h */
    VECTOR(struct slab *) slabs;
    struct lobby lobby;
    VECTOR(struct lane *) strays; /* claimed for a thread that had one, or that has gone */
    uint32_t counters_offset;     /* in every thread's block */
    bool has_folds;               /* and whether that has a fold_index */
    uint32_t counter_capacity;    /* that every thread's block has */
    size_t thread_count;
    unsigned holders; /* that keep it though its threads end */
    enum start_up start_up;
    bool is_static;
    bool is_first; /* its start-up is the run's, and mistakes in it are errors */
    bool watches_loader;
    bool awaits_change;
    bool is_bare;        /* see arming/bare.h */
    bool stops_at_calls; /* an inner source wants to see every system call of its threads */
};

/* What is to be done with a thread at its next clean stop (see stop_is_clean). */
enum duty {
    DUTY_NONE,
    DUTY_JOIN,          /* it is new, and needs a block */
    DUTY_SET_UP_IMAGE,  /* it has called exec */
    DUTY_ARM_LIBRARIES, /* its loader has mapped the libraries */
    DUTY_LOCK_MEMORY,   /* its mlockall is to be made for it */
};

/* What a signal frame holds of where its thread was. */
struct frame_place {
    struct live_address pc;
    struct live_address sp;
};

/* A place in a stub, and the program's own that a handler was shown instead. */
struct disguise {
    struct frame_place actual;
    struct frame_place shown; /* zero once it is of no more use */
};

/* The signal handlers of a thread that was in a stub. */
struct handlers {
    struct frame_place unshown;   /* the latest such place that is still in its frame as it was */
    struct disguise disguises[8]; /* handlers nest, and some never return */
    unsigned latest;
    unsigned open; /* at least as many as must return before all of those have */
    unsigned system_calls;
};

/* Which stop at a system call is awaited, after a tick that is being helped. */
enum tick_wait {
    AWAITS_NOTHING,
    AWAITS_HANDLER_CALL,   /* the handler's first */
    AWAITS_HANDLER_RETURN, /* the entry of its rt_sigreturn */
    AWAITS_HOOK,           /* the exit of that, from where a hook is about to start again */
};

/* Whether a thread gets anywhere between two signals. See hiding/timers.h. */
struct ticks {
    int signal;            /* the latest */
    struct registers last; /* where that found the thread */
    unsigned help_left;
    unsigned times_undone; /* how often in a row `hook` was */
    struct interruption hook;
    enum tick_wait awaited;
    unsigned stops; /* since the signal */
    bool has_handler;
    bool in_trampoline; /* it was resumed there, on its way back to `last` */
    uint64_t mask;      /* of the handler, or of `last` if the thread is in the trampoline */
};

/* A signal that was passed on to a thread. */
struct delivery {
    uint64_t order; /* among all of the run; 0 if nothing is known but the signal */
    int signal;
    int code;
    pid_t sender; /* or 0 */
    bool has_address;
    uint64_t address;
};

struct thread {
    pid_t tid;
    pid_t pid;
    pid_t creator;
    pid_t parent;               /* the process that forked this one, or 0 if that was not seen */
    char first_name[COMM_SIZE]; /* its creator's at the time, or empty if that is not known */
    struct process *process;    /* NULL for the command before its exec */
    struct block *block;
    struct lane *lane;
    uint32_t context;
    struct block *seat; /* in the lobby. Its register may point there even if it has a lane */
    enum duty duty;
    bool muted; /* not among what was asked for */
    bool in_vfork;
    bool exiting;
    bool stops_at_calls; /* an inner source wants to see its next system calls */
    bool has_run;        /* for an injected call, so it is no longer at the stop that was seen */
    unsigned runtime_faults;
    uint64_t runtime_fault_head;
    struct broken_wait wait;
    struct handlers handlers;
    struct ticks ticks;
    struct delivery delivery; /* the latest that could have killed */
    struct delivery fault;    /* the latest that its own instruction caused */
    struct live_address fault_pc;
    bool has_crash_event; /* its process has, in this thread or another */
    uint32_t program; /* for -e processes, in one thread of a process: the context of its call */
    uint64_t program_cpu_clock;            /* as that began */
    long awaited_call;                     /* that a notice has announced, or 0 */
    uint64_t lock_flags;                   /* of an mlockall that is being made for it */
    const struct filter *filters;          /* those that are known, beyond our own */
    const struct filter *announced_filter; /* that the awaited call is to install */
};

/* The catalog's ids for incidents; 0 until they are needed. */
struct incident_points {
    uint32_t signals, crash;
    uint32_t programs_type;
    struct map programs; /* by the catalog's copy of a name */
};

struct tracees {
    const struct run_setup *setup;
    struct milestones *milestones;
    struct proc_status own_status; /* of the tracer's thread */
    struct map threads;            /* by tid */
    pid_list early_threads;        /* stopped before their creator reported them */
    struct comm_file creator_name; /* of the thread that last made another */
    bool has_resumed_loader; /* that was the last thread to be resumed, so a stop is due at once */
    bool has_several_cpus;   /* that the tracer may run on */
    struct controls controls;
    struct pool filters; /* holds every seccomp filter that has been read */
    struct incidents *incidents;
    struct incident_points incident_points;
    uint64_t deliveries;
};

typedef VECTOR(struct thread *) thread_list;
typedef VECTOR(struct memory_range) range_list;

/* Once every thread has been removed. */
void tracees_free(struct tracees *tracees);

/* `process` may be NULL. */
struct thread *thread_add(struct tracees *tracees, pid_t tid, pid_t pid, struct process *process);
/* NULL if it is not traced. */
struct thread *thread_find(const struct tracees *tracees, pid_t tid);
/* Forgets and frees it, without touching the thread itself. */
void thread_remove(struct tracees *tracees, struct thread *thread);

/* For a thread that has no process. */
void thread_enter_process(struct thread *thread, struct process *process);
/* Frees the process if nothing else keeps it. */
void thread_leave_process(struct tracees *tracees, struct thread *thread);
/* Gives the thread's block back to the reader, which first reads what is left in it. */
void thread_end_lane(struct thread *thread);
/* The same, as of a time that the reader has not passed; 0 is now. */
void thread_end_lane_at(struct thread *thread, uint64_t ticks);

/* runtime_unwind, after which the inner sources undo or finish what the hook had begun. */
bool thread_unwind_hook(const struct thread *thread, struct registers *registers, uint32_t offset,
                        struct interruption *out);

/* Passes a stop to the inner sources' `see_stop`, if the thread has a lane. */
void thread_show_stop(struct thread *thread, const struct stop *stop);

/* Gives their lanes to the threads that have claimed a block. Due before a stopped one is examined.
 */
void process_note_claims(struct tracees *tracees, struct process *process);
/* For a stopped thread that is in no routine: points the registers at a block of its own. */
void thread_leave_lobby(struct tracees *tracees, struct thread *thread,
                        struct registers *registers);

/* An address space without threads, whose memory is opened through `tid`. */
struct process *process_new(pid_t tid);
/* Keeps a process while work goes on that may see its last thread end. Accepts NULL. */
void process_retain(struct process *process);
/* Undoes process_retain. */
void process_release(struct tracees *tracees, struct process *process);

/* Appends the threads of a process. */
void process_list_threads(const struct tracees *tracees, const struct process *process,
                          thread_list *out);
/* The first that is not exiting, or NULL. */
struct thread *threads_find_living(const thread_list *threads);

#endif
