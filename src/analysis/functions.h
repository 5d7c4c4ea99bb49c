/*
 * Which frames and points are one function. That is decided here for every output: a function is
 * its object, its symbol and, where that is known, the file in which it starts. Code without a
 * symbol goes by its address, and the inlined copies of a function are a function apart.
 */
#ifndef ANALYSIS_FUNCTIONS_H
#define ANALYSIS_FUNCTIONS_H

#include "stream/catalog.h"

struct known_function {
    uint32_t frame; /* the first of its frames to be seen, or 0 */
    uint32_t point; /* the first of its points, or 0 */
    const char *home;
    bool inlined;
};

/* One level of a stack. */
struct path_step {
    uint32_t function;
    uint32_t frame; /* 0 where only a point says which function it is */
};

/* Functions are numbered from 1. */
struct function_table {
    const struct catalog *catalog;
    VECTOR(struct known_function) all;
    struct map index;
    VECTOR(uint32_t) by_frame;
    struct map by_point;
    VECTOR(struct path_step) path; /* see function_table_trace */
};

void function_table_init(struct function_table *table, const struct catalog *catalog);
void function_table_free(struct function_table *table);

uint32_t function_of_frame(struct function_table *table, uint32_t frame);
uint32_t function_of_point(struct function_table *table, uint32_t point);

/* Fills `path` with the functions of an event's stack, innermost first. It is never empty. */
void function_table_trace(struct function_table *table, uint32_t point, uint32_t stack);

/* Borrowed until `scratch` is used again. */
const char *function_name(const struct function_table *table, uint32_t function,
                          struct buffer *scratch);
uint32_t function_object(const struct function_table *table, uint32_t function);

/* The stack of a wait from the first frame that says what it is for: all waits end in the
 * scheduler. */
uint32_t stack_without_scheduler(const struct catalog *catalog, uint32_t stack);

#endif
