#include "engine/reader/records.h"

#include "engine/reader/folding.h"
#include "engine/reader/values.h"
#include "stream/names.h"

static enum jump_target classify(struct interpreter *interpreter, struct image *image,
                                 uint64_t target)
{
    struct known_jump *known = &interpreter->jumps[hash_number(target) % JUMP_CACHE_SIZE];
    uint32_t generation = image->generation;
    if (known->target != target || known->image != image || known->generation != generation)
        *known = (struct known_jump){target, image, generation,
                                     image_classify_jump(image, LIVE_ADDRESS(target))};
    return known->verdict;
}

/* If what the jump leads to has its exits armed, one of those will end the call. */
static void interpret_tail(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                           uint64_t sp, struct cursor data)
{
    struct begun_calls *stack = &lane->strand->calls->current->stack;
    if (!stack->calls.count || VECTOR_LAST(&stack->calls)->sp > sp)
        return;
    if (cursor_left(&data)) {
        uint64_t address = cursor_u64(&data);
        enum jump_target target = classify(interpreter, lane->image, address);
        if (lane->block->slab && lane->block->slab->shape.has_folds)
            lane_learn_jump(lane, address, target);
        if (target == TARGET_WATCHED || (target == TARGET_LINKAGE && word >> RECORD_POINT_SHIFT)) {
            VECTOR_LAST(&stack->calls)->has_jumped = true;
            return;
        }
    }
    calls_exit(stack, &interpreter->sink, sp, EVENT_TAIL);
}

static bool is_import(const struct catalog *catalog, uint32_t point)
{
    const char *symbol = catalog_point(catalog, point)->symbol;
    const char *suffix = symbol ? strrchr(symbol, *IMPORT_SUFFIX) : NULL;
    return suffix && strcmp(suffix, IMPORT_SUFFIX) == 0;
}

/*
 * A call of FUNCTION@plt has its caller's stack pointer, so landing in the caller has left it. A
 * tail call has its own, with which the loader lands in the function once it has bound that.
 */
static void leave_imports(struct interpreter *interpreter, struct begun_calls *stack, uint64_t sp)
{
    while (stack->calls.count && VECTOR_LAST(&stack->calls)->sp == sp &&
           !VECTOR_LAST(&stack->calls)->has_jumped &&
           is_import(interpreter->catalog, VECTOR_LAST(&stack->calls)->point))
        calls_end_top(stack, &interpreter->sink, EVENT_UNWOUND);
}

void interpret_rare_record(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                           uint64_t sp, struct cursor data)
{
    struct thread_calls *calls = lane->strand->calls;
    uint64_t sp_after_return = sp + sizeof(uint64_t);
    switch (word & RECORD_KIND_MASK) {
    case RECORD_POINT:
    case RECORD_ENTER:
    case RECORD_ENTER_OPEN:
    case RECORD_ENTER_UNSEEN:
    case RECORD_RESULT:
        interpret_values(interpreter, lane, word, sp, data);
        break;
    case RECORD_TAIL:
        interpret_tail(interpreter, lane, word, sp, data);
        break;
    case RECORD_GAP:
        /* Which of the open calls ended in the gap, and when, cannot be known. */
        calls_end_all(&calls->current->stack, &interpreter->sink);
        calls->leaving_sp = 0;
        INNER_SOURCES_CALL(&interpreter->inner, see_gap, interpreter, lane);
        break;
    case RECORD_SUSPEND:
        calls->leaving_sp = sp_after_return;
        break;
    case RECORD_RESUME:
        thread_calls_land(calls, lane->strand, interpreter->catalog, &interpreter->sink,
                          sp_after_return, true);
        break;
    case RECORD_LAND: {
        bool switches = calls->leaving_sp;
        thread_calls_land(calls, lane->strand, interpreter->catalog, &interpreter->sink, sp, false);
        /* A switching function that ends in a jump has popped its return address. */
        if (switches)
            calls_exit(&calls->current->stack, &interpreter->sink, sp - sizeof(uint64_t), 0);
        else
            leave_imports(interpreter, &calls->current->stack, sp);
        break;
    }
    case RECORD_SCHEDULE:
        thread_calls_follow_scheduler(calls, lane->strand, interpreter->catalog, &interpreter->sink,
                                      word >> RECORD_POINT_SHIFT, sp, cursor_u64(&data));
        break;
    default:
        interpreter->garbled++;
    }
}

void interpreter_free(struct interpreter *interpreter)
{
    namer_free(interpreter->namer);
    VECTOR_FREE(&interpreter->sink.events);
    buffer_free(&interpreter->sink.payloads);
    undecided_free(&interpreter->sink.undecided);
}
