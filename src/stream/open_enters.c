#include "stream/open_enters.h"

struct kept_enter {
    struct event event;
    size_t payload_offset;
};

struct enter_stack {
    VECTOR(struct kept_enter) kept;
    struct buffer payloads;
};

static inline ptrdiff_t change_of_depth(const struct event *event)
{
    static const ptrdiff_t changes[] = {
        [EVENT_ENTER] = 1, [EVENT_EXIT] = -1, [EVENT_INNER_TIME] = 0};
    return changes[event->kind];
}

static void drop(struct open_enters *open, struct enter_stack *stack, size_t count)
{
    count = MIN(count, stack->kept.count);
    if (!count)
        return;
    stack->kept.count -= count;
    stack->payloads.size = stack->kept.items[stack->kept.count].payload_offset;
    open->count -= count;
}

/* Keeps the last `count` enters before `end` that have no exit there. */
static void keep(struct open_enters *open, struct enter_stack *stack, const struct event *end,
                 size_t count)
{
    size_t first = stack->kept.count;
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&stack->kept, (struct kept_enter){0});
    for (ptrdiff_t depth = 0, found = 0; found < (ptrdiff_t)count;) {
        depth += change_of_depth(--end);
        if (UNLIKELY(depth > found))
            stack->kept.items[first + count - (size_t)++found].event = *end;
    }
    for (size_t i = first; i < stack->kept.count; i++) {
        struct kept_enter *enter = &stack->kept.items[i];
        enter->payload_offset = stack->payloads.size;
        if (enter->event.payload_size)
            buffer_append(&stack->payloads, enter->event.payload, enter->event.payload_size);
    }
    open->count += count;
}

/* Most calls end within a run of one context's events, so only its depth is followed there. */
void open_enters_add(struct open_enters *open, const struct event *events, size_t count)
{
    if (!catalog_has_role(open->catalog, ROLE_CALL))
        return;
    for (const struct event *event = events, *end = events + count; event < end;) {
        const uint32_t id = event->context;
        ptrdiff_t depth = 0, lowest = 0;
        for (; event < end && event->context == id; event++) {
            depth += change_of_depth(event);
            lowest = MIN(lowest, depth);
        }
        if (!depth && !lowest)
            continue;
        const struct context *context = catalog_context(open->catalog, id);
        VECTOR_EXTEND(&open->stacks, (size_t)context->first + 1);
        struct enter_stack *stack = &open->stacks.items[context->first];
        drop(open, stack, (size_t)-lowest);
        keep(open, stack, event, (size_t)(depth - lowest));
        /* There may be a million fibers, of which few have a call open at a time. */
        if (context->fiber && !stack->kept.count) {
            VECTOR_FREE(&stack->kept);
            buffer_free(&stack->payloads);
        }
    }
}

void open_enters_list(const struct open_enters *open, event_vector *out)
{
    VECTOR_EACH (stack, &open->stacks) {
        VECTOR_EACH (enter, &stack->kept) {
            struct event event = enter->event;
            event.payload =
                event.payload_size ? stack->payloads.data + enter->payload_offset : NULL;
            VECTOR_PUSH(out, event);
        }
    }
}

void open_enters_free(struct open_enters *open)
{
    VECTOR_EACH (stack, &open->stacks) {
        VECTOR_FREE(&stack->kept);
        buffer_free(&stack->payloads);
    }
    VECTOR_FREE(&open->stacks);
}
