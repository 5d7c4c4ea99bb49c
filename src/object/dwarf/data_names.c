#include "object/dwarf/data_names.h"

#include "base/demangle.h"
#include "base/sort.h"
#include "object/dwarf/die.h"
#include "object/dwarf/index.h"
#include "object/dwarf/types.h"

#include <inttypes.h>

/* Labels and smaller variables may lie between an address and the start of its variable. */
#define MOST_SYMBOLS_BETWEEN 64

static const struct symbol *variable_at(struct object *object, struct file_address address)
{
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count), *found = NULL;
    size_t end = count_keys_up_to(symbols, count, sizeof *symbols, address.value);
    for (size_t i = end; i-- > end - MIN(end, MOST_SYMBOLS_BETWEEN);) {
        const struct symbol *symbol = &symbols[i];
        if (found && symbol->address.value != found->address.value)
            break;
        if (symbol->kind == SYMBOL_DATA && address.value - symbol->address.value < symbol->size)
            found = symbol;
    }
    return found;
}

struct type_search {
    struct debug_info *info;
    uint64_t size;
    const char *name;
    const struct type *type;
    bool is_ambiguous;
};

static void consider_variable(void *data, Dwarf_Die *die)
{
    struct type_search *search = data;
    if (dwarf_tag(die) != DW_TAG_variable || !dwarf_hasattr(die, DW_AT_location))
        return;
    const struct type *type = type_complete(type_of(search->info, die));
    if (type->size != search->size)
        return;
    search->is_ambiguous |= search->type && strcmp(search->type->name, type->name) != 0;
    search->type = type;
}

static void consider_statics(struct type_search *search, Dwarf_Die *parent, unsigned depth)
{
    DIE_EACH_CHILD (child, parent) {
        const char *name =
            dwarf_tag(&child) == DW_TAG_variable ? die_text(&child, DW_AT_name) : NULL;
        if (name && strcmp(name, search->name) == 0)
            consider_variable(search, &child);
        else if (depth < DIE_MAX_DEPTH && !tag_is_aggregate(dwarf_tag(&child)))
            consider_statics(search, &child, depth + 1);
    }
}

/* NULL if it is not known, or if variables of several types have that name and size. */
static const struct type *type_of_variable(struct object *object, const struct symbol *symbol,
                                           const char *name)
{
    struct type_search search = {object_debug_info(object), symbol->size,
                                 .name = name_last_component(name)};
    if (!search.info)
        return NULL;
    debug_each_global(search.info, search.name, consider_variable, &search);
    /* The index lacks the static variables of functions. clang calls one FUNCTION.NAME. */
    if (!search.type && (strchr(symbol->name, '.') || strncmp(symbol->name, "_ZZ", 3) == 0)) {
        search.name = strchr(search.name, '.') ? strrchr(search.name, '.') + 1 : search.name;
        size_t count;
        struct unit *const *units = debug_units(search.info, &count);
        for (size_t i = 0; i < count; i++)
            consider_statics(&search, unit_die(units[i]), 0);
    }
    return search.is_ambiguous ? NULL : search.type;
}

/* gcc numbers the static variables of functions, as in `lock.0`. */
static size_t length_without_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    bool is_numbered = dot && dot != name && !dot[1 + strspn(dot + 1, "0123456789")];
    return is_numbered ? (size_t)(dot - name) : strlen(name);
}

/* The elements of a std::array are in a member with a reserved name. */
static bool is_all_elements(const struct type *type, const struct member *member)
{
    return member->type->kind == TYPE_ARRAY && member->type->size == type->size &&
           type_is_aggregate(member->type->target);
}

static bool is_reserved(const char *name)
{
    return name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

static const struct member *member_at(const struct type *type, uint64_t offset)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    for (size_t i = 0; i < count; i++)
        if (!members[i].has_computed_place &&
            offset - members[i].bit_offset / 8 < members[i].type->size)
            return &members[i];
    return NULL;
}

static void append_path(const struct type *type, uint64_t offset, struct buffer *out)
{
    for (unsigned depth = 0; depth < DIE_MAX_DEPTH; depth++) {
        if (type->kind == TYPE_ARRAY && type->target->size) {
            type = type->target;
            buffer_format(out, "[%" PRIu64 "]", offset / type->size);
            offset %= type->size;
            continue;
        }
        const struct member *member = type->kind == TYPE_STRUCT ? member_at(type, offset) : NULL;
        bool is_named = member && member->name && !member->is_base;
        bool is_hidden = is_named && is_reserved(member->name);
        if (!member || (is_hidden && !is_all_elements(type, member)))
            return;
        if (is_named && !is_hidden)
            buffer_format(out, ".%s", member->name);
        offset -= member->bit_offset / 8;
        type = member->type;
    }
}

bool object_name_data(struct object *object, struct file_address address, struct buffer *out)
{
    const struct symbol *symbol = variable_at(object, address);
    if (!symbol)
        return false;
    SCOPED_BUFFER scratch = {0};
    const char *whole = demangle(symbol->name, &scratch);
    SCOPED_FREE char *name = text_copy_part(whole, length_without_number(whole));
    uint64_t offset = address.value - symbol->address.value;
    buffer_text(out, name);
    const struct type *type = type_of_variable(object, symbol, name);
    if (type)
        append_path(type, offset, out);
    else if (offset)
        buffer_format(out, "+0x%" PRIx64, offset);
    return true;
}
