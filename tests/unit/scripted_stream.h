/* A stream whose events a test writes beforehand. */
#ifndef TESTS_SCRIPTED_STREAM_H
#define TESTS_SCRIPTED_STREAM_H

#include "stream/stream.h"

#define SCRIPT_START_NS 1000000000000ULL
#define SCRIPT_BATCH 700

struct script {
    struct sonde_stream stream;
    VECTOR(struct event) events;
    VECTOR(struct total) totals; /* they come with the last batch, as do the losses */
    uint64_t lost;
    size_t given;
    struct pool payloads;
    uint32_t call_type, object, thread;
};

static inline struct sonde_error *script_read(struct sonde_stream *stream, struct batch *out)
{
    struct script *script = CONTAINER_OF(stream, struct script, stream);
    out->events = &script->events.items[script->given];
    out->event_count = MIN(script->events.count - script->given, SCRIPT_BATCH);
    script->given += out->event_count;
    out->watermark = stream->end_ns =
        script->given ? script->events.items[script->given - 1].time : SCRIPT_START_NS;
    out->last = script->given == script->events.count;
    if (out->last) {
        out->totals = script->totals.items;
        out->total_count = script->totals.count;
        out->lost = script->lost;
    }
    return NULL;
}

static inline void script_close(struct sonde_stream *stream)
{
    struct script *script = CONTAINER_OF(stream, struct script, stream);
    VECTOR_FREE(&script->events);
    VECTOR_FREE(&script->totals);
    pool_free(&script->payloads);
    free(script);
}

/* It has a type for calls, with the fields n and $retval, one object and one thread. */
static inline struct script *script_new(void)
{
    static const struct stream_operations operations = {script_read, script_close};
    struct script *script = NEW(struct script);
    stream_init(&script->stream, &operations);
    script->stream.start_ns = SCRIPT_START_NS;
    VECTOR_RESERVE(&script->events, 1);
    struct catalog *catalog = script->stream.catalog;
    script->call_type =
        catalog_add_type(catalog, &(struct event_type){
                                      .name = "%call",
                                      .field_names = (const char *[]){"n", "$retval"},
                                      .field_count = 2,
                                      .role = ROLE_CALL,
                                      .naming = NAMING_BY_SYMBOL,
                                  });
    script->object = catalog_intern_object(catalog, "/bin/app", "abcd");
    script->thread = catalog_add_context(catalog, 10, 10, 0, 0, "app");
    return script;
}

static inline uint32_t script_function(struct script *script, const char *name)
{
    struct catalog *catalog = script->stream.catalog;
    return catalog_add_point(catalog, &(struct point){
                                          .address = {0x1000 + 16 * catalog_point_end(catalog)},
                                          .symbol = catalog_string(catalog, name),
                                          .type = script->call_type,
                                          .object = script->object,
                                      });
}

/* `time` counts from the start. The event may be changed until the next is added. */
static inline struct event *script_add(struct script *script, enum event_kind kind,
                                       uint32_t context, uint32_t point, uint64_t time,
                                       uint64_t value)
{
    VECTOR_PUSH(&script->events, (struct event){.time = SCRIPT_START_NS + time,
                                                .value = value,
                                                .point = point,
                                                .context = context,
                                                .cpu = EVENT_NO_CPU,
                                                .kind = kind});
    return VECTOR_LAST(&script->events);
}

/* Gives the last event this payload, and empties the buffer. */
static inline void script_set_payload(struct script *script, struct buffer *payload)
{
    struct event *event = VECTOR_LAST(&script->events);
    event->payload =
        (const uint8_t *)pool_text(&script->payloads, buffer_string(payload), payload->size);
    event->payload_size = (uint32_t)payload->size;
    payload->size = 0;
}

#endif
