#include "spans/open_spans.h"

/* A free track keeps no more room than this for payloads. */
#define SPARE_BYTES 256

static struct definition_tracks *tracks_of(struct open_spans *open, size_t definition)
{
    VECTOR_EXTEND(&open->definitions, definition + 1);
    return &open->definitions.items[definition];
}

struct span_track *open_spans_track_of(struct open_spans *open, size_t definition, uint64_t owner)
{
    struct link *link = chain_newest(&tracks_of(open, definition)->by_owner, owner);
    return link ? CONTAINER_OF(link, struct span_track, of_owner) : NULL;
}

struct span_track *open_spans_make_track(struct open_spans *open, size_t definition,
                                         const struct context *context, bool is_keyed)
{
    struct span_track *track = open_spans_track_of(open, definition, context_owner(context));
    if (track)
        return track;
    track = NEW(struct span_track);
    *track = (struct span_track){definition, .owner = context_owner(context), .is_keyed = is_keyed};
    /* There may be a great many keyed tracks, and none needs room for a second span. */
    track->spans.items = NEW(struct open_span);
    track->spans.capacity = 1;
    chain_add(&tracks_of(open, definition)->by_owner, track->owner, &track->of_owner);
    chain_add(&open->by_process, (uint32_t)context->pid, &track->of_process);
    return track;
}

struct span_track *open_spans_find_key(struct open_spans *open, size_t definition,
                                       const struct key *key)
{
    struct key *found = keys_find(&tracks_of(open, definition)->by_key, key);
    return found ? CONTAINER_OF(found, struct span_track, key) : NULL;
}

void open_spans_push(struct open_spans *open, struct span_track *track, struct open_span span,
                     const struct event *start, const struct key *key)
{
    if (!track->spans.count)
        chain_add(&open->by_age, 0, &track->by_age);
    if (track->is_keyed) {
        struct definition_tracks *tracks = tracks_of(open, track->definition);
        chain_remove(&tracks->by_owner, &track->of_owner);
        keys_add(&tracks->by_key, &track->key, key);
    }
    span.payload_offset = track->payloads.size;
    buffer_append(&track->payloads, start->payload, start->payload_size);
    VECTOR_PUSH(&track->spans, span);
    open->count++;
    open->payload_bytes += start->payload_size;
}

void open_spans_pop(struct open_spans *open, struct span_track *track)
{
    size_t offset = track->spans.items[--track->spans.count].payload_offset;
    open->count--;
    open->payload_bytes -= track->payloads.size - offset;
    track->payloads.size = offset;
    if (track->spans.count)
        return;
    chain_remove(&open->by_age, &track->by_age);
    if (track->payloads.capacity > SPARE_BYTES)
        buffer_free(&track->payloads);
    if (track->spans.capacity * sizeof(struct open_span) > SPARE_BYTES)
        VECTOR_FREE(&track->spans);
    if (track->is_keyed) {
        struct definition_tracks *tracks = tracks_of(open, track->definition);
        chain_remove(&tracks->by_key, &track->key.link);
        chain_add(&tracks->by_owner, track->owner, &track->of_owner);
    }
}

struct span_track *open_spans_oldest(const struct open_spans *open)
{
    struct link *link = chain_oldest(&open->by_age, 0);
    return link ? CONTAINER_OF(link, struct span_track, by_age) : NULL;
}

static void track_free(struct span_track *track)
{
    VECTOR_FREE(&track->spans);
    buffer_free(&track->payloads);
    buffer_free(&track->key.bytes);
    free(track);
}

void open_spans_drop_track(struct open_spans *open, struct span_track *track)
{
    chain_remove(&tracks_of(open, track->definition)->by_owner, &track->of_owner);
    chain_remove(&open->by_process, &track->of_process);
    track_free(track);
}

void open_spans_free(struct open_spans *open)
{
    MAP_EACH (entry, &open->by_process) {
        struct link *link = map_value_pointer(entry->value);
        link->newer->older = NULL;
        for (struct link *older; link; link = older) {
            older = link->older;
            track_free(CONTAINER_OF(link, struct span_track, of_process));
        }
    }
    VECTOR_EACH (tracks, &open->definitions) {
        map_free(&tracks->by_owner);
        map_free(&tracks->by_key);
    }
    VECTOR_FREE(&open->definitions);
    map_free(&open->by_process);
    map_free(&open->by_age);
}
