#include "languages/jvm/methods.h"

#include "base/buffer.h"

#define LONGEST_SYMBOL 1024
#define HAS_LINES 1 /* among a method's flags */
#define LINES_END 0
#define LINES_ESCAPE 0xff
#define LINES_FIRST_READ 256
#define LINES_MOST_BYTES (1U << 18)

void jvm_methods_init(struct jvm_methods *methods, const struct jvm_layout *layout,
                      struct catalog *catalog)
{
    *methods =
        (struct jvm_methods){layout, catalog, jvm_find_counter(layout, "java.cls.unloadedClasses"),
                             .counter_size = sizeof(uint64_t)};
    /* Under -XX:-UsePerfData, any collection may have unloaded classes. */
    if (!methods->counter) {
        methods->counter =
            jvm_get(layout, 0, FIELD_OBJECT_HEAP) + layout->fields[FIELD_COLLECTIONS].place;
        methods->counter_size = sizeof(uint32_t);
    }
    jvm_methods_watch(methods);
}

static void free_method(struct jvm_method *method)
{
    if (method)
        VECTOR_FREE(&method->lines);
    free(method);
}

void jvm_methods_free(struct jvm_methods *methods)
{
    MAP_EACH (entry, &methods->by_address)
        free_method(map_value_pointer(entry->value));
    map_free(&methods->by_address);
}

void jvm_methods_watch(struct jvm_methods *methods)
{
    uint64_t now = clock_now(), count = 0;
    if (!jvm_read(methods->layout, methods->counter, &count, methods->counter_size))
        return;
    if (count != methods->count)
        methods->quiet.since = now;
    methods->count = count;
    methods->quiet.until = now;
}

static bool append_symbol(const struct jvm_layout *layout, uint64_t symbol, struct buffer *out)
{
    size_t length = MIN(jvm_get(layout, symbol, FIELD_SYMBOL_LENGTH), LONGEST_SYMBOL);
    uint8_t *text = buffer_reserve(out, length);
    if (!length ||
        !jvm_read(layout, symbol + layout->fields[FIELD_SYMBOL_BODY].place, text, length) ||
        memchr(text, 0, length))
        return false;
    out->size += length;
    return true;
}

static bool append_constant(const struct jvm_layout *layout, uint64_t pool, uint64_t index,
                            struct buffer *out)
{
    uint64_t slot = pool + layout->sizes[TYPE_POOL] + index * sizeof(uint64_t);
    return index && append_symbol(layout, jvm_word(layout, slot), out);
}

/* Java writes dots between packages, and a slash before the address of a hidden class. */
static void respell_class(struct buffer *name)
{
    char *text = buffer_string(name);
    for (char *slash = text; (slash = strchr(slash, '/'));)
        *slash = '.';
    char *plus = strrchr(text, '+');
    if (plus && strncmp(plus, "+0x", 3) == 0)
        *plus = '/';
}

/* False if the table goes on beyond the bytes. */
static bool parse_lines(const struct jvm_layout *layout, struct cursor table,
                        struct jvm_method *method)
{
    method->lines.count = 0;
    struct jvm_line last = {0};
    for (uint8_t byte; (byte = cursor_u8(&table)) != LINES_END;) {
        bool is_long = byte == LINES_ESCAPE;
        last.index +=
            is_long ? (uint32_t)zigzag_decode(jvm_next_number(layout, &table)) : byte >> 3;
        last.line += is_long ? (uint32_t)zigzag_decode(jvm_next_number(layout, &table)) : byte & 7;
        VECTOR_PUSH(&method->lines, last);
    }
    return !table.failed;
}

/* The table follows the bytecode. Only its last byte tells its size. */
static void read_lines(const struct jvm_layout *layout, struct jvm_method *method)
{
    SCOPED_BUFFER table = {0};
    while (table.size < LINES_MOST_BYTES) {
        uint64_t from = method->bytecode + method->bytecode_size + table.size;
        size_t size = LINES_FIRST_READ - from % LINES_FIRST_READ;
        size += table.size > LINES_FIRST_READ ? table.size : 0;
        if (!jvm_read(layout, from, buffer_reserve(&table, size), size))
            break;
        table.size += size;
        if (parse_lines(layout, cursor_over(table.data, table.size), method))
            return;
    }
    method->lines.count = 0;
}

static struct jvm_method *read_method(struct jvm_methods *methods, uint64_t address)
{
    const struct jvm_layout *layout = methods->layout;
    uint64_t part = jvm_get(layout, address, FIELD_METHOD_CONSTANT_PART);
    uint8_t bytes[JVM_LARGEST_TYPE];
    struct cursor header = cursor_over(bytes, layout->sizes[TYPE_CONSTANT_METHOD]);
    if (!part || !jvm_read(layout, part, bytes, cursor_left(&header)))
        return NULL;
    uint64_t pool = jvm_get_from(layout, header, FIELD_METHOD_POOL);
    uint64_t class = jvm_get(layout, pool, FIELD_POOL_CLASS);
    SCOPED_BUFFER name = {0};
    if (!class || !append_symbol(layout, jvm_get(layout, class, FIELD_CLASS_NAME), &name))
        return NULL;
    respell_class(&name);
    buffer_byte(&name, '.');
    if (!append_constant(layout, pool, jvm_get_from(layout, header, FIELD_METHOD_NAME_INDEX),
                         &name))
        return NULL;

    struct jvm_method *method = NEW(struct jvm_method);
    method->symbol = catalog_string(methods->catalog, buffer_string(&name));
    method->pool_cache = jvm_get(layout, pool, FIELD_POOL_CACHE);
    method->bytecode = part + cursor_left(&header);
    method->bytecode_size = jvm_get_from(layout, header, FIELD_METHOD_CODE_SIZE);
    name.size = 0;
    if (append_constant(layout, pool, jvm_get(layout, pool, FIELD_POOL_SOURCE_INDEX), &name))
        method->file = catalog_string(methods->catalog, buffer_string(&name));
    if (jvm_get_from(layout, header, FIELD_METHOD_FLAGS) & HAS_LINES)
        read_lines(layout, method);
    return method;
}

const struct jvm_method *jvm_method_at(struct jvm_methods *methods, uint64_t address,
                                       struct moment moment)
{
    struct jvm_method *known = map_get_pointer(&methods->by_address, address);
    if (known && tenure_reaches(&known->tenure, methods->quiet, moment))
        return known->tenure.from <= moment.from ? known : NULL;
    struct jvm_method *fresh = read_method(methods, address);
    uint64_t read_at = clock_now();
    if (fresh)
        jvm_methods_watch(methods);
    if (fresh && methods->quiet.until >= read_at && methods->quiet.since <= moment.from) {
        fresh->tenure = (struct tenure){methods->quiet.since, methods->quiet.until};
        free_method(known);
        map_put_pointer(&methods->by_address, address, fresh);
        return fresh;
    }
    /* A method that was there just before and is there again has not been away. */
    bool is_same = known && (!fresh || fresh->symbol == known->symbol);
    free_method(fresh);
    return is_same && known->tenure.from <= moment.from &&
                   tenure_nearly_reaches(known->tenure, moment)
               ? known
               : NULL;
}

uint32_t jvm_method_line(const struct jvm_method *method, uint32_t index)
{
    struct jvm_line best = {0};
    VECTOR_EACH (entry, &method->lines) {
        if (entry->index == index)
            return entry->line;
        if (entry->index < index && entry->index >= best.index)
            best = *entry;
    }
    return best.line;
}
