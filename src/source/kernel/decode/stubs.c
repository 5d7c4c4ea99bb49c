#include "source/kernel/decode/stubs.h"

#include "arch/runtime.h"
#include "target/stub_log.h"

static const struct stub_stretch *stretch_at(const struct seen_process *process, uint64_t address)
{
    for (size_t i = process->our_code.count; i-- > 0;) {
        if (range_holds(process->our_code.items[i]->range, LIVE_ADDRESS(address)))
            return process->our_code.items[i];
    }
    return NULL;
}

static void pop(struct sample *sample, uint64_t size)
{
    sample->registers.values[sample->registers.sp] += size;
    cursor_take(&sample->stack, MIN(size, cursor_left(&sample->stack)));
}

static uint64_t *pc_of(struct sample *sample)
{
    return &sample->registers.values[sample->registers.pc];
}

/* False if there is no telling what the place stands for. */
static bool leave_stub(struct sample *sample, const struct stub_stretch *stretch, bool *in_hook)
{
    uint32_t offset = (uint32_t)(*pc_of(sample) - stretch->arena.value);
    const struct mark *mark = marks_find(&stretch->marks, offset);
    if (!mark)
        return false;
    uint32_t within = offset - mark->stub;
    uint64_t start = stretch->arena.value + mark->stub;
    struct cursor code =
        cursor_over(stretch->code, stretch->range.end.value - stretch->range.start.value);
    cursor_take(&code, start - stretch->range.start.value);

    *in_hook = within < mark->hooks_size;
    *pc_of(sample) = stretch->origin_base + mark->origin;
    if (*in_hook)
        pop(sample, runtime_hook_depth(cursor_part(&code, mark->hooks_size), within));
    else
        *pc_of(sample) += MIN(within - mark->hooks_size, mark->copy_size);
    if (mark->kind == MARK_PUSHED)
        pop(sample, sizeof(uint64_t));
    return true;
}

static bool leave_runtime(struct sample *sample, const struct stub_stretch *stretch)
{
    struct live_address call;
    if (!runtime_find_caller(stretch->arena, LIVE_ADDRESS(*pc_of(sample)), sample->stack, &call,
                             &sample->is_on_our_stack))
        return false;
    pop(sample, sample->is_on_our_stack ? cursor_left(&sample->stack) : sizeof(uint64_t));
    *pc_of(sample) = call.value;
    stretch = stretch_at(sample->process, call.value);
    bool in_hook;
    return stretch && stretch->arena.value && leave_stub(sample, stretch, &in_hook);
}

enum code_owner sample_leave_stubs(struct sample *sample)
{
    const struct stub_stretch *stretch =
        sample->has_registers ? stretch_at(sample->process, *pc_of(sample)) : NULL;
    if (LIKELY(!stretch))
        return CODE_OF_PROGRAM;
    sample->has_no_place = !stretch->arena.value;
    if (sample->has_no_place)
        return CODE_OF_SETUP;
    uint32_t offset =
        marks_runtime_offset(&stretch->marks, (uint32_t)(*pc_of(sample) - stretch->arena.value));
    bool in_runtime = offset != NOT_IN_RUNTIME;
    if (in_runtime)
        *pc_of(sample) = stretch->arena.value + offset;
    bool in_hook = false;
    sample->has_no_place =
        !(in_runtime ? leave_runtime(sample, stretch) : leave_stub(sample, stretch, &in_hook));
    if (record_mode(sample->record) == PERF_RECORD_MISC_USER)
        sample->ip = *pc_of(sample);
    return in_runtime ? CODE_OF_RUNTIME : in_hook ? CODE_OF_HOOK : CODE_OF_PROGRAM;
}
