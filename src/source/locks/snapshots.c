#include "source/locks/snapshots.h"

#include "arch/registers.h"
#include "arch/snapshot.h"
#include "arch/unwind.h"
#include "engine/reader/stacks.h"
#include "source/locks/futex_calls.h"
#include "source/locks/lockers.h"

#include <sys/syscall.h>

#define STACK_COPY_SIZE (32 << 10)

struct snapshot {
    const struct lane *lane;
    uint64_t registers[UNWIND_REGISTERS];
    uint64_t futex; /* that it sleeps on, or 0 */
    uint64_t place; /* of that, as in struct lock_record */
    uint32_t operation, expected;
    uint32_t generation; /* of its process's code */
    /* The futex is the first word of the second half. */
    uint32_t words[2 * LOCK_WORDS];
    struct python_stack python;
    size_t stack_size;
    uint8_t stack[STACK_COPY_SIZE];
};

static void snapshot_discard(struct snapshot *snapshot)
{
    python_stack_free(&snapshot->python);
    free(snapshot);
}

/* A timed wait that has been interrupted before goes on as another call, with its arguments. */
static bool is_in_futex(const struct registers *registers)
{
    long number = registers_system_call(registers);
    return number == SYS_futex || number == SYS_restart_syscall;
}

static void note_futex(struct snapshot *snapshot, const struct registers *registers,
                       const struct memory *memory)
{
    snapshot->futex = registers_system_call_argument(registers, 0);
    snapshot->operation = (uint32_t)registers_system_call_argument(registers, 1);
    snapshot->expected = (uint32_t)registers_system_call_argument(registers, 2);
    memory_read_sparse(memory, LIVE_ADDRESS(snapshot->futex - sizeof snapshot->words / 2),
                       snapshot->words, sizeof snapshot->words);
    if (!(snapshot->operation & FUTEX_PRIVATE_FLAG)) {
        struct lock_mapping mapping = lock_mapping_at(snapshot->lane->strand->tid, snapshot->futex);
        snapshot->place = mapping.place ? mapping.place + (snapshot->futex - mapping.start) : 0;
    }
    /* If a function that takes a lock returns before another is entered, the wait was its own. */
    lock_thread_of(snapshot->lane)->attempt = (struct lock_attempt){
        registers_sp(registers).value, snapshot->futex, .flags = LOCK_IS_INHERITED};
}

void snapshot_take(struct lock_source *source, const struct lane *lane)
{
    struct registers registers;
    pid_t tid = lane->strand->tid;
    if (source->has_begun || !lane->image->was_running || !tid || !registers_read(tid, &registers))
        return;
    struct snapshot *snapshot = NEW(struct snapshot);
    struct memory memory;
    snapshot->lane = lane;
    registers_for_unwinding(&registers, snapshot->registers);
    memory_open(&memory, tid);
    snapshot->stack_size =
        memory_read_sparse(&memory, registers_sp(&registers), snapshot->stack, STACK_COPY_SIZE);
    if (is_in_futex(&registers))
        note_futex(snapshot, &registers, &memory);
    memory_close(&memory);
    if (!source->python_reader)
        source->python_reader = python_reader_new(source->setup->catalog);
    python_reader_take(
        source->python_reader,
        (struct python_thread_clues){lane->strand->pid, tid, registers_sp(&registers).value,
                                     .thread_pointer = registers_thread_pointer(&registers).value},
        &snapshot->python);
    pthread_mutex_lock(&source->mutex);
    if (source->has_begun)
        snapshot_discard(snapshot);
    else
        VECTOR_PUSH(&source->snapshots, snapshot);
    pthread_mutex_unlock(&source->mutex);
}

/* Which of the lock's words the futex is. */
static unsigned futex_index(const struct snapshot *snapshot,
                            const struct waiting_function *function)
{
    if (function->kind == LOCK_SEMAPHORE || function->kind == LOCK_FUTEX)
        return 0;
    if (function->library == LOCK_OF_MUSL)
        return function->kind == LOCK_MUTEX ? MUSL_MUTEX_STATE : MUSL_RWLOCK_STATE;
    if (function->kind == LOCK_MUTEX)
        return GLIBC_MUTEX_STATE;
    return glibc_rwlock_futex_word(snapshot->futex, snapshot->expected);
}

static uint32_t read_copied_word(uint64_t lock, unsigned index)
{
    return ((const uint32_t *)target_pointer(lock))[index];
}

static void begin_wait(struct lock_source *source, const struct snapshot *snapshot, uint32_t stack)
{
    struct waiting_function found = {.kind = LOCK_FUTEX}, *function = &found;
    struct futex_call call = {snapshot->futex, snapshot->operation, snapshot->expected, stack};
    if (!lock_source_find_waiting_function(source, &stack, &found) &&
        !futex_call_awaits_lock(source, &call))
        return;
    unsigned index = futex_index(snapshot, function);
    uint64_t offset = index * sizeof(uint32_t);
    struct lock_identity identity = {
        snapshot->lane->image, snapshot->futex - offset,
        snapshot->place && function->kind != LOCK_FUTEX ? snapshot->place - offset : 0,
        .kind = function->kind};
    struct lock_view view = {read_copied_word, (uintptr_t)&snapshot->words[LOCK_WORDS - index],
                             function->kind, function->library};
    struct locker *locker = locker_of(source, snapshot->lane);
    locker->inherited_lock = identity.address;
    locker_begin_wait(
        source, locker,
        (struct wait_start){lock_table_find(&source->table, identity, true), function->kind,
                            source->setup->start_ns, snapshot->registers[UNWIND_SP] + 1, stack,
                            function->kind == LOCK_FUTEX ? 0 : (pid_t)lock_owner(view),
                            EVENT_BEGAN_EARLIER});
}

static void read_snapshot(struct lock_source *source, const struct snapshot *snapshot)
{
    const struct lane *lane = snapshot->lane;
    struct space *space = interpreter_find_space(source->interpreter, lane, snapshot->generation);
    struct python_stack python = snapshot->python;
    uint32_t stack = space_unwind_with_python(space, snapshot->registers, snapshot->stack,
                                              snapshot->stack_size, &python);
    if (stack)
        map_put(&source->first_stacks, (uint64_t)lane->strand->tid, stack);
    /* Of several processes, the first ran on while the others were attached. */
    if (snapshot->futex && lane->strand->calls && !map_get(&source->threads, (uintptr_t)lane))
        begin_wait(source, snapshot, stack);
}

void snapshots_begin(struct lock_source *source)
{
    pthread_mutex_lock(&source->mutex);
    source->has_begun = true;
    MAP_EACH (entry, &source->threads) {
        struct locker *locker = map_value_pointer(entry->value);
        if (locker->wait.start.lock)
            lock_wait_begin_again(source, locker->lane, &locker->wait);
    }
    VECTOR_EACH (snapshot, &source->snapshots) {
        const struct lane *lane = (*snapshot)->lane;
        if (lane)
            (*snapshot)->generation = lane->image->history.generation;
    }
    source->has_unread_snapshots = true;
    pthread_mutex_unlock(&source->mutex);
}

void snapshots_read(struct lock_source *source)
{
    if (LIKELY(!source->has_unread_snapshots))
        return;
    source->has_unread_snapshots = false;
    /* The threads go on meanwhile, and had better add up. */
    VECTOR_EACH (snapshot, &source->snapshots)
        if ((*snapshot)->lane)
            lock_source_instruct(source, lock_thread_of((*snapshot)->lane));
    VECTOR_EACH (snapshot, &source->snapshots)
        if ((*snapshot)->lane)
            read_snapshot(source, *snapshot);
    snapshots_free(source);
}

void snapshots_forget(struct lock_source *source, const struct lane *lane)
{
    if ((source->has_begun && !source->has_unread_snapshots) || !lane->image->was_running)
        return;
    pthread_mutex_lock(&source->mutex);
    VECTOR_EACH (snapshot, &source->snapshots)
        if ((*snapshot)->lane == lane)
            (*snapshot)->lane = NULL;
    pthread_mutex_unlock(&source->mutex);
}

void snapshots_free(struct lock_source *source)
{
    VECTOR_EACH (snapshot, &source->snapshots)
        snapshot_discard(*snapshot);
    VECTOR_FREE(&source->snapshots);
}
