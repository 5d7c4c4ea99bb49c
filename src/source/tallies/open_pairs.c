#include "source/tallies/open_pairs.h"

struct told_pair {
    const struct tally_task *task;
    uint64_t identity, start;
    uint64_t outer, inner;  /* the identities of the pairs around it and in it, or 0 */
    uint64_t told_inner_ns; /* of those in it that have had exits */
    uint32_t context;
    struct head head;
    struct part_value values[];
};

/* One of the kernel's, as the machine has a copy of it. */
struct pair_frame {
    uint64_t key[FRAME_KEY_WORDS];
    const uint64_t *words;
    size_t word_count;
};

static uint64_t identity_of(struct head head, uint64_t ids, uint64_t start)
{
    return hash_number(hash_number(ids) + head.task) + start;
}

static struct told_pair *find_told(const struct open_pairs *pairs, uint64_t identity)
{
    return map_get_pointer(&pairs->told, identity);
}

static struct event *emit(const struct open_pairs *pairs, const struct told_pair *told,
                          const struct tally_side *side, enum event_kind kind, uint64_t value)
{
    struct event *event =
        perf_decoder_emit(pairs->decoder, &(struct seen_thread){.context = told->context},
                          EVENT_NO_CPU, side_channel(side)->point, kind);
    event->value = value;
    return event;
}

static void write_values(const struct open_pairs *pairs, const struct told_pair *told,
                         const struct tally_side *side, bool only_its_own)
{
    struct perf_decoder *decoder = pairs->decoder;
    decoder->fields.narrow = told->head.flags & HEAD_IS_NARROW;
    parts_write_values(&(struct part_reading){&told->task->parts, told->values, told->head.faults,
                                              only_its_own ? side_channel(side) : NULL,
                                              &decoder->fields},
                       decoder->tasks.catalog, side_channel(side)->point, &decoder->payloads);
}

static void forget(struct open_pairs *pairs, struct told_pair *told, uint64_t duration)
{
    struct told_pair *outer = find_told(pairs, told->outer);
    if (outer) {
        outer->told_inner_ns += duration;
        outer->inner = 0;
    }
    map_remove(&pairs->told, told->identity);
    free(told);
}

/* For a call whose return was not seen. `inner_ns` is 0 if it is not known. */
static void cut_call(struct open_pairs *pairs, struct told_pair *told, uint64_t time,
                     uint64_t inner_ns, enum event_flag how)
{
    const struct tally_side *side = &told->task->first;
    const uint64_t duration = time - MIN(told->start, time);
    if (inner_ns > told->told_inner_ns)
        emit(pairs, told, side, EVENT_INNER_TIME, inner_ns - told->told_inner_ns);
    emit(pairs, told, side, EVENT_EXIT, duration)->flags = (uint8_t)how;
    write_values(pairs, told, side, true);
    forget(pairs, told, duration);
}

static void end_inner_calls(struct open_pairs *pairs, const struct told_pair *told, uint64_t time)
{
    struct told_pair *inner = find_told(pairs, told->inner);
    if (!inner || inner->task->kind != TALLY_OF_CALLS)
        return;
    end_inner_calls(pairs, inner, time);
    cut_call(pairs, inner, time, 0, EVENT_UNWOUND);
}

/* Its row is of one hit, so a sum is the value. An END's key is that of its START. */
static void take_values(struct told_pair *told, const struct row *row)
{
    const struct tally_task *task = told->task;
    told->head = row->head;
    for (size_t i = 0; i < task->parts.count; i++)
        if (task->parts.items[i].channel == side_channel(&task->second))
            told->values[i] = row->values[i];
    for (size_t i = 0; i < row->tally.sum_count; i++)
        told->values[row->tally.sums[i].field].number = (uint64_t)row->tally.sums[i].sum;
    if (task->first.key >= 0)
        told->values[task->second.key] = told->values[task->first.key];
}

static void end_pair(struct open_pairs *pairs, struct told_pair *told, const struct row *row)
{
    const struct tally_task *task = told->task;
    const uint64_t duration = row->tally.total_ns;
    end_inner_calls(pairs, told, told->start + duration);
    if (row->inner_ns > told->told_inner_ns)
        emit(pairs, told, &task->first, EVENT_INNER_TIME, row->inner_ns - told->told_inner_ns);
    take_values(told, row);
    emit(pairs, told, &task->second, task->kind == TALLY_OF_CALLS ? EVENT_EXIT : EVENT_POINT,
         duration);
    write_values(pairs, told, &task->second, false);
    forget(pairs, told, duration);
}

/* The inner of two pairs began later, and must end first. */
static int compare_starts(const void *left, const void *right)
{
    const struct row *const *a = left, *const *b = right;
    return COMPARE((*b)->start, (*a)->start);
}

void open_pairs_end(struct open_pairs *pairs, struct rows *rows)
{
    if (!pairs->told.count)
        return;
    VECTOR_SORT(&rows->all, compare_starts);
    VECTOR_EACH (each, &rows->all) {
        struct row *row = *each;
        struct told_pair *told = find_told(pairs, identity_of(row->head, row->ids, row->start));
        if (!row->start || !row->tally.count || !told)
            continue;
        end_pair(pairs, told, row);
        row->tally.count = 0;
    }
}

static uint64_t identity_of_frame(const struct pair_frame *frame)
{
    return identity_of(head_of(frame->words[FRAME_HEAD]), frame->words[FRAME_IDS],
                       frame->words[FRAME_START]);
}

static uint32_t context_of(struct tasks *tasks, const struct pair_frame *frame, size_t value_words)
{
    const uint64_t ids = frame->words[FRAME_IDS];
    struct cursor rest = cursor_over(frame->words + FRAME_VALUES + value_words,
                                     (frame->word_count - FRAME_VALUES - value_words) * sizeof ids);
    struct cursor name = take_packed_text(&rest);
    SCOPED_FREE char *text = text_copy_part((const char *)name.at, cursor_left(&name));
    return thread_context(tasks, ids, (uint16_t)~frame->key[0], text);
}

static struct told_pair *tell(struct open_pairs *pairs, const struct pair_frame *frame,
                              struct told_pair *outer)
{
    const struct head head = head_of(frame->words[FRAME_HEAD]);
    const struct tally_task *task = &pairs->tasks->items[head.task];
    struct told_pair *told =
        memory_zeroed(1, sizeof *told + task->parts.count * sizeof *told->values);
    *told = (struct told_pair){
        task,
        identity_of_frame(frame),
        frame->words[FRAME_START],
        outer ? outer->identity : 0,
        .context = context_of(&pairs->decoder->tasks, frame, frame_value_count(pairs->tasks)),
        .head = head};
    for (size_t i = 0, word = FRAME_VALUES; i < task->parts.count; i++)
        if (task->parts.items[i].channel == side_channel(&task->first))
            told->values[i].number = frame->words[word++];
    if (outer) {
        end_inner_calls(pairs, outer, told->start);
        outer->inner = told->identity;
    }
    map_put_pointer(&pairs->told, told->identity, told);
    const uint64_t now = pairs->decoder->floor;
    emit(pairs, told, &task->first, task->kind == TALLY_OF_CALLS ? EVENT_ENTER : EVENT_POINT,
         now > told->start ? now - told->start : 1);
    write_values(pairs, told, &task->first, true);
    return told;
}

/* The frames of one stack, from the outermost. A frame that was being moved may be missing. */
static void tell_stack(struct open_pairs *pairs, const struct pair_frame *frames, size_t count,
                       uint64_t latest_start)
{
    struct told_pair *outer = NULL;
    for (size_t i = 0, depth = 0; i < count; i++) {
        const uint64_t *words = frames[i].words;
        const struct head head = head_of(words[FRAME_HEAD]);
        if (words[FRAME_DEPTH] > depth + 1 || words[FRAME_START] > latest_start)
            return;
        if (words[FRAME_DEPTH] == depth)
            continue;
        depth++;
        if (!(head.flags & HEAD_PASSED) || !task_has_times(&pairs->tasks->items[head.task]))
            continue;
        struct told_pair *told = find_told(pairs, identity_of_frame(&frames[i]));
        outer = told ? told : tell(pairs, &frames[i], outer);
    }
}

/* Ends a stack's calls as unfinished. Each frame has the time of those that ended on it. */
static void cut_stack(struct open_pairs *pairs, const struct pair_frame *frames, size_t count,
                      uint64_t time)
{
    uint64_t inner_ns = 0;
    for (size_t i = count; i-- > 0;) {
        struct told_pair *told = find_told(pairs, identity_of_frame(&frames[i]));
        inner_ns += frames[i].words[FRAME_INNER];
        if (!told)
            continue;
        const uint64_t duration = time - MIN(told->start, time);
        if (told->task->kind == TALLY_OF_CALLS) {
            end_inner_calls(pairs, told, time);
            cut_call(pairs, told, time, inner_ns, EVENT_UNFINISHED);
        }
        inner_ns = duration;
    }
}

/* 0 if it has not, or if its frames outlast it, as those of spans do. */
static uint64_t end_of_thread(const struct open_pairs *pairs, const struct pair_frame *outermost)
{
    const uint64_t *words = outermost->words;
    const uint64_t end = map_get(pairs->decoder->thread_ends, (uint32_t)words[FRAME_IDS]);
    const struct tally_task *task = &pairs->tasks->items[head_of(words[FRAME_HEAD]).task];
    return task->kind != TALLY_OF_SPANS && end >= words[FRAME_START] ? end : 0;
}

static void serve_stack(struct open_pairs *pairs, const struct pair_frame *frames, size_t count,
                        uint64_t time, bool is_last)
{
    const uint16_t map = script_map_named(pairs->machine->script, FRAME_MAP)->number;
    const uint64_t end = end_of_thread(pairs, frames);
    /* A thread runs on for a moment after its end is recorded, and may still return from calls. */
    const bool is_gone = end && (is_last || end + LONG_PAIR_NS < time);
    tell_stack(pairs, frames, count, is_last || is_gone ? UINT64_MAX : time - LONG_PAIR_NS);
    if (is_last || is_gone)
        cut_stack(pairs, frames, count, end ? end : pairs->decoder->floor);
    for (size_t i = 0; is_gone && !is_last && i < count; i++)
        store_delete(pairs->machine->thread,
                     &(struct map_key){map, 0, FRAME_KEY_WORDS, frames[i].key});
}

static int compare_frames(const void *left, const void *right)
{
    const struct pair_frame *a = left, *b = right;
    return a->key[0] != b->key[0]   ? COMPARE(a->key[0], b->key[0])
           : a->key[1] != b->key[1] ? COMPARE(a->key[1], b->key[1])
                                    : COMPARE(a->words[FRAME_DEPTH], b->words[FRAME_DEPTH]);
}

static void forget_old_ends(struct map *ends, uint64_t time)
{
    struct map recent = {0};
    MAP_EACH (entry, ends)
        if (entry->value + LONG_PAIR_NS >= time)
            map_put(&recent, entry->key, entry->value);
    map_free(ends);
    *ends = recent;
}

void open_pairs_begin(struct open_pairs *pairs, uint64_t time, bool is_last)
{
    struct machine *machine = pairs->machine;
    const struct script_map *map = script_map_named(machine->script, FRAME_MAP);
    if (!map)
        return;
    SCOPED_VECTOR(struct pair_frame) frames = {0};
    SCOPED(pool_free) struct pool pool = {0};
    struct map_item item;
    machine_lock(machine, map->number);
    for (uint64_t place = 0; (item = store_next(machine->thread, map->number, &place)).head;)
        VECTOR_PUSH(&frames, (struct pair_frame){{item.key[0], item.key[1], item.key[2]},
                                                 pool_copy(&pool, item.value,
                                                           item.value_words * sizeof *item.value),
                                                 item.value_words});
    VECTOR_SORT(&frames, compare_frames);
    for (size_t first = 0, end = 0; first < frames.count; first = end) {
        const uint64_t *key = frames.items[first].key;
        while (end < frames.count && frames.items[end].key[0] == key[0] &&
               frames.items[end].key[1] == key[1])
            end++;
        serve_stack(pairs, frames.items + first, end - first, time, is_last);
    }
    machine_unlock(machine, map->number);
    forget_old_ends(pairs->decoder->thread_ends, time);
}

void open_pairs_free(struct open_pairs *pairs)
{
    MAP_EACH (entry, &pairs->told)
        free(map_value_pointer(entry->value));
    map_free(&pairs->told);
}
