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
        const struct context *context = thread_context(threads, page->stream->catalog, thread);
        json_open_object(out, NULL);
        json_signed(out, "pid", context->pid);
        json_signed(out, "tid", context->tid);
        json_unsigned(out, "fiber", context->fiber);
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

static void make_label(const struct page *page, const struct time_span *span, struct buffer *label)
{
    const struct catalog *catalog = page->stream->catalog;
    struct cursor remark =
        cursor_over(page->timeline->remarks.data + span->remark_offset, span->remark_size);
    SCOPED_BUFFER lines = {0};
    while (cursor_left(&remark)) {
        struct event event = remark_read(&remark);
        fields_as_text(&lines, catalog_type(catalog, catalog_point(catalog, event.point)->type),
                       cursor_over(event.payload, event.payload_size), "\n");
        buffer_byte(&lines, '\n');
        buffer_text(&lines, event.flags & EVENT_TAIL ? "(ended at a tail call)\n" : "");
        buffer_text(&lines, event.flags & EVENT_UNWOUND ? "(unwound)\n" : "");
        buffer_text(&lines, event.flags & EVENT_UNFINISHED ? "(unfinished)\n" : "");
    }
    add_lines(label, buffer_string(&lines));
    label->size -= label->size > 0;
}

static size_t append_label(const struct page *page, const struct time_span *span, size_t most,
                           struct buffer *labels)
{
    if (!span->remark_size)
        return 0;
    SCOPED_BUFFER label = {0};
    make_label(page, span, &label);
    if (label.size > most) {
        for (label.size = most; (label.data[label.size] & 0xc0) == 0x80;)
            label.size--;
        buffer_text(&label, ELLIPSIS);
    }
    buffer_append(labels, label.data, label.size);
    return label.size;
}

static size_t longest_label(const struct timeline *timeline)
{
    size_t labelled = 1;
    VECTOR_EACH (track, &timeline->tracks)
        for (size_t lane = 0; lane < LANE_COUNT; lane++)
            VECTOR_EACH (row, &track->rows[lane])
                VECTOR_EACH (span, &row->spans)
                    labelled += span->remark_size > 0;
    return MAX(MIN(MOST_BYTES_OF_LABELS / labelled, MOST_LABEL_BYTES), 40);
}

void write_timeline(struct page *page)
{
    const struct timeline *timeline = page->timeline;
    struct column rows[] = {
        {.name = "thread"}, {.name = "lane"}, {.name = "depth"}, {.name = "size"}};
    struct column spans[] = {{"start", .as_differences = true},
                             {.name = "length"},
                             {.name = "place"},
                             {.name = "count"},
                             {.name = "label"}};
    SCOPED_BUFFER labels = {0};
    size_t most = longest_label(timeline);
    VECTOR_EACH (track, &timeline->tracks) {
        for (size_t lane = 0; lane < LANE_COUNT; lane++) {
            VECTOR_EACH (row, &track->rows[lane]) {
                TABLE_ADD(rows, (uint64_t)(track - timeline->tracks.items), lane,
                          (uint64_t)(row - track->rows[lane].items), row->spans.count);
                VECTOR_EACH (span, &row->spans)
                    TABLE_ADD(spans, page_time(page, span->start),
                              page_time(page, span->end) - page_time(page, span->start),
                              span->place, span->count, append_label(page, span, most, &labels));
            }
        }
    }
    write_threads(page);
    json_open_object(&page->json, "timeline");
    TABLE_WRITE(&page->json, "rows", rows);
    TABLE_WRITE(&page->json, "spans", spans);
    write_packed(&page->json, "labels", &labels);
    json_unsigned(&page->json, "resolution", timeline_resolution(timeline));
    json_close_object(&page->json);
}
