#include "runtime/locks.h"

#include "runtime/probe.h"
#include "runtime/ring.h"

#include <asm/errno.h>

#define OUT_OF_LINE __attribute__((noinline))
#define IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

enum {
    /* One of the C library's functions calls another within so much stack; no handler fits. */
    DEEPEST_NESTING = 512,
    HOLDS_UNTIL_COOL = 8,
};

struct hook_call {
    struct thread_block *block;
    struct lock_thread *thread;
};

static ALWAYS_INLINE uint64_t sp_of(struct hook_call call)
{
    return call.block->registers[SP_REGISTER];
}

/* A bad pointer is the program's own to trip over. */
static ALWAYS_INLINE uint32_t read_word(uint64_t lock, unsigned index)
{
    uint64_t pair = 0;
    bool is_read = guarded_load(lock + index / 2 * sizeof pair, &pair);
    return is_read ? (uint32_t)(pair >> index % 2 * 32) : 0;
}

static ALWAYS_INLINE struct lock_view view_of(uint64_t lock, unsigned kind, unsigned library)
{
    return (struct lock_view){read_word, lock, kind, library};
}

static ALWAYS_INLINE struct lock_slot *slot_of(struct lock_thread *thread, uint64_t lock)
{
    return &thread->slots[lock_hash(lock, LOCK_SLOT_BITS)];
}

static ALWAYS_INLINE struct lock_epoch *epoch_of(const struct lock_thread *thread, uint64_t lock)
{
    struct lock_epochs *epochs = target_pointer(thread->epochs);
    return &epochs->all[lock_hash(lock, LOCK_EPOCH_BITS)];
}

/* Asks the tracer about a mapping that is new to the thread, after which the hook runs again. */
static uint64_t place_of(struct hook_call call, struct lock_view view)
{
    if (!lock_may_be_shared(view))
        return 0;
    const struct lock_epochs *epochs = target_pointer(call.thread->epochs);
    const uint32_t unmappings = epochs->unmappings;
    for (unsigned i = 0; i < LOCK_MAPPINGS && call.thread->unmappings != unmappings; i++)
        call.thread->mappings[i].size = 0;
    IN_ORDER();
    call.thread->unmappings = unmappings;
    for (unsigned i = 0; i < LOCK_MAPPINGS; i++) {
        const struct lock_mapping *mapping = &call.thread->mappings[i];
        if (view.lock - mapping->start < mapping->size)
            return mapping->place ? mapping->place + (view.lock - mapping->start) : 0;
    }
    call.thread->wanted_mapping = view.lock;
    ring_for_tracer(call.block);
    return 0;
}

struct message {
    struct lock_record record;
    struct lock_claim claim;
    bool has_stack;
    unsigned change_count;
    struct word_change changes[RING_MOST_CHANGES];
};

static ALWAYS_INLINE void begin_message(struct message *message, struct hook_call call,
                                        enum lock_record_action action, struct lock_view view)
{
    message->record = (struct lock_record){action, view.kind, .lock = view.lock, .sp = sp_of(call),
                                           .caller = stack_word_at(sp_of(call))};
    message->has_stack = false;
    message->change_count = 0;
}

static ALWAYS_INLINE void add_change(struct message *message, volatile void *word, uint64_t value)
{
    message->changes[message->change_count++] = (struct word_change){word, value};
}

/* The changes are made together with the record, and not at all if that is dropped. */
static bool send(struct hook_call call, const struct message *message)
{
    uint8_t *start = probe_scratch_of(call.block)->record, *end = start + sizeof message->record;
    __builtin_memcpy(start, &message->record, sizeof message->record);
    if (message->record.flags & LOCK_CLAIMS_SLOT) {
        __builtin_memcpy(end, &message->claim, sizeof message->claim);
        end += sizeof message->claim;
    }
    if (message->has_stack)
        end = stack_note_write(end, call.block, STACK_FROM_CALLER);
    call.thread->is_used = true;
    bool is_written =
        ring_write_changing(call.block, source_word(INNER_SOURCE_LOCKS, 0), start,
                            (uint32_t)(end - start), message->changes, message->change_count);
    if (message->has_stack)
        stack_note_done(call.block, is_written);
    return is_written;
}

/* Whether this call is part of the open attempt, as musl's pthread_mutex_trylock can be. */
OUT_OF_LINE static bool continues_attempt(struct hook_call call, uint64_t lock, uint32_t word)
{
    struct lock_attempt *attempt = &call.thread->attempt;
    if (attempt->flags & LOCK_IS_INHERITED) {
        attempt->inner_sp = sp_of(call);
        return attempt->lock - lock < LOCK_WORDS * sizeof(uint32_t);
    }
    return attempt->lock == lock && attempt->word != word &&
           attempt->sp - sp_of(call) <= DEEPEST_NESTING &&
           stack_word_at(attempt->sp) == attempt->caller;
}

OUT_OF_LINE static void meet_busy_lock(struct hook_call call, const struct lock_site *site)
{
    struct lock_attempt *attempt = &call.thread->attempt;
    struct lock_view view = view_of(attempt->lock, site->kind, site->library);
    uint32_t owner = lock_owner(view);
    bool knows_owner = owner && lock_knows_its_owner(view);
    if (knows_owner && owner == call.thread->tid)
        attempt->flags |= LOCK_IS_REENTERED;
    else if (knows_owner && !call.thread->tid)
        attempt->flags |= LOCK_MAY_BE_OWN;
    if (attempt->flags & (LOCK_IS_REENTERED | LOCK_IS_TRIED)) {
        IN_ORDER();
        attempt->sp = sp_of(call);
        return;
    }
    attempt->flags |= LOCK_WAS_BUSY;
    uint64_t place = place_of(call, view);
    struct message message;
    begin_message(&message, call, LOCK_RECORD_WAIT, view);
    message.record.flags = attempt->flags;
    message.record.owner = owner;
    message.record.place = place;
    message.record.since = attempt->since;
    message.has_stack = true;
    IN_ORDER();
    attempt->sp = sp_of(call);
    send(call, &message);
}

static ALWAYS_INLINE void begin_attempt(struct hook_call call, const struct lock_site *site,
                                        uint32_t word, struct lock_view view)
{
    struct lock_attempt *attempt = &call.thread->attempt;
    attempt->sp = 0;
    IN_ORDER();
    attempt->lock = view.lock;
    attempt->caller = stack_word_at(sp_of(call));
    attempt->word = word;
    attempt->flags = site->action == LOCK_SITE_TRY ? LOCK_IS_TRIED : 0;
    attempt->kind = view.kind;
    attempt->library = view.library;
    attempt->since = raw_ticks();
    attempt->handovers = epoch_of(call.thread, view.lock)->handovers;
    if (UNLIKELY(lock_is_busy(view)))
        return meet_busy_lock(call, site);
    IN_ORDER();
    attempt->sp = sp_of(call);
}

/* A new place in the code may dip into the next burst. */
static ALWAYS_INLINE bool is_stack_due(const struct lock_thread *thread,
                                       const struct lock_slot *slot, uint64_t now)
{
    if (slot->taker != thread->attempt.caller)
        now += LOCK_STACK_BURST * thread->stack_period;
    return now >= thread->stack_due || slot->heat;
}

static void pay_for_stack(struct lock_thread *thread, uint64_t now)
{
    uint64_t period = thread->stack_period, earliest = now - LOCK_STACK_BURST * period;
    thread->stack_due = (thread->stack_due > earliest ? thread->stack_due : earliest) + period;
    if (thread->stack_due > now + 2 * LOCK_STACK_BURST * period)
        thread->stack_due = now + 2 * LOCK_STACK_BURST * period;
}

/* A lock in shared memory gets no slot, since another process may renew it unseen. */
static void tend_slot(struct hook_call call, struct message *message, uint64_t now)
{
    struct lock_thread *thread = call.thread;
    const struct lock_record *record = &message->record;
    struct lock_slot *slot = slot_of(thread, record->lock);
    uint64_t renewals = epoch_of(thread, record->lock)->renewals;
    bool is_own = slot->lock == record->lock && slot->renewals == renewals;
    bool has_waited = record->flags & (LOCK_WAS_BUSY | LOCK_WAS_SLOW);
    if (!(record->flags & (LOCK_WAS_BUSY | LOCK_IS_REENTERED)))
        message->has_stack = has_waited || is_stack_due(thread, slot, now);
    if (message->has_stack)
        pay_for_stack(thread, now);
    if (slot->since && slot->lock == record->lock) {
        /* Nothing that this thread did has ended the quiet hold before this one. */
        add_change(message, &slot->count, slot->count + 1);
        add_change(message, &slot->since, 0);
        add_change(message, &slot->depth, 0);
        return;
    }
    if (slot->since || record->place)
        return;
    slot->heat = record->flags & LOCK_WAS_BUSY ? HOLDS_UNTIL_COOL
                 : is_own && slot->heat        ? slot->heat - 1
                                               : 0;
    slot->has_stack = message->has_stack || (record->flags & (LOCK_WAS_BUSY | LOCK_IS_REENTERED));
    slot->taker = record->caller;
    if (is_own)
        return;
    /* Until the commit it is nobody's. */
    slot->lock = 0;
    IN_ORDER();
    slot->renewals = renewals;
    message->claim = (struct lock_claim){++slot->serial, slot->count, slot->ticks};
    message->record.flags |= LOCK_CLAIMS_SLOT;
    add_change(message, &slot->lock, record->lock);
}

/* Whether a thread that found the lock free may have lost the race for it, and waited. */
static bool may_have_waited(const struct lock_thread *thread, bool is_taken, uint64_t place)
{
    const struct lock_attempt *attempt = &thread->attempt;
    return !attempt->flags &&
           (!is_taken || place ||
            attempt->handovers != epoch_of(thread, attempt->lock)->handovers) &&
           raw_ticks() - attempt->since > thread->slow_ticks;
}

OUT_OF_LINE static void tell_of_end(struct hook_call call, bool is_taken)
{
    struct lock_attempt *attempt = &call.thread->attempt;
    struct lock_view view = view_of(attempt->lock, attempt->kind, attempt->library);
    uint64_t place = attempt->flags & LOCK_IS_INHERITED ? 0 : place_of(call, view);
    uint16_t flags = may_have_waited(call.thread, is_taken, place) ? LOCK_WAS_SLOW : attempt->flags;
    if (!is_taken && !(flags & (LOCK_WAS_BUSY | LOCK_WAS_SLOW | LOCK_IS_INHERITED))) {
        attempt->sp = 0;
        return;
    }
    struct message message;
    begin_message(&message, call, is_taken ? LOCK_RECORD_TAKEN : LOCK_RECORD_FAILED, view);
    message.record.flags = flags;
    message.record.place = place;
    message.record.since = attempt->since;
    message.record.taken = raw_ticks();
    message.has_stack = flags & LOCK_WAS_SLOW;
    if (!(flags & LOCK_IS_INHERITED)) {
        if (is_taken && view.kind != LOCK_READ && lock_owner(view) - 1 < FUTEX_TID_MASK)
            call.thread->tid = lock_owner(view);
        if (is_taken)
            tend_slot(call, &message, attempt->since);
    }
    add_change(&message, &attempt->sp, 0);
    if (!send(call, &message))
        attempt->sp = 0;
}

/* For a lock that the thread holds quietly already. A semaphore need never be given back. */
OUT_OF_LINE static void take_again(struct hook_call call, struct lock_slot *slot)
{
    struct lock_attempt *attempt = &call.thread->attempt;
    if (slot->since == attempt->since) {
        /* The hook was cut short just after it had begun this hold. */
        attempt->sp = 0;
        return;
    }
    bool nests = attempt->kind == LOCK_READ || (attempt->flags & LOCK_IS_REENTERED);
    struct word_change changes[] = {
        {&attempt->sp, 0},
        {&slot->count, slot->count + 1},
        {nests ? &slot->depth : &slot->since, nests ? slot->depth + 1 : attempt->since},
    };
    effect_commit(call.block, changes, 3, true);
}

/* A quiet hold counts from the start of its attempt, which saves reading the clock again. */
OUT_OF_LINE static void end_attempt(struct hook_call call)
{
    struct lock_thread *thread = call.thread;
    struct lock_attempt *attempt = &thread->attempt;
    uint32_t result = (uint32_t)call.block->registers[RESULT_REGISTER];
    if (UNLIKELY(result || (attempt->flags & (LOCK_WAS_BUSY | LOCK_IS_INHERITED))))
        return tell_of_end(call, !result || result == EOWNERDEAD);
    struct lock_slot *slot = slot_of(thread, attempt->lock);
    const struct lock_epoch *epoch = epoch_of(thread, attempt->lock);
    if (UNLIKELY(slot->lock != attempt->lock))
        return tell_of_end(call, true);
    if (UNLIKELY(slot->since) && (slot->since == attempt->since || attempt->kind != LOCK_SEMAPHORE))
        return take_again(call, slot);
    if (UNLIKELY(!thread->adds_up || slot->renewals != epoch->renewals ||
                 attempt->handovers != epoch->handovers || (attempt->flags & LOCK_IS_REENTERED) ||
                 is_stack_due(thread, slot, attempt->since)))
        return tell_of_end(call, true);
    slot->taker = attempt->caller;
    slot->kind = attempt->kind;
    if (UNLIKELY(slot->since))
        return take_again(call, slot);
    IN_ORDER();
    slot->since = attempt->since;
    attempt->sp = 0;
}

OUT_OF_LINE static void tell_of_release(struct hook_call call, const struct lock_site *site,
                                        uint64_t lock)
{
    struct lock_view view = view_of(lock, site->kind, site->library);
    struct lock_slot *slot = slot_of(call.thread, lock);
    bool has_slot = slot->lock == lock, is_quiet = has_slot && slot->since;
    struct message message;
    begin_message(&message, call, LOCK_RECORD_RELEASE, view);
    uint32_t owner = view.kind == LOCK_MUTEX ? lock_owner(view) : 0;
    bool is_foreign = owner && call.thread->tid && owner != call.thread->tid && !is_quiet;
    if (owner && lock_knows_its_owner(view)) {
        if (is_foreign)
            return;
        message.record.flags |= call.thread->tid ? 0 : LOCK_MAY_BE_OWN;
    }
    message.record.owner = owner;
    message.record.flags |= is_foreign ? LOCK_IS_FOREIGN : 0;
    message.record.place = place_of(call, view);
    if (lock_has_waiters(view)) {
        message.record.flags |= LOCK_HAS_WAITERS;
        __atomic_fetch_add(&epoch_of(call.thread, lock)->handovers, 1, __ATOMIC_RELAXED);
        /* A semaphore is often posted by a thread that never took it. */
        message.has_stack =
            is_quiet || !has_slot || !slot->has_stack || view.kind == LOCK_SEMAPHORE;
        if (has_slot)
            slot->heat = HOLDS_UNTIL_COOL;
    }
    if (is_quiet) {
        message.record.flags |= LOCK_WAS_QUIET;
        message.record.kind = slot->kind;
        message.record.since = slot->since;
        message.record.taker = slot->taker;
        add_change(&message, &slot->since, 0);
    }
    if (!send(call, &message) && is_quiet)
        slot->since = 0;
}

static ALWAYS_INLINE void release(struct hook_call call, const struct lock_site *site,
                                  struct lock_view view)
{
    struct lock_slot *slot = slot_of(call.thread, view.lock);
    uint64_t since = slot->since;
    if (UNLIKELY(slot->lock != view.lock || !since))
        return tell_of_release(call, site, view.lock);
    if (UNLIKELY(slot->depth))
        return effect_commit(call.block, &(struct word_change){&slot->depth, slot->depth - 1}, 1,
                             true);
    if (UNLIKELY(lock_has_waiters(view)))
        return tell_of_release(call, site, view.lock);
    struct word_change changes[] = {
        {&slot->since, 0},
        {&slot->count, slot->count + 1},
        {&slot->ticks, slot->ticks + (raw_ticks() - since)},
    };
    effect_commit(call.block, changes, 3, true);
}

static void renew(struct hook_call call, struct lock_view view)
{
    struct message message;
    begin_message(&message, call, LOCK_RECORD_RENEW, view);
    message.record.place = place_of(call, view);
    __atomic_fetch_add(&epoch_of(call.thread, view.lock)->renewals, 1, __ATOMIC_RELAXED);
    send(call, &message);
}

static ALWAYS_INLINE uint64_t lock_argument(struct hook_call call, unsigned index)
{
    return call.block->registers[argument_register(index)];
}

/* Another file may be mapped there next, as when one named semaphore follows another. */
static void unmap(struct hook_call call)
{
    struct lock_epochs *epochs = target_pointer(call.thread->epochs);
    uint64_t start = lock_argument(call, 0), size = lock_argument(call, 1);
    for (unsigned i = 0; i < LOCK_MAPPINGS; i++) {
        const struct lock_mapping *mapping = &call.thread->mappings[i];
        if (mapping->size &&
            (mapping->start - start < size || start - mapping->start < mapping->size))
            __atomic_fetch_add(&epochs->unmappings, 1, __ATOMIC_RELAXED);
    }
}

static ALWAYS_INLINE const struct lock_site *own_part(const struct probe_site *site)
{
    return (const struct lock_site *)(site + 1);
}

OUT_OF_LINE static void enter_any(struct hook_call call, const struct probe_site *site)
{
    const struct lock_site *own = own_part(site);
    struct lock_view view = view_of(lock_argument(call, own->argument), own->kind, own->library);
    if (own->action == LOCK_SITE_RELEASE)
        release(call, own, view);
    else if (own->action == LOCK_SITE_RENEW)
        renew(call, view);
    else if (own->action == LOCK_SITE_UNMAP)
        unmap(call);
    else if (!call.thread->attempt.sp || !continues_attempt(call, view.lock, site->word))
        begin_attempt(call, own, site->word, view);
}

/* The same again, compiled for each of glibc's usual locks. */
#define FOR_GLIBC(name, step)                                                          \
    OUT_OF_LINE static void name(struct hook_call call, const struct probe_site *site) \
    {                                                                                  \
        step;                                                                          \
    }
#define GLIBC_VIEW(kind) view_of(lock_argument(call, 0), kind, LOCK_OF_GLIBC)

FOR_GLIBC(take_mutex, begin_attempt(call, own_part(site), site->word, GLIBC_VIEW(LOCK_MUTEX)))
FOR_GLIBC(take_to_read, begin_attempt(call, own_part(site), site->word, GLIBC_VIEW(LOCK_READ)))
FOR_GLIBC(take_to_write, begin_attempt(call, own_part(site), site->word, GLIBC_VIEW(LOCK_WRITE)))
FOR_GLIBC(release_mutex, release(call, own_part(site), GLIBC_VIEW(LOCK_MUTEX)))
FOR_GLIBC(release_rwlock, release(call, own_part(site), GLIBC_VIEW(LOCK_WRITE)))

static uint64_t read_pointer(uint64_t address)
{
    uint64_t word = 0;
    return address && guarded_load(address, &word) ? word : 0;
}

static void tell_of_gil(struct hook_call call, uint64_t gil, enum gil_use use)
{
    struct lock_epochs *epochs = target_pointer(call.thread->epochs);
    bool has_waited = call.thread->gil_use == GIL_AWAITED;
    struct message message;
    begin_message(&message, call,
                  use == GIL_AWAITED ? LOCK_RECORD_WAIT
                  : use == GIL_HELD  ? LOCK_RECORD_TAKEN
                                     : LOCK_RECORD_RELEASE,
                  view_of(gil, LOCK_MUTEX, LOCK_OF_GLIBC));
    message.record.since = raw_ticks();
    message.record.flags = LOCK_IS_GIL;
    if (use == GIL_AWAITED || (use == GIL_HELD && has_waited))
        message.record.flags |= LOCK_WAS_BUSY;
    if (use == GIL_RELEASED && epochs->gil_waiters)
        message.record.flags |= LOCK_HAS_WAITERS;
    message.has_stack = use == GIL_AWAITED || (message.record.flags & LOCK_HAS_WAITERS);
    epochs->gil_waiters += use == GIL_AWAITED;
    add_change(&message, &call.thread->gil_use, use);
    if (!send(call, &message))
        call.thread->gil_use = use;
    epochs->gil_waiters -= has_waited && epochs->gil_waiters;
}

/*
 * Python's GIL is a flag, with a mutex that guards it and a condition to wait on. A thread waits
 * for the GIL while it waits on that condition, and has taken or given it up when it unlocks the
 * mutex. Returns whether the call is about the GIL; its parts are no locks of their own.
 */
OUT_OF_LINE static bool follow_gil(struct hook_call call, const struct lock_site *site,
                                   const struct python_interpreter *python)
{
    const struct python_layout *layout = &python->layout;
    if (site->library != LOCK_OF_GLIBC || site->kind != LOCK_MUTEX ||
        site->action == LOCK_SITE_RETURN || site->action == LOCK_SITE_UNMAP || !python->object.size)
        return false;
    uint64_t gil = python->runtime + layout->runtime_gil;
    if (!layout->runtime_gil) {
        uint64_t main =
            read_pointer(python->runtime + layout->runtime_interpreters + sizeof(uint64_t));
        gil = main ? read_pointer(main + layout->interpreter_gil) : 0;
    }
    uint64_t offset = lock_argument(call, site->argument) - gil;
    if (!gil || offset >= layout->gil_size)
        return false;
    if (site->action != LOCK_SITE_RELEASE || offset != layout->gil_mutex)
        return true;
    enum gil_use use = GIL_AWAITED;
    if (!site->argument) {
        uint64_t holder = read_pointer(gil + layout->gil_holder);
        bool is_locked = (uint32_t)read_pointer(gil + layout->gil_is_locked);
        if (is_locked &&
            (!holder || read_pointer(holder + layout->thread_id) != raw_thread_pointer()))
            return true;
        use = is_locked ? GIL_HELD : GIL_RELEASED;
    }
    if (use != call.thread->gil_use)
        tell_of_gil(call, gil, use);
    return true;
}

void lock_hook(struct thread_block *block, const struct probe_site *site)
{
    const struct lock_site *own = own_part(site);
    struct hook_call call = {block, (struct lock_thread *)((char *)block + own->thread_offset)};
    const struct lock_attempt *attempt = &call.thread->attempt;
    const struct stack_area *area = target_pointer(stack_scratch_of(block)->area);
    if (UNLIKELY(area->python.runtime) && follow_gil(call, own, &area->python))
        return;
    bool is_usual = own->kind != LOCK_SEMAPHORE && own->library == LOCK_OF_GLIBC && !own->argument;
    if (own->action == LOCK_SITE_RETURN) {
        if (attempt->sp == sp_of(call) || (attempt->sp && (attempt->flags & LOCK_IS_INHERITED) &&
                                           attempt->inner_sp != sp_of(call)))
            end_attempt(call);
    } else if (is_usual && own->action == LOCK_SITE_TAKE && !attempt->sp) {
        if (own->kind == LOCK_MUTEX)
            take_mutex(call, site);
        else if (own->kind == LOCK_READ)
            take_to_read(call, site);
        else
            take_to_write(call, site);
    } else if (is_usual && own->action == LOCK_SITE_RELEASE) {
        if (own->kind == LOCK_MUTEX)
            release_mutex(call, site);
        else
            release_rwlock(call, site);
    } else {
        enter_any(call, site);
    }
}
