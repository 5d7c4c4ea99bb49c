/* A list of numbers in a page, packed as viewer/src/model/load.js unpacks it. */
#ifndef OUTPUT_VIEW_COLUMN_H
#define OUTPUT_VIEW_COLUMN_H

#include "base/buffer.h"

struct column {
    const char *name;
    bool as_differences; /* for numbers that are close to their neighbours */
    uint64_t previous;
    size_t count;
    struct buffer bytes;
};

/* Adds one number to each column. */
void columns_add(struct column *columns, size_t count, const uint64_t *row);

/* As a JSON object; frees the columns. */
void columns_write(struct buffer *out, const char *key, struct column *columns, size_t count);

#define TABLE_ADD(table, ...) \
    columns_add(table, COUNT_OF(table), (uint64_t[COUNT_OF(table)]){__VA_ARGS__})
#define TABLE_WRITE(out, key, table) columns_write(out, key, table, COUNT_OF(table))

/* As a JSON string: deflated, in base64. */
void write_packed(struct buffer *out, const char *key, const struct buffer *bytes);

#endif
