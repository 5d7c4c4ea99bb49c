#include "source/locks/futex_calls.h"

#include "stream/names.h"

#define FRAMES_LOOKED_AT 12

/* Parts of the names of functions in which a thread waits for something to do. */
static const char *const idle_functions[] = {
    /* C, and so C++'s threads and condition variables */
    "cond_wait",
    "cond_timedwait",
    "cond_clockwait",
    "pthread_join",
    "timedjoin",
    "clockjoin",
    "barrier_wait",
    /* C++'s futures, latches and barriers, and Abseil */
    "__atomic_futex_unsigned",
    "std::latch::",
    "std::barrier<",
    "std::__tree_barrier<",
    "CondVar::Wait",
    /* Rust, whose newer way of mangling has a method's type in angle brackets */
    "Condvar::wait",
    "Condvar>::wait",
    "::Parker::park",
    "::Parker>::park",
    "thread::park",
    /* HotSpot's threads, at a safepoint */
    "WaitBarrier::wait",
    /* Go */
    "runtime.notesleep",
    "runtime.notetsleep",
};

enum verdict {
    NOT_JUDGED,
    MAY_BE_LOCK,
    IS_NAMELESS_IN_GLIBC,
    IS_NO_LOCK,
};

static bool is_idle_in(const struct catalog *catalog, uint32_t frame)
{
    SCOPED_BUFFER scratch = {0};
    if (!catalog_frame(catalog, frame)->symbol)
        return false;
    const char *name = frame_symbol_name(catalog, frame, false, &scratch);
    for (size_t i = 0; i < COUNT_OF(idle_functions); i++)
        if (strstr(name, idle_functions[i]))
            return true;
    return false;
}

static bool is_in_glibc(struct lock_source *source, uint32_t object)
{
    bool found = false;
    pthread_mutex_lock(&source->mutex);
    VECTOR_EACH (function, &source->waiting_functions)
        found |= function->object == object && function->library == LOCK_OF_GLIBC;
    pthread_mutex_unlock(&source->mutex);
    return found;
}

static enum verdict judge(struct lock_source *source, uint32_t stack)
{
    const struct catalog *catalog = source->setup->catalog;
    uint32_t at = stack;
    for (unsigned depth = 0; at && depth < FRAMES_LOOKED_AT; depth++) {
        if (is_idle_in(catalog, catalog_stack(catalog, at)->frame))
            return IS_NO_LOCK;
        at = catalog_stack(catalog, at)->caller;
    }
    if (lock_source_find_waiting_function(source, &(uint32_t){stack},
                                          &(struct waiting_function){0}))
        return IS_NO_LOCK;
    const struct frame *top = catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
    return !top->symbol && is_in_glibc(source, top->object) ? IS_NAMELESS_IN_GLIBC : MAY_BE_LOCK;
}

bool futex_operation_sleeps(uint32_t operation)
{
    uint32_t command = operation & (uint32_t)FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI;
}

bool futex_call_awaits_lock(struct lock_source *source, const struct futex_call *call)
{
    /* That is how Rust parks a thread, which shows even without symbols. */
    if (!futex_operation_sleeps(call->operation) || call->expected == UINT32_MAX)
        return false;
    if (!map_get(&source->futex_verdicts, call->stack))
        map_put(&source->futex_verdicts, call->stack, judge(source, call->stack));
    enum verdict verdict = map_get(&source->futex_verdicts, call->stack);
    /* glibc's inner locks sleep in the plain way, and pthread_join does not. */
    if (verdict == IS_NAMELESS_IN_GLIBC)
        return (call->operation & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT &&
               call->expected == GLIBC_MUTEX_CONTENDED;
    return verdict == MAY_BE_LOCK;
}
