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
    map_free(&subject->sample_nodes);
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
    VECTOR_EXTEND(&subject->stack_nodes, (size_t)stack + 1);
    uint32_t *nodes = subject->stack_nodes.items;
    SCOPED_VECTOR(uint32_t) unknown = {0};
    uint32_t at = stack;
    for (; at && !nodes[at]; at = catalog_stack(places->catalog, at)->caller)
        VECTOR_PUSH(&unknown, at);
    for (uint32_t node = nodes[at]; unknown.count;) {
        at = unknown.items[--unknown.count];
        uint32_t place = place_of_frame(places, catalog_stack(places->catalog, at)->frame);
        node = nodes[at] = flame_child(&subject->flame, node, place);
    }
    return nodes[stack];
}

/* In code without symbols, only the point knows where the sampled function starts. */
static uint32_t find_sample_node(struct subject *subject, struct place_table *places,
                                 uint32_t point, uint32_t stack)
{
    const struct stack_node *innermost = catalog_stack(places->catalog, stack);
    const struct frame *frame = catalog_frame(places->catalog, innermost->frame);
    if (frame->symbol && !(frame->flags & FRAME_TRUNCATED))
        return subject_stack_node(subject, places, stack);
    uint32_t callers = frame->flags & FRAME_TRUNCATED ? stack : innermost->caller;
    return flame_child(&subject->flame, subject_stack_node(subject, places, callers),
                       place_of_point(places, point));
}

uint32_t subject_sample_node(struct subject *subject, struct place_table *places, uint32_t point,
                             uint32_t stack)
{
    uint64_t key = (uint64_t)point << 32 | stack;
    uint32_t node = (uint32_t)map_get(&subject->sample_nodes, key);
    if (!node) {
        node = find_sample_node(subject, places, point, stack);
        map_put(&subject->sample_nodes, key, node);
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
        node->baseline = node->own;
        node->own = (struct weight){0};
    }
}
