#include "object/go_types.h"

#include "base/buffer.h"
#include "object/internal.h"

#define MOST_FOUND 8
/* Of places with the name's bytes: each costs a pass over all descriptions. */
#define MOST_TRIED 16

struct go_found_types {
    const char *name;
    enum go_kind kind;
    size_t count;
    uint64_t addresses[MOST_FOUND];
    struct go_found_types *next;
};

static void find_with_name(struct go_found_types *found, uint64_t start, struct cursor types,
                           uint32_t name)
{
    for (uint64_t at = 0; at + GO_TYPE_FIELDS <= cursor_left(&types) && found->count < MOST_FOUND;
         at += sizeof(uint64_t)) {
        if (memcmp(types.at + at + GO_TYPE_NAME, &name, sizeof name) == 0 &&
            (types.at[at + GO_TYPE_KIND] & GO_KIND_MASK) == found->kind)
            found->addresses[found->count++] = start + at;
    }
}

static void search(struct object *object, struct go_found_types *found)
{
    const struct go_module *module = object_go_module(object);
    if (!module)
        return;
    uint64_t start = module->types.start;
    struct cursor types = object_bytes_in(object, FILE_ADDRESS(start), module->types.end - start);
    SCOPED_BUFFER name = {0};
    buffer_varint(&name, strlen(found->name));
    buffer_text(&name, found->name);
    struct cursor rest = types;
    for (int i = 0; i < MOST_TRIED && cursor_take(&rest, 1); i++) {
        rest.at = memmem(rest.at, cursor_left(&rest), name.data, name.size);
        if (!rest.at)
            return;
        find_with_name(found, start, types, (uint32_t)(rest.at - 1 - types.at));
    }
}

size_t go_find_types(struct object *object, const char *name, enum go_kind kind, uint64_t *out,
                     size_t most)
{
    struct go_found_types *found = object->go_types;
    while (found && (found->kind != kind || strcmp(found->name, name) != 0))
        found = found->next;
    if (!found) {
        found = POOL_NEW(&object->pool, struct go_found_types);
        *found = (struct go_found_types){pool_text(&object->pool, name, strlen(name)), kind,
                                         .next = object->go_types};
        object->go_types = found;
        search(object, found);
    }
    size_t count = MIN(found->count, most);
    memcpy(out, found->addresses, count * sizeof *out);
    return count;
}
