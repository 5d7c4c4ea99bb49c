/* Chrome's Trace Event Format, as one JSON object with an event on each line. */
#include "base/json.h"
#include "output/export/tracks.h"
#include "output/fields.h"
#include "output/notes.h"
#include "output/places.h"
#include "stream/names.h"

/* A fiber needs a thread of its own, for its calls to nest. No real thread has such a number. */
#define FIRST_FIBER_TID (1 << 23)
/* So does each context of spans. */
#define FIRST_SPAN_TID (1 << 30)

struct chrome {
    struct track_writer writer;
    struct printer *printer;
    const struct catalog *catalog;
    VECTOR(int32_t) tids; /* by thread */
    struct map span_tids; /* by context */
    bool has_events;
    int32_t first_pid;
    VECTOR(bool) stacks_used;
    struct buffer scratch;
};

/* In microseconds, to the nanosecond. */
static void write_time(struct buffer *out, const char *key, uint64_t ns)
{
    json_unsigned(out, key, ns / 1000);
    unsigned rest = ns % 1000;
    uint8_t digits[] = {'.', '0' + rest / 100, '0' + rest / 10 % 10, '0' + rest % 10};
    buffer_append(out, digits, sizeof digits);
}

static struct buffer *open_event(struct chrome *chrome, const char *phase, const char *name,
                                 int32_t pid, int32_t tid)
{
    struct buffer *out = &chrome->printer->text;
    printer_spill(chrome->printer);
    buffer_text(out, chrome->has_events ? ",\n{" : "\n{");
    chrome->has_events = true;
    json_string(out, "ph", phase);
    json_string(out, "name", name);
    json_signed(out, "pid", pid);
    json_signed(out, "tid", tid);
    return out;
}

static void write_name(struct chrome *chrome, const char *of, int32_t pid, int32_t tid,
                       const char *name)
{
    struct buffer *out = open_event(chrome, "M", of, pid, tid);
    json_open_object(out, "args");
    json_string(out, "name", name);
    buffer_text(out, "}}");
}

static void write_thread(struct track_writer *writer, uint32_t thread,
                         const struct context *context)
{
    struct chrome *chrome = CONTAINER_OF(writer, struct chrome, writer);
    int32_t tid = context->fiber ? FIRST_FIBER_TID + (int32_t)thread : context->tid;
    VECTOR_EXTEND(&chrome->tids, (size_t)thread + 1);
    chrome->tids.items[thread] = tid;
    if (!thread)
        chrome->first_pid = context->pid;
    SCOPED_FREE char *fiber = text_format("fiber %u", context->fiber);
    write_name(chrome, "thread_name", context->pid, tid, context->fiber ? fiber : context->comm);
    if (tid == context->pid)
        write_name(chrome, "process_name", context->pid, tid, context->comm);
}

static void write_fields(struct chrome *chrome, const struct event *event, const char *key)
{
    const struct point *point = catalog_point(chrome->catalog, event->point);
    fields_as_json(&chrome->printer->text, key, catalog_type(chrome->catalog, point->type),
                   cursor_over(event->payload, event->payload_size));
}

static void write_arguments(struct chrome *chrome, const struct step *step)
{
    struct buffer *out = &chrome->printer->text;
    const struct event *event = step->event;
    if (step->lane == LANE_SAMPLES) {
        json_open_object(out, "args");
        json_string(out, "symbol",
                    point_symbol_name(chrome->catalog, event->point, &chrome->scratch));
        json_unsigned(out, "period", event->value);
        json_close_object(out);
    } else if (step->end) {
        json_open_object(out, "args");
        write_fields(chrome, event, "enter");
        write_fields(chrome, step->end, "exit");
        cut_flags_as_json(out, event->flags | step->end->flags);
        json_close_object(out);
    } else if (event->flags & (EVENT_BEGAN_EARLIER | EVENT_UNFINISHED)) {
        write_fields(chrome, event, "args");
        out->size -= strlen("}");
        cut_flags_as_json(out, event->flags);
        json_close_object(out);
    } else if (event->payload_size) {
        write_fields(chrome, event, "args");
    }
    if (event->stack) {
        json_unsigned(out, "sf", event->stack);
        VECTOR_EXTEND(&chrome->stacks_used, (size_t)event->stack + 1);
        chrome->stacks_used.items[event->stack] = true;
    }
}

static int32_t tid_of(struct chrome *chrome, const struct step *step)
{
    if (step->lane != LANE_SPANS)
        return chrome->tids.items[step->thread];
    int32_t tid = (int32_t)map_get(&chrome->span_tids, step->event->context);
    if (!tid) {
        const struct context *context = catalog_context(chrome->catalog, step->event->context);
        SCOPED_FREE char *name = text_format("spans of %s %d", context->comm, context->tid);
        tid = FIRST_SPAN_TID + (int32_t)chrome->span_tids.count;
        map_put(&chrome->span_tids, step->event->context, (uint32_t)tid);
        write_name(chrome, "thread_name", context->pid, tid, name);
    }
    return tid;
}

static void write_step(struct track_writer *writer, const struct step *step)
{
    static const char *const phases[] = {
        [STEP_BEGIN] = "B", [STEP_END] = "E", [STEP_INSTANT] = "i", [STEP_SPAN] = "X"};
    static const char *const categories[] = {
        [LANE_OFF_CPU] = "off-cpu", [LANE_SYSTEM_CALLS] = "syscall", [LANE_MARKS] = "event",
        [LANE_CALLS] = "call",      [LANE_SAMPLES] = "sample",       [LANE_SPANS] = "span",
    };
    struct chrome *chrome = CONTAINER_OF(writer, struct chrome, writer);
    int32_t pid = catalog_context(chrome->catalog, step->event->context)->pid;
    struct buffer *out =
        open_event(chrome, phases[step->kind], step->name, pid, tid_of(chrome, step));
    json_string(out, "cat", categories[step->lane]);
    write_time(out, "ts", step->event->time);
    if (step->end)
        write_time(out, "dur", step->end->time - step->event->time);
    write_arguments(chrome, step);
    json_close_object(out);
}

static void write_counter(struct track_writer *writer, const char *name, uint64_t time,
                          uint64_t value)
{
    struct chrome *chrome = CONTAINER_OF(writer, struct chrome, writer);
    struct buffer *out = open_event(chrome, "C", name, chrome->first_pid, chrome->first_pid);
    write_time(out, "ts", time);
    json_open_object(out, "args");
    json_unsigned(out, "value", value);
    buffer_text(out, "}}");
}

/* A stack's callers have lower ids, so going down finds them all. */
static void write_stacks(struct chrome *chrome)
{
    struct buffer *out = &chrome->printer->text;
    const char *separator = "\n";
    for (uint32_t id = (uint32_t)chrome->stacks_used.count; id-- > 1;) {
        if (!chrome->stacks_used.items[id])
            continue;
        const struct stack_node *node = catalog_stack(chrome->catalog, id);
        const struct frame *frame = catalog_frame(chrome->catalog, node->frame);
        const char *object = catalog_object(chrome->catalog, frame->object)->path;
        chrome->stacks_used.items[node->caller] = true;
        buffer_format(out, "%s\"%u\":{", separator, id);
        separator = ",\n";
        json_string(out, "name",
                    frame_symbol_name(chrome->catalog, node->frame, false, &chrome->scratch));
        json_string(out, "category", object ? path_file_name(object) : "");
        if (node->caller)
            buffer_format(out, ",\"parent\":\"%u\"", node->caller);
        json_close_object(out);
        printer_spill(chrome->printer);
    }
}

struct sonde_error *export_chrome(const struct export_job *job)
{
    struct chrome chrome = {
        .writer = {write_thread, write_step, write_counter},
        .printer = job->printer,
        .catalog = job->stream->catalog,
    };
    buffer_text(&job->printer->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    struct sonde_error *error = tracks_write(job, &chrome.writer);
    buffer_text(&job->printer->text, "\n],\"stackFrames\":{");
    if (!error)
        write_stacks(&chrome);
    buffer_text(&job->printer->text, "},\"otherData\":{");
    notes_as_json(&job->printer->text, job->notes);
    buffer_text(&job->printer->text, "}}\n");

    VECTOR_FREE(&chrome.tids);
    map_free(&chrome.span_tids);
    VECTOR_FREE(&chrome.stacks_used);
    buffer_free(&chrome.scratch);
    return error;
}
