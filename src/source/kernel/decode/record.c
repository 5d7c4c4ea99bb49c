#include "source/kernel/decode/record.h"

#define WORD sizeof(uint64_t)
#define BRANCH_SIZE (3 * WORD)
#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
/* What follows the body of a record that is not a sample. */
#define TRAILER_PARTS                                                              \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static size_t size_of_words(uint64_t parts)
{
    return (size_t)__builtin_popcountll(parts) * WORD;
}

static uint64_t optional_word(struct cursor *bytes, bool present)
{
    return present ? cursor_u64(bytes) : 0;
}

static struct cursor take_items(struct cursor *bytes, uint64_t count, size_t size)
{
    return cursor_part(bytes, count > UINT16_MAX ? UINT64_MAX : count * size);
}

static void parse_thread_and_time(uint64_t parts, struct cursor *bytes, struct perf_record *out)
{
    if (parts & PERF_SAMPLE_TID) {
        out->pid = (int32_t)cursor_u32(bytes);
        out->tid = (int32_t)cursor_u32(bytes);
    }
    out->time = optional_word(bytes, parts & PERF_SAMPLE_TIME);
}

static void parse_cpu(uint64_t parts, struct cursor *bytes, struct perf_record *out)
{
    cursor_take(bytes, size_of_words(parts & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (parts & PERF_SAMPLE_CPU)
        out->cpu = (int32_t)cursor_u64(bytes);
}

static struct cursor take_counts(uint64_t format, struct cursor *bytes)
{
    struct cursor peek = *bytes;
    size_t times = size_of_words(format & TIMES);
    size_t each = WORD + size_of_words(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    if (!(format & PERF_FORMAT_GROUP))
        return cursor_part(bytes, times + each);
    uint64_t members = cursor_u64(&peek);
    return cursor_part(bytes, WORD + times + MIN(members, UINT16_MAX) * each);
}

struct cursor record_group_members(uint64_t read_format, struct cursor counts)
{
    cursor_take(&counts, WORD + size_of_words(read_format & TIMES));
    return counts;
}

struct group_member record_next_member(uint64_t read_format, struct cursor *members)
{
    struct group_member member = {.count = cursor_u64(members)};
    member.id = optional_word(members, read_format & PERF_FORMAT_ID);
    member.lost = optional_word(members, read_format & PERF_FORMAT_LOST);
    return member;
}

static void parse_user_state(const struct perf_event_attr *attr, struct cursor *bytes,
                             struct perf_record *out)
{
    out->register_abi = optional_word(bytes, attr->sample_type & PERF_SAMPLE_REGS_USER);
    if (out->register_abi)
        out->registers = cursor_part(bytes, size_of_words(attr->sample_regs_user));
    uint64_t room = optional_word(bytes, attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (!room)
        return;
    out->stack_gap = cursor_part(bytes, room);
    out->stack = cursor_part(&out->stack_gap, cursor_u64(bytes));
    if (out->stack_gap.failed)
        cursor_fail(bytes);
}

static void parse_sample(const struct perf_event_attr *attr, struct cursor *bytes,
                         struct perf_record *out)
{
    uint64_t parts = attr->sample_type;
    optional_word(bytes, parts & PERF_SAMPLE_IDENTIFIER);
    out->ip = optional_word(bytes, parts & PERF_SAMPLE_IP);
    parse_thread_and_time(parts, bytes, out);
    out->address = optional_word(bytes, parts & PERF_SAMPLE_ADDR);
    parse_cpu(parts, bytes, out);
    out->period = parts & PERF_SAMPLE_PERIOD ? cursor_u64(bytes) : attr->sample_period;
    if (parts & PERF_SAMPLE_READ)
        out->counts = take_counts(attr->read_format, bytes);
    if (parts & PERF_SAMPLE_CALLCHAIN)
        out->chain = take_items(bytes, cursor_u64(bytes), WORD);
    out->chain_limit = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
    if (parts & PERF_SAMPLE_RAW)
        out->raw = cursor_part(bytes, cursor_u32(bytes));
    if (parts & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = cursor_u64(bytes);
        optional_word(bytes, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
        take_items(bytes, count, BRANCH_SIZE);
        if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_COUNTERS)
            take_items(bytes, count, WORD);
    }
    parse_user_state(attr, bytes, out);
}

bool record_parse(const struct perf_event_attr *attr, struct cursor bytes, struct perf_record *out)
{
    *out = (struct perf_record){.pid = -1, .tid = -1, .cpu = -1};
    out->type = cursor_u32(&bytes);
    out->misc = cursor_u16(&bytes);
    cursor_take(&bytes, sizeof(uint16_t));
    if (out->type == PERF_RECORD_SAMPLE) {
        parse_sample(attr, &bytes, out);
        return !bytes.failed;
    }
    uint64_t parts = attr->sample_id_all ? attr->sample_type & TRAILER_PARTS : 0;
    out->body = cursor_part(&bytes, cursor_left(&bytes) - size_of_words(parts));
    parse_thread_and_time(parts, &bytes, out);
    parse_cpu(parts, &bytes, out);
    return !bytes.failed;
}

uint64_t record_identifier(const struct perf_event_attr *any, struct cursor bytes)
{
    uint64_t parts = any->sample_type;
    bool is_sample = cursor_u32(&bytes) == PERF_RECORD_SAMPLE;
    cursor_take(&bytes, sizeof(uint32_t));
    if (!(parts & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || (!is_sample && !any->sample_id_all))
        return 0;

    uint64_t between = is_sample
                           ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                           : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    size_t distance = parts & PERF_SAMPLE_IDENTIFIER ? 0 : size_of_words(parts & between);
    cursor_take(&bytes, is_sample ? distance : cursor_left(&bytes) - distance - WORD);
    return cursor_u64(&bytes);
}

uint64_t record_deferral(const struct perf_record *sample)
{
    struct cursor end = sample->chain;
    if (cursor_left(&end) < 2 * WORD)
        return 0;
    cursor_take(&end, cursor_left(&end) - 2 * WORD);
    return cursor_u64(&end) == PERF_CONTEXT_USER_DEFERRED ? cursor_u64(&end) : 0;
}
