/* Follows the stack pointer from each function's start along its branches. */
#include "arch/frame_inference.h"

#include "arch/x86_64/stack_effect.h"
#include "base/sort.h"
#include "base/vector.h"

#define NOWHERE SIZE_MAX
#define PROBED_PAGE 4096
#define MAX_DEPTH (1 << 30)

/* Distances are down from the CFA; 0 stands for none, or not known. */
struct frame_state {
    int32_t sp;
    int32_t fp;
    int32_t saved_fp;
    int32_t saved_rbx;
    uint32_t origin; /* the step where this flow began */
    bool is_root;
};

struct step {
    uint64_t address;
    struct stack_effect effect;
    struct frame_state before;
    bool reached;
    bool starts_function;
    bool is_called, is_jumped_to;
    bool is_wrong; /* on an origin: its flow returns with something left on the stack */
};

struct flow {
    size_t step;
    struct frame_state state;
    bool is_jump;
};

struct inference {
    VECTOR(struct step) steps;
    VECTOR(struct flow) branches;
    /* Followed last, since a call may never return, and what comes next be reached otherwise. */
    VECTOR(struct flow) returns;
    bool has_uneven_join; /* two ways to one instruction have frames of different sizes */
};

static size_t step_at(const struct inference *inference, uint64_t address)
{
    const struct step *steps = inference->steps.items;
    size_t before = count_keys_up_to(steps, inference->steps.count, sizeof *steps, address);
    return before && steps[before - 1].address == address ? before - 1 : NOWHERE;
}

static size_t target_of(const struct inference *inference, const struct step *step)
{
    return step_at(inference, step->address + step->effect.length + (uint64_t)step->effect.value);
}

static void grow(struct frame_state *state, int64_t bytes)
{
    int64_t depth = state->sp + bytes;
    state->sp = state->sp && depth > 0 && depth < MAX_DEPTH ? (int32_t)depth : 0;
}

static void push(struct frame_state *state, int32_t *saved)
{
    grow(state, UNWIND_WORD);
    if (!*saved)
        *saved = state->sp;
}

static void pop(struct frame_state *state, int32_t *saved)
{
    if (*saved == state->sp)
        *saved = 0;
    grow(state, -UNWIND_WORD);
}

static void move(const struct frame_state *state, int32_t *saved, int32_t offset, bool stores)
{
    int32_t slot = state->sp && offset < state->sp ? state->sp - offset : 0;
    if (stores && !*saved)
        *saved = slot;
    else if (!stores && *saved == slot)
        *saved = 0;
}

static void apply(struct frame_state *state, struct stack_effect effect)
{
    switch (effect.kind) {
    case EFFECT_GROW:
        grow(state, effect.value);
        break;
    case EFFECT_PUSH_FP:
    case EFFECT_PUSH_RBX:
        push(state, effect.kind == EFFECT_PUSH_FP ? &state->saved_fp : &state->saved_rbx);
        break;
    case EFFECT_POP_RBX:
        pop(state, &state->saved_rbx);
        break;
    case EFFECT_LEAVE:
    case EFFECT_POP_FP:
        state->sp = effect.kind == EFFECT_LEAVE ? state->fp : state->sp;
        pop(state, &state->saved_fp);
        state->fp = 0;
        break;
    case EFFECT_STORE_FP:
    case EFFECT_LOAD_FP:
        move(state, &state->saved_fp, effect.value, effect.kind == EFFECT_STORE_FP);
        state->fp = effect.kind == EFFECT_LOAD_FP ? 0 : state->fp;
        break;
    case EFFECT_STORE_RBX:
    case EFFECT_LOAD_RBX:
        move(state, &state->saved_rbx, effect.value, effect.kind == EFFECT_STORE_RBX);
        break;
    case EFFECT_SET_FP:
        state->fp = state->sp;
        break;
    case EFFECT_CLEAR_FP:
    case EFFECT_CHANGE_FP:
        /* Only the start of a thread may clear rbp without having saved it. */
        state->is_root |=
            effect.kind == EFFECT_CLEAR_FP && !state->saved_fp && state->sp <= UNWIND_WORD;
        state->fp = 0;
        break;
    case EFFECT_SP_FROM_FP:
        state->sp = state->fp;
        grow(state, -(int64_t)effect.value);
        break;
    case EFFECT_CHANGE_SP:
        state->sp = 0;
        break;
    default:
        break;
    }
}

static bool may_be_cold(const struct step *step)
{
    return step->starts_function && step->is_jumped_to && !step->is_called;
}

static bool may_enter(const struct inference *inference, const struct flow *flow)
{
    if (flow->step >= inference->steps.count)
        return false;
    const struct step *step = &inference->steps.items[flow->step];
    /* A jump from within a frame is no tail call: it leads to the function's cold part. */
    bool is_cold = may_be_cold(step) && flow->is_jump && flow->state.sp != UNWIND_WORD;
    return !step->reached &&
           (!step->starts_function || flow->step == flow->state.origin || is_cold);
}

/* A large frame is made a page at a time, in a loop that one pass cannot count. */
static bool closes_growing_loop(const struct inference *inference, const struct flow *flow)
{
    if (!flow->is_jump || flow->step >= inference->steps.count || flow->state.fp)
        return false;
    const struct step *step = &inference->steps.items[flow->step];
    return step->reached && step->before.origin == flow->state.origin &&
           flow->state.sp - step->before.sp == PROBED_PAGE;
}

static void follow(struct inference *inference, struct flow flow)
{
    if (closes_growing_loop(inference, &flow))
        inference->steps.items[flow.state.origin].is_wrong = true;
    if (flow.is_jump && flow.step < inference->steps.count) {
        const struct step *target = &inference->steps.items[flow.step];
        inference->has_uneven_join |= target->reached && target->before.sp != flow.state.sp;
    }
    for (; may_enter(inference, &flow); flow.step++) {
        struct step *step = &inference->steps.items[flow.step];
        step->reached = true;
        flow.is_jump = false;
        step->before = flow.state;
        apply(&flow.state, step->effect);

        enum stack_effect_kind kind = step->effect.kind;
        if (kind == EFFECT_JUMP || kind == EFFECT_BRANCH)
            VECTOR_PUSH(&inference->branches,
                        (struct flow){target_of(inference, step), flow.state, true});
        if (kind == EFFECT_CALL)
            VECTOR_PUSH(&inference->returns, (struct flow){flow.step + 1, flow.state, false});
        if (kind == EFFECT_RETURN && flow.state.sp && flow.state.sp != UNWIND_WORD)
            inference->steps.items[flow.state.origin].is_wrong = true;
        if (kind >= EFFECT_RETURN && kind <= EFFECT_JUMP)
            return;
    }
}

static void explore(struct inference *inference, size_t origin, struct frame_state state)
{
    state.origin = (uint32_t)origin;
    follow(inference, (struct flow){origin, state, false});
    while (inference->branches.count || inference->returns.count) {
        follow(inference, inference->branches.count
                              ? inference->branches.items[--inference->branches.count]
                              : inference->returns.items[--inference->returns.count]);
    }
}

static void mark_functions(struct inference *inference, struct object *object)
{
    VECTOR_EACH (step, &inference->steps) {
        const struct function *function = object_function_at(object, FILE_ADDRESS(step->address));
        step->starts_function |= function && function->address.value == step->address;
        bool refers = step->effect.kind == EFFECT_CALL || step->effect.kind == EFFECT_TAKE_ADDRESS;
        bool jumps = step->effect.kind == EFFECT_JUMP || step->effect.kind == EFFECT_BRANCH;
        size_t at = (refers || jumps) && step->effect.value ? target_of(inference, step) : NOWHERE;
        if (at == NOWHERE)
            continue;
        struct step *target = &inference->steps.items[at];
        target->starts_function |= refers;
        target->is_called |= refers;
        target->is_jumped_to |= jumps;
    }
}

/* lld gives its PLT no table. The entries come first, as they jump to its head with a word pushed.
 */
static void explore_plt(struct inference *inference, const GElf_Shdr *plt)
{
    VECTOR_EACH (step, &inference->steps) {
        uint64_t offset = step->address - plt->sh_addr;
        if (offset < UNWIND_PLT_ENTRY || offset >= plt->sh_size)
            continue;
        step->starts_function |= offset % UNWIND_PLT_ENTRY == 0;
        explore(inference, (size_t)(step - inference->steps.items),
                (struct frame_state){.sp = UNWIND_WORD});
    }
}

/* What no branch reaches is a case of the switch before it, or else a function. */
static void explore_all(struct inference *inference)
{
    const struct frame_state empty = {.sp = UNWIND_WORD};
    struct frame_state at_switch = empty;
    for (size_t i = 0; i < inference->steps.count; i++)
        if (inference->steps.items[i].starts_function && !may_be_cold(&inference->steps.items[i]))
            explore(inference, i, empty);
    for (size_t i = 0; i < inference->steps.count; i++) {
        const struct step *step = &inference->steps.items[i];
        if (step->starts_function)
            at_switch = empty;
        if (!step->reached && (step->starts_function || step->effect.kind != EFFECT_PADDING))
            explore(inference, i, at_switch);
        if (step->effect.kind == EFFECT_INDIRECT_JUMP && step->before.sp != UNWIND_WORD)
            at_switch = step->before;
    }
}

static int8_t slot_of(const struct frame_state *state, int32_t saved)
{
    if (!saved || (state->sp && saved > state->sp))
        return UNWIND_UNCHANGED;
    return (int8_t)(saved / UNWIND_WORD < -UNWIND_LOST ? -saved / UNWIND_WORD : UNWIND_LOST);
}

static struct unwind_rule rule_of(const struct inference *inference, const struct step *step)
{
    const struct frame_state *state = &step->before;
    if (!step->reached || inference->steps.items[state->origin].is_wrong ||
        !(state->sp || state->fp || state->is_root))
        return unwind_rule_by_frame_pointer();
    if (state->is_root)
        return unwind_rule_of_kind(UNWIND_ROOT);
    /* A loop may grow the stack each time round, which one pass cannot see; fp stays right. */
    struct unwind_rule rule = unwind_rule_of_kind(state->fp ? UNWIND_FROM_FP : UNWIND_FROM_SP);
    rule.offset = state->fp ? state->fp : state->sp;
    rule.fp_slot = slot_of(state, state->saved_fp);
    rule.rbx_slot = slot_of(state, state->saved_rbx);
    return rule;
}

static void inference_free(struct inference *inference)
{
    VECTOR_FREE(&inference->steps);
    VECTOR_FREE(&inference->branches);
    VECTOR_FREE(&inference->returns);
}

static struct inference infer(struct object *object, struct file_address start, size_t size)
{
    struct inference inference = {0};
    struct cursor code = object_bytes_in(object, start, size);
    GElf_Shdr plt;
    if (!object_section(object, ".plt", &plt))
        plt = (GElf_Shdr){0};
    for (uint64_t address = start.value; cursor_left(&code);) {
        /* The zeros between two sections may decode into the second. */
        uint64_t room = address < plt.sh_addr ? plt.sh_addr - address : UINT64_MAX;
        struct cursor next = cursor_over(code.at, MIN(room, cursor_left(&code)));
        struct stack_effect effect = stack_effect_read(&next);
        cursor_take(&code, effect.length);
        VECTOR_PUSH(&inference.steps, (struct step){.address = address, .effect = effect});
        address += effect.length;
    }
    mark_functions(&inference, object);
    explore_plt(&inference, &plt);
    explore_all(&inference);
    return inference;
}

void arch_infer_frames(struct object *object, struct file_address start, size_t size,
                       inferred_rule_visitor *visit, void *data)
{
    SCOPED(inference_free) struct inference inference = infer(object, start, size);
    VECTOR_EACH (step, &inference.steps)
        visit(data, FILE_ADDRESS(step->address + step->effect.length), rule_of(&inference, step));
}

bool arch_infer_fp_distance(struct object *object, const struct function *function,
                            struct file_address address, uint64_t *out)
{
    SCOPED(inference_free)
    struct inference inference = infer(object, function->address, function->size);
    const struct step *steps = inference.steps.items;
    size_t before = count_keys_up_to(steps, inference.steps.count, sizeof *steps, address.value);
    if (!before || inference.has_uneven_join)
        return false;
    VECTOR_EACH (step, &inference.steps)
        if (step->effect.kind == EFFECT_CHANGE_SP)
            return false;
    const struct frame_state *state = &steps[before - 1].before;
    *out = (uint64_t)(state->sp - state->fp);
    return state->fp && state->sp >= state->fp && !steps[state->origin].is_wrong;
}

bool arch_infer_is_before_alloca(struct object *object, const struct function *function,
                                 struct file_address address)
{
    SCOPED(inference_free)
    struct inference inference = infer(object, function->address, function->size);
    const struct step *steps = inference.steps.items;
    size_t before = count_keys_up_to(steps, inference.steps.count, sizeof *steps, address.value);
    return before && steps[before - 1].before.sp;
}

void arch_each_code_target(struct cursor code, struct file_address start,
                           code_target_visitor *visit, void *data)
{
    for (uint64_t next = start.value; cursor_left(&code);) {
        struct file_address from = FILE_ADDRESS(next);
        struct stack_effect effect = stack_effect_read(&code);
        next += effect.length;
        if (effect.kind >= EFFECT_CALL && effect.kind != EFFECT_BRANCH &&
            (effect.value || effect.kind == EFFECT_JUMP))
            visit(data, from, FILE_ADDRESS(next + (uint64_t)effect.value),
                  effect.kind == EFFECT_JUMP);
    }
}

bool arch_is_musls_entry(struct cursor code)
{
    static const uint8_t start[] = {
        0x48, 0x31, 0xed, /* xor %rbp, %rbp */
        0x48, 0x89, 0xe7, /* mov %rsp, %rdi */
        0x48, 0x8d, 0x35, /* lea _DYNAMIC(%rip), %rsi */
    };
    return cursor_left(&code) >= sizeof start && memcmp(code.at, start, sizeof start) == 0;
}
