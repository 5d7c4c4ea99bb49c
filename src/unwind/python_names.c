#include "unwind/python_names.h"

#include "runtime/python_note.h"
#include "stream/languages.h"
#include "unwind/namer.h"

void python_names_free(struct python_names *names)
{
    map_free(&names->functions);
    map_free(&names->files);
}

static const char *take_text(struct catalog *catalog, struct cursor *data, size_t size)
{
    const char *bytes = (const char *)cursor_take(data, size);
    SCOPED_FREE char *text = data->failed ? NULL : text_copy_part(bytes, size);
    return catalog_string(catalog, text);
}

void python_names_learn(struct python_names *names, struct catalog *catalog, struct cursor *data)
{
    for (uint64_t function; (function = cursor_u64(data));) {
        uint64_t file = cursor_u64(data);
        uint16_t name_size = cursor_u16(data), file_size = cursor_u16(data);
        const char *name = take_text(catalog, data, name_size);
        const char *path = take_text(catalog, data, file_size);
        if (data->failed)
            return;
        if (file_size)
            map_put_pointer(&names->files, file, path);
        map_put(&names->functions, function,
                catalog_language_frame(catalog, LANGUAGE_PYTHON, name,
                                       map_get_pointer(&names->files, file), 0));
    }
}

uint32_t python_names_frame(const struct python_names *names, struct catalog *catalog,
                            uint64_t item)
{
    if (item == STACK_GAP)
        return catalog_intern_frame(catalog, &(struct frame){.flags = FRAME_TRUNCATED});
    uint32_t function = (uint32_t)map_get(&names->functions, python_item_function(item));
    if (!function || !(item & STACK_OF_PYTHON))
        return 0;
    struct frame frame = *catalog_frame(catalog, function);
    frame.line = python_item_line(item);
    return catalog_intern_frame(catalog, &frame);
}

static size_t place_frames(const struct native_frame *frames, size_t count, bool truncated,
                           struct python_stack *python)
{
    if (!python || !python->frames.count)
        return 0;
    struct native_stack native = {frames, sizeof *frames, (uint32_t)MIN(count, UINT16_MAX),
                                  truncated || count > UINT16_MAX};
    return python_is_in_stack(&python->python, &native) &&
                   python_place_frames(&python->python, &native, python->frames.items,
                                       (uint32_t)python->frames.count)
               ? python->frames.count
               : 0;
}

/* Of the native frames, only those that led into Python are sure to have been there still. */
static uint32_t late_stack(struct space *space, const struct native_frame *frames, size_t count,
                           bool truncated, const struct python_stack *python)
{
    struct namer *namer = space_namer(space);
    size_t inner = count;
    while (inner && !python_evaluator_holds(&python->python, frames[inner - 1].item & ~STACK_EXACT))
        inner--;
    if (!inner)
        return space_stack_with_python(space, frames, count, truncated, NULL);
    uint32_t stack = space_stack_with_python(space, frames + inner, count - inner, truncated, NULL);
    stack = catalog_intern_stack(
        namer->catalog, catalog_stack(namer->catalog, namer_truncated(namer))->frame, stack);
    for (size_t i = python->names.count; i-- > 0;)
        stack = catalog_intern_stack(namer->catalog, python->names.items[i], stack);
    return stack;
}

uint32_t space_stack_with_python(struct space *space, const struct native_frame *frames,
                                 size_t count, bool truncated, struct python_stack *python)
{
    if (python && python->is_late)
        return late_stack(space, frames, count, truncated, python);
    struct namer *namer = space_namer(space);
    size_t left = place_frames(frames, count, truncated, python);
    uint32_t stack = truncated ? namer_truncated(namer) : 0;
    for (;; count--) {
        for (; left && python->frames.items[left - 1].host >= count; left--)
            stack = catalog_intern_stack(namer->catalog, python->names.items[left - 1], stack);
        if (!count)
            return stack;
        stack = namer_push(namer, space, space_layout(space), frames[count - 1].item, stack,
                           &(uint64_t){stack});
    }
}
