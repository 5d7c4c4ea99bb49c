#include "unwind/jit_entries.h"

#include "base/sort.h"

#define LONGEST_LINE (1 << 20)
#define LONGEST_NAME 4096
#define LARGEST_RECORD (64U << 20)
#define MAX_UNSORTED 512
/* How far back from an address to look for a newer entry that also covers it. */
#define MAX_OVERLAPS 1024

#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define DUMP_COUNTS_TICKS 1 /* a flag: its times are not by CLOCK_MONOTONIC */
#define RECORD_HEADER_SIZE 16

enum dump_record {
    DUMP_LOAD,
    DUMP_MOVE,
    DUMP_LINES,
};

static const char *keep_name(struct jit_entries *entries, const char *name)
{
    return pool_text(&entries->pool, name, strnlen(name, LONGEST_NAME));
}

static void add_entry(struct jit_entries *entries, struct jit_entry entry)
{
    entry.serial = entries->all.count;
    entries->largest = MAX(entries->largest, entry.size);
    VECTOR_PUSH(&entries->all, entry);
}

/* START SIZE NAME, with the numbers in hex. */
static void add_line(struct jit_entries *entries, char *line)
{
    struct jit_entry entry = {.start = strtoull(line, &line, 16)};
    entry.size = strtoull(line, &line, 16);
    line += strspn(line, " \t");
    line[strcspn(line, "\r")] = 0;
    if (!entry.size || !*line)
        return;
    entry.name = keep_name(entries, line);
    add_entry(entries, entry);
}

bool jit_entries_add_map(struct jit_entries *entries, struct cursor *bytes)
{
    for (const uint8_t *end;
         cursor_left(bytes) && (end = memchr(bytes->at, '\n', cursor_left(bytes)));) {
        size_t length = (size_t)(end - bytes->at);
        SCOPED_FREE char *line =
            text_copy_part((const char *)cursor_take(bytes, length + 1), length);
        add_line(entries, line);
    }
    return cursor_left(bytes) <= LONGEST_LINE;
}

/* They come just before the code that they are for. */
static void add_lines(struct jit_entries *entries, struct cursor record)
{
    entries->lines.count = 0;
    entries->lines_start = cursor_u64(&record);
    const char *file = "";
    for (uint64_t count = cursor_u64(&record); count && !record.failed; count--) {
        struct jit_line line = {.offset = cursor_u64(&record) - entries->lines_start};
        line.line = cursor_u32(&record);
        cursor_take(&record, sizeof(uint32_t));
        const char *name = cursor_string(&record);
        if (strcmp(name, "\xff") != 0 && strcmp(name, file) != 0)
            file = keep_name(entries, name);
        line.file = file;
        if (!record.failed)
            VECTOR_PUSH(&entries->lines, line);
    }
}

static void add_load(struct jit_entries *entries, struct cursor record, uint64_t time)
{
    cursor_take(&record, 2 * sizeof(uint64_t));
    struct jit_entry entry = {.start = cursor_u64(&record), .time = time};
    entry.size = cursor_u64(&record);
    cursor_take(&record, sizeof(uint64_t));
    entry.name = keep_name(entries, cursor_string(&record));
    if (entries->lines.count && entries->lines_start == entry.start) {
        entry.line_count = entries->lines.count;
        entry.lines = pool_copy(&entries->pool, entries->lines.items,
                                entry.line_count * sizeof(struct jit_line));
    }
    entries->lines.count = 0;
    if (entry.size && *entry.name)
        add_entry(entries, entry);
}

static void add_move(struct jit_entries *entries, struct cursor record, uint64_t time)
{
    cursor_take(&record, 2 * sizeof(uint64_t));
    const struct jit_entry *old = jit_entries_find(entries, cursor_u64(&record), UINT64_MAX);
    uint64_t start = cursor_u64(&record);
    if (!old || record.failed)
        return;
    struct jit_entry moved = *old;
    moved.start = start;
    moved.time = time;
    add_entry(entries, moved);
}

static bool take_header(struct jit_entries *entries, struct cursor *bytes)
{
    struct cursor header = *bytes;
    uint32_t magic = cursor_u32(&header);
    cursor_take(&header, sizeof(uint32_t));
    uint32_t size = cursor_u32(&header);
    cursor_take(&header, 3 * sizeof(uint32_t) + sizeof(uint64_t));
    entries->has_times = !(cursor_u64(&header) & DUMP_COUNTS_TICKS);
    if (header.failed)
        return true;
    if (magic != DUMP_MAGIC || size < DUMP_HEADER_SIZE || size > LARGEST_RECORD)
        return false;
    entries->has_header = size <= cursor_left(bytes) && cursor_take(bytes, size);
    return true;
}

bool jit_entries_add_dump(struct jit_entries *entries, struct cursor *bytes)
{
    if (!entries->has_header && !take_header(entries, bytes))
        return false;
    while (entries->has_header && cursor_left(bytes) >= RECORD_HEADER_SIZE) {
        struct cursor header = *bytes;
        uint32_t kind = cursor_u32(&header), size = cursor_u32(&header);
        uint64_t time = entries->has_times ? cursor_u64(&header) : 0;
        if (size < RECORD_HEADER_SIZE || size > LARGEST_RECORD)
            return false;
        if (size > cursor_left(bytes))
            break;
        struct cursor record = cursor_part(bytes, size);
        cursor_take(&record, RECORD_HEADER_SIZE);
        entries->latest_time = MAX(entries->latest_time, time);
        if (kind == DUMP_LOAD)
            add_load(entries, record, time);
        else if (kind == DUMP_MOVE)
            add_move(entries, record, time);
        else if (kind == DUMP_LINES)
            add_lines(entries, record);
    }
    return true;
}

static void consider(const struct jit_entry *entry, uint64_t address, uint64_t time,
                     const struct jit_entry **best)
{
    if (address - entry->start < entry->size && entry->time <= time &&
        (!*best || entry->serial > (*best)->serial))
        *best = entry;
}

const struct jit_entry *jit_entries_find(struct jit_entries *entries, uint64_t address,
                                         uint64_t time)
{
    struct jit_entry *all = entries->all.items;
    if (entries->all.count - entries->sorted > MAX_UNSORTED) {
        sort_by_key(all, entries->all.count, sizeof *all);
        entries->sorted = entries->all.count;
    }
    const struct jit_entry *best = NULL;
    for (size_t i = entries->sorted; i < entries->all.count; i++)
        consider(&all[i], address, time, &best);
    size_t before = count_keys_up_to(all, entries->sorted, sizeof *all, address);
    for (size_t i = before;
         i > before - MIN(before, MAX_OVERLAPS) && address - all[i - 1].start < entries->largest;
         i--)
        consider(&all[i - 1], address, time, &best);
    return best;
}

const struct jit_line *jit_entry_line(const struct jit_entry *entry, uint64_t address)
{
    size_t before = count_keys_up_to(entry->lines, entry->line_count, sizeof(struct jit_line),
                                     address - entry->start);
    return before ? &entry->lines[before - 1] : NULL;
}

void jit_entries_free(struct jit_entries *entries)
{
    VECTOR_FREE(&entries->all);
    VECTOR_FREE(&entries->lines);
    pool_free(&entries->pool);
}
