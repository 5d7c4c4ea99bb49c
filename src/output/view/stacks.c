/* The stacks that the page shows one at a time: those of spans, and of the heap's errors. */
#include "base/json.h"
#include "output/view/column.h"
#include "output/view/page.h"

#define MOST_HEAP_ERRORS 100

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

/* The notes count them all. */
static void write_heap_errors(struct page *page)
{
    struct buffer *out = &page->json;
    size_t count = 0;
    const struct heap *heap = page->flames->input.heap;
    const struct heap_misuse *misuses = heap ? heap_misuses(heap, &count) : NULL;
    json_open_array(out, "heapErrors");
    for (size_t i = 0; i < MIN(count, MOST_HEAP_ERRORS); i++) {
        json_open_object(out, NULL);
        json_string(out, "error", misuses[i].is_double_free ? "Double free" : "Invalid free");
        json_unsigned(out, "count", misuses[i].count);
        json_hex(out, "pointer", misuses[i].pointer);
        json_signed(out, "tid", catalog_context(page->stream->catalog, misuses[i].context)->tid);
        json_unsigned(out, "stack", page_stack(page, misuses[i].stack));
        json_unsigned(out, "allocationStack", page_stack(page, misuses[i].allocation_stack));
        json_close_object(out);
    }
    json_close_array(out);
    json_unsigned(out, "moreHeapErrors", count - MIN(count, MOST_HEAP_ERRORS));
}

void write_stacks(struct page *page)
{
    write_heap_errors(page);
    struct column stacks[] = {{"parent", .as_differences = true}, {.name = "place"}};
    VECTOR_EACH (node, &page->stacks.nodes)
        TABLE_ADD(stacks, node->parent, node->place);
    TABLE_WRITE(&page->json, "stacks", stacks);
}
