/*
 * A thread's calls nest, so one ledger serves them all. A span may begin in one call and end in
 * another, so each that is examined has a ledger of its own, which is told of the same events.
 */
#include "analysis/slow/examiner.h"

#include "spans/fields.h"
#include "stream/allocation.h"
#include "stream/lock_events.h"

#define NOT_EXAMINED UINT32_MAX
#define MOST_VALUES 20000
/* With more threads than this, an empty ledger is not worth its memory. */
#define MANY_THREADS 1024

/* The budget, for when every point is examined. */
#define MOST_VALUES_OF_ALL 200
#define MOST_HISTORIES 20000
#define MOST_CELLS 1000000
#define MANY_CALLS 20000
#define BRIEF_CALL_NS 5000

struct followed_span {
    struct ledger ledger; /* the span is its outermost account */
    bool is_crowded;
};

struct followed_thread {
    struct ledger calls;
    VECTOR(struct followed_span *) spans; /* the oldest first */
    uint64_t off_cpu_ns;                  /* since the kernel last told of a system call's start */
};

struct open_span {
    uint64_t start;
    uint32_t part;
    struct followed_thread *thread; /* that began it */
    struct followed_span *followed; /* NULL unless it is examined */
};

struct span_stack {
    VECTOR(struct open_span) spans;
};

struct examiner *examiner_new(const struct catalog *catalog, const struct examiner_options *options)
{
    struct examiner *examiner = NEW(struct examiner);
    examiner->catalog = examiner->parts.catalog = catalog;
    examiner->options = *options;
    return examiner;
}

static struct followed_thread *thread_of(struct examiner *examiner, uint32_t context)
{
    VECTOR_EXTEND(&examiner->thread_of_contexts, (size_t)context + 1);
    struct followed_thread **thread = &examiner->thread_of_contexts.items[context];
    if (UNLIKELY(!*thread)) {
        uint64_t owner = context_owner(catalog_context(examiner->catalog, context));
        if (!map_get(&examiner->threads, owner))
            map_put_pointer(&examiner->threads, owner, NEW(struct followed_thread));
        *thread = map_get_pointer(&examiner->threads, owner);
    }
    return *thread;
}

/* NULL for a point that is not examined. */
static struct history *history_of(struct examiner *examiner, uint32_t point)
{
    const struct examiner_options *options = &examiner->options;
    VECTOR_EXTEND(&examiner->history_of_points, (size_t)point + 1);
    uint32_t *known = &examiner->history_of_points.items[point];
    if (UNLIKELY(!*known)) {
        *known = NOT_EXAMINED;
        if (options->selects ? options->selects(options->selects_data, point)
                             : examiner->histories.count < MOST_HISTORIES) {
            struct history *history = NEW(struct history);
            history->point = point;
            history->above_ns = options->above_ns;
            history->most_values = options->selects ? MOST_VALUES : MOST_VALUES_OF_ALL;
            VECTOR_PUSH(&examiner->histories, history);
            *known = (uint32_t)examiner->histories.count;
        }
    }
    return *known == NOT_EXAMINED ? NULL : examiner->histories.items[*known - 1];
}

static void add_to_history(struct examiner *examiner, const struct call_facts *call)
{
    struct history *history = history_of(examiner, call->account->point);
    if (!history)
        return;
    size_t before = history->cells;
    history_add(history, examiner->catalog, call);
    examiner->cells += history->cells - before;
    const struct call_sums *calls = &history->calls;
    bool is_brief = calls->calls >= MANY_CALLS && calls->total_ns < calls->calls * BRIEF_CALL_NS;
    if (examiner->options.selects ||
        !(is_brief || (examiner->cells > MOST_CELLS && history->cells > before)))
        return;
    examiner->cells -= history->cells;
    history_give_up(history);
    examiner->history_of_points.items[history->point] = NOT_EXAMINED;
}

/* Ledger 0 is that of the thread's calls, and the rest are of its spans. */
static struct ledger *ledger_at(struct followed_thread *thread, size_t index)
{
    return index ? &thread->spans.items[index - 1]->ledger : &thread->calls;
}

static struct account *open_account(struct examiner *examiner, struct ledger *ledger,
                                    const struct event *enter, uint32_t part)
{
    struct account *account = ledger_push(ledger, enter->time);
    account->point = enter->point;
    account->part = part;
    account->holder = catalog_context(examiner->catalog, enter->context)->first;
    return account;
}

static void examine(struct account *account, const struct event *enter)
{
    account->is_examined = account->is_kept = true;
    buffer_append(&account->arguments, enter->payload, enter->payload_size);
}

/* Ends the calls beyond a depth at this time, since their exits will not be seen in the ledger. */
static void close_down_to(struct examiner *examiner, struct ledger *ledger, size_t depth,
                          uint64_t time)
{
    while (ledger->depth > depth)
        ledger_pop(ledger, &examiner->slots, time - MIN(time, ledger_top(ledger)->start));
}

static void enter_call(struct examiner *examiner, struct followed_thread *thread,
                       const struct event *enter)
{
    uint32_t part = part_of_event(&examiner->parts, enter);
    struct account *account = open_account(examiner, &thread->calls, enter, part);
    if (history_of(examiner, enter->point))
        examine(account, enter);
    VECTOR_EACH (span, &thread->spans)
        open_account(examiner, &(*span)->ledger, enter, part);
}

/* NULL if the call began before the ledger did. */
static struct account *close_call(struct examiner *examiner, struct ledger *ledger,
                                  const struct event *exit)
{
    uint32_t holder = catalog_context(examiner->catalog, exit->context)->first;
    for (size_t depth = ledger->depth; depth; depth--) {
        const struct account *account = &ledger->accounts.items[depth - 1];
        if (account->point != exit->point || account->holder != holder)
            continue;
        close_down_to(examiner, ledger, depth, exit->time);
        return ledger_pop(ledger, &examiner->slots, exit->value);
    }
    return NULL;
}

static void exit_call(struct examiner *examiner, struct followed_thread *thread,
                      const struct event *exit)
{
    VECTOR_EACH (span, &thread->spans)
        close_call(examiner, &(*span)->ledger, exit);
    const struct account *account = close_call(examiner, &thread->calls, exit);
    const struct account *caller = ledger_top(&thread->calls);
    if (account && account->is_examined)
        add_to_history(examiner,
                       &(struct call_facts){
                           account, exit,
                           .caller = caller ? examiner->parts.all.items[caller->part].name : NULL});
    if (!caller && examiner->threads.count > MANY_THREADS)
        ledger_free(&thread->calls);
}

static void stop_following(struct examiner *examiner, struct followed_thread *thread,
                           struct followed_span *span, uint64_t time)
{
    close_down_to(examiner, &span->ledger, 1, time);
    size_t kept = 0;
    VECTOR_EACH (other, &thread->spans)
        if (*other != span)
            thread->spans.items[kept++] = *other;
    thread->spans.count = kept;
}

static struct followed_span *follow_span(struct examiner *examiner, struct followed_thread *thread,
                                         const struct event *enter, uint32_t part)
{
    if (thread->spans.count == MOST_FOLLOWED_SPANS) {
        thread->spans.items[0]->is_crowded = true;
        stop_following(examiner, thread, thread->spans.items[0], enter->time);
    }
    struct followed_span *span = NEW(struct followed_span);
    examine(open_account(examiner, &span->ledger, enter, part), enter);
    bool is_keyed = context_holds_keyed_span(catalog_context(examiner->catalog, enter->context));
    VECTOR_EACH (other, &thread->spans)
        if (is_keyed && (*other)->ledger.accounts.items[0].part == part)
            span->is_crowded = (*other)->is_crowded = true;
    VECTOR_PUSH(&thread->spans, span);
    return span;
}

static struct span_stack *track_of(struct examiner *examiner, const struct event *event)
{
    uint32_t first = catalog_context(examiner->catalog, event->context)->first;
    VECTOR_EXTEND(&examiner->tracks, (size_t)first + 1);
    return &examiner->tracks.items[first];
}

static void enter_span(struct examiner *examiner, struct followed_thread *thread,
                       const struct event *enter)
{
    struct open_span span = {enter->time, part_of_event(&examiner->parts, enter), .thread = thread};
    if (history_of(examiner, enter->point))
        span.followed = follow_span(examiner, thread, enter, span.part);
    VECTOR_PUSH(&track_of(examiner, enter)->spans, span);
}

/* A span is a part of the innermost call that holds all of it. */
static void charge_span(struct examiner *examiner, const struct open_span *span, uint64_t total)
{
    for (size_t i = 0; i <= span->thread->spans.count; i++) {
        struct ledger *ledger = ledger_at(span->thread, i);
        size_t depth = ledger->depth;
        while (depth && ledger->accounts.items[depth - 1].start > span->start)
            depth--;
        if (depth && ledger->accounts.items[depth - 1].is_kept)
            account_charge(&ledger->accounts.items[depth - 1], &examiner->slots,
                           (struct part_amount){span->part, 1, .total = total});
    }
}

static void free_span(struct followed_span *span)
{
    if (span)
        ledger_free(&span->ledger);
    free(span);
}

static void exit_span(struct examiner *examiner, const struct event *exit)
{
    struct span_stack *track = track_of(examiner, exit);
    if (!track->spans.count)
        return;
    struct open_span span = track->spans.items[--track->spans.count];
    if (span.followed) {
        stop_following(examiner, span.thread, span.followed, exit->time);
        const struct account *account =
            ledger_pop(&span.followed->ledger, &examiner->slots, exit->value);
        add_to_history(
            examiner, &(struct call_facts){account, exit, .is_crowded = span.followed->is_crowded});
        free_span(span.followed);
    }
    charge_span(examiner, &span, track->spans.count ? 0 : exit->value);
}

static bool is_watched(struct followed_thread *thread)
{
    return thread->spans.count || (thread->calls.depth && ledger_top(&thread->calls)->is_kept);
}

static void take_single(struct examiner *examiner, struct followed_thread *thread,
                        const struct event *event)
{
    const struct catalog *catalog = examiner->catalog;
    const struct event_type *type =
        catalog_type(catalog, catalog_point(catalog, event->point)->type);
    if (type->system_call && !type->ends_system_call)
        thread->off_cpu_ns = 0;
    if (!is_watched(thread) || type_is_half_of_wait(type) || lock_type_of(type) == LOCK_HOLDER_TYPE)
        return;
    struct allocation call = {0};
    if (type->role == ROLE_ALLOCATION &&
        (!allocation_read(event->payload, event->payload_size, &call) ||
         !action_allocates(call.action)))
        return;
    if (call.resource == RESOURCE_DESCRIPTORS)
        call.size = 0;
    struct part_amount amount = {part_of_event(&examiner->parts, event), 1,
                                 .total = event->kind == EVENT_SAMPLE ? event->value : call.size};
    for (size_t i = 0; i <= thread->spans.count; i++) {
        struct account *account = ledger_top(ledger_at(thread, i));
        if (account && account->is_kept)
            account_charge(account, &examiner->slots, amount);
    }
}

/* The kernel's clock and the probes' may differ a little, so a wait gets only time that is left. */
static void take_wait(struct examiner *examiner, const struct wait *wait)
{
    struct followed_thread *thread = thread_of(examiner, wait->begin.context);
    if (!wait->name)
        return;
    uint64_t duration = wait_duration(wait), self_ns = duration;
    if (wait->kind == WAIT_OFF_CPU)
        thread->off_cpu_ns += duration;
    else
        self_ns -= MIN(duration, thread->off_cpu_ns);
    for (size_t i = 0; i <= thread->spans.count; i++) {
        struct account *account = ledger_top(ledger_at(thread, i));
        if (!account || !account->is_kept)
            continue;
        uint64_t age = wait->end.time - MIN(wait->end.time, account->start);
        uint64_t left = age - MIN(age, account->inner_ns);
        account_charge(account, &examiner->slots,
                       (struct part_amount){part_of_wait(&examiner->parts, wait, account->part), 1,
                                            MIN(self_ns, left), MIN(duration, age)});
    }
}

static void take_event(struct examiner *examiner, const struct event *event)
{
    struct followed_thread *thread = thread_of(examiner, event->context);
    bool is_of_span = context_holds_spans(catalog_context(examiner->catalog, event->context));
    if (event->kind == EVENT_ENTER)
        (is_of_span ? enter_span : enter_call)(examiner, thread, event);
    else if (event->kind == EVENT_EXIT && is_of_span)
        exit_span(examiner, event);
    else if (event->kind == EVENT_EXIT)
        exit_call(examiner, thread, event);
    else if (event->kind == EVENT_POINT || event->kind == EVENT_SAMPLE)
        take_single(examiner, thread, event);
}

void examiner_add(struct examiner *examiner, const struct batch *batch)
{
    if (!catalog_has_role(examiner->catalog, ROLE_CALL))
        return;
    size_t waits_taken = 0;
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        while (waits_taken < batch->wait_count && batch->waits[waits_taken].end.time <= event->time)
            take_wait(examiner, &batch->waits[waits_taken++]);
        take_event(examiner, event);
    }
    while (waits_taken < batch->wait_count)
        take_wait(examiner, &batch->waits[waits_taken++]);
}

void examiner_free(struct examiner *examiner)
{
    if (!examiner)
        return;
    VECTOR_EACH (history, &examiner->histories) {
        history_give_up(*history);
        free(*history);
    }
    VECTOR_EACH (track, &examiner->tracks) {
        VECTOR_EACH (span, &track->spans)
            free_span(span->followed);
        VECTOR_FREE(&track->spans);
    }
    MAP_EACH (entry, &examiner->threads) {
        struct followed_thread *thread = map_value_pointer(entry->value);
        ledger_free(&thread->calls);
        VECTOR_FREE(&thread->spans);
        free(thread);
    }
    map_free(&examiner->threads);
    part_table_free(&examiner->parts);
    VECTOR_FREE(&examiner->histories);
    VECTOR_FREE(&examiner->history_of_points);
    VECTOR_FREE(&examiner->slots.of_parts);
    VECTOR_FREE(&examiner->thread_of_contexts);
    VECTOR_FREE(&examiner->tracks);
    free(examiner);
}
