/*
 * Go's maps: chains of buckets up to Go 1.23, and Swiss tables since. The DWARF has a struct for
 * each part of each type of map, so no offset is assumed. A cursor is the place of a slot.
 */
#include "base/text.h"
#include "fetch/compile/go.h"
#include "object/dwarf/die.h"

enum {
    SLOT_BITS = 3, /* a bucket or a group has eight slots */
    LAST_SLOT = 7,
    LARGEST_INLINE = 128, /* a slot has a pointer to a key or a value that is larger */
    FIRST_HASH = 5,       /* a lower byte marks a bucket's slot as empty or moved */
    KEEPS_SIZE = 8,       /* a flag: the old buckets are as many as the new */
    IS_FREE = 0x80,       /* in the control byte of a group's slot */
    ADDRESS_BITS = 48,
    PLACE_BITS = 32,
};

struct map_reader {
    struct compiler *compiler;
    struct pool *pool;
    struct operand map;
    bool has_failed; /* some member is missing */

    /* `start` is the first slot's place. The rest is over `place`, which is 0 after the last. */
    const struct ir *place, *start, *following, *is_full;
    struct operand key, value;
};

static const struct type *struct_of_map(const struct type *type)
{
    return type->kind == TYPE_POINTER ? type->target : type;
}

bool go_is_map(const struct type *type)
{
    Dwarf_Die die = struct_of_map(type)->die;
    const char *name =
        die.addr && struct_of_map(type)->kind == TYPE_STRUCT ? dwarf_diename(&die) : NULL;
    return name && (text_starts_with(name, "hash<") || text_starts_with(name, "map<")) &&
           die_language(&die) == DW_LANG_Go;
}

static struct operand member(struct map_reader *reader, struct operand outer, const char *name)
{
    struct operand found = {.type = &type_long};
    reader->has_failed |= !operand_find_member(reader->compiler, outer, name, &found);
    return found;
}

static const struct ir *number(struct map_reader *reader, struct operand outer, const char *name)
{
    return operand_bits(reader->compiler, member(reader, outer, name));
}

/* What a pointer points to, or an array's element. */
static const struct type *target_of(struct map_reader *reader, const struct type *type)
{
    reader->has_failed |= !type->target;
    return type->target ? type_complete(type->target) : &type_long;
}

static struct operand element_at(struct map_reader *reader, const struct type *type,
                                 const struct ir *start, const struct ir *index)
{
    struct pool *pool = reader->pool;
    const struct ir *address =
        ir_binary(pool, FETCH_ADD, start, ir_with(pool, FETCH_MULTIPLY, index, type->size));
    return operand_at(reader->compiler, type, location_in_memory(pool, address, false));
}

static const struct ir *address_of(struct map_reader *reader, struct operand operand)
{
    const struct ir *address = operand_address(reader->compiler, operand);
    return address ? address : ir_optimized_out();
}

/* One of the eight elements of an array. Without a `type`, the array says what they are. */
static struct operand in_slot(struct map_reader *reader, struct operand array,
                              const struct ir *slot, const struct type *type)
{
    return element_at(reader, type ? type : target_of(reader, array.type),
                      address_of(reader, array), ir_with(reader->pool, FETCH_AND, slot, LAST_SLOT));
}

static const struct ir *byte_in_slot(struct map_reader *reader, struct operand array,
                                     const struct ir *slot)
{
    return operand_bits(reader->compiler, in_slot(reader, array, slot, type_integer(1, false)));
}

static const struct ir *bucket_place(struct pool *pool, const struct ir *chain,
                                     const struct ir *address)
{
    return ir_binary(pool, FETCH_OR, ir_with(pool, FETCH_SHIFT_LEFT, chain, ADDRESS_BITS),
                     ir_extend(pool, address, ADDRESS_BITS, false));
}

/* The old chains of a growing map count after the new. An entry is in only one of them. */
static const struct ir *start_of_chain(struct map_reader *reader, const struct type *type,
                                       const struct ir *index)
{
    struct pool *pool = reader->pool;
    const struct ir *none = ir_constant(pool, 0);
    const struct ir *old = number(reader, reader->map, "oldbuckets");
    const struct ir *count =
        ir_binary(pool, FETCH_SHIFT_LEFT, ir_constant(pool, 1), number(reader, reader->map, "B"));
    const struct ir *old_count =
        ir_select(pool, ir_with(pool, FETCH_AND, number(reader, reader->map, "flags"), KEEPS_SIZE),
                  count, ir_with(pool, FETCH_SHIFT_RIGHT, count, 1));
    const struct ir *old_index = ir_binary(pool, FETCH_SUBTRACT, index, count);
    const struct ir *in_old = ir_select(
        pool, ir_binary(pool, FETCH_LESS, old_index, ir_select(pool, old, old_count, none)),
        bucket_place(pool, index, address_of(reader, element_at(reader, type, old, old_index))),
        none);
    struct operand in_new = element_at(reader, type, number(reader, reader->map, "buckets"), index);
    return ir_select(pool, ir_binary(pool, FETCH_LESS, index, count),
                     bucket_place(pool, index, address_of(reader, in_new)), in_old);
}

/* A place is a chain's number, above a bucket's address with the slot in its lowest bits. No hit
 * may take enough steps for the number to overflow. */
static void read_buckets(struct map_reader *reader)
{
    struct pool *pool = reader->pool;
    const struct ir *place = reader->place;
    const struct ir *chain = ir_with(pool, FETCH_SHIFT_RIGHT, place, ADDRESS_BITS);
    const struct type *type = target_of(reader, member(reader, reader->map, "buckets").type);
    struct operand bucket = element_at(
        reader, type, ir_with(pool, FETCH_AND, place, (1ULL << ADDRESS_BITS) - 1 - LAST_SLOT),
        ir_constant(pool, 0));
    const struct ir *overflow = number(reader, bucket, "overflow");
    reader->start = start_of_chain(reader, type, ir_constant(pool, 0));
    reader->following = ir_select(
        pool, ir_with(pool, FETCH_LESS, ir_with(pool, FETCH_AND, place, LAST_SLOT), LAST_SLOT),
        ir_with(pool, FETCH_ADD, place, 1),
        ir_select(pool, overflow, bucket_place(pool, chain, overflow),
                  start_of_chain(reader, type, ir_with(pool, FETCH_ADD, chain, 1))));
    reader->is_full =
        ir_with(pool, FETCH_GREATER_EQUAL,
                byte_in_slot(reader, member(reader, bucket, "tophash"), place), FIRST_HASH);
    reader->key = in_slot(reader, member(reader, bucket, "keys"), place, NULL);
    reader->value = in_slot(reader, member(reader, bucket, "values"), place, NULL);
}

/*
 * A small map is one group. A larger has a directory, in which a table may stand several times.
 * A place is one more than the index there, above the number of a slot in that table.
 */
static void read_swiss_tables(struct map_reader *reader)
{
    struct pool *pool = reader->pool;
    const struct ir *place = reader->place;
    const struct ir *one = ir_constant(pool, 1);
    const struct ir *index =
        ir_with(pool, FETCH_SUBTRACT, ir_with(pool, FETCH_SHIFT_RIGHT, place, PLACE_BITS), 1);
    const struct ir *slot = ir_extend(pool, place, PLACE_BITS, false);
    const struct ir *directory = number(reader, reader->map, "dirPtr");
    const struct ir *tables = number(reader, reader->map, "dirLen");
    struct operand entry = element_at(
        reader, target_of(reader, member(reader, reader->map, "dirPtr").type), directory, index);
    struct operand table = element_at(reader, target_of(reader, entry.type),
                                      operand_bits(reader->compiler, entry), ir_constant(pool, 0));
    struct operand groups = member(reader, table, "groups");

    const struct ir *repeats =
        ir_binary(pool, FETCH_SHIFT_LEFT, one,
                  ir_binary(pool, FETCH_SUBTRACT, number(reader, reader->map, "globalDepth"),
                            number(reader, table, "localDepth")));
    const struct ir *next_index =
        ir_binary(pool, FETCH_ADD, index, ir_select(pool, tables, repeats, one));
    const struct ir *next_table = ir_select(
        pool, ir_binary(pool, FETCH_LESS, next_index, tables),
        ir_with(pool, FETCH_SHIFT_LEFT, ir_with(pool, FETCH_ADD, next_index, 1), PLACE_BITS),
        ir_constant(pool, 0));
    const struct ir *next_group =
        ir_with(pool, FETCH_SHIFT_RIGHT, ir_with(pool, FETCH_ADD, slot, 1), SLOT_BITS);
    const struct ir *last_group =
        ir_select(pool, tables, number(reader, groups, "lengthMask"), ir_constant(pool, 0));
    reader->start = ir_constant(pool, 1ULL << PLACE_BITS);
    reader->following = ir_select(pool, ir_binary(pool, FETCH_LESS_EQUAL, next_group, last_group),
                                  ir_with(pool, FETCH_ADD, place, 1), next_table);

    struct operand group =
        element_at(reader, target_of(reader, member(reader, groups, "data").type),
                   ir_select(pool, tables, number(reader, groups, "data"), directory),
                   ir_with(pool, FETCH_SHIFT_RIGHT, slot, SLOT_BITS));
    reader->is_full = ir_with(pool, FETCH_LESS,
                              byte_in_slot(reader, member(reader, group, "ctrl"), slot), IS_FREE);
    struct operand pair = in_slot(reader, member(reader, group, "slots"), slot, NULL);
    reader->key = member(reader, pair, "key");
    reader->value = member(reader, pair, "elem");
}

/* The map's name, as in hash<KEY,VALUE>, tells a pointer of the runtime's from the program's. */
static struct operand without_indirection(struct map_reader *reader, struct operand part,
                                          const char *marks)
{
    if (part.type->kind != TYPE_POINTER || part.type->target->size <= LARGEST_INLINE)
        return part;
    const char *as_named =
        pool_format(reader->pool, "%c%s%c", marks[0], part.type->target->name, marks[1]);
    return strstr(reader->map.type->name, as_named) ? operand_target(reader->compiler, part) : part;
}

/* The first place that is in use from `start` on, or 0. */
static const struct ir *find_full(const struct map_reader *reader, const struct ir *start)
{
    struct pool *pool = reader->pool;
    return ir_find(pool, reader->place, start,
                   ir_select(pool, reader->place, reader->is_full, ir_constant(pool, 1)),
                   reader->following, 0);
}

bool go_map_view(struct compiler *compiler, struct operand whole, struct view *out)
{
    struct pool *pool = compiler->pool;
    const struct ir *none = ir_constant(pool, 0);
    struct map_reader reader = {
        compiler, pool, whole.type->kind == TYPE_POINTER ? operand_target(compiler, whole) : whole,
        .place = ir_variable(pool)};
    bool has_buckets = operand_find_member(compiler, reader.map, "buckets", &(struct operand){0});
    (has_buckets ? read_buckets : read_swiss_tables)(&reader);
    const struct ir *length =
        ir_select(pool, address_of(&reader, reader.map),
                  number(&reader, reader.map, has_buckets ? "count" : "used"), none);
    if (reader.has_failed)
        return false;
    length =
        view_checked(compiler, ir_with(pool, FETCH_LESS, length, 1ULL << ADDRESS_BITS), length);
    struct operand key = without_indirection(&reader, reader.key, "<,");
    struct operand value = without_indirection(&reader, reader.value, ",>");
    const struct ir *cursor = ir_variable(pool);
    out->kind = VIEW_COLLECTION;
    out->collection = (struct collection){
        length,
        cursor,
        .first = ir_select(pool, length, find_full(&reader, reader.start), none),
        .next = find_full(&reader, ir_let(pool, reader.place, cursor, reader.following)),
        .element = ir_let(pool, reader.place, cursor, address_of(&reader, key)),
        .type = key.type,
        .mapped_type = value.type,
        .mapped_element = ir_let(pool, reader.place, cursor, address_of(&reader, value)),
        .has_keys = true};
    return true;
}
