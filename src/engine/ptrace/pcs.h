/* Where the threads of a held process will go on: their PCs, and those in signal frames. */
#ifndef ENGINE_PTRACE_PCS_H
#define ENGINE_PTRACE_PCS_H

#include "engine/ptrace/tracees.h"

struct pc_findings {
    bool any;      /* the visitor returned true for some PC */
    bool is_whole; /* false if a stack could not be searched, so that code must not be changed */
};

/*
 * Shows the PC of each held thread, and those in its signal frames, to a visitor that returns true
 * to have it stored back.
 */
typedef bool pc_visitor(const void *data, struct live_address *pc);
struct pc_findings process_visit_pcs(struct tracees *tracees, const struct process *process,
                                     pc_visitor *visit, const void *data);

/* The same, without the frames that look as if their handlers had returned. */
struct pc_findings process_visit_certain_pcs(struct tracees *tracees, const struct process *process,
                                             pc_visitor *visit, const void *data);

/* A visitor that moves a PC that is on an island back to its hop. `data` is the process. */
pc_visitor process_leave_island;

#endif
