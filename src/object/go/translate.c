/* Writes DWARF 4: a unit for each run of functions from one package. */
#include "object/go/translate.h"

#include "base/map.h"
#include "object/go/inlining.h"

#include <dwarf.h>
#include <elf.h>

#define VERSION 4
#define ADDRESS_SIZE 8
#define LENGTH_SIZE 4
/* Entries of a damaged table can all share one long name or list. These bound the work. */
#define MOST_GROWTH 32
#define LEAST_BUDGET (1 << 20)

/* A line program's one-byte opcodes each move on by some lines and some bytes. */
enum {
    LINE_BASE = -4,
    LINE_RANGE = 10,
    OPCODE_BASE = DW_LNS_advance_line + 2,
};

enum section {
    ABBREVIATIONS,
    ENTRIES,
    LINES,
    RANGES,
    SECTION_NAMES,
    SECTION_COUNT,
};

static const char *const section_names[] = {".debug_abbrev", ".debug_info", ".debug_line",
                                            ".debug_ranges", ".shstrtab"};

enum entry_kind {
    END_OF_CHILDREN,
    UNIT,
    FUNCTION,
    CALL,
};

// clang-format off
static const uint8_t abbreviations[] = {
    UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
    DW_AT_language, DW_FORM_udata, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8,
    DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0,

    FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes,
    DW_AT_name, DW_FORM_string, DW_AT_decl_file, DW_FORM_udata, DW_AT_decl_line, DW_FORM_udata,
    DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_udata, 0, 0,

    CALL, DW_TAG_inlined_subroutine, DW_CHILDREN_yes,
    DW_AT_name, DW_FORM_string, DW_AT_decl_file, DW_FORM_udata, DW_AT_decl_line, DW_FORM_udata,
    DW_AT_call_file, DW_FORM_udata, DW_AT_call_line, DW_FORM_udata,
    DW_AT_ranges, DW_FORM_sec_offset, 0, 0,
    0,
};
// clang-format on

struct row {
    uint64_t address, file;
    int64_t line;
};

struct writer {
    const struct go_table *table;
    struct buffer sections[SECTION_COUNT];
    struct go_outline outline;
    uint64_t work; /* that has left no trace in the sections */

    /* Of the unit that is being written. */
    uint32_t unit;
    uint64_t start, end;
    struct buffer entries, files, rows;
    struct map file_numbers; /* DWARF's, by Go's */
    struct row row;
};

static void put_number(struct buffer *out, uint64_t number, size_t size)
{
    buffer_append(out, &number, size);
}

static void put_string(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

static void put_signed(struct buffer *out, int64_t number)
{
    for (; number < -0x40 || number >= 0x40; number >>= 7)
        buffer_byte(out, (uint8_t)(number | 0x80));
    buffer_byte(out, number & 0x7f);
}

/* Fills in a length that was left open just before `start`. */
static void close_length(struct buffer *out, size_t start)
{
    uint32_t length = (uint32_t)(out->size - start);
    memcpy(out->data + start - LENGTH_SIZE, &length, LENGTH_SIZE);
}

static size_t open_length(struct buffer *out)
{
    put_number(out, 0, LENGTH_SIZE);
    return out->size;
}

/* 0 if there is no such file. */
static uint64_t file_number(struct writer *writer, int32_t file)
{
    uint64_t number = map_get(&writer->file_numbers, (uint32_t)file);
    const char *name = number ? NULL : go_file_name(writer->table, writer->unit, file);
    if (!name)
        return number;
    put_string(&writer->files, name);
    put_number(&writer->files, 0, 3); /* no folder, time or size */
    map_put(&writer->file_numbers, (uint32_t)file, writer->file_numbers.count + 1);
    return writer->file_numbers.count;
}

static void put_row(struct writer *writer, struct row row)
{
    struct buffer *out = &writer->rows;
    if (row.file != writer->row.file) {
        buffer_byte(out, DW_LNS_set_file);
        buffer_varint(out, row.file);
    }
    int64_t lines = row.line - writer->row.line;
    uint64_t bytes = row.address - writer->row.address;
    if (lines < LINE_BASE || lines >= LINE_BASE + LINE_RANGE) {
        buffer_byte(out, DW_LNS_advance_line);
        put_signed(out, lines);
        lines = 0;
    }
    if (bytes >= (UINT8_MAX - OPCODE_BASE) / LINE_RANGE) {
        buffer_byte(out, DW_LNS_advance_pc);
        buffer_varint(out, bytes);
        bytes = 0;
    }
    buffer_byte(out, (uint8_t)(OPCODE_BASE + (uint64_t)(lines - LINE_BASE) + bytes * LINE_RANGE));
    writer->row = row;
}

/* One sequence, with a row wherever the file, the line or the inlined call changes. */
static void put_lines(struct writer *writer, uint64_t start, uint64_t end)
{
    struct buffer *out = &writer->rows;
    buffer_append(out, (uint8_t[]){0, 1 + ADDRESS_SIZE, DW_LNE_set_address}, 3);
    put_number(out, start, ADDRESS_SIZE);
    writer->row = (struct row){start, 1, 1};
    size_t next[GO_COLUMN_COUNT] = {0};
    for (uint64_t at = start, until; at < end; at = until) {
        int32_t values[GO_COLUMN_COUNT] = {-1, -1, -1, -1};
        until = end;
        for (enum go_column column = GO_FILE; column < GO_COLUMN_COUNT; column++) {
            const go_span_vector *spans = &writer->outline.columns[column];
            next[column] += next[column] < spans->count && spans->items[next[column]].end <= at;
            if (next[column] < spans->count) {
                values[column] = spans->items[next[column]].value;
                until = MIN(until, spans->items[next[column]].end);
            }
        }
        uint64_t file = file_number(writer, values[GO_FILE]);
        put_row(writer, (struct row){at, MAX(file, 1), file ? MAX(values[GO_LINE], 0) : 0});
    }
    buffer_byte(out, DW_LNS_advance_pc);
    buffer_varint(out, end - writer->row.address);
    buffer_append(out, (uint8_t[]){0, 1, DW_LNE_end_sequence}, 3);
}

static void put_place(struct writer *writer, int32_t file, int32_t line)
{
    buffer_varint(&writer->entries, file_number(writer, file));
    buffer_varint(&writer->entries, (uint64_t)MAX(line, 0));
}

static void put_heading(struct writer *writer, enum entry_kind kind, const struct go_frame *frame)
{
    buffer_byte(&writer->entries, kind);
    put_string(&writer->entries, frame->name);
    put_place(writer, frame->file, frame->line);
}

static void put_calls(struct writer *writer, const struct go_frame *caller)
{
    const struct go_frame *frames = writer->outline.frames.items;
    struct buffer *ranges = &writer->sections[RANGES];
    for (uint32_t index = caller->first_child; index; index = frames[index].next) {
        const struct go_frame *call = &frames[index];
        put_heading(writer, CALL, call);
        put_place(writer, call->call_file, call->call_line);
        put_number(&writer->entries, ranges->size, LENGTH_SIZE);
        VECTOR_EACH (span, &call->code) {
            put_number(ranges, span->start - writer->start, ADDRESS_SIZE);
            put_number(ranges, span->end - writer->start, ADDRESS_SIZE);
        }
        buffer_append(ranges, (uint64_t[2]){0}, sizeof(uint64_t[2]));
        put_calls(writer, call);
    }
    buffer_byte(&writer->entries, END_OF_CHILDREN);
}

static void put_function(struct writer *writer, const struct go_function *function)
{
    go_outline_read(&writer->outline, writer->table, function);
    const go_span_vector *lines = &writer->outline.columns[GO_LINE];
    writer->work += writer->outline.frames.count + writer->outline.columns[GO_FILE].count +
                    writer->outline.columns[GO_INLINED_CALL].count;
    if (!lines->count)
        return;
    if (!writer->entries.size)
        writer->start = function->start;
    writer->end = VECTOR_LAST(lines)->end;
    put_heading(writer, FUNCTION, writer->outline.frames.items);
    put_number(&writer->entries, function->start, ADDRESS_SIZE);
    buffer_varint(&writer->entries, writer->end - function->start);
    put_calls(writer, writer->outline.frames.items);
    put_lines(writer, function->start, writer->end);
}

static void put_line_table(struct writer *writer)
{
    /* After the sizes of instructions and operations: each row is a statement. At the end: how many
     * operands each of the standard opcodes has, and an empty list of folders. */
    static const uint8_t settings[] = {
        1, 1, true, (uint8_t)LINE_BASE, LINE_RANGE, OPCODE_BASE, 0, 1, 1, 1, 0};
    struct buffer *out = &writer->sections[LINES];
    size_t table = open_length(out);
    put_number(out, VERSION, sizeof(uint16_t));
    size_t header = open_length(out);
    buffer_append(out, settings, sizeof settings);
    buffer_append(out, writer->files.data, writer->files.size);
    buffer_byte(out, 0);
    close_length(out, header);
    buffer_append(out, writer->rows.data, writer->rows.size);
    close_length(out, table);
}

static void finish_unit(struct writer *writer)
{
    if (!writer->entries.size)
        return;
    struct buffer *out = &writer->sections[ENTRIES];
    size_t unit = open_length(out);
    put_number(out, VERSION, sizeof(uint16_t));
    put_number(out, 0, LENGTH_SIZE); /* where its abbreviations are */
    buffer_byte(out, ADDRESS_SIZE);
    buffer_byte(out, UNIT);
    buffer_varint(out, DW_LANG_Go);
    put_number(out, writer->start, ADDRESS_SIZE);
    put_number(out, writer->end - writer->start, ADDRESS_SIZE);
    put_number(out, writer->sections[LINES].size, LENGTH_SIZE);
    buffer_append(out, writer->entries.data, writer->entries.size);
    buffer_byte(out, END_OF_CHILDREN);
    close_length(out, unit);
    put_line_table(writer);
    writer->entries.size = writer->files.size = writer->rows.size = 0;
    map_free(&writer->file_numbers);
}

static uint64_t work_done(const struct writer *writer)
{
    uint64_t work = writer->work + writer->entries.size + writer->files.size + writer->rows.size;
    for (size_t i = 0; i < SECTION_COUNT; i++)
        work += writer->sections[i].size;
    return work;
}

/* Frees the sections. */
static struct buffer elf_of(struct buffer *sections, uint16_t machine)
{
    Elf64_Shdr headers[1 + SECTION_COUNT] = {0};
    Elf64_Ehdr header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         ET_EXEC,
                         machine,
                         EV_CURRENT,
                         .e_shoff = sizeof header,
                         .e_ehsize = sizeof header,
                         .e_shentsize = sizeof *headers,
                         .e_shnum = COUNT_OF(headers),
                         .e_shstrndx = 1 + SECTION_NAMES};
    uint64_t offset = sizeof header + sizeof headers;
    buffer_byte(&sections[SECTION_NAMES], 0);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        uint32_t name = (uint32_t)sections[SECTION_NAMES].size;
        put_string(&sections[SECTION_NAMES], section_names[i]);
        headers[1 + i] =
            (Elf64_Shdr){name, i == SECTION_NAMES ? SHT_STRTAB : SHT_PROGBITS, .sh_offset = offset,
                         .sh_size = sections[i].size, .sh_addralign = 1};
        offset += sections[i].size;
    }
    struct buffer image = {0};
    buffer_reserve(&image, offset);
    buffer_append(&image, &header, sizeof header);
    buffer_append(&image, headers, sizeof headers);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        buffer_append(&image, sections[i].data, sections[i].size);
        buffer_free(&sections[i]);
    }
    return image;
}

struct buffer go_table_to_dwarf(const struct go_table *table, uint16_t machine)
{
    struct writer writer = {.table = table};
    uint64_t budget =
        LEAST_BUDGET + MOST_GROWTH * (uint64_t)(table->functions.end - table->names.at);
    buffer_append(&writer.sections[ABBREVIATIONS], abbreviations, sizeof abbreviations);
    for (uint32_t i = 0; i < table->function_count && work_done(&writer) < budget; i++) {
        struct go_function function;
        if (!go_function_read(table, i, &function) || function.start < writer.end)
            continue;
        if (function.unit != writer.unit)
            finish_unit(&writer);
        writer.unit = function.unit;
        put_function(&writer, &function);
    }
    finish_unit(&writer);
    go_outline_free(&writer.outline);
    buffer_free(&writer.entries);
    buffer_free(&writer.files);
    buffer_free(&writer.rows);
    return elf_of(writer.sections, machine);
}
