/* Samples by function, and the heaviest stacks of waits and of probes. */
#include "base/json.h"
#include "base/sort.h"
#include "base/units.h"
#include "output/places.h"
#include "output/report/report.h"
#include "stream/names.h"

enum {
    TERMINAL_FUNCTIONS = 40,
    TERMINAL_STACKS = 8,
    NOTABLE_PERCENT = 5,
};

struct function_order {
    const struct profile *profile;
    enum sort_key sort;
};

static int compare_functions(const void *first, const void *second, void *data)
{
    const struct function_order *order = data;
    uint32_t a_id = *(const uint32_t *)first, b_id = *(const uint32_t *)second;
    if (order->sort == SORT_NAME) {
        SCOPED_BUFFER a_name = {0};
        SCOPED_BUFFER b_name = {0};
        return strverscmp(function_name(&order->profile->functions, a_id, &a_name),
                          function_name(&order->profile->functions, b_id, &b_name));
    }
    const struct profile_function *a = &order->profile->weights.items[a_id];
    const struct profile_function *b = &order->profile->weights.items[b_id];
    int self = COMPARE(b->self, a->self), inclusive = COMPARE(b->inclusive, a->inclusive);
    int primary = order->sort == SORT_TOTAL ? inclusive : self;
    int secondary = order->sort == SORT_TOTAL ? self : inclusive;
    return primary ? primary : secondary ? secondary : COMPARE(a_id, b_id);
}

static void add_function(struct report *report, struct table *table, uint32_t id, uint64_t whole)
{
    const struct profile_function *function = &report->profile->weights.items[id];
    const char *path =
        catalog_object(report->catalog, function_object(&report->profile->functions, id))->path;
    bool has_stacks = catalog_stack_end(report->catalog) > 1;
    SCOPED_BUFFER scratch = {0};
    table_cell(table, units_share(function->self, whole).text);
    table_cell(table, has_stacks ? units_share(function->inclusive, whole).text : NULL);
    table_cell(table, units_count(function->self_count).text);
    table_cell(table, function_name(&report->profile->functions, id, &scratch));
    table_cell(table, path ? path_file_name(path) : NULL);
}

static void note_generated_code(struct report *report, uint64_t whole)
{
    const struct profile *profile = report->profile;
    uint64_t unnamed = 0;
    for (uint32_t id = 1; id < profile->weights.count; id++) {
        const char *path =
            catalog_object(report->catalog, function_object(&profile->functions, id))->path;
        if (path && strcmp(path, "[unknown]") == 0)
            unnamed += profile->weights.items[id].self;
    }
    if (unnamed > whole / 100 * NOTABLE_PERCENT)
        printer_line(&report->printer, STYLE_PLAIN,
                     "%s is in code that no file holds. A JIT names it in a perf map, as with "
                     "node --perf-basic-prof --interpreted-frames-native-stack.",
                     units_share(unnamed, whole).text);
}

static void print_samples(struct report *report, uint32_t type_id)
{
    struct profile *profile = report->profile;
    uint64_t whole = profile_weigh(profile, type_id), samples = 0;
    if (!whole)
        return;
    SCOPED_VECTOR(uint32_t) functions = {0};
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < profile->weights.count; id++) {
        samples += profile->weights.items[id].self_count;
        if (profile->weights.items[id].inclusive &&
            report_selects(report, function_name(&profile->functions, id, &scratch)))
            VECTOR_PUSH(&functions, id);
    }
    if (functions.count)
        qsort_r(functions.items, functions.count, sizeof *functions.items, compare_functions,
                &(struct function_order){profile, report->sort});

    const struct event_type *type = catalog_type(report->catalog, type_id);
    report_begin_section(report);
    printer_line(&report->printer, STYLE_PLAIN, "%s sample%s of %s, about %s in all",
                 units_count(samples).text, plural(samples), type->name,
                 (type_weighs_time(type) ? units_time : units_count)(whole).text);
    struct table table = {.printer = &report->printer};
    table_column(&table, "Self", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Inclusive", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Samples", COLUMN_NUMBER, STYLE_FAINT);
    table_column(&table, "Function", COLUMN_NAME, STYLE_ACCENT);
    table_column(&table, "Object", COLUMN_TEXT, STYLE_FAINT);
    size_t shown = MIN(functions.count, report_limit(report, TERMINAL_FUNCTIONS));
    for (size_t i = 0; i < shown; i++)
        add_function(report, &table, functions.items[i], whole);
    table_finish(&table);
    report_note_more(report, functions.count - shown, "function");
    note_generated_code(report, whole);
}

struct ranked_stack {
    uint64_t rank;
    const struct profile_stack *entry;
};

struct stack_ranking {
    VECTOR(struct ranked_stack) stacks;
    uint64_t whole;
};

/* Either the waits, or the stacks of all that is neither a wait nor a sample. */
static struct stack_ranking rank_stacks(const struct report *report, bool waits)
{
    struct stack_ranking ranking = {0};
    VECTOR_EACH (entry, &report->profile->stacks) {
        const struct point *point = catalog_point(report->catalog, entry->point);
        enum type_role role = catalog_type(report->catalog, point->type)->role;
        if (role == ROLE_COUNTER || (role == ROLE_SWITCH) != waits ||
            !report_selects_point(report, entry->point))
            continue;
        VECTOR_PUSH(&ranking.stacks, (struct ranked_stack){~entry->weight, entry});
        ranking.whole += entry->weight;
    }
    sort_by_key(ranking.stacks.items, ranking.stacks.count, sizeof *ranking.stacks.items);
    return ranking;
}

static void print_stacks(struct report *report, bool waits)
{
    struct stack_ranking ranking = rank_stacks(report, waits);
    if (!ranking.stacks.count)
        return;
    report_begin_section(report);
    struct table table = {.printer = &report->printer};
    table_column(&table, "Off CPU", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Share", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, waits ? "Waits" : "Count", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Event, by stack", COLUMN_NAME, STYLE_ACCENT);
    table_column(&table, "", COLUMN_TEXT, STYLE_FAINT);
    size_t shown = MIN(ranking.stacks.count, report_limit(report, TERMINAL_STACKS));
    SCOPED_BUFFER text = {0};
    for (size_t i = 0; i < shown; i++) {
        const struct profile_stack *entry = ranking.stacks.items[i].entry;
        table_cell(&table, waits ? units_time(entry->weight).text : NULL);
        table_cell(&table, units_share(entry->weight, ranking.whole).text);
        table_cell(&table, units_count(entry->count).text);
        table_cell(&table, point_event_name(report->catalog, entry->point, &text));
        table_cell(&table, cuts_as_text(entry->cut, &text));
        text.size = 0;
        report_append_stack(report, &text,
                            waits ? stack_without_scheduler(report->catalog, entry->stack)
                                  : entry->stack);
        table_notes(&table, buffer_string(&text), STYLE_PLAIN);
    }
    table_finish(&table);
    report_note_more(report, ranking.stacks.count - shown, "stack");
    VECTOR_FREE(&ranking.stacks);
}

void print_profiles(struct report *report)
{
    for (uint32_t type = 1; type < catalog_type_end(report->catalog); type++)
        if (catalog_type(report->catalog, type)->role == ROLE_COUNTER)
            print_samples(report, type);
    print_stacks(report, false);
    print_stacks(report, true);
}

void print_waits_as_json(struct report *report)
{
    struct buffer *out = &report->printer.text;
    struct stack_ranking ranking = rank_stacks(report, true);
    VECTOR_EACH (ranked, &ranking.stacks) {
        json_open_line(out, "off_cpu");
        json_unsigned(out, "count", ranked->entry->count);
        json_unsigned(out, "total_ns", ranked->entry->weight);
        cuts_as_json(out, ranked->entry->cut);
        stack_as_json(out, "stack", report->catalog, ranked->entry->stack);
        json_close_line(out);
        printer_end_line(&report->printer);
    }
    VECTOR_FREE(&ranking.stacks);
}
