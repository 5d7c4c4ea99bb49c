/* ELF files with DWARF: their lines, scopes, types and locations, and their markers. */
#include "resolved.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const definitions[] = {
        "*%call $params $retval",           "clamp $vars",   "loops:* $vars",
        "inspect:8 $vars *node per_thread", "optimized.c:*", "sdt_*:*",
    };
    struct object *object = NULL;
    if (refused(object_open_image(data, size, "input", &object)))
        return 0;
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        resolve_and_use(definitions[i], object, cursor_over(data, size));
    object_close(object);
    return 0;
}
