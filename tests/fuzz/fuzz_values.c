/* What follows a function's name in a definition, resolved in FUZZ_OBJECT. */
#include "resolved.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct object *object;
    if (!object && (!getenv("FUZZ_OBJECT") || refused(object_open(getenv("FUZZ_OBJECT"), &object))))
        abort();
    SCOPED_FREE char *text = text_format("inspect%.*s", (int)size, (const char *)data);
    resolve_and_use(text, object, cursor_over(data, size));
    return 0;
}
