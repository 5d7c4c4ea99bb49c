/* A catalog's items as the records of a recording. An item's id is its place in its table. */
#ifndef STREAM_RECORDING_CATALOG_CODEC_H
#define STREAM_RECORDING_CATALOG_CODEC_H

#include "base/cursor.h"
#include "stream/catalog.h"

/* Recordings hold these numbers. An item refers only to its own table and to earlier ones. */
enum catalog_table {
    TABLE_PROPERTIES = 1,
    TABLE_WARNINGS,
    TABLE_TYPES,
    TABLE_OBJECTS,
    TABLE_POINTS,
    TABLE_SKIPS,
    TABLE_CONTEXTS,
    TABLE_RENAMES,
    TABLE_FRAMES,
    TABLE_STACKS,
    TABLE_END,
};

/* The last id of each table. All zero is an empty catalog. */
struct catalog_extent {
    uint32_t last[TABLE_END];
};

/* Holds all that its items refer to, even while another thread adds more. */
struct catalog_extent catalog_measure(const struct catalog *catalog);

/* Appends the items after `done` and advances it, up to `goal` or until `out` is large enough. */
void catalog_encode(const struct catalog *catalog, struct catalog_extent *done,
                    const struct catalog_extent *goal, struct buffer *out);

/* Adds the items, with the names of points in `names`. False at the first that is not sound. */
bool catalog_decode(struct catalog *catalog, struct pool *names, struct cursor records);

#endif
