/* ELF files: symbols, relocations, and the unwind and exception tables. */
#include "fuzz.h"

#include "languages/python/allocator.h"
#include "object/frames.h"
#include "object/relocations.h"
#include "unwind/table.h"

static void ignore_pad(void *data, struct file_address pad)
{
    (void)data;
    (void)pad;
}

static void read_relocation(void *total, const struct relocation *relocation)
{
    *(size_t *)total += relocation->symbol ? strlen(relocation->symbol) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object *object = NULL;
    if (refused(object_open_image(data, size, "input", &object)))
        return 0;
    size_t count = 0;
    size_t name_bytes = 0;
    SCOPED_FREE struct unwind_table *table = unwind_table_compile(object);
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++) {
        bool known = false;
        const char *name = object_function_name(object, &functions[i]);
        name_bytes += name ? strlen(name) : 0;
        (void)object_frame_is_empty_at(object, functions[i].address, &known);
        (void)object_frame_is_outermost_at(object, functions[i].address);
        (void)unwind_table_find(table, functions[i].address.value);
    }
    (void)object_each_landing_pad(object, ignore_pad, NULL);
    object_each_relocation(object, read_relocation, &name_bytes);
    struct python_object python = python_find(object);
    if (python.interpreter.runtime)
        python_find_allocator(object, &python, &(struct python_allocator){0});
    object_close(object);
    return 0;
}
