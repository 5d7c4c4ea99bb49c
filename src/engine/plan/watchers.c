/* Hooks that are no points: they tell the engine what it must know of the program. */
#include "engine/plan/round.h"

#include "object/relocations.h"
#include "stream/names.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Decoding a larger executable only to look for these would slow every start. */
#define LARGEST_SEARCHED_CODE (8 << 20)

enum {
    LARGEST_SWITCHER = 640,
    LONGEST_WAY_TO_JUMP = 16
};

static bool is_named(const struct module *module, const char *const *globs)
{
    for (; *globs; globs++)
        if (glob_matches(*globs, path_file_name(binary_path(module->binary))))
            return true;
    return false;
}

static bool hook_entry(struct round *round, size_t index, uint32_t function, struct hook hook)
{
    struct module *module = function == NO_FUNCTION ? NULL : image_edit_code(round->image, index);
    if (!module || module->broken)
        return false;
    struct body *body = round_take_body(round);
    bool armed = !round_cover_entry(module, function, body, BODY_ENTRY);
    hook.at = body->entry;
    if (armed)
        patching_add_hook(module->patching, hook);
    round_drop_body(round);
    return armed;
}

static bool hook_named(struct round *round, size_t index, const char *name, struct hook hook)
{
    struct binary *binary = round->image->modules.items[index]->binary;
    uint32_t function = binary_function_of(binary, object_find_symbol(binary->object, name));
    return hook_entry(round, index, function, hook);
}

static bool watch_function(struct round *round, size_t index, const char *name,
                           enum hook_action action, uint32_t word)
{
    return hook_named(round, index, name,
                      (struct hook){.word = word, .stage = STAGE_ENTRY, .action = action});
}

static void add_record(struct module *module, uint32_t at, enum record_kind kind)
{
    if (plan_cover(&module->patching->plan, at))
        patching_add_hook(module->patching, (struct hook){at, record_word(kind, 0), 0, STAGE_RESUME,
                                                          .action = HOOK_RECORD});
}

/* The end of a longjmp, or of throwing: a new stack pointer, and then straight to a jump. */
static void watch_landing(struct module *module, uint32_t at)
{
    const struct code_map *code = module->binary->code;
    for (unsigned step = 0; step < LONGEST_WAY_TO_JUMP && (code->facts[at] & BYTE_CODE); step++) {
        struct instruction instruction = code_decode(code, at);
        if (instruction.flow == FLOW_JUMP_INDIRECT)
            add_record(module, at, RECORD_LAND);
        if (instruction.flow != FLOW_NEXT)
            return;
        at += instruction.length;
    }
}

/* A small function that takes its stack pointer from its caller: swapcontext, or setcontext. */
static void watch_switcher(struct round *round, size_t index, uint32_t function, bool suspends)
{
    struct hook suspend = {
        .word = record_word(RECORD_SUSPEND, 0), .stage = STAGE_SUSPEND, .action = HOOK_RECORD};
    if (suspends && !hook_entry(round, index, function, suspend))
        return;
    struct module *module = round->image->modules.items[index];
    struct body *body = round_take_body(round);
    if (!body_find(body, module->binary->code, function, BODY_ENTRY_AND_EXITS))
        VECTOR_EACH (exit, &body->exits)
            if (exit->kind == EXIT_RETURN || exit->kind == EXIT_INDIRECT)
                add_record(module, exit->at,
                           exit->kind == EXIT_RETURN ? RECORD_RESUME : RECORD_LAND);
    round_drop_body(round);
}

static void watch_stack_changes(struct round *round, size_t index, uint32_t function)
{
    struct module *module = round->image->modules.items[index];
    struct code_map *code = module->binary->code;
    code_map_trace(code, function);
    unsigned traits = 0;
    for (uint32_t at = function_start(code, function); at < function_end(code, function); at++) {
        unsigned own = code->facts[at] & BYTE_CODE ? code_decode(code, at).traits : 0;
        if (own & TRAIT_LOADS_SP)
            watch_landing(module, at);
        /* Then it is the function's own, moved for an array of variable length. */
        if (traits & TRAIT_COPIES_SP_TO_ARGUMENT)
            own &= ~(unsigned)TRAIT_LOADS_FOREIGN_SP;
        traits |= own;
    }
    if ((traits & TRAIT_LOADS_FOREIGN_SP) && code->functions[function].size <= LARGEST_SWITCHER)
        watch_switcher(round, index, function, traits & TRAIT_COPIES_SP);
}

static void watch_scheduler(struct round *round, size_t index, const struct scheduler *scheduler)
{
    struct module *module = round->image->modules.items[index];
    struct binary *binary = module->binary;
    uint32_t resumer =
        binary_function_of(binary, object_find_symbol(binary->object, scheduler->resumer));
    struct body *body = round_take_body(round);
    if (resumer != NO_FUNCTION && !body_find(body, binary->code, resumer, BODY_ENTRY_AND_EXITS) &&
        body->exits.count == 1 && plan_cover(&module->patching->plan, body->exits.items->at)) {
        struct hook hook = {body->exits.items->at, record_word(RECORD_SCHEDULE, SCHEDULE_CHOOSE),
                            scheduler->task_register, STAGE_RESUME, .action = HOOK_RECORD_REGISTER};
        patching_add_hook(module->patching, hook);
        hook.word = record_word(RECORD_SCHEDULE, SCHEDULE_RESUME);
        hook.data |= (uint32_t)scheduler->stack_top_offset << 8;
        hook.action = HOOK_RECORD_MEMBER;
        patching_add_hook(module->patching, hook);
        struct hook leave = {.word = record_word(RECORD_SCHEDULE, SCHEDULE_LEAVE),
                             .stage = STAGE_SUSPEND,
                             .action = HOOK_RECORD};
        for (const char *const *name = scheduler->leavers; *name; name++)
            hook_named(round, index, *name, leave);
    }
    round_drop_body(round);
}

static void watch_stacks(struct round *round, size_t index)
{
    struct module *module = image_edit_code(round->image, index);
    if (!module || module->broken)
        return;
    const struct code_map *code = module->binary->code;
    if (code->language->scheduler)
        return watch_scheduler(round, index, code->language->scheduler);
    for (uint32_t function = 0; function < code->function_count; function++)
        if (code->function_facts[function] & FUNCTION_LOADS_SP)
            watch_stack_changes(round, index, function);
}

/* A thread that waits for its ring must not make a system call that a filter would kill it for. */
static void watch_filters(struct round *round, size_t index)
{
    watch_function(round, index, "prctl", HOOK_GUARD, notice_word(NOTICE_PRCTL, PR_SET_SECCOMP));
    watch_function(round, index, "syscall", HOOK_GUARD, notice_word(NOTICE_SYSCALL, SYS_seccomp));
    watch_function(round, index, "syscall", HOOK_GUARD, notice_word(NOTICE_SYSCALL, SYS_prctl));
}

/* A child that is not traced would share its parent's ring, and the stack of the runtime. */
static void watch_clones(struct round *round, size_t index)
{
    watch_function(round, index, "clone", HOOK_BIT_GUARD,
                   notice_word(NOTICE_CLONE, __builtin_ctz(CLONE_UNTRACED)));
    watch_function(round, index, "syscall", HOOK_GUARD, notice_word(NOTICE_SYSCALL, SYS_clone));
}

static bool may_be_c_library(const struct round *round, const struct module *module)
{
    static const char *const names[] = {"libc.so*", "libc-2*", "ld-musl*", NULL};
    return is_named(module, names) || (module->is_main && round->is_static);
}

/* The calls that matter even to plain counting. For mlockall, see hiding/locking.h. */
static void watch_library_calls(struct round *round)
{
    for (size_t i = 0; i < round->image->modules.count; i++) {
        const struct module *module = round->image->modules.items[i];
        if (module->watches_calls || !may_be_c_library(round, module))
            continue;
        image_edit(round->image, i)->watches_calls = true;
        watch_function(round, i, "mlockall", HOOK_NOTICE, NOTICE_LOCK);
        watch_function(round, i, "syscall", HOOK_GUARD, notice_word(NOTICE_SYSCALL, SYS_mlockall));
        watch_clones(round, i);
    }
}

/* It has no rules for a stub, where a signal may have found the thread. */
static void watch_unwinder(struct round *round, size_t index)
{
    static const char *const entries[] = {"_Unwind_RaiseException", "_Unwind_ForcedUnwind",
                                          "_Unwind_Backtrace"};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        watch_function(round, index, entries[i], HOOK_STUB_GUARD, NOTICE_UNWIND);
}

static void watch_copier(struct round *round, size_t index)
{
    const struct module *module = round->image->modules.items[index];
    const struct code_map *code = module->binary->code;
    struct hook hook = {.word = NOTICE_COPY, .stage = STAGE_RESULT, .action = HOOK_NOTICE};
    if (module->patching && code->copied_end)
        round_hook_returns(round, index, code->copier, hook, (struct hook_program){0});
}

void round_arm_watchers(struct round *round, size_t index)
{
    static const char *const unwinders[] = {"libgcc_s*", "libunwind*", "libboost_context*", NULL};
    static const char *const sanitizers[] = {"lib[al]san*", "libclang_rt.*san*", NULL};
    if (round->image->modules.items[index]->has_watchers)
        return;
    struct module *module = image_edit(round->image, index);
    module->has_watchers = true;
    if (module->is_copy)
        return;
    const struct definitions *definitions = round->definitions;
    bool is_small_main =
        module->is_main && binary_code_size(module->binary) < LARGEST_SEARCHED_CODE;
    bool may_be_libc = may_be_c_library(round, module);

    if (module->is_loader || (module->is_main && round->is_static)) {
        bool watched = watch_function(round, index, "_dl_debug_state", HOOK_NOTICE, NOTICE_LOADER);
        round->watches_loader |= watched;
    }
    if (module->is_main || is_named(module, sanitizers))
        watch_function(round, index,
                       "_ZN11__sanitizer12StopTheWorldEPFvRKNS_20SuspendedThreadsListEPvES3_",
                       HOOK_NOTICE, NOTICE_SANITIZER);
    if (may_be_libc && definitions->use_rings)
        watch_filters(round, index);
    /* Plain counting leaves the C library alone where it can, which saves decoding it. */
    if ((may_be_libc && (definitions->use_rings || round->is_static)) ||
        object_imports(module->binary->object, "mlockall") ||
        object_imports(module->binary->object, "clone"))
        watch_library_calls(round);
    bool may_unwind = is_small_main || module->patching || is_named(module, unwinders);
    if (may_unwind)
        watch_unwinder(round, index);
    if (definitions->follow_calls && (may_be_libc || may_unwind))
        watch_stacks(round, index);
    watch_copier(round, index);
    /* Whether it uses the register that we need shows only in its code. */
    if (is_small_main)
        binary_code(module->binary);
}
