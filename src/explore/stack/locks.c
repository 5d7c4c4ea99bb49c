/*
 * From a thread's futex call to the lock that it waits for, and that lock's owner. The call has the
 * address of a word in the lock. What kind of lock that is follows from the functions on the stack
 * or, where they have no names, from the words around it.
 */
#include "arch/snapshot.h"
#include "base/clock.h"
#include "explore/stack/survey.h"
#include "process/stop.h"
#include "runtime/lock_layouts.h"

#include <sys/syscall.h>

/* Not in the headers of every system. */
#define FUTEX_LOCK_PI_ON_ANY_CLOCK 13
#define MOST_TID (1 << 22)
/* The C library's function is this near to the innermost frame. */
#define MOST_LIBRARY_FRAMES 8

/* The start of what a pthread_t of musl points to. */
struct musl_thread {
    uint64_t self, others[5];
    uint32_t tid, error_number, detach_state;
};

/* What runtime/lock_layouts.h lacks, since its hooks know that they have a lock before them. */
enum {
    GLIBC_MUTEX_USERS = 3,
    GLIBC_RWLOCK_PADDING = 4, /* and the word after it */
    GLIBC_MUTEX_TYPES = 0x3f3,
    MUSL_MUTEX_TYPES = MUSL_TYPE_HAS_OWNER | MUTEX_TYPE_SHARED,
    MUSL_MUTEX_BUSY = 16,
};

struct futex_wait {
    const struct surveyed_thread *thread;
    uint64_t address;
    uint32_t value; /* that the word had as the thread went to sleep */
    bool inherits_priority;
    enum awaited_kind named; /* by the functions on the stack; AWAITS_FUTEX if they do not say */
};

/* A lock, on the assumption that the futex is a certain one of its words. */
struct lock_copy {
    uint64_t start;
    uint32_t words[LOCK_WORDS];
};

static bool read_lock(const struct futex_wait *wait, unsigned futex_word, struct lock_copy *out)
{
    out->start = wait->address - futex_word * sizeof(uint32_t);
    return out->start % sizeof(void *) == 0 &&
           memory_read(&wait->thread->process->memory, LIVE_ADDRESS(out->start), out->words,
                       sizeof out->words);
}

static enum awaited_kind kind_by_functions(const struct catalog *catalog, uint32_t stack)
{
    static const struct {
        const char *part;
        enum awaited_kind kind;
    } functions[] = {
        {"pthread_mutex_", AWAITS_MUTEX},     {"pthread_rwlock_", AWAITS_RWLOCK},
        {"pthread_cond_", AWAITS_CONDITION},  {"sem_wait", AWAITS_SEMAPHORE},
        {"sem_timedwait", AWAITS_SEMAPHORE},  {"sem_clockwait", AWAITS_SEMAPHORE},
        {"pthread_join", AWAITS_THREAD},      {"pthread_clockjoin", AWAITS_THREAD},
        {"pthread_timedjoin", AWAITS_THREAD},
    };
    for (unsigned depth = 0; stack && depth < MOST_LIBRARY_FRAMES; depth++) {
        const struct stack_node *node = catalog_stack(catalog, stack);
        const char *symbol = catalog_frame(catalog, node->frame)->symbol;
        for (size_t i = 0; symbol && i < COUNT_OF(functions); i++)
            if (strstr(symbol, functions[i].part))
                return functions[i].kind;
        stack = node->caller;
    }
    return AWAITS_FUTEX;
}

static bool may_be(const struct futex_wait *wait, enum awaited_kind kind)
{
    return wait->named == kind || wait->named == AWAITS_FUTEX;
}

static struct surveyed_thread *thread_with_inner_id(const struct surveyed_process *process,
                                                    uint32_t id)
{
    VECTOR_EACH (thread, &process->threads)
        if (thread->snapshot.status.inner_tid == (pid_t)id &&
            thread->snapshot.state != THREAD_EXITED)
            return thread;
    return NULL;
}

/* Without a function's name to go by, only a living thread's id is evidence of a lock. */
static bool is_credible_owner(const struct futex_wait *wait, uint32_t id)
{
    return wait->named == AWAITS_FUTEX ? thread_with_inner_id(wait->thread->process, id) != NULL
                                       : id < MOST_TID;
}

static bool found(struct awaited *out, enum awaited_kind kind, uint64_t address, uint32_t owner)
{
    out->kind = kind;
    out->address.value = address;
    out->inner_owner = (pid_t)owner;
    return true;
}

static bool is_glibc_mutex(const struct futex_wait *wait, struct awaited *out)
{
    struct lock_copy mutex;
    if (!read_lock(wait, GLIBC_MUTEX_STATE, &mutex))
        return false;
    uint32_t state = mutex.words[GLIBC_MUTEX_STATE], type = mutex.words[GLIBC_MUTEX_TYPE];
    bool has_owner_in_state = type & GLIBC_TYPE_HAS_OWNER_IN_STATE;
    uint32_t owner = has_owner_in_state ? state & FUTEX_TID_MASK : mutex.words[GLIBC_MUTEX_OWNER];
    bool is_contended = has_owner_in_state
                            ? state & FUTEX_WAITERS
                            : wait->value % (1U << GLIBC_CEILING_SHIFT) == GLIBC_MUTEX_CONTENDED;
    return is_contended && !(type & ~(uint32_t)GLIBC_MUTEX_TYPES) &&
           (mutex.words[GLIBC_MUTEX_USERS] || wait->named == AWAITS_MUTEX) &&
           is_credible_owner(wait, owner) && found(out, AWAITS_MUTEX, mutex.start, owner);
}

/* One of the default type does not record its owner. */
static bool is_musl_mutex(const struct futex_wait *wait, struct awaited *out)
{
    struct lock_copy mutex;
    if (!read_lock(wait, MUSL_MUTEX_STATE, &mutex) ||
        (mutex.words[MUSL_MUTEX_TYPE] & ~(uint32_t)MUSL_MUTEX_TYPES) ||
        (!wait->inherits_priority && !(wait->value & FUTEX_WAITERS)))
        return false;
    if (!(mutex.words[MUSL_MUTEX_TYPE] & MUSL_TYPE_HAS_OWNER))
        return wait->value == (FUTEX_WAITERS | MUSL_MUTEX_BUSY) &&
               found(out, AWAITS_MUTEX, mutex.start, 0);
    uint32_t owner = mutex.words[MUSL_MUTEX_STATE] & FUTEX_TID_MASK;
    return is_credible_owner(wait, owner) && found(out, AWAITS_MUTEX, mutex.start, owner);
}

static bool is_musl_rwlock(const struct futex_wait *wait, struct awaited *out)
{
    if (wait->named != AWAITS_RWLOCK || !(wait->value & FUTEX_WAITERS))
        return false;
    uint32_t holders = wait->value & INT32_MAX;
    out->readers = holders == MUSL_RWLOCK_WRITTEN ? 0 : holders;
    return found(out, AWAITS_RWLOCK, wait->address, 0);
}

static bool is_glibc_rwlock(const struct futex_wait *wait, struct awaited *out)
{
    struct lock_copy lock;
    if (!read_lock(wait, glibc_rwlock_futex_word(wait->address, wait->value), &lock) ||
        lock.words[GLIBC_RWLOCK_PADDING] || lock.words[GLIBC_RWLOCK_PADDING + 1])
        return false;
    uint32_t state = lock.words[GLIBC_RWLOCK_STATE];
    bool is_written = state & GLIBC_RWLOCK_WRITE_PHASE;
    uint32_t owner = is_written ? lock.words[GLIBC_RWLOCK_OWNER] : 0;
    if (!(state & GLIBC_RWLOCK_HAS_WRITER) || !is_credible_owner(wait, owner))
        return false;
    out->readers = is_written ? 0 : state >> GLIBC_RWLOCK_READER_SHIFT;
    return found(out, AWAITS_RWLOCK, lock.start, owner);
}

static bool is_musl_join(const struct futex_wait *wait, struct awaited *out)
{
    struct musl_thread thread;
    uint64_t start = wait->address - offsetof(struct musl_thread, detach_state);
    return memory_read(&wait->thread->process->memory, LIVE_ADDRESS(start), &thread,
                       sizeof thread) &&
           thread.self == start && thread_with_inner_id(wait->thread->process, thread.tid) &&
           found(out, AWAITS_THREAD, start, thread.tid);
}

/*
 * glibc waits on a word in the thread's descriptor, which starts at a multiple of 64 with a pointer
 * to itself. The word is the thread's id or, in later versions, a state that lies soon after it.
 */
static bool is_glibc_join(const struct futex_wait *wait, struct awaited *out)
{
    enum {
        ALIGNMENT = 64,
        MOST_OFFSET = 2048,
    };
    const struct surveyed_process *process = wait->thread->process;
    if (!out->is_shared)
        return false;
    for (uint64_t start = align_down(wait->address, ALIGNMENT), self;
         wait->address - start < MOST_OFFSET &&
         memory_read(&process->memory, LIVE_ADDRESS(start), &self, sizeof self);
         start -= ALIGNMENT) {
        uint32_t tid = wait->value;
        if (self != start ||
            (wait->named == AWAITS_THREAD &&
             !memory_read(&process->memory, LIVE_ADDRESS(start + glibc_thread_id_offset), &tid,
                          sizeof tid)))
            continue;
        return thread_with_inner_id(process, tid) && found(out, AWAITS_THREAD, start, tid);
    }
    return false;
}

static void identify(const struct futex_wait *wait, struct awaited *out)
{
    if ((may_be(wait, AWAITS_THREAD) && (is_musl_join(wait, out) || is_glibc_join(wait, out))) ||
        (may_be(wait, AWAITS_MUTEX) && (is_glibc_mutex(wait, out) || is_musl_mutex(wait, out))) ||
        (may_be(wait, AWAITS_RWLOCK) && (is_musl_rwlock(wait, out) || is_glibc_rwlock(wait, out))))
        return;
    /* The kernel itself requires such a word to hold the id of its owner. */
    uint32_t word = 0;
    if (wait->inherits_priority)
        memory_read(&wait->thread->process->memory, LIVE_ADDRESS(wait->address), &word,
                    sizeof word);
    bool is_lock = wait->named != AWAITS_CONDITION && wait->named != AWAITS_SEMAPHORE;
    found(out, is_lock ? AWAITS_FUTEX : wait->named, wait->address, word & FUTEX_TID_MASK);
}

void survey_find_awaited(struct survey *survey, struct surveyed_thread *thread)
{
    const struct snapshot *snapshot = &thread->snapshot;
    const uint64_t *arguments = snapshot->call.arguments;
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    bool inherits_priority = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI_ON_ANY_CLOCK;
    struct awaited *awaited = &thread->awaited;
    *awaited = (struct awaited){0};
    if (snapshot->state == THREAD_RUNNING || !snapshot->is_in_system_call ||
        snapshot->call.number != SYS_futex ||
        (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && !inherits_priority))
        return;
    awaited->is_shared = !(arguments[1] & FUTEX_PRIVATE_FLAG);
    awaited->has_timeout = arguments[3];
    identify(&(struct futex_wait){thread, arguments[0], (uint32_t)arguments[2], inherits_priority,
                                  kind_by_functions(survey->catalog, thread->stack.id)},
             awaited);
    SCOPED_BUFFER name = {0};
    if (awaited->kind != AWAITS_THREAD &&
        space_name_data(thread->process->code.space, awaited->address, &name))
        awaited->name = pool_text(&survey->pool, buffer_string(&name), name.size);
}

static struct surveyed_thread *find_owner(const struct survey *survey,
                                          const struct surveyed_thread *waiter)
{
    uint32_t id = (uint32_t)waiter->awaited.inner_owner;
    struct surveyed_thread *owner = id ? thread_with_inner_id(waiter->process, id) : NULL;
    VECTOR_EACH (process, &survey->processes)
        if (id && !owner && waiter->awaited.is_shared)
            owner = thread_with_inner_id(*process, id);
    return owner;
}

static struct surveyed_thread *blocker_of(const struct surveyed_thread *thread)
{
    return thread->awaited.has_timeout ? NULL : thread->awaited.owner;
}

/*
 * The threads were seen one after another, and the locks later still. So a cycle counts only if
 * each of its threads is in the same call now as then: none can have let go of a lock in between.
 */
static bool still_waits(const struct surveyed_thread *thread)
{
    const struct snapshot *then = &thread->snapshot;
    if (then->known == KNOWS_PLACE)
        return snapshot_still_holds(then);
    SCOPED(snapshot_free) struct snapshot now = {0};
    for (uint64_t start = clock_now(); snapshot_look(&now, then->tid, 0) &&
                                       now.state == THREAD_RUNNING &&
                                       clock_now() - start < NS_PER_SECOND;)
        stop_pause(start);
    /* Our stop took it off its CPU once, and its going back to sleep once more. */
    return now.is_in_system_call && memcmp(&now.call, &then->call, sizeof now.call) == 0 &&
           now.status.sleeps <= then->status.sleeps + 2;
}

static void find_cycle(struct survey *survey, struct surveyed_thread *first, size_t most_steps)
{
    thread_cycle cycle = {0};
    struct surveyed_thread *next = first;
    do {
        VECTOR_PUSH(&cycle, next);
        next = blocker_of(next);
    } while (next && next != first && !next->is_deadlocked && cycle.count < most_steps);
    bool is_deadlock = next == first;
    VECTOR_EACH (member, &cycle)
        is_deadlock = is_deadlock && still_waits(*member);
    if (!is_deadlock) {
        VECTOR_FREE(&cycle);
        return;
    }
    VECTOR_EACH (member, &cycle)
        (*member)->is_deadlocked = true;
    VECTOR_PUSH(&survey->deadlocks, cycle);
}

void survey_find_deadlocks(struct survey *survey)
{
    size_t count = 0;
    VECTOR_EACH (process, &survey->processes) {
        VECTOR_EACH (thread, &(*process)->threads)
            thread->awaited.owner = find_owner(survey, thread);
        count += (*process)->threads.count;
    }
    VECTOR_EACH (process, &survey->processes)
        VECTOR_EACH (thread, &(*process)->threads)
            if (!thread->is_deadlocked)
                find_cycle(survey, thread, count);
}

const char *awaited_kind_name(enum awaited_kind kind)
{
    static const char *const names[] = {
        [AWAITS_MUTEX] = "mutex",         [AWAITS_RWLOCK] = "rwlock",
        [AWAITS_THREAD] = "thread",       [AWAITS_CONDITION] = "condition",
        [AWAITS_SEMAPHORE] = "semaphore", [AWAITS_FUTEX] = "futex",
    };
    return names[kind];
}
