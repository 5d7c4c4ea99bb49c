#include "source/locks/hooks.h"

#include "engine/plan/round.h"
#include "languages/language.h"
#include "source/locks/functions.h"
#include "source/locks/lock_source.h"

enum hooked {
    NOT_YET,
    HOOKED,
    NOT_POSSIBLE,
};

struct planner {
    struct lock_source *source;
    struct round *round;
    size_t index;
    struct module *module;
    const struct lock_function *function;
};

/* `number` tells the functions apart, for a hook to know a tail call from a new attempt. */
static bool add_hook(struct planner *planner, uint32_t at, enum hook_stage stage, uint32_t number,
                     struct lock_site site)
{
    struct patching *patching = planner->module->patching;
    if (!plan_cover(&patching->plan, at))
        return false;
    site.thread_offset =
        lock_thread_offset(&planner->round->definitions->inner, planner->round->counters_offset);
    const void *kept = pool_copy(&planner->source->sites, &site, sizeof site);
    uint32_t program =
        patching_add_program(patching, (struct hook_program){kept, .size = sizeof site});
    patching_add_hook(patching, (struct hook){at, source_word(INNER_SOURCE_LOCKS, number), program,
                                              stage, .action = HOOK_PROBE});
    return true;
}

static void note_waiting_function(struct planner *planner, uint32_t function)
{
    struct lock_source *source = planner->source;
    const struct binary *binary = planner->module->binary;
    struct lock_site site = planner->function->site;
    if (site.action != LOCK_SITE_TAKE)
        return;
    const struct function *code = &binary->code->functions[function];
    bool is_known = false;
    pthread_mutex_lock(&source->mutex);
    VECTOR_EACH (known, &source->waiting_functions)
        is_known |=
            known->object == binary->catalog_object && known->start.value == code->address.value;
    if (!is_known)
        VECTOR_PUSH(&source->waiting_functions,
                    (struct waiting_function){binary->catalog_object, code->address, code->size,
                                              site.kind, site.library});
    pthread_mutex_unlock(&source->mutex);
}

/* Those of the function, and of the functions that it ends by jumping to. */
static bool hook_returns(struct planner *planner, uint32_t function)
{
    struct map *marks = &planner->module->source_marks[INNER_SOURCE_LOCKS];
    if (map_get(marks, function))
        return map_get(marks, function) == HOOKED;
    /* Assumed until known, so that a cycle of tail calls ends. */
    map_put(marks, function, HOOKED);
    note_waiting_function(planner, function);
    struct body *body = round_take_body(planner->round);
    bool whole = !body_find(body, planner->module->binary->code, function, BODY_ENTRY_AND_EXITS);
    VECTOR_EACH (exit, &body->exits) {
        struct destination to;
        if (exit->kind == EXIT_RETURN)
            whole &= add_hook(planner, exit->at, STAGE_RESULT, 0,
                              (struct lock_site){.action = LOCK_SITE_RETURN});
        else if (round_find_destination(planner->round, planner->index, exit, &to))
            whole &= to.module == planner->index && hook_returns(planner, to.function);
        else
            whole &= exit->kind != EXIT_SLOT; /* these functions jump indirectly only in a switch */
    }
    round_drop_body(planner->round);
    map_put(marks, function, whole ? HOOKED : NOT_POSSIBLE);
    return whole;
}

static enum skip_reason arm_function(struct planner *planner, uint32_t number)
{
    struct module *module = planner->module;
    if (!module || module->broken)
        return module ? module->broken : SKIP_UNDECODABLE;
    struct lock_site site = planner->function->site;
    uint32_t function =
        binary_function_of(module->binary, &(struct symbol){.address = planner->function->address});
    if (function == NO_FUNCTION)
        return SKIP_UNDECODABLE;
    struct body *body = round_take_body(planner->round);
    enum skip_reason reason = round_cover_entry(module, function, body, BODY_ENTRY);
    uint32_t entry = body->entry;
    round_drop_body(planner->round);
    if (reason)
        return reason;
    if (site.action < LOCK_SITE_RETURN && !hook_returns(planner, function))
        return SKIP_NO_ROOM_AT_EXIT;
    /* At this stage, a wait lies inside any call that a probe of the function itself has begun. */
    return add_hook(planner, entry, STAGE_SUSPEND, number, site) ? SKIP_NONE
                                                                 : SKIP_NO_ROOM_AT_ENTRY;
}

/* It has no events, but is counted as armed, or listed as skipped. */
static uint32_t point_of(struct lock_source *source, const struct binary *binary,
                         const struct lock_function *function)
{
    struct catalog *catalog = source->setup->catalog;
    uint64_t key = hash_number(binary->catalog_object) ^ function->address.value;
    if (!map_get(&source->function_points, key)) {
        struct point point = {function->address, function->name, .object = binary->catalog_object,
                              .type = catalog_point(catalog, source->hold_point)->type};
        map_put(&source->function_points, key, catalog_add_point(catalog, &point));
    }
    return (uint32_t)map_get(&source->function_points, key);
}

/*
 * A thread whose ring fills while the reader unpacks DWARF may hold a lock, so that is done before
 * the program goes on. The reader cannot meet a binary that has no unwind table yet.
 */
static void prepare_names(const struct binary *binary)
{
    struct object *object = binary->unwind_table ? NULL : code_file_object(binary->names);
    if (object)
        object_dwarf(object);
}

void locks_plan_module(struct inner_source *inner, struct round *round, size_t index)
{
    struct lock_source *source = lock_source_of(inner);
    struct catalog *catalog = source->setup->catalog;
    struct binary *binary = round->image->modules.items[index]->binary;
    /* These are the first program, and its libraries as far as the C library. */
    if (!source->has_found_library)
        prepare_names(binary);
    SCOPED_FREE struct lock_functions found = lock_functions_find(binary);
    const char *own_locks = language_traits_of(binary->object)->own_locks;
    if (own_locks)
        catalog_warn_of_omission(catalog, "%s are not seen in %s", own_locks, binary_path(binary));
    source->has_found_library |= own_locks || found.all.count;
    if (!found.all.count)
        return;
    if (found.misses_retaking)
        catalog_warn_of_omission(catalog,
                                 "in %s, a mutex is not seen to be taken again at the end of a "
                                 "condition wait; the library's debug symbols would show it",
                                 binary_path(binary));
    struct planner planner = {source, round, index, .module = image_edit_code(round->image, index)};
    VECTOR_EACH (function, &found.all) {
        planner.function = function;
        uint32_t point = point_of(source, binary, function);
        enum skip_reason reason = arm_function(&planner, (uint32_t)(function - found.all.items));
        if (reason)
            catalog_skip(catalog, point, skip_reason_text(reason));
        else
            VECTOR_PUSH(&round->points, (struct planned_points){point, point + 1, (uint32_t)index});
    }
}
