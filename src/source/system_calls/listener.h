/* How another source learns of some system calls, whether or not the run has -e syscalls. */
#ifndef SOURCE_SYSTEM_CALLS_LISTENER_H
#define SOURCE_SYSTEM_CALLS_LISTENER_H

#include "engine/program/inner_source.h"
#include "source/system_calls/descriptors.h"
#include "target/setup.h"

/* One call, as the reader meets it. The interpreter's sink has its time, and takes any events. */
struct heard_call {
    struct interpreter *interpreter;
    const struct lane *lane;
    const struct made_call *call;
    /* Those of its process, before a call that begins and after one that has ended. */
    const struct descriptors *descriptors;
    uint64_t start_ns;
};

/* The first member of the listener's own struct. Any of the functions but `wants` may be NULL. */
struct call_listener {
    /* An enum call_mode for each kind, asked once. It may hear of other calls too. */
    unsigned (*wants)(const struct call_listener *listener, uint32_t number,
                      const struct call_kind *kind);
    void (*began)(struct call_listener *listener, const struct heard_call *heard);
    /* Not for a call that its thread never returns from. */
    void (*ended)(struct call_listener *listener, const struct heard_call *heard);
    /*
     * A process is new, attached to or in a new program. `heard` has all its descriptors, and no
     * call. The break is 0 unless the process has a past and a listener wants brk.
     */
    void (*listed)(struct call_listener *listener, const struct heard_call *heard,
                   uint64_t program_break);
    /* A thread has exited or executed another program, or the run is over. */
    void (*end_strand)(struct call_listener *listener, const struct lane *lane);
    /* The same has happened to the last thread of an address space. */
    void (*end_image)(struct call_listener *listener, const struct image *image);
    void (*free)(struct call_listener *listener);
    /* It would rather miss the calls that have no hooks than have a process stopped at each. */
    bool does_without_stops;
};

/* Adds the source of system calls if the run has none yet. Due before the engine starts. */
void system_calls_listen(const struct run_setup *setup, struct inner_sources *sources,
                         struct call_listener *listener);

#endif
