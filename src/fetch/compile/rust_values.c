/*
 * The types of Rust's standard library. Where a path has alternatives, they are those of its
 * versions. Option and Result need nothing here: the debug information describes every enum.
 */
#include "base/text.h"
#include "fetch/compile/view.h"

enum {
    WORD = sizeof(uint64_t)
};

static const char buffer_start[] = "buf.inner.ptr|buf.ptr";
static const char buffer_capacity[] = "buf.inner.cap|buf.cap";

static bool from_vec(struct compiler *compiler, struct operand whole, struct view *out)
{
    const struct type *element = template_argument(whole.type, 0);
    const struct ir *capacity = view_word(compiler, whole, buffer_capacity);
    if (!element || !capacity ||
        !view_from_members(compiler, whole, buffer_start, "len", element, out))
        return false;
    const struct ir *fits =
        ir_binary(compiler->pool, FETCH_LESS_EQUAL, view_word(compiler, whole, "len"), capacity);
    if (element->size)
        out->inner.length = view_checked(compiler, fits, out->inner.length);
    return true;
}

static bool from_string(struct compiler *compiler, struct operand whole, struct view *out)
{
    if (!view_part(compiler, whole, "vec", &whole) || !from_vec(compiler, whole, out))
        return false;
    out->is_text = true;
    return true;
}

/* A ring. Before Rust 1.67 it had the indexes of both ends, and called that of the first `tail`. */
static bool from_deque(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    const struct type *element = template_argument(whole.type, 0);
    const struct ir *start = view_word(compiler, whole, buffer_start);
    const struct ir *capacity = view_word(compiler, whole, buffer_capacity);
    const struct ir *first = view_word(compiler, whole, "tail|head");
    const struct ir *head = view_word(compiler, whole, "head");
    const struct ir *length = view_word(compiler, whole, "len");
    if (!element || !element->size || !start || !capacity || !head)
        return false;
    if (!length)
        length = ir_binary(pool, FETCH_AND, ir_binary(pool, FETCH_SUBTRACT, head, first),
                           ir_with(pool, FETCH_SUBTRACT, capacity, 1));
    const struct ir *index = ir_variable(pool);
    const struct ir *place =
        ir_binary(pool, FETCH_REMAINDER, ir_binary(pool, FETCH_ADD, first, index), capacity);
    out->kind = VIEW_COLLECTION;
    out->collection = (struct collection){
        view_checked(compiler, ir_binary(pool, FETCH_LESS_EQUAL, length, capacity), length), index,
        .element =
            ir_binary(pool, FETCH_ADD, start, ir_with(pool, FETCH_MULTIPLY, place, element->size)),
        .type = element};
    return true;
}

/* The first control byte from `from` on whose bucket is full, or 0. Its top bit is then clear. */
static const struct ir *next_full(struct compiler *compiler, const struct ir *from,
                                  const struct ir *end)
{
    static const uint64_t all_vacant = 0x8080808080808080;
    struct pool *pool = compiler->pool;
    const struct ir *at = ir_variable(pool), *limit = ir_variable(pool);
    const struct ir *is_inside = ir_binary(pool, FETCH_LESS, at, limit);
    const struct ir *is_full = ir_with(pool, FETCH_LESS, ir_load(pool, at, 1, false), 0x80);
    const struct ir *skips =
        ir_with(pool, FETCH_EQUAL, ir_with(pool, FETCH_AND, view_load(compiler, at, 0), all_vacant),
                all_vacant);
    const struct ir *found = ir_find(
        pool, at, from, ir_select(pool, is_inside, is_full, ir_constant(pool, 1)),
        ir_select(pool, skips, ir_with(pool, FETCH_ADD, at, WORD), ir_with(pool, FETCH_ADD, at, 1)),
        0);
    return ir_let(pool, limit, end,
                  ir_let(pool, at, found, ir_select(pool, is_inside, at, ir_constant(pool, 0))));
}

/* Each bucket has a control byte, whose address is the cursor. The buckets lie below them,
 * mirrored. */
static bool from_hash_table(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    struct operand table, key, value;
    bool is_map = view_part(compiler, whole, "base.table", &table);
    if (!is_map && !view_part(compiler, whole, "base.map.table", &table))
        return false;
    const struct type *entry = template_argument(table.type, 0);
    const struct ir *controls = view_word(compiler, table, "table.ctrl");
    const struct ir *mask = view_word(compiler, table, "table.bucket_mask");
    const struct ir *length = view_word(compiler, table, "table.items");
    if (!entry || !controls || !mask || !length ||
        !view_part(compiler, (struct operand){.type = entry}, "__0", &key) ||
        !view_part(compiler, (struct operand){.type = entry}, "__1", &value))
        return false;
    const struct ir *cursor = ir_variable(pool);
    const struct ir *buckets = ir_with(pool, FETCH_ADD, mask, 1);
    const struct ir *end = ir_binary(pool, FETCH_ADD, controls, buckets);
    const struct ir *after = ir_with(pool, FETCH_ADD, cursor, 1);
    const struct ir *below = ir_with(pool, FETCH_MULTIPLY,
                                     ir_binary(pool, FETCH_SUBTRACT, after, controls), entry->size);
    const struct ir *is_sound =
        ir_select(pool, ir_binary(pool, FETCH_AND, mask, buckets), ir_constant(pool, 0),
                  ir_binary(pool, FETCH_LESS_EQUAL, length, mask));
    length = view_checked(compiler, is_sound, length);
    out->kind = VIEW_COLLECTION;
    out->collection = (struct collection){
        length,
        cursor,
        .first = ir_select(pool, length, next_full(compiler, controls, end), ir_constant(pool, 0)),
        .next = next_full(compiler, after, end),
        .element = ir_binary(pool, FETCH_SUBTRACT, controls, below),
        .type = key.type,
        .offset = key.location.bit_offset / 8,
        .mapped_type = is_map ? value.type : NULL,
        .mapped_offset = value.location.bit_offset / 8,
        .has_keys = true};
    return true;
}

/* An Rc or an Arc points to two counts, which the value follows. */
static bool from_counted(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    struct operand pointer, value;
    if (!view_part(compiler, whole, "ptr.pointer", &pointer))
        return false;
    const struct ir *length = view_word(compiler, pointer, "length");
    view_part(compiler, pointer, "data_ptr", &pointer);
    if (pointer.type->kind != TYPE_POINTER)
        return false;
    struct operand block = operand_target(compiler, pointer);
    const struct ir *address =
        view_part(compiler, block, "value|data", &value) ? operand_address(compiler, value) : NULL;
    if (!address)
        return false;
    Dwarf_Die die = whole.type->die;
    const char *name = dwarf_diename(&die), *argument = strchr(name, '<');
    if (length && !argument)
        return false;
    if (length) {
        bool is_text = text_starts_with(argument, "<str,") || text_starts_with(argument, "<str>");
        if (!is_text && !text_starts_with(argument, "<["))
            return false;
        *out =
            view_sequence(compiler, value.type, location_of_value(pool, address), length, is_text);
    } else {
        struct type *type = (struct type *)type_pointer_to(pool, value.type);
        type->name = pool_format(pool, "alloc::%s::%s", name[0] == 'R' ? "rc" : "sync", name);
        out->inner = operand_of_value(compiler, type, address);
    }
    out->owners = view_word(compiler, block, "strong");
    return true;
}

bool rust_view(struct compiler *compiler, struct operand whole, struct view *out)
{
    static const struct library_type table[] = {
        {"Vec", .make = from_vec},
        {"String", .make = from_string},
        {"VecDeque", .make = from_deque},
        {"HashMap", .make = from_hash_table},
        {"HashSet", .make = from_hash_table},
        {"Rc", .make = from_counted},
        {"Arc", .make = from_counted},
        {"MutexGuard", .wraps = "lock"},
        {"Cell", .wraps = "value"},
        {"RefCell", .wraps = "value"},
        {"UnsafeCell", .wraps = "value"},
        {"Mutex", .wraps = "data"},
        {"RwLock", .wraps = "data"},
    };
    static const char *const homes[] = {"core::", "alloc::", "std::", NULL};
    if (view_by_table(compiler, whole, table, COUNT_OF(table), homes, out))
        return true;
    const char *name = whole.type->name;
    bool is_pointer = name[0] == '&' || name[0] == '*' || text_starts_with(name, "alloc::boxed::");
    if (!is_pointer || !view_from_members(compiler, whole, "data_ptr", "length", NULL, out))
        return false;
    out->is_text = strcmp(name, "&str") == 0 || strcmp(name, "&mut str") == 0 ||
                   text_starts_with(name, "alloc::boxed::Box<str,");
    return true;
}
