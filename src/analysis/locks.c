#include "analysis/locks.h"

#include "base/clock.h"
#include "base/units.h"

/* A lock that is being handed over may look like part of a deadlock, but not for so long. */
#define SHORTEST_DEADLOCK_NS (20 * NS_PER_MS)

struct locks *locks_new(const struct catalog *catalog, uint64_t from_ns)
{
    struct locks *locks = NEW(struct locks);
    locks->catalog = catalog;
    locks->from_ns = from_ns;
    return locks;
}

void locks_clear(struct locks *locks)
{
    VECTOR_EACH (row, &locks->rows) {
        VECTOR_FREE(&row->waiters);
        VECTOR_FREE(&row->holders);
        *row = (struct lock_row){row->name, row->kind, row->address, row->pid,
                                 .is_shared = row->is_shared};
    }
    map_free(&locks->share_index);
}

void locks_free(struct locks *locks)
{
    if (!locks)
        return;
    locks_clear(locks);
    VECTOR_EACH (wait, &locks->waits)
        VECTOR_FREE(&wait->causes);
    VECTOR_FREE(&locks->rows);
    VECTOR_FREE(&locks->waits);
    VECTOR_FREE(&locks->last_waits);
    VECTOR_FREE(&locks->types);
    map_free(&locks->row_index);
    pool_free(&locks->pool);
    free(locks);
}

static enum lock_event_type type_of_event(struct locks *locks, const struct event *event)
{
    uint32_t type = catalog_point(locks->catalog, event->point)->type;
    VECTOR_EXTEND(&locks->types, (size_t)type + 1);
    if (UNLIKELY(!locks->types.items[type]))
        locks->types.items[type] = lock_type_of(catalog_type(locks->catalog, type)) + 1;
    return locks->types.items[type] - 1;
}

static const char *kind_of(struct locks *locks, const struct value *kind)
{
    const char *text = pool_text(&locks->pool, kind->text, kind->length);
    return strcmp(text, "read") == 0 || strcmp(text, "write") == 0 ? "rwlock" : text;
}

/* From 1; 0 if the event names no lock. */
static uint32_t read_event(struct locks *locks, const struct event *event, struct value *values)
{
    if (!lock_event_read(event, values))
        return 0;
    pid_t pid = catalog_context(locks->catalog, event->context)->pid;
    uint32_t id = (uint32_t)map_get(&locks->row_index, values[LOCK_FIELD_ID].number);
    if (!id) {
        const struct value *name = &values[LOCK_FIELD_NAME];
        VECTOR_PUSH(&locks->rows,
                    (struct lock_row){pool_text(&locks->pool, name->text, name->length),
                                      kind_of(locks, &values[LOCK_FIELD_KIND]),
                                      values[LOCK_FIELD_ADDRESS].number, .pid = pid});
        id = (uint32_t)locks->rows.count;
        map_put(&locks->row_index, values[LOCK_FIELD_ID].number, id);
    }
    locks->rows.items[id - 1].is_shared |= locks->rows.items[id - 1].pid != pid;
    locks->latest_row = &locks->rows.items[id - 1];
    return id;
}

static void add_hold(struct locks *locks, const struct event *event)
{
    struct tally tally = {.count = 1};
    struct event hit = *event;
    struct value values[LOCK_MOST_FIELDS];
    if (event->kind == EVENT_TALLY)
        tally_read(event, &tally, &hit);
    uint32_t id = read_event(locks, &hit, values);
    if (!id)
        return;
    struct lock_row *row = &locks->rows.items[id - 1];
    locks->latest_hold_ns = tally.sum_count ? (uint64_t)tally.sums[0].sum
                                            : MIN(values[LOCK_FIELD_HOLD_NS].number,
                                                  event->time - MIN(locks->from_ns, event->time));
    row->count += tally.count;
    row->hold_ns += locks->latest_hold_ns;
    row->still_held += values[LOCK_FIELD_UNFINISHED].number != 0;
}

static struct open_lock_wait *wait_of(struct locks *locks, const struct event *event)
{
    uint32_t first = catalog_context(locks->catalog, event->context)->first;
    VECTOR_EXTEND(&locks->waits, (size_t)first + 1);
    return &locks->waits.items[first];
}

static void begin_wait(struct locks *locks, const struct event *event)
{
    struct value values[LOCK_MOST_FIELDS];
    struct open_lock_wait *wait = wait_of(locks, event);
    wait->row = read_event(locks, event, values);
    wait->context = event->context;
    wait->stack = event->stack;
    wait->start = event->time;
    wait->causes.count = 0;
}

static void add_cause(struct locks *locks, const struct event *event)
{
    struct value values[LOCK_MOST_FIELDS];
    struct open_lock_wait *wait = wait_of(locks, event);
    if (wait->row && read_event(locks, event, values) == wait->row)
        VECTOR_PUSH(&wait->causes,
                    (struct lock_cause){values[LOCK_FIELD_CAUSED_NS].number, event->stack,
                                        (pid_t)values[LOCK_FIELD_HOLDER].number});
}

static struct lock_share *share_of(struct locks *locks, uint32_t id, bool is_holder, uint32_t stack)
{
    struct lock_row *row = &locks->rows.items[id - 1];
    lock_shares *shares = is_holder ? &row->holders : &row->waiters;
    uint64_t key = (uint64_t)id << 33 | (uint64_t)is_holder << 32 | stack;
    if (!map_get(&locks->share_index, key)) {
        VECTOR_PUSH(shares, (struct lock_share){.stack = stack});
        map_put(&locks->share_index, key, shares->count);
    }
    return &shares->items[map_get(&locks->share_index, key) - 1];
}

/* Of a wait that the range has cut at its start, the latest causes are the ones inside. */
static void add_causes(struct locks *locks, struct open_lock_wait *wait, const struct event *exit)
{
    uint64_t left = exit->value;
    for (size_t i = wait->causes.count; i-- > 0;) {
        struct lock_cause *cause = &wait->causes.items[i];
        cause->ns = MIN(cause->ns, left);
        left -= cause->ns;
        if (!cause->ns)
            continue;
        struct lock_share *share = share_of(locks, wait->row, true, cause->stack);
        bool is_counted = false;
        for (size_t later = i + 1; later < wait->causes.count; later++)
            is_counted |= wait->causes.items[later].stack == cause->stack;
        share->count += !is_counted;
        share->total_ns += cause->ns;
        share->unfinished += (exit->flags & EVENT_UNFINISHED) && i + 1 == wait->causes.count;
    }
    locks->rows.items[wait->row - 1].caused_ns += exit->value - left;
}

static void note_last_wait(struct locks *locks, const struct open_lock_wait *wait)
{
    const struct lock_cause *last = wait->causes.count ? VECTOR_LAST(&wait->causes) : NULL;
    bool has_holder = last && last->ns >= SHORTEST_DEADLOCK_NS &&
                      strcmp(locks->rows.items[wait->row - 1].kind, "semaphore") != 0;
    VECTOR_PUSH(&locks->last_waits,
                (struct last_lock_wait){catalog_context(locks->catalog, wait->context)->tid,
                                        has_holder ? last->tid : 0, wait->row});
}

static void end_wait(struct locks *locks, const struct event *exit)
{
    struct open_lock_wait *wait = wait_of(locks, exit);
    if (wait->row && !is_too_short(exit->value, exit->flags, locks->least_ns)) {
        struct lock_row *row = &locks->rows.items[wait->row - 1];
        struct value values[LOCK_MOST_FIELDS];
        row->failed += (lock_event_read(exit, values) && values[LOCK_FIELD_FAILED].number) ||
                       (exit->flags & EVENT_UNWOUND);
        row->contended++;
        row->wait_ns += exit->value;
        row->max_wait_ns = MAX(row->max_wait_ns, exit->value);
        cut_counts_add(&row->cut, exit->flags);
        struct lock_share *share = share_of(locks, wait->row, false, wait->stack);
        share->count++;
        share->total_ns += exit->value;
        share->unfinished += (exit->flags & EVENT_UNFINISHED) != 0;
        add_causes(locks, wait, exit);
        if (exit->flags & EVENT_UNFINISHED)
            note_last_wait(locks, wait);
        locks->latest_row = row;
        locks->ended_wait = wait;
    }
    wait->row = 0;
}

enum lock_event_type locks_add(struct locks *locks, const struct event *event)
{
    enum lock_event_type type = type_of_event(locks, event);
    locks->latest_row = NULL;
    locks->ended_wait = NULL;
    if (type == LOCK_HOLD_TYPE)
        add_hold(locks, event);
    else if (type == LOCK_HOLDER_TYPE)
        add_cause(locks, event);
    else if (type == LOCK_WAIT_TYPE && event->kind == EVENT_ENTER)
        begin_wait(locks, event);
    else if (type == LOCK_WAIT_TYPE && event->kind == EVENT_EXIT)
        end_wait(locks, event);
    return type;
}

void locks_add_batch(struct locks *locks, const struct batch *batch)
{
    if (!batch->event_count || !catalog_has_locks(locks->catalog))
        return;
    for (size_t i = 0; i < batch->event_count; i++)
        locks_add(locks, &batch->events[i]);
}

static int larger_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_rows(const void *first, const void *second)
{
    const struct lock_row *a = *(const struct lock_row *const *)first;
    const struct lock_row *b = *(const struct lock_row *const *)second;
    int order = larger_first(a->wait_ns, b->wait_ns);
    order = order ? order : larger_first(a->count, b->count);
    return order ? order : (a > b) - (a < b);
}

lock_order locks_in_order(const struct locks *locks)
{
    lock_order order = {0};
    VECTOR_EACH (row, &locks->rows)
        if (row->count || row->contended)
            VECTOR_PUSH(&order, row);
    VECTOR_SORT(&order, compare_rows);
    return order;
}

static int compare_shares(const void *first, const void *second)
{
    const struct lock_share *a = first, *b = second;
    int order = larger_first(a->total_ns, b->total_ns);
    return order ? order : larger_first(b->stack, a->stack);
}

lock_shares lock_shares_in_order(const lock_shares *shares)
{
    lock_shares copy = *shares;
    VECTOR_UNSHARE(&copy);
    VECTOR_SORT(&copy, compare_shares);
    return copy;
}

size_t lock_variable_length(const struct lock_row *row)
{
    if (strncmp(row->name, "0x", 2) == 0)
        return 0;
    /* C++ has the mark in the names of lambdas too. */
    const char *mark = strrchr(row->name, LOCK_LIFE_MARK);
    bool has_life = mark && !mark[1 + strspn(mark + 1, "0123456789+")];
    return has_life ? (size_t)(mark - row->name) : strlen(row->name);
}

static void add_remark(struct buffer *out, uint64_t count, const char *text)
{
    if (count)
        buffer_format(out, "%s%s %s", out->size ? ", " : "", units_count(count).text, text);
}

const char *lock_remarks(const struct lock_row *row, struct buffer *scratch)
{
    scratch->size = 0;
    buffer_text(scratch, row->is_shared ? "shared by processes" : "");
    add_remark(scratch, row->cut.unfinished, "still waiting");
    add_remark(scratch, row->still_held, "still holding");
    add_remark(scratch, row->cut.began_earlier, "began earlier");
    add_remark(scratch, row->failed, "gave up");
    return buffer_string(scratch);
}

void locks_visit_deadlocks(const struct locks *locks, deadlock_visitor *visit, void *data)
{
    SCOPED(map_free) struct map waits = {0};
    SCOPED_VECTOR(struct last_lock_wait) path = {0};
    VECTOR_EACH (wait, &locks->last_waits)
        map_put_pointer(&waits, (uint64_t)wait->tid, wait);
    VECTOR_EACH (first, &locks->last_waits) {
        path.count = 0;
        pid_t tid = first->tid;
        for (const struct last_lock_wait *wait;
             (wait = map_value_pointer(map_remove(&waits, (uint64_t)tid))); tid = wait->holder)
            VECTOR_PUSH(&path, *wait);
        for (size_t i = 0; i < path.count; i++)
            if (path.items[i].tid == tid)
                visit(data, path.items + i, path.count - i);
    }
}

struct noting {
    const struct locks *locks;
    struct notes *notes;
};

static void note_deadlock(void *data, const struct last_lock_wait *waits, size_t count)
{
    const struct noting *noting = data;
    SCOPED_BUFFER text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_format(&text, "%sthread %d waits for %s, which %d holds", i ? "; " : "",
                      waits[i].tid, noting->locks->rows.items[waits[i].row - 1].name,
                      waits[i].holder);
    notes_add(noting->notes, (struct note){NOTE_CUT, .is_serious = true}, "A deadlock: %s.",
              buffer_string(&text));
}

void locks_add_notes(const struct locks *locks, const struct window *window, struct notes *notes)
{
    if (!locks || !locks->rows.count)
        return;
    size_t open = locks->last_waits.count;
    locks_visit_deadlocks(locks, note_deadlock, &(struct noting){locks, notes});
    if (open)
        notes_add(notes, (struct note){.kind = NOTE_CUT},
                  "%s wait%s for a lock had not ended, and count%s up to the end.",
                  units_count(open).text, plural(open), open == 1 ? "s" : "");
    uint64_t stalled_ns = catalog_number_property(locks->catalog, PROPERTY_WAITED);
    if (stalled_ns)
        notes_add(notes, (struct note){.kind = NOTE_PARTIAL},
                  "Threads waited %s in all for sonde, which adds to the holds that were open, and "
                  "so to the waits for those.",
                  units_time(stalled_ns).text);
    if (window->stream.is_excerpt)
        notes_add(notes, (struct note){.kind = NOTE_CUT},
                  "A lock's hold counts in the range in which it ends, and so do the holders that "
                  "caused a wait.");
}
