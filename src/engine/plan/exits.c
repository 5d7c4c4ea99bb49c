/* The ways out of a function. A call lasts until a return at its own stack pointer. */
#include "engine/plan/round.h"

enum {
    LONGEST_CHAIN = 512
};

struct body *round_take_body(struct round *round)
{
    if (round->depth == round->bodies.count)
        VECTOR_PUSH(&round->bodies, NEW(struct body));
    return round->bodies.items[round->depth++];
}

void round_drop_body(struct round *round)
{
    round->depth--;
}

/* Where the loader is likely to bind a name. What the slot really holds is checked at each jump. */
static bool find_export(const struct image *image, const char *name, struct destination *out)
{
    for (size_t i = 0; i < image->modules.count; i++) {
        struct binary *binary = image->modules.items[i]->binary;
        const struct symbol *symbol = object_find_symbol(binary->object, name);
        if (!symbol || !symbol->exported || !binary->inode)
            continue;
        *out = (struct destination){i, binary_function_of(binary, symbol)};
        return symbol->kind == SYMBOL_FUNCTION && out->function != NO_FUNCTION;
    }
    return false;
}

bool round_find_destination(const struct round *round, size_t module, const struct exit *exit,
                            struct destination *out)
{
    const struct code_map *code = round->image->modules.items[module]->binary->code;
    if (exit->kind == EXIT_RETURN || exit->kind == EXIT_INDIRECT || round->depth >= LONGEST_CHAIN)
        return false;
    if (exit->kind == EXIT_SLOT) {
        const char *name = map_get_pointer(&code->slots, exit->to.value);
        return name && find_export(round->image, name, out);
    }
    uint32_t at = code_offset(code, exit->to);
    *out = (struct destination){module,
                                at == NO_OFFSET ? NO_FUNCTION : code_map_function_at(code, at)};
    return out->function != NO_FUNCTION;
}

bool round_find_function(struct round *round, struct live_address address, struct destination *out)
{
    size_t index = image_module_at(round->image, address);
    const struct module *module = index == NO_MODULE ? NULL : image_edit_code(round->image, index);
    if (!module)
        return false;
    const struct code_map *code = module->binary->code;
    uint32_t at = code_offset(code, address_to_file(address, module->bias));
    *out =
        (struct destination){index, at == NO_OFFSET ? NO_FUNCTION : code_map_function_at(code, at)};
    return out->function != NO_FUNCTION;
}

bool round_read_jump(const struct module *module, const struct exit *exit, struct jump_operand *out)
{
    *out = (struct jump_operand){
        .displacement = (int64_t)exit->to.value, .is_in_object = true, .is_in_memory = true};
    struct file_address address = code_address(module->binary->code, exit->at);
    struct cursor bytes = object_bytes_at(module->binary->object, address);
    if (exit->kind == EXIT_INDIRECT &&
        !jump_operand_decode(bytes.at, cursor_left(&bytes), address.value, out))
        return false;
    out->is_in_memory &= exit->kind == EXIT_INDIRECT || exit->kind == EXIT_SLOT;
    return true;
}

/* False if the exit needs no hook, because what it leads to ends the call. */
static bool hook_for_exit(struct round *round, size_t module, const struct exit *exit,
                          struct hook *out)
{
    struct destination to;
    bool followed = round_find_destination(round, module, exit, &to) &&
                    round_arm_exits(round, to.module, to.function) == SKIP_NONE;
    *out = (struct hook){.at = exit->at,
                         .word = record_word(RECORD_TAIL, followed),
                         .stage = STAGE_EXIT,
                         .action = HOOK_RECORD,
                         .may_fold = round->definitions->folds_calls};
    switch (exit->kind) {
    case EXIT_RETURN:
        out->word = record_word(RECORD_EXIT, 0);
        return true;
    case EXIT_SLOT:
        out->action = exit->to.value <= UINT32_MAX ? HOOK_RECORD_SLOT : HOOK_RECORD;
        out->data = (uint32_t)exit->to.value;
        return true;
    case EXIT_INDIRECT:
        out->action = HOOK_RECORD_TARGET;
        return true;
    default:
        return !followed;
    }
}

void round_arm_exit(struct round *round, size_t module, const struct exit *exit)
{
    struct hook hook;
    if (hook_for_exit(round, module, exit, &hook))
        patching_add_hook(round->image->modules.items[module]->patching, hook);
}

static bool always_needs_hook(const struct exit *exit)
{
    return exit->kind != EXIT_JUMP && exit->kind != EXIT_FALL;
}

static enum skip_reason hook_exits(struct round *round, size_t index, const struct body *body)
{
    struct patching *patching = round->image->modules.items[index]->patching;
    /* Its own exits get the room before those of the functions that it leads to. */
    VECTOR_EACH (exit, &body->exits)
        if (always_needs_hook(exit) && !plan_cover(&patching->plan, exit->at))
            return SKIP_NO_ROOM_AT_EXIT;
    SCOPED_VECTOR(struct hook) hooks = {0};
    VECTOR_EACH (exit, &body->exits) {
        struct hook hook;
        if (!hook_for_exit(round, index, exit, &hook))
            continue;
        if (!plan_cover(&patching->plan, exit->at))
            return SKIP_NO_ROOM_AT_EXIT;
        VECTOR_PUSH(&hooks, hook);
    }
    VECTOR_EACH (hook, &hooks)
        patching_add_hook(patching, *hook);
    return SKIP_NONE;
}

static enum skip_reason arm_exits(struct round *round, size_t index, uint32_t function,
                                  const struct body *found)
{
    const struct module *known = round->image->modules.items[index];
    if (known->exits && known->exits[function] != EXITS_UNARMED)
        return known->exits[function] == EXITS_ARMED ? SKIP_NONE : SKIP_NO_ROOM_AT_EXIT;
    struct module *module = image_edit_code(round->image, index);
    if (!module || module->broken)
        return module ? module->broken : SKIP_UNDECODABLE;

    /* Assumed until known, so that a cycle of tail calls ends. */
    module->exits[function] = EXITS_ARMED;
    struct body *own = round_take_body(round);
    const struct body *body = found ? found : own;
    enum skip_reason reason =
        found ? SKIP_NONE : body_find(own, module->binary->code, function, BODY_ENTRY_AND_EXITS);
    if (!reason)
        reason = hook_exits(round, index, body);
    VECTOR_EACH (part, &body->parts)
        if (!reason)
            module->exits[*part] = EXITS_ARMED;
    if (reason)
        module->exits[function] = EXITS_IMPOSSIBLE;
    round_drop_body(round);
    return reason;
}

enum skip_reason round_arm_exits(struct round *round, size_t module, uint32_t function)
{
    return arm_exits(round, module, function, NULL);
}

enum skip_reason round_arm_exits_of(struct round *round, size_t module, const struct body *body)
{
    return arm_exits(round, module, body->parts.items[0], body);
}

struct return_walk {
    struct hook hook;
    struct hook_program program;
    struct map visited;
};

static bool walk_returns(struct round *round, struct return_walk *walk, struct destination from)
{
    uint64_t key = (uint64_t)from.module << 32 | from.function;
    if (map_get(&walk->visited, key))
        return true;
    map_put(&walk->visited, key, true);
    struct module *module = image_edit_code(round->image, from.module);
    if (!module || module->broken)
        return false;
    struct hook hook = walk->hook;
    if (hook.action == HOOK_PROBE)
        hook.data = patching_add_program(module->patching, walk->program);
    struct body *body = round_take_body(round);
    bool complete = !body_find(body, module->binary->code, from.function, BODY_ENTRY_AND_EXITS);
    VECTOR_EACH (exit, &body->exits) {
        struct destination to;
        hook.at = exit->at;
        if (round_find_destination(round, from.module, exit, &to))
            walk_returns(round, walk, to);
        else if (exit->kind != EXIT_RETURN)
            continue;
        else if (plan_cover(&module->patching->plan, exit->at))
            patching_add_hook(module->patching, hook);
        else
            complete = false;
    }
    round_drop_body(round);
    return complete;
}

bool round_hook_returns(struct round *round, size_t module, uint32_t function, struct hook hook,
                        struct hook_program program)
{
    struct return_walk walk = {.hook = hook, .program = program};
    bool complete = walk_returns(round, &walk, (struct destination){module, function});
    map_free(&walk.visited);
    return complete;
}
