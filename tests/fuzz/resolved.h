/* Resolves a definition, and uses each of its programs as the commands would. */
#ifndef TESTS_FUZZ_RESOLVED_H
#define TESTS_FUZZ_RESOLVED_H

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

/* `bytes` stand in for the records. */
static void resolve_and_use(const char *definition, struct object *object, struct cursor bytes)
{
    SCOPED_PROBE_LIST list = {0};
    if (refused(probe_list_add(&list, definition, NULL)))
        return;
    struct resolve_request request = {list.probes.items[0], object, &list.pool, .visit = use_point,
                                      .data = &bytes};
    bool found;
    if (!refused(resolve_probe(&request, &found)) && !found)
        (void)refused(resolve_not_found(request.probe, &object, 1));
}

#endif
