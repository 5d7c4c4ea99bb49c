#include "engine/program/readings.h"

#include "arch/filter.h"
#include "engine/program/image.h"

static bool has_anything_to_say(struct reading reading)
{
    return reading.exit_program || reading.is_result || reading.unwinds ||
           (reading.program && reading.program->field_count);
}

void append_instructions(struct buffer *out, const struct fetch_program *program,
                         const struct image *image)
{
    static const struct fetch_instruction nothing = {.opcode = FETCH_END};
    if (!program)
        return buffer_append(out, &nothing, sizeof nothing);
    size_t start = out->size;
    buffer_append(out, program->code, program->code_size);
    for (uint32_t i = 0; i < program->import_count; i++)
        VECTOR_EACH (module, &image->modules)
            if ((*module)->binary->object == program->imports[i].object && !(*module)->is_copy)
                fetch_link(out->data + start, &program->imports[i], (*module)->bias);
}

struct probe_task readings_add_task(struct readings *readings, struct reading reading,
                                    uint64_t bias)
{
    struct probe_task task = {.flags = (reading.unwinds ? TASK_UNWINDS : 0) |
                                       (reading.has_empty_frame ? TASK_HAS_EMPTY_FRAME : 0),
                              .bias = bias};
    if (has_anything_to_say(reading))
        task.reading = stable_append(&readings->all, &reading, sizeof reading) + 1;
    if (reading_is_decided_late(&reading))
        readings->any_decided_late = true;
    return task;
}

struct hook_program readings_add(struct readings *readings, struct reading reading,
                                 const struct image *image, uint64_t bias)
{
    const struct fetch_program *program = reading.program;
    struct probe_task task = readings_add_task(readings, reading, bias);
    SCOPED_BUFFER bytes = {0};
    buffer_append(&bytes, &task, sizeof task);
    append_instructions(&bytes, program, image);
    SCOPED_BUFFER filter = {0};
    if (program && program->condition && !program->keeps)
        filter_compile(program->condition, &filter);
    return (struct hook_program){pool_copy(&readings->pool, bytes.data, bytes.size),
                                 (uint32_t)bytes.size,
                                 pool_copy(&readings->pool, filter.data, filter.size),
                                 (uint32_t)filter.size, .may_return = program && program->result};
}

void readings_free(struct readings *readings)
{
    stable_free(&readings->all);
    pool_free(&readings->pool);
}
