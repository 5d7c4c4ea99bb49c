/* The variables of other objects in the same process. */
#include "arch/abi.h"
#include "fetch/site.h"
#include "object/dwarf/die.h"
#include "object/relocations.h"

struct import_search {
    const char *name;
    uint64_t slot;
};

static void consider_import(void *data, const struct relocation *relocation)
{
    struct import_search *search = data;
    if (relocation->kind == RELOCATION_SLOT && relocation->is_undefined && relocation->symbol &&
        strcmp(relocation->symbol, search->name) == 0)
        search->slot = relocation->place.value;
}

struct location site_imported_location(const struct fetch_site *site, const char *symbol)
{
    struct import_search search = {.name = symbol};
    object_each_relocation(site->object, consider_import, &search);
    if (!search.slot)
        return (struct location){0};
    const struct ir *slot = ir_leaf(site->pool, IR_ADDRESS, search.slot);
    return location_in_memory(site->pool, ir_load(site->pool, slot, 8, true), false);
}

/* Nothing there is trusted, since the object may be unloaded. */
static const struct ir *seen_from_outside(const struct fetch_site *inside, const struct ir *ir)
{
    struct ir copy = *ir;
    if (ir->kind == IR_ADDRESS) {
        copy = (struct ir){IR_BIAS, .object = inside->object};
        return ir_with(inside->pool, FETCH_ADD, ir_node(inside->pool, copy), ir->number);
    }
    copy.is_trusted = false;
    for (size_t i = 0; i < COUNT_OF(ir->operands) && ir->operands[i]; i++)
        copy.operands[i] = seen_from_outside(inside, ir->operands[i]);
    return ir_node(inside->pool, copy);
}

static struct location location_from_outside(const struct fetch_site *inside,
                                             struct location location)
{
    struct piece *pieces = pool_allocate(inside->pool, location.count * sizeof *pieces);
    for (size_t i = 0; i < location.count; i++) {
        const struct piece *own = &location.pieces[i];
        pieces[i] = own->ir ? (struct piece){own->kind, own->bit_size,
                                             .ir = seen_from_outside(inside, own->ir)}
                            : (struct piece){PIECE_VALUE, own->bit_size, .ir = ir_optimized_out()};
    }
    location.pieces = pieces;
    return location;
}

static const struct symbol *find_global_data(struct object *object, const char *name)
{
    const struct symbol *symbol = object_find_symbol(object, name);
    bool is_data = symbol && (symbol->kind == SYMBOL_DATA || symbol->kind == SYMBOL_TLS);
    return is_data && (symbol->global || symbol->exported) ? symbol : NULL;
}

static bool find_inside(const struct fetch_site *inside, const char *name,
                        const struct pattern *source, struct neighbour_variable *out)
{
    const struct symbol *symbol = source->text ? NULL : find_global_data(inside->object, name);
    /* A bare name may be a slip, and must not come to mean some static of the C library. */
    if (!symbol && !source->text && !strstr(name, "::"))
        return false;
    Dwarf_Die die;
    bool is_described = site_find_global(inside, name, source, &die) == GLOBAL_FOUND &&
                        dwarf_tag(&die) == DW_TAG_variable;
    if (!symbol && !is_described)
        return false;
    struct location location =
        symbol ? site_symbol_location(inside, symbol) : site_locate(inside, &die);
    *out = (struct neighbour_variable){
        location_from_outside(inside, location),
        is_described ? type_of(object_debug_info(inside->object), &die) : NULL,
        symbol ? symbol->size : 0};
    return location.count;
}

/* musl's errno is no variable, but a member of what the thread pointer points to. */
static bool find_errno(struct pool *pool, struct object *object, struct neighbour_variable *out)
{
    const struct symbol *symbol = object_find_symbol(object, "__errno_location");
    uint64_t distance;
    if (!symbol || !abi_errno_distance(object_bytes_at(object, symbol->address), &distance))
        return false;
    const struct ir *base = ir_leaf(pool, IR_THREAD_POINTER, 0);
    *out = (struct neighbour_variable){
        location_in_memory(pool, ir_with(pool, FETCH_ADD, base, distance), false), NULL,
        sizeof(int)};
    return true;
}

bool site_find_in_neighbours(const struct fetch_site *site, const char *name,
                             const struct pattern *source, struct neighbour_variable *out)
{
    bool is_errno = !source->text && strcmp(name, "errno") == 0;
    for (struct object *const *object = site->neighbours; object && *object; object++) {
        struct fetch_site inside = {*object, .pool = site->pool};
        if (*object != site->object && (find_inside(&inside, name, source, out) ||
                                        (is_errno && find_errno(site->pool, *object, out))))
            return true;
    }
    return is_errno && find_errno(site->pool, site->object, out);
}
