#include "object/go/table.h"

#include "base/sort.h"

#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1
#define ABSENT UINT32_MAX

enum {
    INDEX_ENTRY_SIZE = 8,
    /* Places in the two lists that follow each function's entry. */
    INLINED_CALL_COLUMN = 2,
    INLINED_CALLS_EXTRA = 3,
    ARGUMENT_LAYOUT_EXTRA = 5,
    /* No name is longer, and a damaged table may have no NUL for megabytes. */
    LONGEST_NAME = 1 << 16,
};

static struct cursor from_offset(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

static uint32_t item_at(struct cursor list, uint64_t index, uint32_t otherwise)
{
    list = from_offset(list, index * sizeof(uint32_t));
    uint32_t item = cursor_u32(&list);
    return list.failed ? otherwise : item;
}

static const char *name_at(struct cursor names, uint32_t offset)
{
    names = from_offset(names, offset);
    names = cursor_part(&names, MIN(cursor_left(&names), LONGEST_NAME));
    const char *name = cursor_string(&names);
    return *name ? name : NULL;
}

bool go_table_read(struct cursor bytes, struct go_table *out)
{
    struct cursor header = bytes;
    uint32_t magic = cursor_u32(&header);
    uint16_t padding = cursor_u16(&header);
    *out = (struct go_table){magic == MAGIC_OF_1_20, .pc_unit = cursor_u8(&header)};
    if ((magic != MAGIC_OF_1_18 && magic != MAGIC_OF_1_20) || padding || !out->pc_unit ||
        out->pc_unit > sizeof(uint32_t) || cursor_u8(&header) != sizeof(uint64_t))
        return false;
    uint64_t count = cursor_u64(&header);
    cursor_take(&header, 2 * sizeof(uint64_t));
    struct cursor *parts[] = {&out->names, &out->unit_files, &out->files, &out->runs,
                              &out->functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *parts[i] = from_offset(bytes, cursor_u64(&header));
        if (parts[i]->failed || parts[i]->at < header.at || (i && parts[i]->at < parts[i - 1]->at))
            return false;
        if (i)
            parts[i - 1]->end = parts[i]->at;
    }
    out->function_count = (uint32_t)count;
    return !header.failed && count && count < UINT32_MAX &&
           count < cursor_left(&out->functions) / INDEX_ENTRY_SIZE;
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
    return table->text + item_at(table->functions, 2 * index, 0);
}

static struct cursor extra_at(const struct go_table *table, struct cursor extras, unsigned index)
{
    uint32_t offset = item_at(extras, index, ABSENT);
    return offset == ABSENT ? cursor_over(NULL, 0) : from_offset(table->extras, offset);
}

bool go_function_read(const struct go_table *table, uint32_t index, struct go_function *out)
{
    struct cursor entry =
        from_offset(table->functions, item_at(table->functions, 2 * (uint64_t)index + 1, ABSENT));
    *out = (struct go_function){.start = start_of(table, index),
                                .end = start_of(table, (uint64_t)index + 1)};
    bool agrees = table->text + cursor_u32(&entry) == out->start;
    out->name = name_at(table->names, cursor_u32(&entry));
    out->arguments_size = (int32_t)cursor_u32(&entry);
    cursor_take(&entry, sizeof(uint32_t));
    for (enum go_column column = GO_FRAME_SIZE; column <= GO_LINE; column++)
        out->columns[column] = cursor_u32(&entry);
    uint64_t column_count = cursor_u32(&entry);
    out->unit = cursor_u32(&entry);
    out->start_line = table->has_start_lines ? cursor_u32(&entry) : 0;
    cursor_take(&entry, 1);
    out->flags = cursor_u8(&entry);
    cursor_take(&entry, 1);
    uint64_t extra_count = cursor_u8(&entry);
    struct cursor columns = cursor_part(&entry, column_count * sizeof(uint32_t));
    struct cursor extras = cursor_part(&entry, extra_count * sizeof(uint32_t));
    out->columns[GO_INLINED_CALL] = item_at(columns, INLINED_CALL_COLUMN, 0);
    out->inlined_calls = extra_at(table, extras, INLINED_CALLS_EXTRA);
    out->argument_layout = extra_at(table, extras, ARGUMENT_LAYOUT_EXTRA);
    return !entry.failed && agrees && out->name && out->start < out->end;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *out)
{
    size_t before = COUNT_LEADING(table->function_count, i, start_of(table, i) <= address);
    return before && go_function_read(table, (uint32_t)before - 1, out) && address < out->end;
}

uint64_t go_function_code_end(const struct go_table *table, const struct go_function *function)
{
    struct go_run run = go_runs(table, function, GO_FRAME_SIZE);
    while (go_run_next(&run))
        continue;
    return run.end > function->start ? run.end : function->end;
}

int go_parameter_count(const struct go_function *function)
{
    enum {
        FIRST_MARK = 0xf0, /* a lower byte is the offset of a scalar, whose size follows */
        TOO_MANY = 0xfc,
        CLOSE = 0xfd,
        OPEN = 0xfe,
        END = 0xff,
        LONGEST = 256,
    };
    struct cursor layout = function->argument_layout;
    int count = 0;
    int depth = 0;
    for (int i = 0; i < LONGEST; i++) {
        uint8_t byte = cursor_u8(&layout);
        if (layout.failed || byte == TOO_MANY)
            break;
        if (byte == END)
            return count;
        count += !depth;
        depth += (byte == OPEN) - (byte == CLOSE);
        cursor_take(&layout, byte < FIRST_MARK);
    }
    return -1;
}

struct go_run go_runs(const struct go_table *table, const struct go_function *function,
                      enum go_column column)
{
    uint32_t offset = function->columns[column];
    return (struct go_run){function->start,
                           function->start,
                           -1,
                           offset ? from_offset(table->runs, offset) : cursor_over(NULL, 0),
                           function->end,
                           table->pc_unit};
}

bool go_run_next(struct go_run *run)
{
    uint64_t change = cursor_varint(&run->rest);
    uint64_t length = change || run->start == run->end ? cursor_varint(&run->rest) : 0;
    if (!length || length > (run->limit - run->end) / run->pc_unit) {
        cursor_fail(&run->rest);
        return false;
    }
    run->value = (int32_t)((uint64_t)run->value + (uint64_t)zigzag_decode(change));
    run->start = run->end;
    run->end += length * run->pc_unit;
    return true;
}

int32_t go_value_at(const struct go_table *table, const struct go_function *function,
                    enum go_column column, uint64_t address)
{
    for (struct go_run run = go_runs(table, function, column); go_run_next(&run);)
        if (address - run.start < run.end - run.start)
            return run.value;
    return -1;
}

const char *go_file_name(const struct go_table *table, uint32_t unit, int32_t file)
{
    if (file < 0)
        return NULL;
    return name_at(table->files,
                   item_at(table->unit_files, (uint64_t)unit + (uint32_t)file, ABSENT));
}

bool go_inlined_call(const struct go_table *table, const struct go_function *function,
                     int32_t index, struct go_inlined_call *out)
{
    /* In words: an entry's size, and where its name is. The caller and the line follow that. */
    uint64_t size = table->has_start_lines ? 4 : 5;
    uint64_t name = table->has_start_lines ? 1 : 3;
    struct cursor entry =
        from_offset(function->inlined_calls, ((uint32_t)index * size + name) * sizeof(uint32_t));
    out->name = name_at(table->names, cursor_u32(&entry));
    out->caller = function->start + cursor_u32(&entry);
    out->start_line = table->has_start_lines ? cursor_u32(&entry) : 0;
    return index >= 0 && !entry.failed && out->name && out->caller < function->end;
}
