/* The target can write what it likes to a fold, so it is copied, and each reference is checked. */
#include "engine/reader/folds.h"

#include "base/buckets.h"
#include "engine/reader/stacks.h"
#include "engine/reader/values.h"
#include "fetch/decode.h"
#include "runtime/fold.h"
#include "stream/tally.h"

/* What is known of the entry at an offset, once it has been passed. */
struct seen_entry {
    uint8_t type; /* plus one */
    uint32_t stack;
    struct space *space;
};

struct unfolding {
    struct interpreter *interpreter;
    const struct lane *lane;
    uint8_t *bytes;
    uint64_t size;
    struct seen_entry *seen; /* for each RECORD_SIZE bytes */
    struct buffer values;
    struct fold_worth worth;
    VECTOR(const struct fold_span *) open_spans;
};

/* The key of hits or of a callee. */
struct key {
    uint32_t point;
    const struct reading *reading; /* or NULL */
    struct cursor values;          /* as fetch_decode takes them */
    uint32_t stack;
    uint32_t caller;
};

static void unfolding_free(struct unfolding *unfolding)
{
    free(unfolding->bytes);
    free(unfolding->seen);
    buffer_free(&unfolding->values);
    VECTOR_FREE(&unfolding->open_spans);
}

/* 0 if there is none. */
static uint32_t entry_size(struct cursor rest)
{
    uint64_t room = cursor_left(&rest);
    cursor_u64(&rest);
    uint64_t form = cursor_u64(&rest);
    uint32_t size = fold_form_size(form);
    bool is_entry = (form >> 32 & (RECORD_KIND_MASK | RECORD_HAS_DATA)) == RECORD_FOLD_ENTRY;
    return is_entry && size <= room && size % RECORD_SIZE == 0 ? size : 0;
}

static enum fold_entry_type type_of(const struct fold_entry *entry)
{
    return (enum fold_entry_type)(entry->form >> 32 >> RECORD_POINT_SHIFT);
}

/* NULL unless an entry of that type has been passed there. */
static void *entry_at(const struct unfolding *unfolding, uint64_t offset, enum fold_entry_type type)
{
    bool is_there = offset < unfolding->size && offset % RECORD_SIZE == 0 &&
                    unfolding->seen[offset / RECORD_SIZE].type == type + 1;
    return is_there ? unfolding->bytes + offset : NULL;
}

static const struct seen_entry *stack_at(const struct unfolding *unfolding, uint64_t offset)
{
    return entry_at(unfolding, offset, FOLD_STACK) || entry_at(unfolding, offset, FOLD_ROOT)
               ? &unfolding->seen[offset / RECORD_SIZE]
               : NULL;
}

static bool has_body(const struct fold_entry *entry, uint64_t size)
{
    return entry->form == fold_form(type_of(entry), size, fold_form_key_words(entry->form)) &&
           fold_form_key_words(entry->form) <= FOLD_MOST_KEY_WORDS + 2;
}

static bool is_point(const struct unfolding *unfolding, uint64_t point)
{
    return point - 1 < unfolding->interpreter->point_end - 1;
}

static struct cursor spell_out(struct buffer *out, const struct fetch_program *program,
                               struct cursor words)
{
    out->size = 0;
    for (uint32_t i = 0; i < program->field_count; i++) {
        if (!program->fields[i])
            continue;
        uint64_t word = cursor_u64(&words);
        buffer_byte(out, FETCH_OK);
        buffer_append(out, &word, MIN(program->fields[i]->size, sizeof word));
    }
    return cursor_over(out->data, out->size);
}

static const struct reading *reading_of(const struct unfolding *unfolding,
                                        const struct fold_entry *entry)
{
    return readings_find(unfolding->interpreter->readings, (uint32_t)entry->identity);
}

static bool read_key(struct unfolding *unfolding, const struct fold_entry *entry,
                     uint64_t body_size, struct key *out)
{
    const struct reading *reading = reading_of(unfolding, entry);
    const uint64_t *words = (const uint64_t *)entry + body_size / sizeof(uint64_t);
    uint32_t count = fold_form_key_words(entry->form);
    bool has_caller = type_of(entry) == FOLD_CALLEE && unfolding->interpreter->folds_by_caller;
    bool has_stack = reading && reading->unwinds;
    if (!has_body(entry, body_size) || !is_point(unfolding, entry->identity >> 32) ||
        count < (unsigned)has_caller + has_stack || (reading && reading->exit_program))
        return false;
    uint64_t caller = has_caller ? words[--count] : 0;
    const struct seen_entry *stack = has_stack ? stack_at(unfolding, words[--count]) : NULL;
    *out = (struct key){(uint32_t)(entry->identity >> 32), reading,
                        cursor_over(words, count * sizeof *words), stack ? stack->stack : 0,
                        (uint32_t)caller};
    if (reading && reading->is_direct)
        out->values = spell_out(&unfolding->values, reading->program, out->values);
    return (stack || !has_stack) && (!caller || is_point(unfolding, caller));
}

static struct begun_calls *current_stack(const struct unfolding *unfolding)
{
    return &unfolding->lane->strand->calls->current->stack;
}

static void append_values(struct event_sink *sink, const struct key *key)
{
    if (key->reading && key->reading->program)
        fetch_decode(&(struct fetch_record){key->reading->program, .bytes = key->values},
                     &sink->payloads);
}

static void add_tally(struct unfolding *unfolding, const struct key *key, const struct tally *tally)
{
    struct event_sink *sink = &unfolding->interpreter->sink;
    if (!tally->count)
        return;
    size_t start = sink->payloads.size;
    tally_write(&sink->payloads, tally);
    append_values(sink, key);
    sink_add(sink, EVENT_TALLY, key->point, current_stack(unfolding)->context)->stack = key->stack;
    sink_attach_payload(sink, start);
    unfolding->worth.events += tally->is_of_calls ? 2 * tally->count : tally->count;
}

static bool take_hits(struct unfolding *unfolding, const struct fold_hits *hits)
{
    const struct reading *reading = reading_of(unfolding, &hits->entry);
    struct tally tally = {.sum_count = reading ? reading->sum_count : 0};
    struct key key;
    if (!read_key(unfolding, &hits->entry, sizeof *hits + tally.sum_count * sizeof *hits->sums,
                  &key))
        return false;
    tally.count = hits->count;
    for (size_t i = 0; reading && i < tally.sum_count; i++)
        tally.sums[i] = (struct tally_sum){
            (__int128_t)((__uint128_t)hits->sums[i].high << 64 | hits->sums[i].low),
            reading->summed_fields[i]};
    add_tally(unfolding, &key, &tally);
    return true;
}

/* `times` is the identity of a struct fold_times. */
static bool read_callee(struct unfolding *unfolding, uint64_t times, struct key *out)
{
    const struct fold_entry *callee = entry_at(unfolding, times >> 32, FOLD_CALLEE);
    return callee && read_key(unfolding, callee, sizeof(struct fold_callee), out);
}

static bool take_times(struct unfolding *unfolding, const struct fold_times *times)
{
    uint64_t traits = times->entry.identity;
    struct key key;
    if (!has_body(&times->entry, sizeof *times) || !read_callee(unfolding, traits, &key))
        return false;
    struct tally tally = {
        .count = times->count,
        .total_ns = times->total_ns,
        .self_ns = times->total_ns - times->inner_ns,
        .min_ns = ~times->inverted_min_ns,
        .max_ns = times->max_ns,
        .caller = key.caller,
        .flags = (traits & CALL_IS_OUTERMOST ? TALLY_IS_OUTERMOST : 0) |
                 (traits & CALL_IS_OUTERMOST_PAIR ? TALLY_IS_OUTERMOST_PAIR : 0) |
                 (traits & CALL_IS_IN_FIRST ? TALLY_IS_IN_FIRST : 0),
        .is_of_calls = true,
    };
    if (tally.count && (tally.min_ns > tally.max_ns || times->inner_ns > times->total_ns ||
                        duration_bucket(tally.min_ns) != duration_bucket(tally.max_ns)))
        return false;
    add_tally(unfolding, &key, &tally);
    return true;
}

/* The thread leaves the last call that ended to its next hook. */
static bool take_ended_call(struct unfolding *unfolding, const struct tick_clock *clock)
{
    struct fold *fold = (struct fold *)unfolding->bytes;
    if (!(fold->top & FOLD_HAS_ENDED))
        return true;
    uint64_t top = fold_top(fold);
    struct fold_frame *parent =
        top == FOLD_BASE ? &fold->base : entry_at(unfolding, top, FOLD_FRAME);
    const struct fold_frame *frame = parent ? entry_at(unfolding, parent->child, FOLD_FRAME) : NULL;
    if (!frame)
        return false;
    uint64_t ns = fold_duration_ns(fold, frame, (uint64_t)clock->slope);
    parent->inner_ns += ns;
    struct fold_entry entry = {frame->times, fold_form(FOLD_TIMES, sizeof(struct fold_times), 0)};
    return take_times(unfolding,
                      &(struct fold_times){entry, 1, ns, MIN(frame->inner_ns, ns), ns, ~ns});
}

static bool take_root(struct unfolding *unfolding, const struct fold_entry *entry,
                      struct seen_entry *seen)
{
    struct stack_note note = stack_note_unpack(entry->identity);
    seen->space = interpreter_find_space(unfolding->interpreter, unfolding->lane, note.generation);
    seen->stack = note.truncated ? namer_truncated(unfolding->interpreter->namer) : 0;
    return true;
}

static bool take_stack(struct unfolding *unfolding, const struct fold_entry *entry,
                       struct seen_entry *seen)
{
    const struct seen_entry *callers = entry->form == fold_form(FOLD_STACK, sizeof *entry, 1)
                                           ? stack_at(unfolding, *(const uint64_t *)(entry + 1))
                                           : NULL;
    if (!callers)
        return false;
    seen->space = callers->space;
    /* A fold does not say when its stacks were taken. */
    struct namer *namer = unfolding->interpreter->namer;
    namer->moment.until = *namer->clock;
    seen->stack = namer_push(namer, seen->space, space_layout(seen->space), entry->identity,
                             callers->stack, &(uint64_t){callers->stack});
    namer->moment.until = 0;
    return true;
}

static bool note_span(struct unfolding *unfolding, const struct fold_span *span)
{
    if (!has_body(&span->entry, sizeof *span))
        return false;
    if (span->times)
        VECTOR_PUSH(&unfolding->open_spans, span);
    return true;
}

/* The span goes on, so its START becomes an event, after the tallies of those that have ended. */
static bool take_open_span(struct unfolding *unfolding, const struct fold_span *span,
                           const struct tick_clock *clock)
{
    struct event_sink *sink = &unfolding->interpreter->sink;
    struct key key;
    if (!read_callee(unfolding, span->times, &key))
        return false;
    size_t start = sink->payloads.size;
    append_values(sink, &key);
    struct event *event = sink_add(sink, EVENT_POINT, key.point, current_stack(unfolding)->context);
    event->stack = key.stack;
    event->value = sink->time - tick_clock_ns(clock, span->start_ticks);
    sink_attach_payload(sink, start);
    return true;
}

static bool take_entry(struct unfolding *unfolding, const void *entry, struct seen_entry *seen)
{
    switch (type_of(entry)) {
    case FOLD_HITS:
        return take_hits(unfolding, entry);
    case FOLD_TIMES:
        return take_times(unfolding, entry);
    case FOLD_ROOT:
        return take_root(unfolding, entry, seen);
    case FOLD_STACK:
        return take_stack(unfolding, entry, seen);
    case FOLD_SPAN:
        return note_span(unfolding, entry);
    case FOLD_FRAME:
        return has_body(entry, sizeof(struct fold_frame));
    default:
        return type_of(entry) == FOLD_CALLEE || type_of(entry) == FOLD_PRESENCE;
    }
}

static void add_inner_time(struct unfolding *unfolding, const struct fold_frame *frame)
{
    struct begun_calls *stack = current_stack(unfolding);
    if (frame->inner_ns && stack->calls.count)
        sink_add(&unfolding->interpreter->sink, EVENT_INNER_TIME, VECTOR_LAST(&stack->calls)->point,
                 stack->context)
            ->value = frame->inner_ns;
}

/* The call goes on, and its end will be a plain record. */
static bool take_open_call(struct unfolding *unfolding, const struct fold_frame *frame,
                           const struct tick_clock *clock)
{
    struct event_sink *sink = &unfolding->interpreter->sink;
    struct begun_calls *stack = current_stack(unfolding);
    struct key key;
    if (!read_callee(unfolding, frame->times, &key))
        return false;
    enum record_kind kind = frame->times & CALL_MAY_JUMP ? RECORD_ENTER_OPEN : RECORD_ENTER;
    if (key.reading)
        interpret_entry(unfolding->interpreter, unfolding->lane, record_word(kind, key.point),
                        frame->entry.identity, key.reading, key.stack, key.values);
    else
        calls_enter(stack, sink, kind, key.point, frame->entry.identity,
                    unfolding->lane->strand->had_signal);
    uint64_t start = tick_clock_ns(clock, frame->start_ticks);
    VECTOR_LAST(&stack->calls)->start = start;
    VECTOR_LAST(&sink->events)->value = sink->time - start;
    add_inner_time(unfolding, frame);
    return true;
}

static bool take_open_calls(struct unfolding *unfolding, const struct tick_clock *clock)
{
    const struct fold *fold = (const struct fold *)unfolding->bytes;
    const struct fold_frame *frame = &fold->base;
    add_inner_time(unfolding, frame);
    for (uint64_t at = FOLD_BASE; at != fold_top(fold);) {
        if (frame->child <= at)
            return false;
        at = frame->child;
        frame = entry_at(unfolding, at, FOLD_FRAME);
        if (!frame || !take_open_call(unfolding, frame, clock))
            return false;
    }
    return true;
}

struct fold_worth interpret_fold(struct interpreter *interpreter, const struct lane *lane,
                                 const struct tick_clock *clock, struct cursor ring)
{
    SCOPED(unfolding_free) struct unfolding unfolding = {.interpreter = interpreter, .lane = lane};
    const uint8_t *start = cursor_take(&ring, sizeof(struct fold));
    if (!start) {
        interpreter->garbled++;
        return (struct fold_worth){.size = RECORD_SIZE};
    }
    for (uint32_t size; (size = entry_size(ring));)
        cursor_take(&ring, size);
    unfolding.size = unfolding.worth.size = (uint64_t)(ring.at - start);
    unfolding.bytes = memory_copy(start, unfolding.size);
    unfolding.seen = NEW_ARRAY(struct seen_entry, unfolding.size / RECORD_SIZE);

    /* Beginning a fold and reading it cost as much as a few entries. */
    unfolding.worth.entries = sizeof(struct fold) / RECORD_SIZE;
    for (uint64_t at = sizeof(struct fold), size;
         (size = entry_size(cursor_over(unfolding.bytes + at, unfolding.size - at))); at += size) {
        const struct fold_entry *entry = (const struct fold_entry *)(unfolding.bytes + at);
        struct seen_entry *seen = &unfolding.seen[at / RECORD_SIZE];
        if (take_entry(&unfolding, entry, seen))
            seen->type = (uint8_t)(type_of(entry) + 1);
        else
            interpreter->garbled++;
        unfolding.worth.entries++;
    }
    interpreter->garbled += !take_ended_call(&unfolding, clock);
    interpreter->garbled += !take_open_calls(&unfolding, clock);
    VECTOR_EACH (span, &unfolding.open_spans)
        interpreter->garbled += !take_open_span(&unfolding, *span, clock);
    return unfolding.worth;
}
