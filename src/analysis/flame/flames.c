#include "analysis/flame/flames.h"

#include "base/units.h"
#include "stream/allocation.h"

/* The heap's keys are those that pprof knows. */
static const struct subject_heading standard_headings[STANDARD_SUBJECT_COUNT] = {
    [TIME_IN_CALLS] = {SUBJECT_CALLS, {"calls", "calls"}, {"time", "time in calls"}, "ns"},
    [HEAP_ALLOCATED] = {SUBJECT_HEAP,
                        {"alloc_objects", "allocations"},
                        {"alloc_space", "bytes allocated"},
                        "bytes"},
    [HEAP_AT_PEAK] = {SUBJECT_HEAP, {0}, {"peak_space", "bytes at the peak"}, "bytes"},
    [HEAP_UNFREED] = {SUBJECT_HEAP,
                      {"inuse_objects", "unfreed blocks"},
                      {"inuse_space", "unfreed bytes"},
                      "bytes"},
    [EVENTS_COUNTED] = {SUBJECT_EVENTS, {"events", "events"}, {0}, ""},
    [TIME_OFF_CPU] = {SUBJECT_WAITING, {"waits", "waits"}, {"off_cpu", "time off the CPU"}, "ns"},
    [TIME_IN_SYSTEM_CALLS] = {SUBJECT_WAITING,
                              {"syscalls", "system calls"},
                              {"syscall_time", "time in system calls"},
                              "ns"},
    [LINES_COUNTED] = {SUBJECT_LINES, {"lines", "times run"}, {0}, ""},
};

struct counter_subjects {
    struct subject *stacks;
    struct subject *lines;
};

static struct subject *find_subject(struct flames *flames, const struct subject_heading *heading)
{
    VECTOR_EACH (known, &flames->subjects) {
        const struct subject_heading *other = &(*known)->heading;
        if (other->kind == heading->kind && other->count.key && heading->count.key &&
            strcmp(other->count.key, heading->count.key) == 0)
            return *known;
    }
    VECTOR_PUSH(&flames->subjects, subject_new(heading, flames->options.timed));
    return *VECTOR_LAST(&flames->subjects);
}

static inline struct subject *standard(struct flames *flames, enum standard_subject which)
{
    if (UNLIKELY(!flames->standard[which]))
        flames->standard[which] = find_subject(flames, &standard_headings[which]);
    return flames->standard[which];
}

static const char *joined(struct flames *flames, const char *first, const char *second)
{
    SCOPED_FREE char *text = text_format("%s%s", first, second);
    return pool_text(&flames->places.pool, text, strlen(text));
}

static struct subject *counter_subject(struct flames *flames, uint32_t type_id,
                                       enum subject_kind kind)
{
    const struct event_type *type = catalog_type(flames->input.catalog, type_id);
    const char *name = joined(flames, type->name, "");
    struct subject_heading heading = {
        .kind = kind,
        .count = {joined(flames, name, "_samples"), joined(flames, name, " samples")},
        .value = {name, name},
        .unit = unit_is_time(type->unit) ? "ns" : "",
    };
    return find_subject(flames, &heading);
}

static struct cell cell_at(struct flames *flames, const struct event *event, uint32_t node,
                           uint64_t value)
{
    uint32_t thread = thread_of(&flames->input.threads, flames->input.catalog, event->context);
    return (struct cell){event->time, event->time, {1, value}, node, thread};
}

/* Credits the innermost open call with the time since the last enter or exit. */
static inline void pass_time(struct flames *flames, const struct call_stack *stack, uint32_t thread,
                             uint64_t now)
{
    struct flames_input *input = &flames->input;
    VECTOR_EXTEND(&input->resumed, (size_t)input->open.holder + 1);
    uint64_t *since = &input->resumed.items[input->open.holder];
    if (stack->calls.count && now > *since) {
        struct cell cell = {*since, now, {0, now - *since}, VECTOR_LAST(&stack->calls)->id, thread};
        subject_add(flames->standard[TIME_IN_CALLS], cell);
    }
    *since = now;
}

static void add_call_edge(struct flames *flames, const struct event *event)
{
    struct flames_input *input = &flames->input;
    struct subject *subject = standard(flames, TIME_IN_CALLS);
    struct call_stack *stack = open_calls_of(&input->open, input->catalog, event->context);
    struct cell cell = cell_at(flames, event, 0, 0);
    pass_time(flames, stack, cell.thread, event->time);
    if (event->kind == EVENT_EXIT) {
        call_stack_pop(stack, event->value);
        return;
    }
    uint32_t caller = stack->calls.count ? VECTOR_LAST(&stack->calls)->id : 0;
    cell.node = flame_child(&subject->flame, caller, place_of_point(&flames->places, event->point));
    subject_add(subject, cell);
    VECTOR_PUSH(&stack->calls, (struct open_call){.id = cell.node});
}

static void add_sample(struct flames *flames, const struct event *event)
{
    uint32_t type = catalog_point(flames->input.catalog, event->point)->type;
    VECTOR_EXTEND(&flames->input.counters, (size_t)type + 1);
    struct counter_subjects *counter = &flames->input.counters.items[type];
    if (!counter->stacks)
        counter->stacks = counter_subject(flames, type, SUBJECT_SAMPLES);
    uint32_t node =
        subject_sample_node(counter->stacks, &flames->places, event->point, event->stack);
    struct cell cell = cell_at(flames, event, node, MAX(event->value, 1));
    subject_add(counter->stacks, cell);

    uint32_t line = flames->options.with_lines ? line_of_frame(&flames->places, event->frame) : 0;
    if (!line)
        return;
    if (!counter->lines)
        counter->lines = counter_subject(flames, type, SUBJECT_LINES);
    cell.node = flame_child(&counter->lines->flame, 0, line);
    subject_add(counter->lines, cell);
}

static uint32_t extended(struct flames *flames, struct subject *subject, uint32_t node,
                         uint32_t place)
{
    uint32_t last = place_at(&flames->places, subject->flame.nodes.items[node].place)->function;
    return last == place ? node : flame_child(&subject->flame, node, place);
}

/* Its stack or else its function, then its own name if that is another. */
static uint32_t event_node(struct flames *flames, uint32_t point, uint32_t stack)
{
    struct subject *subject = standard(flames, EVENTS_COUNTED);
    uint32_t node = stack ? subject_stack_node(subject, &flames->places, stack)
                          : flame_child(&subject->flame, 0, place_of_point(&flames->places, point));
    return extended(flames, subject, node, place_of_event(&flames->places, point));
}

/* 0 if the point counts no line. */
static uint32_t line_node(struct flames *flames, uint32_t point)
{
    uint32_t line = flames->options.with_lines ? line_of_point(&flames->places, point) : 0;
    if (!line)
        return 0;
    uint32_t type = catalog_point(flames->input.catalog, point)->type;
    uint64_t counted_by = map_get(&flames->input.line_types, line);
    if (counted_by && counted_by != type)
        return 0;
    if (!counted_by)
        map_put(&flames->input.line_types, line, type);
    return flame_child(&standard(flames, LINES_COUNTED)->flame, 0, line);
}

static void add_pair(void *data, const struct pair *pair)
{
    if (!pair->end)
        return;
    struct flames *flames = data;
    struct subject *subject =
        standard(flames, pair->lane == LANE_OFF_CPU ? TIME_OFF_CPU : TIME_IN_SYSTEM_CALLS);
    uint32_t node = subject_stack_node(subject, &flames->places, pair->begin->stack);
    uint32_t place = place_named(&flames->places, pair->name, CODE_KERNEL);
    struct cell cell = cell_at(flames, pair->begin, flame_child(&subject->flame, node, place),
                               pair->end->time - pair->begin->time);
    cell.end = pair->end->time;
    subject_add(subject, cell);
}

static uint32_t heap_node(struct flames *flames, struct subject *subject, uint32_t stack)
{
    if (stack)
        return subject_stack_node(subject, &flames->places,
                                  wrappers_fold(&flames->input.wrappers, stack));
    return flame_child(&subject->flame, 0, place_named(&flames->places, "[unknown]", CODE_OTHER));
}

static void add_allocation(struct flames *flames, const struct event *event)
{
    struct flames_input *input = &flames->input;
    if (!input->heap) {
        input->heap = heap_new(input->catalog);
        /* Only the accounting knows what a sampled allocation stands for. */
        if (catalog_find_property(input->catalog, PROPERTY_HEAP_SAMPLE_BYTES))
            standard(flames, HEAP_ALLOCATED)->timed = false;
    }
    heap_add(input->heap, event);
    struct subject *subject = standard(flames, HEAP_ALLOCATED);
    struct allocation call;
    if (subject->timed && allocation_read(event->payload, event->payload_size, &call) &&
        call.pointer && (call.action == HEAP_ALLOCATE || call.action == HEAP_REALLOCATE))
        subject_add(subject,
                    cell_at(flames, event, heap_node(flames, subject, event->stack), call.size));
}

static enum type_role role_of(const struct flames *flames, uint32_t point)
{
    const struct catalog *catalog = flames->input.catalog;
    return catalog_type(catalog, catalog_point(catalog, point)->type)->role;
}

static void add_point(struct flames *flames, const struct event *event)
{
    if (role_of(flames, event->point) == ROLE_ALLOCATION) {
        add_allocation(flames, event);
        return;
    }
    pairing_add(&flames->input.pairing, event);
    /* A switch says nothing alone, and would be offered before the waits that it is half of. */
    if (role_of(flames, event->point) == ROLE_SWITCH)
        return;
    struct cell cell = cell_at(flames, event, event_node(flames, event->point, event->stack), 0);
    subject_add(standard(flames, EVENTS_COUNTED), cell);
    if ((cell.node = line_node(flames, event->point)))
        subject_add(standard(flames, LINES_COUNTED), cell);
}

static void add_total(struct flames *flames, const struct total *total)
{
    if (role_of(flames, total->point) == ROLE_COUNTER || !total->count)
        return;
    struct weight weight = {.count = total->count};
    uint32_t node = event_node(flames, total->point, 0);
    subject_add_untimed(standard(flames, EVENTS_COUNTED), node, weight);
    if ((node = line_node(flames, total->point)))
        subject_add_untimed(standard(flames, LINES_COUNTED), node, weight);
}

static void prune(struct flames *flames, struct subject *subject)
{
    size_t stack_count =
        subject == flames->standard[TIME_IN_CALLS] ? flames->input.open.stacks.count : 0;
    struct call_stack *stacks = flames->input.open.stacks.items;
    for (size_t i = 0; i < stack_count; i++)
        VECTOR_EACH (call, &stacks[i].calls)
            subject->flame.nodes.items[call->id].pinned = true;
    SCOPED_FREE uint32_t *nodes = subject_prune(subject, flames->options.most_nodes / 3);
    for (size_t i = 0; i < stack_count; i++)
        VECTOR_EACH (call, &stacks[i].calls)
            call->id = nodes[call->id];
    subject->nodes_after_pruning = subject->flame.nodes.count;
}

/* Thins the largest subject if all together have too many cells. Returns whether it did. */
static bool thin_cells(struct flames *flames)
{
    size_t count = 0;
    struct subject *largest = NULL;
    VECTOR_EACH (subject, &flames->subjects) {
        count += (*subject)->cells.cells.count;
        if (!largest || (*subject)->cells.cells.count > largest->cells.cells.count)
            largest = *subject;
    }
    if (!largest || count <= MAX(flames->options.most_cells, 2 * flames->stubborn_cells))
        return false;
    size_t before = largest->cells.cells.count;
    cells_thin(&largest->cells, &largest->flame);
    if (largest->cells.cells.count > before / 2)
        flames->stubborn_cells = count;
    return true;
}

/* What could not be made small enough may double before it is tried again. */
static void keep_within_bounds(struct flames *flames)
{
    VECTOR_EACH (subject, &flames->subjects)
        if ((*subject)->flame.nodes.count >
            MAX(flames->options.most_nodes, 2 * (*subject)->nodes_after_pruning))
            prune(flames, *subject);
    while (thin_cells(flames))
        continue;
}

void flames_add(struct flames *flames, const struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind == EVENT_SAMPLE)
            add_sample(flames, event);
        else if (event->kind == EVENT_POINT)
            add_point(flames, event);
        else
            add_call_edge(flames, event);
        flames->input.latest_time = event->time;
    }
    for (size_t i = 0; i < batch->total_count; i++)
        add_total(flames, &batch->totals[i]);
    keep_within_bounds(flames);
}

static void add_heap_weight(struct flames *flames, enum standard_subject which, uint32_t stack,
                            struct weight weight)
{
    struct subject *subject = standard(flames, which);
    subject->timed = false;
    if (weight.count || weight.value)
        subject_add_untimed(subject, heap_node(flames, subject, stack), weight);
}

static void finish_heap(struct flames *flames)
{
    for (size_t i = 0; i < heap_row_count(flames->input.heap); i++) {
        struct heap_row row = heap_row(flames->input.heap, i);
        if (!standard(flames, HEAP_ALLOCATED)->timed)
            add_heap_weight(flames, HEAP_ALLOCATED, row.stack,
                            (struct weight){row.count, row.bytes});
        add_heap_weight(flames, HEAP_AT_PEAK, row.stack, (struct weight){0, row.peak_bytes});
        add_heap_weight(flames, HEAP_UNFREED, row.stack,
                        (struct weight){row.leaked_count, row.leaked_bytes});
    }
}

/* Lines that were probed and never ran are worth seeing too. */
static void add_unreached_lines(struct flames *flames)
{
    const struct catalog *catalog = flames->input.catalog;
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct event_type *type = catalog_type(catalog, catalog_point(catalog, id)->type);
        if (type->naming == NAMING_BY_LINE && !map_get(&catalog->skip_index, id))
            line_node(flames, id);
    }
}

static void sort_by_kind(struct flames *flames)
{
    struct subject **subjects = flames->subjects.items;
    for (size_t sorted = 1; sorted < flames->subjects.count; sorted++) {
        struct subject *next = subjects[sorted];
        size_t at = sorted;
        for (; at && subjects[at - 1]->heading.kind > next->heading.kind; at--)
            subjects[at] = subjects[at - 1];
        subjects[at] = next;
    }
}

void flames_finish(struct flames *flames)
{
    struct flames_input *input = &flames->input;
    for (uint32_t holder = 0; holder < input->open.stacks.count; holder++) {
        if (!input->open.stacks.items[holder].calls.count)
            continue;
        struct call_stack *stack = open_calls_of(&input->open, input->catalog, holder);
        pass_time(flames, stack, thread_of(&input->threads, input->catalog, holder),
                  input->latest_time);
    }
    if (input->heap)
        finish_heap(flames);
    if (flames->options.with_lines)
        add_unreached_lines(flames);
    keep_within_bounds(flames);
    sort_by_kind(flames);
}

static void start_input(struct flames *flames, const struct catalog *catalog)
{
    place_table_use(&flames->places, catalog);
    flames->input = (struct flames_input){
        .catalog = catalog,
        .wrappers = {.catalog = catalog,
                     .globs = flames->options.wrappers,
                     .keep = flames->options.keep_wrappers},
        .pairing = {.catalog = catalog, .visit = add_pair, .data = flames},
    };
}

static void free_input(struct flames_input *input)
{
    threads_free(&input->threads);
    open_calls_free(&input->open);
    pairing_free(&input->pairing);
    heap_free(input->heap);
    wrappers_free(&input->wrappers);
    map_free(&input->line_types);
    VECTOR_FREE(&input->resumed);
    VECTOR_FREE(&input->counters);
}

struct flames *flames_new(const struct catalog *catalog, const struct flames_options *options)
{
    struct flames *flames = NEW(struct flames);
    flames->options = *options;
    place_table_init(&flames->places);
    start_input(flames, catalog);
    return flames;
}

void flames_start_over(struct flames *flames, const struct catalog *catalog)
{
    free_input(&flames->input);
    start_input(flames, catalog);
    VECTOR_EACH (subject, &flames->subjects)
        subject_start_over(*subject);
}

void flames_free(struct flames *flames)
{
    if (!flames)
        return;
    free_input(&flames->input);
    VECTOR_EACH (subject, &flames->subjects)
        subject_free(*subject);
    VECTOR_FREE(&flames->subjects);
    place_table_free(&flames->places);
    free(flames);
}

void flames_warn(const struct flames *flames, struct catalog *catalog)
{
    VECTOR_EACH (subject, &flames->subjects) {
        if ((*subject)->flame.too_deep)
            catalog_warn(catalog, "paths deeper than %d frames are shortened in the middle",
                         FLAME_MOST_DEPTH);
        if ((*subject)->flame.pruned)
            catalog_warn(catalog, "there are too many distinct paths, so the lightest have "
                                  "[rare paths] in place of their callers; each function's own "
                                  "weight is still exact");
    }
}
