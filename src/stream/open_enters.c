#include "stream/open_enters.h"

struct kept_enter {
    struct event event;
    size_t payload_offset;
};

/*
 * Most calls end within the batch in which they began. So the enters in hand are only chained by
 * their places in it, and those that remain at its end are copied.
 */
struct enter_stack {
    VECTOR(struct kept_enter) kept;
    struct buffer payloads;
    uint32_t top; /* the place of its innermost enter in hand plus one, or 0 */
    bool is_touched;
};

static struct enter_stack *stack_of(struct open_enters *open, uint32_t context)
{
    uint32_t holder = catalog_context(open->catalog, context)->first;
    VECTOR_EXTEND(&open->stacks, (size_t)holder + 1);
    struct enter_stack *stack = &open->stacks.items[holder];
    if (UNLIKELY(!stack->is_touched))
        VECTOR_PUSH(&open->touched, holder);
    stack->is_touched = true;
    return stack;
}

static void drop_kept(struct open_enters *open, struct enter_stack *stack)
{
    if (!stack->kept.count)
        return;
    stack->payloads.size = stack->kept.items[--stack->kept.count].payload_offset;
    open->count--;
}

static void keep_the_rest(struct open_enters *open, struct enter_stack *stack,
                          const struct event *events)
{
    size_t first = stack->kept.count, added = 0;
    for (uint32_t at = stack->top; at; at = open->below.items[at])
        added++;
    if (added)
        VECTOR_EXTEND(&stack->kept, first + added);
    open->count += added;
    for (; stack->top; stack->top = open->below.items[stack->top])
        stack->kept.items[first + --added].event = events[stack->top - 1];
    for (size_t i = first; i < stack->kept.count; i++) {
        struct kept_enter *enter = &stack->kept.items[i];
        enter->payload_offset = stack->payloads.size;
        buffer_append(&stack->payloads, enter->event.payload, enter->event.payload_size);
    }
    /* There may be a million fibers, of which few have a call open at a time. */
    if (!stack->kept.count) {
        VECTOR_FREE(&stack->kept);
        buffer_free(&stack->payloads);
    }
    stack->is_touched = false;
}

void open_enters_add(struct open_enters *open, const struct event *events, size_t count)
{
    if (!catalog_has_role(open->catalog, ROLE_CALL))
        return;
    VECTOR_EXTEND(&open->below, count + 1);
    uint32_t *below = open->below.items;
    for (uint32_t i = 0; i < count;) {
        const uint32_t context = events[i].context;
        struct enter_stack *stack = stack_of(open, context);
        uint32_t top = stack->top;
        /* The order of enters and exits is hard to predict, so this does not branch on it. */
        for (; i < count && events[i].context == context; i++) {
            const uint32_t enters = -(uint32_t)(events[i].kind == EVENT_ENTER);
            const uint32_t exits = -(uint32_t)(events[i].kind == EVENT_EXIT);
            if (UNLIKELY(exits & -(uint32_t)!top))
                drop_kept(open, stack);
            below[i + 1] = top;
            top = (enters & (i + 1)) | (exits & below[top]) | (~(enters | exits) & top);
        }
        stack->top = top;
    }
    VECTOR_EACH (holder, &open->touched)
        keep_the_rest(open, &open->stacks.items[*holder], events);
    open->touched.count = 0;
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
    VECTOR_FREE(&open->touched);
    VECTOR_FREE(&open->below);
}
