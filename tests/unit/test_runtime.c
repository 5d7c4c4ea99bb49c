/*
 * A hook takes effect exactly once, whichever of its instructions a signal or a kill comes at. Each
 * is tried in turn, and what the ring then holds goes through the reader to rows.
 */
#include "stepped_thread.h"
#include "unit.h"

#include "analysis/aggregate.h"
#include "arch/inline.h"
#include "engine/program/fold_tasks.h"
#include "engine/reader/ring.h"
#include "spec/span.h"

#define KEY 3
#define AMOUNT 0xc000000000000005 /* so that its sums carry */
#define OTHER_RESULT 41

enum {
    HIT = 1,
    OUTER,
    JUMPER,
    LAST,
    START,
    END,
    POINT_END
};

struct rig {
    struct stepped_thread thread;
    struct catalog *catalog;
    struct readings readings;
    struct image *image;
    struct pool pool;
    struct tally_request request;
    struct live_address function;
    uint32_t first_point, end_point; /* that one call of the function hits, once each */
    uint64_t result;
};

static void rig_begin(struct rig *rig, const char *const *sums)
{
    static const char *const fields[] = {"key", "amount"};
    static const char *const by[] = {"key", NULL};
    *rig = (struct rig){.catalog = catalog_new(),
                        .image = image_new(),
                        .request.fields = {by, .sums = sums},
                        .first_point = HIT,
                        .end_point = HIT + 1,
                        .result = USUAL_RESULT};
    struct event_type type = {"hit", .field_names = fields, .field_count = COUNT_OF(fields)};
    catalog_add_point(rig->catalog, &(struct point){.type = catalog_add_type(rig->catalog, &type)});
    uint32_t calls =
        catalog_add_type(rig->catalog, &(struct event_type){"call", .role = ROLE_CALL});
    for (unsigned point = OUTER; point <= LAST; point++)
        catalog_add_point(rig->catalog, &(struct point){.type = calls});
    for (enum span_edge edge = SPAN_START; edge < SPAN_EDGES; edge++) {
        struct event_type side = {"side", .span_side = span_side_number(0, edge)};
        catalog_add_point(rig->catalog,
                          &(struct point){.type = catalog_add_type(rig->catalog, &side)});
    }
    catalog_thread_context(rig->catalog, 1, 1, "stepped");
    stepped_prepare(&rig->thread, BLOCK_INDEX_SIZE);
    rig->thread.control->tick_ns = 1ULL << 32;
}

static void rig_end(struct rig *rig)
{
    stepped_free(&rig->thread);
    readings_free(&rig->readings);
    image_release(rig->image);
    pool_free(&rig->pool);
    catalog_free(rig->catalog);
}

static void emit_hook(struct rig *rig, enum routine routine, uint32_t word)
{
    struct emitter *code = &rig->thread.code;
    emit_routine_call(code, LIVE_ADDRESS(code->start.value + runtime_routine_offset(routine)),
                      word);
}

/* Returns the site's offset, which is the word of its hook. */
static uint32_t emit_site(struct rig *rig, const struct fold_order *order, uint32_t point)
{
    struct hook_program hook = fold_task_add(
        &rig->readings, order, readings_add(&rig->readings, order->reading, rig->image, 0));
    struct emitter *code = &rig->thread.code;
    emit_padding(code, _Alignof(struct probe_site));
    uint32_t offset = (uint32_t)code->code.size;
    struct probe_site site = {.word = record_word(RECORD_POINT, point), .size = hook.size};
    buffer_append(&code->code, &site, sizeof site);
    buffer_append(&code->code, hook.bytes, hook.size);
    return offset;
}

/* A function with one probe. With `is_computed`, the amount takes instructions to read. */
static void emit_probed_function(struct rig *rig, bool is_computed, const struct ir *result)
{
    struct pool *pool = &rig->pool;
    struct shape *shapes = pool_allocate(pool, 2 * sizeof *shapes);
    const struct shape **fields = pool_allocate(pool, 2 * sizeof(struct shape *));
    for (unsigned i = 0; i < 2; i++) {
        shapes[i] = (struct shape){SHAPE_UNSIGNED, .size = sizeof(uint64_t),
                                   .value = ir_leaf(pool, IR_REGISTER, argument_register(i))};
        fields[i] = &shapes[i];
    }
    if (is_computed)
        shapes[1].value = ir_with(pool, FETCH_OR, shapes[1].value, 1);
    struct fetch_program *program = POOL_NEW(pool, struct fetch_program);
    *program = (struct fetch_program){.result = result, .fields = fields, .field_count = 2};
    fetch_assemble(pool, program);
    struct fold_order order = {.reading.program = program,
                               .request = &rig->request,
                               .type = catalog_type(rig->catalog, 1),
                               .image = rig->image};
    uint32_t offset = emit_site(rig, &order, HIT);
    struct emitter *code = &rig->thread.code;
    rig->function = emitter_here(code);
    emit_hook(rig, ROUTINE_PROBE, offset);
    if (result)
        emit_verdict(code);
    emit_ending(code);
}

/* OUTER calls JUMPER, which ends in a jump to LAST. */
static void emit_timed_functions(struct rig *rig, enum routine at_entry, enum routine at_exit)
{
    struct emitter *code = &rig->thread.code;
    struct live_address jumper = emitter_here(code);
    emit_hook(rig, at_entry, record_word(RECORD_ENTER_OPEN, JUMPER));
    emit_hook(rig, at_entry, record_word(RECORD_ENTER, LAST));
    emit_hook(rig, at_exit, record_word(RECORD_EXIT, 0));
    emit_ending(code);
    rig->function = emitter_here(code);
    emit_hook(rig, at_entry, record_word(RECORD_ENTER, OUTER));
    emit_call(code, jumper);
    emit_hook(rig, at_exit, record_word(RECORD_EXIT, 0));
    emit_ending(code);
    rig->first_point = OUTER;
    rig->end_point = LAST + 1;
}

/* A function that begins a span and ends it. */
static void emit_span(struct rig *rig)
{
    uint32_t sites[SPAN_EDGES];
    for (uint32_t edge = 0; edge < SPAN_EDGES; edge++) {
        const struct point *point = catalog_point(rig->catalog, START + edge);
        struct fold_order order = {.is_entry = true,
                                   .request = &rig->request,
                                   .type = catalog_type(rig->catalog, point->type),
                                   .image = rig->image};
        sites[edge] = emit_site(rig, &order, START + edge);
    }
    rig->function = emitter_here(&rig->thread.code);
    emit_hook(rig, ROUTINE_SPAN_START, sites[SPAN_START]);
    emit_hook(rig, ROUTINE_SPAN_END, sites[SPAN_END]);
    emit_ending(&rig->thread.code);
    rig->first_point = START;
    rig->end_point = END + 1;
}

/* As once the thread has ended. */
static struct aggregate *read_rows(struct rig *rig)
{
    struct fibers fibers = {0};
    struct strand strand = {.pid = 1, .tid = 1, .context = 1};
    struct lane lane = {&rig->thread.block, rig->thread.control, rig->image, &strand,
                        .ended_ticks = rig->thread.ticks + 1};
    struct ring ring = {.lane = &lane};
    struct interpreter interpreter = {.catalog = rig->catalog,
                                      .point_end = POINT_END,
                                      .readings = &rig->readings,
                                      .has_folds = true};
    struct event_sink *sink = &interpreter.sink;
    strand.calls = thread_calls_new(&fibers, &strand);
    assert_int_equal(ring_look(&ring, rig->thread.ticks), 0);
    ring_consume(&ring, &interpreter, &(struct tick_clock){.slope = 1LL << 32}, rig->thread.ticks,
                 UINT64_MAX, SIZE_MAX);
    sink->time = lane.ended_ticks;
    thread_calls_end(strand.calls, sink);
    assert_int_equal(interpreter.garbled, 0);
    VECTOR_EACH (event, &sink->events)
        if (event->payload_size)
            event->payload = sink->payloads.data + (uintptr_t)event->payload;
    struct aggregate *rows = aggregate_new(rig->catalog, &rig->request.fields);
    aggregate_add_events(rows, sink->events.items, sink->events.count);
    interpreter_free(&interpreter);
    return rows;
}

/* Each point has been hit so often, and all of its figures agree on how often that was. */
static void check_rows(struct rig *rig, uint64_t least, uint64_t most)
{
    struct aggregate *rows = read_rows(rig);
    uint64_t counts[POINT_END] = {0}, own_ns = 0, outer_ns = 0;
    for (uint32_t id = 0; id < rows->rows.count; id++) {
        const struct row *row = &rows->rows.items[id];
        const struct measures *measures = row_measures(row);
        uint32_t point = aggregate_key(rows, id).point;
        counts[point] += row->count;
        /* A span that was added up stands for its END too. The others are left as events. */
        if (point >= START) {
            counts[END] += measures->durations.count;
            continue;
        }
        own_ns += measures->self_ns;
        outer_ns += point == OUTER ? measures->total_ns : 0;
        if (point != HIT)
            assert_int_equal(measures->durations.count, row->count);
        else if (rig->request.fields.sums)
            assert_true(measures->sums->whole == (__int128_t)AMOUNT * row->count);
    }
    for (uint32_t point = rig->first_point; point < rig->end_point; point++)
        assert_between(counts[point], least, most);
    assert_int_equal(own_ns, outer_ns);
    aggregate_free(rows);
}

/* Each of the ways in which the thread can go on from where it is. */
static void try_here(struct rig *rig, uint64_t calls_before)
{
    struct stepped_thread *thread = &rig->thread;
    stepped_save(thread);
    check_rows(rig, calls_before, calls_before + 1); /* it is killed */
    for (uint64_t handler_calls = 0; handler_calls < 2; handler_calls++) {
        stepped_restore(thread);
        stepped_interrupt(thread);
        if (handler_calls)
            stepped_run_handler(thread, rig->function);
        assert_int_equal(stepped_finish(thread), rig->result);
        check_rows(rig, calls_before + 1 + handler_calls, calls_before + 1 + handler_calls);
    }
    stepped_restore(thread);
}

/* The first calls make the fold and its entries, and later ones take the short ways. */
static void try_every_instruction(struct rig *rig, bool folds)
{
    enum {
        CALLS = 4
    };
    const struct thread_block *block = rig->thread.block.header;
    stepped_start(&rig->thread);
    for (uint64_t calls = 0; calls < CALLS; calls++) {
        stepped_enter(&rig->thread, rig->function, KEY, AMOUNT);
        while (stepped_advance(&rig->thread, 1))
            try_here(rig, calls);
    }
    assert_int_equal(block->fold_end > block->head, folds);
    check_rows(rig, CALLS, CALLS);
    rig_end(rig);
}

static const char *const amount[] = {"amount", NULL};

TEST(a_count_by_a_key)
{
    struct rig rig;
    rig_begin(&rig, NULL);
    emit_probed_function(&rig, false, NULL);
    try_every_instruction(&rig, true);
}

TEST(a_sum_by_a_key)
{
    struct rig rig;
    rig_begin(&rig, amount);
    emit_probed_function(&rig, false, NULL);
    try_every_instruction(&rig, true);
}

TEST(a_sum_that_is_computed)
{
    struct rig rig;
    rig_begin(&rig, amount);
    emit_probed_function(&rig, true, NULL);
    try_every_instruction(&rig, true);
}

TEST(timed_calls)
{
    struct rig rig;
    rig_begin(&rig, NULL);
    emit_timed_functions(&rig, ROUTINE_FOLD_ENTRY, ROUTINE_FOLD_EXIT);
    try_every_instruction(&rig, true);
}

TEST(timed_spans)
{
    struct rig rig;
    rig_begin(&rig, NULL);
    emit_span(&rig);
    try_every_instruction(&rig, true);
}

TEST(recorded_calls)
{
    struct rig rig;
    rig_begin(&rig, NULL);
    emit_timed_functions(&rig, ROUTINE_RECORD, ROUTINE_RECORD);
    try_every_instruction(&rig, false);
}

TEST(a_new_thread_that_claims_its_block)
{
    if (!runtime_can_claim()) {
        print_message("this CPU or kernel lets no thread choose its block\n");
        skip();
    }
    for (int has_values = 0; has_values < 2; has_values++) {
        struct rig rig;
        rig_begin(&rig, NULL);
        if (has_values)
            emit_probed_function(&rig, false, NULL);
        else
            emit_timed_functions(&rig, ROUTINE_RECORD, ROUTINE_RECORD);
        stepped_open_lobby(&rig.thread);
        try_every_instruction(&rig, has_values);
    }
}

TEST(a_verdict_and_its_record)
{
    struct rig rig;
    rig_begin(&rig, amount);
    emit_probed_function(&rig, false, ir_constant(&rig.pool, OTHER_RESULT));
    rig.result = OTHER_RESULT;
    try_every_instruction(&rig, false);
}

TEST(a_hook_that_finds_another_under_way_counts_its_hit_as_dropped)
{
    enum {
        INTO_THE_C_CODE = 60
    };
    struct rig rig;
    rig_begin(&rig, amount);
    emit_probed_function(&rig, true, NULL);
    stepped_start(&rig.thread);
    stepped_enter(&rig.thread, rig.function, KEY, AMOUNT);
    assert_true(stepped_advance(&rig.thread, INTO_THE_C_CODE));
    stepped_run_handler(&rig.thread, rig.function);
    assert_int_equal(stepped_finish(&rig.thread), USUAL_RESULT);
    assert_int_equal(block_dropped_events(&rig.thread.block), 1);
    rig.thread.block.header->dropped[RECORD_POINT] = 0;
    check_rows(&rig, 1, 1);
    rig_end(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_count_by_a_key),
        cmocka_unit_test(a_sum_by_a_key),
        cmocka_unit_test(a_sum_that_is_computed),
        cmocka_unit_test(timed_calls),
        cmocka_unit_test(timed_spans),
        cmocka_unit_test(recorded_calls),
        cmocka_unit_test(a_new_thread_that_claims_its_block),
        cmocka_unit_test(a_verdict_and_its_record),
        cmocka_unit_test(a_hook_that_finds_another_under_way_counts_its_hit_as_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
