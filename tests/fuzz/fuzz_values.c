/* What follows a function's name in a definition, resolved in FUZZ_OBJECT, and records to decode.
 */
#include "fuzz.h"

#include "fetch/decode.h"
#include "fetch/describe.h"
#include "resolve/resolve.h"

static void use_program(const struct fetch_program *program, struct cursor bytes)
{
    SCOPED_BUFFER out = {0};
    if (!program)
        return;
    fetch_decode(&(struct fetch_record){program, bytes, .duration = 1}, &out);
    for (uint32_t i = 0; i < program->field_count; i++)
        if (program->fields[i])
            shape_describe(program->fields[i], &out);
    if (program->condition)
        ir_describe(program->condition, &out);
}

static void use_point(void *bytes, const struct resolved_point *point)
{
    for (size_t i = 0; i < point->site_count; i++)
        use_program(point->sites[i].program, *(struct cursor *)bytes);
    use_program(point->exit_program, *(struct cursor *)bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct object *object;
    if (!object && (!getenv("FUZZ_OBJECT") || refused(object_open(getenv("FUZZ_OBJECT"), &object))))
        abort();
    SCOPED_FREE char *text = text_format("inspect%.*s", (int)size, (const char *)data);
    SCOPED_PROBE_LIST list = {0};
    if (refused(probe_list_add(&list, text, NULL)))
        return 0;
    struct cursor bytes = cursor_over(data, size);
    struct resolve_request request = {list.probes.items[0], object, &list.pool, .visit = use_point,
                                      .data = &bytes};
    bool found;
    (void)refused(resolve_probe(&request, &found));
    return 0;
}
