#include "analysis/flame/flames.h"

#include "base/units.h"
#include "stream/allocation.h"

/* The heap's keys are those that pprof knows. */
static const struct subject_heading standard_headings[STANDARD_SUBJECT_COUNT] = {
    [TIME_IN_CALLS] = {SUBJECT_CALLS, {"calls", "calls"}, {"time", "time in calls"}, .unit = "ns"},
    [HEAP_ALLOCATED] = {SUBJECT_HEAP,
                        {"alloc_objects", "allocations"},
                        {"alloc_space", "bytes allocated"},
                        .unit = "bytes"},
    [HEAP_AT_PEAK] = {SUBJECT_HEAP, {0}, {"peak_space", "bytes at the peak"}, .unit = "bytes"},
    [HEAP_UNFREED] = {SUBJECT_HEAP,
                      {"inuse_objects", "unfreed blocks"},
                      {"inuse_space", "unfreed bytes"},
                      .unit = "bytes"},
    [HEAP_WASTED] = {SUBJECT_HEAP, {0}, {"wasted_space", "bytes wasted"}, .unit = "bytes"},
    [DESCRIPTORS_OPENED] =
        {SUBJECT_HEAP, {"opened_fds", "descriptors opened"}, {0}, "", RESOURCE_DESCRIPTORS},
    [DESCRIPTORS_AT_PEAK] =
        {SUBJECT_HEAP, {"peak_fds", "descriptors at the peak"}, {0}, "", RESOURCE_DESCRIPTORS},
    [DESCRIPTORS_UNCLOSED] =
        {SUBJECT_HEAP, {"inuse_fds", "unclosed descriptors"}, {0}, "", RESOURCE_DESCRIPTORS},
    [MAPPINGS_MADE] = {SUBJECT_HEAP,
                       {"mappings", "mappings"},
                       {"mapped_space", "bytes mapped"},
                       "bytes",
                       RESOURCE_MAPPINGS},
    [MAPPINGS_AT_PEAK] = {SUBJECT_HEAP,
                          {0},
                          {"peak_mapped_space", "bytes mapped at the peak"},
                          "bytes",
                          RESOURCE_MAPPINGS},
    [MAPPINGS_LEFT] = {SUBJECT_HEAP,
                       {"inuse_mappings", "mappings left"},
                       {"inuse_mapped_space", "bytes still mapped"},
                       "bytes",
                       RESOURCE_MAPPINGS},
    [MAPPINGS_RESERVED] =
        {SUBJECT_HEAP, {0}, {"reserved_space", "bytes only reserved"}, "bytes", RESOURCE_MAPPINGS},
    [EVENTS_COUNTED] = {SUBJECT_EVENTS, {"events", "events"}, {0}, .unit = ""},
    [TIME_OFF_CPU] = {SUBJECT_WAITING,
                      {"waits", "waits"},
                      {"off_cpu", "time off the CPU"},
                      .unit = "ns"},
    [TIME_IN_SYSTEM_CALLS] = {SUBJECT_WAITING,
                              {"syscalls", "system calls"},
                              {"syscall_time", "time in system calls"},
                              .unit = "ns"},
    [LOCKS_AWAITED] = {SUBJECT_WAITING,
                       {"lock_waits", "waits for locks"},
                       {"lock_wait", "time waiting for locks"},
                       .unit = "ns"},
    [LOCKS_KEPT_FROM_OTHERS] = {SUBJECT_WAITING,
                                {"waits_caused", "waits caused"},
                                {"wait_caused", "waiting caused by holders"},
                                .unit = "ns"},
    [LOCKS_HELD] = {SUBJECT_WAITING,
                    {"lock_holds", "holds of locks"},
                    {"lock_hold", "time holding locks"},
                    .unit = "ns"},
    [LINES_COUNTED] = {SUBJECT_LINES, {"lines", "times run"}, {0}, .unit = ""},
};

static const struct heap_subjects {
    enum standard_subject allocated, at_peak, unfreed;
} heap_subjects[RESOURCE_COUNT] = {
    [RESOURCE_HEAP] = {HEAP_ALLOCATED, HEAP_AT_PEAK, HEAP_UNFREED},
    [RESOURCE_DESCRIPTORS] = {DESCRIPTORS_OPENED, DESCRIPTORS_AT_PEAK, DESCRIPTORS_UNCLOSED},
    [RESOURCE_MAPPINGS] = {MAPPINGS_MADE, MAPPINGS_AT_PEAK, MAPPINGS_LEFT},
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

static struct subject *counter_subject(struct flames *flames, uint32_t type_id)
{
    const struct event_type *type = catalog_type(flames->input.catalog, type_id);
    struct subject_heading heading = {
        .kind = SUBJECT_SAMPLES,
        .count = {pool_format(&flames->names, "%s_samples", type->name),
                  pool_format(&flames->names, "%s samples", type->name)},
        .value = {type->name, type->name},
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
    struct subject **subject = &flames->input.counters.items[type];
    if (!*subject)
        *subject = counter_subject(flames, type);
    uint32_t node = subject_sample_node(*subject, &flames->places, event);
    subject_add(*subject, cell_at(flames, event, node, MAX(event->value, 1)));
}

static bool have_one_name(const struct place_table *places, uint32_t first, uint32_t second)
{
    SCOPED_BUFFER first_name = {0};
    SCOPED_BUFFER second_name = {0};
    return strcmp(place_describe(places, first, &first_name).name,
                  place_describe(places, second, &second_name).name) == 0;
}

/* Its stack or else its function, then its own name if that is another. */
static uint32_t event_node(struct flames *flames, uint32_t point, uint32_t stack)
{
    struct subject *subject = standard(flames, EVENTS_COUNTED);
    struct place_table *places = &flames->places;
    uint32_t place = place_of_event(places, point);
    if (!stack) {
        uint32_t function = place_of_point(places, point);
        uint32_t node = flame_child(&subject->flame, 0, function);
        return function == place ? node : flame_child(&subject->flame, node, place);
    }
    uint64_t key = (uint64_t)point << 32 | stack;
    if (!map_get(&subject->known_nodes, key)) {
        uint32_t node = subject_stack_node(subject, places, stack);
        if (!have_one_name(places, subject->flame.nodes.items[node].place, place))
            node = flame_child(&subject->flame, node, place);
        map_put(&subject->known_nodes, key, node);
    }
    return (uint32_t)map_get(&subject->known_nodes, key);
}

/* The first probe of a line counts it. That may have several points, one for each inlined copy. */
static uint32_t find_counted_line(struct flames *flames, uint32_t id)
{
    const struct point *point = catalog_point(flames->input.catalog, id);
    if (!point->file)
        return PLACE_ROOT;
    uint64_t line = hash_number(hash_bytes(point->file, strlen(point->file)) + point->line);
    if (!map_get(&flames->input.line_types, line))
        map_put(&flames->input.line_types, line, point->type);
    return map_get(&flames->input.line_types, line) == point->type
               ? line_of_point(&flames->places, id)
               : PLACE_ROOT;
}

/* 0 if the point counts no line. */
static uint32_t line_node(struct flames *flames, uint32_t point)
{
    if (!flames->options.for_people)
        return 0;
    VECTOR_EXTEND(&flames->input.lines, (size_t)point + 1);
    if (UNLIKELY(!flames->input.lines.items[point]))
        flames->input.lines.items[point] = find_counted_line(flames, point) + 1;
    uint32_t line = flames->input.lines.items[point] - 1;
    return line ? flame_child(&standard(flames, LINES_COUNTED)->flame, 0, line) : 0;
}

static void add_wait(struct flames *flames, const struct wait *wait)
{
    bool is_off_cpu = wait->kind == WAIT_OFF_CPU;
    struct subject *subject = standard(flames, is_off_cpu ? TIME_OFF_CPU : TIME_IN_SYSTEM_CALLS);
    bool ends_with_cause = is_off_cpu && flames->options.for_people && wait->begin.stack;
    uint32_t stack = ends_with_cause
                         ? stack_without_scheduler(flames->input.catalog, wait->begin.stack)
                         : wait->begin.stack;
    uint32_t node = subject_stack_node(subject, &flames->places, stack);
    if (!ends_with_cause)
        node = flame_child(&subject->flame, node,
                           place_named(&flames->places, wait->name, CODE_KERNEL));
    struct cell cell = cell_at(flames, &wait->begin, node, wait_duration(wait));
    cell.end = wait->end.time;
    subject_add(subject, cell);
}

static uint32_t place_of_lock(struct flames *flames, const struct lock_row *row)
{
    size_t index = (size_t)(row - flames->input.locks->rows.items);
    VECTOR_EXTEND(&flames->input.lock_places, index + 1);
    uint32_t *place = &flames->input.lock_places.items[index];
    if (!*place)
        *place = place_named(&flames->places, pool_format(&flames->names, "[%s]", row->name),
                             CODE_OTHER);
    return *place;
}

/* `ns` is a part of the `length` that ends with the event. The path ends with the lock's name. */
static void add_lock_time(struct flames *flames, enum standard_subject which,
                          const struct event *event, uint32_t stack, uint64_t ns, uint64_t length)
{
    struct subject *subject = standard(flames, which);
    uint32_t node = subject_stack_node(subject, &flames->places, stack);
    node =
        flame_child(&subject->flame, node, place_of_lock(flames, flames->input.locks->latest_row));
    struct cell cell = cell_at(flames, event, node, ns);
    cell.start -= MIN(length, cell.start);
    subject_add(subject, cell);
}

/* False for an event that the other subjects are to have too, as a wait inside a call is. */
static bool take_lock_event(struct flames *flames, const struct event *event)
{
    struct flames_input *input = &flames->input;
    const struct locks *locks = input->locks;
    enum lock_event_type type = locks_add(input->locks, event);
    if (type == LOCK_HOLD_TYPE && locks->latest_row)
        add_lock_time(flames, LOCKS_HELD, event, event->stack, locks->latest_hold_ns,
                      locks->latest_hold_ns);
    if (locks->ended_wait) {
        add_lock_time(flames, LOCKS_AWAITED, event, locks->ended_wait->stack, event->value,
                      event->value);
        VECTOR_EACH (cause, &locks->ended_wait->causes)
            if (cause->ns)
                add_lock_time(flames, LOCKS_KEPT_FROM_OTHERS, event, cause->stack, cause->ns,
                              event->value);
    }
    return type == LOCK_WAIT_TYPE
               ? !open_calls_of(&input->open, input->catalog, event->context)->calls.count
               : type != NO_LOCK_EVENT;
}

static void begin_locks(struct flames *flames)
{
    flames->input.locks = locks_new(flames->input.catalog, flames->input.from_ns);
    for (enum standard_subject which = LOCKS_AWAITED; which <= LOCKS_HELD; which++)
        standard(flames, which);
}

static uint32_t find_heap_node(struct flames *flames, struct subject *subject, uint32_t stack)
{
    struct wrappers *wrappers = &flames->input.wrappers;
    wrappers->resource = subject->heading.resource;
    uint32_t node = subject_stack_node(subject, &flames->places, wrappers_fold(wrappers, stack));
    uint32_t site =
        subject_stack_node(subject, &flames->places, wrappers_find_site(wrappers, stack));
    struct flame_node *nodes = subject->flame.nodes.items;
    for (uint32_t at = node; nodes[at].depth > nodes[site].depth; at = nodes[at].parent)
        nodes[at].passes_on = true;
    return node;
}

static uint32_t heap_node(struct flames *flames, struct subject *subject, uint32_t stack)
{
    if (!stack)
        return flame_child(&subject->flame, 0,
                           place_named(&flames->places, "[unknown]", CODE_OTHER));
    uint32_t node = (uint32_t)map_get(&subject->known_nodes, stack);
    if (UNLIKELY(!node)) {
        node = find_heap_node(flames, subject, stack);
        map_put(&subject->known_nodes, stack, node);
    }
    return node;
}

static void add_allocation(struct flames *flames, const struct event *event)
{
    struct allocation call;
    if (!allocation_read(event->payload, event->payload_size, &call) ||
        action_is_of_process(call.action))
        return;
    struct subject *subject = standard(flames, heap_subjects[call.resource].allocated);
    if (subject->timed && action_allocates(call.action) &&
        (call.pointer || call.action == HEAP_COLLECTED))
        subject_add(subject, cell_at(flames, event, heap_node(flames, subject, event->stack),
                                     call.resource == RESOURCE_DESCRIPTORS ? 0 : call.size));
}

static void account_for_heap(struct flames *flames, const struct batch *batch)
{
    heaps_add_batch(&flames->input.heaps, flames->input.catalog, batch);
    /* Only the accounting knows what a sampled allocation stands for. */
    const struct heap *heap = flames->input.heaps.of[RESOURCE_HEAP];
    if (heap && heap_row_count(heap) && heap_is_sampled(heap))
        standard(flames, HEAP_ALLOCATED)->timed = false;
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
    if (!flames->input.locks && catalog_has_locks(flames->input.catalog))
        begin_locks(flames);
    account_for_heap(flames, batch);
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (flames->input.locks && take_lock_event(flames, event))
            continue;
        if (event->kind == EVENT_SAMPLE)
            add_sample(flames, event);
        else if (event->kind == EVENT_POINT)
            add_point(flames, event);
        else
            add_call_edge(flames, event);
    }
    for (size_t i = 0; i < batch->wait_count; i++)
        if (batch->waits[i].name)
            add_wait(flames, &batch->waits[i]);
    for (size_t i = 0; i < batch->total_count; i++)
        add_total(flames, &batch->totals[i]);
    keep_within_bounds(flames);
}

static void add_heap_weight(struct flames *flames, enum standard_subject which, uint32_t stack,
                            struct weight weight)
{
    struct subject *subject = standard(flames, which);
    subject->timed = false;
    if (subject->heading.resource == RESOURCE_DESCRIPTORS)
        weight = (struct weight){.count = weight.value};
    if (weight.count || weight.value)
        subject_add_untimed(subject, heap_node(flames, subject, stack), weight);
}

static void finish_heap(struct flames *flames, const struct heap *heap)
{
    const struct heap_subjects *own = &heap_subjects[heap_resource(heap)];
    for (size_t i = 0; i < heap_row_count(heap); i++) {
        struct heap_row row = heap_row(heap, i);
        if (!standard(flames, own->allocated)->timed)
            add_heap_weight(flames, own->allocated, row.stack,
                            (struct weight){row.count, row.bytes});
        add_heap_weight(flames, own->at_peak, row.stack, (struct weight){0, row.peak_bytes});
        add_heap_weight(flames, own->unfreed, row.stack,
                        (struct weight){row.leaked_count, row.leaked_bytes});
        if (row.wasted_bytes)
            add_heap_weight(flames, HEAP_WASTED, row.stack, (struct weight){0, row.wasted_bytes});
        if (row.reserved_bytes)
            add_heap_weight(flames, MAPPINGS_RESERVED, row.stack,
                            (struct weight){0, row.reserved_bytes});
    }
}

/* Lines that were probed and never ran are worth seeing too. */
static void add_unreached_lines(struct flames *flames)
{
    const struct catalog *catalog = flames->input.catalog;
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct event_type *type = catalog_type(catalog, catalog_point(catalog, id)->type);
        if (type->role == ROLE_PLAIN && type->naming != NAMING_BY_SYMBOL &&
            !map_get(&catalog->skip_index, id))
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
    HEAPS_EACH (heap, &flames->input.heaps)
        finish_heap(flames, heap);
    if (flames->options.for_people)
        add_unreached_lines(flames);
    keep_within_bounds(flames);
    sort_by_kind(flames);
}

static void start_input(struct flames *flames, const struct catalog *catalog)
{
    flames->input = (struct flames_input){
        .catalog = catalog,
        .wrappers = {.catalog = catalog,
                     .globs = flames->options.wrappers,
                     .keep = flames->options.keep_wrappers},
    };
}

static void free_input(struct flames_input *input)
{
    threads_free(&input->threads);
    open_calls_free(&input->open);
    heaps_free(&input->heaps);
    locks_free(input->locks);
    VECTOR_FREE(&input->lock_places);
    wrappers_free(&input->wrappers);
    map_free(&input->line_types);
    VECTOR_FREE(&input->resumed);
    VECTOR_FREE(&input->counters);
    VECTOR_FREE(&input->lines);
}

struct flames *flames_new(const struct catalog *catalog, const struct flames_options *options)
{
    struct flames *flames = NEW(struct flames);
    flames->options = *options;
    place_table_init(&flames->places, catalog);
    flames->places.by_line = options->by_line;
    start_input(flames, catalog);
    return flames;
}

void flames_start_over(struct flames *flames, const struct catalog *catalog)
{
    free_input(&flames->input);
    place_table_turn(&flames->places, catalog);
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
    pool_free(&flames->names);
    free(flames);
}

void flames_note_shortening(const struct flames *flames, struct notes *notes)
{
    bool too_deep = false, pruned = false;
    VECTOR_EACH (subject, &flames->subjects) {
        too_deep |= (*subject)->flame.too_deep;
        pruned |= (*subject)->flame.pruned;
    }
    if (too_deep)
        notes_add(notes, (struct note){.kind = NOTE_MERGED},
                  "Paths deeper than %d frames are shortened in the middle.", FLAME_MOST_DEPTH);
    if (pruned)
        notes_add(notes, (struct note){.kind = NOTE_MERGED},
                  "There are too many distinct paths, so the lightest have [rare paths] in place "
                  "of their callers; each function's own weight is still exact.");
}
