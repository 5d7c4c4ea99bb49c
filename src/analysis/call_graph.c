#include "analysis/call_graph.h"

#include "stream/tally.h"

#define LEFT_OUT UINT32_MAX
#define FIRST_SLOT_COUNT 64

struct call_graph *call_graph_new(const struct catalog *catalog, enum graph_shape shape)
{
    struct call_graph *graph = NEW(struct call_graph);
    graph->catalog = catalog;
    graph->shape = shape;
    VECTOR_PUSH(&graph->nodes, (struct graph_node){0});
    graph->slot_count = FIRST_SLOT_COUNT;
    graph->slots = NEW_ARRAY(uint32_t, graph->slot_count);
    return graph;
}

void call_graph_free(struct call_graph *graph)
{
    if (!graph)
        return;
    VECTOR_FREE(&graph->nodes);
    free(graph->slots);
    open_calls_free(&graph->open);
    free(graph);
}

/* The slot of a node, or the free one where it belongs. */
static inline uint32_t *slot_of(const struct call_graph *graph, uint32_t above, uint32_t label)
{
    for (size_t at = hash_number((uint64_t)above << 32 | label);; at++) {
        uint32_t *slot = &graph->slots[at & (graph->slot_count - 1)];
        const struct graph_node *node = &graph->nodes.items[*slot];
        if (!*slot || (node->label == label && node->above == above))
            return slot;
    }
}

static void index_last_node(struct call_graph *graph)
{
    uint32_t id = (uint32_t)graph->nodes.count - 1;
    if (2 * graph->nodes.count > graph->slot_count) {
        free(graph->slots);
        graph->slot_count *= 2;
        graph->slots = NEW_ARRAY(uint32_t, graph->slot_count);
        id = 1;
    }
    for (; id < graph->nodes.count; id++)
        *slot_of(graph, graph->nodes.items[id].above, graph->nodes.items[id].label) = id;
}

static uint32_t add_node(struct call_graph *graph, uint32_t above, uint32_t label)
{
    uint32_t id = (uint32_t)graph->nodes.count;
    struct graph_node node = {.label = label, .above = above, .continues = id};
    if (graph->shape == GRAPH_TREE)
        node.depth = graph->nodes.items[above].depth + 1;
    if (id > GRAPH_MOST_NODES || node.depth > GRAPH_MOST_DEPTH)
        return LEFT_OUT;
    for (uint32_t at = above; at && graph->shape == GRAPH_TREE; at = graph->nodes.items[at].above)
        if (graph->nodes.items[at].label == label)
            node.continues = at;
    VECTOR_PUSH(&graph->nodes, node);
    index_last_node(graph);
    return id;
}

static inline uint32_t node_called_from(struct call_graph *graph, const struct open_call *caller,
                                        uint32_t label)
{
    uint32_t above = 0;
    if (caller && graph->shape == GRAPH_PAIRS)
        above = caller->point;
    if (caller && graph->shape == GRAPH_TREE) {
        if (caller->id == LEFT_OUT)
            return LEFT_OUT;
        above = graph->nodes.items[caller->id].continues;
    }

    uint32_t id = *slot_of(graph, above, label);
    return LIKELY(id) ? id : add_node(graph, above, label);
}

static inline void enter(struct call_graph *graph, struct call_stack *stack, uint32_t label,
                         uint64_t time, uint64_t count)
{
    struct open_call call = {.start = time, .point = label};
    call.id =
        node_called_from(graph, stack->calls.count ? VECTOR_LAST(&stack->calls) : NULL, label);
    if (LIKELY(call.id != LEFT_OUT)) {
        struct graph_node *node = &graph->nodes.items[call.id];
        call.outermost = presence_enter(&graph->open, &node->presence, call.id);
        node->count += call.outermost || !graph->holds_samples ? count : 0;
    } else {
        graph->left_out += count;
    }
    VECTOR_PUSH(&stack->calls, call);
}

static inline void leave(struct call_graph *graph, struct call_stack *stack, uint64_t duration,
                         uint8_t flags)
{
    const struct open_call *call = call_stack_pop(stack, duration);
    if (UNLIKELY(!call || call->id == LEFT_OUT))
        return;
    struct graph_node *node = &graph->nodes.items[call->id];
    if (call->outermost) {
        presence_leave(&graph->open, &node->presence, call->id);
    }
    if (UNLIKELY(is_too_short(duration, flags, graph->least_ns))) {
        node->count--;
        return call_stack_absorb(stack, duration);
    }
    node->total += call->outermost ? duration : 0;
    graph->nodes.items[node->continues].self += call_self_ns(call, duration);
}

static void add_tally(struct call_graph *graph, const struct call_stack *stack,
                      const struct event *event)
{
    struct tally tally;
    tally_read(event, &tally, NULL);
    if (!tally.is_of_calls)
        return;
    uint32_t latest = stack->calls.count ? VECTOR_LAST(&stack->calls)->point : 0;
    struct open_call caller = {.point = tally.caller ? tally.caller : latest};
    uint32_t id = node_called_from(graph, &caller, event->point);
    if (id == LEFT_OUT) {
        graph->left_out += tally.count;
        return;
    }
    bool is_outermost = tally.flags & TALLY_IS_OUTERMOST;
    if (graph->shape == GRAPH_PAIRS)
        is_outermost = (tally.flags & TALLY_IS_OUTERMOST_PAIR) &&
                       !((tally.flags & TALLY_IS_IN_FIRST) && caller.point == latest);
    struct graph_node *node = &graph->nodes.items[id];
    node->count += tally.count;
    node->self += tally.self_ns;
    if (is_outermost && !presence_holds(&graph->open, &node->presence, id))
        node->total += tally.total_ns;
}

void call_graph_add_events(struct call_graph *graph, const struct event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        if (event->kind == EVENT_POINT || event->kind == EVENT_SAMPLE)
            continue;
        struct call_stack *stack = open_calls_of(&graph->open, graph->catalog, event->context);
        if (event->kind == EVENT_ENTER)
            enter(graph, stack, event->point, event->time, 1);
        else if (event->kind == EVENT_EXIT)
            leave(graph, stack, event->value, event->flags);
        else if (event->kind == EVENT_TALLY)
            add_tally(graph, stack, event);
        else
            call_stack_add_inner(stack, event->value);
    }
}

void call_graph_add_stack(struct call_graph *graph, const uint32_t *labels, size_t depth,
                          uint64_t count, uint64_t weight)
{
    struct call_stack *stack = open_calls_of(&graph->open, graph->catalog, 0);
    graph->holds_samples = true;
    for (size_t i = 0; i < depth; i++)
        enter(graph, stack, labels[i], 0, count);
    for (size_t i = 0; i < depth; i++)
        leave(graph, stack, weight, 0);
}
