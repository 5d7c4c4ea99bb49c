#include "runtime/unwind.h"

#include "base/compiler.h"
#include "base/page.h"

/* No frame is larger, so a read beyond this follows a bad pointer and is not worth checking. */
#define MAX_FRAME_SIZE (64ULL << 20)
#define MAX_GUESSED_FRAME_SIZE (1ULL << 20)
#define MAX_FIXED_FRAMES 64 /* that the short way adds */
#define ROOT_SLACK 1024ULL  /* between the loader's root and the program's */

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

static inline struct cached_rule *cache_slot(struct unwinder *unwinder, uint64_t next_address)
{
    return &unwinder->cache[(next_address ^ next_address >> 11) % UNWIND_CACHE_SIZE];
}

static struct unwind_rule rule_at(struct unwinder *unwinder, const struct unwind_map *map,
                                  uint64_t address)
{
    struct cached_rule *cached = cache_slot(unwinder, address + 1);
    if (cached->next_address != address + 1)
        *cached = (struct cached_rule){address + 1, look_up(map, address)};
    return cached->rule;
}

OUT_OF_LINE static void start_generation(struct unwinder *unwinder, uint32_t generation)
{
    for (uint32_t i = 0; i < UNWIND_CACHE_SIZE; i++) {
        if (unwinder->cache[i].next_address)
            unwinder->cache[i].next_address = 0;
    }
    unwinder->cache[0].rule = unwind_rule_of_kind(UNWIND_UNKNOWN);
    unwinder->frames[0].sp = UINT64_MAX;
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

static inline bool readable_range_holds(const struct readable_range *range, uint64_t address)
{
    return range->low <= address && address < range->high;
}

static struct readable_range *known_stack(struct unwinder *unwinder, uint64_t address)
{
    for (uint32_t i = 0; i < UNWIND_KNOWN_STACKS; i++) {
        if (readable_range_holds(&unwinder->stacks[i], address))
            return &unwinder->stacks[i];
    }
    return 0;
}

static inline struct stack_window window_at(struct unwinder *unwinder, uint64_t sp)
{
    const struct readable_range *range = &unwinder->stacks[unwinder->latest_stack];
    if (UNLIKELY(!readable_range_holds(range, sp)))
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

static inline bool returns_to(const struct remembered_frame *frame)
{
    return stack_word_at(unwind_return_slot(frame->sp)) == frame->item;
}

/*
 * The innermost of a remembered frame's callers that is no longer there, or `top` if all are. Each
 * read is one that unwinding would make too, as those before it gave the same.
 */
static ALWAYS_INLINE struct remembered_frame *first_changed(struct remembered_frame *top,
                                                            struct remembered_frame *frame)
{
    struct remembered_frame *at = frame - 1;
    if (!(frame->traits & FRAME_CHECKS_FP)) {
        while (at - top >= 4 && returns_to(at) && returns_to(at - 1) && returns_to(at - 2) &&
               returns_to(at - 3))
            at -= 4;
    }
    for (; at > top && returns_to(at); at--) {
        if ((at->traits & FRAME_NEEDS_FP) && at->fp_slot != UNWIND_UNCHANGED &&
            stack_word_at(unwind_slot(at->sp, (int8_t)at->fp_slot)) != at->fp)
            break;
    }
    return at;
}

/* Whether a frame is a remembered one, with all its callers. Moves `*old` on to it, or past it. */
static ALWAYS_INLINE bool meets(struct remembered_frame *top, struct remembered_frame **old,
                                uint64_t item, uint64_t sp, uint64_t fp)
{
    struct remembered_frame *frame = *old;
    while (frame->sp < sp)
        frame--;
    *old = frame;
    if (frame->sp != sp || frame->item != item || !(frame->traits & FRAME_IS_REUSABLE) ||
        ((frame->traits & FRAME_NEEDS_FP) && frame->fp != fp))
        return false;
    struct remembered_frame *changed = first_changed(top, frame);
    if (changed != top)
        *old = changed - 1;
    return changed == top;
}

/* One capture. New frames are put at the far end of the remembered ones, innermost last. */
struct walk {
    struct unwinder *unwinder;
    struct remembered_frame *old;   /* the innermost one that it may yet meet */
    struct remembered_frame *added; /* the outermost one so far */
    struct unwind_frame frame;
    struct stack_window window;
    int16_t fp_slot;     /* of the step that led to `frame` */
    uint64_t guessed_sp; /* of the first frame that was left by a guess, or 0 */
};

/*
 * Nearly all frames are crossed here: return addresses whose rule is cached and plain. True on
 * meeting the last stack, false at any other frame. It follows no register but sp and fp.
 */
static ALWAYS_INLINE bool cross_plain_frames(struct walk *walk)
{
    struct unwinder *unwinder = walk->unwinder;
    struct remembered_frame *old = walk->old;
    struct remembered_frame *added = walk->added;
    uint64_t pc = walk->frame.pc;
    uint64_t sp = walk->frame.sp;
    uint64_t fp = walk->frame.fp;
    int64_t fp_slot = walk->fp_slot;
    const uint64_t high = walk->window.low + walk->window.size;
    const unsigned last_kind = walk->guessed_sp ? UNWIND_GUESS : UNWIND_FROM_FP;
    bool met;
    while (!(met = meets(unwinder->frames, &old, pc, sp, fp))) {
        const struct cached_rule *cached = cache_slot(unwinder, pc);
        unsigned kind = cached->rule.kind;
        uint64_t base = kind == UNWIND_FROM_SP ? sp : fp;
        uint64_t cfa = base + (uint32_t)cached->rule.offset;
        if (UNLIKELY(cached->next_address != pc || kind > last_kind || base < sp || base > high ||
                     cfa > high || added - 1 <= old + 1))
            break;
        uint64_t caller = stack_word_at(unwind_return_slot(cfa));
        if (UNLIKELY(!caller))
            break;
        added--;
        added->sp = sp;
        added->item = pc;
        added->fp = fp;
        added->fp_slot = (int16_t)fp_slot;
        added->kind = (uint16_t)kind;
        fp_slot = (int64_t)cached->rule.fp_slot;
        uint64_t saved = stack_word_at(unwind_slot(cfa, (int8_t)fp_slot));
        fp = fp_slot == UNWIND_UNCHANGED ? fp : saved;
        pc = caller;
        sp = cfa;
    }
    walk->old = old;
    walk->added = added;
    walk->frame.pc = pc;
    walk->frame.sp = sp;
    walk->frame.fp = fp;
    walk->fp_slot = (int16_t)fp_slot;
    return met;
}

/* As unwind_step, asking for more of the stack where the step needs it. */
static bool step(struct walk *walk, struct unwind_rule rule)
{
    for (;;) {
        struct unwind_frame caller = walk->frame;
        walk->window.missed = 0;
        bool found = unwind_step(&caller, rule, &walk->window);
        if (!walk->window.missed) {
            walk->frame = caller;
            return found;
        }
        if (!widen(walk->unwinder, &walk->window, walk->guessed_sp))
            return false;
    }
}

/* What a signal interrupted may be a stub, and may be on another stack than its handler. */
static void cross_signal(struct walk *walk)
{
    struct unwind_frame *frame = &walk->frame;
    const struct stub_frame *stub = find_stub_frame(walk->unwinder, frame->pc);
    if (stub) {
        frame->pc = stub->origin;
        frame->sp += stub->pushed;
    }
    if (stack_holds(&walk->window, frame->sp))
        return;
    keep_window(walk->unwinder, &walk->window,
                walk->guessed_sp ? walk->guessed_sp : frame->signal_context);
    walk->window = window_at(walk->unwinder, frame->sp);
    walk->guessed_sp = walk->guessed_sp ? frame->sp : 0;
}

enum crossing {
    CROSSED,
    WHOLE,
    STUCK,
    TOO_DEEP,
};

static enum crossing cross_any_frame(struct walk *walk, struct unwind_rule rule)
{
    struct unwind_frame *frame = &walk->frame;
    struct remembered_frame *top = walk->unwinder->frames;
    *--walk->added = (struct remembered_frame){
        frame->sp, unwind_stack_item(frame, rule), frame->fp, walk->fp_slot, rule.kind, 0};
    if (walk->old >= walk->added)
        walk->old = walk->added - 1;
    if (rule.kind == UNWIND_GUESS && !walk->guessed_sp)
        walk->guessed_sp = frame->sp;
    bool is_full = walk->added == top + 1;
    if (is_full || !step(walk, rule)) {
        walk->old = top;
        if (unwind_is_root(frame, rule, &walk->window))
            return WHOLE;
        return is_full ? TOO_DEEP : STUCK;
    }
    walk->fp_slot = (int16_t)(rule.kind <= UNWIND_GUESS ? rule.fp_slot : UNWIND_UNCHANGED);
    if (rule.kind == UNWIND_SIGNAL)
        cross_signal(walk);
    return CROSSED;
}

static ALWAYS_INLINE void start_walk(struct walk *walk, struct unwinder *unwinder,
                                     const uint64_t *registers, enum stack_start start)
{
    walk->unwinder = unwinder;
    walk->old = &unwinder->frames[unwinder->depth];
    walk->added = &unwinder->frames[1 + UNWIND_MAX_DEPTH];
    walk->frame = unwind_first_frame(registers);
    if (start == STACK_FROM_CALLER)
        unwind_leave_empty_frame(&walk->frame);
    walk->window = window_at(unwinder, walk->frame.sp);
    walk->fp_slot = UNWIND_UNCHANGED;
    walk->guessed_sp = 0;
}

/* Goes on to the walk's end. Where the quick way has lost a register, starts again without it. */
OUT_OF_LINE static enum crossing finish_walk(struct walk *walk, const struct unwind_map *map,
                                             const uint64_t *registers, enum stack_start start)
{
    struct unwinder *unwinder = walk->unwinder;
    for (bool is_quick = true;;) {
        struct unwind_frame *frame = &walk->frame;
        uint64_t item = unwind_is_exact(frame) ? frame->pc | STACK_EXACT : frame->pc;
        if (is_quick && !unwind_is_exact(frame)
                ? cross_plain_frames(walk)
                : meets(unwinder->frames, &walk->old, item, frame->sp, frame->fp))
            return WHOLE;
        struct unwind_rule rule = rule_at(unwinder, map, unwind_lookup_address(frame));
        if (start == STACK_FROM_ENTRY && frame->registers && rule.kind == UNWIND_GUESS)
            rule = unwind_rule_at_entry();
        if (is_quick && unwind_needs_all_registers(rule)) {
            is_quick = false;
            unwinder->depth = (uint32_t)(walk->old - unwinder->frames);
            start_walk(walk, unwinder, registers, start);
            continue;
        }
        enum crossing crossing = cross_any_frame(walk, rule);
        if (crossing != CROSSED)
            return crossing;
    }
}

/* Moves the new frames to their place, and notes what each depends on. */
static ALWAYS_INLINE struct stack_change settle(const struct walk *walk, enum crossing end,
                                                uint8_t *items)
{
    struct unwinder *unwinder = walk->unwinder;
    struct remembered_frame *to = walk->old;
    uint32_t kept = (uint32_t)(to - unwinder->frames);
    uint32_t traits = kept ? to->traits : (end != STUCK) * FRAME_IS_REUSABLE;
    const struct remembered_frame *limit = &unwinder->frames[1 + UNWIND_MAX_DEPTH];
    int16_t own_fp_slot = to->fp_slot = walk->fp_slot;
    for (const struct remembered_frame *from = walk->added; from < limit; from++) {
        unsigned kind = from->kind;
        uint64_t item = from->item;
        traits &= own_fp_slot == UNWIND_UNCHANGED ? ~0U : ~(unsigned)FRAME_NEEDS_FP;
        if (kind == UNWIND_FROM_FP || kind == UNWIND_GUESS)
            traits |= FRAME_NEEDS_FP | FRAME_CHECKS_FP;
        else if (UNLIKELY(kind != UNWIND_FROM_SP && kind != UNWIND_ROOT))
            traits = 0;
        own_fp_slot = from->fp_slot;
        to++;
        to->sp = from->sp;
        to->item = item;
        to->fp = from->fp;
        to->fp_slot = own_fp_slot;
        to->traits = traits;
        __builtin_memcpy(items, &item, sizeof item);
        items += sizeof item;
    }
    unwinder->depth = (uint32_t)(to - unwinder->frames);
    if (!kept)
        unwinder->is_too_deep = end == TOO_DEEP;
    return (struct stack_change){(uint16_t)kept, (uint16_t)(unwinder->depth - kept), end != WHOLE};
}

/* The innermost remembered frame at or above `sp` that is still there with all its callers. */
static ALWAYS_INLINE struct remembered_frame *last_intact(struct unwinder *unwinder, uint64_t sp)
{
    struct remembered_frame *last = &unwinder->frames[unwinder->depth];
    while (last->sp < sp)
        last--;
    struct remembered_frame *at = unwinder->frames;
    while (at + 4 <= last && returns_to(at + 1) && returns_to(at + 2) && returns_to(at + 3) &&
           returns_to(at + 4))
        at += 4;
    while (at < last && returns_to(at + 1))
        at++;
    return at;
}

/*
 * The short way, for a stack that like the last one is all frames of a fixed size with cached
 * rules. It need follow no fp. `sp` is the caller's. False, with nothing changed, for any other
 * stack. It reads the last stack from the root, so that must not be a fiber's, which may have gone.
 */
static ALWAYS_INLINE bool capture_fixed_frames(struct unwinder *unwinder, uint64_t sp,
                                               uint8_t *items, struct stack_change *out)
{
    struct remembered_frame *const top = unwinder->frames;
    const struct readable_range *range = &unwinder->stacks[unwinder->latest_stack];
    if (unwinder->depth - 1 >= UNWIND_MAX_DEPTH - MAX_FIXED_FRAMES ||
        top[unwinder->depth].traits != FRAME_IS_REUSABLE || sp <= range->low ||
        top[1].sp > range->high || top[1].sp - unwinder->first_root + ROOT_SLACK > 2 * ROOT_SLACK)
        return false;

    struct remembered_frame *met = last_intact(unwinder, sp);
    uint64_t crossed[MAX_FIXED_FRAMES];
    uint64_t *next = crossed;
    while (met->sp != sp) {
        if (met->sp < sp) {
            met--;
            continue;
        }
        if (UNLIKELY(met == top || next == crossed + MAX_FIXED_FRAMES))
            return false;
        uint64_t pc = stack_word_at(unwind_return_slot(sp));
        const struct cached_rule *cached = cache_slot(unwinder, pc);
        if (UNLIKELY(cached->next_address != pc || cached->rule.kind != UNWIND_FROM_SP))
            return false;
        *next++ = sp;
        sp += (uint32_t)cached->rule.offset;
    }

    *out = (struct stack_change){(uint16_t)(met - top), (uint16_t)(next - crossed), false};
    unwinder->depth = out->kept + out->added;
    for (; next > crossed; items += sizeof met->item) {
        met++;
        met->sp = *--next;
        met->item = stack_word_at(unwind_return_slot(met->sp));
        met->traits = FRAME_IS_REUSABLE;
        __builtin_memcpy(items, &met->item, sizeof met->item);
    }
    return true;
}

/*
 * A stack that is too deep is cut at the same depth from its innermost frame, whatever came before.
 * So the last one, if it was cut, is of use only to another of just its depth.
 */
static inline bool has_met_in_vain(const struct walk *walk)
{
    return UNLIKELY(walk->unwinder->is_too_deep) && walk->old != walk->unwinder->frames &&
           walk->old + 1 != walk->added;
}

OUT_OF_LINE static struct stack_change capture_any(struct unwinder *unwinder,
                                                   const struct unwind_map *map,
                                                   const uint64_t *registers,
                                                   enum stack_start start, uint8_t *items)
{
    uint32_t generation = __atomic_load_n(&map->generation, __ATOMIC_ACQUIRE);
    if (UNLIKELY(generation != unwinder->generation))
        start_generation(unwinder, generation);

    struct walk walk;
    start_walk(&walk, unwinder, registers, start);
    if (start == STACK_FROM_CALLER && cross_plain_frames(&walk) && !has_met_in_vain(&walk))
        return settle(&walk, WHOLE, items);
    enum crossing end = finish_walk(&walk, map, registers, start);
    if (has_met_in_vain(&walk)) {
        unwinder_forget(unwinder);
        start_walk(&walk, unwinder, registers, start);
        end = finish_walk(&walk, map, registers, start);
    }
    keep_window(unwinder, &walk.window,
                end == WHOLE || !walk.guessed_sp ? walk.frame.sp : walk.guessed_sp);
    struct stack_change change = settle(&walk, end, items);
    if (end == WHOLE && !unwinder->first_root && !unwinder->is_too_deep)
        unwinder->first_root = unwinder->frames[1].sp;
    return change;
}

struct stack_change unwinder_capture(struct unwinder *unwinder, const struct unwind_map *map,
                                     const uint64_t registers[UNWIND_REGISTERS],
                                     enum stack_start start, uint8_t *items)
{
    struct stack_change change;
    if (start == STACK_FROM_CALLER &&
        __atomic_load_n(&map->generation, __ATOMIC_ACQUIRE) == unwinder->generation &&
        capture_fixed_frames(unwinder, registers[UNWIND_SP] + UNWIND_WORD, items, &change))
        return change;
    return capture_any(unwinder, map, registers, start, items);
}
