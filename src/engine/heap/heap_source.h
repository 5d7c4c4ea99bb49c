/* What the heap event adds to the probes' source. Its tracer and its reader both use it. */
#ifndef ENGINE_HEAP_HEAP_SOURCE_H
#define ENGINE_HEAP_HEAP_SOURCE_H

#include "engine/heap/allocators.h"
#include "engine/heap/filter.h"
#include "target/setup.h"

/* So much of an `op_field` can be read, whatever its size. */
#define SHORT_OP_FIELD 16

/* An allocator in one file. A record names it by its number, where others have a point. */
struct heap_function {
    uint32_t point;
    uint8_t action;
    const char *op;
    struct buffer op_field;
    struct file_address address;
    struct heap_site site;
};

struct heap_source {
    struct catalog *catalog;
    struct heap_filter filter;
    struct heap_settings settings;
    bool keeps_pairs; /* the consumer may do accounting */
    uint32_t process_point;
    struct stable_array functions;

    /* The tracer's. */
    uint32_t type;
    struct allocators allocators;
    struct pool pool;
};

/* Leaves `*out` NULL if the run has no heap event. */
struct sonde_error *heap_source_new(const struct run_setup *setup, struct heap_source **out);
void heap_source_free(struct heap_source *source);

/* Gives each allocator of a file a point and a number, from `*first` up to `*end`. */
void heap_source_add_object(struct heap_source *source, struct object *object,
                            uint32_t catalog_object, uint32_t *first, uint32_t *end);

static inline const struct heap_function *heap_source_function(const struct heap_source *source,
                                                               uint32_t number)
{
    return stable_at(&source->functions, number, sizeof(struct heap_function));
}

/* At the end: of the allocators that were never found. */
void heap_source_warn(const struct heap_source *source);

#endif
