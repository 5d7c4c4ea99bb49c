/*
 * Which instructions to probe so that a line, or an inlined copy, counts once each time it runs.
 * A line has many rows: its parts, its copies in unrolled or duplicated code, its loops. Only the
 * control flow between them tells which begin a run and which go on with one.
 */
#ifndef RESOLVE_FLOW_H
#define RESOLVE_FLOW_H

#include "base/vector.h"
#include "object/dwarf/debug_info.h"

struct flow_graph;

typedef VECTOR(const struct line_row *) row_vector;
typedef VECTOR(uint64_t) address_vector;

/* Without a `function`, of `code` alone. */
struct flow_graph *flow_graph_new(struct object *object, struct unit *unit,
                                  const struct debug_function *function,
                                  const struct function *code);
void flow_graph_free(struct flow_graph *graph);

/* Of the rows of one line in one frame, which may be NULL, keeps those that begin a run. */
void flow_choose_rows(struct flow_graph *graph, const struct scope *frame, row_vector *rows);
/* Whether control can come back to an instruction. */
bool flow_is_in_loop(struct flow_graph *graph, uint64_t address);
/* Appends where an inlined copy is entered, for a compiler that does not say. */
void flow_choose_entries(struct flow_graph *graph, const struct scope *frame, address_vector *out);

/*
 * doubt.c, for optimised functions: whether a count may differ from what the source says. The first
 * takes all the rows of one line in one frame, the second where an inlined copy is entered.
 */
bool flow_line_is_doubtful(struct flow_graph *graph, const row_vector *all,
                           const row_vector *chosen);
bool flow_entries_are_doubtful(struct flow_graph *graph, const struct scope *frame,
                               const address_vector *entries);

#endif
