/* Gives strings and stacks the ids by which Perfetto's packets refer to them. */
#ifndef OUTPUT_EXPORT_PERFETTO_INTERNING_H
#define OUTPUT_EXPORT_PERFETTO_INTERNING_H

#include "output/export/perfetto_fields.h"
#include "stream/catalog.h"

/* Set the catalog; the rest starts as zero. */
struct interning {
    struct catalog *catalog;
    struct buffer fresh; /* the items that the next packet must carry, as InternedData */
    struct map ids[INTERNED_FIELD_END];
    struct buffer scratch;
};

/* `text` is the catalog's own copy. `table` is the field of InternedData that holds it. */
uint64_t intern_text(struct interning *interning, unsigned table, const char *text);

/* An annotation's string, with a frame on each line. */
uint64_t intern_stack_text(struct interning *interning, uint32_t stack);

uint64_t intern_callstack(struct interning *interning, uint32_t stack);

void interning_free(struct interning *interning);

#endif
