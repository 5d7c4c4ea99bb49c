#include "unwind/snapshot_stack.h"

#include "base/clock.h"
#include "unwind/namer.h"

#include <sys/syscall.h>

#define MOST_FRAMES 65536

static uint64_t hash_mapping(const struct process_mapping *mapping)
{
    const uint64_t parts[] = {mapping->range.start.value, mapping->range.end.value, mapping->offset,
                              mapping->device, mapping->inode};
    return hash_bytes(parts, sizeof parts);
}

void live_code_update(struct live_code *code, const struct process_maps *maps)
{
    if (!code->space)
        code->space = space_new(code->namer, code->pid);
    struct map before = code->mappings;
    code->mappings = (struct map){0};
    bool has_changed = false;
    VECTOR_EACH (mapping, &maps->mappings) {
        if (!mapping->executable)
            continue;
        map_put(&code->mappings, hash_mapping(mapping), true);
        if (map_get(&before, hash_mapping(mapping)))
            continue;
        struct code_mapping added = code_mapping_of(mapping);
        space_map_fd(code->space, &added, -1);
        has_changed = true;
    }
    map_free(&before);
    if (has_changed) {
        space_map_moved_code(code->space, maps);
        frame_cache_free(&code->frames);
    }
}

void live_code_free(struct live_code *code)
{
    space_free(TAKE(code->space));
    map_free(&code->mappings);
    frame_cache_free(&code->frames);
}

/* The copy that a frame lies in, which changes at a signal that was taken on another stack. */
static struct stack_window window_at(const struct snapshot *snapshot, uint64_t sp)
{
    const struct stack_copy *copy = snapshot->stacks;
    if (sp - copy->start.value >= copy->bytes.size)
        copy++;
    return (struct stack_window){copy->start.value, copy->bytes.size,
                                 (uintptr_t)copy->bytes.data - copy->start.value, 0};
}

/* glibc describes no frame just after its clone, where the two threads have different ones. */
static struct unwind_rule first_rule(const struct snapshot *snapshot, struct unwind_rule rule)
{
    if (!snapshot->is_in_system_call ||
        (snapshot->call.number != SYS_clone && snapshot->call.number != SYS_clone3))
        return rule;
    bool has_own_stack = snapshot->call.number == SYS_clone3 || snapshot->call.arguments[1];
    if (has_own_stack && !registers_result(&snapshot->registers))
        return unwind_rule_of_kind(UNWIND_ROOT);
    return rule.kind == UNWIND_GUESS || rule.kind == UNWIND_UNKNOWN ? unwind_rule_at_entry() : rule;
}

static uint32_t name_frames(struct space *space, const struct snapshot_stack *stack,
                            struct python_stack python)
{
    SCOPED_VECTOR(struct native_frame) items = {0};
    VECTOR_EACH (frame, &stack->frames)
        VECTOR_PUSH(&items, (struct native_frame){frame->sp, frame->item});
    return space_stack_with_python(space, items.items, items.count, stack->is_truncated, &python);
}

/* Crosses any frames of a virtual machine. False if the stack can be followed no further. */
static bool cross_machine(struct space *space, struct unwind_frame *frame,
                          struct stack_window *window, struct snapshot_stack *out)
{
    while (out->frames.count < MOST_FRAMES) {
        struct real_frame real = {0, frame->sp, frame->fp, frame->signal_context};
        struct machine_frames named;
        enum machine_step crossing = space_cross(space, frame, window, &named);
        if (crossing == MACHINE_STEP_NOT_OURS)
            return true;
        for (uint32_t i = 0; i < named.count; i++) {
            real.item = STACK_NAMED | named.frames[i];
            VECTOR_PUSH(&out->frames, real);
        }
        if (crossing == MACHINE_STEP_STUCK)
            break;
    }
    return false;
}

static struct moment moment_of(const struct snapshot *snapshot, const struct space *space)
{
    if (space_has_machine(space) && snapshot_still_holds(snapshot))
        return (struct moment){UINT64_MAX, clock_now()};
    return (struct moment){snapshot->time, snapshot->time};
}

void snapshot_unwind(const struct snapshot *snapshot, struct live_code *code,
                     struct snapshot_stack *out)
{
    out->frames.count = 0;
    *out = (struct snapshot_stack){.frames = out->frames};
    if (snapshot->known == KNOWS_NO_REGISTER)
        return;
    uint64_t registers[UNWIND_REGISTERS];
    registers_for_unwinding(&snapshot->registers, registers);
    struct unwind_frame frame = unwind_first_frame(registers);
    struct stack_window window;
    struct unwind_rule rule;
    struct namer *namer = space_namer(code->space);
    namer->moment = moment_of(snapshot, code->space);
    do {
        window = window_at(snapshot, frame.sp);
        if (!cross_machine(code->space, &frame, &window, out)) {
            rule = unwind_rule_of_kind(UNWIND_UNKNOWN);
            out->wants_registers |= snapshot->known == KNOWS_PLACE && frame.fp == UNWIND_NO_VALUE;
            break;
        }
        rule = space_rule(code->space, unwind_lookup_address(&frame));
        if (!out->frames.count)
            rule = first_rule(snapshot, rule);
        if (rule.kind == UNWIND_GUESS && (unwind_is_exact(&frame) || frame.fp == UNWIND_NO_VALUE))
            rule = frame_rule_by_code(code->space, &code->frames, &frame);
        if (snapshot->known == KNOWS_PLACE && frame.fp == UNWIND_NO_VALUE &&
            unwind_rule_needs_fp(rule) &&
            !frame_pointer_recover(code->space, &code->frames, &frame, rule, window)) {
            out->wants_registers = true;
            out->is_inferred |= frame.fp != UNWIND_NO_VALUE;
        }
        VECTOR_PUSH(&out->frames, (struct real_frame){unwind_stack_item(&frame, rule), frame.sp,
                                                      frame.fp, frame.signal_context});
    } while (out->frames.count < MOST_FRAMES && unwind_step(&frame, rule, &window));
    out->is_truncated = !unwind_is_root(&frame, rule, &window);
    out->wants_registers |=
        out->is_truncated && snapshot->known == KNOWS_PLACE && unwind_needs_all_registers(rule);
    out->id = name_frames(code->space, out, snapshot->python);
    namer->moment = (struct moment){0};
}
