#include "runtime/unwind.h"

#define PAGE 4096ULL
/* No frame is larger, so a read beyond this follows a bad pointer and is not worth checking. */
#define MAX_FRAME_SIZE (64ULL << 20)
#define MAX_GUESSED_FRAME_SIZE (1ULL << 20)

#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define OUT_OF_LINE __attribute__((noinline))

OUT_OF_LINE static struct unwind_rule look_up(const struct unwind_map *map, uint64_t address)
{
    uint32_t count = __atomic_load_n(&map->count, __ATOMIC_ACQUIRE);
    for (uint32_t i = 0; i < count && i < UNWIND_MAX_MODULES; i++) {
        const struct unwind_module *module = &map->modules[i];
        uint64_t size = __atomic_load_n(&module->size, __ATOMIC_ACQUIRE);
        if (address - module->start < size)
            return unwind_table_find(target_pointer(module->table), address - module->bias);
    }
    return unwind_rule_by_frame_pointer();
}

static inline struct unwind_rule rule_at(struct unwinder *unwinder, const struct unwind_map *map,
                                         uint64_t address)
{
    struct cached_rule *cached = &unwinder->cache[(address ^ address >> 11) % UNWIND_CACHE_SIZE];
    /* An empty entry must match nothing, not even a call through a null pointer. */
    if (RARELY(cached->address != ~address))
        *cached = (struct cached_rule){~address, look_up(map, address)};
    return cached->rule;
}

OUT_OF_LINE static void start_generation(struct unwinder *unwinder, uint32_t generation)
{
    for (uint32_t i = 0; i < UNWIND_CACHE_SIZE; i++) {
        if (unwinder->cache[i].address)
            unwinder->cache[i].address = 0;
    }
    unwinder->generation = generation;
    unwinder_forget(unwinder);
}

void unwinder_reset(struct unwinder *unwinder)
{
    for (uint32_t i = 0; i < UNWIND_KNOWN_STACKS; i++)
        unwinder->stacks[i].high = 0;
    start_generation(unwinder, unwinder->generation);
}

OUT_OF_LINE static const struct stub_frame *find_stub_frame(const struct unwinder *unwinder,
                                                            uint64_t pc)
{
    for (uint32_t i = 0; i < UNWIND_STUB_FRAMES; i++) {
        if (unwinder->stub_frames[i].pc == pc)
            return &unwinder->stub_frames[i];
    }
    return 0;
}

static inline bool range_holds(const struct readable_range *range, uint64_t address)
{
    return range->low <= address && address < range->high;
}

static struct readable_range *known_stack(struct unwinder *unwinder, uint64_t address)
{
    for (uint32_t i = 0; i < UNWIND_KNOWN_STACKS; i++) {
        if (range_holds(&unwinder->stacks[i], address))
            return &unwinder->stacks[i];
    }
    return 0;
}

static inline struct stack_window window_at(struct unwinder *unwinder, uint64_t sp)
{
    const struct readable_range *range = &unwinder->stacks[unwinder->latest_stack];
    if (RARELY(!range_holds(range, sp)))
        range = known_stack(unwinder, sp);
    return range ? (struct stack_window){range->low, range->high - range->low, 0, 0}
                 : (struct stack_window){sp & -PAGE, 0, 0, 0};
}

/* Grows the window over the read that missed, page by page, so that it stays on one stack. */
OUT_OF_LINE static bool widen(struct unwinder *unwinder, struct stack_window *window, bool is_guess)
{
    uint64_t reach = is_guess ? MAX_GUESSED_FRAME_SIZE : MAX_FRAME_SIZE;
    uint64_t wanted = window->missed;
    uint64_t high = window->low + window->size;
    if (wanted < window->low || (wanted > high && wanted - high > reach))
        return false;
    while (high < wanted + UNWIND_WORD) {
        const struct readable_range *known = known_stack(unwinder, high);
        if (!known && (unwinder->cannot_ask ? is_guess : !unwinder_can_read(high)))
            return false;
        high = known ? known->high : high + PAGE;
    }
    window->size = high - window->low;
    return true;
}

/*
 * Keeps the window up to a frame that is surely on the stack. What lies past the stack's end may
 * be readable today, but is another mapping's and may go.
 */
static inline void keep_window(struct unwinder *unwinder, const struct stack_window *window,
                               uint64_t sp)
{
    uint64_t high = (sp + PAGE - 1) & -PAGE;
    struct readable_range *range = &unwinder->stacks[unwinder->latest_stack];
    if (high <= window->low || high - window->low > window->size ||
        (range->low == window->low && range->high >= high))
        return;
    range = known_stack(unwinder, high - 1);
    if (!range)
        range = known_stack(unwinder, window->low);
    if (!range) {
        range = &unwinder->stacks[(unwinder->latest_stack + 1) % UNWIND_KNOWN_STACKS];
        range->high = 0;
    }
    *range = (struct readable_range){window->low, range->high > high ? range->high : high};
    unwinder->latest_stack = (uint32_t)(range - unwinder->stacks);
}

/*
 * The index, plus one, of the innermost of `count` remembered frames that is no longer there; 0 if
 * all are. Each read is one that unwinding would make too, as those before it gave the same.
 */
static inline uint32_t first_changed(const struct remembered_frame *frames, uint32_t count)
{
    for (; count; count--) {
        const struct remembered_frame *frame = &frames[count - 1];
        if (stack_word_at(unwind_return_slot(frame->sp)) != frame->item ||
            (frame->fp_slot != UNWIND_UNCHANGED &&
             stack_word_at(unwind_slot(frame->sp, frame->fp_slot)) != frame->fp))
            break;
    }
    return count;
}

/* Whether a frame is the last of the first `*candidates` remembered ones, with all its callers. */
static inline bool meets(const struct remembered_frame *frames, uint32_t *candidates,
                         const struct unwind_frame *frame)
{
    uint32_t count = *candidates;
    while (count && frames[count - 1].sp < frame->sp)
        count--;
    *candidates = count;
    if (!count)
        return false;
    const struct remembered_frame *old = &frames[count - 1];
    uint64_t item = unwind_is_exact(frame) ? frame->pc | STACK_EXACT : frame->pc;
    if (old->sp != frame->sp || old->item != item || !old->reusable ||
        (old->needs_fp && old->fp != frame->fp))
        return false;
    uint32_t changed = first_changed(frames, count - 1);
    if (changed)
        *candidates = changed - 1;
    return !changed;
}

/* Moves the new frames from the array's end to their place, and notes what each depends on. */
static inline void settle(struct unwinder *unwinder, uint32_t kept, uint32_t first_new, bool whole)
{
    bool reusable = whole;
    bool needs_fp = kept && unwinder->frames[kept - 1].needs_fp;
    uint32_t depth = kept;
    for (uint32_t i = first_new; i < UNWIND_MAX_DEPTH; i++, depth++) {
        struct remembered_frame frame = unwinder->frames[i];
        reusable &= frame.kind <= UNWIND_GUESS || frame.kind == UNWIND_ROOT;
        needs_fp = frame.kind == UNWIND_FROM_FP || frame.kind == UNWIND_GUESS ||
                   (frame.keeps_fp && needs_fp);
        frame.reusable = reusable;
        frame.needs_fp = needs_fp;
        if (!needs_fp)
            frame.fp_slot = UNWIND_UNCHANGED;
        unwinder->frames[depth] = frame;
    }
    unwinder->depth = depth;
}

/* As unwind_step, asking for more of the stack where the step needs it. */
static inline __attribute__((always_inline)) bool step(struct unwinder *unwinder,
                                                       struct unwind_frame *frame,
                                                       struct unwind_rule rule,
                                                       struct stack_window *window, bool guessed)
{
    for (;;) {
        struct unwind_frame caller = *frame;
        window->missed = 0;
        bool found = unwind_step(&caller, rule, window);
        if (!RARELY(window->missed)) {
            *frame = caller;
            return found;
        }
        if (!widen(unwinder, window, guessed))
            return false;
    }
}

/* What a signal interrupted may be a stub, and may be on another stack than its handler. */
static inline void cross_signal(struct unwinder *unwinder, struct unwind_frame *frame,
                                struct stack_window *window, uint64_t sure_sp)
{
    const struct stub_frame *stub = find_stub_frame(unwinder, frame->pc);
    if (stub) {
        frame->pc = stub->origin;
        frame->sp += stub->pushed;
    }
    if (!stack_holds(window, frame->sp)) {
        keep_window(unwinder, window, sure_sp);
        *window = window_at(unwinder, frame->sp);
    }
}

static inline struct remembered_frame remember(const struct unwind_frame *frame,
                                               struct unwind_rule rule, int8_t fp_slot)
{
    return (struct remembered_frame){
        .sp = frame->sp,
        .item = unwind_stack_item(frame, rule),
        .fp = frame->fp,
        .fp_slot = fp_slot,
        .kind = rule.slots_from_fp ? UNWIND_UNKNOWN : rule.kind,
        .keeps_fp = rule.fp_slot == UNWIND_UNCHANGED,
    };
}

struct stack_change unwinder_capture(struct unwinder *unwinder, const struct unwind_map *map,
                                     const struct unwind_frame *start, bool at_entry)
{
    uint32_t generation = __atomic_load_n(&map->generation, __ATOMIC_ACQUIRE);
    if (RARELY(generation != unwinder->generation))
        start_generation(unwinder, generation);

    struct unwind_frame frame = *start;
    struct stack_window window = window_at(unwinder, frame.sp);
    struct remembered_frame *frames = unwinder->frames;
    uint32_t kept = unwinder->depth;
    uint32_t first_new = UNWIND_MAX_DEPTH;
    uint64_t sure_sp = frame.sp;
    bool guessed = false;
    bool whole = true;
    int8_t fp_slot = UNWIND_UNCHANGED;

    while (!meets(frames, &kept, &frame)) {
        struct unwind_rule rule = rule_at(unwinder, map, unwind_lookup_address(&frame));
        if (RARELY(at_entry && rule.kind == UNWIND_GUESS))
            rule = unwind_rule_at_entry();
        at_entry = false;
        frames[--first_new] = remember(&frame, rule, fp_slot);
        kept = kept < first_new ? kept : first_new;
        guessed |= rule.kind == UNWIND_GUESS;
        if (RARELY(!first_new || !step(unwinder, &frame, rule, &window, guessed))) {
            kept = 0;
            whole = unwind_is_root(&frame, rule, &window);
            break;
        }
        fp_slot = (int8_t)(rule.fp_slot == UNWIND_LOST ? UNWIND_UNCHANGED : rule.fp_slot);
        if (RARELY(rule.kind == UNWIND_SIGNAL))
            cross_signal(unwinder, &frame, &window, sure_sp);
        sure_sp = guessed ? sure_sp : frame.sp;
    }

    if (kept)
        frames[kept - 1].fp_slot = (int8_t)(frames[kept - 1].needs_fp ? fp_slot : UNWIND_UNCHANGED);
    keep_window(unwinder, &window, whole ? frame.sp : sure_sp);
    settle(unwinder, kept, first_new, whole);
    return (struct stack_change){kept, !whole};
}
