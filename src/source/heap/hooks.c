#include "source/heap/hooks.h"

#include "engine/arming/commit.h"
#include "engine/arming/stack_tables.h"
#include "object/relocations.h"
#include "source/heap/heap_source.h"

/* calloc ends in a jump to one of these, whose returns are far too busy for a hook. */
static const char *const returning_first_argument[] = {"memset", "memcpy", "memmove"};

static const struct heap_site at_return = {.kind = HEAP_SITE_RETURN};
static const struct heap_site at_last_jump = {.kind = HEAP_SITE_RETURN_ARGUMENT};
static const struct heap_site at_restart = {.kind = HEAP_SITE_RESTART};

enum hooked {
    NOT_YET,
    HOOKED,
    NOT_POSSIBLE,
};

static struct heap_source *heap_of(const struct round *round)
{
    return heap_source_of(round->definitions->inner.all[INNER_SOURCE_HEAP]);
}

static bool add_hook(struct module *module, uint32_t at, enum hook_stage stage, uint32_t number,
                     const struct heap_site *site)
{
    if (!plan_cover(&module->patching->plan, at))
        return false;
    uint32_t program =
        patching_add_program(module->patching, (struct hook_program){site, .size = sizeof *site});
    patching_add_hook(module->patching, (struct hook){at, source_word(INNER_SOURCE_HEAP, number),
                                                      program, stage, .action = HOOK_PROBE});
    return true;
}

struct slot_search {
    struct file_address place;
    struct file_address resolver;
};

static void match_slot(void *data, const struct relocation *relocation)
{
    struct slot_search *search = data;
    if (relocation->kind == RELOCATION_IRELATIVE && relocation->place.value == search->place.value)
        search->resolver = relocation->target;
}

static bool returns_first_argument(const struct binary *binary, const struct exit *exit)
{
    struct slot_search search = {.place = exit->to};
    const char *import = NULL;
    if (exit->kind == EXIT_SLOT) {
        import = map_get_pointer(&binary->code->slots, exit->to.value);
        object_each_relocation(binary->object, match_slot, &search);
    }
    uint64_t address = exit->kind == EXIT_JUMP ? exit->to.value : search.resolver.value;
    for (size_t i = 0; i < COUNT_OF(returning_first_argument); i++) {
        const char *name = returning_first_argument[i];
        const struct symbol *symbol = object_find_symbol(binary->object, name);
        if ((import && strcmp(import, name) == 0) || (symbol && symbol->address.value == address))
            return true;
    }
    return false;
}

static bool hook_unknown_jump(struct round *round, struct module *module, const struct exit *exit)
{
    struct heap_site *site = POOL_NEW(&heap_of(round)->pool, struct heap_site);
    site->kind = HEAP_SITE_JUMP;
    return round_read_jump(module, exit, &site->operand) &&
           add_hook(module, exit->at, STAGE_RESULT, 0, site);
}

static bool hook_exits(struct round *round, struct destination function);

static bool hook_exit(struct round *round, size_t index, const struct exit *exit)
{
    struct module *module = round->image->modules.items[index];
    if (exit->kind == EXIT_RETURN)
        return add_hook(module, exit->at, STAGE_RESULT, 0, &at_return);
    if (returns_first_argument(module->binary, exit))
        return add_hook(module, exit->at, STAGE_RESULT, 0, &at_last_jump);
    struct destination to;
    if (round_find_destination(round, index, exit, &to) && hook_exits(round, to))
        return true;
    return exit->kind != EXIT_FALL && hook_unknown_jump(round, module, exit);
}

static bool hook_exits(struct round *round, struct destination function)
{
    struct module *module = image_edit_code(round->image, function.module);
    if (!module || module->broken)
        return false;
    struct map *exits = &module->source_marks[INNER_SOURCE_HEAP];
    enum hooked state = map_get(exits, function.function);
    if (state != NOT_YET)
        return state == HOOKED;

    /* Assumed until known, so that a cycle of tail calls ends. */
    map_put(exits, function.function, HOOKED);
    struct body *body = round_take_body(round);
    bool whole = !body_find(body, module->binary->code, function.function, BODY_ENTRY_AND_EXITS);
    VECTOR_EACH (exit, &body->exits)
        whole = whole && hook_exit(round, function.module, exit);
    round_drop_body(round);
    map_put(exits, function.function, whole ? HOOKED : NOT_POSSIBLE);
    return whole;
}

/*
 * glibc's free sets a thread up by jumping to a function that jumps back to free. That is one call.
 * `seen` has the functions that `from` has been.
 */
static bool hook_restarts(struct round *round, struct destination entry, uint32_t from,
                          struct map *seen)
{
    if (map_get(seen, from + 1))
        return true;
    map_put(seen, from + 1, true);
    struct module *module = round->image->modules.items[entry.module];
    struct body *body = round_take_body(round);
    bool whole = true;
    if (!body_find(body, module->binary->code, from, BODY_ENTRY_AND_EXITS)) {
        VECTOR_EACH (exit, &body->exits) {
            struct destination to;
            if (exit->kind != EXIT_JUMP ||
                !round_find_destination(round, entry.module, exit, &to) ||
                to.module != entry.module)
                continue;
            whole &= to.function == entry.function
                         ? add_hook(module, exit->at, STAGE_RESULT, 0, &at_restart)
                         : hook_restarts(round, entry, to.function, seen);
        }
    }
    round_drop_body(round);
    return whole;
}

static enum skip_reason arm_function(struct round *round, size_t index, uint32_t number)
{
    const struct heap_function *allocator = heap_source_function(heap_of(round), number);
    struct module *module = image_edit_code(round->image, index);
    if (!module || module->broken)
        return module ? module->broken : SKIP_UNDECODABLE;
    uint32_t function =
        binary_function_of(module->binary, &(struct symbol){.address = allocator->address});
    if (function == NO_FUNCTION)
        return SKIP_UNDECODABLE;
    struct body *body = round_take_body(round);
    enum skip_reason reason = round_cover_entry(module, function, body, BODY_ENTRY);
    uint32_t entry = body->entry;
    round_drop_body(round);
    bool needs_exits = !(allocator->site.signature.flags & (HEAP_IS_LEAF | HEAP_PASSES_ON));
    if (!reason && needs_exits && !hook_exits(round, (struct destination){index, function}))
        reason = SKIP_NO_ROOM_AT_EXIT;
    struct map seen = {0};
    if (!reason && allocator->action == HEAP_FREE &&
        !(allocator->site.signature.flags & HEAP_PASSES_ON) &&
        !hook_restarts(round, (struct destination){index, function}, function, &seen))
        reason = SKIP_NO_ROOM_AT_EXIT;
    map_free(&seen);
    if (!reason && !add_hook(module, entry, STAGE_ENTRY, number, &allocator->site))
        reason = SKIP_NO_ROOM_AT_ENTRY;
    return reason;
}

void heap_plan_module(struct inner_source *source, struct round *round, size_t index)
{
    struct heap_source *heap = heap_source_of(source);
    const struct binary *binary = round->image->modules.items[index]->binary;
    struct heap_numbers numbers = heap_source_search(heap, binary->object, binary->catalog_object);
    for (uint32_t number = numbers.first; number < numbers.end; number++) {
        uint32_t point = heap_source_function(heap, number)->point;
        enum skip_reason reason = arm_function(round, index, number);
        if (!reason) {
            VECTOR_PUSH(&round->points, (struct planned_points){.first = point,
                                                                .end = point + 1,
                                                                .module = (uint32_t)index});
            continue;
        }
        catalog_skip(heap->catalog, point, skip_reason_text(reason));
        /* Without all of its allocations and frees, a program's mistakes cannot be told. */
        catalog_set_property(heap->catalog, PROPERTY_HEAP_PARTIAL, "yes");
    }
}

void heap_follow_tail(struct inner_source *source, struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    struct heap_thread *asking = &stack_scratch_of(thread->block->header)->heap;
    uint64_t target = asking->wanted_tail;
    if (!target)
        return;
    asking->wanted_tail = 0;
    SCOPED_ROUND round = process_round(tracer, process);
    struct destination to;
    bool followed =
        round_find_function(&round, LIVE_ADDRESS(target), &to) && hook_exits(&round, to);
    process_commit(tracer, thread, &round);
    followed = followed && !process->image->modules.items[to.module]->broken;
    if (!followed) {
        catalog_set_property(heap_source_of(source)->catalog, PROPERTY_HEAP_PARTIAL, "yes");
        catalog_warn_of_omission(
            heap_source_of(source)->catalog,
            "an allocator ends in a jump to code that cannot be probed, so the "
            "allocations that go that way are lost");
    }

    uint64_t tails[HEAP_TAILS] = {0};
    struct live_address table = IN_AREA(&process->image->history, heap.tails);
    memory_read(&process->memory, table, tails, sizeof tails);
    table.value += (uint64_t)(heap_tail_slot(tails, target) - tails) * sizeof target;
    target |= followed ? 0 : HEAP_TAIL_IS_LOST;
    memory_write(&process->memory, table, &target, sizeof target);
}

void heap_forget_tails(struct inner_source *source, const struct process *process)
{
    static const uint64_t no_tails[HEAP_TAILS];
    (void)source;
    memory_write(&process->memory, IN_AREA(&process->image->history, heap.tails), no_tails,
                 sizeof no_tails);
}

void heap_write_settings(struct inner_source *source, const struct process *process)
{
    const struct heap_settings *settings = &heap_source_of(source)->settings;
    memory_write(&process->memory, IN_AREA(&process->image->history, heap.settings), settings,
                 sizeof *settings);
}
