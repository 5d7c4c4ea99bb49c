/* The stacks that a process's threads switch between. Each is a context with calls of its own. */
#ifndef ENGINE_READER_FIBERS_H
#define ENGINE_READER_FIBERS_H

#include "engine/memory/lane.h"
#include "engine/reader/calls.h"

struct fiber {
    struct begun_calls stack;
    uint32_t number;        /* 0 for a thread's own stack */
    uint32_t first_context; /* 0 until it has run a probe's thread */
    pid_t tid;              /* that its context names */
    uint64_t base;          /* its first stack pointer; a task's top of stack */
    uint64_t resume_sp;     /* while it is suspended */
    struct map contexts;    /* by thread */
};

/* Of one process. All zero is an empty one. */
struct fibers {
    struct map suspended; /* by `resume_sp` */
    struct map by_base;   /* all but the threads' own; tasks by their descriptor */
    uint32_t last_number;
    size_t strands;
};

struct thread_calls {
    struct fibers *fibers;
    struct fiber own;
    struct fiber *current;
    uint64_t leaving_sp;  /* between the entry of a switching function and its exit */
    struct fiber *chosen; /* the task that is about to run */
};

struct thread_calls *thread_calls_new(struct fibers *fibers, const struct strand *strand);
/* Due again if the strand had no thread then. */
void thread_calls_identify(struct thread_calls *calls, const struct strand *strand);
/* Ends the thread's open calls, and with its process's last thread, those of every fiber. */
void thread_calls_end(struct thread_calls *calls, struct event_sink *sink);

/* Ends the open calls of the thread and of its process's fibers, and goes on following them. */
void thread_calls_forget(struct thread_calls *calls, struct event_sink *sink);

/* `sp` is the stack pointer as the code that goes on will have it. */
void thread_calls_land(struct thread_calls *calls, const struct strand *strand,
                       struct catalog *catalog, struct event_sink *sink, uint64_t sp,
                       bool may_be_new);

/* `value` is the data of the step's record. */
void thread_calls_follow_scheduler(struct thread_calls *calls, struct strand *strand,
                                   struct catalog *catalog, struct event_sink *sink,
                                   enum schedule_step step, uint64_t sp, uint64_t value);

#endif
