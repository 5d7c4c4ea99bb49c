/*
 * The strings, arrays and wrappers of C++. Where a path has alternatives, libstdc++'s names come
 * first, and then those of libc++'s versions.
 */
#include "base/text.h"
#include "fetch/compile/view.h"
#include "object/dwarf/die.h"

enum {
    WORD = sizeof(uint64_t),
    MOST_PARTS = 64, /* of a tuple or a variant */
};

static const struct ir *bits_at(struct compiler *compiler, struct operand whole, uint64_t offset,
                                unsigned bits)
{
    struct location location = location_advance(whole.location, offset * 8);
    return ir_extend(compiler->pool, location_read(compiler->pool, location, bits), bits, false);
}

/* A pointer and a length; then the capacity, or else a short text itself. */
static struct view gnu_string(struct compiler *compiler, struct operand whole)
{
    struct pool *pool = compiler->pool;
    const struct ir *length = bits_at(compiler, whole, WORD, 64);
    const struct ir *fits =
        ir_binary(pool, FETCH_LESS_EQUAL, length, bits_at(compiler, whole, 2 * WORD, 64));
    if (fits->kind != IR_UNAVAILABLE)
        fits = ir_select(pool, ir_with(pool, FETCH_LESS, length, 2 * WORD), ir_constant(pool, 1),
                         fits);
    return view_sequence(compiler, &type_char, whole.location, view_checked(compiler, fits, length),
                         true);
}

/*
 * If the lowest bit is set: a capacity, a length and a pointer. Otherwise the first byte is twice
 * the length, and the text follows it.
 */
static struct view llvm_string(struct compiler *compiler, struct operand whole)
{
    struct pool *pool = compiler->pool;
    const struct ir *first = bits_at(compiler, whole, 0, 8);
    const struct ir *is_long = ir_with(pool, FETCH_AND, first, 1);
    const struct ir *own = operand_address(compiler, whole);
    const struct ir *text = ir_select(pool, is_long, bits_at(compiler, whole, 2 * WORD, 64),
                                      own ? ir_with(pool, FETCH_ADD, own, 1) : ir_optimized_out());
    const struct ir *long_length = bits_at(compiler, whole, WORD, 64);
    const struct ir *short_length = ir_with(pool, FETCH_SHIFT_RIGHT, first, 1);
    long_length = view_checked(
        compiler, ir_binary(pool, FETCH_LESS, long_length, bits_at(compiler, whole, 0, 64)),
        long_length);
    short_length =
        view_checked(compiler, ir_with(pool, FETCH_LESS, short_length, 3 * WORD - 1), short_length);
    return view_sequence(compiler, &type_char, location_of_value(pool, text),
                         ir_select(pool, is_long, long_length, short_length), true);
}

/* By its layout, which is part of the ABI: clang leaves the members out of a program's DWARF. */
static bool from_string(struct compiler *compiler, struct operand whole, struct view *out)
{
    SCOPED_BUFFER scratch = {0};
    Dwarf_Die die = whole.type->die;
    const char *name = die_qualified_name(&die, &scratch);
    /* An allocator with a state, as that of std::pmr, comes first in libstdc++ and last in libc++.
     */
    if (text_starts_with(name, "std::__cxx11::basic_string<char,") &&
        whole.type->size >= 4 * WORD) {
        whole.location = location_advance(whole.location, (whole.type->size - 4 * WORD) * 8);
        *out = gnu_string(compiler, whole);
    } else if (text_starts_with(name, "std::__1::basic_string<char,")) {
        *out = llvm_string(compiler, whole);
    } else if (text_starts_with(name, "std::basic_string<char,") && whole.type->size <= WORD) {
        /* libstdc++'s old ABI keeps the length before the text. */
        const struct ir *length = view_load(compiler, bits_at(compiler, whole, 0, 64), -3 * WORD);
        *out = view_sequence(compiler, &type_char, whole.location, length, true);
    }
    return out->kind == VIEW_SEQUENCE;
}

static bool from_string_view(struct compiler *compiler, struct operand whole, struct view *out)
{
    if (!view_from_members(compiler, whole, "_M_str|__data|__data_", "_M_len|__size|__size_", NULL,
                           out))
        return false;
    out->is_text = out->inner.type->target->size == 1;
    return true;
}

static bool from_initializer_list(struct compiler *compiler, struct operand whole, struct view *out)
{
    return view_from_members(compiler, whole, "_M_array|__begin_", "_M_len|__size_", NULL, out);
}

static bool from_span(struct compiler *compiler, struct operand whole, struct view *out)
{
    static const char data[] = "_M_ptr|__data|__data_";
    if (view_from_members(compiler, whole, data, "_M_extent._M_extent_value|__size|__size_", NULL,
                          out))
        return true;
    /* A fixed extent is the last thing in the type's name, which gcc may give no parameters. */
    Dwarf_Die die = whole.type->die;
    const char *comma = strrchr(dwarf_diename(&die), ',');
    struct operand pointer;
    if (!comma || !view_part(compiler, whole, data, &pointer) ||
        pointer.type->kind != TYPE_POINTER || whole.type->size != WORD)
        return false;
    *out = view_sequence(compiler, pointer.type->target, pointer.location,
                         ir_constant(compiler->pool, strtoull(comma + 1, NULL, 10)), false);
    return true;
}

static bool from_array(struct compiler *compiler, struct operand whole, struct view *out)
{
    Dwarf_Die die = whole.type->die;
    const char *comma = strrchr(dwarf_diename(&die), ',');
    if (comma && text_starts_with(comma, ", 0")) {
        const struct ir *zero = ir_constant(compiler->pool, 0);
        *out = view_sequence(compiler, &type_int, location_of_value(compiler->pool, zero), zero,
                             false);
        return true;
    }
    if (!view_part(compiler, whole, "_M_elems|__elems_", &out->inner))
        return false;
    out->inner.is_slice = true;
    return true;
}

/* The base whose name is `stem`, then the index, and so on. */
static bool find_leaf(struct compiler *compiler, struct operand outer, const char *stem,
                      uint32_t index, struct operand *out)
{
    size_t count;
    const struct member *members = type_members(outer.type, &count);
    for (const struct member *member = members; member < members + count; member++) {
        bool is_leaf = member->name && text_starts_with(member->name, stem);
        if (is_leaf && strtoull(member->name + strlen(stem), NULL, 10) != index)
            continue;
        *out = operand_member(compiler, outer, member);
        if (is_leaf || find_leaf(compiler, *out, stem, index, out))
            return true;
    }
    return false;
}

/* The holder of an element has it as its only member, or as its base if the element is empty. */
static bool tuple_element(struct compiler *compiler, struct operand tuple, uint32_t index,
                          struct operand *out)
{
    struct operand leaf;
    size_t count;
    if (!find_leaf(compiler, tuple, "_Head_base<", index, &leaf) &&
        !find_leaf(compiler, tuple, "__tuple_leaf<", index, &leaf))
        return false;
    const struct member *members = type_members(leaf.type, &count);
    leaf = count ? operand_member(compiler, leaf, members) : leaf;
    *out = operand_of_declared(compiler, leaf.type, leaf.location);
    return true;
}

static bool from_tuple(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct operand parts[MOST_PARTS];
    uint32_t count = 0;
    while (count < MOST_PARTS && tuple_element(compiler, whole, count, &parts[count]))
        count++;
    out->kind = VIEW_TUPLE;
    out->parts = pool_copy(compiler->pool, parts, count * sizeof *parts);
    out->part_count = count;
    return count && count < MOST_PARTS;
}

static bool from_unique_pointer(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct operand tuple;
    return view_part(compiler, whole, "_M_t._M_t|_M_t", &tuple)
               ? tuple_element(compiler, tuple, 0, &out->inner)
               : view_part(compiler, whole, "__ptr_.__value_|__ptr_", &out->inner);
}

/* The count follows the control block's vtable pointer. libc++ keeps one less than it. */
static bool from_shared_pointer(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    const struct ir *gnu = view_word(compiler, whole, "_M_refcount");
    const struct ir *block = gnu ? gnu : view_word(compiler, whole, "__cntrl_");
    if (!block || !view_part(compiler, whole, "_M_ptr|__ptr_", &out->inner))
        return false;
    const struct ir *count = view_load(compiler, block, WORD);
    count = gnu ? ir_extend(pool, count, 32, true) : ir_with(pool, FETCH_ADD, count, 1);
    out->owners = ir_select(pool, block, count, ir_constant(pool, 0));
    return true;
}

/* It is null once it has expired. */
static bool from_weak_pointer(struct compiler *compiler, struct operand whole, struct view *out)
{
    if (!from_shared_pointer(compiler, whole, out))
        return false;
    const struct ir *address =
        ir_select(compiler->pool, out->owners, operand_bits(compiler, out->inner),
                  ir_constant(compiler->pool, 0));
    out->inner = operand_of_value(compiler, out->inner.type, address);
    return true;
}

static bool from_optional(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct operand engaged;
    if (!view_part(compiler, whole, "_M_payload._M_engaged|__engaged_", &engaged) ||
        !view_part(compiler, whole, "_M_payload._M_payload._M_value|__val_", &out->inner))
        return false;
    out->kind = VIEW_OPTIONAL;
    out->selector = operand_bits(compiler, engaged);
    return true;
}

/* The alternatives are a chain of unions, each of one alternative and the rest. */
static bool from_variant(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    struct operand index, rest, parts[MOST_PARTS];
    if (!view_part(compiler, whole, "_M_index|__impl.__index|__impl_.__index", &index) ||
        !view_part(compiler, whole, "_M_u|__impl.__data|__impl_.__data", &rest))
        return false;
    uint32_t count = 0;
    for (struct operand *part = parts;
         count < MOST_PARTS &&
         view_part(compiler, rest, "_M_first._M_storage|__head.__value", part);
         part++) {
        if (text_starts_with(part->type->name, "__aligned_membuf<"))
            part->type = template_argument(part->type, 0);
        if (!part->type || !view_part(compiler, rest, "_M_rest|__tail", &rest))
            return false;
        count++;
    }
    index.type = type_integer(index.type->size, true);
    *out =
        (struct view){VIEW_CHOICE, whole, .selector = operand_bits(compiler, index),
                      .parts = pool_copy(pool, parts, count * sizeof *parts), .part_count = count};
    return count && count < MOST_PARTS;
}

static bool from_reference_wrapper(struct compiler *compiler, struct operand whole,
                                   struct view *out)
{
    if (!view_part(compiler, whole, "_M_data|__f_", &whole) || whole.type->kind != TYPE_POINTER)
        return false;
    out->inner = operand_target(compiler, whole);
    return true;
}

bool cpp_view(struct compiler *compiler, struct operand whole, struct view *out)
{
    static const struct library_type table[] = {
        {"basic_string", .make = from_string},
        {"basic_string_view", .make = from_string_view},
        {"initializer_list", .make = from_initializer_list},
        {"span", .make = from_span},
        {"array", .make = from_array},
        {"tuple", .make = from_tuple},
        {"unique_ptr", .make = from_unique_pointer},
        {"shared_ptr", .make = from_shared_pointer},
        {"weak_ptr", .make = from_weak_pointer},
        {"optional", .make = from_optional},
        {"variant", .make = from_variant},
        {"reference_wrapper", .make = from_reference_wrapper},
        {"atomic", .wraps = "_M_i|_M_b._M_p|_M_base._M_i|_M_fp|__a_.__a_value"},
        {"stack", .wraps = "c"},
        {"queue", .wraps = "c"},
        {"priority_queue", .wraps = "c"},
    };
    static const char *const homes[] = {"std::", NULL};
    return view_by_table(compiler, whole, table, COUNT_OF(table), homes, out) ||
           cpp_container_view(compiler, whole, out);
}
