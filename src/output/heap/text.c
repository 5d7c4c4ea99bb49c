#include "base/text.h"
#include "base/units.h"
#include "output/heap/charts.h"
#include "output/heap/report.h"
#include "output/places.h"
#include "output/table.h"
#include "stream/names.h"

#include <inttypes.h>

#define MOST_SITES_ON_A_SCREEN 5
#define FEWEST_SITES_ON_A_SCREEN 3
#define LINES_OF_TOTALS 3
#define LINES_ABOVE_A_LIST 2
#define CALLERS_SHOWN 3
#define MISUSES_SHOWN 10

enum figure {
    PEAK,
    LEAKED,
    LEAKED_COUNT,
    USABLE,
    RESERVED,
    COUNT,
    BYTES,
    TEMPORARY,
    WASTED,
    FIGURES,
};

/* A list of the sites with most of one figure. */
struct ranking {
    const char *title;
    const char *second_title;
    enum figure first, second;
    bool has_examples;
};

#define MOST_RANKINGS 5

/* Each ends with one that has no title. */
static const struct ranking rankings[RESOURCE_COUNT][MOST_RANKINGS + 1] = {
    [RESOURCE_HEAP] = {{"At the peak", "Allocations", PEAK, COUNT, false},
                       {"Not freed", "Blocks", LEAKED, LEAKED_COUNT, false},
                       {"Allocations", "Bytes", COUNT, BYTES, false},
                       {"Temporary", "Allocations", TEMPORARY, COUNT, false},
                       {"Wasted", "Requested", WASTED, BYTES, false}},
    [RESOURCE_DESCRIPTORS] = {{"Not closed", "Opened", LEAKED, COUNT, true},
                              {"At the peak", "Opened", PEAK, COUNT, false},
                              {"Opened", "Temporary", COUNT, TEMPORARY, false}},
    [RESOURCE_MAPPINGS] = {{"Not unmapped", "Mappings", USABLE, LEAKED_COUNT, true},
                           {"Only reserved", "Mappings", RESERVED, LEAKED_COUNT, false},
                           {"At the peak", "Mappings", PEAK, COUNT, false},
                           {"Mappings", "Bytes", COUNT, BYTES, false}},
};

/* All the stacks that share a line of the program. */
struct site {
    struct heap_row sum;
    /* For each figure, the stack that adds most, and how much. */
    uint32_t heaviest[FIGURES];
    uint64_t heaviest_value[FIGURES];
    uint64_t sort_value;
};

struct text_report {
    const struct heap_report *options;
    struct printer *printer;
    enum resource resource;
    const struct resource_words *words;
    struct wrappers wrappers;
    struct heap_summary summary;
    VECTOR(struct site) sites;
};

static uint64_t value_of(const struct heap_row *row, enum figure figure)
{
    const uint64_t values[FIGURES] = {
        [PEAK] = row->peak_bytes,
        [LEAKED] = row->leaked_bytes,
        [LEAKED_COUNT] = row->leaked_count,
        [USABLE] = row->leaked_bytes - row->reserved_bytes,
        [RESERVED] = row->reserved_bytes,
        [COUNT] = row->count,
        [BYTES] = row->bytes,
        [TEMPORARY] = row->temporary,
        [WASTED] = row->wasted_bytes,
    };
    return values[figure];
}

static struct short_text figure_as_text(const struct text_report *report,
                                        const struct heap_row *row, enum figure figure)
{
    bool is_count = figure == LEAKED_COUNT || figure == COUNT || figure == TEMPORARY;
    uint64_t value = value_of(row, figure);
    return is_count ? units_count(value) : resource_amount(report->resource, value);
}

/*
 * Copies of one line, inlined or unrolled, have frames of their own and are one site. Without
 * lines, nothing would tell a function's sites apart, so they are one too.
 */
static uint64_t site_key(const struct text_report *report, uint32_t stack)
{
    if (report->options->callers)
        return stack;
    const struct catalog *catalog = report->options->catalog;
    struct frame frame = *catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
    frame.flags = 0;
    if (frame.line || frame.symbol)
        frame.address.value = 0;
    return hash_bytes(&frame, sizeof frame);
}

static void gather_sites(struct text_report *report)
{
    const struct heap *heap = report->options->heap;
    SCOPED(map_free) struct map positions = {0};
    for (size_t i = 0; i < heap_row_count(heap); i++) {
        struct heap_row row = heap_row(heap, i);
        if (!wrappers_want(&report->wrappers, row.stack))
            continue;
        uint32_t stack = report->options->callers
                             ? wrappers_fold(&report->wrappers, row.stack)
                             : wrappers_find_site(&report->wrappers, row.stack);
        uint64_t key = site_key(report, stack);
        if (!map_get(&positions, key)) {
            VECTOR_PUSH(&report->sites, (struct site){.sum.stack = stack});
            map_put(&positions, key, report->sites.count);
        }
        struct site *site = &report->sites.items[map_get(&positions, key) - 1];
        heap_row_add(&site->sum, &row);
        for (enum figure figure = 0; figure < FIGURES; figure++) {
            if (value_of(&row, figure) > site->heaviest_value[figure]) {
                site->heaviest_value[figure] = value_of(&row, figure);
                site->heaviest[figure] = stack;
            }
        }
    }
}

static int compare_sites(const void *first, const void *second)
{
    const struct site *a = first;
    const struct site *b = second;
    return a->sort_value != b->sort_value ? COMPARE(b->sort_value, a->sort_value)
                                          : COMPARE(a->sum.stack, b->sum.stack);
}

static const char *stack_line(const struct text_report *report, struct buffer *text, uint32_t stack,
                              const char *indent)
{
    const struct catalog *catalog = report->options->catalog;
    text->size = 0;
    buffer_text(text, indent);
    if (stack)
        frame_as_text(text, catalog, catalog_stack(catalog, stack)->frame);
    else
        buffer_text(text, "[no stack]");
    printer_shorten_names(report->printer, text, 0);
    return buffer_string(text);
}

/* Shorter than a frame of a stack, to leave room for its callers. */
static const char *site_in_brief(const struct text_report *report, struct buffer *text,
                                 uint32_t stack)
{
    const struct catalog *catalog = report->options->catalog;
    if (!stack)
        return stack_line(report, text, stack, "");
    uint32_t frame = catalog_stack(catalog, stack)->frame;
    if (!catalog_frame(catalog, frame)->symbol)
        return frame_symbol_name(catalog, frame, false, text);
    text->size = 0;
    frame_place_as_text(text, catalog, frame);
    return buffer_string(text);
}

static const char *callers_in_brief(struct text_report *report, struct buffer *text, uint32_t stack)
{
    const struct catalog *catalog = report->options->catalog;
    SCOPED_BUFFER scratch = {0};
    text->size = 0;
    for (unsigned shown = 0; stack && shown <= CALLERS_SHOWN; shown++) {
        const char *name =
            frame_symbol_name(catalog, catalog_stack(catalog, stack)->frame, false, &scratch);
        if (shown)
            buffer_format(text, "%s%s", shown > 1 ? " ← " : "", name);
        stack = strcmp(name, "main") == 0 ? 0 : wrappers_find_caller(&report->wrappers, stack);
    }
    return buffer_string(text);
}

static void add_site(struct text_report *report, struct table *table, const struct site *site,
                     const struct ranking *ranking)
{
    const struct catalog *catalog = report->options->catalog;
    const uint64_t whole = value_of(&report->summary.all, ranking->first);
    table_cell(table, figure_as_text(report, &site->sum, ranking->first).text);
    table_cell(table, units_share(site->sort_value, whole).text);
    table_cell(table, figure_as_text(report, &site->sum, ranking->second).text);

    SCOPED_BUFFER text = {0};
    const bool has_callers = report->options->callers;
    uint32_t stack = site->heaviest[ranking->first];
    table_cell(table, has_callers ? stack_line(report, &text, stack, "")
                                  : site_in_brief(report, &text, stack));
    table_cell(table, has_callers ? NULL : callers_in_brief(report, &text, stack));
    if (ranking->has_examples && site->sum.example) {
        text.size = 0;
        buffer_text(&text, "        such as ");
        text_append_fitted(&text, site->sum.example, EXAMPLE_WIDTH);
        table_note(table, buffer_string(&text), STYLE_PLAIN);
    }
    while (has_callers && (stack = catalog_stack(catalog, stack)->caller))
        table_note(table, stack_line(report, &text, stack, "        from "), STYLE_FAINT);
}

static size_t sites_in_a_list(const struct text_report *report)
{
    if (report->options->limit)
        return report->options->limit;
    size_t lists = report->summary.all.wasted_bytes ? MOST_RANKINGS : MOST_RANKINGS - 1;
    size_t lines = (MAX(report->printer->lines, LINES_OF_TOTALS) - LINES_OF_TOTALS) / lists;
    return MAX(MIN(lines, MOST_SITES_ON_A_SCREEN + LINES_ABOVE_A_LIST),
               FEWEST_SITES_ON_A_SCREEN + LINES_ABOVE_A_LIST) -
           LINES_ABOVE_A_LIST;
}

static void print_ranking(struct text_report *report, const struct ranking *ranking)
{
    size_t count = 0;
    VECTOR_EACH (site, &report->sites) {
        site->sort_value = value_of(&site->sum, ranking->first);
        count += site->sort_value > 0;
    }
    if (!count)
        return;
    VECTOR_SORT(&report->sites, compare_sites);

    printer_blank_line(report->printer);
    struct table table = {.printer = report->printer};
    table_column(&table, ranking->title, COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Share", COLUMN_NUMBER, STYLE_FAINT);
    table_column(&table, ranking->second_title, COLUMN_NUMBER, STYLE_PLAIN);
    size_t limit = sites_in_a_list(report);
    SCOPED_FREE char *title = count > limit
                                  ? text_format("Site (%zu of %s)", limit, units_count(count).text)
                                  : text_copy("Site");
    table_column(&table, title, COLUMN_NAME, STYLE_ACCENT);
    table_column(&table, "Mostly from", COLUMN_LIST, STYLE_FAINT);
    for (size_t i = 0; i < MIN(count, limit); i++)
        add_site(report, &table, &report->sites.items[i], ranking);
    table_finish(&table);
}

static void print_descriptor_totals(const struct text_report *report, uint64_t peak_time)
{
    const struct heap_row *all = &report->summary.all;
    printer_line(report->printer, STYLE_HEADING, "Descriptors: %s opened, %s temporary",
                 units_count(all->count).text, units_count(all->temporary).text);
    printer_line(report->printer, STYLE_PLAIN, "Peak %s open after %s; %s not closed",
                 units_count(all->peak_bytes).text, units_time(peak_time).text,
                 units_count(all->leaked_count).text);
}

static void print_mapping_totals(const struct text_report *report, uint64_t peak_time)
{
    const struct heap_row *all = &report->summary.all;
    printer_line(report->printer, STYLE_HEADING, "Mappings: %s of %s in all, %s temporary",
                 units_count(all->count).text, units_bytes(all->bytes).text,
                 units_count(all->temporary).text);
    printer_line(report->printer, STYLE_PLAIN, "Peak %s after %s; %s in %s mapping%s not unmapped",
                 units_bytes(all->peak_bytes).text, units_time(peak_time).text,
                 units_bytes(all->leaked_bytes).text, units_count(all->leaked_count).text,
                 plural(all->leaked_count));
    if (all->reserved_bytes)
        printer_line(report->printer, STYLE_PLAIN,
                     "Of that, %s is usable and %s is only reserved (PROT_NONE)",
                     figure_as_text(report, all, USABLE).text,
                     units_bytes(all->reserved_bytes).text);
}

static bool is_all_collected(const struct text_report *report)
{
    return report->summary.collected && !report->summary.all.peak_bytes;
}

static void print_heap_totals(const struct text_report *report, uint64_t peak_time)
{
    const struct heap_row *all = &report->summary.all;
    bool of_kernel = heap_is_of_kernel(report->options->heap);
    if (is_all_collected(report))
        return printer_line(report->printer, STYLE_HEADING, "Heap: %s allocation%s of %s in all",
                            units_count(all->count).text, plural(all->count),
                            units_bytes(all->bytes).text);
    printer_line(report->printer, STYLE_HEADING, "%s: %s allocation%s of %s in all, %s temporary",
                 of_kernel ? "Kernel heap" : "Heap", units_count(all->count).text,
                 plural(all->count), units_bytes(all->bytes).text,
                 units_count(all->temporary).text);
    printer_line(report->printer, STYLE_PLAIN, "Peak %s after %s; %s in %s block%s not freed",
                 units_bytes(all->peak_bytes).text, units_time(peak_time).text,
                 units_bytes(all->leaked_bytes).text, units_count(all->leaked_count).text,
                 plural(all->leaked_count));
    uint64_t allocated = all->bytes + all->wasted_bytes;
    if (of_kernel && allocated)
        printer_line(report->printer, STYLE_PLAIN, "Requested %s, allocated %s: %s wasted (%s)",
                     units_bytes(all->bytes).text, units_bytes(allocated).text,
                     units_bytes(all->wasted_bytes).text,
                     units_share(all->wasted_bytes, allocated).text);
}

static void print_totals(const struct text_report *report)
{
    uint64_t peak_time = report->summary.peak_time;
    peak_time -= MIN(peak_time, report->options->origin_ns);
    if (report->resource == RESOURCE_DESCRIPTORS)
        print_descriptor_totals(report, peak_time);
    else if (report->resource == RESOURCE_MAPPINGS)
        print_mapping_totals(report, peak_time);
    else
        print_heap_totals(report, peak_time);
    VECTOR_EACH (note, &report->options->notes->all)
        if (note->is_of_heap && note->resource == report->resource)
            print_note(report->printer, note);
}

static void print_stack(const struct text_report *report, uint32_t stack)
{
    const struct catalog *catalog = report->options->catalog;
    SCOPED_BUFFER text = {0};
    do {
        printer_line(report->printer, STYLE_PLAIN, "%s", stack_line(report, &text, stack, "    "));
        stack = catalog_stack(catalog, stack)->caller;
    } while (stack);
}

static void print_misuse(const struct text_report *report, const struct heap_misuse *misuse)
{
    const struct context *context = catalog_context(report->options->catalog, misuse->context);
    SCOPED_FREE char *more = misuse->count > 1
                                 ? text_format(", and %s more", units_count(misuse->count - 1).text)
                                 : text_copy("");
    printer_blank_line(report->printer);
    const struct resource_words *words = report->words;
    const char *reason = report->resource == RESOURCE_DESCRIPTORS
                             ? " (not open)"
                             : " (never allocated, or freed long before)";
    printer_line(report->printer, STYLE_BAD, "Error: %s %s of %s%s in thread %" PRId32 "%s",
                 misuse->is_double_free ? "double" : "invalid", words->free,
                 misuse_subject(report->resource, misuse).text,
                 misuse->is_double_free ? "" : reason, context->tid, more);
    print_stack(report, misuse->stack);
    if (misuse->first_free_stack) {
        printer_line(report->printer, STYLE_FAINT, "  It had been %s at", words->freed);
        print_stack(report, misuse->first_free_stack);
    }
    if (misuse->allocation_stack) {
        printer_line(report->printer, STYLE_FAINT, "  The %s was %s at", words->block,
                     words->allocated);
        print_stack(report, misuse->allocation_stack);
    }
}

static void print_misuses(const struct text_report *report)
{
    size_t count;
    const struct heap_misuse *misuses = heap_misuses(report->options->heap, &count);
    size_t shown = MIN(count, MAX(report->options->limit, MISUSES_SHOWN));
    for (size_t i = 0; i < shown; i++)
        print_misuse(report, &misuses[i]);
    if (count > shown)
        printer_line(report->printer, STYLE_BAD, "Bad %ss from %zu more stack%s; --json has all",
                     report->words->free, count - shown, plural(count - shown));
}

/* On a terminal, they have scrolled away by the end. */
static void recall_misuses(const struct text_report *report)
{
    size_t stacks;
    const struct heap_misuse *misuses = heap_misuses(report->options->heap, &stacks);
    uint64_t count = 0;
    for (size_t i = 0; i < stacks; i++)
        count += misuses[i].count;
    if (count && report->printer->is_terminal)
        printer_line(report->printer, STYLE_BAD, "%s bad %s%s: see the top of this report",
                     units_count(count).text, report->words->free, plural(count));
}

struct wrappers heap_report_wrappers(const struct heap_report *report)
{
    return (struct wrappers){
        .catalog = report->catalog,
        .globs = report->wrappers,
        .wanted = report->functions,
        .keep = report->keep_wrappers,
        .resource = heap_resource(report->heap),
    };
}

void print_heap_report(struct printer *printer, const struct heap_report *report)
{
    struct text_report text = {
        .options = report,
        .printer = printer,
        .resource = heap_resource(report->heap),
        .words = resource_words(heap_resource(report->heap)),
        .wrappers = heap_report_wrappers(report),
        .summary = heap_summary(report->heap),
    };
    gather_sites(&text);
    print_totals(&text);
    print_misuses(&text);
    if (text.summary.collected)
        print_ranking(&text, &(struct ranking){"Allocated", "Allocations", BYTES, COUNT, false});
    for (const struct ranking *ranking = rankings[text.resource]; ranking->title; ranking++)
        print_ranking(&text, ranking);
    if (text.summary.all.count && text.resource != RESOURCE_DESCRIPTORS) {
        printer_blank_line(printer);
        print_heap_sizes(printer, report->heap);
    }
    if (text.summary.all.count && !is_all_collected(&text)) {
        printer_blank_line(printer);
        print_heap_timeline(printer, report->heap, report->origin_ns);
    }
    recall_misuses(&text);
    VECTOR_FREE(&text.sites);
    wrappers_free(&text.wrappers);
}
