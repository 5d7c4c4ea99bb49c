#include "analysis/heap/heaps.h"

#include <inttypes.h>
#include <stdio.h>

bool heaps_begin_batch(struct heaps *heaps, const struct catalog *catalog,
                       const struct batch *batch)
{
    if (!catalog_has_role(catalog, ROLE_ALLOCATION))
        return false;
    for (uint32_t end = catalog_type_end(catalog); heaps->type_end < end; heaps->type_end++) {
        const struct event_type *type = catalog_type(catalog, heaps->type_end);
        if (type->role == ROLE_ALLOCATION && !heaps->of[resource_of_event(type->name)])
            heaps->of[resource_of_event(type->name)] =
                heap_new(catalog, resource_of_event(type->name));
    }
    HEAPS_EACH (heap, heaps)
        if (batch->lost)
            heap_note_loss(heap);
    return true;
}

void heaps_add_batch(struct heaps *heaps, const struct catalog *catalog, const struct batch *batch)
{
    heaps_begin_batch(heaps, catalog, batch);
    HEAPS_EACH (heap, heaps)
        heap_add_batch(heap, batch);
}

void heaps_free(struct heaps *heaps)
{
    HEAPS_EACH (heap, heaps)
        heap_free(heap);
    *heaps = (struct heaps){0};
}

const struct resource_words *resource_words(enum resource resource)
{
    static const struct resource_words words[RESOURCE_COUNT] = {
        [RESOURCE_HEAP] = {"Heap", "block", "Blocks", "allocated", "free", "freed", "Heap size"},
        [RESOURCE_DESCRIPTORS] = {"Descriptors", "descriptor", "Descriptors", "opened", "close",
                                  "closed", "Open descriptors"},
        [RESOURCE_MAPPINGS] = {"Mappings", "mapping", "Mappings", "mapped", "unmap", "unmapped",
                               "Mapped size"},
    };
    return &words[resource];
}

struct short_text resource_amount(enum resource resource, uint64_t amount)
{
    return resource == RESOURCE_DESCRIPTORS ? units_count(amount) : units_bytes(amount);
}

struct short_text misuse_subject(enum resource resource, const struct heap_misuse *misuse)
{
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text,
                   resource == RESOURCE_DESCRIPTORS ? "descriptor %" PRIu64 : "0x%" PRIx64,
                   misuse->pointer);
    return out;
}
