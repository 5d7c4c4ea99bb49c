/* Follows a stream's calls, and keeps a copy of each enter that has had no exit yet. */
#ifndef STREAM_OPEN_ENTERS_H
#define STREAM_OPEN_ENTERS_H

#include "stream/catalog.h"
#include "stream/event.h"

typedef VECTOR(struct event) event_vector;

/* Set the catalog; the rest start as zero. */
struct open_enters {
    const struct catalog *catalog;
    size_t count;

    VECTOR(struct enter_stack) stacks; /* by the `first` of their contexts */
};

void open_enters_add(struct open_enters *open, const struct event *events, size_t count);

/* Appends them, each stack from its outermost call. Payloads are borrowed until the next add. */
void open_enters_list(const struct open_enters *open, event_vector *out);

void open_enters_free(struct open_enters *open);

#endif
