#include "source/script/hooks.h"

#include "engine/arming/commit.h"

/* Hooks of one stage run in the order of these numbers, and those with the same are one hook. */
enum {
    RANK_FIRST = 0,
    RANK_PROGRAM_BITS = 11,
    RANK_LAST = (1 << SOURCE_NUMBER_BITS) - 1,
};

enum followed {
    NOT_YET,
    FOLLOWED,
    NOT_POSSIBLE,
};

/* The hooks of one program, for one function in one process. */
struct planner {
    struct round *round;
    const struct script_program *program;
    uint64_t bias, entry; /* as in a struct script_task */
    size_t home;          /* the module whose hooks wait until the whole point has room */
};

static struct script_source_state *source_of(const struct round *round)
{
    return script_source_of(round->definitions->inner.all[INNER_SOURCE_SCRIPT]);
}

static uint32_t rank_of(const struct script_program *program, enum script_start start,
                        enum hook_stage stage)
{
    if (start == START_PAUSE)
        return stage == STAGE_SUSPEND ? RANK_FIRST : RANK_LAST;
    if (start == START_VERDICT)
        return RANK_LAST;
    /* A clause has only a few programs of its own at one place, but any number may jump there. */
    if (start == START_HIT || start == START_OWN_RETURN || start == START_OVERRIDDEN)
        return 1 +
               (program->clause << RANK_PROGRAM_BITS | program->number % (1U << RANK_PROGRAM_BITS));
    return RANK_LAST / 2 + 2 + program->number % (RANK_LAST / 2 - 2);
}

static struct hook_program link_program(const struct planner *planner, struct script_task task,
                                        struct live_address site)
{
    const struct script_program *program = planner->program;
    size_t size = sizeof task + program->count * sizeof *program->code;
    struct script_task *copy = pool_allocate(&source_of(planner->round)->programs, size);
    struct script_instruction *code = (struct script_instruction *)(copy + 1);
    *copy = task;
    memcpy(code, program->code, size - sizeof task);
    for (const struct fetch_import *import = program->imports;
         import < program->imports + program->import_count; import++) {
        VECTOR_EACH (module, &planner->round->image->modules) {
            if ((*module)->binary->object != import->object || (*module)->is_copy)
                continue;
            code[import->instruction].opcode = SCRIPT_CONSTANT;
            code[import->instruction].number = (*module)->bias;
        }
    }
    SCOPED_BUFFER scratch = {0};
    struct shortcut shortcut = shortcut_compile(copy, site, &scratch);
    shortcut.code = pool_copy(&source_of(planner->round)->programs, shortcut.code, shortcut.size);
    return (struct hook_program){copy, (uint32_t)size, .shortcut = shortcut,
                                 .may_return = task.start == program->starts[START_VERDICT]};
}

/* Hooks one start of the program, if it has that one. For START_JUMP, `task` describes the jump. */
static void add_hook_with(const struct planner *planner, size_t index, uint32_t at,
                          enum hook_stage stage, enum script_start start, struct script_task task)
{
    struct patching *patching = planner->round->image->modules.items[index]->patching;
    task.bias = planner->bias;
    task.entry = planner->entry;
    task.start = planner->program->starts[start];
    task.clause = planner->program->clause;
    if (task.start == NO_START)
        return;
    struct live_address site =
        address_to_live(code_address(patching->plan.map, at), patching->bias);
    struct hook hook = {at,
                        source_word(INNER_SOURCE_SCRIPT, rank_of(planner->program, start, stage)),
                        patching_add_program(patching, link_program(planner, task, site)), stage,
                        .action = HOOK_PROBE};
    if (index == planner->home)
        VECTOR_PUSH(&planner->round->pending, hook);
    else
        patching_add_hook(patching, hook);
}

static void add_hook(const struct planner *planner, size_t index, uint32_t at,
                     enum hook_stage stage, enum script_start start)
{
    add_hook_with(planner, index, at, stage, start, (struct script_task){0});
}

static bool follow(const struct planner *planner, struct destination to);

/* Follows a tail jump now if its target is known, and else hooks it to be followed when it is
 * taken. */
static bool hook_jump(const struct planner *planner, size_t index, const struct exit *exit)
{
    struct destination to;
    bool is_followed =
        round_find_destination(planner->round, index, exit, &to) && follow(planner, to);
    if (exit->kind == EXIT_FALL || (exit->kind == EXIT_JUMP && is_followed))
        return is_followed;
    struct module *module = planner->round->image->modules.items[index];
    const struct code_map *code = module->binary->code;
    const struct function *function = &code->functions[code_map_function_at(code, exit->at)];
    struct script_task task = {.code_start = function->address.value + 1,
                               .code_end = function->address.value + function->size};
    if (!round_read_jump(module, exit, &task.jump) ||
        !plan_cover(&module->patching->plan, exit->at))
        return false;
    add_hook_with(planner, index, exit->at, STAGE_EXIT, START_JUMP, task);
    return true;
}

/* Hooks a function's returns first, so that they get room before the functions that it jumps to. */
static bool hook_exits(const struct planner *planner, size_t index, const struct body *body,
                       enum script_start start)
{
    struct plan *plan = &planner->round->image->modules.items[index]->patching->plan;
    VECTOR_EACH (exit, &body->exits) {
        if (exit->kind != EXIT_RETURN)
            continue;
        if (!plan_cover(plan, exit->at))
            return false;
        add_hook(planner, index, exit->at, start == START_OTHER_RETURN ? STAGE_EXIT : STAGE_RESULT,
                 start);
        add_hook(planner, index, exit->at, STAGE_EXIT, START_PAUSE);
    }
    VECTOR_EACH (exit, &body->exits)
        if (exit->kind != EXIT_RETURN && !hook_jump(planner, index, exit))
            return false;
    return true;
}

static uint64_t mark_of(const struct planner *planner, uint32_t function)
{
    return (uint64_t)planner->program->number << 32 | function;
}

/* Hooks the ways out of a function that the call may jump to. */
static bool follow(const struct planner *planner, struct destination to)
{
    struct round *round = planner->round;
    struct module *module = image_edit_code(round->image, to.module);
    if (!module || module->broken)
        return false;
    struct map *marks = &module->source_marks[INNER_SOURCE_SCRIPT];
    enum followed state = map_get(marks, mark_of(planner, to.function));
    if (state != NOT_YET)
        return state == FOLLOWED;

    /* Assumed until known, so that a cycle of tail calls ends. */
    map_put(marks, mark_of(planner, to.function), FOLLOWED);
    struct body *body = round_take_body(round);
    bool may_be_overridden = planner->program->starts[START_OTHER_OVERRIDDEN] != NO_START;
    bool is_whole = may_be_overridden
                        ? !round_cover_entry(module, to.function, body, BODY_ENTRY_AND_EXITS)
                        : !body_find(body, module->binary->code, to.function, BODY_ENTRY_AND_EXITS);
    if (is_whole)
        add_hook(planner, to.module, body->entry, STAGE_SUSPEND, START_OTHER_OVERRIDDEN);
    is_whole = is_whole && hook_exits(planner, to.module, body, START_OTHER_RETURN);
    round_drop_body(round);
    map_put(marks, mark_of(planner, to.function), is_whole ? FOLLOWED : NOT_POSSIBLE);
    return is_whole;
}

static enum skip_reason plan_returns(const struct planner *planner, struct module *module,
                                     uint32_t function, struct body *body)
{
    const uint32_t *starts = planner->program->starts;
    enum skip_reason reason = body_find(body, module->binary->code, function, BODY_ENTRY_AND_EXITS);
    if (reason)
        return reason;
    bool shares_exits = body_is_entered_midway(body, module->binary->code);
    bool needs_note = shares_exits || planner->program->needs_entry || !body_only_returns(body);
    if ((needs_note || starts[START_OVERRIDDEN] != NO_START) &&
        (reason = round_cover_entry(module, function, body, BODY_ENTRY_AND_EXITS)))
        return reason;
    if (needs_note)
        add_hook(planner, planner->home, body->entry, STAGE_ENTER, START_ENTRY);
    add_hook(planner, planner->home, body->entry, STAGE_SUSPEND, START_OVERRIDDEN);
    map_put(&module->source_marks[INNER_SOURCE_SCRIPT], mark_of(planner, function), FOLLOWED);
    enum script_start start = shares_exits ? START_OTHER_RETURN
                              : needs_note ? START_OWN_RETURN
                                           : START_HIT;
    return hook_exits(planner, planner->home, body, start) ? SKIP_NONE : SKIP_NO_ROOM_AT_EXIT;
}

static enum skip_reason plan_entry(const struct planner *planner, struct module *module,
                                   uint32_t function, bool only_keeps, struct body *body)
{
    enum skip_reason reason = round_cover_entry(module, function, body, BODY_ENTRY);
    if (!reason && only_keeps) {
        add_hook(planner, planner->home, body->entry, STAGE_ENTER, START_ENTRY);
    } else if (!reason) {
        add_hook(planner, planner->home, body->entry, STAGE_ENTRY, START_HIT);
        add_hook(planner, planner->home, body->entry, STAGE_SUSPEND, START_PAUSE);
        add_hook(planner, planner->home, body->entry, STAGE_SUSPEND, START_VERDICT);
    }
    return reason;
}

static enum skip_reason plan_instruction(const struct planner *planner, struct module *module,
                                         const struct want *want, struct body *body)
{
    uint32_t at;
    enum skip_reason reason = round_cover_instruction(module, want, body, &at);
    if (reason)
        return reason;
    add_hook(planner, planner->home, at, STAGE_INSTRUCTION, START_HIT);
    add_hook(planner, planner->home, at, STAGE_INSTRUCTION, START_PAUSE);
    add_hook(planner, planner->home, at, STAGE_INSTRUCTION, START_VERDICT);
    return SKIP_NONE;
}

/* A jump may arrive where a call returns to, so the entry's note is checked there. */
static enum skip_reason plan_import(const struct planner *planner, struct module *module,
                                    const struct want *want, const struct want_detail *detail,
                                    struct body *body)
{
    struct import_site site;
    enum skip_reason reason = round_cover_import(module, want, detail, body, &site);
    if (reason || site.at == NO_OFFSET)
        return reason;
    if (want->kind == WANT_INSTRUCTION) {
        add_hook(planner, planner->home, site.at, STAGE_IMPORT, START_HIT);
        add_hook(planner, planner->home, site.at, STAGE_IMPORT, START_PAUSE);
        return SKIP_NONE;
    }
    if (site.loses_result)
        return SKIP_NO_ROOM_AT_EXIT;
    if (site.is_jump || site.returns_to != NO_OFFSET)
        add_hook(planner, planner->home, site.at, STAGE_IMPORT, START_ENTRY);
    if (site.returns_to != NO_OFFSET) {
        add_hook(planner, planner->home, site.returns_to, STAGE_IMPORT_RESULT, START_OTHER_RETURN);
        add_hook(planner, planner->home, site.returns_to, STAGE_IMPORT_EXIT, START_PAUSE);
    }
    return !site.is_jump || hook_jump(planner, planner->home, &site.jump) ? SKIP_NONE
                                                                          : SKIP_NO_ROOM_AT_EXIT;
}

enum skip_reason script_plan_want(struct round *round, size_t index, const struct want *want,
                                  const struct want_detail *detail)
{
    struct module *module = round->image->modules.items[index];
    const struct function *function = &module->binary->code->functions[want->function];
    struct planner planner = {round, detail->program->script, module->bias,
                              address_to_live(function->address, module->bias).value, index};
    struct body *body = round_take_body(round);
    enum skip_reason reason;
    if (detail->import_slot.value)
        reason = plan_import(&planner, module, want, detail, body);
    else if (want->kind == WANT_INSTRUCTION)
        reason = plan_instruction(&planner, module, want, body);
    else if (want->kind == WANT_ENTRY)
        reason = plan_entry(&planner, module, want->function, detail->is_silent, body);
    else
        reason = plan_returns(&planner, module, want->function, body);
    round_drop_body(round);
    return reason;
}

/* A slot that is not bound yet leads through the PLT to the loader, which then jumps on. */
static struct live_address lazy_binder(const struct process *process, struct live_address target)
{
    enum {
        BINDER_SLOT = 2
    };
    size_t index = image_module_at(process->image, target);
    const struct module *module = index == NO_MODULE ? NULL : process->image->modules.items[index];
    struct live_address binder = {0};
    GElf_Shdr table;
    if (module && image_classify_jump(process->image, target) == TARGET_LINKAGE &&
        object_section(module->binary->object, ".got.plt", &table))
        memory_read(&process->memory,
                    LIVE_ADDRESS(module->bias + table.sh_addr + BINDER_SLOT * sizeof binder),
                    &binder, sizeof binder);
    return binder;
}

void script_follow_tail(struct inner_source *inner, struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    struct tail_question *shared = &script_thread_of(thread->block->header)->tail;
    const struct tail_question question = *shared;
    if (!question.target || question.answer)
        return;
    SCOPED_ROUND round = process_round(tracer, process);
    struct planner planner = {
        &round, script_program_numbered(script_source_of(inner)->machine->script, question.program),
        question.bias, question.entry, NO_MODULE};
    struct live_address target = {question.target};
    struct destination to;
    bool is_followed = planner.program &&
                       (round_find_function(&round, target, &to) ||
                        round_find_function(&round, lazy_binder(process, target), &to)) &&
                       follow(&planner, to);
    process_commit(tracer, thread, &round);
    is_followed = is_followed && !process->image->modules.items[to.module]->broken;
    shared->answer = is_followed ? TAIL_IS_FOLLOWED : TAIL_IS_LOST;
}
