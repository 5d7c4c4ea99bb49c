/* Callgrind's format: the cost of each line of each function, and of each call that it makes. */
#include "output/export/measures.h"

#include <ctype.h>
#include <inttypes.h>

/* A line's own cost, or with a callee that of the calls from it. */
struct cost {
    uint32_t function;
    uint32_t place;
    uint32_t callee;
    uint64_t calls;
    size_t weights; /* the index of the first; there is one for each measure */
};

struct callgrind {
    struct printer *printer;
    struct catalog *catalog;
    const struct profile_measures *measures;
    const struct flame_place *places;
    VECTOR(struct cost) costs;
    VECTOR(uint64_t) weights;
    struct map cost_index;
    struct map objects, files, functions; /* the numbers that stand for names */
};

static void add_cost(struct callgrind *callgrind, const struct subject *subject, uint32_t place,
                     uint32_t callee, uint64_t calls, struct weight weight)
{
    uint64_t key = (uint64_t)place << 32 | callee;
    if (!map_get(&callgrind->cost_index, key)) {
        uint32_t function = callgrind->places[place].function;
        VECTOR_PUSH(&callgrind->costs,
                    (struct cost){function, place, callee, .weights = callgrind->weights.count});
        VECTOR_EXTEND(&callgrind->weights,
                      callgrind->weights.count + callgrind->measures->all.count);
        map_put(&callgrind->cost_index, key, callgrind->costs.count);
    }
    struct cost *cost = &callgrind->costs.items[map_get(&callgrind->cost_index, key) - 1];
    cost->calls += calls;
    uint64_t *sum = &callgrind->weights.items[cost->weights];
    VECTOR_EACH (measure, &callgrind->measures->all)
        *sum++ += measure->subject == subject ? measure_of(measure, weight) : 0;
}

/* An inlined function's cost goes to the line of the real function that it was inlined at. */
static void add_subject(struct callgrind *callgrind, const struct subject *subject)
{
    const struct flame *flame = &subject->flame;
    SCOPED_FREE struct weight *totals = flame_totals(flame);
    SCOPED_FREE uint32_t *real_places = NEW_ARRAY(uint32_t, flame->nodes.count);
    for (size_t id = 1; id < flame->nodes.count; id++) {
        const struct flame_node *node = &flame->nodes.items[id];
        const struct flame_place *place = &callgrind->places[node->place];
        uint32_t caller = real_places[node->parent];
        bool inlined = place->inlined && caller;
        real_places[id] = inlined ? caller : node->place;
        if (node->own.count || node->own.value)
            add_cost(callgrind, subject, real_places[id], 0, 0, node->own);
        /* Only calls are counted as such; with stacks, each one through the call stands for one. */
        uint64_t calls =
            subject->heading.kind == SUBJECT_CALLS ? node->own.count : totals[id].count;
        if (caller && !inlined)
            add_cost(callgrind, subject, caller, place->function, calls, totals[id]);
    }
}

/* A name is given once, and by its number after that; which also lets it start with anything. */
static void write_name(struct callgrind *callgrind, const char *key, struct map *numbers,
                       const char *name)
{
    name = catalog_string(callgrind->catalog, name && *name ? name : "???");
    bool is_new = !map_get(numbers, (uintptr_t)name);
    if (is_new)
        map_put(numbers, (uintptr_t)name, numbers->count + 1);
    printer_line(callgrind->printer, STYLE_PLAIN, "%s=(%" PRIu64 ")%s%s", key,
                 map_get(numbers, (uintptr_t)name), is_new ? " " : "", is_new ? name : "");
}

static void write_function(struct callgrind *callgrind, uint32_t function, bool is_callee)
{
    const struct flame_place *place = &callgrind->places[function];
    write_name(callgrind, is_callee ? "cob" : "ob", &callgrind->objects, place->object);
    write_name(callgrind, is_callee ? "cfi" : "fl", &callgrind->files, place->file);
    write_name(callgrind, is_callee ? "cfn" : "fn", &callgrind->functions, place->name);
}

/* A line in another file than its function's would be listed as a function of its own. */
static uint32_t line_of(const struct callgrind *callgrind, const struct cost *cost)
{
    const struct flame_place *place = &callgrind->places[cost->place];
    const char *file = callgrind->places[cost->function].file;
    return file && place->file && strcmp(file, place->file) == 0 ? place->line : 0;
}

static void write_numbers(struct callgrind *callgrind, const uint64_t *numbers)
{
    for (size_t i = 0; i < callgrind->measures->all.count; i++)
        buffer_format(&callgrind->printer->text, " %" PRIu64, numbers[i]);
    printer_end_line(callgrind->printer);
}

static void write_costs(struct callgrind *callgrind)
{
    struct printer *printer = callgrind->printer;
    size_t measure_count = callgrind->measures->all.count;
    SCOPED_FREE uint64_t *totals = NEW_ARRAY(uint64_t, measure_count);
    VECTOR_EACH (cost, &callgrind->costs) {
        const uint64_t *weights = &callgrind->weights.items[cost->weights];
        if (cost == callgrind->costs.items || cost->function != cost[-1].function) {
            printer_blank_line(printer);
            write_function(callgrind, cost->function, false);
        }
        if (cost->callee) {
            write_function(callgrind, cost->callee, true);
            /* Readers take the cost of no calls for the caller's own. */
            printer_line(printer, STYLE_PLAIN, "calls=%" PRIu64 " %" PRIu32, MAX(cost->calls, 1),
                         callgrind->places[cost->callee].line);
        }
        for (size_t i = 0; i < measure_count && !cost->callee; i++)
            totals[i] += weights[i];
        text_append_unsigned(&printer->text, line_of(callgrind, cost));
        write_numbers(callgrind, weights);
    }
    buffer_text(&printer->text, "\ntotals:");
    write_numbers(callgrind, totals);
}

static void write_heading(struct callgrind *callgrind, const struct notes *notes)
{
    struct printer *printer = callgrind->printer;
    buffer_text(&printer->text,
                "# callgrind format\nversion: 1\ncreator: sonde " SONDE_VERSION "\n");
    const char *command = catalog_find_property(callgrind->catalog, PROPERTY_COMMAND);
    if (command)
        printer_line(printer, STYLE_PLAIN, "cmd: %s", command);
    VECTOR_EACH (note, &notes->all)
        printer_line(printer, STYLE_PLAIN, "desc: Note: %s", note->text);
    buffer_text(&printer->text, "positions: line\nevents:");
    VECTOR_EACH (measure, &callgrind->measures->all) {
        buffer_byte(&printer->text, ' ');
        for (const char *at = measure->name->key; *at; at++)
            buffer_byte(&printer->text, isalnum((uint8_t)*at) ? (uint8_t)*at : '_');
    }
    printer_end_line(printer);
}

static int compare_costs(const void *first, const void *second)
{
    const struct cost *a = first;
    const struct cost *b = second;
    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : COMPARE(a->weights, b->weights);
}

struct sonde_error *export_callgrind(const struct export_job *job)
{
    SCOPED_MEASURES measures = {0};
    TRY(measures_read(job, true, &measures));
    struct callgrind callgrind = {job->printer, job->stream->catalog, &measures,
                                  .places = measures.places.items};
    VECTOR_EACH (measure, &measures.all)
        if (measure == measures.all.items || measure->subject != measure[-1].subject)
            add_subject(&callgrind, measure->subject);
    VECTOR_SORT(&callgrind.costs, compare_costs);
    write_heading(&callgrind, job->notes);
    write_costs(&callgrind);

    VECTOR_FREE(&callgrind.costs);
    VECTOR_FREE(&callgrind.weights);
    map_free(&callgrind.cost_index);
    map_free(&callgrind.objects);
    map_free(&callgrind.files);
    map_free(&callgrind.functions);
    return NULL;
}
