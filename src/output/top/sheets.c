#include "output/top/sheets.h"

#include "base/clock.h"
#include "output/report/rows.h"
#include "output/report/tallies.h"

/* The first column is the usual order. The one for a sum comes last, so that it can be left off. */
static const struct sheet_column call_columns[] = {
    {"Self now", "self", AS_PERCENT, false}, {"Busy", NULL, AS_PERCENT, false},
    {"Calls/s", NULL, AS_NUMBER, false},     {"Calls", "count", AS_NUMBER, false},
    {"Total", "total", AS_TIME, true},       {"p50", "p50", AS_TIME, false},
    {"p99", "p99", AS_TIME, false},          {"Max", "max", AS_TIME, true},
    {"Sum", "sum", AS_NUMBER, false},
};
static const struct sheet_column hit_columns[] = {
    {"Rate/s", NULL, AS_NUMBER, false},
    {"Count", "count", AS_NUMBER, false},
    {"Sum", "sum", AS_NUMBER, false},
};
static const struct sheet_column sample_columns[] = {
    {"Self now", NULL, AS_PERCENT, false},
    {"Self", "self", AS_PERCENT, false},
    {"Inclusive", "total", AS_PERCENT, false},
    {"Samples", "count", AS_NUMBER, false},
};
static const struct sheet_column wait_columns[] = {
    {"Off now", NULL, AS_PERCENT, false},
    {"Off CPU", "total", AS_TIME, false},
    {"Waits", "count", AS_NUMBER, false},
    {"Waiting", NULL, AS_NUMBER, false},
};
static const struct sheet_column heap_columns[] = {
    {"Live", NULL, AS_BYTES, false},      {"Blocks", NULL, AS_NUMBER, false},
    {"Allocs/s", NULL, AS_NUMBER, false}, {"Allocs", "count", AS_NUMBER, false},
    {"Bytes", "total", AS_BYTES, true},
};
static const struct sheet_column descriptor_columns[] = {
    {"Open", NULL, AS_NUMBER, false},
    {"Opens/s", NULL, AS_NUMBER, false},
    {"Opened", "count", AS_NUMBER, false},
};
static const struct sheet_column mapping_columns[] = {
    {"Mapped", NULL, AS_BYTES, false},  {"Mappings", NULL, AS_NUMBER, false},
    {"Maps/s", NULL, AS_NUMBER, false}, {"Maps", "count", AS_NUMBER, false},
    {"Bytes", "total", AS_BYTES, true}, {"Reserved", NULL, AS_BYTES, false},
};
static const struct sheet_column lock_columns[] = {
    {"Wait now", NULL, AS_PERCENT, false}, {"Waited", "total", AS_TIME, false},
    {"Waits", NULL, AS_NUMBER, false},     {"Waiting", NULL, AS_NUMBER, false},
    {"Longest", "max", AS_TIME, true},     {"Taken", "count", AS_NUMBER, false},
    {"Held", NULL, AS_TIME, true},
};

void sheets_init(struct sheets *sheets, struct sonde_stream *stream,
                 const struct sonde_report_options *options)
{
    const struct catalog *catalog = stream->catalog;
    size_t no_sum = !options->sums;
    stream_confirm_tallies(stream, options, true);
    *sheets = (struct sheets){
        .stream = stream,
        .window = window_open(stream, NULL),
        .aggregate = aggregate_for_report(catalog, options),
        .pairs = call_graph_new(catalog, GRAPH_PAIRS),
        .profile = profile_new(catalog),
        .locks = locks_new(catalog, stream->from_ns),
        .wrappers = {.catalog = catalog, .globs = options->wrappers, .keep = options->no_fold},
        .refreshed_ns = stream->start_ns,
        .all =
            {
                [SHEET_CALLS] = {"calls", call_columns, COUNT_OF(call_columns) - no_sum, {0}},
                [SHEET_HITS] = {"counts", hit_columns, COUNT_OF(hit_columns) - no_sum, {0}},
                [SHEET_SAMPLES] = {"samples", sample_columns, COUNT_OF(sample_columns), {0}},
                [SHEET_WAITS] = {"waits", wait_columns, COUNT_OF(wait_columns), {0}},
                [SHEET_HEAP] = {"heap", heap_columns, COUNT_OF(heap_columns), {0}},
                [SHEET_DESCRIPTORS] =
                    {"fds", descriptor_columns, COUNT_OF(descriptor_columns), {0}},
                [SHEET_MAPPINGS] = {"mmap", mapping_columns, COUNT_OF(mapping_columns), {0}},
                [SHEET_LOCKS] = {"locks", lock_columns, COUNT_OF(lock_columns), {0}},
            },
    };
}

void sheets_free(struct sheets *sheets)
{
    window_close(sheets->window);
    aggregate_free(sheets->aggregate);
    call_graph_free(sheets->pairs);
    profile_free(sheets->profile);
    heaps_free(&sheets->heaps);
    pool_free(&sheets->examples);
    locks_free(sheets->locks);
    wrappers_free(&sheets->wrappers);
    map_free(&sheets->removed_points);
    for (size_t kind = 0; kind < SHEET_END; kind++)
        VECTOR_FREE(&sheets->all[kind].rows);
    sheets_forget_earlier(sheets);
}

void sheets_add(struct sheets *sheets, const struct batch *batch)
{
    const struct catalog *catalog = sheets->stream->catalog;
    aggregate_add_events(sheets->aggregate, batch->events, batch->event_count);
    aggregate_add_totals(sheets->aggregate, batch->totals, batch->total_count);
    call_graph_add_events(sheets->pairs, batch->events, batch->event_count);
    if (catalog_may_have_profile(catalog))
        profile_add_events(sheets->profile, batch->events, batch->event_count);
    profile_add_waits(sheets->profile, batch->waits, batch->wait_count);
    heaps_add_batch(&sheets->heaps, catalog, batch);
    locks_add_batch(sheets->locks, batch);
}

static double rate(const struct sheets *sheets, uint64_t now, uint64_t earlier)
{
    return (double)(now - MIN(earlier, now)) / sheets->seconds;
}

/* Of one thread, so with several the share can pass the whole. */
static double busy_percent(const struct sheets *sheets, uint64_t now_ns, uint64_t earlier_ns)
{
    return 100 * rate(sheets, now_ns, earlier_ns) / NS_PER_SECOND;
}

/* Negative, and so blank, until a call has returned. */
static double percentile(const struct measures *measures, unsigned percent)
{
    const struct durations *durations = &measures->durations;
    return durations->count ? (double)durations_percentile(durations, percent) : -1;
}

static void add_aggregate_row(struct sheets *sheets, uint32_t id, enum row_kind kind,
                              struct open_time open)
{
    const struct row *row = &sheets->aggregate->rows.items[id];
    const struct measures *measures = row_measures(row);
    struct earlier *earlier = &sheets->earlier_rows.items[id];
    uint64_t count = row_scaled_count(row);
    uint64_t total_ns = measures->total_ns + open.total_ns;
    uint64_t self_ns = measures->self_ns + open.self_ns;
    bool has_sum = row->measures && sheets->aggregate->grouping.sum_count;
    double sum = has_sum ? sum_as_real(&measures->sums[0]) : 0;
    if (kind == ROW_CALLS)
        VECTOR_PUSH(
            &sheets->all[SHEET_CALLS].rows,
            (struct sheet_row){
                .id = id,
                .numbers = {busy_percent(sheets, self_ns, earlier->self_ns),
                            busy_percent(sheets, total_ns, earlier->total_ns),
                            rate(sheets, count, earlier->count), (double)count, (double)total_ns,
                            percentile(measures, 50), percentile(measures, 99),
                            (double)MAX(measures->durations.max, open.longest_ns), sum},
            });
    else
        VECTOR_PUSH(&sheets->all[SHEET_HITS].rows,
                    (struct sheet_row){
                        .id = id,
                        .approximate = aggregate_is_approximate(sheets->aggregate, id),
                        .numbers = {rate(sheets, count, earlier->count), (double)count, sum},
                    });
    *earlier = (struct earlier){count, total_ns, self_ns};
}

static void refresh_aggregate(struct sheets *sheets)
{
    struct aggregate *aggregate = sheets->aggregate;
    bool is_grouped = aggregate->grouping.names.count > 0;
    aggregate_join_names(aggregate);
    VECTOR_EXTEND(&sheets->earlier_rows, aggregate->rows.count);
    struct row_order order = rows_gather(aggregate, EMPTY_NONE);
    SCOPED_FREE struct open_time *open = aggregate_open_times(aggregate, sheets->refreshed_ns);
    VECTOR_EACH (entry, &order.rows) {
        const struct event_type *type = row_type(aggregate, entry->row);
        bool has_own_sheet =
            entry->kind == ROW_SAMPLES || type->role == ROLE_ALLOCATION || lock_type_of(type);
        if (is_grouped || !has_own_sheet)
            add_aggregate_row(sheets, entry->row, entry->kind, open[entry->row]);
    }
    VECTOR_FREE(&order.rows);
}

/* Returns how much `now` has grown since the last call with this key. */
static uint64_t growth(struct map *earlier, uint64_t key, uint64_t now)
{
    uint64_t before = map_get(earlier, key);
    if (now)
        map_put(earlier, key, now);
    return now - MIN(before, now);
}

static void refresh_samples(struct sheets *sheets, uint32_t type)
{
    uint64_t whole = profile_weigh(sheets->profile, type);
    uint64_t key = (uint64_t)type << 32;
    uint64_t recent = growth(&sheets->earlier_weights, key, whole);
    for (uint32_t id = 1; id < sheets->profile->weights.count; id++) {
        const struct profile_function *function = &sheets->profile->weights.items[id];
        if (!function->inclusive || !whole)
            continue;
        uint64_t lately = growth(&sheets->earlier_weights, key | id, function->self);
        VECTOR_PUSH(&sheets->all[SHEET_SAMPLES].rows,
                    (struct sheet_row){
                        .id = id,
                        .type = type,
                        .numbers = {100 * (double)lately / (double)MAX(recent, 1),
                                    100 * (double)function->self / (double)whole,
                                    100 * (double)function->inclusive / (double)whole,
                                    (double)function->self_count},
                    });
    }
}

static void add_open_wait(void *profile, const struct wait *wait)
{
    profile_add_waits(profile, wait, 1);
}

static void add_wait_rows(struct sheets *sheets, const struct profile *profile, struct map *rows)
{
    const struct catalog *catalog = profile->catalog;
    struct sheet *sheet = &sheets->all[SHEET_WAITS];
    VECTOR_EACH (entry, &profile->stacks) {
        if (catalog_type(catalog, catalog_point(catalog, entry->point)->type)->role != ROLE_SWITCH)
            continue;
        uint32_t stack = stack_without_scheduler(catalog, entry->stack);
        if (!map_get(rows, stack)) {
            VECTOR_PUSH(&sheet->rows, (struct sheet_row){.id = stack});
            map_put(rows, stack, sheet->rows.count);
        }
        double *numbers = sheet->rows.items[map_get(rows, stack) - 1].numbers;
        numbers[1] += (double)entry->weight;
        numbers[2] += (double)entry->count;
        numbers[3] += entry->cut.unfinished;
    }
}

/* A thread that hangs is in a wait that never ends, so those count up to now. */
static void refresh_waits(struct sheets *sheets)
{
    SCOPED(map_free) struct map rows = {0};
    struct profile *open = profile_new(sheets->stream->catalog);
    if (!sheets->stream->ended)
        waits_visit_open(&sheets->window->waits, sheets->refreshed_ns, add_open_wait, open);
    add_wait_rows(sheets, sheets->profile, &rows);
    add_wait_rows(sheets, open, &rows);
    profile_free(open);
    VECTOR_EACH (row, &sheets->all[SHEET_WAITS].rows)
        row->numbers[0] = busy_percent(
            sheets, growth(&sheets->earlier_waits, row->id, (uint64_t)row->numbers[1]), 0);
}

static void refresh_heap(struct sheets *sheets, const struct heap *heap)
{
    const enum resource resource = heap_resource(heap);
    struct heap_rows rows = heap_folded_rows(heap, &sheets->wrappers);
    VECTOR_EACH (row, &rows.all) {
        uint64_t key = (uint64_t)resource << 32 | row->stack;
        double lately = rate(sheets, growth(&sheets->earlier_allocations, key, row->count), 0);
        struct sheet_row shown = {
            .id = row->stack,
            .approximate = heap_is_sampled(heap),
            .example = row->example ? pool_format(&sheets->examples, "%s", row->example) : NULL,
            .numbers = {(double)row->leaked_bytes, (double)row->leaked_count, lately,
                        (double)row->count, (double)row->bytes, (double)row->reserved_bytes},
        };
        /* Descriptors have a number and no size. */
        if (resource == RESOURCE_DESCRIPTORS)
            memmove(shown.numbers, shown.numbers + 1, sizeof shown.numbers - sizeof(double));
        VECTOR_PUSH(&sheets->all[SHEET_HEAP + resource].rows, shown);
    }
    VECTOR_FREE(&rows.all);
}

/* Waits that are open count up to now, as for time off the CPU. */
static void refresh_locks(struct sheets *sheets)
{
    enum {
        WAIT_NOW,
        WAITED,
        WAITS,
        WAITING,
        LONGEST
    };
    struct sheet *sheet = &sheets->all[SHEET_LOCKS];
    VECTOR_EACH (row, &sheets->locks->rows)
        VECTOR_PUSH(&sheet->rows, (struct sheet_row){
                                      .id = (uint32_t)sheet->rows.count,
                                      .numbers = {0, (double)row->wait_ns, (double)row->contended,
                                                  row->cut.unfinished, (double)row->max_wait_ns,
                                                  (double)row->count, (double)row->hold_ns},
                                  });
    VECTOR_EACH (wait, &sheets->locks->waits) {
        if (!wait->row)
            continue;
        double *numbers = sheet->rows.items[wait->row - 1].numbers;
        double so_far = (double)(sheets->refreshed_ns - MIN(wait->start, sheets->refreshed_ns));
        numbers[WAITED] += so_far;
        numbers[WAITS]++;
        numbers[WAITING]++;
        numbers[LONGEST] = MAX(numbers[LONGEST], so_far);
    }
    VECTOR_EACH (row, &sheet->rows)
        row->numbers[WAIT_NOW] = busy_percent(
            sheets, growth(&sheets->earlier_lock_waits, row->id, (uint64_t)row->numbers[WAITED]),
            0);
}

void sheets_forget_earlier(struct sheets *sheets)
{
    sheets->refreshed_ns = sheets->stream->start_ns;
    sheets->earlier_events = 0;
    VECTOR_FREE(&sheets->earlier_rows);
    map_free(&sheets->earlier_weights);
    map_free(&sheets->earlier_waits);
    map_free(&sheets->earlier_allocations);
    map_free(&sheets->earlier_lock_waits);
}

void sheets_refresh(struct sheets *sheets, uint64_t now_ns)
{
    const struct catalog *catalog = sheets->stream->catalog;
    sheets->seconds = (double)MAX(now_ns - MIN(sheets->refreshed_ns, now_ns), 1) / NS_PER_SECOND;
    sheets->refreshed_ns = now_ns;
    sheets->event_rate = rate(sheets, sheets->stream->events, sheets->earlier_events);
    sheets->earlier_events = sheets->stream->events;
    for (size_t kind = 0; kind < SHEET_END; kind++)
        sheets->all[kind].rows.count = 0;

    refresh_aggregate(sheets);
    refresh_waits(sheets);
    pool_free(&sheets->examples);
    HEAPS_EACH (heap, &sheets->heaps)
        refresh_heap(sheets, heap);
    refresh_locks(sheets);
    for (uint32_t type = 1; type < catalog_type_end(catalog); type++)
        if (catalog_type(catalog, type)->role == ROLE_COUNTER &&
            !sheets->aggregate->grouping.names.count)
            refresh_samples(sheets, type);
}
