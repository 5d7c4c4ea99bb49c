#include "source/locks/futexes.h"

#include "source/locks/futex_calls.h"
#include "source/locks/lockers.h"
#include "source/locks/snapshots.h"
#include "source/system_calls/listener.h"

#include <errno.h>
#include <sys/syscall.h>

struct futex_listener {
    struct call_listener listener;
    struct lock_source *source;
};

static unsigned wants(const struct call_listener *listener, uint32_t number,
                      const struct call_kind *kind)
{
    (void)listener, (void)kind;
    return number == SYS_futex ? CALL_IS_RECORDED | CALL_UNWINDS : 0;
}

/* NULL for a call that is no sleep on a futex. */
static struct locker *sleeper_of(struct call_listener *listener, const struct heard_call *heard)
{
    struct lock_source *source = CONTAINER_OF(listener, struct futex_listener, listener)->source;
    if (heard->call->number != SYS_futex ||
        !futex_operation_sleeps((uint32_t)heard->call->arguments[1]))
        return NULL;
    source->interpreter = heard->interpreter;
    snapshots_read(source);
    return locker_of(source, heard->lane);
}

static void began(struct call_listener *listener, const struct heard_call *heard)
{
    struct lock_source *source = CONTAINER_OF(listener, struct futex_listener, listener)->source;
    const struct made_call *made = heard->call;
    /* The snapshots have those that began earlier. */
    struct locker *locker = made->began_earlier ? NULL : sleeper_of(listener, heard);
    struct futex_call call = {made->arguments[0], (uint32_t)made->arguments[1],
                              (uint32_t)made->arguments[2], made->stack};
    if (locker)
        locker->sleep_stack = call.stack;
    if (!locker || !futex_call_awaits_lock(source, &call))
        return;
    if (locker->wait.start.lock && locker->wait.start.kind != LOCK_FUTEX)
        return;
    if (locker->wait.start.lock)
        locker_end_wait(source, locker, WAIT_ABANDONED);
    struct lock_identity identity = {heard->lane->image, call.address, .kind = LOCK_FUTEX};
    locker_begin_wait(source, locker,
                      (struct wait_start){lock_table_find(&source->table, identity, true),
                                          LOCK_FUTEX, heard->start_ns, made->sp - 1,
                                          .stack = call.stack});
}

static void ended(struct call_listener *listener, const struct heard_call *heard)
{
    struct lock_source *source = CONTAINER_OF(listener, struct futex_listener, listener)->source;
    struct locker *locker = sleeper_of(listener, heard);
    if (locker)
        locker->sleep_stack = 0;
    if (locker && locker->wait.start.lock && locker->wait.start.kind == LOCK_FUTEX)
        locker_end_wait(source, locker,
                        heard->call->result == -ETIMEDOUT ? WAIT_FAILED : WAIT_SUCCEEDED);
}

static void free_listener(struct call_listener *listener)
{
    free(CONTAINER_OF(listener, struct futex_listener, listener));
}

void futexes_listen(struct lock_source *source, struct inner_sources *sources)
{
    struct futex_listener *own = NEW(struct futex_listener);
    *own = (struct futex_listener){
        {wants, began, ended, .free = free_listener, .does_without_stops = true}, source};
    system_calls_listen(source->setup, sources, &own->listener);
}
