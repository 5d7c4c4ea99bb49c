#include "output/export/perfetto_interning.h"

#include "output/export/protobuf.h"
#include "output/places.h"
#include "stream/names.h"

/* Starts a new item; proto_close ends it. */
static size_t open_item(struct interning *interning, unsigned table, uint64_t key)
{
    uint64_t id = interning->ids[table].count + 1;
    map_put(&interning->ids[table], key, id);
    size_t item = proto_open(&interning->fresh, table);
    proto_number(&interning->fresh, ITEM_ID, id);
    return item;
}

static uint64_t close_item(struct interning *interning, unsigned table, size_t item)
{
    proto_close(&interning->fresh, item);
    return interning->ids[table].count;
}

static uint64_t add_text(struct interning *interning, unsigned table, uint64_t key,
                         const char *text)
{
    size_t item = open_item(interning, table, key);
    proto_string(&interning->fresh, ITEM_TEXT, text);
    return close_item(interning, table, item);
}

uint64_t intern_text(struct interning *interning, unsigned table, const char *text)
{
    uint64_t id = map_get(&interning->ids[table], (uintptr_t)text);
    return id ? id : add_text(interning, table, (uintptr_t)text, text);
}

uint64_t intern_stack_text(struct interning *interning, uint32_t stack)
{
    /* The table's other keys are addresses, which never have this bit. */
    uint64_t key = 1ULL << 63 | stack;
    uint64_t id = map_get(&interning->ids[INTERNED_ANNOTATION_STRING], key);
    if (id)
        return id;
    struct buffer *text = &interning->scratch;
    text->size = 0;
    for (uint32_t at = stack; at; at = catalog_stack(interning->catalog, at)->caller) {
        buffer_text(text, at == stack ? "" : "\n");
        frame_as_text(text, interning->catalog, catalog_stack(interning->catalog, at)->frame);
    }
    return add_text(interning, INTERNED_ANNOTATION_STRING, key, buffer_string(text));
}

static uint64_t intern_mapping(struct interning *interning, uint32_t object)
{
    uint64_t id = map_get(&interning->ids[INTERNED_MAPPING], object);
    if (id)
        return id;
    /* Perfetto puts a slash before each part of a path. */
    const char *path = object ? catalog_object(interning->catalog, object)->path : "[unknown]";
    uint64_t part = intern_text(interning, INTERNED_MAPPING_PATH, path + (*path == '/'));
    size_t item = open_item(interning, INTERNED_MAPPING, object);
    proto_number(&interning->fresh, MAPPING_PATH_IDS, part);
    return close_item(interning, INTERNED_MAPPING, item);
}

static uint64_t intern_frame(struct interning *interning, uint32_t frame)
{
    uint64_t id = map_get(&interning->ids[INTERNED_FRAME], frame);
    if (id)
        return id;
    struct catalog *catalog = interning->catalog;
    const char *name = frame_symbol_name(catalog, frame, false, &interning->scratch);
    uint64_t name_id =
        intern_text(interning, INTERNED_FUNCTION_NAME, catalog_string(catalog, name));
    uint64_t mapping = intern_mapping(interning, catalog_frame(catalog, frame)->object);
    size_t item = open_item(interning, INTERNED_FRAME, frame);
    proto_number(&interning->fresh, FRAME_FUNCTION_NAME_ID, name_id);
    proto_number(&interning->fresh, FRAME_MAPPING_ID, mapping);
    proto_number(&interning->fresh, FRAME_ADDRESS, catalog_frame(catalog, frame)->address.value);
    return close_item(interning, INTERNED_FRAME, item);
}

uint64_t intern_callstack(struct interning *interning, uint32_t stack)
{
    uint64_t id = map_get(&interning->ids[INTERNED_CALLSTACK], stack);
    if (id)
        return id;
    SCOPED_VECTOR(uint64_t) frames = {0};
    for (uint32_t at = stack; at; at = catalog_stack(interning->catalog, at)->caller)
        VECTOR_PUSH(&frames, intern_frame(interning, catalog_stack(interning->catalog, at)->frame));
    size_t item = open_item(interning, INTERNED_CALLSTACK, stack);
    while (frames.count)
        proto_number(&interning->fresh, CALLSTACK_FRAME_IDS, frames.items[--frames.count]);
    return close_item(interning, INTERNED_CALLSTACK, item);
}

void interning_free(struct interning *interning)
{
    for (size_t i = 0; i < COUNT_OF(interning->ids); i++)
        map_free(&interning->ids[i]);
    buffer_free(&interning->fresh);
    buffer_free(&interning->scratch);
}
