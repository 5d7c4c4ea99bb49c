#include "analysis/open_calls.h"

/* With more contexts than this, an empty stack is not worth its memory. */
#define MANY_CONTEXTS 1024

void open_calls_switch(struct open_calls *open, const struct catalog *catalog, uint32_t context)
{
    if (open->stacks.count > MANY_CONTEXTS && !open->current->calls.count)
        VECTOR_FREE(&open->current->calls);
    open->current_context = context;
    open->holder = catalog_context(catalog, context)->first;
    VECTOR_EXTEND(&open->stacks, (size_t)open->holder + 1);
    open->current = &open->stacks.items[open->holder];
}

void open_calls_free(struct open_calls *open)
{
    VECTOR_EACH (stack, &open->stacks)
        VECTOR_FREE(&stack->calls);
    VECTOR_FREE(&open->stacks);
    map_free(&open->overlaps);
    *open = (struct open_calls){0};
}
