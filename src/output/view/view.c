/* Reads a stream into a page, and writes it between the two halves of the viewer. */
#include "base/json.h"
#include "base/sized.h"
#include "base/units.h"
#include "output/destination.h"
#include "output/view/page.h"
#include "stream/window.h"

#include <sonde/export.h>

/* With this many spans, nodes and cells, a page stays well under 50 MB and opens at once. */
#define USUAL_DETAIL 1000000
#define LEAST_DETAIL 1000
/* Offsets into the timeline's remarks have 32 bits. */
#define MOST_DETAIL 100000000

/* As a fraction of the recording. */
#define NOTABLE_BLUR 10000

/* Made from viewer/ by the build. */
extern const char viewer_before_recording[], viewer_after_recording[];

static void add_durations(struct page *page, const struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++) {
        if (batch->events[i].kind != EVENT_EXIT)
            continue;
        size_t place = place_of_point(&page->flames->places, batch->events[i].point);
        VECTOR_EXTEND(&page->durations, place + 1);
        durations_add(&page->durations.items[place], batch->events[i].value);
    }
}

static void add_counter_totals(struct page *page, const struct batch *batch)
{
    const struct catalog *catalog = page->stream->catalog;
    for (size_t i = 0; i < batch->total_count; i++) {
        uint32_t point = batch->totals[i].point;
        uint64_t sum = map_get(&page->counter_totals, point) + total_scaled(&batch->totals[i]);
        if (sum && catalog_type(catalog, catalog_point(catalog, point)->type)->role == ROLE_COUNTER)
            map_put(&page->counter_totals, point, sum);
    }
}

static void add_batch(void *data, const struct batch *batch)
{
    struct page *page = data;
    flames_add(page->flames, batch);
    timeline_add(page->timeline, batch);
    add_durations(page, batch);
    add_counter_totals(page, batch);
}

static void add_baseline_batch(void *flames, const struct batch *batch)
{
    flames_add(flames, batch);
}

static void warn_of_lost_detail(const struct page *page)
{
    struct catalog *catalog = page->stream->catalog;
    uint64_t resolution = timeline_resolution(page->timeline), coarsest = 0;
    if (resolution)
        catalog_warn(catalog,
                     "to keep the page small, neighbouring calls and events shorter than %s are "
                     "merged on the timeline; `sonde view --time FROM,UNTIL` shows a range in full",
                     units_time(resolution).text);
    bool lifted = false;
    VECTOR_EACH (subject, &page->flames->subjects) {
        coarsest = MAX(coarsest, cells_resolution(&(*subject)->cells));
        lifted |= (*subject)->cells.rare_share > 0;
    }
    /* A finer blur is told by the page, beside any range that is short enough for it to matter. */
    if (coarsest > (page->timeline->latest_time - page->timeline->first_time) / NOTABLE_BLUR)
        catalog_warn(catalog,
                     "totals of the whole recording are exact, and those of a time range are to "
                     "within %s of its ends",
                     units_time(coarsest).text);
    if (lifted)
        catalog_warn(catalog, "within a time range or a thread, the lightest functions are "
                              "counted together as [rare paths]");
    if (page->timeline->too_deep)
        catalog_warn(catalog, "the timeline leaves out %s calls that are more than %d deep",
                     units_count(page->timeline->too_deep).text, TIMELINE_MOST_DEPTH);
    flames_warn(page->flames, catalog);
}

static struct sonde_error *read_page(struct page *page, struct destination *destination,
                                     const struct sonde_view_options *options)
{
    size_t detail =
        MIN(MAX(options->detail ? options->detail : USUAL_DETAIL, LEAST_DETAIL), MOST_DETAIL);
    struct sonde_stream *stream = page->stream, *baseline = options->baseline;
    struct flames_options bounds = {
        .timed = !baseline,
        .with_lines = true,
        .most_nodes = detail,
        .most_cells = detail,
        .wrappers = options->wrappers,
        .keep_wrappers = options->no_fold,
    };
    page->flames = flames_new((baseline ? baseline : stream)->catalog, &bounds);
    if (baseline) {
        page->flames->places.one_program = true;
        TRY(destination_consume(destination, baseline, add_baseline_batch, page->flames));
        flames_finish(page->flames);
        flames_start_over(page->flames, stream->catalog);
    }
    page->timeline = timeline_new(&page->flames->places, &page->flames->input.threads, detail);
    TRY(destination_consume(destination, stream, add_batch, page));
    flames_finish(page->flames);
    timeline_finish(page->timeline);
    warn_of_lost_detail(page);

    /* Before the first event there is only the time that arming took. */
    bool as_given = options->from_ns || page->timeline->first_time == UINT64_MAX;
    page->start_ns = MIN(as_given ? stream->start_ns : UINT64_MAX, page->timeline->first_time);
    page->end_ns = MAX(stream->end_ns, page->timeline->latest_time);
    return NULL;
}

/* Without a `<`, nothing in the data can end its script element or start another. */
static void print_json(struct printer *printer, struct buffer *json)
{
    for (const char *at = buffer_string(json); *at;) {
        size_t plain = strcspn(at, "<");
        buffer_append(&printer->text, at, plain);
        buffer_text(&printer->text, at[plain] ? "\\u003c" : "");
        printer_spill(printer);
        at += plain + (at[plain] != 0);
    }
}

static void print_page(struct page *page, struct printer *printer, bool with_source)
{
    json_open_object(&page->json, NULL);
    write_summary(page);
    write_places(page);
    write_sources(page, with_source);
    write_profiles(page);
    write_timeline(page);
    json_close_object(&page->json);
    buffer_text(&printer->text, viewer_before_recording);
    print_json(printer, &page->json);
    buffer_text(&printer->text, viewer_after_recording);
}

static void page_free(struct page *page)
{
    timeline_free(page->timeline);
    flames_free(page->flames);
    VECTOR_EACH (durations, &page->durations)
        durations_free(durations);
    VECTOR_FREE(&page->durations);
    VECTOR_FREE(&page->paths);
    map_free(&page->counter_totals);
    map_free(&page->path_index);
    buffer_free(&page->json);
}

struct sonde_error *sonde_view(struct sonde_stream *stream,
                               const struct sonde_view_options *options)
{
    struct sonde_view_options chosen;
    TRY(SIZED_COPY(&chosen, options));
    struct destination destination;
    TRY(destination_open(&destination, chosen.path));
    struct page page = {.stream = window_open(stream, chosen.from_ns, chosen.until_ns),
                        .baseline = chosen.baseline};
    struct sonde_error *error = read_page(&page, &destination, &chosen);
    page.origin_ns = MIN(stream->start_ns, page.start_ns);
    if (!error)
        print_page(&page, &destination.printer, !chosen.no_source);
    page_free(&page);
    window_close(page.stream, stream);
    return destination_close(&destination, error);
}
