/*
 * An optimiser keeps what a program does, not how often each line runs: it skips tests whose
 * outcome it knows, shares the tails of branches, and drops or moves the marks of statements that
 * have no code left. Most of that leaves no trace, so a count is trusted only in the few shapes of
 * code where comparing optimised with unoptimised builds shows it to hold.
 */
#include "resolve/flow_graph.h"

enum {
    /* Of a function. With more branches than these, tests are skipped, and then tails shared. */
    FEW_BRANCHES = 2,
    SOME_BRANCHES = 4,
};

/* What a line has in the straight run of code round one of its rows. */
struct share {
    bool has_code, has_branch, ends_function;
    unsigned calls;
};

static struct share share_of(const struct flow_graph *graph, uint32_t start)
{
    const struct flow_node *nodes = graph->nodes.items;
    const struct line_row *row = nodes[start].row;
    struct share share = {0};
    uint32_t block = nodes[start].block;
    for (uint32_t i = block; i < graph->nodes.count && nodes[i].block == block; i++) {
        share.ends_function = nodes[i].leaves;
        if (!nodes[i].owner || nodes[i].owner->line != row->line ||
            nodes[i].owner->file != row->file)
            continue;
        share.has_code |= !nodes[i].is_jump || nodes[i].leaves;
        /* Without marks, a call into a library may be a whole loop that became memset. */
        share.calls += graph->function->marks_statements ? nodes[i].is_call : nodes[i].calls_own;
        share.has_branch |= flow_degree(graph, FORWARDS, i) > 1;
    }
    return share;
}

/* Whether control can get to the function's start or end, or round a loop, past no candidate. */
static bool escapes(struct flow_graph *graph, uint32_t start, enum direction direction)
{
    SCOPED_VECTOR(uint32_t) steps = {0};
    graph->walks++;
    VECTOR_PUSH(&steps, start);
    while (steps.count) {
        uint32_t at = steps.items[--steps.count];
        if (direction == BACKWARDS ? at == graph->entry : graph->nodes.items[at].leaves)
            return true;
        FLOW_EACH_NEIGHBOUR (next, graph, direction, at) {
            struct flow_node *node = &graph->nodes.items[next];
            if (next == start)
                return true;
            if (!node->is_candidate && node->visited[false] != graph->walks)
                VECTOR_PUSH(&steps, next);
            node->visited[false] = graph->walks;
        }
    }
    return false;
}

static bool has_vector_code(const struct flow_graph *graph, uint32_t row)
{
    const struct flow_node *nodes = graph->nodes.items;
    for (uint32_t i = row + 1; i < graph->nodes.count && !nodes[i].row; i++)
        if (nodes[i].is_vector)
            return true;
    return false;
}

static void set_candidates(struct flow_graph *graph, const row_vector *rows, bool all, bool value)
{
    VECTOR_EACH (row, rows) {
        uint32_t node = flow_node_of_row(graph, *row);
        if (node != FLOW_HUB && (all || (*row)->is_statement))
            graph->nodes.items[node].is_candidate = value;
    }
}

/* Code of the line that can run without any of its marks, or for several elements at once. */
static bool has_stray_code(struct flow_graph *graph, const row_vector *all,
                           const row_vector *chosen)
{
    set_candidates(graph, all, false, graph->function->marks_statements);
    set_candidates(graph, chosen, true, true);
    bool strays = false;
    VECTOR_EACH (row, all) {
        uint32_t node = flow_node_of_row(graph, *row);
        if (strays || node == FLOW_HUB || graph->nodes.items[node + 1].row)
            continue;
        strays = has_vector_code(graph, node) ||
                 (!graph->nodes.items[node].is_candidate && escapes(graph, node, BACKWARDS) &&
                  escapes(graph, node, FORWARDS));
    }
    set_candidates(graph, all, true, false);
    return strays;
}

static bool has_several_statements(const row_vector *all, const struct line_row *chosen)
{
    VECTOR_EACH (row, all)
        if ((*row)->is_statement && (*row)->column != chosen->column)
            return true;
    return false;
}

static bool is_trusted(const struct flow_graph *graph, uint32_t node, bool is_alone)
{
    struct share share = share_of(graph, node);
    if (!graph->function->marks_statements)
        return share.calls == 1 && is_alone && graph->branch_count <= SOME_BRANCHES;
    if (share.calls)
        return true;
    /* A path that ends in a tail call has lost its `return`. */
    return share.has_code && !(share.ends_function && graph->has_tail_calls) &&
           graph->branch_count <= (share.has_branch ? FEW_BRANCHES : SOME_BRANCHES);
}

bool flow_line_is_doubtful(struct flow_graph *graph, const row_vector *all,
                           const row_vector *chosen)
{
    if (!chosen->count)
        return true;
    const struct debug_function *function = graph->function;
    const struct line_row *first = chosen->items[0];
    uint32_t start = flow_node_of_row(graph, first);
    bool opens = chosen->count == 1 && graph->nodes.items[start].block == graph->entry &&
                 (function->marks_statements || first->address == function->root->entry);
    if (opens && graph->branch_count <= FEW_BRANCHES && !flow_is_in_loop(graph, first->address))
        return false;
    if (!opens && function->marks_statements && has_several_statements(all, first))
        return true;
    VECTOR_EACH (row, chosen) {
        uint32_t node = flow_node_of_row(graph, *row);
        if (node == FLOW_HUB || !(opens || is_trusted(graph, node, chosen->count == 1)))
            return true;
    }
    return has_stray_code(graph, all, chosen);
}

bool flow_entries_are_doubtful(struct flow_graph *graph, const struct scope *frame,
                               const address_vector *entries)
{
    if (entries->count != 1 || graph->branch_count > SOME_BRANCHES)
        return true;
    if (!flow_is_in_loop(graph, entries->items[0]))
        return false;
    if (!graph->function->marks_statements)
        return true;
    for (size_t i = 0; i < frame->range_count; i++)
        for (uint32_t node = flow_node_at(graph, frame->ranges[i].start);
             node != FLOW_HUB && node < graph->nodes.count &&
             graph->nodes.items[node].address < frame->ranges[i].end;
             node++)
            if (graph->nodes.items[node].is_vector)
                return true;
    return false;
}
