#include "source/locks/records.h"

#include "engine/reader/stacks.h"
#include "source/locks/lockers.h"
#include "source/locks/snapshots.h"

/* One record on its way to becoming events. */
struct message {
    struct lock_source *source;
    struct locker *locker;
    struct lock_record record;
    struct lock_claim claim;
    uint32_t stack;
    struct known_space known;
    uint64_t now;
};

static struct lock_identity identity_of(const struct message *message)
{
    const struct lock_record *record = &message->record;
    return (struct lock_identity){message->locker->lane->image, record->lock, record->place,
                                  record->kind, record->flags & LOCK_IS_GIL};
}

static struct lock *find_lock(const struct message *message, bool is_contended)
{
    return lock_table_find(&message->source->table, identity_of(message), is_contended);
}

static bool is_owner(const struct message *message)
{
    return (pid_t)message->record.owner == message->locker->lane->strand->tid;
}

static void begin_wait(struct message *message, struct lock *lock, uint64_t since_ns)
{
    const struct lock_record *record = &message->record;
    /* It lies inside the call of the function that waits, which a probe may time too. */
    locker_begin_wait(message->source, message->locker,
                      (struct wait_start){lock, record->kind, since_ns, record->sp - 1,
                                          message->stack, .owner = (pid_t)record->owner});
}

static void read_wait(struct message *message)
{
    message->locker->reenters = (message->record.flags & LOCK_MAY_BE_OWN) && is_owner(message);
    if (!message->locker->reenters)
        begin_wait(message, find_lock(message, true), message->now);
}

/* The lock that the thread has just stopped waiting for, or NULL if it has not waited. */
static struct lock *find_awaited(struct message *message)
{
    const struct lock_record *record = &message->record;
    struct locker *locker = message->locker;
    if (record->flags & LOCK_WAS_SLOW) {
        struct lock *lock = lock_table_peek(&message->source->table, identity_of(message));
        uint64_t since_ns = lock_ticks_as_ns(message->source, record->since);
        if (lock && (lock_had_turn_since(lock, since_ns) || record->action == LOCK_RECORD_FAILED))
            begin_wait(message, lock, since_ns);
    }
    return locker->wait.start.lock;
}

static void add_hold(struct message *message, struct hold hold)
{
    struct locker *locker = message->locker;
    struct hold *earlier = locker_find_hold(locker, hold.address);
    bool reenters = (message->record.flags & LOCK_IS_REENTERED) || locker->reenters;
    if (earlier && (reenters || hold.kind == LOCK_READ)) {
        earlier->depth++;
        return locker_write_hold(message->source, locker, &hold, HOLD_UNTIMED, 0);
    }
    if (earlier)
        locker_drop_hold(message->source, locker, earlier);
    locker_add_hold(locker, hold);
}

static void read_end_of_attempt(struct message *message)
{
    const struct lock_record *record = &message->record;
    struct locker *locker = message->locker;
    bool is_taken = record->action == LOCK_RECORD_TAKEN;
    struct hold hold = {
        find_awaited(message), record->lock,
        record->kind,          message->stack,
        record->caller,        .since_ns = lock_ticks_as_ns(message->source, record->taken)};
    if (hold.lock) {
        hold.kind = locker->wait.start.kind;
        hold.stack = locker->wait.start.stack;
        hold.address = record->flags & LOCK_IS_INHERITED ? locker->inherited_lock : hold.address;
        hold.wait_ns =
            locker_end_wait(message->source, locker, is_taken ? WAIT_SUCCEEDED : WAIT_FAILED);
    } else if (is_taken && !(record->flags & LOCK_IS_INHERITED)) {
        hold.lock = find_lock(message, false);
    }
    if (is_taken && hold.lock) {
        add_hold(message, hold);
        if (record->flags & LOCK_CLAIMS_SLOT)
            locker_claim_slot(message->source, locker, hold.lock, record, message->claim);
    }
    locker->reenters = false;
}

/*
 * For a hold whose start has no stack, that of its release stands in. Where one function both takes
 * and releases the lock, the two differ only in its line, which is known.
 */
static uint32_t holder_stack(struct message *message, uint64_t taker)
{
    const struct lane *lane = message->locker->lane;
    struct interpreter *interpreter = message->source->interpreter;
    struct space *space =
        interpreter_find_space(interpreter, lane, lane->image->history.generation_read);
    size_t depth = lane->strand->stack.count;
    if (!message->stack)
        return taker ? space_stack(space, &taker, 1, true) : 0;
    if (!taker || depth < 2)
        return message->stack;
    struct function_place takes = space_function(space, LIVE_ADDRESS(taker - 1));
    struct function_place releases =
        space_function(space, LIVE_ADDRESS(message->record.caller - 1));
    if (takes.object != releases.object || takes.address.value != releases.address.value)
        return message->stack;
    uint64_t path = lane->strand->stack.items[depth - 2];
    return namer_push(interpreter->namer, space, space_layout(space), taker, (uint32_t)path, &path);
}

static void add_turn(struct message *message, const struct hold *hold)
{
    const struct contention *contention = hold->lock->contention;
    if (!(message->record.flags & LOCK_HAS_WAITERS) && !(contention && contention->waits.count))
        return;
    uint32_t stack = hold->stack ? hold->stack : holder_stack(message, hold->caller);
    /* Python runs on with the GIL, so where it has to give it up says more than where it got it. */
    if ((message->record.flags & LOCK_IS_GIL) && message->stack)
        stack = message->stack;
    lock_add_turn(
        message->source, hold->lock,
        (struct turn){hold->since_ns, message->now, stack, message->locker->lane->strand->tid});
}

/* Of a semaphore, a lock that was taken before sonde came, or one that another thread took. */
static void release_unheld(struct message *message)
{
    const struct lock_record *record = &message->record;
    struct lock *lock = record->flags & LOCK_HAS_WAITERS
                            ? find_lock(message, true)
                            : lock_table_peek(&message->source->table, identity_of(message));
    if (!lock || ((record->flags & LOCK_MAY_BE_OWN) && !is_owner(message)))
        return;
    add_turn(message, &(struct hold){.lock = lock});
    if (record->kind == LOCK_MUTEX)
        lock->foreign_release_ns = message->now;
    if (record->flags & LOCK_IS_FOREIGN)
        catalog_warn(message->source->setup->catalog,
                     "a mutex was unlocked by another thread than the one that locked it, so the "
                     "times of some holds may be missing");
}

static void read_release(struct message *message)
{
    const struct lock_record *record = &message->record;
    struct locker *locker = message->locker;
    struct hold quiet, *hold = locker_find_hold(locker, record->lock);
    if (record->flags & LOCK_WAS_QUIET) {
        quiet = (struct hold){find_lock(message, true), record->lock, record->kind,
                              .caller = record->taker,
                              .since_ns = lock_ticks_as_ns(message->source, record->since)};
        hold = &quiet;
    }
    if (!hold)
        return release_unheld(message);
    if (hold->depth) {
        hold->depth--;
        return;
    }
    if (hold->lock == message->source->table.others && (record->flags & LOCK_HAS_WAITERS))
        hold->lock = find_lock(message, true);
    add_turn(message, hold);
    locker_write_hold(message->source, locker, hold, HOLD_RELEASED, message->now);
    if (hold != &quiet)
        locker_remove_hold(locker, hold);
}

/* A handler may release a lock while its thread waits, but takes none. */
static bool abandons_wait(const struct message *message)
{
    const struct lock_record *record = &message->record;
    if (message->locker->wait.start.kind == LOCK_FUTEX)
        return record->action != LOCK_RECORD_RELEASE && record->action != LOCK_RECORD_RENEW;
    if (record->action == LOCK_RECORD_TAKEN || record->action == LOCK_RECORD_FAILED)
        return !(record->flags & (LOCK_WAS_BUSY | LOCK_IS_INHERITED));
    return record->action == LOCK_RECORD_WAIT;
}

bool locks_interpret(struct inner_source *inner, struct interpreter *interpreter,
                     const struct lane *lane, uint32_t word, struct cursor data)
{
    (void)word;
    struct message message = {lock_source_of(inner), .now = interpreter->sink.time};
    const void *record = cursor_take(&data, sizeof message.record);
    if (data.failed)
        return false;
    memcpy(&message.record, record, sizeof message.record);
    if (message.record.flags & LOCK_CLAIMS_SLOT) {
        message.claim.serial = cursor_u64(&data);
        message.claim.count = cursor_u64(&data);
        message.claim.ticks = cursor_u64(&data);
    }
    message.source->interpreter = interpreter;
    snapshots_read(message.source);
    message.locker = locker_of(message.source, lane);
    if (cursor_left(&data))
        message.stack = interpret_stack(interpreter, lane, &data, &message.known);
    if (data.failed || message.record.action >= LOCK_RECORD_COUNT ||
        message.record.kind >= LOCK_FUTEX)
        return false;

    if (message.locker->wait.start.lock && abandons_wait(&message))
        locker_end_wait(message.source, message.locker, WAIT_ABANDONED);
    if (message.record.action == LOCK_RECORD_WAIT)
        read_wait(&message);
    else if (message.record.action == LOCK_RECORD_RELEASE)
        read_release(&message);
    else if (message.record.action == LOCK_RECORD_RENEW)
        lock_table_renew(&message.source->table, identity_of(&message));
    else
        read_end_of_attempt(&message);
    return true;
}
