#include "analysis/flame/subject.h"

struct subject *subject_new(const struct subject_heading *heading, bool timed)
{
    struct subject *subject = NEW(struct subject);
    subject->heading = *heading;
    subject->timed = timed;
    flame_init(&subject->flame);
    return subject;
}

static void forget_stacks(struct subject *subject)
{
    VECTOR_FREE(&subject->stack_nodes);
    map_free(&subject->known_nodes);
}

void subject_free(struct subject *subject)
{
    forget_stacks(subject);
    flame_free(&subject->flame);
    cells_free(&subject->cells);
    free(subject);
}

void subject_add_untimed(struct subject *subject, uint32_t node, struct weight weight)
{
    subject->timed = false;
    cells_free(&subject->cells);
    subject_add(subject, (struct cell){.node = node, .weight = weight});
}

uint32_t subject_stack_node(struct subject *subject, struct place_table *places, uint32_t stack)
{
    const struct catalog *catalog = place_functions(places)->catalog;
    VECTOR_EXTEND(&subject->stack_nodes, (size_t)stack + 1);
    uint32_t *nodes = subject->stack_nodes.items;
    SCOPED_VECTOR(uint32_t) unknown = {0};
    uint32_t at = stack;
    for (; at && !nodes[at]; at = catalog_stack(catalog, at)->caller)
        VECTOR_PUSH(&unknown, at);
    for (uint32_t node = nodes[at]; unknown.count;) {
        at = unknown.items[--unknown.count];
        uint32_t place = place_of_frame(places, catalog_stack(catalog, at)->frame);
        node = nodes[at] = flame_child(&subject->flame, node, place);
    }
    return nodes[stack];
}

static uint32_t find_sample_node(struct subject *subject, struct place_table *places,
                                 const struct event *sample)
{
    struct function_table *functions = place_functions(places);
    function_table_trace(functions, sample->point, sample->stack);
    if (!functions->path.items[0].frame)
        functions->path.items[0].frame = sample->frame;
    uint32_t node = 0;
    for (size_t i = functions->path.count; i-- > 0;) {
        struct path_step step = functions->path.items[i];
        node = flame_child(&subject->flame, node, place_of_step(places, step));
        subject->flame.nodes.items[node].passes_on = functions->all.items[step.function].inlined;
    }
    return node;
}

uint32_t subject_sample_node(struct subject *subject, struct place_table *places,
                             const struct event *sample)
{
    const uint32_t identity[] = {sample->point, sample->stack, sample->frame};
    uint64_t key = hash_bytes(identity, sizeof identity);
    uint32_t node = (uint32_t)map_get(&subject->known_nodes, key);
    if (!node) {
        node = find_sample_node(subject, places, sample);
        map_put(&subject->known_nodes, key, node);
    }
    return node;
}

uint32_t *subject_prune(struct subject *subject, size_t most_nodes)
{
    uint32_t *nodes = flame_prune(&subject->flame, most_nodes);
    cells_renumber(&subject->cells, nodes);
    forget_stacks(subject);
    return nodes;
}

void subject_start_over(struct subject *subject)
{
    forget_stacks(subject);
    VECTOR_EACH (node, &subject->flame.nodes) {
        VECTOR_PUSH(&subject->flame.baseline, node->own);
        node->own = (struct weight){0};
    }
}
