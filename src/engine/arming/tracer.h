/*
 * The thread that traces: it follows every thread of the targets through clone, exec and signals,
 * and arms what they load. Nothing here is for any other thread, except where it says so.
 */
#ifndef ENGINE_ARMING_TRACER_H
#define ENGINE_ARMING_TRACER_H

#include "engine/memory/lane.h"
#include "engine/plan/round.h"
#include "process/bell.h"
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
    struct image *image;
    struct memory memory;
    struct live_address trampoline;
    struct live_address remainder; /* the code of arch/remainder.h, once it has been needed */
    VECTOR(struct slab *) slabs;
    uint32_t counter_capacity; /* that every thread's block has */
    size_t thread_count;
    unsigned holders; /* that keep it though its threads end */
    enum start_up start_up;
    bool is_static;
    bool is_first; /* its start-up is the run's, and mistakes in it are errors */
    bool watches_loader;
    bool awaits_change;
};

/* What a thread is to do at its next clean stop. */
enum duty {
    DUTY_NONE,
    DUTY_JOIN,
    DUTY_SET_UP_IMAGE,
    DUTY_ARM_LIBRARIES,
    DUTY_LOCK_MEMORY,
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

struct thread {
    pid_t tid;
    pid_t pid;
    pid_t creator;
    struct process *process; /* NULL for the command before its exec */
    struct block *block;
    struct lane *lane;
    enum duty duty;
    bool muted; /* not among what was asked for */
    bool in_vfork;
    bool exiting;
    bool has_run; /* since its stop was seen, so that it is at another */
    unsigned runtime_faults;
    uint64_t runtime_fault_head;
    struct broken_wait wait;
    struct handlers handlers;
    long awaited_call;                     /* that a notice has announced, or 0 */
    uint64_t lock_flags;                   /* of an mlockall that is being made for it */
    const struct filter *filters;          /* those that are known, beyond our own */
    const struct filter *announced_filter; /* that the awaited call is to install */
};

/* A definition to add, or else points to remove. */
struct change {
    const char *definition;
    const uint32_t *points;
    size_t point_count;
    struct sonde_error *error;
    size_t removed;
    bool done;
};

struct tracer {
    const struct run_setup *setup;
    struct definitions definitions;
    struct binaries binaries;
    struct handover *handover;
    struct proc_status own_status;

    struct map threads;
    pid_list early_threads; /* stopped before their creator reported them */

    VECTOR(struct slab *) controls;  /* the first slab of each family of processes */
    VECTOR(struct warden *) wardens; /* the first is the tracer's own thread */
    struct bell bell;
    bool failed_to_start;
    bool has_many_programs; /* at the start, so that a name which one lacks is no mistake yet */
    pid_list survivors;     /* a process for each thread that was let go at the end */

    /* For other threads. */
    volatile uint32_t summons; /* rung after setting one of the next two */
    atomic_bool must_stop;
    struct change *_Atomic change;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool attached;
    bool may_resume; /* the process that was attached last */
    bool started;
    bool ended;
    struct sonde_error *start_error;
};

/* tracer.c */
void *tracer_main(void *data);
/* From any thread: sets one of the flags that `lock` guards. */
void tracer_announce(struct tracer *tracer, bool *milestone);
void tracer_dispatch(struct tracer *tracer, const struct stop *seen);
/* Those of them that are stopped. */
void tracer_dispatch_each(struct tracer *tracer, const pid_list *tids);
/* Ends the wait for the run's start. Later errors become warnings. */
void tracer_report_start(struct tracer *tracer, struct sonde_error *error);
void tracer_report_error(struct tracer *tracer, const struct process *process,
                         struct sonde_error *error);

/* threads.c */
struct thread *thread_add(struct tracer *tracer, pid_t tid, pid_t pid, struct process *process);
struct thread *thread_find(const struct tracer *tracer, pid_t tid);
void thread_remove(struct tracer *tracer, struct thread *thread);
void thread_leave_process(struct tracer *tracer, struct thread *thread);
struct process *process_new(pid_t tid);
/* Around work that may see the last thread go. Both accept NULL. */
void process_retain(struct process *process);
void process_release(struct tracer *tracer, struct process *process);
/* Returns the new thread, or NULL. */
struct thread *thread_cloned(struct tracer *tracer, struct thread *parent, const struct stop *stop);
/* A thread that is killed while it forks never reports its child. It is at its last stop. */
void thread_adopt_unreported(struct tracer *tracer, const struct thread *parent);
void thread_execed(struct tracer *tracer, struct thread *thread, const struct stop *stop);
void thread_unknown_stopped(struct tracer *tracer, const struct stop *stop);
/* At its last stop, or at its death if it made none. */
void thread_note_ending(const struct tracer *tracer, struct thread *thread, int wait_status);
void thread_died(struct tracer *tracer, const struct stop *stop);

typedef VECTOR(struct thread *) thread_list;
typedef VECTOR(struct memory_range) range_list;
void process_list_threads(const struct tracer *tracer, const struct process *process,
                          thread_list *out);

/* controls.c */
void controls_begin(struct tracer *tracer);
/* Of the first slab of a process. */
void controls_add(struct tracer *tracer, struct slab *slab);
void controls_remove(struct tracer *tracer, struct slab *slab);
/* Once all have been removed. */
void controls_end(struct tracer *tracer);

/* shared_memory.c */
void thread_begin_injection(struct thread *thread, struct injection *injection);
/* So that threads made from now on need no new memory. The thread must be at a clean stop. */
struct sonde_error *process_add_slab(struct tracer *tracer, struct thread *thread);
void process_release_slabs(struct tracer *tracer, struct process *process);
/* At a clean stop. */
void thread_give_block(struct tracer *tracer, struct thread *thread);
void thread_end_lane(struct thread *thread);
uint32_t tracer_counters_offset(const struct tracer *tracer);
/* Makes the blocks of later slabs large enough for the points so far, and some more. */
void process_size_counters(const struct tracer *tracer, struct process *process);

struct sonde_error *process_place_trampoline(struct tracer *tracer, struct process *process,
                                             pid_t tid);
void process_unmap(struct tracer *tracer, struct thread *thread, const range_list *ranges);

/* filters.c. The thread is stopped. */
bool thread_may_inject(struct tracer *tracer, struct thread *thread);
struct sonde_error *seccomp_refusal(pid_t pid);
bool thread_may_call(struct tracer *tracer, struct thread *thread, const struct system_call *call);
/* Tells the runtime and the reader what the thread's known filters mean for them. */
void thread_apply_filters(const struct tracer *tracer, const struct thread *thread);
/* The thread, at a clean stop, is about to confine itself. */
void thread_expect_filter(struct tracer *tracer, struct thread *thread, bool is_strict,
                          struct live_address program);
/* That has failed. */
/* Whether a thread has filters beyond ours that we lack the privilege to read. It need not be
 * stopped. */
bool filters_are_unreadable(const struct tracer *tracer, pid_t tid);
void thread_forget_filter(struct tracer *tracer, struct thread *thread);
/* Of a process that sonde did not start: whether its filters are as many as ours, but others. */
bool thread_has_strange_filters(struct tracer *tracer, struct thread *thread);

/* locking.c: at the start of an mlockall, and at a clean stop after it. */
void thread_begin_lock(struct tracer *tracer, struct thread *thread, struct registers *registers);
void thread_finish_lock(struct thread *thread);

/* waits.c. Both are for a signal stop or an interrupt. */
/* Returns whether it changed the registers. */
bool thread_restart_wait(struct tracer *tracer, struct thread *thread, struct registers *registers,
                         const struct stop *stop);
/* The same for a thread that is about to be let go. */
void thread_leave_wait(struct tracer *tracer, struct thread *thread, struct registers *registers,
                       const struct stop *stop);

/* loading.c. The thread is at a clean stop. */
void process_set_up_image(struct tracer *tracer, struct thread *thread);
void process_arm_libraries(struct tracer *tracer, struct thread *thread);
void process_loader_changed(struct tracer *tracer, struct thread *thread);
struct sonde_error *process_find_points(struct tracer *tracer, struct process *process);
/* An error means that the process cannot be probed at all. */
struct sonde_error *process_plan(struct tracer *tracer, struct process *process,
                                 struct round *round);
struct round process_round(struct tracer *tracer, const struct process *process);

/* modules.c */
/* Brings the image up to date with the mappings. Returns the arenas of what has gone. */
void process_scan(struct tracer *tracer, struct process *process, pid_t tid, range_list *orphans);
void process_drop_unloaded(struct process *process, const struct process_maps *maps,
                           range_list *orphans);
void process_drop_unpatched(struct process *process);
void process_drop_module(struct process *process, size_t index, range_list *orphans);
/* False while glibc's loader is in the middle of a change. */
bool process_loader_is_settled(const struct process *process);

/* copies.c */
void process_add_copies(struct process *process, const struct process_maps *maps);
void process_drop_stale_copies(struct process *process, const struct process_maps *maps,
                               range_list *orphans);
void process_mend_copy(struct tracer *tracer, const struct thread *thread,
                       const struct module *original, struct live_address start);

/* goroutines.c */
/* Whether the process has Go code whose plans are best made while it is held. */
bool process_study_go(const struct process *process);
/* Around planning and committing, with the process held. Other plans get little room in Go code. */
void process_pin_goroutines(struct tracer *tracer, struct process *process);
void process_unpin_goroutines(struct process *process);

/* commit.c */
/* Straight after mapping: a later run takes away only what has a label. No jump leads there yet. */
void arena_write_label(const struct memory *memory, struct live_address start, uint64_t size);
/* The thread is at a clean stop. Does the steps below in turn, holding the others if it must. */
void process_commit(struct tracer *tracer, struct thread *thread, struct round *round);
void process_size_stubs(struct process *process);
void process_map_stubs(struct tracer *tracer, struct thread *thread, struct round *round);
void process_write_stubs(struct tracer *tracer, struct process *process, struct round *round);
void process_write_jumps(struct tracer *tracer, struct process *process, struct round *round);
void process_count_semaphore(const struct process *process, struct live_address semaphore,
                             int change);

/* stacks.c. Each does nothing unless hooks unwind. */
/* The first two need a clean stop. */
struct sonde_error *process_map_stack_area(struct tracer *tracer, struct thread *thread);
void process_update_tables(struct tracer *tracer, struct thread *thread);
/* The slow part of updating, which can be done while the process runs. */
void process_compile_tables(const struct tracer *tracer, const struct process *process);
void thread_reset_stack_scratch(const struct thread *thread);
/* A signal's handler is about to start, and its stacks are to lead through these registers. */
void thread_note_stub_frame(const struct thread *thread, const struct registers *registers);
/* At a clean stop, with the heap event: arms what the thread waits to jump to, if anything. */
void thread_follow_heap_tail(struct tracer *tracer, struct thread *thread);

/* signals.c */
void thread_signalled(struct tracer *tracer, struct thread *thread, struct stop *stop);
/* Before a thread is let go: deals with a fault that it has had. False if it is stopped no more. */
bool thread_finish_fault(struct tracer *tracer, struct thread *thread, struct stop *stop);
void thread_at_system_call(struct tracer *tracer, struct thread *thread, const struct stop *stop);
void thread_interrupted(struct tracer *tracer, struct thread *thread, const struct stop *stop);
bool thread_watches_system_calls(const struct thread *thread);

/* handlers.c */
/* Each signal that is passed on, before either of the next two. */
void thread_note_signal(struct thread *thread, const struct registers *registers);
/* Changes registers that are in a stub to the program's own, until the handler returns. */
bool thread_show_origin(struct thread *thread, struct registers *registers);
/* Or leaves that until the program's unwinder starts, which the last is called for. */
void thread_defer_origin(struct thread *thread, const struct registers *registers);
void thread_will_unwind(struct thread *thread, const struct registers *registers);
/* At the start of each system call, while handlers are open. */
void thread_watch_handlers(struct thread *thread, const struct registers *registers);

/* notices.c. The registers are the thread's, which is at a clean stop. */
void thread_serve_notice(struct tracer *tracer, struct thread *thread, struct registers *registers);

/* world.c */
/* Stops every thread that can run code of the process. Their stops stay to be dispatched. */
bool process_hold(struct tracer *tracer, const struct process *process);
/* The same, with every new thread known and none in the middle of a system call stop. */
bool process_settle(struct tracer *tracer, const struct process *process);
/* Dispatches the stops that it is held at. */
void process_resume(struct tracer *tracer, const struct process *process);
/* Each gives NULL if there is none. An injector is one that can make system calls for us now. */
struct thread *threads_find_living(const thread_list *threads);
struct thread *threads_find_injector(const thread_list *threads);

/* pcs.c */
struct pc_findings {
    bool any;      /* the visitor returned true for some PC */
    bool is_whole; /* false if a stack could not be searched, so that code must not be changed */
};

/*
 * Shows the PC of each held thread, and those in its signal frames, to a visitor that returns true
 * to have it stored back.
 */
typedef bool pc_visitor(const void *data, struct live_address *pc);
struct pc_findings process_visit_pcs(struct tracer *tracer, const struct process *process,
                                     pc_visitor *visit, const void *data);
/* Without the frames that look as if their handlers had returned. */
struct pc_findings process_visit_certain_pcs(struct tracer *tracer, const struct process *process,
                                             pc_visitor *visit, const void *data);
/* Moves a PC that is on an island back to its hop. `data` is the process. */
pc_visitor process_leave_island;

/* release.c */
void process_let_go(struct tracer *tracer, struct process *process);
void tracer_let_go(struct tracer *tracer);

/* changes.c */
void tracer_make_change(struct tracer *tracer, struct change *change);

/* attach.c */
/* Leaves the last process held, and retained in `*held`, also on failure. */
struct sonde_error *tracer_attach(struct tracer *tracer, struct process **held);

#endif
