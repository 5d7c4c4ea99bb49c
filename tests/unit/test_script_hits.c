/*
 * A hit of a script changes all of its maps once, or none of them, whichever of its instructions a
 * signal or a kill comes at. Each is tried in turn, in the runtime's C code and in a shortcut.
 */
#include "stepped_thread.h"
#include "unit.h"

#include "arch/abi.h"
#include "arch/inline.h"
#include "base/page.h"
#include "engine/memory/lane.h"
#include "runtime/effect.h"
#include "script/compile/points.h"
#include "source/script/threads.h"

#include <sys/mman.h>

#define KEY 3
#define AMOUNT 5

struct rig {
    struct stepped_thread thread;
    struct script *script;
    struct script_points points;
    struct catalog *catalog;
    struct machine machine;
    struct script_source_state source;
    struct strand strand;
    struct lane lane;
    struct live_address function;
    bool prints;
};

static void settle(struct stepped_thread *thread, bool is_done)
{
    struct rig *rig = CONTAINER_OF(thread, struct rig, thread);
    script_settle_hit(&rig->source.inner, &rig->lane, is_done);
}

static void emit_function(struct rig *rig, const struct script_task *task, uint32_t size)
{
    struct emitter *code = &rig->thread.code;
    emit_padding(code, _Alignof(struct probe_site));
    uint32_t offset = (uint32_t)code->code.size;
    struct probe_site site = {.word = source_word(INNER_SOURCE_SCRIPT, 0), .size = size};
    buffer_append(&code->code, &site, sizeof site);
    buffer_append(&code->code, task, size);
    SCOPED_BUFFER scratch = {0};
    struct shortcut shortcut = shortcut_compile(task, LIVE_ADDRESS(0), &scratch);
    assert_true(shortcut.size);
    struct live_address routine = emit_shortcut(code, shortcut, code->start);
    VECTOR_PUSH(&rig->thread.marks,
                (struct mark){(uint32_t)(routine.value - code->start.value),
                              .hooks_size = (uint16_t)shortcut.commit, .kind = MARK_SHORTCUT});
    VECTOR_PUSH(&rig->thread.marks, (struct mark){.stub = (uint32_t)code->code.size});
    rig->function = emitter_here(code);
    emit_routine_call(code, routine, offset);
    emit_ending(code);
}

/* In `body`, $key and $amount are the function's arguments. */
static void rig_begin(struct rig *rig, const char *body)
{
    SCOPED_FREE char *text = text_format(
        "uprobe:a:f { $key = reg(\"%s\"); $amount = reg(\"%s\"); %s }",
        abi_register_name(argument_register(0)), abi_register_name(argument_register(1)), body);
    *rig = (struct rig){
        .catalog = catalog_new(), .strand = {1, .tid = 1}, .prints = strstr(body, "printf")};
    assert_null(script_open(&(struct script_source){text, .size = strlen(text)},
                            (struct script_options){0}, &rig->script));
    assert_null(script_points_read(rig->script, &rig->points));
    assert_null(machine_open(&rig->machine, rig->script, rig->catalog, true, PAGE));
    script_source_init(&rig->source, rig->script, &rig->machine);

    stepped_prepare(&rig->thread, rig->source.inner.block_size);
    rig->thread.store = rig->machine.shared;
    rig->thread.store_size = rig->machine.thread->stores[0].size;
    rig->thread.settle = settle;
    madvise(rig->thread.store, rig->thread.store_size, MADV_DOFORK);
    rig->thread.control->source_memory = (uintptr_t)rig->machine.shared;
    rig->lane =
        (struct lane){&rig->thread.block, rig->thread.control, image_new(), .strand = &rig->strand};
    script_begin_lane(&rig->source.inner, &rig->lane);

    const struct script_point *point = rig->points.all.items[0];
    const struct script_program *program;
    const char *lost_name;
    assert_null(script_compile(
        rig->script, &(struct clause_place){0, point->point, point->probe, "", .function = ""},
        &program, &lost_name));
    SCOPED_FREE struct script_task *task = machine_task_for(program);
    emit_function(rig, task, (uint32_t)(sizeof *task + program->count * sizeof *program->code));
}

static void rig_end(struct rig *rig)
{
    stepped_free(&rig->thread);
    image_release(rig->lane.image);
    script_source_free(&rig->source);
    machine_free(&rig->machine);
    script_points_free(&rig->points);
    script_free(rig->script);
    catalog_free(rig->catalog);
}

/* Each map of these scripts counts hits, and a sum adds AMOUNT for each. Empties the map. */
static uint64_t take_hits(struct rig *rig, const struct script_map *map)
{
    struct script_thread *own = rig->machine.thread;
    struct map_item item;
    uint64_t hits = 0;
    for (uint64_t place = 0; (item = store_next(own, map->number, &place)).head;) {
        hits += item.value[0];
        if (map->kind == MAP_SUM)
            assert_int_equal(item.value[1], item.value[0] * AMOUNT);
        memset(item.value, 0, item.value_words * sizeof *item.value);
    }
    for (size_t i = 0; i < STORE_STRIPES; i++)
        assert_int_equal(store_stripes(own, map->number)[i].owner, 0);
    return hits;
}

static void check_maps(struct rig *rig, uint64_t least, uint64_t most)
{
    const struct thread_block *block = rig->thread.block.header;
    script_source_empty_caches(&rig->source, &rig->lane);
    uint64_t hits = take_hits(rig, rig->script->maps.items[0]);
    assert_between(hits, least, most);
    for (size_t i = 1; i < rig->script->maps.count; i++)
        assert_int_equal(take_hits(rig, rig->script->maps.items[i]), hits);
    assert_int_equal(block->head, rig->prints ? hits * record_size_with(sizeof(uint64_t)) : 0);
    assert_int_equal(rig->machine.troubles.count, 0);
}

static void try_here(struct rig *rig, uint64_t calls_before)
{
    struct stepped_thread *thread = &rig->thread;
    struct shared_block block = block_shared(&thread->block);
    stepped_save(thread);
    if (block.header->hook_state) /* it is killed */
        settle(thread, effect_finish(block.header, block.address.value, block.size));
    check_maps(rig, calls_before, calls_before + 1);
    stepped_restore(thread);
    stepped_interrupt(thread);
    stepped_run_handler(thread, rig->function);
    assert_int_equal(stepped_finish(thread), USUAL_RESULT);
    check_maps(rig, calls_before + 2, calls_before + 2);
    stepped_restore(thread);
}

/* The first call makes the entries. Gives how many instructions the second takes. */
static unsigned try_every_instruction(const char *body)
{
    struct rig rig;
    unsigned steps = 0;
    rig_begin(&rig, body);
    stepped_start(&rig.thread);
    for (uint64_t calls = 0; calls < 2; calls++) {
        stepped_enter(&rig.thread, rig.function, KEY, AMOUNT);
        for (steps = 0; stepped_advance(&rig.thread, 1); steps++)
            try_here(&rig, calls);
    }
    check_maps(&rig, 2, 2);
    rig_end(&rig);
    return steps;
}

TEST(a_shortcut_with_several_changes)
{
    assert_between(
        try_every_instruction("@sum[$key] = sum($amount); if ($key) { @own[tid] = @own[tid] + 1; }"
                              "@bars = hist(nsecs > 0);"),
        50, 200);
}

TEST(a_shortcut_that_gives_up_for_a_lock_and_a_line)
{
    try_every_instruction(
        "@count = count(); if ($key) { @shared = @shared + 1; printf(\"hit\"); }");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shortcut_with_several_changes),
        cmocka_unit_test(a_shortcut_that_gives_up_for_a_lock_and_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
