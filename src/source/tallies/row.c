#include "source/tallies/row.h"

#include "arch/kernel.h"
#include "base/buckets.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    WORD = sizeof(uint64_t),
    HALF_BITS = 32,
    LONGEST_TASK_NAME = 15,
};

/* Sets each bit of a variable that lies below its highest 1. */
static void write_smear(const char *variable, struct buffer *out)
{
    for (unsigned shift = 1; shift < 64; shift *= 2)
        buffer_format(out, " %s |= %s >> %u;", variable, variable, shift);
    buffer_byte(out, '\n');
}

/* In $bN, each bit below the highest that differs from the sign gets that one's value. */
static void write_bar(const struct part *part, struct buffer *out)
{
    const unsigned n = part->number;
    SCOPED_FREE char *bar = text_format("$b%u", n);
    buffer_format(out, "  $sign = (uint64)((int64)$v%u >> 63) & (uint64)%d; %s = $v%u ^ $sign;", n,
                  -part->is_signed, bar, n);
    write_smear(bar, out);
    buffer_format(out, "  %s ^= $sign;\n", bar);
}

/* The rest of a key, and letters that tell keys of different shapes apart. */
struct key_text {
    struct buffer parts, shape;
};

static void key_text_free(struct key_text *key)
{
    buffer_free(&key->parts);
    buffer_free(&key->shape);
}

static void describe_key(const struct tally_task *task, bool is_long, struct key_text *key)
{
    static const char shapes[] = {[PART_AS_NUMBER] = 'n',
                                  [PART_AS_BAR] = 'n',
                                  [PART_AS_TEXT] = 't',
                                  [PART_AS_BYTES] = 'b',
                                  [PART_AS_STRING] = 't'};
    if (task_has_times(task)) {
        buffer_format(&key->parts, ", $bucket, $time >= %" PRIu64 " ? $top.%d : (uint64)0",
                      (uint64_t)LONG_PAIR_NS, FRAME_START);
        buffer_text(&key->shape, "nn");
    }
    VECTOR_EACH (part, &task->parts) {
        if (part->use == PART_AS_TEXT || part->use == PART_AS_BYTES)
            buffer_format(&key->parts, ", %s", part->expression);
        else if (part->use == PART_AS_STRING)
            buffer_format(&key->parts, ", $%c%u", is_long ? 'l' : 's', part->number);
        else if (part->use)
            buffer_format(&key->parts, ", $%c%u", part->use == PART_AS_BAR ? 'b' : 'v',
                          part->number);
        if (part->use)
            buffer_byte(&key->shape,
                        is_long && part->use == PART_AS_STRING ? 'l' : shapes[part->use]);
    }
}

static bool names_system_calls(const struct tally_task *task)
{
    VECTOR_EACH (part, &task->parts)
        if (!part->channel->probe &&
            part->channel->format->fields[part->field].shape == FIELD_SYSTEM_CALL)
            return true;
    return false;
}

static void write_additions(const struct tally_task *task, const char *thread, bool is_long,
                            struct buffer *out)
{
    SCOPED(key_text_free) struct key_text key = {0};
    describe_key(task, is_long, &key);
    SCOPED_FREE char *start =
        text_format("%s[$word | $faults << %d, %s%s", buffer_string(&key.shape), HEAD_FAULTS,
                    thread, buffer_string(&key.parts));
    const char *map = ROW_MAP;
    if (task_has_times(task)) {
        buffer_format(out, "  " ROW_MAP "%d%s] = sum($time);\n", MEASURE_TIME, start);
        buffer_format(out, "  " MORE_MAP "%d%s] = min($time);\n", MEASURE_LEAST, start);
        buffer_format(out, "  " MORE_MAP "%d%s] = max($time);\n", MEASURE_MOST, start);
        buffer_format(out, "  if ($top.%d) { " MORE_MAP "%d%s] = sum($top.%d); }\n", FRAME_INNER,
                      MEASURE_INNER, start, FRAME_INNER);
        map = MORE_MAP;
    }
    unsigned measure = MEASURE_SUM;
    VECTOR_EACH (part, &task->parts) {
        if (!part->is_summed)
            continue;
        buffer_format(
            out, "  %s%u%s, (uint64)((%sint64)$v%u >> %d)] = sum((uint64)(uint32)$v%u);\n", map,
            measure++, start, part->is_signed ? "" : "u", part->number, HALF_BITS, part->number);
        map = MORE_MAP;
    }
    if (!task_has_times(task) && measure == MEASURE_SUM)
        buffer_format(out, "  " ROW_MAP "%d%s] = count();\n", MEASURE_COUNT, start);
}

void row_write_statements(const struct tally_task *task, const char *head, const char *thread,
                          struct buffer *out)
{
    buffer_format(out, "  $word = %s;\n", head);
    if (names_system_calls(task))
        buffer_format(out, "  $word |= (uint64)(%s) * %u;\n", arch_narrow_call_test(),
                      HEAD_IS_NARROW << HEAD_FLAGS);
    VECTOR_EACH (part, &task->parts)
        if (part->use == PART_AS_BAR)
            write_bar(part, out);
    if (task_has_times(task)) {
        buffer_text(out, "  $bucket = $time;");
        write_smear("$bucket", out);
        buffer_format(out, "  $bucket = $time | $bucket >> %d;\n", DURATION_STEP_BITS + 1);
    }
    SCOPED_BUFFER test = {0};
    if (!parts_write_long_test(&task->parts, &test))
        return write_additions(task, thread, false, out);
    /* A variable that is first set in a branch would be cleared at every hit. */
    buffer_format(out, "  if (!(%s)) {\n", buffer_string(&test));
    write_additions(task, thread, false, out);
    buffer_text(out, "  return; }\n");
    parts_write_long_reads(&task->parts, out);
    write_additions(task, thread, true, out);
}

struct cursor take_packed_text(struct cursor *words)
{
    const uint64_t length = cursor_u64(words);
    struct cursor text = cursor_part(words, length);
    cursor_take(words, align_up(length, WORD) - length);
    return text;
}

static struct row *make_row(struct rows *rows, const tally_tasks *tasks, const uint64_t *words,
                            size_t count)
{
    struct row *row = POOL_NEW(&rows->pool, struct row);
    row->key = pool_copy(&rows->pool, words, count * WORD);
    row->key_words = count;
    struct cursor key = cursor_over(row->key, count * WORD);
    row->head = head_of(cursor_u64(&key));
    row->ids = cursor_u64(&key);
    struct cursor name = take_packed_text(&key);
    row->thread_name = pool_text(&rows->pool, (const char *)name.at, cursor_left(&name));
    const struct parts *parts = &(row->task = &tasks->items[row->head.task])->parts;
    if (task_has_times(row->task)) {
        row->tally.min_ns = row->tally.max_ns = cursor_u64(&key);
        row->start = cursor_u64(&key);
    }
    row->values = pool_allocate(&rows->pool, (parts->count + 1) * sizeof *row->values);
    for (uint32_t i = 0; i < parts->count; i++) {
        if (parts->items[i].is_summed)
            row->tally.sums[row->tally.sum_count++].field = i;
        if (parts->items[i].use >= PART_AS_TEXT)
            row->values[i].text = take_packed_text(&key);
        else if (parts->items[i].use)
            row->values[i].number = cursor_u64(&key);
    }
    VECTOR_PUSH(&rows->all, row);
    return row;
}

static struct row *find_row(struct rows *rows, const tally_tasks *tasks, const uint64_t *words,
                            size_t count)
{
    for (uint64_t hash = hash_bytes(words, count * WORD);; hash++) {
        struct row *row = map_get_pointer(&rows->by_key, hash);
        if (!row)
            map_put_pointer(&rows->by_key, hash, row = make_row(rows, tasks, words, count));
        if (row->key_words == count && memcmp(row->key, words, count * WORD) == 0)
            return row;
    }
}

static void add_measure(struct row *row, enum measure measure, struct map_item item)
{
    const uint64_t count = item.value[0], number = item.value[item.value_words - 1];
    if (measure < MEASURE_COUNT)
        row->tally.sums[measure].sum +=
            (__int128_t)(int64_t)item.key[item.key_words - 1] * count * (1LL << HALF_BITS) + number;
    else if (measure == MEASURE_TIME)
        row->tally.total_ns = number;
    else if (measure == MEASURE_INNER)
        row->inner_ns = number;
    else if (measure == MEASURE_LEAST)
        row->tally.min_ns = number;
    else if (measure == MEASURE_MOST)
        row->tally.max_ns = number;
}

void rows_take(struct rows *rows, struct machine *machine, const tally_tasks *tasks)
{
    VECTOR_EACH (map, &machine->script->maps) {
        const char *name = (*map)->name;
        const bool has_count = strncmp(name, ROW_MAP, strlen(ROW_MAP)) == 0;
        if (!has_count && strncmp(name, MORE_MAP, strlen(MORE_MAP)) != 0)
            continue;
        const enum measure measure = name[strlen(has_count ? ROW_MAP : MORE_MAP)] - '0';
        struct map_item item;
        for (uint64_t place = 0;
             (item = store_next(machine->thread, (*map)->number, &place)).head;) {
            struct row *row =
                find_row(rows, tasks, item.key, item.key_words - (measure < MEASURE_COUNT));
            row->tally.count += has_count ? item.value[0] : 0;
            add_measure(row, measure, item);
        }
        machine_empty_map(machine, (*map)->number, false);
    }
}

void rows_free(struct rows *rows)
{
    VECTOR_FREE(&rows->all);
    map_free(&rows->by_key);
    pool_free(&rows->pool);
}

/* /proc has longer names for some of the kernel's threads, and records go by those. */
uint32_t thread_context(struct tasks *tasks, uint64_t ids, uint16_t cpu, const char *name)
{
    if (!(uint32_t)ids)
        return tasks_context(tasks, tasks_thread(tasks, 0, 0, cpu));
    const struct seen_thread *seen = map_get_pointer(&tasks->threads, (uint32_t)ids);
    const size_t length = strlen(name);
    if ((length == LONGEST_TASK_NAME || strncmp(name, "kworker/", strlen("kworker/")) == 0) &&
        seen && seen->comm && strncmp(seen->comm, name, length) == 0)
        name = seen->comm;
    return catalog_thread_context(tasks->catalog, (int32_t)(ids >> HALF_BITS), (int32_t)ids, name);
}

static const struct event_type *type_at(const struct catalog *catalog, uint32_t point)
{
    return catalog_type(catalog, catalog_point(catalog, point)->type);
}

/* The fields of a span's END are numbered after those of its START. */
static void number_sums(const struct row *row, const struct catalog *catalog, struct tally *tally)
{
    const uint32_t point = side_channel(&row->task->first)->point;
    tally->sum_count = 0;
    for (size_t i = 0; i < row->tally.sum_count; i++) {
        const struct part *part = &row->task->parts.items[row->tally.sums[i].field];
        const uint32_t before =
            part->channel->point == point ? 0 : type_at(catalog, point)->field_count;
        if (!(row->head.faults >> part->number & 1))
            tally->sums[tally->sum_count++] =
                (struct tally_sum){row->tally.sums[i].sum, before + part->field};
    }
}

void row_give(const struct row *row, const tally_tasks *tasks, struct perf_decoder *decoder)
{
    const struct tally_task *task = row->task;
    struct catalog *catalog = decoder->tasks.catalog;
    const uint32_t point = side_channel(&task->first)->point;
    struct tally tally = row->tally;
    number_sums(row, catalog, &tally);
    if (task_has_times(task)) {
        tally.is_of_calls = true;
        tally.self_ns = tally.total_ns - MIN(row->inner_ns, tally.total_ns);
        tally.flags = (row->head.flags & (TALLY_IS_OUTERMOST | TALLY_IS_OUTERMOST_PAIR)) |
                      (task->kind == TALLY_OF_SPANS ? TALLY_HAS_BOTH_SIDES : 0);
        if (row->head.caller)
            tally.caller = side_channel(&tasks->items[row->head.caller - 1].first)->point;
    }
    struct seen_thread thread = {
        .context = thread_context(&decoder->tasks, row->ids, row->head.cpu, row->thread_name)};
    perf_decoder_emit(decoder, &thread, task->has_cpu ? row->head.cpu : EVENT_NO_CPU, point,
                      EVENT_TALLY);
    tally_write(&decoder->payloads, &tally);
    decoder->fields.narrow = row->head.flags & HEAD_IS_NARROW;
    const struct part_reading reading = {&task->parts, row->values, row->head.faults,
                                         .context = &decoder->fields};
    parts_write_values(&reading, catalog, point, &decoder->payloads);
    if (task->kind == TALLY_OF_SPANS)
        parts_write_values(&reading, catalog, side_channel(&task->second)->point,
                           &decoder->payloads);
}
