#include "unwind/frame_pointer.h"

#include "arch/frame_inference.h"

/* How many callers of a candidate are checked. */
#define CHECKED_CALLS 32
#define SIZE_VARIES UINT64_MAX

struct code_place {
    struct object *object; /* NULL in code without a file */
    struct file_address address;
    const struct function *function; /* or NULL */
};

static struct code_place place_of(const struct space *space, const struct unwind_frame *frame)
{
    struct code_place place = {0};
    struct code_file *file =
        space_module(space, LIVE_ADDRESS(unwind_lookup_address(frame)), &place.address);
    place.object = file ? code_file_object(file) : NULL;
    place.function = place.object ? object_function_at(place.object, place.address) : NULL;
    return place;
}

struct jump_search {
    uint64_t target;
    bool is_found;
};

static void consider_jump(void *data, struct file_address from, struct file_address to,
                          bool is_jump)
{
    (void)from;
    struct jump_search *search = data;
    search->is_found |= is_jump && to.value == search->target;
}

static bool jumps_to(struct object *object, const struct function *from, const struct function *to)
{
    struct jump_search search = {to->address.value, false};
    arch_each_code_target(object_bytes_in(object, from->address, from->size), from->address,
                          consider_jump, &search);
    return search.is_found;
}

enum link {
    LINK_IMPOSSIBLE,
    LINK_POSSIBLE, /* through a pointer or the PLT */
    LINK_CERTAIN,
};

/* Whether the call that a frame stands at can have led to a function. */
static enum link link_of(const struct space *space, const struct unwind_frame *frame,
                         struct code_place callee)
{
    struct code_place caller = place_of(space, frame);
    if (!caller.object)
        return LINK_IMPOSSIBLE;
    if (space_rule(space, unwind_lookup_address(frame)).kind == UNWIND_SIGNAL)
        return LINK_POSSIBLE;
    struct file_address target;
    enum call_kind kind =
        arch_call_before(caller.object, FILE_ADDRESS(caller.address.value + 1), &target);
    if (kind != CALL_DIRECT || !callee.function)
        return kind == CALL_NONE ? LINK_IMPOSSIBLE : LINK_POSSIBLE;
    const struct function *called = object_function_at(caller.object, target);
    if (!called)
        return caller.object != callee.object || !object_is_executable(callee.object)
                   ? LINK_POSSIBLE
                   : LINK_IMPOSSIBLE;
    return caller.object == callee.object &&
                   (called == callee.function || jumps_to(caller.object, called, callee.function))
               ? LINK_CERTAIN
               : LINK_IMPOSSIBLE;
}

static bool calls_through_pointer(const struct space *space, const struct unwind_frame *frame)
{
    struct code_place caller = place_of(space, frame);
    struct file_address unused;
    return arch_call_before(caller.object, FILE_ADDRESS(caller.address.value + 1), &unused) ==
           CALL_INDIRECT;
}

enum verdict {
    CANDIDATE_IS_WRONG,
    CANDIDATE_FITS,                /* and the function was called through a pointer or the PLT */
    CANDIDATE_FITS_BY_NAME,        /* and its caller's instruction names the function */
    CANDIDATE_FITS_BUT_FOR_A_CALL, /* the same, though some tail calls must lie further out */
    CANDIDATE_IS_DOUBTFUL,
};

/*
 * The room that alloca made still holds the frames of calls that have returned. Most give
 * themselves away by a call that leads elsewhere, or by not leading to the root. Those that the
 * function made itself before its alloca lead back to it. Any other way back to it may be recursion
 * that has ended, or recursion that has not. Nor can another object's call through a pointer be
 * preferred to one further out by the function's own object.
 */
static enum verdict judge(const struct space *space, struct unwind_frame frame,
                          struct unwind_rule rule, struct stack_window window)
{
    const struct code_place own = place_of(space, &frame);
    if (!unwind_step(&frame, rule, &window))
        return CANDIDATE_IS_WRONG;
    enum link first = link_of(space, &frame, own);
    if (first == LINK_IMPOSSIBLE)
        return CANDIDATE_IS_WRONG;
    enum verdict fit = first == LINK_CERTAIN ? CANDIDATE_FITS_BY_NAME : CANDIDATE_FITS;
    const bool is_from_outside = place_of(space, &frame).object != own.object;
    bool has_rival = false;
    for (unsigned calls = 0; calls < CHECKED_CALLS; calls++) {
        struct code_place callee = place_of(space, &frame);
        if (callee.function == own.function)
            return first == LINK_POSSIBLE &&
                           arch_infer_is_before_alloca(own.object, own.function, callee.address)
                       ? CANDIDATE_IS_WRONG
                       : CANDIDATE_IS_DOUBTFUL;
        rule = space_rule(space, unwind_lookup_address(&frame));
        if (rule.kind == UNWIND_SIGNAL || rule.kind == UNWIND_ROOT)
            break;
        /* The frames of a fiber may end with a zero, but so do many that have returned. */
        if (!unwind_step(&frame, rule, &window))
            return fit == CANDIDATE_FITS_BY_NAME && unwind_is_root(&frame, rule, &window)
                       ? CANDIDATE_FITS_BUT_FOR_A_CALL
                       : CANDIDATE_IS_WRONG;
        const struct object *caller = place_of(space, &frame).object;
        if (!caller && space_has_code(space, LIVE_ADDRESS(frame.pc), 1))
            break;
        enum link link = link_of(space, &frame, callee);
        if (link == LINK_IMPOSSIBLE && (!caller || first != LINK_CERTAIN))
            return CANDIDATE_IS_WRONG;
        if (link == LINK_IMPOSSIBLE)
            fit = CANDIDATE_FITS_BUT_FOR_A_CALL;
        has_rival |= caller == own.object && calls_through_pointer(space, &frame);
    }
    return is_from_outside && has_rival ? CANDIDATE_IS_DOUBTFUL : fit;
}

/* The innermost candidate that fits. One that nearly does yields only to a caller by name. */
static uint64_t search_stack(const struct space *space, struct unwind_frame frame,
                             struct unwind_rule rule, struct stack_window window)
{
    uint64_t near_fit = UNWIND_NO_VALUE;
    for (frame.fp = frame.sp; stack_holds(&window, frame.fp); frame.fp += UNWIND_WORD) {
        enum verdict verdict = judge(space, frame, rule, window);
        bool has_near_fit = near_fit != UNWIND_NO_VALUE;
        if (verdict == CANDIDATE_IS_DOUBTFUL)
            return UNWIND_NO_VALUE;
        if (verdict == CANDIDATE_FITS_BY_NAME || verdict == CANDIDATE_FITS)
            return verdict == CANDIDATE_FITS && has_near_fit ? near_fit : frame.fp;
        if (verdict == CANDIDATE_FITS_BUT_FOR_A_CALL && !has_near_fit)
            near_fit = frame.fp;
    }
    return near_fit;
}

struct rule_search {
    struct file_address address;
    struct unwind_rule rule;
    bool is_found;
};

static void consider_rule(void *data, struct file_address end, struct unwind_rule rule)
{
    struct rule_search *search = data;
    if (!search->is_found && end.value > search->address.value) {
        search->is_found = true;
        search->rule = rule.kind < UNWIND_GUESS ? unwind_rule_checked(rule) : search->rule;
    }
}

struct unwind_rule frame_rule_by_code(struct space *space, struct frame_cache *cache,
                                      const struct unwind_frame *frame)
{
    uint64_t key = unwind_lookup_address(frame), bits = map_get(&cache->rules, key);
    struct code_place place = place_of(space, frame);
    struct rule_search search = {place.address, .rule = unwind_rule_by_frame_pointer()};
    _Static_assert(sizeof search.rule <= sizeof bits, "a rule is kept as a map's value");
    if (bits) {
        memcpy(&search.rule, &bits, sizeof search.rule);
    } else if (place.function) {
        arch_infer_frames(place.object, place.function->address, place.function->size,
                          consider_rule, &search);
        memcpy(&bits, &search.rule, sizeof search.rule);
        map_put(&cache->rules, key, bits);
    }
    return search.rule;
}

void frame_cache_free(struct frame_cache *cache)
{
    map_free(&cache->rules);
    map_free(&cache->sizes);
}

bool frame_pointer_recover(struct space *space, struct frame_cache *cache,
                           struct unwind_frame *frame, struct unwind_rule rule,
                           struct stack_window window)
{
    struct map *sizes = &cache->sizes;
    struct code_place place = place_of(space, frame);
    if (!place.function || rule.kind == UNWIND_GUESS)
        return false;
    uint64_t key = unwind_lookup_address(frame), distance;
    if (!map_get(sizes, key))
        map_put(sizes, key,
                arch_infer_fp_distance(place.object, place.function, place.address, &distance)
                    ? distance + 1
                    : SIZE_VARIES);
    if (map_get(sizes, key) == SIZE_VARIES) {
        frame->fp = search_stack(space, *frame, rule, window);
        return false;
    }
    frame->fp = frame->sp + map_get(sizes, key) - 1;
    return true;
}
