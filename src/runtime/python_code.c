#include "runtime/python_code.h"

/* What has been the same in every version. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    TYPE_NAME = 24,
    BYTES_DATA = 32,
    TEXT_STATE = 32,
    TEXT_KIND_SHIFT = 2,
    TEXT_IS_COMPACT = 1 << 5,
    TEXT_IS_ASCII = 1 << 6,
    INSTRUCTION_SIZE = 2,
};

enum {
    LONGEST_TEXT = 1 << 20,
    LONGEST_LINE_TABLE = 4 << 20,
    HASHED_TEXT = 1024,
    HASHED_LINE_TABLE = 64,
};

static ALWAYS_INLINE uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static ALWAYS_INLINE uint64_t hash_start(struct python_memory *memory, uint64_t data, uint64_t size,
                                         uint64_t most)
{
    uint64_t hash = mix(0, size);
    for (size = size < most ? size : most; size >= 8; size -= 8, data += 8)
        hash = mix(hash, python_word(memory, data));
    return size ? mix(hash, python_word(memory, data) << (64 - size * 8)) : hash;
}

struct text {
    uint64_t data;
    uint32_t length;
    uint32_t width; /* of each character */
};

static ALWAYS_INLINE struct text open_text(struct python_code_reader *reader, uint64_t object)
{
    uint64_t length = python_word(reader->memory, object + OBJECT_LENGTH);
    uint64_t state = python_word(reader->memory, object + TEXT_STATE);
    uint32_t width = state >> TEXT_KIND_SHIFT & 7;
    if (length > LONGEST_TEXT || !(state & TEXT_IS_COMPACT) ||
        (width != 1 && width != 2 && width != 4)) {
        reader->memory->has_failed = true;
        return (struct text){0};
    }
    return (struct text){object + (state & TEXT_IS_ASCII ? reader->layout->text_of_ascii
                                                         : reader->layout->text_of_others),
                         (uint32_t)length, width};
}

static uint64_t hash_text(struct python_code_reader *reader, uint64_t object)
{
    struct text text = open_text(reader, object);
    return hash_start(reader->memory, text.data, (uint64_t)text.length * text.width, HASHED_TEXT);
}

/* Python keeps each byte of a file name that is no UTF-8 as a surrogate. */
static uint32_t encode(uint32_t letter, uint8_t *out)
{
    if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) {
        *out = letter ? (uint8_t)letter : '?';
        return 1;
    }
    uint32_t size = letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
    for (uint32_t i = size - 1; i; i--, letter >>= 6)
        out[i] = 0x80 | (letter & 0x3f);
    out[0] = (uint8_t)(0xf00 >> size | letter);
    return size;
}

static uint32_t copy_text(struct python_code_reader *reader, uint64_t member, uint8_t *out,
                          uint32_t room)
{
    const uint32_t longest_letter = 4, dots = 3;
    struct text text = open_text(reader, python_word(reader->memory, member));
    uint32_t size = 0, index = 0;
    for (; index < text.length && size + longest_letter + dots <= room; index++) {
        uint64_t bytes = python_part(reader->memory, text.data + (uint64_t)index * text.width);
        size += encode((uint32_t)(bytes & ((1ULL << 8 * text.width) - 1)), out + size);
    }
    for (uint32_t i = 0; i < dots && index < text.length; i++)
        out[size++] = '.';
    return size;
}

uint32_t python_copy_name(struct python_code_reader *reader, uint64_t code,
                          uint8_t out[PYTHON_LONGEST_NAME])
{
    return copy_text(reader, code + reader->layout->code_name, out, PYTHON_LONGEST_NAME);
}

uint32_t python_copy_file(struct python_code_reader *reader, uint64_t code,
                          uint8_t out[PYTHON_LONGEST_FILE])
{
    return copy_text(reader, code + reader->layout->code_file, out, PYTHON_LONGEST_FILE);
}

uint64_t python_hash_file(struct python_code_reader *reader, uint64_t code)
{
    uint64_t file = python_word(reader->memory, code + reader->layout->code_file);
    if (file != reader->file || !file) {
        reader->file_hash = hash_text(reader, file);
        reader->file = reader->memory->has_failed ? 0 : file;
    }
    return reader->file_hash;
}

/* By the type's name, since an executable may have its own copy of a library's PyCode_Type. */
static bool is_code(struct python_code_reader *reader, uint64_t object)
{
    static const char wanted[] = "code";
    uint64_t type = python_word(reader->memory, object + OBJECT_TYPE);
    if (LIKELY(type && type == reader->cache->code_type))
        return true;
    uint64_t name = python_word(reader->memory, type + TYPE_NAME);
    for (unsigned i = 0; i < sizeof wanted; i++)
        if ((char)python_part(reader->memory, name + i) != wanted[i] || reader->memory->has_failed)
            return false;
    reader->cache->code_type = type;
    return true;
}

bool python_read_code(struct python_code_reader *reader, uint64_t address, struct python_code *out)
{
    struct python_memory *memory = reader->memory;
    const struct python_layout *layout = reader->layout;
    memory->has_failed = false;
    if (!address || !is_code(reader, address))
        return false;
    uint64_t name = hash_text(reader, python_word(memory, address + layout->code_name));
    out->function = mix(mix(name, 0), python_hash_file(reader, address));
    uint64_t table = python_word(memory, address + layout->code_lines);
    uint64_t lines = hash_start(memory, table + BYTES_DATA,
                                python_word(memory, table + OBJECT_LENGTH), HASHED_LINE_TABLE);
    uint32_t first_line = (uint32_t)python_part(memory, address + layout->code_first_line);
    out->identity =
        mix(mix(mix(out->function, lines), table), address ^ (uint64_t)first_line << 40);
    return !memory->has_failed;
}

struct line_table {
    struct python_memory *memory;
    uint64_t at, end;
    uint64_t rest; /* of the word that `at` is in */
};

static ALWAYS_INLINE bool has_more(const struct line_table *table)
{
    return table->at < table->end && !table->memory->has_failed;
}

static ALWAYS_INLINE uint8_t next_byte(struct line_table *table)
{
    table->rest = table->at % 8 ? table->rest >> 8 : python_word(table->memory, table->at);
    table->at++;
    return (uint8_t)table->rest;
}

/* Pairs of a step in the instructions and the step in lines that follows it. */
static int64_t search_as_in_3_9(struct line_table *table, int64_t line, int64_t offset)
{
    while (has_more(table) && (offset -= next_byte(table)) >= 0)
        line += (int8_t)next_byte(table);
    return line;
}

/* Pairs of a stretch of instructions and the step to its line. */
static int64_t search_as_in_3_10(struct line_table *table, int64_t line, int64_t offset)
{
    while (has_more(table)) {
        offset -= next_byte(table);
        int8_t step = (int8_t)next_byte(table);
        line += step == INT8_MIN ? 0 : step;
        if (offset < 0)
            return step == INT8_MIN ? 0 : line;
    }
    return PYTHON_BAD_LINE;
}

static int64_t next_signed_number(struct line_table *table)
{
    uint64_t number = 0;
    uint8_t byte = 64;
    for (unsigned shift = 0; (byte & 64) && shift < 36; shift += 6) {
        byte = next_byte(table);
        number |= (uint64_t)(byte & 63) << shift;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* Only the first byte of an entry has the top bit. It holds a form, and a length less one. */
static int64_t search_locations(struct line_table *table, int64_t line, int64_t offset)
{
    enum {
        FIRST_FORM_WITH_STEP = 10,
        FIRST_FORM_WITH_NUMBER = 13,
        FORM_WITHOUT_LINE = 15,
    };
    while (has_more(table)) {
        uint8_t first = next_byte(table);
        unsigned form = first >> 3 & 15;
        if (!(first & 128))
            continue;
        if (form >= FIRST_FORM_WITH_STEP && form != FORM_WITHOUT_LINE)
            line += form < FIRST_FORM_WITH_NUMBER ? form - FIRST_FORM_WITH_STEP
                                                  : next_signed_number(table);
        offset -= (int64_t)((first & 7) + 1) * INSTRUCTION_SIZE;
        if (offset < 0)
            return form == FORM_WITHOUT_LINE ? 0 : line;
    }
    return PYTHON_BAD_LINE;
}

OUT_OF_LINE static int32_t search_line(struct python_code_reader *reader,
                                       const struct python_frame *frame)
{
    struct python_memory *memory = reader->memory;
    const struct python_layout *layout = reader->layout;
    memory->has_failed = false;
    if (layout->code_first_traceable && !frame->is_of_generator &&
        frame->offset <
            (int64_t)(int32_t)python_part(memory, frame->code + layout->code_first_traceable) *
                INSTRUCTION_SIZE)
        return PYTHON_NOT_STARTED;
    int64_t line = (int32_t)python_part(memory, frame->code + layout->code_first_line);
    uint64_t bytes = python_word(memory, frame->code + layout->code_lines);
    uint64_t size = python_word(memory, bytes + OBJECT_LENGTH);
    struct line_table table = {memory, bytes + BYTES_DATA, bytes + BYTES_DATA + size, 0};
    if (size > LONGEST_LINE_TABLE)
        return PYTHON_BAD_LINE;
    if (!size && layout->minor > 9)
        return 0;
    if (frame->offset >= 0)
        line = layout->minor == 9    ? search_as_in_3_9(&table, line, frame->offset)
               : layout->minor == 10 ? search_as_in_3_10(&table, line, frame->offset)
                                     : search_locations(&table, line, frame->offset);
    return memory->has_failed || line < 0 || line > INT32_MAX ? PYTHON_BAD_LINE : (int32_t)line;
}

int32_t python_find_line(struct python_code_reader *reader, const struct python_frame *frame,
                         const struct python_code *code)
{
    uint64_t key = mix(code->identity, (uint64_t)frame->offset << 1 | frame->is_of_generator) | 1;
    struct python_cached_line *cached = &reader->cache->lines[(key >> 1) % PYTHON_CACHED_LINES];
    if (LIKELY(cached->key == key))
        return (int32_t)cached->line;
    /* A signal may cut a hook short between any two stores. */
    cached->key = 0;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    cached->line = search_line(reader, frame);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    cached->key = cached->line == PYTHON_BAD_LINE ? 0 : key;
    return (int32_t)cached->line;
}
