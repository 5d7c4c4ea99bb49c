/*
 * Candidates are taken in the order in which they can first run. One is chosen if control can come
 * to it without having passed a chosen one in the same run. Then one that always leads on to
 * another in the same run is dropped, as the start of a `for` is for its test.
 */
#include "resolve/flow_graph.h"

#include "base/sort.h"

struct candidate {
    uint64_t order;
    uint64_t node;
};

struct choice {
    struct flow_graph *graph;
    const struct scope *frame;
    /* Of an inlined copy, whose own loops begin no new run. A loop within a line does, as in gcov.
     */
    bool is_entry;
    VECTOR(struct candidate) candidates;
    size_t chosen_count;
};

static struct flow_node *node_of(const struct choice *choice, uint64_t index)
{
    return &choice->graph->nodes.items[index];
}

static bool is_foreign(const struct choice *choice, const struct flow_node *node)
{
    if (!node->row || !node->row->line || node->is_candidate)
        return false;
    return !choice->is_entry || !scope_contains(choice->frame, node->address);
}

/* The start of some other statement, unless it is one of a function that this line inlines. */
static bool ends_run(const struct choice *choice, struct flow_node *node)
{
    const struct debug_function *function = choice->graph->function;
    if (!function || !function->marks_statements || choice->is_entry || !is_foreign(choice, node) ||
        !node->row->is_statement)
        return false;
    if (!node->frame)
        node->frame = frame_of_row(function, node->row);
    return node->frame == choice->frame || !scope_is_within(node->frame, choice->frame);
}

/* What the code of a line does from a row on: its first call, or else its first instruction. */
static uint32_t kind_of_code(const struct choice *choice, const struct flow_node *start)
{
    const struct flow_node *first = NULL;
    const struct flow_node *last = VECTOR_LAST(&choice->graph->nodes);
    for (const struct flow_node *node = start; node <= last; node++) {
        if (node->is_call)
            return node->kind;
        if (first && node->row && node->row->line && node->row->line != start->row->line)
            break;
        first = first || node->row ? first : node;
    }
    return first ? first->kind : 0;
}

/* Without marks for statements, an unrolled loop shows only by the same code coming again. */
static bool is_copy(const struct choice *choice, const struct flow_node *a,
                    const struct flow_node *b)
{
    const struct debug_function *function = choice->graph->function;
    return function && function->is_optimized && !function->marks_statements && a->row && b->row &&
           a->row->line == b->row->line && a->row->column == b->row->column &&
           kind_of_code(choice, a) == kind_of_code(choice, b);
}

struct step {
    uint32_t node;
    bool is_outside; /* the way here has passed code of something else */
};

typedef VECTOR(struct step) step_vector;

static void push_neighbours(struct choice *choice, enum direction direction, struct step from,
                            step_vector *steps)
{
    struct flow_graph *graph = choice->graph;
    FLOW_EACH_NEIGHBOUR (next, graph, direction, from.node) {
        uint32_t *visited = &node_of(choice, next)->visited[from.is_outside];
        if (*visited != graph->walks)
            VECTOR_PUSH(steps, (struct step){next, from.is_outside});
        *visited = graph->walks;
    }
}

/* Whether a run can begin, or going forwards end, at `start` with no other chosen node in it. */
static bool can_stand_alone(struct choice *choice, uint32_t start, enum direction direction)
{
    SCOPED_FREE step_vector steps = {0};
    struct flow_graph *graph = choice->graph;
    if (direction == BACKWARDS ? start == graph->entry : node_of(choice, start)->leaves)
        return true;
    graph->walks++;
    push_neighbours(choice, direction, (struct step){start, false}, &steps);
    while (steps.count) {
        struct step step = steps.items[--steps.count];
        struct flow_node *node = node_of(choice, step.node);
        bool is_new_run =
            step.node == start ? step.is_outside || !choice->is_entry
            : node->is_chosen  ? step.is_outside && is_copy(choice, node, node_of(choice, start))
            : direction == BACKWARDS ? step.node == graph->entry || ends_run(choice, node)
                                     : node->leaves || ends_run(choice, node);
        if (is_new_run)
            return true;
        step.is_outside |= is_foreign(choice, node);
        if (step.node != start && !node->is_chosen)
            push_neighbours(choice, direction, step, &steps);
    }
    return false;
}

static void add_candidate(struct choice *choice, uint32_t node)
{
    node_of(choice, node)->is_candidate = true;
    VECTOR_PUSH(&choice->candidates, (struct candidate){node_of(choice, node)->order, node});
}

static void choose(struct choice *choice)
{
    sort_by_key(choice->candidates.items, choice->candidates.count, sizeof(struct candidate));
    VECTOR_EACH (candidate, &choice->candidates) {
        bool is_chosen =
            !choice->chosen_count || can_stand_alone(choice, candidate->node, BACKWARDS);
        node_of(choice, candidate->node)->is_chosen = is_chosen;
        choice->chosen_count += is_chosen;
    }
    VECTOR_EACH (candidate, &choice->candidates) {
        struct flow_node *node = node_of(choice, candidate->node);
        if (node->is_chosen && choice->chosen_count > 1 &&
            !can_stand_alone(choice, candidate->node, FORWARDS)) {
            node->is_chosen = false;
            choice->chosen_count--;
        }
    }
}

static void forget(struct choice *choice)
{
    VECTOR_EACH (candidate, &choice->candidates) {
        node_of(choice, candidate->node)->is_candidate = false;
        node_of(choice, candidate->node)->is_chosen = false;
    }
    VECTOR_FREE(&choice->candidates);
}

/* Without optimisation, clang gives the jump that leaves a loop to the last line of its body. */
static bool is_stray_jump(const struct flow_graph *graph, uint32_t row)
{
    const struct debug_function *function = graph->function;
    const struct flow_node *next = &graph->nodes.items[row + 1];
    return function && !function->is_from_gcc && !function->is_optimized &&
           row + 1 < graph->nodes.count && !next->row && next->is_jump && !next->leaves &&
           flow_degree(graph, FORWARDS, row + 1) == 1;
}

void flow_choose_rows(struct flow_graph *graph, const struct scope *frame, row_vector *rows)
{
    struct choice choice = {graph, frame, .is_entry = false};
    for (int strays = 0; strays <= 1 && !choice.candidates.count; strays++) {
        VECTOR_EACH (row, rows) {
            uint32_t node = flow_node_of_row(graph, *row);
            if (node != FLOW_HUB && (strays || !is_stray_jump(graph, node)))
                add_candidate(&choice, node);
        }
    }
    choose(&choice);
    rows->count = 0;
    VECTOR_EACH (candidate, &choice.candidates)
        if (node_of(&choice, candidate->node)->is_chosen)
            VECTOR_PUSH(rows, node_of(&choice, candidate->node)->row);
    forget(&choice);
}

bool flow_is_in_loop(struct flow_graph *graph, uint64_t address)
{
    struct choice choice = {.graph = graph};
    SCOPED_FREE step_vector steps = {0};
    uint32_t start = flow_node_at(graph, address);
    graph->walks++;
    if (start != FLOW_HUB)
        VECTOR_PUSH(&steps, (struct step){start, false});
    while (steps.count)
        push_neighbours(&choice, FORWARDS, steps.items[--steps.count], &steps);
    return node_of(&choice, start)->visited[false] == graph->walks;
}

static bool is_entered_from_outside(const struct choice *choice, uint32_t node)
{
    FLOW_EACH_NEIGHBOUR (previous, choice->graph, BACKWARDS, node)
        if (!scope_contains(choice->frame, node_of(choice, previous)->address))
            return true;
    return node == choice->graph->entry;
}

void flow_choose_entries(struct flow_graph *graph, const struct scope *frame, address_vector *out)
{
    struct choice choice = {graph, frame, .is_entry = true};
    for (size_t i = 0; i < frame->range_count; i++)
        for (uint32_t node = flow_node_at(graph, frame->ranges[i].start);
             node != FLOW_HUB && node < graph->nodes.count &&
             node_of(&choice, node)->address < frame->ranges[i].end;
             node++)
            if (is_entered_from_outside(&choice, node))
                add_candidate(&choice, node);
    choose(&choice);
    VECTOR_EACH (candidate, &choice.candidates)
        if (node_of(&choice, candidate->node)->is_chosen)
            VECTOR_PUSH(out, node_of(&choice, candidate->node)->address);
    forget(&choice);
}
