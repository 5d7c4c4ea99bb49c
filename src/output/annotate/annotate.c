/* Finds the functions that were asked for among a stream's samples and probed lines. */
#include "base/demangle.h"
#include "base/json.h"
#include "base/nearest.h"
#include "base/sized.h"
#include "output/annotate/annotation.h"
#include "output/name_globs.h"
#include "output/notes.h"
#include "output/places.h"
#include "spec/pattern.h"
#include "stream/names.h"

static bool is_wanted(const struct annotator *annotator, const char *name)
{
    for (const char *const *glob = annotator->options.functions; glob && *glob; glob++)
        if (printed_name_matches(*glob, name))
            return true;
    return false;
}

static bool is_of_wanted_event(const struct annotator *annotator, const struct sampled_spot *spot)
{
    const struct catalog *catalog = annotator->catalog;
    const char *name = catalog_type(catalog, catalog_point(catalog, spot->point)->type)->name;
    const char *wanted = annotator->options.event;
    SCOPED_FREE char *bare = text_copy_part(name, strcspn(name, ":"));
    return !wanted || glob_matches(wanted, name) || glob_matches(wanted, bare);
}

/* `inlined` is the frame of the function, or NULL if that is the one of the spot's point. */
static void add_spot(struct annotator *annotator, const struct sampled_spot *spot,
                     const struct frame *inlined)
{
    const struct point *point = catalog_point(annotator->catalog, spot->point);
    const char *symbol = inlined ? inlined->symbol : point->symbol;
    const char *file = inlined ? inlined->file : point->file;
    uint32_t type = spot->weight.count ? point->type : 0;
    const uint64_t identity[] = {type, point->object,
                                 symbol ? hash_bytes(symbol, strlen(symbol)) : 0,
                                 file ? hash_bytes(file, strlen(file)) : point->address.value};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (!map_get(&annotator->listing_index, key)) {
        VECTOR_PUSH(&annotator->listings,
                    (struct listing){symbol, .type = type, .object = point->object});
        map_put(&annotator->listing_index, key, annotator->listings.count);
    }
    struct listing *listing =
        &annotator->listings.items[map_get(&annotator->listing_index, key) - 1];
    listing->point = inlined ? listing->point : spot->point;
    sample_weight_add(&listing->weight, spot->weight);
    VECTOR_PUSH(&listing->spots, *spot);
}

/* Adds the spot to each wanted function that it is in, once even if that is inlined in itself. */
static void offer_spot(struct annotator *annotator, const struct sampled_spot *spot)
{
    const struct catalog *catalog = annotator->catalog;
    SCOPED_BUFFER scratch = {0};
    bool is_own = is_wanted(annotator, point_symbol_name(catalog, spot->point, &scratch));
    if (is_own)
        add_spot(annotator, spot, NULL);
    if (spot->weight.count && !(catalog_frame(catalog, spot->frame)->flags & FRAME_INLINED))
        return;
    struct frame_chain chain = lister_chain(&annotator->lister, spot);
    const char *own = catalog_point(catalog, spot->point)->symbol;
    for (size_t i = 0; i < chain.count; i++) {
        const struct frame *frame = catalog_frame(catalog, chain.frames[i]);
        bool is_new = frame->symbol && (frame->flags & FRAME_INLINED) &&
                      !(own && strcmp(own, frame->symbol) == 0);
        for (size_t outer = 0; is_new && outer < i; outer++)
            is_new = catalog_frame(catalog, chain.frames[outer])->symbol != frame->symbol;
        if (is_new && is_wanted(annotator, demangle(frame->symbol, &scratch)))
            add_spot(annotator, spot, frame);
    }
}

static bool has_listing_of(const struct annotator *annotator, size_t among,
                           const struct point *point)
{
    for (size_t i = 0; i < among; i++) {
        const struct listing *listing = &annotator->listings.items[i];
        if (listing->symbol && point->symbol && strcmp(listing->symbol, point->symbol) == 0)
            return true;
    }
    return false;
}

/* A function without samples can still show how often its lines ran. */
static void offer_probed_lines(struct annotator *annotator)
{
    struct catalog *catalog = annotator->catalog;
    size_t sampled = annotator->listings.count;
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct point *point = catalog_point(catalog, id);
        if (!point_counts_runs(catalog, id) ||
            !is_wanted(annotator, point_symbol_name(catalog, id, &scratch)) ||
            has_listing_of(annotator, sampled, point))
            continue;
        const struct frame frame = {point->address, point->symbol, point->file, point->line,
                                    .object = point->object};
        add_spot(annotator,
                 &(struct sampled_spot){id, .frame = catalog_intern_frame(catalog, &frame)}, NULL);
    }
}

static int most_samples_first(const void *first, const void *second)
{
    const struct listing *a = first, *b = second;
    int order = COMPARE(b->weight.count, a->weight.count);
    return order ? order : COMPARE(a->spots.items[0].frame, b->spots.items[0].frame);
}

static void find_functions(struct annotator *annotator)
{
    bool takes_hottest = !annotator->options.functions;
    VECTOR_EACH (spot, &annotator->samples.spots) {
        if (!is_of_wanted_event(annotator, spot))
            continue;
        if (!takes_hottest)
            offer_spot(annotator, spot);
        else if (catalog_point(annotator->catalog, spot->point)->object)
            add_spot(annotator, spot, NULL);
    }
    offer_probed_lines(annotator);
    VECTOR_SORT(&annotator->listings, most_samples_first);
    while (takes_hottest && annotator->listings.count > 1)
        listing_free(&annotator->listings.items[--annotator->listings.count]);
}

static struct sonde_error *explain_absence(const struct annotator *annotator, const char *glob)
{
    const struct catalog *catalog = annotator->catalog;
    size_t of_event = 0;
    VECTOR_EACH (spot, &annotator->samples.spots)
        of_event += is_of_wanted_event(annotator, spot);
    if (annotator->samples.spots.count && !of_event)
        return error_new("no sampled event matches '%s'", annotator->options.event);
    if (!glob || !of_event)
        return error_hint(
            error_new("the recording has no samples%s%s", glob ? ", and no probed lines of " : "",
                      glob ? glob : ""),
            "`sonde record COMMAND` takes samples, and -P '%s:*' counts the runs of each line.",
            glob ? glob : "FUNC");
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_frame_end(catalog); id++)
        if (printed_name_matches(glob, frame_symbol_name(catalog, id, false, &scratch)))
            return error_hint(error_new("%s has no samples of its own", glob),
                              "`sonde report --callees '%s'` shows where its time goes.", glob);
    struct nearest nearest = {.wanted = glob};
    VECTOR_EACH (spot, &annotator->samples.spots) {
        const char *name = point_symbol_name(catalog, spot->point, &scratch);
        if (name)
            nearest_offer(&nearest, name);
    }
    return nearest_hint(&nearest, error_new("no function with samples matches '%s'", glob));
}

static bool has_match(const struct annotator *annotator, const char *glob)
{
    SCOPED_BUFFER scratch = {0};
    VECTOR_EACH (listing, &annotator->listings)
        if (printed_name_matches(
                glob, listing->symbol
                          ? demangle(listing->symbol, &scratch)
                          : point_symbol_name(annotator->catalog, listing->point, &scratch)))
            return true;
    return false;
}

static void print_ending(struct annotator *annotator, const struct window *window)
{
    SCOPED_NOTES notes = notes_of(window, NULL);
    if (annotator->options.json) {
        open_summary_as_json(&annotator->printer.text, &window->stream);
        notes_as_json(&annotator->printer.text, &notes);
        json_close_line(&annotator->printer.text);
        return;
    }
    if (notes.all.count)
        printer_blank_line(&annotator->printer);
    VECTOR_EACH (note, &notes.all)
        print_note(&annotator->printer, note);
}

static struct sonde_error *annotate(struct annotator *annotator, struct window *window)
{
    const char *const *globs = annotator->options.functions;
    for (struct batch batch = {0}; !batch.last;) {
        TRY(stream_read(&window->stream, &batch));
        code_samples_add(&annotator->samples, &batch);
        code_samples_add_hits(&annotator->samples, &batch);
    }
    TRY(window_check_range(window));
    code_samples_count_lines(&annotator->samples);
    find_functions(annotator);
    if (!annotator->listings.count)
        return explain_absence(annotator, globs ? globs[0] : NULL);
    for (; globs && *globs; globs++)
        if (!has_match(annotator, *globs))
            catalog_warn_of_omission(annotator->catalog, "no function with samples matches '%s'",
                                     *globs);
    VECTOR_EACH (listing, &annotator->listings) {
        listing_fill(listing, &annotator->lister);
        SCOPED(annotation_free) struct annotation annotation = annotation_of(annotator, listing);
        if (listing > annotator->listings.items && !annotator->options.json)
            printer_blank_line(&annotator->printer);
        (annotator->options.json ? print_annotation_as_json : print_annotation)(annotator,
                                                                                &annotation);
    }
    print_ending(annotator, window);
    return NULL;
}

struct sonde_error *sonde_annotate(struct sonde_stream *stream,
                                   const struct sonde_annotate_options *options, FILE *file)
{
    struct annotator annotator = {.catalog = stream->catalog,
                                  .printer = printer_on(file),
                                  .samples.catalog = stream->catalog};
    struct sonde_annotate_options *ours = &annotator.options;
    TRY(SIZED_COPY(ours, options));
    if (ours->no_source && ours->no_instructions)
        return error_new("without source and without instructions there is nothing to show");
    if (ours->functions && !ours->functions[0])
        ours->functions = NULL;
    annotator.printer.keeps_names_whole = stream->keeps_names_whole;
    SCOPED_WINDOW *window =
        window_open(stream, &(struct window_options){.pids = ours->pids, .tids = ours->tids});
    annotator.lister = (struct lister){&window->stream, .in_intel_syntax = ours->intel_syntax};

    struct sonde_error *error = annotate(&annotator, window);
    VECTOR_EACH (listing, &annotator.listings)
        listing_free(listing);
    VECTOR_FREE(&annotator.listings);
    map_free(&annotator.listing_index);
    annotator_free_texts(&annotator);
    lister_free(&annotator.lister);
    code_samples_free(&annotator.samples);
    return error_first(error, printer_finish(&annotator.printer));
}
