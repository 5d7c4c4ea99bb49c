#include "engine/reader/incidents.h"

#include "unwind/namer.h"

static uint32_t name_stack(const struct incident_reader *reader, const struct backtrace *backtrace)
{
    if (!backtrace->space)
        return 0;
    pthread_mutex_lock(&reader->incidents->namer_lock);
    struct python_stack python = backtrace->python;
    uint32_t stack =
        space_stack_with_python(backtrace->space, backtrace->frames.items, backtrace->frames.count,
                                backtrace->is_truncated, &python);
    pthread_mutex_unlock(&reader->incidents->namer_lock);
    return stack;
}

/* `more` follows the incident's own values, or is NULL. */
static struct event *add_event(struct event_sink *sink, const struct incident *incident,
                               enum event_kind kind, const struct buffer *more)
{
    struct event *event = sink_add(sink, kind, incident->event.point, incident->event.context);
    event->flags = incident->event.flags;
    size_t start = sink->payloads.size;
    buffer_append(&sink->payloads, incident->payload.data, incident->payload.size);
    if (more)
        buffer_append(&sink->payloads, more->data, more->size);
    sink_attach_payload(sink, start);
    return event;
}

/* Frees `enter`. */
static void end_program(struct event_sink *sink, struct incident *enter, const struct incident *end)
{
    struct event *exit = add_event(sink, enter, EVENT_EXIT, &end->payload);
    exit->value = sink->time - enter->event.time;
    exit->flags |= end->event.flags;
    incident_free(enter);
    free(enter);
}

static void interpret(struct incident_reader *reader, struct incident *incident)
{
    struct event_sink *sink = reader->sink;
    uint32_t context = incident->event.context;
    if (incident->event.kind == EVENT_POINT) {
        uint32_t stack = name_stack(reader, &incident->backtrace);
        add_event(sink, incident, EVENT_POINT, NULL)->stack = stack;
    } else if (incident->event.kind == EVENT_ENTER) {
        incident->event.time = add_event(sink, incident, EVENT_ENTER, NULL)->time;
        map_put_pointer(&reader->programs, context, memory_copy(incident, sizeof *incident));
        incident->payload = (struct buffer){0};
    } else if (map_get(&reader->programs, context)) {
        end_program(sink, map_value_pointer(map_remove(&reader->programs, context)), incident);
    }
}

void incident_reader_release(struct incident_reader *reader, const struct tick_clock *clock,
                             uint64_t until)
{
    while (reader->first < reader->waiting.count && incident_reader_next(reader) <= until) {
        struct incident *incident = &reader->waiting.items[reader->first++];
        if (!reader->closed_ticks || incident->ticks <= reader->closed_ticks) {
            reader->sink->time = MAX(reader->sink->time, tick_clock_ns(clock, incident->ticks));
            interpret(reader, incident);
        }
        incident_free(incident);
    }
    size_t left = reader->waiting.count - reader->first;
    if (!reader->first || left > reader->first)
        return;
    memmove(reader->waiting.items, reader->waiting.items + reader->first,
            left * sizeof(struct incident));
    reader->waiting.count = left;
    reader->first = 0;
}

void incident_reader_open_window(struct incident_reader *reader)
{
    MAP_EACH (entry, &reader->programs) {
        struct incident *enter = map_value_pointer(entry->value);
        enter->event.flags |= EVENT_BEGAN_EARLIER;
        enter->event.time = add_event(reader->sink, enter, EVENT_ENTER, NULL)->time;
    }
}

void incident_reader_finish(struct incident_reader *reader, const struct tick_clock *clock)
{
    if (reader->programs.count && reader->closed_ticks)
        reader->sink->time = MAX(reader->sink->time, tick_clock_ns(clock, reader->closed_ticks));
    MAP_EACH (entry, &reader->programs)
        end_program(reader->sink, map_value_pointer(entry->value),
                    &(struct incident){.event.flags = EVENT_UNFINISHED});
    map_free(&reader->programs);
    reader->programs = (struct map){0};
}

void incident_reader_free(struct incident_reader *reader)
{
    for (size_t i = reader->first; i < reader->waiting.count; i++)
        incident_free(&reader->waiting.items[i]);
    VECTOR_FREE(&reader->waiting);
    MAP_EACH (entry, &reader->programs) {
        incident_free(map_value_pointer(entry->value));
        free(map_value_pointer(entry->value));
    }
    map_free(&reader->programs);
}
