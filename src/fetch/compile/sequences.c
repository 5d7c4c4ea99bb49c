/* The strings and containers of C++, Rust and Go, seen as arrays. */
#include "fetch/compile/compiler.h"
#include "object/dwarf/die.h"
#include "runtime/fetch.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static struct operand sequence_of(struct compiler *compiler, const struct type *element,
                                  struct location pointer, const struct ir *length)
{
    return (struct operand){type_array_of(compiler->pool, type_complete(element), 0),
                            location_follow(compiler->pool, pointer), .length = length,
                            .is_slice = true};
}

/* Libraries wrap their pointers in layers that change from one version to the next. */
static bool find_pointer(struct compiler *compiler, struct operand outer, int depth,
                         struct operand *out)
{
    *out = outer;
    size_t count;
    const struct member *members = type_members(outer.type, &count);
    for (size_t i = 0; i < count && depth < FETCH_MAX_NESTING; i++)
        if (find_pointer(compiler, operand_member(compiler, outer, &members[i]), depth + 1, out))
            return true;
    return outer.type->kind == TYPE_POINTER;
}

static const struct type *first_template_argument(const struct type *type)
{
    Dwarf_Die die = type->die;
    DIE_EACH_CHILD (child, &die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            return type_of(type->info, &child);
    return NULL;
}

/* `element` is NULL for what the pointer's type says. */
static bool from_members(struct compiler *compiler, struct operand whole, const char *pointer_name,
                         const char *length_name, const struct type *element, struct operand *out)
{
    struct operand pointer;
    struct operand length;
    if (!operand_find_member(compiler, whole, pointer_name, &pointer) ||
        !find_pointer(compiler, pointer, 0, &pointer) ||
        !operand_find_member(compiler, whole, length_name, &length))
        return false;
    *out = sequence_of(compiler, element ? element : pointer.type->target, pointer.location,
                       operand_bits(compiler, length));
    return true;
}

static bool from_vector(struct compiler *compiler, struct operand whole, struct operand *out)
{
    struct operand start;
    struct operand finish;
    if (!operand_find_member(compiler, whole, "_M_impl", &whole) ||
        !operand_find_member(compiler, whole, "_M_start", &start) ||
        !operand_find_member(compiler, whole, "_M_finish", &finish) ||
        start.type->kind != TYPE_POINTER || !type_complete(start.type->target)->size)
        return false;
    const struct ir *bytes =
        ir_binary(compiler->pool, FETCH_SUBTRACT, operand_bits(compiler, finish),
                  operand_bits(compiler, start));
    *out = sequence_of(compiler, start.type->target, start.location,
                       ir_with(compiler->pool, FETCH_DIVIDE_SIGNED, bytes,
                               type_complete(start.type->target)->size));
    return true;
}

static bool from_cpp(struct compiler *compiler, struct operand whole, const char *name,
                     struct operand *out, bool *is_text)
{
    *is_text = !starts_with(name, "std::vector<");
    if (!*is_text)
        return from_vector(compiler, whole, out);
    if (starts_with(name, "std::basic_string_view<char,"))
        return from_members(compiler, whole, "_M_str", "_M_len", NULL, out);
    if (!starts_with(name, "std::__cxx11::basic_string<char,"))
        return false;
    /* By its layout, which is part of the ABI: clang leaves the members out of a program's DWARF.
     */
    *out = sequence_of(compiler, &type_char, whole.location,
                       location_read(compiler->pool, location_advance(whole.location, 64), 64));
    return true;
}

static bool from_rust(struct compiler *compiler, struct operand whole, const char *name,
                      struct operand *out, bool *is_text)
{
    bool is_string = strcmp(name, "alloc::string::String") == 0;
    *is_text = is_string || strcmp(name, "&str") == 0 || strcmp(name, "&mut str") == 0 ||
               starts_with(name, "alloc::boxed::Box<str,");
    if (is_string && !operand_find_member(compiler, whole, "vec", &whole))
        return false;
    if (is_string || starts_with(name, "alloc::vec::Vec<"))
        return from_members(compiler, whole, "buf", "len", first_template_argument(whole.type),
                            out);
    return from_members(compiler, whole, "data_ptr", "length", NULL, out);
}

bool operand_as_sequence(struct compiler *compiler, struct operand operand, struct operand *out,
                         bool *is_text)
{
    for (int depth = 0;
         operand.type->kind == TYPE_POINTER && operand.type->name[0] == '&' && depth < 2; depth++)
        operand = operand_target(compiler, operand);
    if (operand.type->kind != TYPE_STRUCT || !operand.type->die.addr)
        return false;
    SCOPED_BUFFER scratch = {0};
    Dwarf_Die die = operand.type->die;
    const char *name = die_qualified_name(&die, &scratch);
    if (die_language(&die) == DW_LANG_Rust)
        return from_rust(compiler, operand, name, out, is_text);
    if (die_language(&die) != DW_LANG_Go)
        return from_cpp(compiler, operand, name, out, is_text);
    *is_text = strcmp(name, "string") == 0;
    return (*is_text || starts_with(name, "[]")) &&
           from_members(compiler, operand, *is_text ? "str" : "array", "len", NULL, out);
}

/* A word without a type holds either a pointer or a few characters, which seldom look like one. */
static const struct ir *guess_text(struct compiler *compiler, struct operand word,
                                   const struct ir *place)
{
    struct pool *pool = compiler->pool;
    const uint64_t lowest =
        object_header(compiler->scope->object)->e_type == ET_EXEC ? 1ULL << 22 : 1ULL << 32;
    const uint64_t highest = 1ULL << 47;
    const struct ir *value = operand_bits(compiler, word);
    const struct ir *is_pointer =
        ir_with(pool, FETCH_LESS, ir_with(pool, FETCH_SUBTRACT, value, lowest), highest - lowest);
    compiler->guessed_string = true;
    return ir_select(pool, is_pointer, value, place);
}

bool operand_as_text(struct compiler *compiler, struct operand operand, bool is_forced,
                     struct text *out)
{
    struct pool *pool = compiler->pool;
    bool is_text = false;
    operand_as_sequence(compiler, operand, &operand, &is_text);
    const struct type *type = operand.type;
    *out = (struct text){location_address(pool, operand.location, type->size, NULL), operand.length,
                         is_text};
    if (type->kind == TYPE_ARRAY) {
        is_text |= is_forced ? type->target->size == 1 : type->target->is_char && !operand.is_slice;
        /* An array of one at the end of a struct is the old way to say "as long as need be". */
        if (!out->length && type->count > is_forced)
            out->length = ir_constant(pool, type->count);
        out->address = out->address ? out->address : ir_optimized_out();
        return is_text;
    }
    if (operand.may_be_pointer && is_forced && out->address) {
        out->address = guess_text(compiler, operand, out->address);
        return true;
    }
    /* As in the kernel's probes, +0(%di):string is the string at %di, not one that is pointed to
     * from there. */
    if (operand.is_untyped && out->address)
        return is_forced;
    out->address = operand_bits(compiler, operand);
    if (type->kind == TYPE_POINTER)
        return is_forced || (type->target->is_text && type->target->size == 1);
    return is_forced && type->kind == TYPE_INTEGER && type->size == sizeof(uint64_t);
}
