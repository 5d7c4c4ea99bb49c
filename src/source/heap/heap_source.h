/* What the heap event knows of its allocators. Its hooks and its records both use it. */
#ifndef SOURCE_HEAP_HEAP_SOURCE_H
#define SOURCE_HEAP_HEAP_SOURCE_H

#include "engine/program/inner_source.h"
#include "source/heap/allocators.h"
#include "source/heap/filter.h"
#include "source/heap/resident.h"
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
    struct inner_source inner;
    struct catalog *catalog;
    struct heap_filter filter;
    struct heap_settings settings;
    bool keeps_pairs; /* the consumer may do accounting */
    uint32_t process_point;
    struct stable_array functions;
    struct resident_watch *resident; /* NULL unless the report can use it */

    /* The tracer's. */
    uint32_t type;
    struct allocators allocators;
    struct map numbers; /* of an object's functions, by its address: a struct heap_numbers */
    struct map python_allocators; /* likewise: a struct python_allocator */
    struct pool pool;

    /* The reader's: a context of each process that has ended, and has yet to be told of. */
    VECTOR(uint32_t) ended;
};

static inline struct heap_source *heap_source_of(const struct inner_source *source)
{
    return CONTAINER_OF(source, struct heap_source, inner);
}

struct heap_numbers {
    uint32_t first, end;
};

/* Leaves `*out` NULL if the run has no heap event. It is yet to be given its operations. */
struct sonde_error *heap_source_new(const struct run_setup *setup, struct heap_source **out);
void heap_source_free(struct inner_source *inner);

/* The first time, gives each allocator of the object a point and a number. */
struct heap_numbers heap_source_search(struct heap_source *source, struct object *object,
                                       uint32_t catalog_object);

static inline const struct heap_function *heap_source_function(const struct heap_source *source,
                                                               uint32_t number)
{
    return stable_at(&source->functions, number, sizeof(struct heap_function));
}

/* At the end: of the allocators that were never found. */
void heap_source_warn(const struct inner_source *inner);

#endif
