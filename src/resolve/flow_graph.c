#include "resolve/flow_graph.h"

#include "arch/instruction.h"
#include "base/map.h"
#include "base/sort.h"

struct jump {
    uint32_t from;
    uint64_t to;
};

struct graph_builder {
    struct flow_graph *graph;
    struct object *object;
    struct decoder decoder;
    VECTOR(struct jump) jumps;
    const struct line_row *row;
    bool falls_through; /* from the last node to the next */
};

static void add_edge(struct flow_graph *graph, uint64_t from, uint64_t to)
{
    VECTOR_PUSH(&graph->edges[FORWARDS], (struct flow_edge){from << 32 | to});
    VECTOR_PUSH(&graph->edges[BACKWARDS], (struct flow_edge){to << 32 | from});
}

static uint32_t add_node(struct graph_builder *builder, struct flow_node node)
{
    struct flow_graph *graph = builder->graph;
    uint32_t index = (uint32_t)graph->nodes.count;
    VECTOR_PUSH(&graph->nodes, node);
    builder->row = node.row ? node.row : builder->row;
    if (builder->falls_through)
        add_edge(graph, index - 1, index);
    builder->falls_through = true;
    return index;
}

static void add_instruction(struct graph_builder *builder, struct instruction instruction,
                            const uint8_t *bytes, uint64_t address)
{
    bool is_direct = instruction_is_direct_jump(instruction) || instruction.flow == FLOW_CALL;
    uint64_t target = is_direct ? instruction_reference(instruction, bytes, address) : 0;
    struct flow_node node = {address, .kind = instruction.length << 16 | instruction.traits};
    node.owner = builder->row;
    node.is_jump = instruction.flow == FLOW_JUMP;
    node.is_vector = instruction.traits & TRAIT_VECTOR;
    node.is_call = instruction_is_call(instruction);
    if (instruction.flow == FLOW_CALL) {
        const struct function *callee = object_function_at(builder->object, FILE_ADDRESS(target));
        node.kind = (uint32_t)hash_number(target);
        node.calls_own = callee && callee->symbol != NO_SYMBOL;
    }
    node.leaves = !instruction_falls_through(instruction) && instruction.flow != FLOW_JUMP;
    uint32_t index = add_node(builder, node);
    builder->falls_through = instruction_falls_through(instruction);
    if (instruction_is_direct_jump(instruction))
        VECTOR_PUSH(&builder->jumps, (struct jump){index, target});
    if (instruction.flow == FLOW_JUMP_INDIRECT) {
        add_edge(builder->graph, index, FLOW_HUB);
        builder->graph->has_tail_calls = true;
    }
}

static void add_range(struct graph_builder *builder, struct unit *unit, struct code_range range)
{
    size_t count;
    const struct line_row *rows = unit_rows_in(unit, range, &count);
    struct cursor code = object_bytes_at(builder->object, FILE_ADDRESS(range.start));
    size_t next = 0;
    builder->falls_through = false;
    builder->row = NULL;
    for (uint64_t address = range.start; address < range.end && cursor_left(&code);) {
        struct instruction instruction =
            instruction_decode(&builder->decoder, code.at, cursor_left(&code));
        /* Alignment never runs, but a lone nop may be all the code of a line. */
        bool is_dead = !builder->falls_through && (instruction.traits & TRAIT_PADDING) &&
                       address != range.start &&
                       !(next < count && rows[next].address == address && rows[next].is_statement);
        for (; next < count && rows[next].address <= address; next++)
            if (rows[next].address == address && !rows[next].ends_sequence && !is_dead)
                add_node(builder, (struct flow_node){address, .row = &rows[next]});
        if (!is_dead)
            add_instruction(builder, instruction, code.at, address);
        cursor_take(&code, instruction.length);
        address += instruction.length;
    }
    VECTOR_LAST(&builder->graph->nodes)->leaves |= builder->falls_through;
}

/* The next, for an address in the padding that was left out. */
static uint32_t node_from(const struct flow_graph *graph, uint64_t address)
{
    return (uint32_t)count_keys_up_to(graph->nodes.items, graph->nodes.count,
                                      sizeof *graph->nodes.items, address - 1);
}

uint32_t flow_node_at(const struct flow_graph *graph, uint64_t address)
{
    uint32_t index = node_from(graph, address);
    return index < graph->nodes.count && graph->nodes.items[index].address == address ? index
                                                                                      : FLOW_HUB;
}

uint32_t flow_node_of_row(const struct flow_graph *graph, const struct line_row *row)
{
    uint32_t node = flow_node_at(graph, row->address);
    while (graph->nodes.items[node].row && graph->nodes.items[node].row != row)
        node++;
    return graph->nodes.items[node].row ? node : FLOW_HUB;
}

static void link_jumps(struct graph_builder *builder)
{
    struct flow_graph *graph = builder->graph;
    VECTOR_EACH (jump, &builder->jumps) {
        uint32_t target = node_from(graph, jump->to);
        if (target < graph->nodes.count &&
            graph->nodes.items[target].address - jump->to < INSTRUCTION_MAX_LENGTH &&
            jump->to >= graph->nodes.items[1].address)
            add_edge(graph, jump->from, target);
        else
            graph->has_tail_calls = graph->nodes.items[jump->from].leaves = true;
    }
    SCOPED_FREE bool *is_reached = NEW_ARRAY(bool, graph->nodes.count);
    VECTOR_EACH (edge, &graph->edges[FORWARDS])
        is_reached[(uint32_t)edge->key] = true;
    for (uint32_t node = FLOW_HUB + 1; node < graph->nodes.count; node++)
        if (!is_reached[node] && node != graph->entry)
            add_edge(graph, FLOW_HUB, node);
}

static void index_edges(struct flow_graph *graph, enum direction direction)
{
    const struct flow_edge *edges = graph->edges[direction].items;
    size_t count = graph->edges[direction].count;
    sort_by_key(graph->edges[direction].items, count, sizeof *edges);
    graph->first_edge[direction] = NEW_ARRAY(uint32_t, graph->nodes.count + 1);
    uint32_t edge = 0;
    for (uint64_t node = 0; node <= graph->nodes.count; node++) {
        while (edge < count && edges[edge].key >> 32 < node)
            edge++;
        graph->first_edge[direction][node] = edge;
    }
}

static void find_blocks(struct flow_graph *graph)
{
    struct flow_node *nodes = graph->nodes.items;
    for (uint32_t node = FLOW_HUB + 1; node < graph->nodes.count; node++) {
        bool goes_on = node != graph->entry && flow_degree(graph, BACKWARDS, node) == 1 &&
                       flow_degree(graph, FORWARDS, node - 1) == 1 && !nodes[node - 1].leaves;
        FLOW_EACH_NEIGHBOUR (previous, graph, BACKWARDS, node)
            goes_on &= previous == node - 1 && previous != FLOW_HUB;
        nodes[node].block = goes_on ? nodes[node - 1].block : node;
        graph->branch_count += flow_degree(graph, FORWARDS, node) > 1;
    }
}

/* Numbers what `root` newly reaches, counting down from `*order`. */
static void order_from(struct flow_graph *graph, uint32_t root, uint32_t *order)
{
    struct step {
        uint32_t node, edge;
    };
    SCOPED_VECTOR(struct step) path = {0};
    const uint32_t *first = graph->first_edge[FORWARDS];
    struct flow_node *nodes = graph->nodes.items;
    if (!nodes[root].order)
        VECTOR_PUSH(&path, (struct step){root, first[root]});
    while (path.count) {
        struct step *step = VECTOR_LAST(&path);
        nodes[step->node].order = UINT32_MAX;
        if (step->edge == first[step->node + 1]) {
            nodes[step->node].order = (*order)--;
            path.count--;
            continue;
        }
        uint32_t next = (uint32_t)graph->edges[FORWARDS].items[step->edge++].key;
        if (!nodes[next].order)
            VECTOR_PUSH(&path, (struct step){next, first[next]});
    }
}

/* Landing pads come after all else, and so do loops that only a jump table enters. */
static void order_nodes(struct flow_graph *graph)
{
    uint32_t count = (uint32_t)graph->nodes.count;
    uint32_t order = count;
    order_from(graph, graph->entry, &order);
    order = 2 * count;
    order_from(graph, FLOW_HUB, &order);
    order = 3 * count;
    for (uint32_t node = 0; node < count; node++)
        order_from(graph, node, &order);
}

struct flow_graph *flow_graph_new(struct object *object, struct unit *unit,
                                  const struct debug_function *function,
                                  const struct function *code)
{
    struct flow_graph *graph = NEW(struct flow_graph);
    struct graph_builder builder = {.graph = graph, .object = object};
    struct code_range whole = {code->address.value, code->address.value + code->size};
    graph->function = function;
    VECTOR_PUSH(&graph->nodes, (struct flow_node){0});
    for (size_t i = 0; i < (function ? function->range_count : 1); i++)
        add_range(&builder, unit, function ? function->ranges[i] : whole);
    graph->entry = flow_node_at(graph, function ? function->root->entry : whole.start);
    link_jumps(&builder);
    index_edges(graph, FORWARDS);
    index_edges(graph, BACKWARDS);
    order_nodes(graph);
    find_blocks(graph);
    VECTOR_FREE(&builder.jumps);
    VECTOR_FREE(&builder.decoder.entries);
    return graph;
}

void flow_graph_free(struct flow_graph *graph)
{
    if (!graph)
        return;
    for (size_t i = 0; i < COUNT_OF(graph->edges); i++) {
        VECTOR_FREE(&graph->edges[i]);
        free(graph->first_edge[i]);
    }
    VECTOR_FREE(&graph->nodes);
    free(graph);
}
