#include "stream/recording/checkpoint.h"

/* A reader decodes at most about this many events that it does not want. */
#define EVENTS_BETWEEN CHUNK_MOST_EVENTS
/* With very many threads they come more rarely, so that they stay a small part of the file. */
#define EVENTS_FOR_EACH_REPEATED 256

void checkpoints_init(struct checkpoints *checkpoints, const struct catalog *catalog)
{
    *checkpoints = (struct checkpoints){
        .enters.catalog = catalog, .waits.catalog = catalog, .encoder.catalog = catalog};
}

void checkpoints_free(struct checkpoints *checkpoints)
{
    open_enters_free(&checkpoints->enters);
    waits_free(&checkpoints->waits);
    event_encoder_free(&checkpoints->encoder);
}

void checkpoints_follow(struct checkpoints *checkpoints, const struct event *events, size_t count)
{
    open_enters_add(&checkpoints->enters, events, count);
    waits_add(&checkpoints->waits, events, count);
    checkpoints->events_since += count;
}

static void list_beginning(void *events, const struct wait *wait)
{
    VECTOR_PUSH((event_vector *)events, wait->begin);
}

/* Until they are encoded, `value` holds each event's place, which keeps a stack's calls in order.
 */
static int compare_times(const void *first, const void *second)
{
    const struct event *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->value, b->value);
}

struct event_encoder *checkpoints_take(struct checkpoints *checkpoints)
{
    size_t most_repeated = checkpoints->enters.count + checkpoints->waits.open.count;
    if (checkpoints->events_since < MAX(EVENTS_BETWEEN, most_repeated * EVENTS_FOR_EACH_REPEATED))
        return NULL;
    checkpoints->events_since = 0;

    SCOPED_FREE event_vector open = {0};
    open_enters_list(&checkpoints->enters, &open);
    waits_visit_open(&checkpoints->waits, 0, list_beginning, &open);
    for (size_t i = 0; i < open.count; i++)
        open.items[i].value = i;
    VECTOR_SORT(&open, compare_times);
    VECTOR_EACH (event, &open)
        event->value = 0;

    struct event_encoder *encoder = &checkpoints->encoder;
    encoder->time = 0;
    encoder->nesting.holders.count = 0;
    event_encoder_start_chunk(encoder);
    bool fits = event_encoder_add(encoder, open.items, open.count) == open.count;
    return fits ? encoder : NULL;
}
