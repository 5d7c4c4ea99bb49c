/* Every way into code other than a direct branch. */
#include "patch/sweep.h"

#include "object/frames.h"
#include "object/relocations.h"

static void pin_landing_pad(void *map, struct file_address pad)
{
    code_map_note(map, pad, 1, BYTE_PINNED | BYTE_ROOT);
}

static void pin_relocation(void *data, const struct relocation *relocation)
{
    struct code_map *map = data;
    code_map_note(map, relocation->place, sizeof(uint64_t), BYTE_DATA);
    if (relocation->has_target)
        code_map_note(map, relocation->target, 1, BYTE_PINNED);
    if (relocation->kind == RELOCATION_SLOT && relocation->symbol)
        map_put_pointer(&map->slots, relocation->place.value, relocation->symbol);
}

static void pin_symbols(struct code_map *map)
{
    size_t count;
    const struct symbol *symbols = object_symbols(map->object, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->kind == SYMBOL_DATA)
            code_map_note(map, symbol->address, MAX(symbol->size, 1), BYTE_DATA);
        else if (symbol->kind == SYMBOL_LABEL && symbol->global)
            code_map_note(map, symbol->address, 1, BYTE_PINNED);
        else if (symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC)
            code_map_note(map, symbol->address, 1,
                          BYTE_ROOT |
                              (symbol->global || symbol->kind == SYMBOL_IFUNC ? BYTE_PINNED : 0));
    }
}

/* An executable with a fixed address has no relocations, so any word may be a pointer. */
static void pin_words(struct code_map *map)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(map->object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        struct file_address address = {align_up(segment->p_vaddr, sizeof(uint64_t))};
        struct cursor words = object_bytes_at(map->object, address);
        while (cursor_left(&words) >= sizeof(uint64_t)) {
            uint32_t at = code_offset(map, FILE_ADDRESS(cursor_u64(&words)));
            if (at != NO_OFFSET && code_is_swept(map, at))
                map->facts[at] |= BYTE_PINNED;
        }
    }
}

void pin_outside_references(struct code_map *map)
{
    pin_symbols(map);
    code_map_note(map, FILE_ADDRESS(object_header(map->object)->e_entry), 1, BYTE_PINNED);
    object_each_relocation(map->object, pin_relocation, map);
    map->lacks_landing_pads = !object_each_landing_pad(map->object, pin_landing_pad, map);
    if (object_header(map->object)->e_type == ET_EXEC)
        pin_words(map);
}

struct table {
    struct file_address address;
    uint64_t origin; /* what the entries are added to */
    size_t entry_size;
    uint32_t function;
};

/* NO_OFFSET if the entry leads out of the code. */
static uint32_t next_place(const struct code_map *map, const struct table *table,
                           struct cursor *entries)
{
    unsigned unused_bits = 64 - 8 * (unsigned)table->entry_size;
    int64_t entry =
        (int64_t)(cursor_number(entries, table->entry_size) << unused_bits) >> unused_bits;
    uint32_t at = code_offset(map, FILE_ADDRESS(table->origin + (uint64_t)entry));
    return entries->failed ? NO_OFFSET : at;
}

static uint32_t next_target(const struct code_map *map, const struct table *table,
                            struct cursor *entries)
{
    uint32_t at = next_place(map, table, entries);
    return at != NO_OFFSET && code_is_swept(map, at) ? at : NO_OFFSET;
}

static bool is_in_function(const struct code_map *map, uint32_t function, uint32_t at)
{
    return at >= function_start(map, function) && at < function_end(map, function);
}

/*
 * A table's length is not written down, so it is read until an entry leads to no instruction.
 * Reading too far only pins a little too much.
 */
static void pin_table(struct code_map *map, const struct table *table, bool may_leave)
{
    struct cursor entries = object_bytes_at(map->object, table->address);
    size_t inside = 0;
    size_t count = 0;
    for (uint32_t at; (at = next_target(map, table, &entries)) != NO_OFFSET; count++) {
        if (is_in_function(map, table->function, at)) {
            map->facts[at] |= BYTE_PINNED | BYTE_ROOT;
            inside += at != function_start(map, table->function);
        } else if (may_leave && at != code_offset(map, table->address)) {
            map->facts[at] |= BYTE_PINNED;
            struct crossing crossing = {function_start(map, table->function), at};
            if (map->function_facts[table->function] & FUNCTION_JUMPS_INDIRECTLY)
                VECTOR_PUSH(&map->table_crossings, crossing);
        } else {
            break;
        }
    }
    if (inside) {
        map->function_facts[table->function] |= FUNCTION_HAS_TABLE;
        code_map_note(map, table->address, count * table->entry_size, BYTE_DATA);
    }
}

/*
 * Hand-written tables have holes, for cases that cannot be. What follows one is pinned, but is not
 * taken for code. The table ends where the function's next datum or another function's table
 * begins.
 */
static void pin_past_holes(struct code_map *map, const struct table *table,
                           const struct mention *mentions, size_t count)
{
    enum {
        LONGEST_HOLE = 256
    };
    struct cursor entries = object_bytes_at(map->object, table->address);
    size_t size = cursor_left(&entries);
    for (const struct mention *other = mentions; other < mentions + count; other++)
        if (other->address.value > table->address.value)
            size = MIN(size, other->address.value - table->address.value);
    entries = cursor_part(&entries, size);
    for (unsigned hole = 0; hole < LONGEST_HOLE && !entries.failed; hole++) {
        uint32_t at = next_place(map, table, &entries);
        if (at == NO_OFFSET || at == code_offset(map, table->address))
            continue;
        if (!is_in_function(map, table->function, at))
            return;
        if (code_is_swept(map, at)) {
            map->facts[at] |= BYTE_PINNED;
            hole = 0;
        }
    }
}

/* A table of differences between labels, to be added to one of them. */
static void pin_label_tables(struct code_map *map, const struct mention *mentions, size_t count)
{
    uint32_t function = mentions->function;
    for (const struct mention *label = mentions; label < mentions + count; label++) {
        uint32_t at = code_offset(map, label->address);
        if (!is_in_function(map, function, at) || at == function_start(map, function))
            continue;
        for (const struct mention *data = mentions; data < mentions + count; data++) {
            if (code_offset(map, data->address) != NO_OFFSET)
                continue;
            for (size_t size = 2; size <= sizeof(uint64_t); size *= 2)
                pin_table(map, &(struct table){data->address, label->address.value, size, function},
                          false);
        }
    }
}

static void pin_tables_of_function(struct code_map *map, const struct mention *mentions,
                                   size_t count)
{
    uint32_t function = mentions->function;
    unsigned facts = map->function_facts[function];
    bool is_fixed = object_header(map->object)->e_type == ET_EXEC;
    for (const struct mention *mention = mentions; mention < mentions + count; mention++) {
        struct file_address address = mention->address;
        uint32_t at = code_offset(map, address);
        if (at != NO_OFFSET && !(facts & FUNCTION_JUMPS_INDIRECTLY))
            continue;
        /* One part of a function may load a table that another part jumps through. */
        struct table relative = {address, address.value, sizeof(int32_t), function};
        pin_table(map, &relative, true);
        if (facts & FUNCTION_JUMPS_INDIRECTLY)
            pin_past_holes(map, &relative, mentions, count);
        if (is_fixed && (facts & FUNCTION_JUMPS_INDIRECTLY))
            pin_table(map, &(struct table){address, 0, sizeof(uint64_t), function}, true);
    }
    if ((facts & FUNCTION_JUMPS_INDIRECTLY) && (facts & FUNCTION_TAKES_LABELS))
        pin_label_tables(map, mentions, count);
}

void pin_jump_tables(struct code_map *map, const mention_list *mentions)
{
    for (size_t first = 0, end = 0; first < mentions->count; first = end) {
        while (end < mentions->count &&
               mentions->items[end].function == mentions->items[first].function)
            end++;
        pin_tables_of_function(map, &mentions->items[first], end - first);
    }
}
