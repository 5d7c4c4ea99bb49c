/* Go's table of functions. The input is all that it refers to as well, such as inlined calls. */
#include "fuzz.h"
#include "object/dwarf/debug_info.h"
#include "object/go/translate.h"

#define MOST_FUNCTIONS_READ 200

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_table table;
    if (!go_table_read(cursor_over(data, size), &table))
        return 0;
    table.text = 0x401000;
    table.extras = cursor_over(data, size);

    SCOPED_BUFFER image = go_table_to_dwarf(&table, EM_X86_64);
    struct object *object = NULL;
    if (refused(object_open_image(image.data, image.size, "input", &object)))
        abort();
    for (uint32_t i = 0; i < MIN(table.function_count, MOST_FUNCTIONS_READ); i++) {
        struct go_function function;
        if (!go_function_read(&table, i, &function))
            continue;
        uint64_t last = go_function_code_end(&table, &function) - 1;
        if (last < function.start || last >= function.end)
            abort();
        go_parameter_count(&function);
        go_function_at(&table, last, &function);
        const struct debug_function *described = debug_function_at(object_debug_info(object), last);
        if (described)
            unit_row_at(described->unit, last);
    }
    object_close(object);
    return 0;
}
