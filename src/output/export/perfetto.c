/* Perfetto's own format: one sequence of packets, with track events and interned names. */
#include "output/export/perfetto_interning.h"
#include "output/export/protobuf.h"
#include "output/export/tracks.h"
#include "output/fields.h"
#include "stream/names.h"

#define SEQUENCE_ID 1
/* The low bits of a track's uuid are a lane, or one of these. Above them is its number. */
enum {
    OF_PROCESS = LANE_COUNT,
    OF_COUNTER,
    TRACK_KIND_BITS = 3
};

struct perfetto {
    struct track_writer writer;
    struct printer *printer;
    struct buffer *out; /* the printer's text */
    struct interning interning;
    struct map described; /* tracks, by uuid */
    struct map counters;  /* uuids, by name */
    struct map symbols;   /* the ids of their strings, by point */
    const char *stack_key, *symbol_key, *period_key, *earlier_key, *unfinished_key;
    const char *profiled; /* Perfetto makes one profile of all samples, so they are of one event */
    bool started;
    struct buffer scratch;
};

static uint64_t uuid_of(uint64_t number, unsigned kind)
{
    return (number + 1) << TRACK_KIND_BITS | kind;
}

static size_t open_packet(struct perfetto *perfetto)
{
    printer_spill(perfetto->printer);
    size_t packet = proto_open(perfetto->out, TRACE_PACKET);
    proto_number(perfetto->out, PACKET_SEQUENCE, SEQUENCE_ID);
    proto_number(perfetto->out, PACKET_FLAGS,
                 perfetto->started ? FLAG_NEEDS_STATE : FLAG_STATE_CLEARED);
    perfetto->started = true;
    return packet;
}

/* Ends a packet, and the one message in it. */
static void close_packet(struct perfetto *perfetto, size_t packet, size_t message)
{
    proto_close(perfetto->out, message);
    struct buffer *fresh = &perfetto->interning.fresh;
    if (fresh->size) {
        size_t interned = proto_open(perfetto->out, PACKET_INTERNED);
        buffer_append(perfetto->out, fresh->data, fresh->size);
        proto_close(perfetto->out, interned);
        fresh->size = 0;
    }
    proto_close(perfetto->out, packet);
}

static size_t open_track(struct perfetto *perfetto, uint64_t uuid)
{
    map_put(&perfetto->described, uuid, true);
    size_t track = proto_open(perfetto->out, PACKET_TRACK);
    proto_number(perfetto->out, TRACK_UUID, uuid);
    return track;
}

static void describe_child(struct perfetto *perfetto, uint64_t uuid, uint64_t parent,
                           const char *name)
{
    size_t packet = open_packet(perfetto), track = open_track(perfetto, uuid);
    proto_number(perfetto->out, TRACK_PARENT, parent);
    proto_string(perfetto->out, TRACK_NAME, name);
    close_packet(perfetto, packet, track);
}

static uint64_t describe_process(struct perfetto *perfetto, const struct context *context)
{
    uint64_t uuid = uuid_of((uint32_t)context->pid, OF_PROCESS);
    bool is_main = context->tid == context->pid && !context->fiber;
    if (map_get(&perfetto->described, uuid) && !is_main)
        return uuid;
    size_t packet = open_packet(perfetto), track = open_track(perfetto, uuid);
    size_t process = proto_open(perfetto->out, TRACK_PROCESS);
    proto_number(perfetto->out, PROCESS_PID, (uint64_t)context->pid);
    if (is_main)
        proto_string(perfetto->out, PROCESS_NAME, context->comm);
    proto_close(perfetto->out, process);
    close_packet(perfetto, packet, track);
    return uuid;
}

static void write_thread(struct track_writer *writer, uint32_t number,
                         const struct context *context)
{
    struct perfetto *perfetto = CONTAINER_OF(writer, struct perfetto, writer);
    uint64_t process = describe_process(perfetto, context), uuid = uuid_of(number, LANE_CALLS);
    if (context->fiber) {
        SCOPED_FREE char *name = text_format("fiber %u", context->fiber);
        describe_child(perfetto, uuid, process, name);
        return;
    }
    size_t packet = open_packet(perfetto), track = open_track(perfetto, uuid);
    size_t thread = proto_open(perfetto->out, TRACK_THREAD);
    proto_number(perfetto->out, THREAD_PID, (uint64_t)context->pid);
    proto_number(perfetto->out, THREAD_TID, (uint64_t)context->tid);
    proto_string(perfetto->out, THREAD_NAME, context->comm);
    proto_close(perfetto->out, thread);
    close_packet(perfetto, packet, track);
}

/* What the kernel timed has tracks of its own, since its clock may not nest exactly with ours. */
static uint64_t track_of(struct perfetto *perfetto, const struct step *step)
{
    static const char *const names[LANE_COUNT] = {[LANE_OFF_CPU] = "off CPU",
                                                  [LANE_SYSTEM_CALLS] = "system calls",
                                                  [LANE_SPANS] = "spans",
                                                  [LANE_SAMPLES] = "samples"};
    uint64_t thread = uuid_of(step->thread, LANE_CALLS), uuid = uuid_of(step->thread, step->lane);
    if (step->lane == LANE_SPANS)
        uuid = uuid_of(step->event->context, LANE_SPANS);
    if (!names[step->lane])
        return thread;
    if (!map_get(&perfetto->described, uuid))
        describe_child(perfetto, uuid, thread, names[step->lane]);
    return uuid;
}

static size_t open_annotation(struct perfetto *perfetto, const char *name)
{
    size_t annotation = proto_open(perfetto->out, TRACK_EVENT_ANNOTATION);
    proto_number(perfetto->out, ANNOTATION_NAME_ID,
                 intern_text(&perfetto->interning, INTERNED_ANNOTATION_NAME, name));
    return annotation;
}

static void annotate(struct perfetto *perfetto, const char *name, unsigned field, uint64_t number)
{
    size_t annotation = open_annotation(perfetto, name);
    proto_number(perfetto->out, field, number);
    proto_close(perfetto->out, annotation);
}

static void annotate_with_value(struct perfetto *perfetto, const char *name, struct cursor *payload)
{
    static const unsigned number_fields[VALUE_KIND_COUNT] = {
        [VALUE_UNSIGNED] = ANNOTATION_UNSIGNED, [VALUE_SIGNED] = ANNOTATION_SIGNED,
        [VALUE_CHAR] = ANNOTATION_SIGNED,       [VALUE_HEX] = ANNOTATION_POINTER,
        [VALUE_BOOL] = ANNOTATION_BOOL,
    };
    struct cursor before = *payload;
    struct value value = value_read(payload);
    if (value.kind == VALUE_ABSENT)
        return;
    size_t annotation = open_annotation(perfetto, name);
    if (number_fields[value.kind]) {
        proto_number(perfetto->out, number_fields[value.kind], value.number);
    } else if (value.kind == VALUE_FLOAT || value.kind == VALUE_DOUBLE) {
        proto_real(perfetto->out, ANNOTATION_DOUBLE, value.real);
    } else if (value.kind == VALUE_STRING) {
        proto_text(perfetto->out, ANNOTATION_STRING, value.text, value.length);
    } else {
        *payload = before;
        perfetto->scratch.size = 0;
        value_as_text(&perfetto->scratch, payload);
        proto_string(perfetto->out, ANNOTATION_STRING, buffer_string(&perfetto->scratch));
    }
    proto_close(perfetto->out, annotation);
}

static uint64_t symbol_id(struct perfetto *perfetto, uint32_t point)
{
    uint64_t id = map_get(&perfetto->symbols, point);
    if (!id) {
        struct catalog *catalog = perfetto->interning.catalog;
        const char *symbol = point_symbol_name(catalog, point, &perfetto->scratch);
        id = intern_text(&perfetto->interning, INTERNED_ANNOTATION_STRING,
                         catalog_string(catalog, symbol ? symbol : "[unknown]"));
        map_put(&perfetto->symbols, point, id);
    }
    return id;
}

static void annotate_event(struct perfetto *perfetto, const struct event *event)
{
    const struct catalog *catalog = perfetto->interning.catalog;
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    const struct event_type *type =
        catalog_type(catalog, catalog_point(catalog, event->point)->type);
    for (uint32_t i = 0; i < type->field_count && cursor_left(&payload); i++)
        annotate_with_value(perfetto, type->field_names[i], &payload);
    if (event->kind == EVENT_SAMPLE) {
        annotate(perfetto, perfetto->symbol_key, ANNOTATION_STRING_ID,
                 symbol_id(perfetto, event->point));
        annotate(perfetto, perfetto->period_key, ANNOTATION_UNSIGNED, event->value);
    }
    if ((event->flags & EVENT_BEGAN_EARLIER) && event->kind != EVENT_EXIT)
        annotate(perfetto, perfetto->earlier_key, ANNOTATION_BOOL, true);
    if (event->flags & EVENT_UNFINISHED)
        annotate(perfetto, perfetto->unfinished_key, ANNOTATION_BOOL, true);
    if (event->stack)
        annotate(perfetto, perfetto->stack_key, ANNOTATION_STRING_ID,
                 intern_stack_text(&perfetto->interning, event->stack));
}

static size_t open_track_event(struct perfetto *perfetto, uint64_t time, unsigned type,
                               uint64_t track)
{
    proto_number(perfetto->out, PACKET_TIMESTAMP, time);
    size_t message = proto_open(perfetto->out, PACKET_TRACK_EVENT);
    proto_number(perfetto->out, TRACK_EVENT_TYPE, type);
    proto_number(perfetto->out, TRACK_EVENT_TRACK, track);
    return message;
}

static void write_event(struct perfetto *perfetto, const struct step *step, unsigned type,
                        const struct event *event)
{
    uint64_t track = track_of(perfetto, step);
    size_t packet = open_packet(perfetto);
    size_t message = open_track_event(perfetto, event->time, type, track);
    if (type != TYPE_SLICE_END)
        proto_number(perfetto->out, TRACK_EVENT_NAME_ID,
                     intern_text(&perfetto->interning, INTERNED_EVENT_NAME, step->name));
    annotate_event(perfetto, event);
    close_packet(perfetto, packet, message);
}

/* These are what Perfetto draws its flame graphs from. */
static void write_perf_sample(struct perfetto *perfetto, const struct event *event)
{
    const struct catalog *catalog = perfetto->interning.catalog;
    const char *name = catalog_type(catalog, catalog_point(catalog, event->point)->type)->name;
    if (!perfetto->profiled)
        perfetto->profiled = name;
    if (strcmp(name_without_core_kind(name), name_without_core_kind(perfetto->profiled)) != 0)
        return;
    const struct context *context = catalog_context(catalog, event->context);
    size_t packet = open_packet(perfetto);
    proto_number(perfetto->out, PACKET_TIMESTAMP, event->time);
    size_t sample = proto_open(perfetto->out, PACKET_PERF_SAMPLE);
    proto_number(perfetto->out, SAMPLE_CPU, (uint64_t)MAX(event->cpu, 0));
    proto_number(perfetto->out, SAMPLE_PID, (uint32_t)context->pid);
    proto_number(perfetto->out, SAMPLE_TID, (uint32_t)context->tid);
    proto_number(perfetto->out, SAMPLE_CALLSTACK_ID,
                 intern_callstack(&perfetto->interning, event->stack));
    close_packet(perfetto, packet, sample);
}

static void write_step(struct track_writer *writer, const struct step *step)
{
    static const unsigned types[] = {[STEP_BEGIN] = TYPE_SLICE_BEGIN,
                                     [STEP_END] = TYPE_SLICE_END,
                                     [STEP_INSTANT] = TYPE_INSTANT,
                                     [STEP_SPAN] = TYPE_SLICE_BEGIN};
    struct perfetto *perfetto = CONTAINER_OF(writer, struct perfetto, writer);
    write_event(perfetto, step, types[step->kind], step->event);
    if (step->end)
        write_event(perfetto, step, TYPE_SLICE_END, step->end);
    if (step->lane == LANE_SAMPLES && step->event->stack)
        write_perf_sample(perfetto, step->event);
}

static uint64_t counter_track(struct perfetto *perfetto, const char *name)
{
    uint64_t uuid = map_get(&perfetto->counters, (uintptr_t)name);
    if (uuid)
        return uuid;
    uuid = uuid_of(perfetto->counters.count, OF_COUNTER);
    map_put(&perfetto->counters, (uintptr_t)name, uuid);
    size_t packet = open_packet(perfetto), track = open_track(perfetto, uuid);
    proto_string(perfetto->out, TRACK_NAME, name);
    proto_close(perfetto->out, proto_open(perfetto->out, TRACK_COUNTER));
    close_packet(perfetto, packet, track);
    return uuid;
}

static void write_counter(struct track_writer *writer, const char *name, uint64_t time,
                          uint64_t value)
{
    struct perfetto *perfetto = CONTAINER_OF(writer, struct perfetto, writer);
    uint64_t track = counter_track(perfetto, name);
    size_t packet = open_packet(perfetto);
    size_t message = open_track_event(perfetto, time, TYPE_COUNTER, track);
    proto_number(perfetto->out, TRACK_EVENT_COUNTER_VALUE, value);
    close_packet(perfetto, packet, message);
}

struct sonde_error *export_perfetto(const struct export_job *job)
{
    struct catalog *catalog = job->stream->catalog;
    struct perfetto perfetto = {
        .writer = {write_thread, write_step, write_counter},
        .printer = job->printer,
        .out = &job->printer->text,
        .interning.catalog = catalog,
        .stack_key = catalog_string(catalog, "stack"),
        .symbol_key = catalog_string(catalog, "symbol"),
        .period_key = catalog_string(catalog, "period"),
        .earlier_key = catalog_string(catalog, "began_earlier"),
        .unfinished_key = catalog_string(catalog, "unfinished"),
    };
    proto_close(perfetto.out, open_packet(&perfetto));
    struct sonde_error *error = tracks_write(job, &perfetto.writer);
    interning_free(&perfetto.interning);
    map_free(&perfetto.described);
    map_free(&perfetto.counters);
    map_free(&perfetto.symbols);
    buffer_free(&perfetto.scratch);
    return error;
}
