/* From the wants of a point to its hooks. A point is armed whole or not at all. */
#include "engine/plan/round.h"
#include "engine/program/fold_tasks.h"

void round_free(struct round *round)
{
    VECTOR_EACH (body, &round->bodies) {
        body_free(*body);
        free(*body);
    }
    VECTOR_FREE(&round->bodies);
    VECTOR_FREE(&round->points);
    VECTOR_FREE(&round->pending);
}

enum skip_reason round_cover_entry(struct module *module, uint32_t function, struct body *body,
                                   enum body_detail detail)
{
    struct plan *plan = &module->patching->plan;
    enum skip_reason reason = body_find(body, plan->map, function, detail);
    if (reason)
        return reason;
    if (!plan_cover(plan, body->entry))
        return SKIP_NO_ROOM_AT_ENTRY;
    VECTOR_EACH (loop, &body->loops)
        if (!plan_redirect(plan, *loop, body->entry))
            return SKIP_NO_ROOM_AT_LOOP;
    return SKIP_NONE;
}

enum skip_reason round_cover_instruction(struct module *module, const struct want *want,
                                         struct body *body, uint32_t *at)
{
    struct plan *plan = &module->patching->plan;
    enum skip_reason reason = body_find(body, plan->map, want->function, BODY_ENTRY);
    if (reason)
        return reason;
    *at = function_start(plan->map, want->function) + want->offset;
    if (!(plan->map->facts[*at] & BYTE_CODE))
        return SKIP_NOT_AN_INSTRUCTION;
    struct instruction instruction = code_decode(plan->map, *at);
    if (instruction.traits & TRAIT_BRANCH_MARKER)
        *at += instruction.length;
    return plan_cover(plan, *at) ? SKIP_NONE : SKIP_NO_ROOM;
}

/* The work on one point. */
struct arming {
    struct round *round;
    size_t index;
    struct module *module;
    const struct binary *origin; /* whose details the wants refer to */
    struct body *body;
};

static const struct want_detail *detail_of(const struct arming *arming, const struct want *want)
{
    return &arming->origin->details.items[want->detail];
}

static struct hook_program add_reading(const struct arming *arming, struct reading reading)
{
    const struct round *round = arming->round;
    return readings_add(&round->definitions->readings, reading, round->image, arming->module->bias);
}

static bool may_fold(const struct definitions *definitions, enum record_kind kind)
{
    return kind == RECORD_POINT ? definitions->folds_hits
                                : definitions->folds_calls && kind != RECORD_ENTER_UNSEEN;
}

static const struct event_type *type_of_point(const struct round *round, uint32_t point)
{
    const struct catalog *catalog = round->definitions->setup->catalog;
    return catalog_type(catalog, catalog_point(catalog, point)->type);
}

static struct hook_program add_folding(const struct arming *arming, struct hook_program plain,
                                       struct reading reading, const struct hook *hook)
{
    struct definitions *definitions = arming->round->definitions;
    const struct event_type *type = type_of_point(arming->round, hook->word >> RECORD_POINT_SHIFT);
    struct fold_order order = {
        .reading = reading,
        .is_entry = (hook->word & RECORD_KIND_MASK) != RECORD_POINT || type->span_side,
        .request = definitions->setup->tallies,
        .type = type,
        .image = arming->round->image,
        .bias = arming->module->bias,
    };
    return fold_task_add(&definitions->readings, &order, plain);
}

static void add_hook(struct arming *arming, const struct want *want, uint32_t at,
                     enum hook_stage stage, enum record_kind kind)
{
    const struct round *round = arming->round;
    struct hook hook = {at,          record_word(kind, want->point),    0, stage,
                        HOOK_RECORD, may_fold(round->definitions, kind)};
    const struct event_type *type = type_of_point(round, want->point);
    if (type->span_side)
        hook.may_fold &=
            round->definitions->folds_calls && span_side_may_fold(round->definitions->setup, type);
    const struct want_detail *detail = detail_of(arming, want);
    struct reading reading = {detail->program, .exit_program = detail->exit_program};
    if (stage == STAGE_RESULT)
        reading = (struct reading){.program = detail->exit_program};
    reading.unwinds = round->definitions->setup->options.stacks;
    reading.has_empty_frame = stage != STAGE_INSTRUCTION && !detail->import_slot.value;
    if (reading.program || reading.exit_program || reading.unwinds ||
        (type->span_side && hook.may_fold)) {
        hook.action = HOOK_PROBE;
        struct hook_program program = add_reading(arming, reading);
        if (hook.may_fold)
            program = add_folding(arming, program, reading, &hook);
        hook.data = patching_add_program(arming->module->patching, program);
    } else if (kind == RECORD_POINT && round->definitions->setup->options.counts_suffice &&
               !type->span_side && want->point < round->counter_capacity) {
        hook.action = HOOK_COUNT;
        hook.word = round->counters_offset + want->point * (uint32_t)sizeof(uint64_t);
    }
    VECTOR_PUSH(&arming->round->pending, hook);
}

static enum skip_reason arm_instruction(struct arming *arming, const struct want *want)
{
    uint32_t at;
    enum skip_reason reason = round_cover_instruction(arming->module, want, arming->body, &at);
    if (!reason)
        add_hook(arming, want, at, STAGE_INSTRUCTION, RECORD_POINT);
    return reason;
}

static enum skip_reason arm_entry(struct arming *arming, const struct want *want)
{
    enum skip_reason reason =
        round_cover_entry(arming->module, want->function, arming->body, BODY_ENTRY);
    if (!reason)
        add_hook(arming, want, arming->body->entry, STAGE_ENTRY, RECORD_POINT);
    return reason;
}

/* They make no event by themselves, so it does no harm if the point is skipped after all. */
static void arm_results(struct arming *arming, const struct want *want)
{
    struct reading reading = {detail_of(arming, want)->exit_program, .is_result = true};
    struct hook hook = {.word = record_word(RECORD_RESULT, want->point),
                        .stage = STAGE_RESULT,
                        .action = HOOK_PROBE};
    if (reading.program)
        round_hook_returns(arming->round, arming->index, want->function, hook,
                           add_reading(arming, reading));
}

static enum skip_reason arm_call(struct arming *arming, const struct want *want)
{
    struct body *body = arming->body;
    enum skip_reason reason =
        round_cover_entry(arming->module, want->function, body, BODY_ENTRY_AND_EXITS);
    if (!reason)
        reason = round_arm_exits_of(arming->round, arming->index, body);
    if (reason)
        return reason;
    enum record_kind kind = RECORD_ENTER;
    if (want->kind == WANT_RETURN)
        kind = RECORD_ENTER_UNSEEN;
    else if (!body_only_returns(body) || arming->round->definitions->may_share_calls)
        kind = RECORD_ENTER_OPEN;
    add_hook(arming, want, body->entry, STAGE_ENTER, kind);
    arm_results(arming, want);
    return SKIP_NONE;
}

/* A function that only ever returns needs no record of its entry to tell whose return it is. */
static enum skip_reason arm_return(struct arming *arming, const struct want *want)
{
    struct plan *plan = &arming->module->patching->plan;
    enum skip_reason reason =
        body_find(arming->body, plan->map, want->function, BODY_ENTRY_AND_EXITS);
    if (reason)
        return reason;
    if (!body_only_returns(arming->body) || body_is_entered_midway(arming->body, plan->map) ||
        detail_of(arming, want)->program)
        return arm_call(arming, want);
    VECTOR_EACH (exit, &arming->body->exits) {
        if (!plan_cover(plan, exit->at))
            return SKIP_NO_ROOM_AT_EXIT;
        add_hook(arming, want, exit->at, STAGE_RESULT, RECORD_POINT);
    }
    return SKIP_NONE;
}

/* After a tail call, it is the library's function that returns. */
static void arm_import_return(struct arming *arming, const struct want *want,
                              const struct import_site *site)
{
    struct round *round = arming->round;
    struct reading reading = {detail_of(arming, want)->exit_program, .is_result = true};
    struct hook result = {.word = record_word(RECORD_RESULT, want->point),
                          .stage = STAGE_RESULT,
                          .action = HOOK_PROBE};
    struct destination to;
    if (site->is_jump) {
        round_arm_exit(round, arming->index, &site->jump);
        if (reading.program && round_find_destination(round, arming->index, &site->jump, &to))
            round_hook_returns(round, to.module, to.function, result, add_reading(arming, reading));
    }
    if (site->returns_to == NO_OFFSET)
        return;
    VECTOR_PUSH(&round->pending,
                (struct hook){site->returns_to, record_word(RECORD_EXIT, 0), 0, STAGE_IMPORT_EXIT,
                              HOOK_RECORD, round->definitions->folds_calls});
    if (!reading.program || site->loses_result)
        return;
    result.at = site->returns_to;
    result.stage = STAGE_IMPORT_RESULT;
    result.data = patching_add_program(arming->module->patching, add_reading(arming, reading));
    VECTOR_PUSH(&round->pending, result);
}

static enum skip_reason arm_import(struct arming *arming, const struct want *want)
{
    struct import_site site;
    enum skip_reason reason =
        round_cover_import(arming->module, want, detail_of(arming, want), arming->body, &site);
    if (reason || site.at == NO_OFFSET)
        return reason;
    enum record_kind kind = RECORD_POINT;
    if (want->kind == WANT_RETURN)
        kind = RECORD_ENTER_UNSEEN;
    else if (want->kind == WANT_CALL)
        kind = site.is_jump || arming->round->definitions->may_share_calls ? RECORD_ENTER_OPEN
                                                                           : RECORD_ENTER;
    add_hook(arming, want, site.at, STAGE_IMPORT, kind);
    if (kind != RECORD_POINT)
        arm_import_return(arming, want, &site);
    return SKIP_NONE;
}

static enum skip_reason arm_want(struct arming *arming, const struct want *want)
{
    const struct fetch_program *program = detail_of(arming, want)->program;
    if (program && program->script)
        return arming->round->definitions->inner.all[INNER_SOURCE_SCRIPT]->operations->plan_want(
            arming->round, arming->index, want, detail_of(arming, want));
    if (detail_of(arming, want)->import_slot.value)
        return arm_import(arming, want);
    switch (want->kind) {
    case WANT_INSTRUCTION:
        return arm_instruction(arming, want);
    case WANT_ENTRY:
        return arm_entry(arming, want);
    case WANT_RETURN:
        return arm_return(arming, want);
    default:
        return arm_call(arming, want);
    }
}

static void note_planned(struct round *round, uint32_t module, uint32_t point)
{
    struct planned_points *last = round->points.count ? VECTOR_LAST(&round->points) : NULL;
    if (last && last->module == module && last->end == point)
        last->end++;
    else
        VECTOR_PUSH(&round->points, (struct planned_points){point, point + 1, module});
}

static void keep_hooks(struct arming *arming, const struct want *wants)
{
    struct module *module = arming->module;
    VECTOR_EACH (hook, &arming->round->pending)
        patching_add_hook(module->patching, *hook);
    note_planned(arming->round, (uint32_t)arming->index, wants->point);
    struct file_address semaphore = detail_of(arming, wants)->semaphore;
    if (semaphore.value)
        VECTOR_PUSH(&module->semaphores, address_to_live(semaphore, module->bias));
}

void round_arm_point(struct round *round, size_t module, const struct want *wants, size_t count,
                     const struct binary *origin)
{
    struct arming arming = {round, module, image_edit_code(round->image, module), origin,
                            round_take_body(round)};
    round->pending.count = 0;
    enum skip_reason reason = arming.module ? arming.module->broken : SKIP_UNDECODABLE;
    for (size_t i = 0; !reason && i < count; i++)
        reason = arm_want(&arming, &wants[i]);
    bool is_for_exits = (wants->kind == WANT_CALL || wants->kind == WANT_RETURN) &&
                        (reason == SKIP_NO_ROOM_AT_EXIT || reason == SKIP_UNKNOWN_JUMP);
    SCOPED_FREE char *advice =
        is_for_exits
            ? text_format("%s; its entry can still be counted, without %s",
                          skip_reason_text(reason), wants->kind == WANT_CALL ? "%call" : "%return")
            : NULL;
    if (reason)
        catalog_skip(round->definitions->setup->catalog, wants->point,
                     advice ? advice : skip_reason_text(reason));
    else
        keep_hooks(&arming, wants);
    round_drop_body(round);
}

/* Which function an IFUNC means is known only when its resolver returns. */
static void watch_resolver(struct round *round, size_t module, const struct want *want)
{
    struct hook hook = {.word = notice_word(NOTICE_IFUNC, want->detail),
                        .stage = STAGE_RESULT,
                        .action = HOOK_NOTICE};
    if (round_hook_returns(round, module, want->function, hook, (struct hook_program){0}))
        return;
    struct catalog *catalog = round->definitions->setup->catalog;
    const struct binary *binary = round->image->modules.items[module]->binary;
    catalog_skip(catalog,
                 catalog_add_point(catalog, &binary->details.items[want->detail].ifunc_point),
                 skip_reason_text(SKIP_NO_ROOM_AT_EXIT));
}

static bool is_copied(const struct code_map *code, uint32_t function)
{
    uint32_t start = function_start(code, function);
    return start >= code->copied_start && start < code->copied_end;
}

static void give_head_start(struct round *round, size_t index, const struct want_list *list)
{
    enum {
        WORTHWHILE = 2000
    };
    size_t count = 0;
    VECTOR_EACH (want, &list->wants)
        count += want->more + 1;
    struct module *module = count < WORTHWHILE ? NULL : image_edit_code(round->image, index);
    if (!module || module->broken || module->is_copy)
        return;
    SCOPED_FREE uint8_t *needs = NEW_ARRAY(uint8_t, module->binary->code->function_count);
    VECTOR_EACH (want, &list->wants) {
        bool hooks_entry = !want->is_ifunc && (want->kind == WANT_ENTRY || want->kind == WANT_CALL);
        memset(needs + want->function, hooks_entry ? NEED_ENTRY : NEED_TRACE, want->more + 1);
    }
    plan_head_start(&module->patching->plan, needs);
}

/* The `count` wants of one point. */
static void arm_if_due(struct round *round, size_t index, const struct want *wants, size_t count)
{
    const struct module *module = round->image->modules.items[index];
    if (module->is_copy && !is_copied(module->binary->code, wants->function))
        return;
    if (wants->is_ifunc)
        watch_resolver(round, index, wants);
    else if (!map_get(&round->definitions->removed_points, wants->point))
        round_arm_point(round, index, wants, count, module->binary);
}

static void arm_wants(struct round *round, size_t module, const struct want_list *list)
{
    give_head_start(round, module, list);
    const struct want *end = list->wants.items + list->wants.count;
    for (const struct want *first = list->wants.items, *next; first < end; first = next) {
        for (next = first + 1; next < end && next->continues;)
            next++;
        arm_if_due(round, module, first, (size_t)(next - first));
        for (struct want want = *first; want.more; want.more--) {
            want.point++;
            want.function++;
            arm_if_due(round, module, &want, 1);
        }
    }
}

void round_arm_definitions(struct round *round, size_t module)
{
    for (size_t i = 0; i < round->definitions->list.count; i++) {
        const struct module *item = round->image->modules.items[module];
        const struct want_list *list = &item->binary->by_definition[i];
        if (item->definitions_applied[i] ||
            !definitions_apply(round->definitions, i, round->image, item))
            continue;
        image_edit(round->image, module)->definitions_applied[i] = true;
        if (list->wants.count)
            arm_wants(round, module, list);
    }
}

void round_arm_inner_sources(struct round *round, size_t index)
{
    if (!round->definitions->inner.count || round->image->modules.items[index]->has_source_hooks)
        return;
    image_edit(round->image, index)->has_source_hooks = true;
    INNER_SOURCES_CALL(&round->definitions->inner, plan_module, round, index);
}

static const struct want *find_want(const struct binary *binary, uint32_t detail,
                                    size_t *definition)
{
    for (*definition = 0; *definition < binary->definition_count; ++*definition)
        VECTOR_EACH (want, &binary->by_definition[*definition].wants)
            if (want->is_ifunc && want->detail == detail)
                return want;
    return NULL;
}

void round_arm_ifunc(struct round *round, size_t module, uint32_t detail,
                     struct live_address implementation)
{
    const struct binary *origin = round->image->modules.items[module]->binary;
    size_t definition;
    const struct want *resolver = find_want(origin, detail, &definition);
    if (!resolver)
        return;
    const struct point *template = &origin->details.items[detail].ifunc_point;
    size_t index = image_module_at(round->image, implementation);
    const struct module *holder = index == NO_MODULE ? NULL : round->image->modules.items[index];
    struct want want = *resolver;
    want.is_ifunc = false;
    want.function =
        holder ? binary_function_of(
                     holder->binary,
                     &(struct symbol){.address = address_to_file(implementation, holder->bias)})
               : NO_FUNCTION;
    if (want.function == NO_FUNCTION) {
        catalog_warn_of_omission(
            round->definitions->setup->catalog,
            "%s is not probed: its resolver chose code that is no known function",
            template->symbol);
        return;
    }
    want.point = definitions_ifunc_point(round->definitions, definition, template, holder->binary,
                                         want.function);
    if (!want.point || map_get(&holder->armed_ifuncs, want.point))
        return;
    map_put(&image_edit(round->image, index)->armed_ifuncs, want.point, true);
    round_arm_point(round, index, &want, 1, origin);
}
