/* The page's threads and its timeline, with each span's values as text. */
#include "base/json.h"
#include "base/text.h"
#include "output/fields.h"
#include "output/view/column.h"
#include "output/view/page.h"

#define MOST_LABEL_BYTES 1000
/* Shared among the spans that have values, if their whole labels might not fit. */
#define MOST_BYTES_OF_LABELS (32U << 20)

static void write_threads(struct page *page)
{
    const struct threads *threads = &page->flames->input.threads;
    struct buffer *out = &page->json;
    json_open_array(out, "threads");
    for (uint32_t thread = 0; thread < threads_count(threads); thread++) {
        const struct catalog *catalog = page->stream->catalog;
        const struct context *context = thread_context(threads, catalog, thread);
        /* A fiber goes with the thread that it began on. */
        bool is_fiber = context->fiber && !context_holds_spans(context);
        context = is_fiber ? catalog_context(catalog, context->first) : context;
        json_open_object(out, NULL);
        json_signed(out, "pid", context->pid);
        json_signed(out, "tid", context->tid);
        json_unsigned(out, "fiber", is_fiber ? context->fiber : 0);
        json_string(out, "name", context->comm ? context->comm : "");
        json_close_object(out);
    }
    json_close_array(out);
}

static bool has_line(const char *lines, const char *line, size_t length)
{
    for (const char *at = lines; *at; at = strchr(at, '\n') + 1)
        if (strncmp(at, line, length) == 0)
            return true;
    return false;
}

/* An exit repeats the arguments of its enter, so only what is new is added. */
static void add_lines(struct buffer *label, const char *lines)
{
    for (size_t length; *lines; lines += length) {
        length = strcspn(lines, "\n") + 1;
        if (length > 1 && !has_line(buffer_string(label), lines, length))
            buffer_append(label, lines, length);
    }
}

/* What the events of a span had to say. */
struct remarks {
    struct buffer label;
    uint32_t stack;
    uint8_t flags;
};

static void append_fields(struct buffer *lines, const struct event_type *type,
                          const struct event *event)
{
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    if (type->role != ROLE_SWITCH) {
        fields_as_text(lines, type, payload, "\n");
    } else {
        bool is_departure = value_read(&payload).number;
        if (is_departure && value_read(&payload).number)
            buffer_text(lines, "(preempted)");
    }
    buffer_byte(lines, '\n');
}

static void read_remarks(const struct page *page, const struct time_span *span, struct remarks *out)
{
    const struct catalog *catalog = page->stream->catalog;
    struct cursor remark =
        cursor_over(page->timeline->remarks.data + span->remark_offset, span->remark_size);
    SCOPED_BUFFER lines = {0};
    while (cursor_left(&remark)) {
        struct event event = remark_read(&remark);
        const struct event_type *type =
            catalog_type(catalog, catalog_point(catalog, event.point)->type);
        append_fields(&lines, type, &event);
        out->flags |= event.flags;
        if (!out->stack)
            out->stack = type->role == ROLE_SWITCH ? stack_without_scheduler(catalog, event.stack)
                                                   : event.stack;
    }
    buffer_text(&lines, out->flags & EVENT_TAIL ? "(ended at a tail call)\n" : "");
    buffer_text(&lines, out->flags & EVENT_UNWOUND ? "(unwound)\n" : "");
    add_lines(&out->label, buffer_string(&lines));
    out->label.size -= out->label.size > 0;
}

static void cut_label(struct buffer *label, size_t most)
{
    if (label->size <= most)
        return;
    for (label->size = most; (label->data[label->size] & 0xc0) == 0x80;)
        label->size--;
    buffer_text(label, ELLIPSIS);
}

static size_t longest_label(const struct timeline *timeline)
{
    size_t labelled = 1;
    VECTOR_EACH (track, &timeline->tracks)
        for (size_t lane = 0; lane < LANE_COUNT; lane++)
            VECTOR_EACH (row, &track->rows[lane])
                VECTOR_EACH (span, &row->spans)
                    labelled += span_remark_size(span) > 0;
    return MAX(MIN(MOST_BYTES_OF_LABELS / labelled, MOST_LABEL_BYTES), 40);
}

enum {
    SPAN_COLUMNS = 8,
    /* viewer/src/model/shape.js has the same numbers. */
    SPAN_BEGAN_EARLIER = 1 << 0,
    SPAN_UNFINISHED = 1 << 1,
};

static void add_row(struct page *page, const struct span_row *row, size_t longest_label,
                    struct column spans[static SPAN_COLUMNS], struct buffer *labels)
{
    SCOPED_BUFFER label = {0};
    uint64_t previous_end = 0;
    VECTOR_EACH (span, &row->spans) {
        struct remarks remarks = {.label = {label.data, 0, label.capacity}};
        if (span_remark_size(span))
            read_remarks(page, span, &remarks);
        label = remarks.label;
        cut_label(&label, longest_label);
        buffer_append(labels, label.data, label.size);
        uint64_t start = MAX(page_time(page, span->start), previous_end);
        uint64_t length = MAX(page_time(page, span->end), start) - start;
        unsigned cut = (remarks.flags & EVENT_BEGAN_EARLIER ? SPAN_BEGAN_EARLIER : 0) |
                       (remarks.flags & EVENT_UNFINISHED ? SPAN_UNFINISHED : 0);
        columns_add(spans, SPAN_COLUMNS,
                    (uint64_t[]){start - previous_end, length, span->place, span->count,
                                 length - MIN(span_busy_ns(span), length), label.size,
                                 remarks.stack ? page_stack(page, remarks.stack) : 0, cut});
        previous_end = start + length;
    }
}

void write_timeline(struct page *page)
{
    const struct timeline *timeline = page->timeline;
    struct column rows[] = {
        {.name = "thread"}, {.name = "lane"}, {.name = "depth"}, {.name = "size"}};
    struct column spans[SPAN_COLUMNS] = {
        {.name = "gap"},  {.name = "length"}, {.name = "place"}, {.name = "count"},
        {.name = "idle"}, {.name = "label"},  {.name = "stack"}, {.name = "cut"},
    };
    SCOPED_BUFFER labels = {0};
    size_t most = longest_label(timeline);
    VECTOR_EACH (track, &timeline->tracks) {
        for (size_t lane = 0; lane < LANE_COUNT; lane++) {
            VECTOR_EACH (row, &track->rows[lane]) {
                TABLE_ADD(rows, (uint64_t)(track - timeline->tracks.items), lane,
                          (uint64_t)(row - track->rows[lane].items), row->spans.count);
                add_row(page, row, most, spans, &labels);
            }
        }
    }
    write_threads(page);
    json_open_object(&page->json, "timeline");
    TABLE_WRITE(&page->json, "rows", rows);
    TABLE_WRITE(&page->json, "spans", spans);
    write_packed(&page->json, "labels", &labels);
    json_unsigned(&page->json, "resolution", timeline_resolution(timeline));
    json_unsigned(&page->json, "tooDeep", timeline->too_deep);
    json_close_object(&page->json);
}
