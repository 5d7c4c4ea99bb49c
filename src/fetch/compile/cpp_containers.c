/*
 * The containers of libstdc++ and libc++. Their own members are found by name. Their nodes are read
 * by layout, which is part of each library's ABI, since compilers often leave those types out.
 */
#include "base/text.h"
#include "fetch/compile/view.h"
#include "object/dwarf/die.h"

enum {
    WORD = sizeof(uint64_t),
};

static bool is_named(const struct type *type, const char *prefix)
{
    Dwarf_Die die = type->die;
    const char *name = die.addr ? dwarf_diename(&die) : NULL;
    return name && text_starts_with(name, prefix);
}

/* A member that packing has put out of place does not count. */
static uint64_t alignment_of(const struct type *type)
{
    while (type->kind == TYPE_ARRAY && !type->is_vector)
        type = type->target;
    if (type->is_incomplete || type->kind == TYPE_POINTER)
        return WORD;
    if (!type_is_aggregate(type))
        return MAX(type->size, 1);
    size_t count;
    const struct member *members = type_members(type, &count);
    Dwarf_Die die = type->die;
    uint64_t alignment = 1;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die member = members[i].die;
        uint64_t own = MAX(alignment_of(members[i].type), die_number(&member, DW_AT_alignment, 1));
        if ((!members[i].bit_size && members[i].bit_offset / 8 % own) || type->size % own)
            own = 1;
        alignment = MAX(alignment, own);
    }
    return MAX(alignment, die_number(&die, DW_AT_alignment, 1));
}

/* How many steps of `size` bytes lead from one address to another. */
static const struct ir *distance(struct pool *pool, const struct ir *from, const struct ir *to,
                                 uint64_t size)
{
    return ir_with(pool, FETCH_DIVIDE_SIGNED, ir_binary(pool, FETCH_SUBTRACT, to, from), size);
}

static const struct ir *advanced(struct pool *pool, const struct ir *from, const struct ir *count,
                                 uint64_t size)
{
    return ir_binary(pool, FETCH_ADD, from, ir_with(pool, FETCH_MULTIPLY, count, size));
}

static struct collection *begin_collection(struct compiler *compiler, const struct ir *length,
                                           struct view *out)
{
    struct pool *pool = compiler->pool;
    out->kind = VIEW_COLLECTION;
    out->collection = (struct collection){
        view_checked(compiler, ir_with(pool, FETCH_GREATER_EQUAL_SIGNED, length, 0), length),
        .cursor = ir_variable(pool)};
    return &out->collection;
}

static bool from_bits(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    const struct ir *words = view_word(compiler, whole, "_M_impl._M_start|__begin_");
    const struct ir *length = view_word(compiler, whole, "__size_");
    struct operand finish;
    if (words && !length && view_part(compiler, whole, "_M_impl._M_finish", &finish)) {
        /* A pointer to a word, and then the number of a bit in it. */
        const struct ir *last = location_read(pool, finish.location, 64);
        const struct ir *bit = location_read(pool, location_advance(finish.location, 64), 32);
        length = advanced(pool, ir_extend(pool, bit, 32, false), distance(pool, words, last, 1), 8);
    }
    if (!words || !length)
        return false;
    struct collection *bits = begin_collection(compiler, length, out);
    const struct ir *byte =
        ir_load(pool, advanced(pool, words, ir_with(pool, FETCH_SHIFT_RIGHT, bits->cursor, 3), 1),
                1, false);
    byte = ir_binary(pool, FETCH_SHIFT_RIGHT, byte, ir_with(pool, FETCH_AND, bits->cursor, 7));
    bits->element = ir_with(pool, FETCH_AND, byte, 1);
    bits->type = &type_bool;
    bits->is_computed = true;
    return true;
}

static bool from_vector(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    if (is_named(whole.type, "vector<bool,"))
        return from_bits(compiler, whole, out);
    struct operand start;
    const struct ir *finish = view_word(compiler, whole, "_M_impl._M_finish|__end_");
    const struct ir *limit =
        view_word(compiler, whole, "_M_impl._M_end_of_storage|__end_cap_|__cap_");
    if (!finish || !limit || !view_part(compiler, whole, "_M_impl._M_start|__begin_", &start) ||
        start.type->kind != TYPE_POINTER || !type_complete(start.type->target)->size)
        return false;
    const struct ir *first = operand_bits(compiler, start);
    const struct ir *length =
        distance(pool, first, finish, type_complete(start.type->target)->size);
    length = view_checked(compiler, ir_binary(pool, FETCH_LESS_EQUAL, first, finish), length);
    length = view_checked(compiler, ir_binary(pool, FETCH_LESS_EQUAL, finish, limit), length);
    *out = view_sequence(compiler, start.type->target, start.location, length, false);
    return true;
}

/* A deque's elements lie in blocks of one size, to which the entries of a table point. */
struct blocks {
    const struct ir *table;
    const struct ir *skipped; /* places before the first element */
    const struct ir *length;
    uint64_t per_block;
};

/* Each end is four pointers: to an element, to its block's start and end, and into the table. */
static bool gnu_blocks(struct compiler *compiler, struct operand whole, uint64_t size,
                       struct blocks *out)
{
    struct pool *pool = compiler->pool;
    const struct ir *entries[2], *places[2];
    for (size_t i = 0; i < 2; i++) {
        struct operand end;
        if (!view_part(compiler, whole, i ? "_M_impl._M_finish" : "_M_impl._M_start", &end))
            return false;
        entries[i] = location_read(pool, location_advance(end.location, 3 * 64), 64);
        places[i] = distance(pool, location_read(pool, location_advance(end.location, 64), 64),
                             location_read(pool, end.location, 64), size);
    }
    uint64_t per_block = MAX(512 / size, 1);
    *out = (struct blocks){entries[0], places[0],
                           advanced(pool, ir_binary(pool, FETCH_SUBTRACT, places[1], places[0]),
                                    distance(pool, entries[0], entries[1], WORD), per_block),
                           per_block};
    return true;
}

static bool from_deque(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    const struct type *type = template_argument(whole.type, 0);
    if (!type || !type->size)
        return false;
    struct blocks blocks = {
        view_word(compiler, whole, "__map_.__begin_"), view_word(compiler, whole, "__start_"),
        view_word(compiler, whole, "__size_"), type->size < 256 ? 4096 / type->size : 16};
    if (!(blocks.table && blocks.skipped && blocks.length) &&
        !gnu_blocks(compiler, whole, type->size, &blocks))
        return false;
    struct collection *deque = begin_collection(compiler, blocks.length, out);
    const struct ir *place = ir_variable(pool);
    const struct ir *entry =
        advanced(pool, blocks.table, ir_with(pool, FETCH_DIVIDE, place, blocks.per_block), WORD);
    deque->element =
        ir_let(pool, place, ir_binary(pool, FETCH_ADD, blocks.skipped, deque->cursor),
               advanced(pool, view_load(compiler, entry, 0),
                        ir_with(pool, FETCH_REMAINDER, place, blocks.per_block), type->size));
    deque->type = type;
    return true;
}

static const struct ir *unless(struct pool *pool, const struct ir *is_end, const struct ir *cursor)
{
    return ir_select(pool, is_end, ir_constant(pool, 0), cursor);
}

static const struct ir *unless_empty(struct pool *pool, const struct collection *collection,
                                     const struct ir *cursor)
{
    return ir_select(pool, collection->length, cursor, ir_constant(pool, 0));
}

/* A node is two links and an element. libstdc++ has the forward link first, and libc++ second. */
static bool from_list(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    const struct type *type = template_argument(whole.type, 0);
    const struct ir *length =
        view_word(compiler, whole, "_M_impl._M_node._M_size|__size_alloc_|__size_");
    struct operand ends;
    bool is_gnu = view_part(compiler, whole, "_M_impl._M_node", &ends);
    if (!type || !length || (!is_gnu && !view_part(compiler, whole, "__end_", &ends)))
        return false;
    uint64_t forward = is_gnu ? 0 : WORD;
    const struct ir *first = location_read(pool, location_advance(ends.location, forward * 8), 64);
    const struct ir *last =
        location_read(pool, location_advance(ends.location, (WORD - forward) * 8), 64);
    struct collection *list = begin_collection(compiler, length, out);
    list->first = unless_empty(pool, list, first);
    list->next = unless(pool, ir_binary(pool, FETCH_EQUAL, list->cursor, last),
                        view_load(compiler, list->cursor, forward));
    list->element = ir_with(pool, FETCH_ADD, list->cursor, align_up(2 * WORD, alignment_of(type)));
    list->type = type;
    return true;
}

/* The pair that a map's allocator is for, if the debug information defines it. */
static const struct type *pair_of(const struct type *map)
{
    const struct type *allocator = NULL;
    for (unsigned i = 0; template_argument(map, i); i++)
        allocator = template_argument(map, i);
    size_t count;
    const struct member *bases = type_members(allocator, &count);
    const struct type *pair = template_argument(allocator, 0);
    pair = pair || !count ? pair : template_argument(bases->type, 0);
    return pair && is_named(pair, "pair<") && !pair->is_incomplete ? pair : NULL;
}

/* Fills in what the nodes of a map or a set hold, after `header` bytes of links. */
static bool describe_entries(struct compiler *compiler, const struct type *whole, uint64_t header,
                             struct collection *out)
{
    Dwarf_Die die = whole->die;
    const char *name = dwarf_diename(&die);
    size_t length = strcspn(name, "<");
    bool is_map = name[length - 1] == 'p';
    out->type = template_argument(whole, 0);
    out->mapped_type = is_map ? template_argument(whole, 1) : NULL;
    out->has_keys = true;
    out->repeats_keys = memmem(name, length, "multi", strlen("multi"));
    if (!out->type || !out->type->size || (is_map && !(out->mapped_type && out->mapped_type->size)))
        return false;
    uint64_t alignment = alignment_of(out->type);
    if (is_map) {
        alignment = MAX(alignment, alignment_of(out->mapped_type));
        out->mapped_offset = align_up(out->type->size, alignment_of(out->mapped_type));
        const struct type *pair = pair_of(whole);
        struct operand second;
        if (pair &&
            operand_find_member(compiler, (struct operand){.type = pair}, "second", &second))
            out->mapped_offset = second.location.bit_offset / 8;
    }
    out->element = ir_with(compiler->pool, FETCH_ADD, out->cursor, align_up(header, alignment));
    return true;
}

struct tree_layout {
    uint64_t left, right, parent; /* offsets in a node */
    uint64_t header;
};

/* The node that follows another in order. After the last, it is the parent of the root. */
static const struct ir *successor(struct compiler *compiler, const struct tree_layout *layout,
                                  const struct ir *node)
{
    struct pool *pool = compiler->pool;
    const struct ir *at = ir_variable(pool);
    const struct ir *left = view_load(compiler, at, layout->left);
    const struct ir *right = view_load(compiler, node, layout->right);
    const struct ir *parent = view_load(compiler, at, layout->parent);
    const struct ir *is_left_child =
        ir_binary(pool, FETCH_EQUAL, view_load(compiler, parent, layout->left), at);
    const struct ir *top = ir_find(pool, at, node, is_left_child, parent, TALLEST_TREE);
    return ir_select(
        pool, right,
        ir_find(pool, at, right, ir_with(pool, FETCH_EQUAL, left, 0), left, TALLEST_TREE),
        view_load(compiler, top, layout->parent));
}

/*
 * Where a libc++ node has its element, or 0 if the debug information does not say. The padding
 * after the colour is free for it, so the place depends on packing that the element's type may not
 * show.
 */
static uint64_t llvm_tree_header(struct compiler *compiler, struct operand whole)
{
    struct operand tree, value;
    if (!view_part(compiler, whole, "__tree_", &tree) || !tree.type->info)
        return 0;
    Dwarf_Die die = tree.type->die;
    DIE_EACH_CHILD (child, &die) {
        const char *name = dwarf_diename(&child);
        if (!name || strcmp(name, "__node_pointer") != 0)
            continue;
        const struct type *pointer = type_from_die(tree.type->info, &child);
        if (pointer->kind == TYPE_POINTER &&
            view_part(compiler, (struct operand){.type = type_complete(pointer->target)},
                      "__value_", &value))
            return value.location.bit_offset / 8;
    }
    return 0;
}

static bool from_tree(struct compiler *compiler, struct operand whole, struct view *out)
{
    static const struct tree_layout gnu = {2 * WORD, 3 * WORD, WORD, 4 * WORD};
    static const struct tree_layout llvm = {0, WORD, 2 * WORD, 3 * WORD + 1};
    struct pool *pool = compiler->pool;
    const struct ir *last = view_word(compiler, whole, "_M_t._M_impl._M_header._M_right");
    const struct ir *first =
        view_word(compiler, whole, "_M_t._M_impl._M_header._M_left|__tree_.__begin_node_");
    const struct ir *root = view_word(
        compiler, whole, "_M_t._M_impl._M_header._M_parent|__tree_.__pair1_|__tree_.__end_node_");
    const struct ir *length =
        view_word(compiler, whole, "_M_t._M_impl._M_node_count|__tree_.__pair3_|__tree_.__size_");
    const struct tree_layout *layout = last ? &gnu : &llvm;
    if (!first || !root || !length)
        return false;
    struct collection *tree = begin_collection(compiler, length, out);
    if (!describe_entries(compiler, whole.type, layout->header, tree))
        return false;
    uint64_t header = llvm_tree_header(compiler, whole);
    tree->element = header ? ir_with(pool, FETCH_ADD, tree->cursor, header) : tree->element;
    tree->first = unless_empty(pool, tree, first);
    const struct ir *next = successor(compiler, layout, tree->cursor);
    if (last) {
        tree->next = unless(pool, ir_binary(pool, FETCH_EQUAL, tree->cursor, last), next);
    } else {
        const struct ir *node = ir_variable(pool);
        const struct ir *end = view_load(compiler, root, layout->parent);
        tree->next =
            ir_let(pool, node, next, unless(pool, ir_binary(pool, FETCH_EQUAL, node, end), node));
    }
    const struct type *order = template_argument(whole.type, tree->mapped_type ? 2 : 1);
    SCOPED_BUFFER scratch = {0};
    Dwarf_Die die = order ? order->die : (Dwarf_Die){0};
    if (order && is_named(order, "less<") && !tree->repeats_keys &&
        text_starts_with(die_qualified_name(&die, &scratch), "std::")) {
        tree->root = root;
        tree->left = view_load(compiler, tree->cursor, layout->left);
        tree->right = view_load(compiler, tree->cursor, layout->right);
    }
    return true;
}

/* All nodes are in one list. libc++ has a hash between a node's link and its element. */
static bool from_hash_table(struct compiler *compiler, struct operand whole, struct view *out)
{
    const struct ir *gnu = view_word(compiler, whole, "_M_h._M_before_begin");
    const struct ir *first =
        gnu ? gnu : view_word(compiler, whole, "__table_.__p1_|__table_.__first_node_");
    const struct ir *length =
        view_word(compiler, whole, "_M_h._M_element_count|__table_.__p2_|__table_.__size_");
    if (!first || !length)
        return false;
    struct collection *table = begin_collection(compiler, length, out);
    table->first = first;
    table->next = view_load(compiler, table->cursor, 0);
    return describe_entries(compiler, whole.type, gnu ? WORD : 2 * WORD, table);
}

bool cpp_container_view(struct compiler *compiler, struct operand whole, struct view *out)
{
    static const struct library_type table[] = {
        {"vector", .make = from_vector},
        {"deque", .make = from_deque},
        {"list", .make = from_list},
        {"map", .make = from_tree},
        {"multimap", .make = from_tree},
        {"set", .make = from_tree},
        {"multiset", .make = from_tree},
        {"unordered_map", .make = from_hash_table},
        {"unordered_multimap", .make = from_hash_table},
        {"unordered_set", .make = from_hash_table},
        {"unordered_multiset", .make = from_hash_table},
    };
    static const char *const homes[] = {"std::", NULL};
    return view_by_table(compiler, whole, table, COUNT_OF(table), homes, out);
}
