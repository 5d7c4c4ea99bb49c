/* Reads a stream into a page, and writes it between the two halves of the viewer. */
#include "base/json.h"
#include "base/sized.h"
#include "base/units.h"
#include "output/builds.h"
#include "output/destination.h"
#include "output/view/page.h"

/* With this many spans, nodes and cells, a page stays well under 50 MB and opens at once. */
#define USUAL_DETAIL 1000000
#define LEAST_DETAIL 1000
/* Offsets into the timeline's remarks have 32 bits. */
#define MOST_DETAIL 100000000

/* As a fraction of the recording. */
#define NOTABLE_BLUR 10000

/* Made from viewer/ by the build. */
extern const char viewer_before_recording[], viewer_after_recording[];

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
    examiner_add(page->examiner, batch);
    code_samples_add(&page->samples, batch);
    add_counter_totals(page, batch);
}

static void add_baseline_batch(void *flames, const struct batch *batch)
{
    flames_add(flames, batch);
}

static void note_lost_detail(struct page *page)
{
    const struct note merged = {.kind = NOTE_MERGED};
    uint64_t resolution = timeline_resolution(page->timeline), coarsest = 0;
    if (resolution)
        notes_add(&page->notes, merged,
                  "To keep the page small, neighbouring calls and events shorter than %s are "
                  "merged on the timeline; `sonde view --time FROM,UNTIL` shows a range in full.",
                  units_time(resolution).text);
    bool lifted = false;
    VECTOR_EACH (subject, &page->flames->subjects) {
        coarsest = MAX(coarsest, cells_resolution(&(*subject)->cells));
        lifted |= (*subject)->cells.rare_share > 0;
    }
    /* A finer blur is told by the page, beside any range that is short enough for it to matter. */
    if (coarsest > (page->end_ns - page->start_ns) / NOTABLE_BLUR)
        notes_add(&page->notes, merged,
                  "Totals of the whole recording are exact, and those of a time range are to "
                  "within %s of its ends.",
                  units_time(coarsest).text);
    if (lifted)
        notes_add(&page->notes, merged,
                  "Within a time range or a thread, the lightest functions are counted together "
                  "as [rare paths].");
    if (page->timeline->too_deep)
        notes_add(&page->notes, merged,
                  "The timeline leaves out %s calls that are more than %d deep.",
                  units_count(page->timeline->too_deep).text, TIMELINE_MOST_DEPTH);
    flames_note_shortening(page->flames, &page->notes);
}

/* The older recording has a clock of its own, so it gets the same range counted from its start. */
static struct sonde_error *read_baseline(struct page *page, struct destination *destination)
{
    const struct sonde_stream *stream = page->stream;
    struct window_options range = {
        .from_ns = stream->from_ns - MIN(stream->origin_ns, stream->from_ns),
        .until_ns =
            stream->until_ns == UINT64_MAX ? 0 : MAX(stream->until_ns - stream->origin_ns, 1),
    };
    SCOPED_WINDOW *window = window_open(page->options.baseline, &range);
    page->flames->places.by_name = true;
    page->flames->input.from_ns = window->stream.from_ns;
    TRY(destination_consume(destination, &window->stream, add_baseline_batch, page->flames));
    flames_finish(page->flames);
    SCOPED_NOTES notes = notes_of(window, &page->flames->input.heaps);
    locks_add_notes(page->flames->input.locks, window, &notes);
    notes_add_side(&page->notes, "Old", &notes);
    flames_start_over(page->flames, stream->catalog);
    return NULL;
}

static void gather_notes(struct page *page)
{
    struct sonde_stream *baseline = page->options.baseline;
    struct notes own = notes_of(page->window, &page->flames->input.heaps);
    locks_add_notes(page->flames->input.locks, page->window, &own);
    if (baseline) {
        notes_add_side(&page->notes, "New", &own);
        notes_add_differences(&page->notes, baseline->catalog, page->stream->catalog);
        notes_free(&own);
    } else {
        page->notes = own;
    }
    note_lost_detail(page);
}

static struct sonde_error *read_page(struct page *page, struct destination *destination)
{
    const struct sonde_view_options *options = &page->options;
    size_t detail =
        MIN(MAX(options->detail ? options->detail : USUAL_DETAIL, LEAST_DETAIL), MOST_DETAIL);
    struct sonde_stream *stream = page->stream, *baseline = options->baseline;
    struct flames_options bounds = {
        .timed = !baseline,
        .by_line = true,
        .for_people = true,
        .most_nodes = detail,
        .most_cells = detail,
        .wrappers = options->wrappers,
        .keep_wrappers = options->no_fold,
    };
    page->flames = flames_new((baseline ? baseline : stream)->catalog, &bounds);
    if (baseline)
        TRY(read_baseline(page, destination));
    page->timeline = timeline_new(&page->flames->places, &page->flames->input.threads, detail);
    page->flames->input.from_ns = stream->from_ns;
    page->examiner = examiner_new(stream->catalog, &(struct examiner_options){0});
    page->samples.catalog = stream->catalog;
    TRY(destination_consume(destination, stream, add_batch, page));
    TRY(window_check_range(page->window));
    flames_finish(page->flames);
    timeline_finish(page->timeline);
    builds_locate_functions(&page->flames->places, stream->catalog);

    /* Before the first event there is only the time that arming took. */
    bool as_given = stream->from_ns || page->timeline->first_time == UINT64_MAX;
    page->start_ns = MIN(as_given ? stream->start_ns : UINT64_MAX, page->timeline->first_time);
    page->end_ns = MAX(stream->end_ns, page->start_ns);
    page->origin_ns = MIN(stream_absolute_time(page->window->whole, 0), page->start_ns);
    gather_notes(page);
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

static void print_page(struct page *page, struct printer *printer)
{
    json_open_object(&page->json, NULL);
    write_summary(page);
    write_profiles(page);
    write_timeline(page);
    write_locks(page);
    write_stacks(page);
    write_slow_calls(page);
    write_instructions(page);
    write_sources(page);
    write_places(page);
    json_close_object(&page->json);
    buffer_text(&printer->text, viewer_before_recording);
    print_json(printer, &page->json);
    buffer_text(&printer->text, viewer_after_recording);
}

/* What may make the user want another page is said before they open this one. */
static void warn_of_notes(const struct page *page)
{
    VECTOR_EACH (note, &page->notes.all)
        if (note->kind == NOTE_MERGED || note->is_serious)
            catalog_warn(page->stream->catalog, "%s", note->text);
}

static void page_free(struct page *page)
{
    timeline_free(page->timeline);
    examiner_free(page->examiner);
    code_samples_free(&page->samples);
    flames_free(page->flames);
    window_close(page->window);
    notes_free(&page->notes);
    flame_free(&page->stacks);
    VECTOR_FREE(&page->paths);
    map_free(&page->stack_nodes);
    map_free(&page->counter_totals);
    map_free(&page->path_index);
    buffer_free(&page->json);
}

struct sonde_error *sonde_view(struct sonde_stream *stream,
                               const struct sonde_view_options *options)
{
    struct page page = {0};
    TRY(SIZED_COPY(&page.options, options));
    struct destination destination;
    TRY(destination_open(&destination, page.options.path));
    page.window = window_open(
        stream, &(struct window_options){page.options.from_ns, .until_ns = page.options.until_ns});
    page.stream = &page.window->stream;
    flame_init(&page.stacks);
    struct sonde_error *error = read_page(&page, &destination);
    if (!error) {
        print_page(&page, &destination.printer);
        warn_of_notes(&page);
    }
    page_free(&page);
    return destination_close(&destination, error);
}
