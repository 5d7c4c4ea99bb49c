#include "target/borrowed_stack.h"

#include "base/vector.h"

static const struct frame *innermost(const struct catalog *catalog, uint32_t stack)
{
    return catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
}

static uint32_t callers(const struct catalog *catalog, uint32_t stack)
{
    return catalog_stack(catalog, stack)->caller;
}

static bool start_alike(const struct catalog *catalog, uint32_t left, uint32_t right)
{
    const struct frame *one = innermost(catalog, left), *other = innermost(catalog, right);
    return left && right && one->object == other->object &&
           one->address.value == other->address.value;
}

uint32_t borrow_callers(struct catalog *catalog, uint32_t sampled, uint32_t before, uint32_t after)
{
    SCOPED_VECTOR(uint32_t) frames = {0};
    uint32_t own = sampled;
    for (; innermost(catalog, own)->flags & FRAME_KERNEL; own = callers(catalog, own))
        VECTOR_PUSH(&frames, catalog_stack(catalog, own)->frame);
    if (!start_alike(catalog, own, before))
        before = after;
    if (!start_alike(catalog, own, after))
        after = before;
    if (!start_alike(catalog, own, before))
        return sampled;

    for (; before != after && start_alike(catalog, before, after);
         before = callers(catalog, before), after = callers(catalog, after))
        VECTOR_PUSH(&frames, catalog_stack(catalog, before)->frame);
    /* The sample's own stack ends in the frame that stands for callers that are not known. */
    while (callers(catalog, own))
        own = callers(catalog, own);
    uint32_t stack = before == after ? before : own;
    while (frames.count)
        stack = catalog_intern_stack(catalog, frames.items[--frames.count], stack);
    return stack;
}
