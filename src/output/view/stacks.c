/* The stacks that the page shows one at a time: those of spans, and of the heap's errors. */
#include "base/json.h"
#include "output/view/column.h"
#include "output/view/page.h"

uint32_t page_stack(struct page *page, uint32_t stack)
{
    const struct catalog *catalog = page->stream->catalog;
    SCOPED_VECTOR(uint32_t) unknown = {0};
    for (; stack && !map_get(&page->stack_nodes, stack);
         stack = catalog_stack(catalog, stack)->caller)
        VECTOR_PUSH(&unknown, stack);
    uint32_t node = (uint32_t)map_get(&page->stack_nodes, stack);
    while (unknown.count) {
        stack = unknown.items[--unknown.count];
        uint32_t place =
            place_of_frame(&page->flames->places, catalog_stack(catalog, stack)->frame);
        node = flame_child(&page->stacks, node, place);
        map_put(&page->stack_nodes, stack, node);
    }
    return node;
}

void write_stacks(struct page *page)
{
    write_heaps(page);
    struct column stacks[] = {{"parent", .as_differences = true}, {.name = "place"}};
    VECTOR_EACH (node, &page->stacks.nodes)
        TABLE_ADD(stacks, node->parent, node->place);
    TABLE_WRITE(&page->json, "stacks", stacks);
}
